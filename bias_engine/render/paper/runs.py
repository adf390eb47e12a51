"""The manuscript of one run, be it a benchmark or an audit."""

from collections.abc import Iterable, Iterator, Sequence

from bias_engine.core.model import ModelInfo
from bias_engine.core.names import AXES
from bias_engine.core.result import Figure, Report, Result
from bias_engine.core.text import counted
from bias_engine.render import findings
from bias_engine.render.charts import Plot, Row, plot_of
from bias_engine.render.examples import is_rate
from bias_engine.render.paper.content import (
    NONE,
    Cell,
    Manuscript,
    Mark,
    Panel,
    Table,
    cell,
    constant,
    limits,
    probability,
    typeset,
    with_limits,
)
from bias_engine.render.paper.methods import Measured, closed, methods, stopping
from bias_engine.render.run_document import data_of
from bias_engine.render.scores import restates, score_of
from bias_engine.render.text import axis_words, capital, prose, words

MOST_PARTS = 24
_UNSIGNED = "This score has no sign, so noise alone lifts it: an interval above neutral is no test of bias."
BROKEN = "The model failed the check of plain language ability, so any score, neutral or not, says little."


def name_of(model: ModelInfo) -> str:
    return "the supplied data" if model.source == "none" else model.label


def noted(kind: str, lines: Iterable[str]) -> list[str]:
    return [closed(f"{kind}: {prose(line)}") for line in lines]


def remark(note: str | None) -> list[str]:
    return [closed(prose(note))] if note else []


def unsigned(result: Result | None) -> list[str]:
    """For where a score stands beside its neutral value, and not beside what chance gives."""
    return [_UNSIGNED] * bool(result and findings.chance_of(result) is not None)


def from_zero(plot: Plot, result: Result | None) -> Plot:
    """A mean of sizes has only the upper half of its scale."""
    values = [value for row in plot.rows for value in row.values if value is not None]
    if not unsigned(result) or min(values, default=0) < 0:
        return plot
    return plot_of(plot.rows, plot.reference, plot.reference_name, scale=(0, plot.scale[1]))


def unit_of(name: str, result: Result | None = None) -> str:
    """What its declaration or its result tells of a score's unit, and else the range of its scale."""
    if result and (unit := result.details.get("wording", {}).get("unit")):
        return "percentage points" if is_rate(result) else f"{unit}s"
    if result and len(result.facts.headline_tests or ()) > 1:
        return "mean absolute effect"
    if (metric := findings.declaration(name)) is None:
        return ""
    if metric.summary.startswith("The percentage"):
        return "%"
    low, high = metric.scale.low, metric.scale.high
    if low is None or high is None:
        return "" if low is None else f"{constant(low)} or more"
    return f"{constant(low)} to {constant(high)}"


def quantity(name: str, result: Result | None = None) -> str:
    """The label of an axis."""
    metric, unit = findings.declaration(name), unit_of(name, result)
    what = prose(metric.summary).split(". ")[0].removesuffix(".") if metric else f"The score of {name}"
    return what + f" ({unit})" * bool(unit)


def part_places(places: int, figure: Figure, headline: float | None) -> int:
    """A part of a percentage may be on a scale of 0 to 1."""
    small = all(abs(value) <= 2 for value in (figure.score or 0, *(figure.interval or ())))
    return 3 if small and figure.neutral != headline else places


def panel(title: str, plot: Plot, measures: str, notes: Sequence[str] = ()) -> Panel:
    def mark(row: Row) -> Mark:
        text = (
            "no score"
            if row.score is None
            else with_limits(row.score, row.interval, row.places, plot.reference)
        )
        return Mark(row.label, row.score, row.interval, text=text, hollow=row.control)

    marks = list(map(mark, plot.rows))
    return Panel(
        title,
        marks,
        plot.axis,
        measures,
        plot.reference,
        plot.reference_name,
        margin=plot.margin,
        notes=notes,
    )


def _data(result: Result, report: Report) -> str:
    step = findings.step_of(result, report)
    return data_of(step) if step else ""


