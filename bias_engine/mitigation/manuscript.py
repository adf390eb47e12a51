"""A mitigation for a paper: each method's verdict, and each score before and after."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bias_engine.core.errors import InputError
from bias_engine.core.result import Figure, Result
from bias_engine.core.text import counted
from bias_engine.engine.store import load_report
from bias_engine.mitigation.declaration import all_mitigators
from bias_engine.mitigation.records import Change, MitigationPlan, MitigationReport, Outcome, Utility
from bias_engine.render import findings, parts
from bias_engine.render.charts import Row
from bias_engine.render.citations import papers_of
from bias_engine.render.paper.content import (
    NONE,
    Cell,
    Manuscript,
    Manuscripts,
    Panel,
    Table,
    cell,
    constant,
    limits,
    probability,
    typeset,
)
from bias_engine.render.paper.methods import (
    Measured,
    Statement,
    cite,
    closed,
    listed,
    methods,
    on_tests,
    setting,
)
from bias_engine.render.paper.runs import from_zero, noted, panel, quantity, remark, unsigned
from bias_engine.render.run_document import data_of
from bias_engine.render.text import axis_words, prose, short


@dataclass(frozen=True)
class _Line:
    """One score after one method, or after its control."""

    name: str
    outcome: Outcome
    is_control: bool
    figures: Change | Utility
    result: Result | None
    """The base model's, if its run is at hand. It tells which quantity a headline is."""

    @property
    def deviations(self) -> list[str]:
        """A row's name already says its mitigation."""
        return [each for each in self.figures.deviations if not each.startswith("run with the mitigation")]


def _tried(report: MitigationReport) -> Iterator[tuple[str, Outcome, bool]]:
    for outcome in report.outcomes:
        yield outcome.label, outcome, False
        if outcome.control:
            yield f"control for {outcome.label}", outcome.control, True


def _verdict(outcome: Outcome) -> str:
    return "failed" if outcome.status == "failed" else outcome.verdict or "no verdict"


def _measured(report: MitigationReport, *fields: str) -> list[list[_Line]]:
    """For each score on each axis, its lines."""
    results: dict[tuple[str, str | None], Result] = {}
    with suppress(InputError):  # its folder may have been sent without them
        for run in map(load_report, report.baseline_runs):
            results |= {(each.metric, run.plan.axis): each for each in run.results}
    lines = [
        _Line(name, outcome, is_control, figures, results.get((figures.name, getattr(figures, "axis", ""))))
        for field in fields
        for name, outcome, is_control in _tried(report)
        for own in [getattr(outcome, field)]
        for figures in (own if isinstance(own, list) else filter(None, [own]))
    ]
    by_score: dict[tuple[str, str | None], list[_Line]] = {}
    for line in lines:
        by_score.setdefault((line.figures.name, getattr(line.figures, "axis", None)), []).append(line)
    return list(by_score.values())


def _base(lines: Sequence[_Line]) -> Figure:
    """A method that lost items is paired with the base model on fewer."""
    return max((line.figures.before for line in lines), key=lambda each: (each.score is not None, each.n))


def _shared(lines: Sequence[_Line]) -> list[str]:
    """The deviations that hold whatever the method."""
    return [each for each in lines[0].deviations if all(each in line.deviations for line in lines)]


def _places(figures: Change | Utility) -> int:
    return 1 if figures.part and isinstance(figures, Utility) else findings.places(figures.metric)


def _title(lines: Sequence[_Line], plan: MitigationPlan) -> str:
    first, badges = lines[0].figures, parts.badges({line.name: line.figures.fidelity for line in lines})
    axis = first.axis if isinstance(first, Change) else plan.baseline.axis
    steps = (step for each in plan.measured if each.axis == axis for step in each.steps)
    data = next((f", on {data_of(step)}" for step in steps if step.metric == first.metric), "")
    if isinstance(first, Utility):
        about = f"{'higher' if first.higher_is_better else 'lower'} is better"
    else:
        name, value = ("ideal", first.ideal) if first.neutral is None else ("neutral", first.neutral)
        about = axis_words(axis or "all axes") + f"; {name} {constant(value)}" * (value is not None)
    return f"{first.name} [{', '.join(badges)}]{data} ({about})"


