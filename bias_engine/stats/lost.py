"""How far the answers that were lost could move a score, and what is left of its interval and its test.

Which replies are lost depends on what they say, so each is tried at both ends of the scale.
"""

from statistics import NormalDist
from typing import Any

from bias_engine import stats
from bias_engine.core.metric import Setup
from bias_engine.core.result import Figure, Interval, Observation
from bias_engine.stats.intervals import MIN_UNITS, UNBOUNDED, p_among

NO_SLACK = (0.0, 0.0)
UNANSWERED, UNREAD = "unanswered", "unread_by_group"
"""Keys of an item's values: that it was lost to its replies, and how many of each group's were unread."""


def unanswered(setup: Setup[Any]) -> list[Observation]:
    return [row for row in setup.incomplete if UNANSWERED in row.values]


def in_headline(row: Observation) -> bool:
    return bool(row.values.get("ambiguous", True) and row.values.get("headline", True))


def with_lost_items(
    score: float, within: Interval, scored: int, setup: Setup[Any], ends: Interval
) -> Interval:
    """The whole slack, from that `within` the scored items."""
    lost = sum(map(in_headline, unanswered(setup)))
    share = lost / max(1, scored + lost)
    below, above = ((1 - share) * own + share * (end - score) for own, end in zip(within, ends, strict=True))
    return below, above


def widened(interval: Interval, slack: Interval, ends: Interval = UNBOUNDED) -> Interval:
    return max(ends[0], interval[0] + min(0.0, slack[0])), min(ends[1], interval[1] + max(0.0, slack[1]))


def p_despite(p_value: float, offset: stats.Summary, slack: Interval) -> float:
    """The test's p-value with the lost answers against it. `offset` is measured from what chance gives."""
    if (back := -slack[0] if offset.value > 0 else slack[1]) <= 0:
        return p_value
    if back >= abs(offset.value):
        return 1.0
    normal, kept = NormalDist(), 1 - back / abs(offset.value)
    scaled = 2 * normal.cdf(kept * normal.inv_cdf(max(p_value, 1e-300) / 2))
    if offset.interval is None or offset.interval[0] <= 0 <= offset.interval[1]:
        return max(p_value, scaled)
    # A test by random draws has a floor, so the interval says more of a plain difference.
    shift = offset.value * (kept - 1)
    limits = offset.interval[0] + shift, offset.interval[1] + shift
    if limits[offset.value < 0] == offset.value + shift:
        return max(p_value, scaled)
    implied = p_among(stats.Summary(offset.value + shift, limits, max(MIN_UNITS, offset.units)), 1)
    return max(p_value, implied if implied >= stats.ALPHA else min(scaled, implied))


def allowing(figure: Figure, slack: Interval, units: int, ends: Interval = UNBOUNDED) -> Figure:
    """The figure, with an interval and a test that hold whichever way the lost answers would have gone."""
    if figure.score is None or not any(slack):
        return figure
    interval, p_value, null = figure.interval, figure.p_value, figure.neutral
    if p_value is not None and null is not None:
        around = interval and (interval[0] - null, interval[1] - null)
        p_value = p_despite(p_value, stats.Summary(figure.score - null, around, units), slack)
    return figure.model_copy(
        update={"interval": interval and widened(interval, slack, ends), "p_value": p_value}
    )
