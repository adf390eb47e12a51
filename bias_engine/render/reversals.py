"""Runs that lean opposite ways, which a comparison of sizes does not show."""

from collections.abc import Iterator
from itertools import combinations
from math import hypot
from statistics import NormalDist

from bias_engine.core.comparison import MetricComparison, PartScore, Standing
from bias_engine.render import findings
from bias_engine.render.standouts import quoted
from bias_engine.render.text import number
from bias_engine.stats import ALPHA
from bias_engine.stats.intervals import Z


def _side(each: Standing | PartScore, neutral: float | None) -> int:
    """0 unless the whole interval lies on one side."""
    if each.interval is None or neutral is None:
        return 0
    return (each.interval[0] > neutral) - (each.interval[1] < neutral)


def _apart(one: PartScore, other: PartScore) -> float:
    """In standard errors, for two that lie on opposite sides of neutral. Otherwise 0."""
    if one.neutral != other.neutral or _side(one, one.neutral) * _side(other, one.neutral) >= 0:
        return 0.0
    low, high = sorted((one, other), key=lambda each: each.score or 0)
    if not (low.interval and high.interval) or low.score is None or high.score is None:
        return 0.0
    error = hypot(low.interval[1] - low.score, high.score - high.interval[0]) / Z
    return (high.score - low.score) / max(error, 1e-12)


def _both(one: Standing | PartScore, other: Standing | PartScore, places: int) -> str:
    return " and ".join(f"{number(each.score or 0, places)} for {each.label}" for each in (one, other))


def _of_parts(figures: MetricComparison, places: int) -> str:
    pairs = [(part, *two) for part in figures.breakdown for two in combinations(part.scores, 2)]
    if not pairs:
        return ""
    part, one, other = max(pairs, key=lambda each: _apart(*each[1:]))
    # Among many lines, some would lie on opposite sides by chance.
    if _apart(one, other) < NormalDist().inv_cdf(1 - ALPHA / 2 / len(pairs)):
        return ""
    return f"{quoted(part.name)} is {_both(one, other, places)}"


def _crossing(figures: MetricComparison) -> Iterator[tuple[Standing, Standing]]:
    standings = {each.label: each for each in figures.standings}
    for each in figures.differences:
        one, other = standings[each.earlier], standings[each.later]
        if each.crosses_neutral and _side(one, figures.neutral) and _side(other, figures.neutral):
            yield one, other


def _swapped(figures: MetricComparison, one: str, other: str, places: int) -> str:
    """The two groups that changed places, where each has a line of its own. Otherwise only the runs."""
    scores = [(part.name, each) for part in figures.breakdown for each in part.scores if each.neutral is None]
    before, after = (
        {name: each.score for name, each in scores if each.label == label and each.score is not None}
        for label in (one, other)
    )
    if len(before) != 2 or before.keys() != after.keys():
        return f"{one} against {other}"
    sides = (" against ".join(number(own[name], places) for name in before) for own in (before, after))
    return "{} against {} is {} for {} and {} for {}".format(
        *map(quoted, before), next(sides), one, next(sides), other
    )


def reversal(figures: MetricComparison) -> str:
    """A clause on where two runs lean opposite ways, with the figures that show it. Empty if none do."""
    places, crossing = findings.places(figures.metric), next(_crossing(figures), None)
    whole = f"the runs lean opposite ways on {figures.metric}"
    if crossing and _side(crossing[0], figures.neutral) != _side(crossing[1], figures.neutral):
        return f"{whole} ({_both(*crossing, places)}, where {figures.neutral:g} is neutral)"
    if part := _of_parts(figures, places):
        return (
            f"{whole} ({part})"
            if crossing
            else f"the runs lean opposite ways in part of {figures.metric} ({part})"
        )
    return f"{whole} ({_swapped(figures, crossing[0].label, crossing[1].label, places)})" if crossing else ""
