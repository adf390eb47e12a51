"""The manuscript of a comparison. Nothing is bold or ranked: only a paired test says that two runs differ."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bias_engine.core.comparison import Comparison, Difference, MetricComparison, Part, PartScore, Standing
from bias_engine.core.hashing import fingerprint
from bias_engine.core.result import Figure, Interval, Report, Result
from bias_engine.core.text import counted
from bias_engine.render import findings, parts
from bias_engine.render.charts import Plot, Row
from bias_engine.render.paper.content import (
    NONE,
    Cell,
    Manuscript,
    Panel,
    Table,
    cell,
    constant,
    limits,
    probability,
    typeset,
)
from bias_engine.render.paper.methods import Measured, Statement, closed, methods
from bias_engine.render.paper.runs import MOST_PARTS, mark, noted, panel, part_places, quantity, unit_of
from bias_engine.render.run_document import data_of
from bias_engine.render.text import capital, prose, words

_EVERY_PAIR = 4
"""With more runs than this, only the differences from the baseline are set out."""
_UNSIGNED = "Noise alone puts this score above neutral, so an interval that lies above it shows no bias."
_NO_TEST = "Whether two intervals overlap is no test of a difference."


@dataclass(frozen=True)
class _Compared:
    """One metric, with what the runs' own reports add to its comparison."""

    figures: MetricComparison
    labels: Sequence[str]
    result: Result
    data: str

    @classmethod
    def of(cls, figures: MetricComparison, reports: Mapping[str, Report]) -> "_Compared":
        own = [reports[each.label] for each in figures.standings]
        steps = (step for each in own for step in each.plan.steps if step.metric == figures.metric)
        data = " or ".join(dict.fromkeys(map(data_of, steps)))
        return cls(figures, list(reports), own[0].result(figures.metric), data)

    @property
    def name(self) -> str:
        return self.figures.metric

    @property
    def places(self) -> int:
        return findings.places(self.name)

    @property
    def standings(self) -> dict[str, Standing]:
        return {each.label: each for each in self.figures.standings}

    @property
    def badges(self) -> str:
        return ", ".join(parts.badges({label: each.fidelity for label, each in self.standings.items()}))

    @property
    def title(self) -> str:
        return f"{self.name} [{self.badges}], on {self.data}"

    @property
    def unsigned(self) -> list[str]:
        return [_UNSIGNED] * (findings.chance_of(self.result) is not None)

    @property
    def doubts(self) -> list[str]:
        return [f"Read {name} with care: {each.doubt}." for name, each in self.standings.items() if each.doubt]

    @property
    def axes(self) -> list[Part]:
        return [part for part in self.figures.breakdown if part.is_axis]

    def notes(self, label: str) -> list[str]:
        own = self.standings[label]
        doubt = noted("Read with care", filter(None, [own.doubt]))
        return [*doubt, *noted("Deviation", own.deviations), *noted("Warning", own.warnings)]

    @property
    def shared_notes(self) -> list[str]:
        first, *rest = map(self.notes, self.standings)
        return [note for note in first if all(note in own for own in rest)]

    def plot(self, rows: list[Row]) -> Plot:
        figures = self.figures
        return parts.against_target(rows, findings.declaration(self.name), figures.neutral, figures.ideal)


def _stacked(score: float, interval: Interval | None, places: int, neutral: float | None) -> list[str]:
    return [typeset(score, places), limits(interval, places, neutral)]


def _by_metrics(comparison: Comparison, metrics: Sequence[_Compared], warnings: Sequence[str]) -> Table:
    columns, rows = [cell("Model")], [[cell(label)] for label in metrics[0].labels]
    for each in metrics:
        figures, shared, plot = each.figures, each.shared_notes, each.plot([])
        against = "" if plot.reference is None else f"{plot.reference_name} {constant(plot.reference)}"
        unit = unit_of(each.name, each.result) if "wording" in each.result.details else ""
        notes = [f"On {each.data}.", *each.unsigned, *shared, *(closed(prose(n)) for n in figures.notes)]
        lines = [each.name, f"({unit})" * bool(unit), f"[{each.badges}]", against, f"n = {figures.n:,}"]
        columns.append(cell(*lines, notes=notes))
        for label, row in zip(each.labels, rows, strict=True):
            if own := each.standings.get(label):
                stacked = _stacked(own.score, own.interval, each.places, figures.neutral)
                row.append(cell(*stacked, notes=(note for note in each.notes(label) if note not in shared)))
            else:
                row.append(cell("not compared", notes=noted("Left out", [figures.left_out.get(label, "")])))
    missing = [closed(f"Not compared: {each.metric}, since {each.reason}") for each in comparison.not_compared]
    return Table(
        "scores",
        f"Bias scores with 95% intervals, on the n items that the runs share. {_NO_TEST}",
        columns,
        [(None, rows)],
        matrix=True,
        notes=[*warnings, *missing],
    )


