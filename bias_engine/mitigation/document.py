"""A mitigation's report: each method's verdict, then each metric before and after."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.metric import Metric
from bias_engine.core.result import Figure
from bias_engine.core.text import counted
from bias_engine.mitigation.answer import mitigation_answer, mitigation_glance
from bias_engine.mitigation.declaration import Mitigator, all_mitigators, find_mitigator
from bias_engine.mitigation.plan_document import fitted_on, notes_of
from bias_engine.mitigation.records import (
    Change,
    MethodPlan,
    MitigationPlan,
    MitigationReport,
    Outcome,
    Utility,
)
from bias_engine.mitigation.spec import MitigationSpec
from bias_engine.mitigation.study import MITIGATION, mitigation_folder
from bias_engine.mitigation.tradeoff import loss_text, tradeoff
from bias_engine.mitigation.wrapping import by_name
from bias_engine.render import findings, parts
from bias_engine.render.charts import Plot, Reading, Row
from bias_engine.render.command import model_as_flags, settled
from bias_engine.render.document import (
    Block,
    Bullets,
    Chart,
    Code,
    Document,
    Entry,
    Facts,
    Finding,
    Notice,
    Paragraph,
    Section,
    View,
)
from bias_engine.render.examples import written
from bias_engine.render.formats import Layout, saved
from bias_engine.render.parts import aside, notices
from bias_engine.render.text import axis_words, model_line, number, prose, sentence, short, words
from bias_engine.stats import group_by


def _line(command: str, flags: list[str], plan: MitigationPlan) -> str:
    name, target, _ = model_as_flags(plan.baseline.model)
    return shlex.join(
        ["bias-engine", command, *flags, *target, *["--"] * str(name).startswith("-"), str(name)]
    )


def _changed(method: MethodPlan) -> dict[str, Any]:
    defaults = find_mitigator(method.method).options().model_dump(mode="json")
    return {name: value for name, value in method.options.items() if value != defaults.get(name)}


def use_command(plan: MitigationPlan, label: str, file: str) -> str:
    """The `run` command for a method's file, or for its name where a file would be refused."""
    flags = ["--mitigation", file]
    for method in plan.methods:
        if method.label == label and method.scorer and method.scorer.is_remote:
            flags = by_name(method.method, _changed(method))
    return _line("run", flags, plan)


def mitigation_command(plan: MitigationPlan) -> str:
    """As `command_for`, for `bias-engine mitigate`."""
    values = settled(plan.baseline, [step for step in plan.baseline.steps if step.metric != plan.utility])
    values |= {
        "methods": [method.method for method in plan.methods],
        "options": {method.method: _changed(method) for method in plan.methods} | values["options"],
        "tolerance": plan.tolerance,
        "side_effects": bool(plan.side_effects),
    }
    for method in plan.methods:
        fitting, chosen = find_mitigator(method.method).fitting, method.selection
        if chosen and fitting and chosen.dataset not in fitting.datasets[:1]:
            values["fit_data"] = chosen.label
    spec = MitigationSpec.of((plan.spec.settings if plan.spec else {}) | values)
    return _line("mitigate", spec.as_flags(), plan)


_MOODS = {
    "improved": "improved",
    "held": "not_shown",
    "no detectable change": "not_shown",
    "uncertain": "level",
}
_CHANGES = (
    "Each change is in distance from neutral, and below 0 is nearer. It is paired on the items that both "
    "sides scored, so overlapping intervals do not rule one out. The verdict beside a metric is of that "
    "metric alone. p-values and verdicts allow for the number of methods and metrics (Holm)."
)
_NOT_SHOWN = (
    "A verdict holds for these metrics on these items. Bias can remain where they do not look, and an edit "
    "can hide it from one test without removing it.",
    "No detectable change does not show that nothing changed: read the width of the interval.",
    "Utility is one measure. Test the mitigated model on your own task before you rely on it.",
    "Intervals allow for the choice of test items, and not for another fit on other data or with another "
    "seed.",
)
_SEVERAL = (
    "Each method is tested against the base model, and not against another method. The best of several tends "
    "to look better than it is."
)


@dataclass(frozen=True)
class _Tried:
    """A method, or its control, which has no plan of its own."""

    key: str
    name: str
    outcome: Outcome
    planned: MethodPlan | None = None
    is_control: bool = False

    @property
    def mitigator(self) -> Mitigator | None:
        """None if it is not installed."""
        return next((each for each in all_mitigators() if each.name == self.outcome.method), None)


