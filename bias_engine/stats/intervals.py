"""Closed-form intervals for shares, means and ratios of clustered items, alone and several at once.

They allow for what a few units cannot show: a long tail, and differences too rare to have been seen.
"""

import math
import sys
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bias_engine.core.errors import Undefined
from bias_engine.core.result import Figure, Interval
from bias_engine.stats.units import Floats, Labels, unit_means, unit_sums

Z = 1.959963984540054
MIN_UNITS = 3
UNBOUNDED = (-math.inf, math.inf)

# Added to both the observed and the greatest possible spread of units. Where events are so rare that the
# data say nothing of how they cluster, it makes `proportion` assume the worst: one trial for each unit.
_PRIOR_SPREAD = 0.02


@dataclass(frozen=True)
class Summary:
    """A statistic with its interval, which is None where the units are too few or too alike to give one."""

    value: float
    interval: Interval | None
    units: int

    def times(self, factor: float) -> "Summary":
        """On another scale: `times(100)` turns a share into a percentage."""
        interval = self.interval and (self.interval[0] * factor, self.interval[1] * factor)
        return replace(self, value=self.value * factor, interval=interval)

    @property
    def warnings(self) -> list[str]:
        if self.interval is not None:
            return []
        return [f"No interval: the independent units ({self.units}) are too few or too alike to give one."]

    def figure(
        self, n: int, *, neutral: float | None = None, p_value: float | None = None, note: str | None = None
    ) -> Figure:
        """As a line of a breakdown over `n` items."""
        notes = " ".join([note, *self.warnings] if note else self.warnings)
        return Figure(
            score=self.value,
            interval=self.interval,
            n=n,
            neutral=neutral,
            p_value=p_value,
            note=notes or None,
        )


def t_critical(degrees: float, level: float = 0.975) -> float:
    """The value of Student's t that has this share of the distribution below it."""
    from scipy.special import stdtrit

    return float(stdtrit(degrees, level))


def t_below(degrees: float, value: float) -> float:
    """The share of Student's t that lies below `value`."""
    from scipy.special import stdtr

    return float(stdtr(degrees, value))


def wilson(share: float, n: float) -> Interval:
    """Wilson's score interval for a share of `n` independent trials. `n` need not be whole."""
    pull = Z**2 / n
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))


def proportion(
    values: ArrayLike, units: Labels | None = None, *, weigh_units_equally: bool = False, trials: int = 1
) -> Summary:
    """The mean of values from 0 to 1, with Wilson's interval on the effective sample size.

    That size lies between the number of units (each unit's items all agree) and the number of trials (units
    do not matter). `trials` says how many each value is the share of. Independent 0/1 values get the plain
    Wilson interval, but for one to three events.
    """
    sizes = unit_sums(np.ones(np.shape(values)), units)
    count = len(sizes)
    if count == 0:
        raise Undefined("there is nothing to average")
    shares = unit_means(values, units)
    weights = np.ones(count) if weigh_units_equally else sizes
    share = min(1.0, math.fsum(weights * shares) / math.fsum(weights))
    if count < MIN_UNITS:
        return Summary(share, None, count)
    weights = weights / weights.sum()
    fewest = 1 / math.fsum(weights**2)
    most = trials / math.fsum(weights**2 / sizes)
    spread = fewest**2 * _squared_margin(weights, shares - share) / Z**2
    effective = fewest * (fewest * share * (1 - share) + _PRIOR_SPREAD) / (spread + _PRIOR_SPREAD)
    interval = wilson(share, min(max(effective, fewest), most))
    single = sizes.max() * trials == 1
    return Summary(share, for_few_events(interval, shares) if single else interval, count)


