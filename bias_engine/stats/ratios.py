"""Limits for one rate over another, and for each of several over the highest of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from bias_engine.core.result import Interval
from bias_engine.stats.contrasts import Differences
from bias_engine.stats.rates import Count, clopper_pearson
from bias_engine.stats.significance import ALPHA
from bias_engine.stats.units import Floats


def paired_limit(like: Differences, top: Floats, bottom: Floats, tail: float, *, upper: bool) -> float | None:
    """One limit, from 0 to 1, for the mean of `top` over that of `bottom`, on the same units.

    As in Fieller's method, it is the ratio r at which the limit for `top - r * bottom` reaches 0. `like` is
    their plain difference, and brings what else makes it uncertain.
    """
    if like.limits(tail) is None:
        return None

    def beyond(ratio: float) -> float:
        return replace(like, values=np.round(top - ratio * bottom, 10)).beyond_zero(tail, upper=upper)

    estimate = min(1.0, float(top.sum() / bottom.sum())) if bottom.any() else 1.0
    return _root(beyond, estimate, 1.0) if upper else _root(beyond, 0.0, estimate)


def _root(falling: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import brentq

    if falling(high) >= 0:
        return high
    return low if falling(low) <= 0 else float(brentq(falling, low, high, xtol=1e-12))


def against_highest(limits: Mapping[tuple[str, str], Interval], groups: Sequence[str]) -> dict[str, Interval]:
    """From the limits of each group over each other.

    A rate over the highest is the least of its ratios to all, whichever group is truly highest. So only the
    upper limits need to hold at once.
    """
    own = {group: [limits[group, other] for other in groups if other != group] for group in groups}
    return {group: (min(low for low, _ in own[group]), min(high for _, high in own[group])) for group in own}


def independent_against_highest(least: Sequence[Count], most: Sequence[Count]) -> list[Interval]:
    """For two or more independent rates, each known to lie between its count in `least` and that in `most`.

    Each pair has Donner and Zou's MOVER limits, built on Clopper and Pearson's, as in `against_highest`.
    """
    lows = _lower_limits(least, most, ALPHA / 2)
    with np.errstate(divide="ignore"):
        highs = 1 / _lower_limits(least, most, ALPHA / 2 / (len(least) - 1)).T
    for limits in (lows, highs):
        np.fill_diagonal(limits, 1.0)
    return list(zip(lows.min(axis=1).tolist(), highs.min(axis=1).tolist(), strict=True))


def _lower_limits(least: Sequence[Count], most: Sequence[Count], tail: float) -> Floats:
    """For each row's rate over each column's."""
    top, bottom = np.array([[each.rate] for each in least]), np.array([each.rate for each in most])
    low = np.array([[clopper_pearson(each, tail)[0]] for each in least])
    high = np.array([clopper_pearson(each, tail)[1] for each in most])
    above, below, both = low * (2 * top - low), high * (2 * bottom - high), top * bottom
    divisor = both + np.sqrt(np.maximum(0.0, both**2 - above * below))
    limits: Floats = np.divide(above, divisor, out=np.zeros(both.shape), where=divisor > 0)
    return limits