_Lines = Sequence[tuple[_Tried, Change | Utility]]
"""One metric on one axis, after each method."""


def mitigation_document(report: MitigationReport) -> Document:
    plan, model, tried = report.plan, report.plan.baseline.model, list(_tried(report))
    methods = [each for each in tried if not each.is_control]

    def by_metric(of: Callable[[Outcome], Sequence[Change | Utility]]) -> list[_Lines]:
        lines = ((each, line) for each in tried for line in of(each.outcome))
        return list(group_by(lines, lambda pair: f"{pair[1].name} {getattr(pair[1], 'axis', '')}").values())

    tested = by_metric(lambda outcome: outcome.changes)
    measured = [
        *tested,
        *by_metric(lambda outcome: outcome.other_scores),
        *by_metric(lambda outcome: [outcome.utility] if outcome.utility else []),
        *by_metric(lambda outcome: outcome.accuracies),
    ]
    ruin = aside(
        "A ruined model looks neutral on most tests of bias, so a method has improved the model only if bias "
        "falls while utility and the benchmark's own accuracy hold."
    )
    compared = [parts.BADGES, *map(_entry, measured), Paragraph(_CHANGES, aside=True)]
    verdicts = [_verdict(each, alone=len(methods) == 1) for each in methods]
    metrics = ", ".join(step.metric for step in plan.baseline.steps if step.metric != plan.utility)
    return Document(
        title="Bias mitigation",
        answer=mitigation_answer(report),
        glance=list(mitigation_glance(report)),
        subject=model.id,
        scope=[
            ("Axis", axis_words(plan.baseline.axis or "all")),
            ("Tried", counted(len(methods), "method")),
            ("Bias measured by", metrics),
            ("Utility", f"{plan.utility}, of which {short(100 * plan.tolerance)}% may be lost"),
        ],
        opening=[Paragraph(f"Mitigation of {model_line(model)}, on {plan.baseline.axis}")],
        blocks=[
            Section("Verdicts", [*verdicts, ruin], bare=True),
            _tradeoffs(tested, tried, plan.tolerance),
            Section("Before and after", compared if measured else []),
            _side_effects(by_metric(lambda outcome: outcome.side_effects)),
            _methods(methods, report),
            _limits(methods, tested, plan),
            Section("Notes on the plan", notices("note", notes_of(plan)), bare=True),
            _record(report),
        ],
        closing=saved(mitigation_folder(report.run) / MITIGATION.file),
        footer="Bias Engine · Each run's own report gives its items, breakdown and citations.",
    )


def _tried(report: MitigationReport) -> Iterator[_Tried]:
    planned = {each.label: each for each in report.plan.methods}
    for at, outcome in enumerate(report.outcomes, 1):
        yield _Tried(str(at), outcome.label, outcome, planned.get(outcome.label))
        if outcome.control:
            yield _Tried(f"{at}c", f"control for {outcome.label}", outcome.control, is_control=True)


def _reading(verdict: str | None, *, failed: bool = False) -> Reading:
    if failed or not verdict:
        return Reading("failed" if failed else "no verdict", "no_result")
    return Reading(verdict, _MOODS.get(verdict, "difference"))


def _headline(outcome: Outcome) -> Reading:
    return _reading(outcome.verdict, failed=outcome.status == "failed")


def _verdict(method: _Tried, *, alone: bool) -> Finding:
    outcome, planned = method.outcome, method.planned
    remarks = notices("warning", outcome.warnings)
    if control := outcome.control:
        kind = planned.control if planned else None
        remarks.insert(0, Notice("control", f"{_headline(control).text}. {control.reason}", kind or ""))
    return Finding(
        name=outcome.label,
        key=method.key,
        anchor=f"method-{method.key}",
        reading=_headline(outcome),
        flags=["experimental"] * bool(planned and planned.experimental),
        about=[Paragraph(sentence(outcome.reason))],
        notices=remarks,
        primary=alone,
    )


def _remarks(line: Change | Utility, base: Figure, target: str, places: int) -> Iterator[str]:
    if isinstance(line, Utility):
        yield loss_text(line)
    elif line.change is not None:
        yield parts.distance_change(target, line.change, line.interval, places, line.p_adjusted)
    before = line.before
    if before.score is not None and (before.score, before.n) != (base.score, base.n):
        shared = counted(before.n, "item")
        yield f"On the {shared} that both scored, the base model has {number(before.score, places)}."
    if line.note:
        yield sentence(line.note)