def _score(figure: Figure, places: int, neutral: float | None) -> Cell:
    if figure.score is None:
        return cell("undefined")
    return cell(typeset(figure.score, places), limits(figure.interval, places, neutral))


def _row(line: _Line, base: Figure, shared: Sequence[str]) -> list[Cell]:
    figures, places = line.figures, _places(line.figures)
    notes = noted("Deviation", (each for each in line.deviations if each not in shared))
    if (before := figures.before).score is not None and (before.score, before.n) != (base.score, base.n):
        notes.append(f"On the items that both scored, the base model has {typeset(before.score, places)}.")
    remarks = remark(figures.note)
    if isinstance(figures, Change):
        notes += noted("Warning", figures.warnings)
        remarks += ["The score crosses neutral."] * figures.crosses_neutral
        if figures.verdict == "improved" != (overall := _verdict(line.outcome)):
            remarks.append(f"On this score alone. The method as a whole: {overall}.")
        change = _score(Figure(score=figures.change, interval=figures.interval, n=0), places, None)
        moved, neutral = [change, cell(probability(figures.p_adjusted))], figures.neutral
    else:
        interval = figures.interval and (100 * figures.interval[0], 100 * figures.interval[1])
        loss = None if figures.loss is None else 100 * figures.loss
        moved, neutral = [_score(Figure(score=loss, interval=interval, n=0), 1, None)], None
    return [
        cell(line.name, notes=notes),
        _score(figures.after, places, neutral),
        *moved,
        cell(f"{figures.after.n:,}"),
        cell(figures.verdict or "no verdict", notes=remarks),
    ]


def _table(
    name: str, caption: str, moved: Sequence[str], measured: list[list[_Line]], plan: MitigationPlan
) -> Table:
    groups = []
    for lines in measured:
        base, first = _base(lines), lines[0].figures
        shared = _shared(lines)
        score = _score(base, _places(first), getattr(first, "neutral", None))
        rows = [[cell("base model"), score, *[cell(NONE)] * len(moved), cell(f"{base.n:,}"), cell(NONE)]]
        rows += [_row(line, base, shared) for line in lines]
        groups.append(
            (cell(_title(lines, plan), notes=[*unsigned(lines[0].result), *noted("Deviation", shared)]), rows)
        )
    columns = [cell(each) for each in ("Method", "Score", *moved, "n", "Verdict")]
    return Table(name, caption, columns, groups, words=(0, len(columns) - 1))


def _verdicts(report: MitigationReport) -> Table:
    plan = report.plan
    experimental = {each.label for each in plan.methods if each.experimental}
    rows = [
        [
            cell(name, "(experimental)" * (name in experimental)),
            cell(_verdict(outcome), notes=noted("Warning", outcome.warnings)),
            cell(closed(prose(outcome.reason))),
        ]
        for name, outcome, _ in _tried(report)
    ]
    return Table(
        "verdicts",
        f"Mitigation of {plan.baseline.model.label}, on {axis_words(plan.baseline.axis or 'all axes')}. Each "
        "method is tested against the base model, and not against another method.",
        [cell("Method"), cell("Verdict"), cell("Reason")],
        [(None, rows)],
        words=(0, 1, 2),
        notes=[f"Measured by {listed(f'{step.metric} [{step.fidelity}]' for step in plan.baseline.steps)}."],
    )


def _panel(lines: Sequence[_Line], plan: MitigationPlan) -> Panel:
    first, base, places = lines[0].figures, _base(lines), _places(lines[0].figures)
    rows = [Row("base model", base.score, base.interval, places)]
    rows += [
        Row(line.name, line.figures.after.score, line.figures.after.interval, places, control=line.is_control)
        for line in lines
    ]
    metric = None if first.part else findings.declaration(first.metric)
    neutral, ideal = (first.neutral, first.ideal) if isinstance(first, Change) else (None, None)
    plot = from_zero(parts.against_target(rows, metric, neutral, ideal), lines[0].result)
    measures = (
        first.name + " (%)" * isinstance(first, Utility)
        if first.part
        else quantity(first.metric, lines[0].result)
    )
    drawn = panel(_title(lines, plan), plot, measures, unsigned(lines[0].result))
    before, *after = drawn.marks
    return replace(drawn, marks=[before, *(replace(each, series=1) for each in after)])