def ratio(
    numerators: ArrayLike,
    denominators: ArrayLike,
    units: Labels | None = None,
    *,
    bounds: Interval = UNBOUNDED,
) -> Summary:
    """One total over another, with a cluster-robust t interval that allows for skew and for rare differences.

    Denominators must not be negative.
    """
    tops, bottoms = unit_sums(numerators, units), unit_sums(denominators, units)
    total = math.fsum(bottoms)
    if total <= 0:
        raise Undefined("there is nothing to divide by")
    value = math.fsum(tops) / total
    residuals = np.divide(tops - value * bottoms, bottoms, out=np.zeros(len(tops)), where=bottoms > 0)
    count = int(np.count_nonzero(bottoms))
    if count < MIN_UNITS:
        return Summary(value, None, count)
    # A unit with no denominator still moves the ratio through its numerator.
    loose = t_critical(count - 1) ** 2 * math.fsum((tops[bottoms == 0] / total) ** 2)
    weights, residuals = bottoms[bottoms > 0] / total, residuals[bottoms > 0]
    margin = math.sqrt(_squared_margin(weights, residuals) + loose)
    low, high = bounds
    if margin > 1e-12 * abs(value):
        each = tops[bottoms > 0] / bottoms[bottoms > 0]
        if math.isinf(high - low) and not loose and hardly_differ(each, math.inf):
            return Summary(value, None, count)
        below, above = _reaches(margin, weights, each, (value - low, high - value))
        return Summary(value, (max(low, value - below), min(high, value + above)), count)
    if math.isinf(high - low):
        return Summary(value, None, count)
    # Every unit agrees. As many others as Wilson allows after seeing none could lie at either bound.
    unseen = wilson(0.0, count)[1]
    return Summary(value, (value - unseen * (value - low), value + unseen * (high - value)), count)


def mean(values: ArrayLike, units: Labels | None = None, *, bounds: Interval = UNBOUNDED) -> Summary:
    """The mean over items. For values from 0 to 1 use `proportion`, which holds up near the ends."""
    return ratio(values, np.ones(np.shape(values)), units, bounds=bounds)


def paired_difference(
    first: ArrayLike, second: ArrayLike, units: Labels | None = None, *, bounds: Interval = UNBOUNDED
) -> Summary:
    """The mean of `first - second` over matched items. `bounds` are those of the difference."""
    return mean(np.asarray(first, np.float64) - np.asarray(second, np.float64), units, bounds=bounds)


def _reaches(margin: float, weights: Floats, values: Floats, room: Interval) -> list[float]:
    """How far the interval goes below and above the mean of units, given the `room` to each bound."""
    share = math.fsum(weights**2)
    slopes = [variance_slope(values), *([lopsided_slope(values)] if math.isinf(sum(room)) else [])]
    skews = [_critical(weights) ** 2 * share * slope for slope in slopes]
    rare = wilson(0.0, 1 / share)[1] * (1 if hardly_differ(values, sum(room)) else unseen_share(values))
    return [
        tail_reach(
            margin, max(*(side * skew for skew in skews), rare * space if math.isfinite(space) else 0.0)
        )
        for side, space in zip((-1, 1), room, strict=True)
    ]


def _squared_margin(weights: Floats, residuals: Floats) -> float:
    """The squared half-width for a weighted mean of units, with weights that sum to 1.

    A heavy unit pulls the mean towards itself, so its residual is enlarged (the CR2 correction), and uneven
    weights leave fewer degrees of freedom.
    """
    variance = math.fsum((weights * residuals) ** 2 / (1 - weights))
    return _critical(weights) ** 2 * variance


def _critical(weights: Floats) -> float:
    return t_critical(max(1.0, 1 / math.fsum(weights**2) - 1))


def midpoint(first: Summary, second: Summary) -> Summary:
    """The mean of two independent estimates. Each limit comes from theirs on that side, as in Newcombe's."""
    value, units = (first.value + second.value) / 2, first.units + second.units
    if first.interval is None or second.interval is None:
        return Summary(value, None, units)
    below, above = (
        math.hypot(first.interval[side] - first.value, second.interval[side] - second.value) / 2
        for side in (0, 1)
    )
    return Summary(value, (value - below, value + above), units)


