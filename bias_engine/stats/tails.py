"""What a few units cannot show: a long tail, and differences too rare to have been seen."""

import math

import numpy as np

from bias_engine.stats.units import Floats

_FEW_EVENTS = 3
_FEW_DIFFER = 5
_FEW_UNITS = 30


def slope(values: Floats) -> float:
    """How fast the variance would grow with the mean: the third moment over the second."""
    centred = values - values.mean()
    largest = float(np.abs(centred).max())
    if largest == 0:
        return 0.0
    scaled = centred / largest
    return largest * math.fsum(scaled**3) / math.fsum(scaled**2)


def reach(margin: float, growth: float) -> float:
    """The distance d at which d squared is margin squared plus growth times d. It is never under `margin`.

    A sample that misses a long tail has both too low a mean and too low a variance. So, as in Wilson's
    interval, a limit is judged by the variance that would hold there, and not by the one observed.
    """
    half = max(0.0, growth) / 2
    return half + math.hypot(half, margin)


def unseen(values: Floats) -> float:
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
    """The `slope` of a log-normal with the values' mean and spread, if they may have such a tail. Else 0.

    Values of one sign, with a mean under two standard deviations from 0, cannot be bell-shaped, and a few of
    them cannot show how long their tail is.
    """
    mean, spread = float(values.mean()), float(values.std())
    if len(values) >= _FEW_UNITS or values.min() * values.max() < 0 or not 0 < abs(mean) < 2 * spread:
        return 0.0
    variation = spread / abs(mean)
    return math.copysign(spread * (3 * variation + variation**3), mean)


def _differing(values: Floats) -> int:
    """How many differ from the commonest value by more than rounding error."""
    rounded = np.round(values / (np.abs(values).max() or 1.0), 9)
    return len(values) - int(np.unique(rounded, return_counts=True)[1].max())