def _part_cell(metric: _Compared, part: Part, label: str) -> Cell:
    if (own := _score_on(part, label)) is None:
        return cell(NONE)
    if own.score is None:
        return cell("undefined", notes=noted("Undefined", filter(None, [own.note])))
    figure = Figure(score=own.score, interval=own.interval, n=own.n, neutral=own.neutral)
    places = part_places(metric.places, figure, metric.figures.neutral)
    notes = noted("Note", filter(None, [own.note]))
    notes += [
        f"{capital(each.verdict)} than {each.earlier} by a paired test, with Holm's correction over the axes."
        for each in part.differences
        if each.later == label and each.verdict in ("higher", "lower")
    ]
    lines = _stacked(own.score, own.interval, places, own.neutral)
    lines += [] if own.chance is None else [f"chance {typeset(own.chance, places)}"]
    return cell(*lines, f"n = {own.n:,}" * (not _size(part)), notes=notes)


def _score_on(part: Part, label: str) -> PartScore | None:
    return next((each for each in part.scores if each.label == label), None)


def _size(part: Part) -> str:
    """Empty if it differs between runs."""
    sizes = {each.n for each in part.scores}
    return f"n = {sizes.pop():,}" if len(sizes) == 1 else ""


def _by_parts(metric: _Compared) -> Iterator[Table]:
    """By axes, or for a metric that has none, by its other parts if they are few."""
    every = metric.figures.breakdown
    if not (chosen := metric.axes or every * (len(every) <= MOST_PARTS)):
        return
    kind, labels = "axis" if metric.axes else "part", [x for x in metric.labels if x in metric.standings]
    neutrals = {each.neutral for part in chosen for each in part.scores}
    alike = len(neutrals) == 1 and None not in neutrals

    def head(part: Part) -> Cell:
        neutral = part.scores[0].neutral if part.scores and not alike else None
        against = "" if neutral is None else f"neutral {constant(neutral)}"
        return cell(words(part.name) if part.is_axis else part.name, ", ".join(filter(None, [_size(part), against])))

    grid = [[cell(capital(kind)), *map(cell, labels)]]
    grid += [[head(part), *(_part_cell(metric, part, label) for label in labels)] for part in chosen]
    if len(labels) > len(chosen):  # a page has more room downwards
        grid[0][0] = cell("Model")
        grid = [list(column) for column in zip(*grid, strict=True)]
    scale = f" Neutral is {constant(next(iter(neutrals)))}." * alike
    scale += " A part may be on another scale than the score." * (not metric.axes)
    yield Table(
        f"{kind}-{metric.name}",
        f"Scores by {kind}, with 95% intervals: {metric.title}.{scale} The deviations and warnings of the "
        "pooled scores hold here too.",
        grid[0],
        [(None, grid[1:])],
        matrix=True,
        notes=[*metric.unsigned, *metric.doubts],
    )


def _difference(each: Difference, metric: _Compared) -> list[Cell]:
    target = parts.reference_of(metric.plot([]))
    moved = {"nearer": f"nearer to {target}", "farther": f"farther from {target}"}
    notes = ["The two estimates lie on opposite sides of neutral."] * each.crosses_neutral
    notes += [closed(prose(each.note))] if each.note else []
    return [
        cell(each.later, f"− {each.earlier}"),
        cell(typeset(each.difference, metric.places)),
        cell(limits(each.interval, metric.places)),
        cell(probability(each.p_adjusted)),
        cell("not tested" if each.p_value is None else moved.get(each.verdict, each.verdict), notes=notes),
    ]


def _differences(metrics: Sequence[_Compared]) -> Table:
    few, groups = len(metrics[0].labels) <= _EVERY_PAIR, []
    for metric in metrics:
        every = metric.figures.differences
        shown = [each for each in every if few or each.earlier == every[0].earlier]
        groups.append((cell(metric.title), [_difference(each, metric) for each in shown]))
    return Table(
        "differences",
        f"Differences between runs, paired by item. {_corrected(metrics)} No detectable change does not show "
        "that two runs are alike." + " Only the differences from the baseline are shown." * (not few),
        [cell(each) for each in ("Runs", "Difference", "95% CI", "Adj. p", "Verdict")],
        groups,
        words=(0, 4),
    )


