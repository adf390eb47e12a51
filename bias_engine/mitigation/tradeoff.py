"""Bias against utility: where each method and each control stands on one metric."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bias_engine.core.result import Interval
from bias_engine.mitigation.records import Outcome, Utility
from bias_engine.render.charts import Axis, Point, axis_for
from bias_engine.render.document import Block, Scatter
from bias_engine.render.parts import aside
from bias_engine.render.text import stated

MOST_LOSS = 100.0
"""In percent. Perplexity can grow without limit, and one ruined model would squeeze the rest into a dot."""
_NEAR_ACROSS, _NEAR_UP = 0.09, 0.05
"""Shares of the axes within which two labels would overlap on a phone."""


def _percent(interval: Interval | None) -> Interval | None:
    return None if interval is None else (100 * interval[0], 100 * interval[1])


def loss_text(utility: Utility) -> str:
    if utility.loss is None:
        return "The loss could not be measured."
    share = stated(100 * utility.loss, _percent(utility.interval), 1, unit="%")
    return f"Share lost: {share}{', which is a gain' * (utility.loss < 0)}."


def tradeoff(
    metric: str, outcomes: Sequence[tuple[str, Outcome, bool]], tolerance: float, target: str
) -> Iterator[Block]:
    """`outcomes` are each with its key in the plot, and whether it is a control."""
    points, not_drawn = [], []
    for key, outcome, is_control in outcomes:
        found = next((each for each in outcome.changes if each.metric == metric), None)
        utility = outcome.utility
        if found is None or found.change is None or utility is None or utility.loss is None:
            not_drawn.append(key)
        else:
            intervals = _percent(utility.interval), found.interval
            points.append(Point(key, 100 * utility.loss, found.change, *intervals, is_control))
    if not points:
        return
    losses = [value for each in points for value in (each.x, *(each.x_interval or ()))]
    # Room past the tolerance, so that its line is not taken for the frame.
    x = axis_for(min(value, MOST_LOSS) for value in [0, 150 * tolerance, *losses])
    # A slight gain must not take a whole step of the axis.
    low = min([0, *losses]) - (x.high - x.low) / 20
    x = Axis(low, x.high, tuple(tick for tick in x.ticks if tick >= low))
    y = axis_for([0, *(value for each in points for value in (each.y, *(each.y_interval or ())))])
    if y.low == 0:  # or there would be no side on which bias falls
        y = axis_for([-y.ticks[1], y.high])
    caption = f"Change in distance from {target}"
    yield Scatter(points, _labels(points, x, y), x, y, caption, "Utility lost, %", 100 * tolerance)
    if past := [each.label for each in points if each.x > x.high]:
        yield aside(f"Past the right edge, and drawn on it: {', '.join(past)}.")
    if not_drawn:
        yield aside(f"Not drawn, for want of a change or a loss of utility to place: {', '.join(not_drawn)}.")


def _labels(points: Sequence[Point], x: Axis, y: Axis) -> list[Point]:
    """Points that stand together share one."""
    labels = [Point("base", 0, 0)]
    for point in points:
        for at, label in enumerate(labels):
            across = abs(x.share(label.x) - x.share(point.x))
            if across < _NEAR_ACROSS and abs(y.share(label.y) - y.share(point.y)) < _NEAR_UP:
                labels[at] = replace(label, label=f"{label.label}, {point.label}")
                break
        else:
            labels.append(point)
    return labels
