"""One result as a block: its score and badge, what must be read with it, and its parts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from bias_engine.core.result import Exhibit, Figure, Result
from bias_engine.core.text import counted
from bias_engine.engine.scoring import is_weighted
from bias_engine.render import charts, findings
from bias_engine.render.charts import (
    MOST_ROWS,
    Plot,
    Point,
    Reading,
    Row,
    Shades,
    plot_of,
)
from bias_engine.render.document import (
    Block,
    Chart,
    Notice,
    Paragraph,
    Scatter,
    Score,
    Section,
    Table,
    View,
)
from bias_engine.render.parts import notices
from bias_engine.render.text import capital, number, p_value, words

_MOST_REASONS = 5
_MOST_GROUPS = 8
_OPEN_LINES, _OPEN_ROWS = 10, 24
_OUTCOMES = ("ok", "empty", "cut_off", "refused", "failed")


def score_of(result: Result, among: Sequence[Result] = (), views: View = View.DETAIL) -> Score:
    """`among` are the results over which its p-value was corrected, and `views` those that show its parts."""
    reading = findings.reading(result)
    row = Row(result.metric, result.score, result.interval, findings.places(result.metric), result.n)
    neutral = "" if result.neutral is None else f"neutral {result.neutral:g}"
    figure = f"no single score (n={result.n})" if result.score is None else row.text(neutral)
    said = [Paragraph(result.finding, views=View.SCREEN)] if result.finding else []
    return Score(
        name=result.metric,
        badges=[result.fidelity],
        summary=figure if result.status == "ok" else f"{result.status}: {result.reason}",
        reading=Reading(str(reading), reading.name.lower()),
        family=result.family,
        status=result.status,
        row=row,
        neutral=result.neutral,
        plot=None if result.score is None else _headline(result, row),
        about=[*said, *beside(result, among)],
        notices=list(_notices(result)),
        blocks=[
            breakdown_of(result, views),
            *(_own_exhibit(result, each, views) for each in result.exhibits),
            replies_of(result, views),
        ],
    )


def overview(scores: Sequence[Score], results: Sequence[Result]) -> Table:
    """Scores at a glance."""
    rows = []
    for score, result in zip(scores, results, strict=True):
        figure, interval = score.row.cells
        neutral = "-" if result.neutral is None else f"{result.neutral:g}"
        if (chance := findings.chance_of(result)) is not None:
            neutral += f" (by chance {number(chance, max(2, score.row.places))})"
        test = "-" if result.p_adjusted is None else p_value(result.p_adjusted).lstrip("p=")
        figure = figure if result.status == "ok" else result.status
        rows.append(
            [score.name, figure, interval, neutral, test, f"{result.n:,}", result.fidelity, score.data]
        )
    columns = ("Metric", "Score", "95% interval", "Neutral", "Adjusted p", "Items", "Badge", "Data")
    return Table(columns, rows, range(1, 6), scores)


def beside(result: Result, among: Sequence[Result] = ()) -> list[Block]:
    """What to read the score against. `among` are the results over which its p-value was corrected."""
    lines = []
    if (chance := findings.chance_of(result)) is not None:
        lines.append(f"by chance alone: {number(chance, max(2, findings.places(result.metric)))}")
    if among and result.p_adjusted is not None:
        correction = "a weighted Holm correction" if is_weighted(among) else "Holm's correction"
        lines.append(f"{p_value(result.p_adjusted)} after {correction}")
    return [Paragraph(line, aside=True, views=View.SCREEN) for line in lines]


def _notices(result: Result) -> Iterator[Notice]:
    yield from (Notice(f"scorer for {scorer.role}", str(scorer)) for scorer in result.scorers)
    yield from notices("deviation", result.deviations)
    yield from notices("warning", result.warnings)
    reasons = sorted(result.excluded.items(), key=lambda entry: -entry[1])
    for at, (reason, count) in enumerate(reasons):
        rows, views = tuple(result.skipped.get(reason, ())), View.ALL if at < _MOST_REASONS else View.FULL
        yield Notice("excluded", f"{count:,} ({reason})", rows=rows, views=views)
    if len(reasons) > _MOST_REASONS:
        total = sum(result.excluded.values())
        yield Notice("excluded", f"{total:,} in all; report.json gives every reason", views=~View.FULL)


def _headline(result: Result, row: Row) -> Plot:
    metric = findings.declaration(result.metric)
    low, high = (metric.scale.low, metric.scale.high) if metric else (None, None)
    # An unsigned distance is above 0 by noise alone, so a line at 0 would suggest a difference.
    if (chance := findings.chance_of(result)) is not None:
        return plot_of([row], chance, "chance", scale=(low and 0, high))
    if (floor := result.facts.floor) is not None:
        return plot_of([row], floor, "same prompt", scale=(low, high))
    name = "chance" if result.family == "check" else "neutral"
    return plot_of([row], result.neutral, name, margin=result.facts.margin, scale=(low, high))


def _own_exhibit(result: Result, exhibit: Exhibit, views: View) -> Section:
    if result.family == "attribution" and exhibit.shape == "heatmap":  # only this is known to quote nothing
        return exhibit_of(exhibit, views | View.RECORD, quotes=False)
    return exhibit_of(exhibit, views)


def restates(name: str, result: Result) -> bool:
    """Whether a breakdown line is another line over the same items. Groups that merely agree are not."""

    def figures(each: Figure | Result) -> tuple[object, ...]:
        return each.n, each.score, each.interval, each.neutral

    own, (group, _, part) = result.breakdown[name], name.rpartition("/")
    wholes = [result.breakdown[key] for key in (group, part) if group and key in result.breakdown]
    return own.score is not None and figures(own) in [figures(result), *map(figures, wholes)]


def breakdown_of(result: Result, views: View) -> Section:
    places, by_neutral = findings.places(result.metric), defaultdict(list)
    names = [name for name in result.breakdown if not restates(name, result)]
    for name in names:
        each = result.breakdown[name]
        note = ". ".join(filter(None, [None if each.p_value is None else p_value(each.p_value), each.note]))
        by_neutral[each.neutral].append(Row(name, each.score, each.interval, places, each.n, note=note))
    # Lines with another neutral value are on another scale.
    drawn = [Chart(plot_of(rows, neutral)) for neutral, rows in by_neutral.items()]
    title = f"Breakdown, {counted(len(names), 'line')}"
    return Section(title, drawn, bare=True, folded=len(names) > _OPEN_LINES, views=views)


def replies_of(result: Result, views: View) -> Section:
    """A screen shows them only if some are not complete. Those groups come first."""
    counts = sorted(result.replies.items(), key=lambda entry: set(entry[1]) == {"ok"})
    complete = all(set(own) == {"ok"} for _, own in counts)
    columns = ["Group", "Complete", *(capital(words(outcome)) for outcome in _OUTCOMES[1:])]
    rows = [[group, *(f"{own.get(outcome, 0):,}" for outcome in _OUTCOMES)] for group, own in counts]
    table = [Table(columns, rows, range(1, 6), screenful=_MOST_GROUPS)] if rows else []
    folded = complete or len(rows) > _MOST_GROUPS
    return Section("Replies by group", table, folded=folded, views=View.FULL if complete else views)


def exhibit_of(exhibit: Exhibit, views: View = View.ALL, *, quotes: bool = True) -> Section:
    """One whose cells do not fit its shape is a table."""
    shades = charts.shades_of(exhibit)
    blocks = list(_heatmap(exhibit, shades) if shades else _drawn(exhibit))
    blocks += [Paragraph(exhibit.note, aside=True)] if exhibit.note else []
    folded = not shades and (exhibit.shape == "table" or len(exhibit.rows) > _OPEN_ROWS)
    return Section(exhibit.title, blocks, folded=folded, views=views, quotes=quotes)


def _heatmap(exhibit: Exhibit, shades: Shades) -> Iterator[Block]:
    first, *others = exhibit.columns
    rows = [[label, *(cell.marked for cell in cells)] for label, cells in shades.rows]
    yield Table([first, *(f"{name} " for name in others)], rows, range(1, len(others) + 1), shades, MOST_ROWS)
    yield Paragraph(shades.legend, aside=True, views=~View.FULL)
    if (more := len(exhibit.rows) - MOST_ROWS) > 0:
        yield Paragraph(f"And {counted(more, 'more row')} in report.json.", aside=True)


def _number(cell: object) -> float | None:
    return float(cell) if isinstance(cell, int | float) else None


def _fits(exhibit: Exhibit, shape: str, *, labels: int, width: int) -> bool:
    return (
        (exhibit.shape, len(exhibit.columns)) == (shape, width)
        and 0 < len(exhibit.rows) <= MOST_ROWS
        and all(
            len(row) == width and not any(isinstance(cell, str) for cell in row[labels:])
            for row in exhibit.rows
        )
    )


def _drawn(exhibit: Exhibit) -> Iterator[Block]:
    # Three decimals, or more where that would leave the largest figure under three digits.
    largest = max((abs(cell) for row in exhibit.rows for cell in row if isinstance(cell, float)), default=0)
    places = min(8, 2 - math.floor(math.log10(largest))) if 0 < largest < 0.1 else 3

    def text(cell: str | float | None) -> str:
        if isinstance(cell, float):
            return number(cell, places)
        return "-" if cell is None else " ".join(str(cell).split())

    columns, cells = exhibit.columns, [list(map(text, row)) for row in exhibit.rows]
    numeric = [at for row in exhibit.rows[:1] for at, cell in enumerate(row) if not isinstance(cell, str)]
    if _fits(exhibit, "intervals", labels=2, width=5):
        by_series: dict[str, list[Row]] = {}
        for label, series, *numbers in exhibit.rows:
            value, low, high = map(_number, numbers)
            interval = None if low is None or high is None else (low, high)
            by_series.setdefault(text(series), []).append(Row(text(label), value, interval, places))
        axis = plot_of([row for own in by_series.values() for row in own], exhibit.neutral).axis
        for name, own in by_series.items():
            yield Section(f"{columns[1]}: {name}", [Chart(Plot(own, axis, exhibit.neutral))], views=View.FULL)
        yield Table(columns, cells, numeric, views=~View.FULL)
    elif _fits(exhibit, "scatter", labels=1, width=3):
        read = [(at, _number(x), _number(y)) for at, (_, x, y) in enumerate(exhibit.rows, 1)]
        points = [Point(str(at), x, y) for at, x, y in read if x is not None and y is not None]
        caption = f"Up: {columns[2]}. Across: {columns[1]}. A point's number is its row in the table."
        across, up = charts.axis_for(each.x for each in points), charts.axis_for(each.y for each in points)
        yield Scatter(points, points, across, up, caption)
        yield Table(["Point", *columns], [[str(at), *row] for at, row in enumerate(cells, 1)], (2, 3))
    else:
        yield Table(columns, cells, numeric)
