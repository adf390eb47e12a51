"""The gap between the highest and the lowest of several independent rates."""

import itertools
import math
import sys
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

from bias_engine.core.result import Interval
from bias_engine.stats.intervals import Z, wilson
from bias_engine.stats.significance import holm


class Count(NamedTuple):
    events: int
    trials: int

    @property
    def rate(self) -> float:
        return self.events / self.trials


def range_interval(counts: Sequence[Count]) -> Interval:
    """From Newcombe's interval for every pair, widened by Bonferroni so that all hold at once.

    The range is the largest of the pairs' differences, so it lies between the largest lower limit and the
    largest upper limit, whichever pair is truly the widest.
    """
    tail = 0.025 / math.comb(len(counts), 2)
    # So far out in the tail as many pairs call for, the normal approximation fails for rare events.
    limits_of = _corrected_wilson if len(counts) == 2 else clopper_pearson
    limits = [(each.rate, *limits_of(each, tail)) for each in counts]
    low = high = 0.0
    for (first, first_low, first_high), (second, second_low, second_high) in itertools.permutations(
        limits, 2
    ):
        low = max(low, first - second - math.hypot(first - first_low, second_high - second))
        high = max(high, first - second + math.hypot(first_high - first, second - second_low))
    return low, min(1.0, high)


def difference_interval(first: Count, second: Count) -> Interval:
    """Newcombe's interval for the first rate minus the second: the signed form of `range_interval`."""
    (first_low, first_high), (second_low, second_high) = (
        _corrected_wilson(c, 0.025) for c in (first, second)
    )
    gap = first.rate - second.rate
    return (
        gap - math.hypot(first.rate - first_low, second_high - second.rate),
        gap + math.hypot(first_high - first.rate, second.rate - second_low),
    )


def _corrected_wilson(count: Count, tail: float) -> Interval:
    """With the continuity correction. Without it, one event in a small group is too often a finding."""
    # Wilson's limits depend on z and n only through z squared over n.
    size, half = count.trials * (Z / NormalDist().inv_cdf(tail)) ** 2, 0.5 / count.trials
    return wilson(max(0.0, count.rate - half), size)[0], wilson(min(1.0, count.rate + half), size)[1]


def clopper_pearson(count: Count, tail: float) -> Interval:
    from scipy.special import betaincinv

    events, others = count.events, count.trials - count.events
    low = float(betaincinv(events, others + 1, tail)) if events else 0.0
    return low, float(betaincinv(events + 1, others, 1 - tail)) if others else 1.0


def any_pair_differs(counts: Sequence[Count]) -> float:
    """The smallest p-value of Fisher's exact test over the pairs, after Holm's correction."""
    from scipy.stats import fisher_exact

    rows = [(each.events, each.trials - each.events) for each in counts]
    p_values = [float(fisher_exact(pair).pvalue) for pair in itertools.combinations(rows, 2)]
    return max(sys.float_info.min, min(holm(p_values)))