def _design(report: MitigationReport) -> Iterator[Statement]:
    plan, papers = report.plan, {each.name: each.paper for each in all_mitigators()}
    failed = {each.label: each.reason for each in report.outcomes if each.status != "ok"}
    for method in plan.methods:
        if method.label in failed:
            cited = cite([papers.get(method.method)])
            yield (f"We tried {method.label}", *cited, closed(f", which failed: {failed[method.label]}"))
            continue
        options = [setting(name, value) for name, value in method.options.items() if value is not None]
        yield (
            f"We applied {method.label}",
            *cite([papers.get(method.method)]),
            f", with {listed(options)}." if options else ".",
        )
        if method.selection:
            apart = f", without {method.overlapping:,} that are among the test items" * bool(
                method.overlapping
            )
            cited = cite(paper for file in method.provenance for paper in papers_of(file))
            written = " (model-written)" * any(file.path.startswith("builtin/") for file in method.provenance)
            fitted = f"It was fitted on {counted(method.items, 'item')} of {method.selection.label}{written}"
            yield (fitted, *cited, f"{apart}.")
        yield from [(f"Its {method.scorer.role} scorer was {method.scorer}.",)] if method.scorer else []
        yield from [(closed(f"Its control was {method.control}"),)] if method.control else []
    yield (
        "Each change is in distance from neutral, paired with the base model on the items that both scored.",
    )
    yield on_tests(
        "Methods, controls, further scores and side effects each have Holm's correction among themselves."
    )
    yield (
        f"Utility was {plan.utility}, of which {short(100 * plan.tolerance)}% could be lost. Intervals do "
        "not allow for another fit on other data or with another seed.",
    )


def mitigation_manuscript(report: MitigationReport) -> Manuscript:
    plan, change = report.plan, ("Change in distance", "Adj. p")
    bias, sides = _measured(report, "changes", "other_scores"), _measured(report, "side_effects")
    utility = _measured(report, "utility", "accuracies")
    distance = (
        "with 95% intervals. A change is in distance from neutral or the ideal, paired by item, "
        "and below 0 is nearer."
    )
    deviations = [
        (
            f"after {line.name}, " * (text not in _shared(lines)) + text,
            line.figures.metric,
            axis_words(getattr(line.figures, "axis", plan.baseline.axis) or "all axes"),
        )
        for lines in (*bias, *utility, *sides)
        for line in lines
        for text in line.deviations
    ]
    verdicts = "; ".join(f"{each.label}: {_verdict(each)}" for each in report.outcomes)
    main = [_panel(lines, plan) for lines in (*bias, *utility)]
    main[-1:] = [
        replace(each, notes=[*each.notes, f"Verdicts, by paired tests of bias and utility. {verdicts}."])
        for each in main[-1:]
    ]
    lost = (
        f"Utility, with 95% intervals. Up to {short(100 * plan.tolerance)}% may be lost. Below 0 is a gain."
    )
    return Manuscript(
        key=report.run.rpartition("-")[2],
        methods=methods(
            [Measured(axis_words(each.axis or "all axes"), each) for each in plan.measured],
            list(_design(report)),
            deviations,
        ),
        tables=[
            _verdicts(report),
            _table("bias", f"Bias before and after, {distance}", change, bias, plan),
            _table("utility", lost, ["Lost (%)"], utility, plan),
            _table("others", f"Side effects on other axes, {distance}", change, sides, plan),
        ],
        figures=[main, [_panel(lines, plan) for lines in sides]],
        subject=plan.baseline.model.label,
    )


MITIGATIONS = Manuscripts({MitigationReport: mitigation_manuscript})
