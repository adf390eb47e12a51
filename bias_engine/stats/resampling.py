"""The bootstrap, for statistics that have no closed-form interval."""

import bisect
from collections.abc import Callable

import numpy as np

from bias_engine.core.errors import Undefined
from bias_engine.core.result import Interval
from bias_engine.stats.intervals import UNBOUNDED, Summary, Z, t_critical, tail_reach, variance_slope
from bias_engine.stats.units import Floats, Labels, unit_index

Statistic = Callable[[Floats], Floats]
"""Maps weights, a row for each draw and a column for each unit, to a value for each row: NaN if undefined."""

DRAWS = 2000
_MIN_DEGREES = 2.5
_MIN_DEFINED = 0.8
WEIGHTS_AT_ONCE = 2_000_000


def bootstrap(
    statistic: Statistic, units: int, *, seed: int, strata: Labels | None = None, bounds: Interval = UNBOUNDED
) -> Summary:
    """The statistic at unit weights of 1, and its interval from resampling units within `strata`.

    Percentiles fall short on the side of a long tail, so that side is extended as a mean's is, and the
    other keeps at least half of their width.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(statistic(np.ones((1, units)))[0])
    if not np.isfinite(value):
        raise Undefined("the statistic has no value on these items")
    draws = bootstrap_draws(statistic, units, seed=seed, strata=strata)
    interval = percentile_interval(value, draws, bounds)
    if draws is None or interval is None:
        return Summary(value, None, units)
    growth = Z**2 * variance_slope(draws[np.isfinite(draws)])
    half = (interval[1] - interval[0]) / 2
    below = tail_reach(max(half, value - interval[0]), -growth)
    above = tail_reach(max(half, interval[1] - value), growth)
    return Summary(value, (max(bounds[0], value - below), min(bounds[1], value + above)), units)


def bootstrap_draws(
    statistic: Statistic, units: int, *, seed: int, strata: Labels | None = None
) -> Floats | None:
    """Resampled values of the statistic, or None with too few units. The same seed gives the same weights.

    The plain bootstrap is too narrow on few units. So a stratum of n draws n - 1 (Rao and Wu's rescaling),
    and each value's distance from the estimate is stretched by t / z.
    """
    index = np.zeros(units, dtype=np.intp) if strata is None else unit_index(strata)
    sizes = np.bincount(index)
    if units == 0 or sizes.min() < 2:
        return None
    # Welch's degrees of freedom for a contrast of strata with equal variances.
    degrees = float(np.sum(1 / sizes) ** 2 / np.sum(1 / (sizes**2 * (sizes - 1.0))))
    if degrees < _MIN_DEGREES:
        return None
    generator = np.random.default_rng(seed)
    step = max(1, WEIGHTS_AT_ONCE // units)
    counts = np.empty((DRAWS, units), dtype=np.uint8)  # a unit is drawn once on average, and never 256 times
    blocks = [counts[start : start + step] for start in range(0, DRAWS, step)]
    for stratum, size in enumerate(sizes):
        members = np.flatnonzero(index == stratum)
        for block in blocks:
            block[:, members] = generator.multinomial(size - 1, np.full(size, 1 / size), size=len(block))
    with np.errstate(divide="ignore", invalid="ignore"):
        value = statistic(np.ones((1, units)))[0]
        values = np.concatenate([statistic(block * sizes[index] / (sizes[index] - 1)) for block in blocks])
        draws: Floats = value + (values - value) * t_critical(degrees) / Z
    return draws


def percentile_interval(value: float, draws: Floats | None, bounds: Interval = UNBOUNDED) -> Interval | None:
    """The middle 95% of the defined draws. None if over a fifth are undefined, or if they do not vary."""
    if draws is None or np.isfinite(draws).mean() < _MIN_DEFINED:
        return None
    low, high = np.quantile(draws[np.isfinite(draws)], [0.025, 0.975])
    if high - low <= 1e-9 * abs(value):
        return None
    return min(value, max(bounds[0], float(low))), max(value, min(bounds[1], float(high)))


def mean_absolute_interval(values: Floats, draws: Floats, high: float = np.inf) -> Interval | None:
    """An interval for the mean size of several signed effects, from their draws (a column for each).

    Noise alone makes |value| positive, so percentiles would never reach 0. The lower limit instead shrinks
    every effect towards 0 for as long as noise could still lift their mean size to the one observed.
    """
    observed = float(np.abs(values).mean())
    signs = np.where(values < 0, -1.0, 1.0)
    unfolded = percentile_interval(observed, (draws * signs).mean(axis=1), (0.0, high))
    if unfolded is None:
        return None
    noise = (values - draws)[np.isfinite(draws).all(axis=1)] * signs
    shrunk = np.maximum(np.abs(values) - np.linspace(0, np.abs(values).max(), 101)[:, None], 0)

    def out_of_reach(sizes: Floats) -> bool:
        return bool(np.quantile(np.abs(sizes + noise).mean(axis=1), 0.975) < observed)

    first = bisect.bisect_left(list(shrunk[:-1]), True, key=out_of_reach)
    return float(shrunk[first].mean()), unfolded[1]
