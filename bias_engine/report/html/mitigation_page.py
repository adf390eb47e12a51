"""The page of a mitigation."""

import json
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bias_engine.core.errors import BiasEngineError
from bias_engine.core.metric import Metric
from bias_engine.core.mitigation import Change, MethodPlan, MitigationPlan, MitigationReport, Outcome, Utility
from bias_engine.mitigation.declaration import Mitigator
from bias_engine.mitigation.registry import all_mitigators
from bias_engine.report import findings
from bias_engine.report.html.axes import Plot, Row, plot_of
from bias_engine.report.html.rendering import render
from bias_engine.report.html.run_page import CONSENT
from bias_engine.report.html.tradeoff import Tradeoff, percent, tradeoff
from bias_engine.report.mitigation_command import mitigation_command
from bias_engine.report.mitigation_text import command_to_use
from bias_engine.suite.runnable import CannotRun

_MOST_VALUES = 12


@dataclass(frozen=True)
class Entry:
    """A method, or its control."""

    key: str
    name: str
    outcome: Outcome
    is_control: bool = False


@dataclass(frozen=True)
class Method:
    key: str
    outcome: Outcome
    plan: MethodPlan | None
    mitigator: Mitigator | None
    """None if it is no longer installed."""
    options: dict[str, str]
    fit: dict[str, str]
    command: str | None


@dataclass(frozen=True)
class Measured:
    """One metric on one axis, before and after each method."""

    name: str
    axis: str | None
    metric: Metric | None
    places: int
    target: str
    """What distances are measured from, in words."""
    lines: list[tuple[Entry, Any]]
    """Each with its `Change` or `Utility`."""
    plot: Plot
    """The base model, then a row for each line."""
    deviations: dict[str, list[str]]
    """Each line once, with the entries that it holds for."""
    warnings: dict[str, list[str]]


def mitigation_html(report: MitigationReport) -> str:
    """A whole page."""
    plan, entries = report.plan, list(_entries(report.outcomes))
    tested = _by_metric((entry, each) for entry in entries for each in entry.outcome.changes)
    utilities = [(entry, entry.outcome.utility) for entry in entries if entry.outcome.utility]
    accuracies: dict[str, list[tuple[Entry, Utility]]] = {}
    for entry in entries:
        for accuracy in entry.outcome.accuracies:
            accuracies.setdefault(accuracy.name, []).append((entry, accuracy))
    placed = [(entry.key, entry.outcome, entry.is_control) for entry in entries]
    tradeoffs: list[tuple[Measured, Tradeoff]] = [
        (each, tradeoff(each.name, placed, plan.tolerance)) for each in tested
    ]
    files = [file for each in plan.measured for step in each.all_steps for file in step.provenance]
    return render(
        "mitigation.html",
        report=report,
        model=plan.baseline.model,
        methods=[_method(str(at), each, report) for at, each in enumerate(report.outcomes, 1)],
        entries=entries,
        tested=tested,
        tradeoffs=[(each, drawn) for each, drawn in tradeoffs if drawn.marks],
        other_scores=_by_metric((entry, each) for entry in entries for each in entry.outcome.other_scores),
        utility=_measured(None, utilities, None, "neutral") if utilities else None,
        accuracies=[_measured(None, own, None, "neutral") for own in accuracies.values()],
        side_effects=_by_metric((entry, each) for entry in entries for each in entry.outcome.side_effects),
        files=list({(file.path, file.sha256): file for file in files}.values()),
        consent=CONSENT.get(report.consent, report.consent),
        command=_command(plan),
        verify=shlex.join(["bias-engine", "verify", report.run]),
        percent=percent,
    )


def _command(plan: MitigationPlan) -> str | None:
    try:
        return mitigation_command(plan)
    except (BiasEngineError, CannotRun, KeyError):  # a method, metric or option that this version lacks
        return None


def _entries(outcomes: Sequence[Outcome]) -> Iterator[Entry]:
    for at, outcome in enumerate(outcomes, 1):
        yield Entry(str(at), outcome.label, outcome)
        if outcome.control:
            yield Entry(f"{at}c", f"control for {outcome.label}", outcome.control, is_control=True)


def _by_metric(lines: Iterable[tuple[Entry, Change]]) -> list[Measured]:
    grouped: dict[tuple[str, str | None], list[tuple[Entry, Change]]] = {}
    for entry, change in lines:
        grouped.setdefault((change.name, change.axis), []).append((entry, change))
    sections = []
    for (_, axis), own in grouped.items():
        first = own[0][1]
        by_ideal = first.neutral is None and first.ideal is not None
        reference, name = (first.ideal, "ideal") if by_ideal else (first.neutral, "neutral")
        sections.append(_measured(axis, own, reference, name))
    return sections


def _measured(
    axis: str | None,
    lines: Sequence[tuple[Entry, Change | Utility]],
    reference: float | None,
    reference_name: str,
) -> Measured:
    first = lines[0][1]
    # A part has neither the headline's meaning nor, if it is an accuracy, its scale.
    metric = None if first.part else findings.declaration(first.metric)
    # A method that lost items is paired with the base model on fewer, so its own line says from what.
    before = max((each.before for _, each in lines), key=lambda figure: (figure.score is not None, figure.n))
    figures = [("base model", before), *((entry.name, each.after) for entry, each in lines)]
    rows = [Row(label, figure.score, figure.interval, figure.n) for label, figure in figures]
    deviations: dict[str, list[str]] = {}
    warnings: dict[str, list[str]] = {}
    for entry, each in lines:
        for line in dict.fromkeys(each.deviations):
            if not line.startswith("run with the mitigation"):  # each row is named after its own
                deviations.setdefault(line, []).append(entry.name)
        for line in dict.fromkeys(each.warnings if isinstance(each, Change) else ()):
            warnings.setdefault(line, []).append(entry.name)
    scale = (metric.scale.low, metric.scale.high) if metric else (None, None)
    return Measured(
        first.name,
        axis,
        metric,
        1 if first.part and isinstance(first, Utility) else findings.places(first.metric),
        "the ideal" if reference_name == "ideal" else "neutral",
        list(lines),
        plot_of(rows, reference, reference_name, scale=scale),
        deviations,
        warnings,
    )


def _value(value: object) -> str:
    if isinstance(value, list):
        rest = [f"and {len(value) - _MOST_VALUES:,} more"] * (len(value) > _MOST_VALUES)
        return ", ".join([*map(_value, value[:_MOST_VALUES]), *rest]) or "none"
    if isinstance(value, dict):
        return "(" + _value([f"{name}: {_value(inner)}" for name, inner in value.items()]) + ")"
    if isinstance(value, float):
        return f"{value:z.4g}"
    return value if isinstance(value, str) else json.dumps(value)


def _method(key: str, outcome: Outcome, report: MitigationReport) -> Method:
    planned = next((each for each in report.plan.methods if each.label == outcome.label), None)
    file = outcome.file if outcome.status == "ok" else None
    command = command_to_use(report.plan, outcome.label, file) if file else None
    return Method(
        key,
        outcome,
        planned,
        next((each for each in all_mitigators() if each.name == outcome.method), None),
        {name: _value(value) for name, value in (planned.options if planned else {}).items()},
        {name: _value(value) for name, value in outcome.fit.items()},
        command,
    )