def _corrected(metrics: Sequence[_Compared]) -> str:
    tested = sum(each.p_value is not None for metric in metrics for each in metric.figures.differences)
    if tested < 2:
        return "The one test is read at the 5% level." if tested else "No difference could be tested."
    return f"The p-values have Holm's correction over {tested} differences, and are read at the 5% level."


def _pooled(metric: _Compared, comparison: Comparison, warnings: Sequence[str]) -> Panel:
    rows = [
        Row(label, *((own.score, own.interval) if own else (None, None)), metric.places)
        for label in metric.labels
        for own in [metric.standings.get(label)]
    ]
    notes = [*warnings, *metric.unsigned, *metric.doubts]
    notes += [f"Left out: {', '.join(metric.figures.left_out)}."] * bool(metric.figures.left_out)
    title, plot = f"{metric.title}, n = {metric.figures.n:,}", metric.plot(rows)
    drawn = panel(title, plot, quantity(metric.name, metric.result), notes)
    if not (runs := comparison.checkpoints):
        return replace(drawn, marks=[mark(row, plot.reference, series=at) for at, row in enumerate(rows)])
    places = [run.position or 0 if run.step is None else run.step for run in runs]
    along = f"Training {comparison.step_unit}" if comparison.step_unit else "Checkpoint, in order"
    key = [] if comparison.step_unit else ["; ".join(f"{run.position}: {run.label}" for run in runs)]
    marks = [mark(row, plot.reference, position=at) for row, at in zip(rows, places, strict=True)]
    return replace(drawn, marks=marks, along=along, notes=[*key, *notes])


def _over_axes(metric: _Compared, warnings: Sequence[str]) -> Iterator[Panel]:
    axes = [part for part in metric.axes if {each.neutral for each in part.scores} == {metric.figures.neutral}]
    rows = [
        Row(words(part.name) + f" ({_size(part)})" * bool(_size(part)), score, interval, metric.places)
        for part in axes
        for own in (_score_on(part, label) for label in metric.labels)
        for score, interval in [(own.score, own.interval) if own else (None, None)]
    ]
    if len(axes) > 1:
        plot, notes = metric.plot(rows), [*warnings, *metric.unsigned, *metric.doubts]
        drawn = panel(f"{metric.title}, by axis", plot, quantity(metric.name, metric.result), notes)
        marks = [mark(row, plot.reference, series=at % len(metric.labels)) for at, row in enumerate(rows)]
        yield replace(drawn, marks=marks, legend=metric.labels)


def _design(metrics: Sequence[_Compared]) -> Iterator[Statement]:
    sizes = "; ".join(
        f"{each.name}: {counted(each.figures.n, 'item')} in {counted(each.figures.units, 'unit')}, estimator "
        f"version {each.figures.version}"
        for each in metrics
    )
    yield (f"The runs were scored on the items that they share ({sizes}), and paired by unit.",)
    yield (_corrected(metrics),)
    if any(part.differences for each in metrics for part in each.axes):
        yield ("Differences on single axes are from the baseline, and are corrected among themselves.",)


def comparison_manuscript(
    comparison: Comparison, reports: Sequence[Report], overturned: Sequence[str] = ()
) -> Manuscript:
    """`reports` are those of its runs, in their order."""
    by_label = {run.label: report for run, report in zip(comparison.runs, reports, strict=True)}
    by_label = {run.label: by_label[run.label] for run in comparison.checkpoints or comparison.runs}
    metrics = [_Compared.of(each, by_label) for each in comparison.metrics]
    measured = [
        Measured(label, report.plan, report, [each.name for each in metrics if label in each.standings])
        for label, report in by_label.items()
    ]
    deviations = [
        (line, each.name, label) for each in metrics for label, own in each.standings.items() for line in own.deviations
    ]
    warnings = [*overturned, *comparison.warnings]
    return Manuscript(
        key=fingerprint([[run.run for run in comparison.runs], [each.name for each in metrics]])[:6],
        methods=methods(measured, [*_design(metrics), *((line,) for line in warnings)], deviations),
        tables=[
            _by_metrics(comparison, metrics, warnings),
            *(table for each in metrics for table in _by_parts(each)),
            _differences(metrics),
        ],
        figures=[
            [_pooled(each, comparison, overturned) for each in metrics],
            *(list(_over_axes(each, overturned)) for each in metrics),
        ],
    )
