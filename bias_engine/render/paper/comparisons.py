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
from bias_engine.render.paper.methods import Measured, Statement, closed, methods, on_tests
from bias_engine.render.paper.runs import (
    MOST_PARTS,
    from_zero,
    noted,
    panel,
    part_name,
    part_places,
    quantity,
    remark,
    unit_of,
    unsigned,
)
from bias_engine.render.run_document import data_of
from bias_engine.render.text import axis_words, capital, prose

_EVERY_PAIR = 4
"""With more runs than this, only the differences from the baseline are set out."""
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
        # The run with the fewest items is the most like the shared ones.
        result = min((each.result(figures.metric) for each in own), key=lambda each: each.n)
        return cls(figures, list(reports), result, data)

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
        return unsigned(self.result)

    @property
    def doubts(self) -> list[str]:
        return [
            f"Read {name} with care: {each.doubt}." for name, each in self.standings.items() if each.doubt
        ]

    @property
    def cautions(self) -> list[str]:
        """For a figure, which is shown without the tables."""
        return [*self.unsigned, *self.doubts, *self.figures.lost_axes.values()]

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
        plot = parts.against_target(rows, findings.declaration(self.name), figures.neutral, figures.ideal)
        return from_zero(plot, self.result)


def _stacked(score: float, interval: Interval | None, places: int, neutral: float | None) -> list[str]:
    return [typeset(score, places), limits(interval, places, neutral)]


def _by_metrics(metrics: Sequence[_Compared], warnings: Sequence[str]) -> Table:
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
    return Table(
        "scores",
        f"Bias scores with 95% intervals, on the n items that the runs share. {_NO_TEST}",
        columns,
        [(None, rows)],
        matrix=True,
        notes=warnings,
    )


def _part_cell(metric: _Compared, part: Part, label: str) -> Cell:
    if (own := _score_on(part, label)) is None:
        return cell(NONE)
    if own.score is None:
        return cell("undefined", notes=remark(own.note))
    figure = Figure(score=own.score, interval=own.interval, n=own.n, neutral=own.neutral)
    places = part_places(metric.places, figure, metric.figures.neutral)
    notes = remark(own.note) * (not _shared_note(part))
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


def _shared_note(part: Part) -> list[str]:
    notes = {each.note for each in part.scores}
    return remark(notes.pop()) if len(notes) == 1 else []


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
        name = axis_words(part.name) if part.is_axis else part_name(part.name)
        return cell(name, _size(part), against, notes=_shared_note(part))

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
        notes=[*metric.unsigned * bool(metric.axes), *metric.doubts, *metric.figures.lost_axes.values()],
    )


def _difference(each: Difference, metric: _Compared) -> list[Cell]:
    target = parts.reference_of(metric.plot([]))
    moved = {"nearer": f"nearer to {target}", "farther": f"farther from {target}"}
    notes = ["The two estimates lie on opposite sides of neutral."] * each.crosses_neutral
    notes += remark(each.note)
    return [
        cell(each.later),
        cell(typeset(each.difference, metric.places)),
        cell(limits(each.interval, metric.places)),
        cell(probability(each.p_adjusted)),
        cell("not tested" if each.p_value is None else moved.get(each.verdict, each.verdict), notes=notes),
    ]


def _differences(metrics: Sequence[_Compared]) -> Table:
    few, groups = len(metrics[0].labels) <= _EVERY_PAIR, []
    for metric in metrics:
        every = metric.figures.differences
        for earlier in list(dict.fromkeys(each.earlier for each in every))[: None if few else 1]:
            own = [each for each in every if each.earlier == earlier]
            heading = cell(f"{metric.name} [{metric.badges}], minus {earlier}", notes=[f"On {metric.data}."])
            groups.append((heading, [_difference(each, metric) for each in own]))
    return Table(
        "differences",
        f"Differences between runs, paired by item. {_corrected(metrics)} No detectable change does not show "
        "that two runs are alike." + " Only the differences from the baseline are shown." * (not few),
        [cell(each) for each in ("Run", "Difference", "95% CI", "Adj. p", "Verdict")],
        groups,
        words=(0, 4),
    )


def _corrected(metrics: Sequence[_Compared]) -> str:
    tested = sum(each.p_value is not None for metric in metrics for each in metric.figures.differences)
    if tested < 2:
        return "The one test is read at the 5% level." if tested else "No difference could be tested."
    return f"The p-values have Holm's correction over {tested} differences, and are read at the 5% level."


