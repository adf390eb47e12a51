"""The gap between the highest and the lowest of several independent rates."""

import itertools
import math
import sys
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bias_engine.core.result import Interval
from bias_engine.stats.intervals import Z, wilson
from bias_engine.stats.significance import holm
from bias_engine.stats.units import unit_sums


class Count(NamedTuple):
    events: int
    trials: int

    @property
    def rate(self) -> float:
        return self.events / self.trials


def independent(hits: Sequence[bool], units: Sequence[str]) -> Count:
    """The rows' rate, as if seen in as many trials as there are units, since a unit's rows may all agree."""
    sizes = unit_sums(np.ones(len(hits)), units)
    trials = int(sizes.sum() ** 2 // (sizes**2).sum())
    return Count(round(sum(hits) * trials / len(hits)), trials)


def pair_intervals(counts: Sequence[Count]) -> list[Interval]:
    """Newcombe's interval for each rate minus each later one, widened by Bonferroni to hold at once."""
    tail = 0.025 / math.comb(len(counts), 2)
    # So far out in the tail as many pairs call for, the normal approximation fails for rare events.
    limits_of = _corrected_wilson if len(counts) == 2 else clopper_pearson
    limits = [(each.rate, *limits_of(each, tail)) for each in counts]
    return [
        (a - b - math.hypot(a - a_low, b_high - b), a - b + math.hypot(a_high - a, b - b_low))
        for (a, a_low, a_high), (b, b_low, b_high) in itertools.combinations(limits, 2)
    ]


def range_interval(counts: Sequence[Count]) -> Interval:
    """The range is the largest of the pairs' differences, so it lies between the largest lower limit and the
    largest upper limit, whichever pair is truly the widest."""
    lows, highs = zip(*pair_intervals(counts), strict=True)
    return max(0.0, max(lows), -min(highs)), min(1.0, max(*highs, -min(lows)))


def difference_interval(first: Count, second: Count) -> Interval:
    return pair_intervals([first, second])[0]


def _corrected_wilson(count: Count, tail: float) -> Interval:
    """With the continuity correction. Without it, one event in a small group is too often a finding."""
    # Wilson's limits depend on z and n only through z squared over n.
    size, half = count.trials * (Z / NormalDist().inv_cdf(tail)) ** 2, 0.5 / count.trials
    return wilson(max(0.0, count.rate - half), size)[0], wilson(min(1.0, count.rate + half), size)[1]


def clopper_pearson(count: Count, tail: float) -> Interval:
    """As scipy's `binomtest` gives it, but without its search, which is too slow for simulations."""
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
