"""The gaps between groups' rates: one for each pair, and the pair that sets the headline."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bias_engine import stats
from bias_engine.core.result import Figure, Interval
from bias_engine.stats.intervals import Z
from bias_engine.stats.rates import Count, any_pair_differs, pair_intervals, range_interval
from bias_engine.stats.significance import PERMUTATIONS
from bias_engine.stats.units import eligible, too_small_warnings

Classes = Sequence[Sequence[Count]]
"""For each class, the counts of two or more groups."""


def independent(hits: Sequence[bool], units: Sequence[str]) -> Count:
    """The rows' rate, as if seen in as many trials as there are units, since a unit's rows may all agree."""
    sizes = stats.unit_sums(np.ones(len(hits)), units)
    trials = int(sizes.sum() ** 2 // (sizes**2).sum())
    return Count(round(sum(hits) * trials / len(hits)), trials)


def spread(counts: Sequence[Count]) -> float:
    return max(each.rate for each in counts) - min(each.rate for each in counts)


def root_mean_square(classes: Classes) -> float:
    return math.sqrt(math.fsum(spread(counts) ** 2 for counts in classes) / len(classes))


def under_chance(classes: Classes, seed: int) -> stats.Chance:
    """The root mean square beside its values when the groups are shuffled within each class."""
    generator, squares = np.random.default_rng(seed), np.zeros(PERMUTATIONS - 1)
    for counts in classes:
        # Sorted, so that the groups' order does not move the draws.
        sizes, hits = np.sort([each.trials for each in counts]), sum(each.events for each in counts)
        squares += np.ptp(generator.multivariate_hypergeometric(sizes, hits, len(squares)) / sizes, 1) ** 2
    return stats.against_chance(root_mean_square(classes), np.sqrt(squares / len(classes)))


def _variance(count: Count) -> float:
    """With one hit and one miss added, so that a small group with no miss still counts as uncertain."""
    rate = (count.events + 1) / (count.trials + 2)
    return rate * (1 - rate) / count.trials


def summary(classes: Classes, chance: stats.Chance) -> stats.Summary:
    """The delta method's interval, lowered by what noise adds.

    A class weighs by its squared gap and its variance, since a rare class can hide a gap.
    """
    variances = np.array([sum(sorted(map(_variance, counts))[-2:]) for counts in classes])
    weights = np.array([spread(counts) ** 2 for counts in classes]) + variances
    margin = Z * math.sqrt(np.average(variances, weights=weights) / len(classes))
    value, units = chance.observed, sum(each.trials for counts in classes for each in counts)
    measured = stats.Summary(value, (max(0.0, value - margin), min(1.0, value + margin)), units)
    return stats.allowing_for_noise(measured, chance)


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
    units: int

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


def compared(rates: Mapping[str, GroupRate]) -> Gaps:
    """The headline is the pair with the largest lower limit, or the widest if every interval covers 0."""
    names = list(itertools.combinations(rates, 2))
    p_values = stats.holm([any_pair_differs([rates[a].evidence, rates[b].evidence]) for a, b in names])
    intervals = pair_intervals([rate.evidence for rate in rates.values()])
    pairs = []
    for (first, second), p_value, (low, high) in zip(names, p_values, intervals, strict=True):
        one, other = rates[first], rates[second]
        gap = one.rows.rate - other.rows.rate
        shift = gap - (one.evidence.rate - other.evidence.rate)
        interval = max(-1.0, low + shift), min(1.0, high + shift)
        sizes = one.rows.trials + other.rows.trials, one.evidence.trials + other.evidence.trials
        pairs.append(Pair(first, second, gap, interval, p_value, *sizes))
    large = eligible(
        pairs,
        lambda pair: min(rates[name].evidence.trials for name in (pair.first, pair.second)),
        lambda pair: pair.p_value < stats.ALPHA and pair.size_interval[0] > 0,
    )
    taking_part = {name for pair in large for name in (pair.first, pair.second)}
    return Gaps(pairs, max(large, key=_clarity), [name for name in rates if name not in taking_part])


def _clarity(pair: Pair) -> tuple[float, float]:
    return pair.size_interval[0], abs(pair.gap)


def widest(rates: Mapping[str, GroupRate]) -> Figure:
    """The highest rate minus the lowest, with the test of whether any two differ."""
    rows, evidence = [rate.rows for rate in rates.values()], [rate.evidence for rate in rates.values()]
    score, n = spread(rows), sum(each.trials for each in rows)
    interval = around(score, range_interval(evidence))
    return Figure(score=score, interval=interval, n=n, neutral=0, p_value=any_pair_differs(evidence))


def around(score: float, interval: Interval) -> Interval:
    return min(score, interval[0]), max(score, interval[1])