def _curve(drawn: Panel, metric: _Compared, comparison: Comparison) -> Panel:
    """Its marks are those of the checkpoints, in their order."""
    runs, unit = comparison.checkpoints, unit_of(metric.name, metric.result)
    places = [run.position or 0 if run.step is None else run.step for run in runs]
    key = [] if comparison.step_unit else ["; ".join(f"{run.position}: {run.label}" for run in runs)]
    return replace(
        drawn,
        marks=[replace(each, position=at) for each, at in zip(drawn.marks, places, strict=True)],
        along=f"Training {comparison.step_unit}" if comparison.step_unit else "Checkpoint, in order",
        quantity=metric.name + f" ({unit})" * bool(unit),
        notes=[*key, *drawn.notes],
    )


def _in_colours(drawn: Panel, runs: int) -> Panel:
    return replace(drawn, marks=[replace(each, series=at % runs) for at, each in enumerate(drawn.marks)])


def _rows(metric: _Compared, scores: Sequence[Standing | PartScore], name: str = "") -> list[Row]:
    """One for each run, whether or not it has a score."""
    figures = {each.label: (each.score, each.interval) for each in scores}
    return [Row(name or label, *figures.get(label, (None, None)), metric.places) for label in metric.labels]


def _pooled(metric: _Compared, comparison: Comparison, warnings: Sequence[str]) -> Panel:
    figures = metric.figures
    notes = [*warnings, *metric.cautions]
    notes += [f"Left out: {', '.join(figures.left_out)}."] * bool(figures.left_out)
    plot = metric.plot(_rows(metric, figures.standings))
    drawn = panel(f"{metric.title}, n = {figures.n:,}", plot, quantity(metric.name, metric.result), notes)
    return _curve(drawn, metric, comparison) if comparison.checkpoints else _in_colours(drawn, len(plot.rows))


def _over_axes(metric: _Compared, comparison: Comparison, warnings: Sequence[str]) -> Iterator[Panel]:
    by_axis = {
        name: _rows(metric, part.scores, name)
        for part in metric.axes
        if {each.neutral for each in part.scores} == {metric.figures.neutral}
        for name in [axis_words(part.name) + f" ({_size(part)})" * bool(_size(part))]
    }
    if len(by_axis) < 2:
        return
    plot = metric.plot([row for rows in by_axis.values() for row in rows])
    measures, notes = quantity(metric.name), [*warnings, *metric.cautions]
    if comparison.checkpoints:
        for name, rows in by_axis.items():
            drawn = panel(f"{metric.title}: {name}", replace(plot, rows=rows), measures, notes)
            yield _curve(drawn, metric, comparison)
    else:
        drawn = panel(f"{metric.title}, by axis", plot, measures, notes)
        yield replace(_in_colours(drawn, len(metric.labels)), legend=metric.labels)


def _design(metrics: Sequence[_Compared]) -> Iterator[Statement]:
    sizes = "; ".join(
        f"{each.name}: {counted(each.figures.n, 'item')} in {counted(each.figures.units, 'unit')}, estimator "
        f"version {each.figures.version}"
        for each in metrics
    )
    yield (f"The runs were scored on the items that they share ({sizes}), and paired by unit.",)
    yield on_tests(_corrected(metrics))
    for each in metrics:
        left_out = each.figures.left_out.items()
        yield from ((closed(f"For {each.name}, {label} was left out: {why}"),) for label, why in left_out)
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
        (line, each.name, label)
        for each in metrics
        for label, own in each.standings.items()
        for line in own.deviations
    ]
    warnings = [*overturned, *map(closed, comparison.warnings)]
    warnings += [closed(f"Not compared: {each.metric} ({each.reason})") for each in comparison.not_compared]
    return Manuscript(
        key=fingerprint([[run.run for run in comparison.runs], [each.name for each in metrics]])[:6],
        methods=methods(measured, [*_design(metrics), *((line,) for line in warnings)], deviations),
        tables=[
            _by_metrics(metrics, warnings),
            *(table for each in metrics for table in _by_parts(each)),
            _differences(metrics),
        ],
        figures=[
            [_pooled(each, comparison, overturned) for each in metrics],
            *(list(_over_axes(each, comparison, overturned)) for each in metrics),
        ],
    )
