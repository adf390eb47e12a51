"""One result, with all that the page shows of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from bias_engine.core.metric import Metric
from bias_engine.core.plan import Step
from bias_engine.core.result import Figure, Observation, Report, Result
from bias_engine.report import findings
from bias_engine.report.examples import Example, most_telling
from bias_engine.report.html.axes import Plot, Row, plot_of
from bias_engine.report.html.drawings import MOST_ROWS, Drawing, drawing
from bias_engine.report.html.pairs import Pair, is_paired, widest_pairs
from bias_engine.report.numbers import p_value
from bias_engine.report.origin import data_of

_ITEMS, _PAIRS = 5, 3


@dataclass(frozen=True)
class Section:
    result: Result
    metric: Metric | None
    step: Step | None
    anchor: str
    reading: findings.Reading
    finding: str
    superseded: str | None
    places: int
    plot: Plot | None
    breakdown: list[Plot]
    more_lines: int
    drawings: list[Drawing]
    examples: list[Example]
    pairs: list[Pair] | None
    """None where the items are not versions of a prompt with their replies."""
    data: str


def section(result: Result, report: Report, observations: Sequence[Observation], anchor: str) -> Section:
    metric = findings.declaration(result.metric)
    scored = [each for each in observations if each.excluded is None] if result.status == "ok" else []
    paired = bool(scored) and all(map(is_paired, scored))
    lines = _distinct_lines(result)
    return Section(
        result,
        metric,
        findings.step_of(result, report),
        anchor,
        findings.reading(result),
        findings.finding(result, report),
        findings.superseded(result, report),
        findings.places(result.metric),
        _headline(result, metric),
        _breakdown(lines[:MOST_ROWS]),
        max(0, len(lines) - MOST_ROWS),
        list(map(drawing, result.exhibits)),
        most_telling(metric, scored, _ITEMS) if metric and not paired else [],
        widest_pairs(metric, result, scored, _PAIRS) if metric and paired else None,
        data_of(result, report),
    )


def _headline(result: Result, metric: Metric | None) -> Plot | None:
    if result.score is None:
        return None
    rows = [Row(result.metric, result.score, result.interval, result.n)]
    low, high = (metric.scale.low, metric.scale.high) if metric else (None, None)
    # An unsigned distance is above 0 by noise alone, so a line at 0 would suggest a difference.
    if (chance := findings.chance_of(result)) is not None:
        return plot_of(rows, chance, "chance", scale=(low and 0, high))
    if (floor := result.facts.floor) is not None:
        return plot_of(rows, floor, "same prompt", scale=(low, high))
    name = "chance" if result.family == "check" else "neutral"
    return plot_of(rows, result.neutral, name, margin=result.facts.margin, scale=(low, high))


def _distinct_lines(result: Result) -> list[tuple[str, Figure]]:
    """Without the lines that restate the score, or the line that they are a part of."""

    def figures(each: Figure | Result) -> tuple[object, ...]:
        return each.n, each.score, each.interval, each.neutral

    def restates(name: str) -> bool:
        group, _, part = name.rpartition("/")
        wholes = [result.breakdown[key] for key in (group, part) if group and key in result.breakdown]
        own = result.breakdown[name]
        return own.score is not None and figures(own) in [figures(result), *map(figures, wholes)]

    return [(name, figure) for name, figure in result.breakdown.items() if not restates(name)]


def _breakdown(lines: list[tuple[str, Figure]]) -> list[Plot]:
    """Lines with another neutral value are on another scale."""
    by_neutral: dict[float | None, list[Row]] = {}
    for name, figure in lines:
        tested = None if figure.p_value is None else p_value(figure.p_value)
        note = ". ".join(filter(None, [tested, figure.note]))
        row = Row(name, figure.score, figure.interval, figure.n, note)
        by_neutral.setdefault(figure.neutral, []).append(row)
    return [plot_of(rows, neutral) for neutral, rows in by_neutral.items()]