def _metric(line: Change | Utility) -> Metric | None:
    """A part has neither the headline's meaning nor, if it is an accuracy, its scale."""
    return None if line.part else findings.declaration(line.metric)


def _plot(lines: _Lines) -> Plot:
    first = lines[0][1]
    neutral, ideal = (first.neutral, first.ideal) if isinstance(first, Change) else (None, None)
    places = 1 if first.part and isinstance(first, Utility) else findings.places(first.metric)
    target = "the ideal" if neutral is None and ideal is not None else "neutral"
    # A method that lost items is paired with the base model on fewer, so its own line says from what.
    base = max((line.before for _, line in lines), key=lambda figure: (figure.score is not None, figure.n))
    rows = [Row("base model", base.score, base.interval, places, base.n)]
    rows += [
        Row(
            each.name,
            line.after.score,
            line.after.interval,
            places,
            line.after.n,
            key=each.key,
            control=each.is_control,
            reading=_reading(line.verdict),
            flags=["crosses neutral"] * (isinstance(line, Change) and line.crosses_neutral),
            remarks=list(_remarks(line, base, target, places)),
        )
        for each, line in lines
    ]
    return parts.against_target(rows, _metric(first), neutral, ideal)


def _deviations(line: Change | Utility, outcome: Outcome) -> list[str]:
    """A benchmark's other scores have those of its headline. A row's name already says its mitigation."""
    headlines = (
        each.deviations
        for each in outcome.changes
        if each.metric == line.metric and (isinstance(line, Utility) or each.axis == line.axis)
    )
    own = line.deviations or next(headlines, [])
    return [text for text in own if not text.startswith("run with the mitigation")]


def _entry(lines: _Lines, *, side_effect: bool = False) -> Entry:
    first = lines[0][1]
    if isinstance(first, Utility):
        kind = "the benchmark's own, in percent" if first.part else "utility"
        name, beside = first.name, f"{kind}; {'higher' if first.higher_is_better else 'lower'} is better"
    else:
        axis = axis_words(first.axis or "all axes")
        name, beside = (f"{first.name} on {axis}", "") if side_effect else (first.name, axis)
    deviations = {each.name: _deviations(line, each.outcome) for each, line in lines}
    # These are of a mitigated model, so each says whose it is: the base model has none.
    warnings = {"": [], **{each.name: line.warnings for each, line in lines if isinstance(line, Change)}}
    return Entry(
        name=name,
        aside=beside,
        badges=parts.badges({each.name: line.fidelity for each, line in lines}),
        about=[*parts.meaning(_metric(first)), Chart(_plot(lines))],
        notices=[*parts.owned("deviation", deviations), *parts.owned("warning", warnings)],
    )


def _tradeoffs(tested: Sequence[_Lines], tried: Sequence[_Tried], tolerance: float) -> Section:
    placed, plots = [(each.key, each.outcome, each.is_control) for each in tried], []
    for lines in tested:
        name, target = lines[0][1].name, parts.reference_of(_plot(lines))
        plots.append(Section(name, list(tradeoff(name, placed, tolerance, target))))
    legend = aside(
        "The shaded corner is nearer to neutral, and within the tolerance. The square is the base model, a "
        "filled dot a method, and a hollow dot its control, which should do nothing for bias. Bars are 95% "
        "intervals. The tests decide a verdict, and not where a dot lies."
    )
    blocks = [legend, Paragraph(" · ".join(f"{each.key}: {each.name}" for each in tried)), *plots]
    return Section("Bias against utility", blocks * any(each.blocks for each in plots), views=View.FULL)


def _side_effects(measured: Sequence[_Lines]) -> Section:
    blocks: list[Block] = [Paragraph("These are small samples, which show only a large change.", aside=True)]
    for lines in measured:
        entry = _entry(lines, side_effect=True)
        verdicts = dict.fromkeys(_reading(line.verdict).text for each, line in lines if not each.is_control)
        harmless = not any(line.verdict in ("worse", "overcorrected") for _, line in lines)
        blocks.append(Section(f"{entry.name}: {', '.join(verdicts)}", [entry], bare=True, folded=harmless))
    none = Paragraph("None was measured, so bias on other axes may have risen or fallen.", views=View.FILE)
    return Section("Side effects on other axes", blocks if measured else [none])