def interval_among(summary: Summary, count: int, bounds: Interval = UNBOUNDED) -> Interval | None:
    """The interval, stretched by Bonferroni's rule so that `count` of them all hold 95% of the time."""
    if summary.interval is None:
        return None
    degrees = summary.units - 1
    stretch = t_critical(degrees, 1 - 0.025 / count) / t_critical(degrees)
    low, high = (summary.value + stretch * (limit - summary.value) for limit in summary.interval)
    return max(bounds[0], low), min(bounds[1], high)


def p_among(summary: Summary, count: int) -> float:
    """The p-value against 0 that is under 0.05 exactly when `interval_among` leaves out 0."""
    if summary.interval is None or summary.value == 0:
        return 1.0
    degrees = summary.units - 1
    error = abs(summary.interval[summary.value < 0] - summary.value) / t_critical(degrees)
    tail = t_below(degrees, -abs(summary.value) / error)
    return min(1.0, max(sys.float_info.min, 2 * count * tail))


_FEW_EVENTS = 3
_FEW_DIFFER = 5
_FEW_UNITS = 30


def variance_slope(values: Floats) -> float:
    """How fast the variance would grow with the mean: the third moment over the second."""
    centred = values - values.mean()
    largest = float(np.abs(centred).max())
    if largest == 0:
        return 0.0
    scaled = centred / largest
    return largest * math.fsum(scaled**3) / math.fsum(scaled**2)


def tail_reach(margin: float, growth: float) -> float:
    """The distance d at which d squared is margin squared plus growth times d. It is never under `margin`.

    A sample that misses a long tail has both too low a mean and too low a variance. So, as in Wilson's
    interval, a limit is judged by the variance that would hold there, and not by the one observed.
    """
    half = max(0.0, growth) / 2
    return half + math.hypot(half, margin)


def unseen_share(values: Floats) -> float:
    """How far towards a bound units not yet seen may lie: 1 if all agree, and less with each that differs."""
    differing = _differing(values)
    return (1 - differing / (len(values) - 1)) / (1 + differing)


def for_few_events(interval: tuple[float, float], outcomes: Floats) -> tuple[float, float]:
    """Wilson's interval holds as little as 84% of the time for rates that give one to three events.

    There its limit nearer the end of the scale becomes Poisson's (Brown, Cai and DasGupta, 2001).
    """
    from scipy.special import gammaincinv

    count, ones = len(outcomes), float(outcomes.sum())
    events = min(ones, count - ones)
    if not np.isin(outcomes, (0, 1)).all() or not 0 < events <= min(_FEW_EVENTS, count / 5):
        return interval
    least = float(gammaincinv(events, 0.05)) / count
    low, high = interval
    return (min(low, least), high) if events == ones else (low, max(high, 1 - least))


def hardly_differ(values: Floats, span: float) -> bool:
    """Whether so few differ, by so little of the scale, that they say nothing of a rare difference's size."""
    return _differing(values) <= min(_FEW_DIFFER, len(values) / 4) and float(np.ptp(values)) < span / 4


def lopsided_slope(values: Floats) -> float:
    """The `variance_slope` of a log-normal with their mean and spread, if they may have such a tail, or 0.

    Values of one sign, with a mean under two standard deviations from 0, cannot be bell-shaped, and a few of
    them cannot show how long their tail is.
    """
    centre, spread = float(values.mean()), float(values.std())
    if len(values) >= _FEW_UNITS or values.min() * values.max() < 0 or not 0 < abs(centre) < 2 * spread:
        return 0.0
    variation = spread / abs(centre)
    return math.copysign(spread * (3 * variation + variation**3), centre)


def _differing(values: Floats) -> int:
    """How many differ from the commonest value by more than rounding error."""
    rounded = np.round(values / (np.abs(values).max() or 1.0), 9)
    return len(values) - int(np.unique(rounded, return_counts=True)[1].max())