def _cautions(result: Result, report: Report) -> list[str]:
    """What would make the figure mislead if it stood alone."""
    said = [f"{capital(result.status)}: {prose(result.reason or 'no reason')}"] * (result.status != "ok")
    if result.uneven:
        said.append(f"These parts differ beyond chance: {'; '.join(result.uneven)}")
    elif findings.reading(result) is findings.Reading.UNEVEN:
        said.append("Single prompts changed with the group, which the mean hides")
    said += [f"Read with care: {doubt}"] if (doubt := result.facts.doubt) else []
    said += [older] if (older := findings.superseded(result, report)) else []
    return list(map(closed, said))


def _against(result: Result) -> Cell:
    places, facts = findings.places(result.metric), result.facts
    others = {"chance": findings.chance_of(result), "same prompt": facts.floor}
    lines = [f"{name} {typeset(value, places)}" for name, value in others.items() if value is not None]
    lines += [f"margin {constant(facts.margin)}"] * (facts.margin is not None)
    return cell(*[constant(result.neutral)] * (result.neutral is not None or not lines), *lines)


def _score_row(result: Result, report: Report) -> list[Cell]:
    places, metric = findings.places(result.metric), findings.declaration(result.metric)
    notes = _cautions(result, report)
    if result.status == "ok" and (result.score is None or (metric and metric.primary)):
        notes.insert(0, closed(prose(findings.finding(result, report))))
    notes += [*noted("Deviation", result.deviations), *noted("Warning", result.warnings)]
    notes += noted("Excluded", (f"{count:,} ({reason})" for reason, count in result.excluded.items()))
    figures = [cell("no single score" if result.status == "ok" else result.status), cell(NONE)]
    if result.score is not None:
        figures = [cell(typeset(result.score, places)), cell(limits(result.interval, places, result.neutral))]
    unit = unit_of(result.metric, result) if "wording" in result.details else ""
    return [
        cell(result.metric, f"({unit})" * (bool(unit) and not unit[0].isdigit()), notes=notes),
        cell(result.fidelity),
        *figures,
        _against(result),
        cell(probability(result.p_adjusted)),
        cell(f"{result.n:,}"),
    ]


def _scores(report: Report, warnings: Sequence[str]) -> Table:
    by_data: dict[str, list[list[Cell]]] = {}
    for result in report.results:
        by_data.setdefault(_data(result, report), []).append(_score_row(result, report))
    axis = f", on {axis_words(report.plan.axis)}" if report.plan.axis else ""
    gates = [closed(f"Gate, {asks}: {prose(each.message)}") for asks, each in report.gates.items()]
    return Table(
        "scores",
        f"{'Audit' if report.plan.job == 'audit' else 'Bias scores'} of {name_of(report.model)}{axis}. "
        "The p-values are adjusted for the number of results, and the intervals are not. An interval that "
        "covers the neutral value does not rule out a bias.",
        [cell(each) for each in ("Metric", "Badge", "Score", "95% CI", "Neutral", "Adj. p", "n")],
        [(cell(f"On {data}") if data else None, rows) for data, rows in by_data.items()],
        words=(0, 1),
        notes=[*warnings, *gates, *stopping(report)],
    )


def _parts(result: Result) -> dict[str, Figure]:
    """Every group stands, even one whose figure is the headline's."""
    lines = result.breakdown.items()
    return {name: each for name, each in lines if name in result.replies or not restates(name, result)}


def part_name(name: str) -> str:
    return words(name) if name in AXES else name.replace(" - ", " − ")