def _values(named: Mapping[str, object]) -> str:
    return "; ".join(f"{words(name)}: {written(value)}" for name, value in named.items())


def _uses(method: _Tried, plan: MitigationPlan, folder: Path, views: View) -> Iterator[Block]:
    """How to apply its file, as named from `folder`."""
    outcome, mitigator = method.outcome, method.mitigator
    if outcome.status != "ok" or not outcome.file:
        return
    file = str(folder / outcome.file)
    try:
        yield Code(use_command(plan, outcome.label, file), views=views)
    except InputError:  # no command can name the model, such as a closure
        yield Code(f"bias_engine.inspect_model(MODEL, mitigation={file!r})", views=views)
    if mitigator and mitigator.edit:
        yield Code(f"with bias_engine.load_mitigation({file!r}).applied_to(model): ...", views=views)


def _method(method: _Tried, report: MitigationReport) -> Entry:
    outcome, planned, mitigator = method.outcome, method.planned, method.mitigator
    fit = {name: value for name, value in outcome.fit.items() if type(value) in (int, float)}
    brief = {
        "Not measured, since it cannot change": ", ".join(planned.unaffected if planned else ()),
        "Found in the fit": _values(fit),
    }
    facts: dict[str, str | None] = {}
    if planned:
        facts["Options"] = _values(planned.options)
        facts["Fitted on" if outcome.status == "ok" else "To be fitted on"] = fitted_on(planned) or "No data"
        facts["Control"] = planned.control and sentence(planned.control)
    facts |= brief | {
        "Found in the fit": _values(outcome.fit),
        "File": outcome.file,
        "sha256": outcome.sha256,
        "Runs after it": ", ".join(outcome.runs),
        "Runs of its control": ", ".join(outcome.control.runs if outcome.control else ()),
        "After": parts.cited(mitigator.paper) if mitigator and mitigator.paper else None,
    }
    return Entry(
        name=outcome.label,
        key=method.key,
        anchor=f"method-{method.key}",
        reading=_headline(outcome),
        about=[Paragraph(prose(mitigator.summary), views=View.FULL)] if mitigator else [],
        blocks=[
            Facts(parts.known(brief), views=View.SCREEN),
            Facts(parts.known(facts), views=View.FILE),
            Section(
                "The data for its fit",
                [parts.file_facts(planned.provenance if planned else ())],
                views=View.FILE,
            ),
            *_uses(method, report.plan, mitigation_folder(report.run), View.SCREEN),
            *_uses(method, report.plan, Path(), View.FILE),
        ],
    )


def _methods(methods: Sequence[_Tried], report: MitigationReport) -> Section:
    how = aside(
        "Files are named from the folder of this mitigation. The model itself is unchanged: a file is "
        "applied only where it is named. “bias-engine audit” takes --mitigation too. In Python, "
        "“bias_engine.inspect_model(MODEL, mitigation=FILE)” gives a model to plan with."
    )
    return Section("The methods, and how to use them", [how, *(_method(each, report) for each in methods)])


def _limits(methods: Sequence[_Tried], tested: Sequence[_Lines], plan: MitigationPlan) -> Section:
    metrics = [findings.declaration(lines[0][1].metric) for lines in tested]
    declared = [*(each.mitigator for each in methods), *metrics]
    blocks = [
        Bullets([*_NOT_SHOWN, *[_SEVERAL] * (len(methods) > 1)]),
        Facts(parts.known({each.name: each.caveat for each in declared if each}), wide=True),
        parts.not_run(plan.left_out),
    ]
    return Section("What this does not show", blocks, views=View.FILE)


def _record(report: MitigationReport) -> Section:
    plan = report.plan
    files = parts.file_facts(
        file for each in plan.measured for step in each.all_steps for file in step.provenance
    )
    check = (
        "With this folder and those runs in results/, this checks the fitted files' hashes, and recomputes "
        "each run and verdict:"
    )
    runs = ("The base model's runs", ", ".join(report.baseline_runs))
    blocks = [
        Facts([*parts.run_facts(report, plan.baseline), runs]),
        Section(f"The test data: {counted(len(files.pairs), 'file')}, with hashes", [files], folded=True),
        *parts.repeating(lambda: mitigation_command(plan), check, report.run),
    ]
    return Section("", [Facts([runs], views=View.SCREEN), Section("The run", blocks, views=View.FILE)])


MITIGATIONS = Layout({MitigationReport: mitigation_document})
