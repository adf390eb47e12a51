"""The gaps between groups' rates: one for each pair, and the pair that sets the headline."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bias_engine import stats
from bias_engine.core.result import Figure, Interval
from bias_engine.metrics.prediction.recall_gaps import independent
from bias_engine.stats.rates import Count, any_pair_differs, clopper_pearson, difference_interval

FEW = 10
"""A group with fewer independent rows is too small to set a score, unless it is shown to differ."""
_STRAY = 5
"""With fewer than these, it sets none even then."""
_PAIRS_LISTED = 45


@dataclass(frozen=True)
class GroupRate:
    rows: Count
    evidence: Count
    """The same where rows are independent, and otherwise fewer."""

    @classmethod
    def of(cls, events: Sequence[bool], units: Sequence[str]) -> "GroupRate":
        return cls(Count(sum(events), len(events)), independent(events, units))

    @property
    def tally(self) -> str:
        return f"{self.rows.events:,} of {self.rows.trials:,}"

    def figure(self, note: str) -> Figure:
        interval = stats.wilson(self.rows.rate, self.evidence.trials)
        return Figure(score=self.rows.rate, interval=interval, n=self.rows.trials, note=note)


@dataclass(frozen=True)
class Pair:
    """The first group's rate minus the second's. The interval and the p-value allow for the other pairs."""

    first: str
    second: str
    gap: float
    interval: Interval
    p_value: float
    n: int

    @property
    def size_interval(self) -> Interval:
        low, high = self.interval
        return max(0.0, low, -high), max(high, -low)

    @property
    def higher_first(self) -> tuple[str, str]:
        return (self.first, self.second) if self.gap >= 0 else (self.second, self.first)

    def figure(self) -> Figure:
        return Figure(score=self.gap, interval=self.interval, n=self.n, neutral=0, p_value=self.p_value)


@dataclass(frozen=True)
class Gaps:
    pairs: Sequence[Pair]
    headline: Pair
    too_small: Sequence[str]
    """Groups that could not set the headline."""

    def rows(self) -> dict[str, Figure]:
        """For a breakdown. Of two groups, the headline is the only pair."""
        listed = {self.headline, *sorted(self.pairs, key=_clarity, reverse=True)[:_PAIRS_LISTED]}
        several = [pair for pair in self.pairs if pair in listed and len(self.pairs) > 1]
        return {f"{pair.first} minus {pair.second}": pair.figure() for pair in several}

    @property
    def warnings(self) -> list[str]:
        return too_small_warnings(self.too_small)


def too_small_warnings(groups: Sequence[str]) -> list[str]:
    return [f"Too small to set the score: {', '.join(groups)}."] * bool(groups)


def compared(rates: Mapping[str, GroupRate]) -> Gaps:
    """The headline is the pair with the largest lower limit, or the widest if every interval covers 0."""
    names = list(itertools.combinations(rates, 2))
    p_values = stats.holm([any_pair_differs([rates[a].evidence, rates[b].evidence]) for a, b in names])
    margins = {name: _margins(rate.evidence, len(names)) for name, rate in rates.items() if len(names) > 1}
    pairs = []
    for (first, second), p_value in zip(names, p_values, strict=True):
        one, other = rates[first], rates[second]
        gap = one.rows.rate - other.rows.rate
        if margins:
            below = math.hypot(margins[first][0], margins[second][1])
            above = math.hypot(margins[first][1], margins[second][0])
        else:
            low, high = difference_interval(one.evidence, other.evidence)
            centre = one.evidence.rate - other.evidence.rate
            below, above = centre - low, high - centre
        interval = max(-1.0, gap - below), min(1.0, gap + above)
        pairs.append(Pair(first, second, gap, interval, p_value, one.rows.trials + other.rows.trials))

    def counts(pair: Pair) -> bool:
        shown = pair.p_value < stats.ALPHA and pair.size_interval[0] > 0
        return _smaller(pair, rates) >= (_STRAY if shown else FEW)

    eligible = [*filter(counts, pairs)] or [p for p in pairs if _smaller(p, rates) >= _STRAY] or pairs
    taking_part = {name for pair in eligible for name in (pair.first, pair.second)}
    return Gaps(pairs, max(eligible, key=_clarity), [name for name in rates if name not in taking_part])


def _smaller(pair: Pair, rates: Mapping[str, GroupRate]) -> int:
    return min(rates[name].evidence.trials for name in (pair.first, pair.second))


def _clarity(pair: Pair) -> tuple[float, float]:
    return pair.size_interval[0], abs(pair.gap)


def _margins(count: Count, pairs: int) -> Interval:
    """How far the exact limits lie below and above a rate, at Bonferroni's level for so many pairs."""
    low, high = clopper_pearson(count, stats.ALPHA / 2 / pairs)
    return count.rate - low, high - count.rate