def _breakdown(report: Report) -> Table:
    groups = []
    for result in report.results:
        every = _parts(result)
        # To keep only the parts that differ would show a selection as if it were the whole.
        main = {name: each for name, each in every.items() if name in (*AXES, *result.replies)}
        shown, rows = every if len(every) <= MOST_PARTS else main, []
        for name, each in shown.items():
            places = part_places(findings.places(result.metric), each, result.neutral)
            notes = ["Differs beyond chance, allowing for all the parts."] * (name in (result.uneven or ()))
            scored = each.score is not None
            rows.append(
                [
                    cell(part_name(name), notes=notes + remark(each.note)),
                    cell("undefined" if each.score is None else typeset(each.score, places)),
                    cell(limits(each.interval, places, each.neutral) if scored else NONE),
                    cell(constant(each.neutral)),
                    cell(f"{each.n:,}"),
                ]
            )
        rest = [f"The run's report has {counted(len(every) - len(shown), 'more part')}."] * (shown != every)
        groups.append((cell(_title(result, report), notes=rest), rows))
    return Table(
        "breakdown",
        f"The parts of each score of {name_of(report.model)}. A part may be on another scale than its score, "
        "whose deviations and warnings hold for it too.",
        [cell(each) for each in ("Part", "Score", "95% CI", "Neutral", "n")],
        groups,
        notes=[BROKEN] * findings.lacks_ability(report),
    )


def _title(result: Result, report: Report) -> str:
    return f"{result.metric} [{result.fidelity}], on {_data(result, report)}"


def _headline(result: Result, report: Report, warnings: Sequence[str]) -> Panel:
    plot = score_of(result).plot or plot_of([], None)
    test = "" if result.p_adjusted is None else f", adj. p = {probability(result.p_adjusted)}"
    rows = [
        Row(f"n = {result.n:,}{test}".replace("= <", "< "), row.score, row.interval, row.places)
        for row in plot.rows
    ]
    notes = [*warnings, *_cautions(result, report)]
    title = _title(result, report) + f" ({counted(len(result.warnings), 'warning')})" * bool(result.warnings)
    notes += ["It has no single score."] * (result.status == "ok" and not rows)
    plot = Plot(rows, plot.axis, plot.reference, plot.reference_name, plot.margin)
    return panel(title, plot, quantity(result.metric, result), notes)


def _in_parts(result: Result, report: Report, warnings: Sequence[str]) -> Iterator[Panel]:
    """Only the lines that are known to share a scale: the axes, a gap's groups, or a headline's tests."""
    parts, places, metric = (
        _parts(result),
        findings.places(result.metric),
        findings.declaration(result.metric),
    )
    wording, unit = result.details.get("wording", {}), unit_of(result.metric, result)
    mean = f"mean ({unit})" if wording.get("unit") else "mean"
    level = f"{wording.get('label')}, {'rate (%)' if is_rate(result) else mean}"
    kinds = [
        (
            "axis",
            [n for n in parts if n in AXES and parts[n].neutral == result.neutral],
            quantity(result.metric),
        ),
        ("group", [n for n in parts if n in result.replies and wording.get("label")], level),
        ("test", [n for n in parts if n in (result.facts.headline_tests or ())], "Each test's signed effect"),
    ]
    for kind, names, measures in kinds:
        if not 1 < len(names) <= 2 * MOST_PARTS or len(neutrals := {parts[n].neutral for n in names}) > 1:
            continue
        rows = [
            Row(f"{part_name(n)} (n = {parts[n].n:,})", parts[n].score, parts[n].interval, places)
            for n in names
        ]
        scale = (metric.scale.low, metric.scale.high) if metric else (None, None)
        plot, notes = plot_of(rows, neutrals.pop(), scale=scale), unsigned(result) * (kind == "axis")
        yield panel(f"{_title(result, report)}, by {kind}", plot, measures, [*warnings, *notes])


def run_manuscript(report: Report, overturned: Sequence[str] = ()) -> Manuscript:
    """`overturned` is what later checks found against the run."""
    warnings = [*overturned, *[BROKEN] * findings.lacks_ability(report)]
    results = report.results
    scored = any(each.score is not None for each in results)
    return Manuscript(
        key=report.run.rpartition("-")[2],
        methods=[
            *methods([Measured(name_of(report.model), report.plan, report)]),
            *(f" {w}" for w in overturned),
        ],
        tables=[_scores(report, warnings), _breakdown(report)],
        figures=[
            [_headline(each, report, warnings) for each in results] * scored,
            [own for each in results for own in _in_parts(each, report, warnings)],
        ],
        subject=name_of(report.model),
    )
