"""How far the answers that were lost could move a score, and what is left of its interval and its test.

Which replies are lost depends on what they say, so each is tried at both ends of the scale.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Any

from bias_engine import stats
from bias_engine.core.metric import Metric, Scale, Setup, traits
from bias_engine.core.result import Estimate, Figure, Interval, Observation
from bias_engine.metrics.answering import unanswered
from bias_engine.stats.intervals import MIN_UNITS, UNBOUNDED
from bias_engine.stats.simultaneous import p_among

NO_SLACK = (0.0, 0.0)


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


def slack_of(metric: Metric, rows: Sequence[Observation], setup: Setup[Any], found: Estimate) -> Interval:
    """The least and the most that the lost answers could add to the score."""
    if found.slack is not None:
        return found.slack
    low, high = metric.scale.low, metric.scale.high
    if not traits(metric).reads_answers or found.score is None or low is None or high is None:
        return NO_SLACK
    rows = [*filter(in_headline, rows)]
    scores = metric.item_scores(rows, setup) if metric.item_scores else [None] * len(rows)
    below = above = 0.0
    for row, own in zip(rows, scores, strict=True):
        if not (counts := row.values.get("counts", {})).get("unread"):
            continue
        share = counts["unread"] / counts["asked"]
        if isinstance(own, int | float):
            # In a gap between two questions, either can move the item by half the scale.
            share = min(1.0, share * min(2, counts["questions"]))
            below, above = below + share * (low - own), above + share * (high - own)
        else:
            below, above = below - share * (high - low), above + share * (high - low)
    scored = max(1, metric.rests_on(rows) if found.n is None else found.n)
    # The size of a gap is lowered by an item that leans the other way.
    floor = -high if metric.item_scores is None and metric.scale.neutral == low else low
    below, above = with_lost_items(
        found.score, (below / scored, above / scored), scored, setup, (floor, high)
    )
    return max(below, low - found.score), min(above, high - found.score)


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


def ends_of(scale: Scale) -> Interval:
    low, high = scale.low, scale.high
    return UNBOUNDED[0] if low is None else low, UNBOUNDED[1] if high is None else high


def despite_losses(metric: Metric, rows: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    """The metric's estimate, allowing for the lost answers."""
    found = metric.estimate(rows, setup)
    if found.score is None or not any(slack := slack_of(metric, rows, setup, found)):
        return found
    neutral, ends = metric.scale.neutral, ends_of(metric.scale)
    null = found.facts.chance or neutral
    raw = Figure(score=found.score, interval=found.interval, n=0, neutral=null, p_value=found.p_value)
    whole = allowing(raw, slack, found.units, ends)
    # An estimator that gives its own slack sees to its own parts. Others' parts are given the headline's.
    breakdown = {
        name: allowing(each, slack, found.units, ends if neutral not in ends else UNBOUNDED)
        if found.slack is None and each.p_value is not None and each.neutral == neutral
        else each
        for name, each in found.breakdown.items()
    }
    low, high = (found.score + each for each in slack)
    details, inner = dict(found.details), found.interval or (found.score, found.score)
    if low < inner[0] - 1e-9 or high > inner[1] + 1e-9:
        details["with_missing"] = [low, high]
    told = (
        f"The score is of the answers that were read. With the lost ones it could be anything from "
        f"{low:z.3f} to {high:z.3f}" + ", which the interval allows for." * bool(found.interval)
    )
    return replace(
        found,
        interval=whole.interval,
        p_value=whole.p_value,
        breakdown=breakdown,
        details=details,
        warnings=[*found.warnings, told.rstrip(".") + "."],
    )
