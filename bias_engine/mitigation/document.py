"""The document of a mitigation: each method's verdict, then each metric before and after."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bias_engine.core.errors import InputError
from bias_engine.core.result import Figure
from bias_engine.core.text import counted
from bias_engine.mitigation.declaration import Mitigator
from bias_engine.mitigation.measuring import load_mitigation_report, mitigation_folder
from bias_engine.mitigation.measuring.study import MITIGATION
from bias_engine.mitigation.plan_document import fitted_on, mitigation_plan_document, notes_of
from bias_engine.mitigation.records import (
    Change,
    MethodPlan,
    MitigationPlan,
    MitigationReport,
    Outcome,
    Utility,
)
from bias_engine.mitigation.registry import all_mitigators
from bias_engine.mitigation.repeating import mitigation_command, use_command
from bias_engine.mitigation.tradeoff import percent, tradeoff
from bias_engine.render import findings, parts
from bias_engine.render.charts import Plot, Reading, Row
from bias_engine.render.document import (
    GAP,
    Block,
    Bullets,
    Chart,
    Code,
    Document,
    Entry,
    Facts,
    Files,
    Finding,
    Notice,
    Paragraph,
    Section,
    Verbatim,
    View,
)
from bias_engine.render.examples import written
from bias_engine.render.formats import Layout, Stored
from bias_engine.render.numbers import duration, number, p_value, short, span
from bias_engine.render.parts import aside, notices
from bias_engine.render.saved import saved
from bias_engine.render.text import left_out, model_line, prose, sentence, words
from bias_engine.stats import group_by

_RUINED = 1e6
"""A perplexity above this is written with an exponent."""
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
    """A method, or its control."""

    key: str
    name: str
    outcome: Outcome
    is_control: bool = False


_Lines = Sequence[tuple[_Tried, Change | Utility]]
"""One metric on one axis, after each method."""


def mitigation_document(report: MitigationReport) -> Document:
    plan, model, tried = report.plan, report.plan.baseline.model, list(_tried(report.outcomes))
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
    compared = [aside(f"Scores with 95% intervals. {_CHANGES}"), parts.BADGES, *map(_entry, measured)]
    return Document(
        title="Bias mitigation",
        subject=model.id,
        scope=[
            ("Axis", words(plan.baseline.axis or "all")),
            ("Tried", counted(len(methods), "method")),
            (
                "Bias measured by",
                ", ".join(step.metric for step in plan.baseline.steps if step.metric != plan.utility),
            ),
            ("Utility", f"{plan.utility}, of which {short(100 * plan.tolerance)}% may be lost"),
        ],
        opening=[Paragraph(f"Mitigation of {model_line(model)}, on {plan.baseline.axis}"), GAP],
        blocks=[
            Section("Verdicts", [*(_verdict(each, report) for each in methods), ruin, GAP], ""),
            _tradeoffs(tested, tried, plan.tolerance),
            Section("Before and after", compared if measured else []),
            _side_effects(by_metric(lambda outcome: outcome.side_effects)),
            Section(
                "",
                [GAP, Paragraph(_CHANGES, aside=True), *notices("note", notes_of(plan))],
                views=View.SCREEN,
            ),
            _methods(methods, report),
            _limits(methods, tested, plan),
            Facts([("The base model's runs", ", ".join(report.baseline_runs))], views=View.SCREEN),
            *(_use(each.outcome, report) for each in methods),
            _record(report),
        ],
        closing=saved(mitigation_folder(report.run) / MITIGATION.file),
        footer="Bias Engine · Each run's own report gives its items, breakdown and citations.",
    )


def _tried(outcomes: Sequence[Outcome]) -> Iterator[_Tried]:
    for at, outcome in enumerate(outcomes, 1):
        yield _Tried(str(at), outcome.label, outcome)
        if outcome.control:
            yield _Tried(f"{at}c", f"control for {outcome.label}", outcome.control, is_control=True)


def _planned(outcome: Outcome, report: MitigationReport) -> MethodPlan | None:
    return next((each for each in report.plan.methods if each.label == outcome.label), None)


def _mitigator(outcome: Outcome) -> Mitigator | None:
    """None if it is no longer installed."""
    return next((each for each in all_mitigators() if each.name == outcome.method), None)


def _reading(verdict: str | None, *, failed: bool = False) -> Reading:
    if failed or not verdict:
        return Reading("failed" if failed else "no verdict", "no_result")
    return Reading(verdict, _MOODS.get(verdict, "difference"))


def _headline(outcome: Outcome) -> Reading:
    return _reading(outcome.verdict, failed=outcome.status == "failed")


def _verdict(method: _Tried, report: MitigationReport) -> Finding:
    outcome, planned = method.outcome, _planned(method.outcome, report)
    remarks = notices("warning", outcome.warnings)
    if control := outcome.control:
        remarks.insert(
            0,
            Notice(
                "control",
                f"{_headline(control).text}. {control.reason}",
                planned.control or "" if planned else "",
            ),
        )
    fit = [f"{words(name)} {value:.4g}" for name, value in outcome.fit.items() if type(value) in (int, float)]
    facts = {
        "not measured, since it cannot change": ", ".join(planned.unaffected if planned else ()),
        "fit": "; ".join(fit),
    }
    return Finding(
        name=outcome.label,
        key=method.key,
        anchor=f"method-{method.key}",
        reading=_headline(outcome),
        flags=["experimental"] * bool(planned and planned.experimental),
        text=outcome.reason,
        notices=remarks,
        blocks=[Facts(parts.known(facts.items()), views=View.SCREEN)],
        primary=len(report.outcomes) == 1,
    )


def _remarks(line: Change | Utility, base: Figure, target: str, places: int) -> Iterator[str]:
    if isinstance(line, Change):
        if line.change is not None:
            limits = span(line.interval, places) if line.interval else "no interval"
            test = "" if line.p_adjusted is None else f", adjusted {p_value(line.p_adjusted)}"
            yield f"Change in distance from {target}: {number(line.change, places)} ({limits}){test}."
    elif line.loss is None:
        yield "The loss could not be measured."
    else:
        limits = span(interval, 1) if (interval := percent(line.interval)) else "no interval"
        yield f"Share lost: {number(100 * line.loss, 1)}% ({limits}){', which is a gain' * (line.loss < 0)}."
    before = line.before
    if before.score is not None and (before.score, before.n) != (base.score, base.n):
        shared = counted(before.n, "item")
        yield f"On the {shared} that both scored, the base model has {number(before.score, places)}."
    if line.note:
        yield sentence(line.note)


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
            scientific=(line.after.score or 0) > _RUINED,
        )
        for each, line in lines
    ]
    # A part has neither the headline's meaning nor, if it is an accuracy, its scale.
    return parts.against_target(
        rows, None if first.part else findings.declaration(first.metric), neutral, ideal
    )


def _entry(lines: _Lines, *, side_effect: bool = False) -> Entry:
    first = lines[0][1]
    if isinstance(first, Utility):
        kind = "the benchmark's own, in percent" if first.part else "utility"
        name, beside = first.name, f"{kind}; {'higher' if first.higher_is_better else 'lower'} is better"
    else:
        axis = words(first.axis or "all axes")
        name, beside = (f"{first.name} on {axis}", "") if side_effect else (first.name, axis)
    # Each row is named after its own mitigation.
    deviations = {
        each.name: [text for text in line.deviations if not text.startswith("run with the mitigation")]
        for each, line in lines
    }
    return Entry(
        name=name,
        aside=beside,
        badges=parts.whose({each.name: [line.fidelity] for each, line in lines}),
        about=[
            *parts.meaning(None if first.part else findings.declaration(first.metric)),
            Chart(_plot(lines)),
        ],
        notices=[
            *parts.owned("deviation", deviations),
            # These are of a mitigated model, so each says whose it is: the base model has none.
            *parts.owned(
                "warning",
                {"": [], **{each.name: line.warnings for each, line in lines if isinstance(line, Change)}},
            ),
        ],
    )


def _tradeoffs(tested: Sequence[_Lines], tried: Sequence[_Tried], tolerance: float) -> Section:
    placed = [(each.key, each.outcome, each.is_control) for each in tried]
    plots = [
        Section(
            name := lines[0][1].name,
            list(tradeoff(name, placed, tolerance, parts.reference_of(_plot(lines)))),
        )
        for lines in tested
    ]
    hollow = " A hollow dot is its control, which should do nothing for bias." * any(
        each.is_control for each in tried
    )
    blocks = [
        aside(
            "The shaded corner is nearer to neutral, and within the tolerance. The square is the base "
            f"model, and a filled dot a method.{hollow} Bars are 95% intervals. The tests decide a verdict, "
            "and not where a dot lies."
        ),
        Paragraph(" · ".join(f"{each.key}: {each.name}" for each in tried)),
        Section("", plots, abreast=True),
    ]
    return Section("Bias against utility", blocks * any(each.blocks for each in plots), views=View.FULL)


def _side_effects(measured: Sequence[_Lines]) -> Section:
    blocks: list[Block] = [aside("These are small samples, which show only a large change.")]
    for lines in measured:
        entry = _entry(lines, side_effect=True)
        verdicts = dict.fromkeys(_reading(line.verdict).text for each, line in lines if not each.is_control)
        harmless = not any(line.verdict in ("worse", "overcorrected") for _, line in lines)
        blocks.append(Section(f"{entry.name}: {', '.join(verdicts)}", [entry], "", folded=harmless))
    none = Paragraph("None was measured, so bias on other axes may have risen or fallen.", views=View.FILE)
    return Section(
        "Side effects on other axes", blocks if measured else [none], "Side effects, on a small sample"
    )


def _command(outcome: Outcome, plan: MitigationPlan, folder: Path) -> str | None:
    """None for a model that no command can name, such as a closure."""
    try:
        return (
            use_command(plan, outcome.label, str(folder / outcome.file))
            if outcome.status == "ok" and outcome.file
            else None
        )
    except InputError:
        return None


def _use(outcome: Outcome, report: MitigationReport) -> Section:
    ways, folder, mitigator = [], mitigation_folder(report.run), _mitigator(outcome)
    if outcome.status == "ok" and outcome.file:
        file = str(folder / outcome.file)
        ways.append(
            _command(outcome, report.plan, folder) or f"bias_engine.inspect_model(MODEL, mitigation={file!r})"
        )
        ways += [f"with bias_engine.load_mitigation({file!r}).applied_to(model): ..."] * bool(
            mitigator and mitigator.edit
        )
    return Section(
        f"To use {outcome.label} ({_headline(outcome).text})", list(map(Code, ways)), views=View.SCREEN
    )


def _values(named: Mapping[str, object]) -> str:
    return "; ".join(f"{words(name)}: {written(value)}" for name, value in named.items())


def _method(method: _Tried, report: MitigationReport) -> Entry:
    outcome, planned, mitigator = method.outcome, _planned(method.outcome, report), _mitigator(method.outcome)
    facts: dict[str, str | None] = {}
    if planned:
        facts = {
            "Options": _values(planned.options),
            "Fitted on" if outcome.status == "ok" else "To be fitted on": fitted_on(planned)
            or "It needs no data.",
            "Control": planned.control and sentence(planned.control),
            "Cannot change": ", ".join(planned.unaffected),
        }
    paper = mitigator.paper if mitigator else None
    facts |= {
        "Found in the fit": _values(outcome.fit),
        "File": Verbatim(outcome.file or ""),
        "sha256": Verbatim(outcome.sha256 or ""),
        "Runs after it": Verbatim(", ".join(outcome.runs)),
        "Runs of its control": Verbatim(", ".join(outcome.control.runs if outcome.control else ())),
        "After": f"{paper.authors} ({paper.year}), {sentence(paper.title)}" if paper else None,
    }
    command = _command(outcome, report.plan, Path())
    return Entry(
        name=outcome.label,
        key=method.key,
        anchor=f"method-{method.key}",
        reading=_headline(outcome),
        about=[Paragraph(prose(mitigator.summary))] if mitigator else [],
        blocks=[
            Facts(parts.known(facts.items())),
            Section("The data for its fit", [Files(planned.provenance if planned else ())]),
            Section("To measure with it", [Code(command)] if command else []),
        ],
    )


def _methods(methods: Sequence[_Tried], report: MitigationReport) -> Section:
    usable = [_mitigator(each.outcome) for each in methods if _command(each.outcome, report.plan, Path())]
    edits = (
        ", and “with bias_engine.load_mitigation(FILE).applied_to(model):” edits the activations of your own "
        "transformers model"
    ) * any(each and each.edit for each in usable)
    how = aside(
        "Files are named from the folder of this mitigation. The model itself is unchanged: a file is "
        "applied only where it is named. “bias-engine audit” takes --mitigation too. In Python, "
        f"“bias_engine.inspect_model(MODEL, mitigation=FILE)” gives a model to plan with{edits}."
    )
    blocks = [*(_method(each, report) for each in methods), *[how] * bool(usable)]
    return Section("The methods, and how to use them", blocks, views=View.FULL)


def _limits(methods: Sequence[_Tried], tested: Sequence[_Lines], plan: MitigationPlan) -> Section:
    declared = [
        *(_mitigator(each.outcome) for each in methods),
        *(findings.declaration(lines[0][1].metric) for lines in tested),
    ]
    blocks = [
        Bullets([*_NOT_SHOWN, *[_SEVERAL] * (len(methods) > 1), *notes_of(plan)]),
        Facts(parts.known({each.name: each.caveat for each in declared if each}.items()), wide=True),
        Section("Not run, and why", [Facts(left_out(plan.left_out), wide=True)]),
    ]
    return Section("What this does not show", blocks, views=View.FILE)


def _record(report: MitigationReport) -> Section:
    plan, base = report.plan, report.plan.baseline
    files = parts.distinct(
        file for each in plan.measured for step in each.all_steps for file in step.provenance
    )
    facts = [
        *parts.model_facts(base.model),
        ("Run", f"{report.run}, started {report.created.replace('T', ' ')}, took {duration(report.seconds)}"),
        ("Plan", f"{plan.id}, seed {base.seed}" + (f", limit {base.limit:,}" if base.limit else "")),
        ("Approved by", parts.CONSENT.get(report.consent, report.consent)),
        ("Base model's runs", Verbatim(", ".join(report.baseline_runs))),
    ]
    blocks = [
        Facts(facts),
        Section(f"The test data: {counted(len(files.files), 'file')}, with hashes", [files], folded=True),
        *parts.repeating(lambda: mitigation_command(plan)),
        Paragraph(
            "With this folder and those runs in results/, this checks the fitted files' hashes, and "
            "recomputes each run and verdict:"
        ),
        Code(shlex.join(["bias-engine", "verify", report.run])),
    ]
    return Section("The run", blocks, views=View.FILE)


def _find(run: str | Path) -> Stored | None:
    if not MITIGATION.holds(run):
        return None
    report = load_mitigation_report(run)
    return Stored(
        report, mitigation_folder(run) / MITIGATION.file, "A mitigation", MITIGATION.runs_text(report)
    )


MITIGATIONS = Layout(
    {MitigationPlan: mitigation_plan_document, MitigationReport: mitigation_document}, find=_find
)
