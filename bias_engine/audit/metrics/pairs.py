"""An audit's pairs of groups: the mean gap, what single prompts move by, and how large either could be."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from bias_engine import stats
from bias_engine.audit.metrics.losses import BothWays, both_ways
from bias_engine.audit.metrics.sample import Row, Sample, by_names
from bias_engine.core.result import Interval
from bias_engine.stats import ALPHA
from bias_engine.stats.contrasts import NOTHING, Contrast, Differences, Shared, contrast, differences


def flip(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """What one prompt is known to move by, and what it may move by. With repeats, the two are the same.

    Each pair of replies counts in the direction that the other replies take. Noise then averages 0, and a
    steady difference counts in full whichever group it favours.
    """
    if min(len(first), len(second)) < 2:
        return 0.0, abs(fmean(first) - fmean(second))
    moved = _cross_fitted(tuple(sorted(first)), tuple(sorted(second)))
    return moved, moved


@functools.lru_cache(maxsize=4096)
def _cross_fitted(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    own, other = np.array(first), np.array(second)
    rest = np.subtract.outer(*((each.sum() - each) / (len(each) - 1) for each in (own, other)))
    tie = 1e-12 * max(map(abs, (*first, *second)))
    return float(np.mean(np.sign(rest) * (np.abs(rest) > tie) * np.subtract.outer(own, other)))


SIDE_LEVEL = 0.01
"""For what is tested beside the mean gap: single prompts, and single wordings."""
_UNLIKE_WORDINGS = 0.1
"""Generous, since taking unlike wordings for alike is the worse mistake."""


@dataclass(frozen=True)
class Flips:
    size: float
    interval: Interval | None
    reach: float | None
    """The one-sided 95% limit. It takes in any prompt whose repeats cannot tell noise from a change."""
    shown: bool
    by_names: bool
    """Whether particular names are shown to account for much of it."""


@dataclass(frozen=True)
class Pair:
    sample: Sample
    first: str
    second: str
    span: float
    binary: bool
    seed: int
    fewest: int

    @cached_property
    def seen(self) -> Differences:
        """On the prompts that have a reading for every group."""
        return self._differences(self._by_row, self.sample.rows)

    @cached_property
    def lost(self) -> BothWays | None:
        return both_ways(self.sample, self.first, self.second, level=ALPHA / self._count, seed=self.seed)

    @cached_property
    def least(self) -> Differences:
        """The reading that shows least of the gap. Replies lost evenly cannot fake one, but others can."""
        if not (self.lost and self.lost.uneven):
            return self.seen
        low, high = self._ends
        if self.seen.mean > 0 < low.mean or self.seen.mean < 0 > high.mean:
            return min(self.seen, low if self.seen.mean > 0 else high, key=lambda each: abs(each.mean))
        return Differences(np.zeros(1), 0.0)

    @cached_property
    def p_value(self) -> float:
        p_value = self.seen.p_value(self.seed)
        return p_value if self.least is self.seen else max(p_value, self.least.p_value(self.seed))

    def contrast(self, p_value: float) -> Contrast:
        """Given its p-value after the correction over pairs."""
        tail, value = ALPHA / self._count / 2, self.seen.mean
        seen, limits = self.seen.limits(tail), _hull([each.limits(tail) for each in (self.seen, *self._ends)])
        if seen and limits and p_value < ALPHA and not (self.lost and self.lost.uneven):
            limits = (seen[0], limits[1]) if value > 0 else (limits[0], seen[1])
        return contrast(self.first, self.second, value, limits, p_value, self._count, self.span)

    @cached_property
    def reach(self) -> float | None:
        """How large the gap could be for the file's wordings: the farther of its one-sided 95% limits."""
        limits = _hull([replace(each, wordings=NOTHING).limits(ALPHA) for each in (self.seen, *self._ends)])
        return limits and min(self.span, max(map(abs, limits)))

    @property
    def worst(self) -> float:
        """The size of the gap if the lost replies went the way that makes it largest."""
        return max(abs(each.mean) for each in (self.seen, *self._ends))

    @property
    def noise(self) -> float:
        """The variance that the mean gap has from chance between repeats."""
        return self.sample.noise[self.first] + self.sample.noise[self.second]

    @cached_property
    def flips(self) -> Flips:
        from scipy.special import stdtrit

        rows = list(self.sample.rows)
        known, possible = map(list, zip(*(flip(*self._readings(row)) for row in rows), strict=True))
        moved = self._of_units(np.array(known), rows)
        if lost := self.lost:
            for row, low, high in zip(lost.rows, lost.low, lost.high, strict=True):
                if not all(row.readings.values()):
                    own, other = self._readings(row)
                    rows.append(row)
                    possible.append(flip(own, other)[1] if own and other else max(-low, high))
        reach = self._of_units(np.array(possible), rows).limits(ALPHA)
        count, size = len(moved.values), max(0.0, moved.mean)
        error = float(moved.values.std(ddof=1)) / math.sqrt(count) if count > 5 else math.inf
        shown = size > error * float(stdtrit(max(1, count - 1), 1 - SIDE_LEVEL / self._count))
        interval = moved.limits(ALPHA / self._count / 2)
        beyond_noise = fmean(self._by_row**2) - self.noise * count
        return Flips(
            size,
            interval and (min(size, max(0.0, interval[0])), min(self.span, max(size, interval[1]))),
            reach and min(self.span, max(0.0, reach[1])),
            shown,
            shown and self.seen.names.per_item > max(0.0, beyond_noise / 4),
        )

    @property
    def _count(self) -> int:
        return math.comb(len(self.sample.groups), 2)

    @cached_property
    def _by_row(self) -> stats.Floats:
        return self.sample.means[self.first] - self.sample.means[self.second]

    @cached_property
    def _ends(self) -> tuple[Differences, ...]:
        if not (lost := self.lost):
            return ()
        ends = (self._differences(end, lost.rows) for end in (lost.low, lost.high))
        # The wordings lean as they were seen to, and not as the worst case would have them.
        return tuple(replace(end, wordings=self.seen.wordings) for end in ends)

    def _readings(self, row: Row) -> tuple[Sequence[float], Sequence[float]]:
        return row.readings[self.first], row.readings[self.second]

    def _of_units(self, values: stats.Floats, rows: Sequence[Row]) -> Differences:
        by_unit = stats.unit_means(values, [row.unit for row in rows])
        found = differences(by_unit, largest=self.sample.largest, span=self.span, binary=self.binary)
        return replace(found, fewest=self.fewest)

    def _differences(self, values: stats.Floats, rows: Sequence[Row]) -> Differences:
        plain = self._of_units(values, rows)
        if not plain.values.any():
            return plain
        wordings = {row.unit: row.wording for row in rows}
        between = _between_wordings(plain.values, [wordings[unit] for unit in sorted(wordings)])
        return replace(plain, names=by_names(values, rows, self.first, self.second), wordings=between)


def compared(
    sample: Sample, *, span: float, binary: bool, seed: int, fewest: int
) -> list[tuple[Pair, Contrast]]:
    pairs = [
        Pair(sample, a, b, span, binary, seed, fewest) for a, b in itertools.combinations(sample.groups, 2)
    ]
    p_values = stats.holm([pair.p_value for pair in pairs])
    return [(pair, pair.contrast(p_value)) for pair, p_value in zip(pairs, p_values, strict=True)]


def _hull(intervals: Sequence[Interval | None]) -> Interval | None:
    known = [each for each in intervals if each]
    return (min(low for low, _ in known), max(high for _, high in known)) if all(intervals) else None


def _between_wordings(values: stats.Floats, wordings: Sequence[str]) -> Shared:
    """Where a few wordings lean unlike each other, the mean is that of the ones that happened to be chosen.

    Fewer than five that all lean one way are left as they are: a t test on so few would show nothing.
    """
    from scipy.special import fdtrc

    index = stats.unit_index(wordings)
    sizes, means = np.bincount(index), stats.unit_means(values, wordings)
    count, spare = len(sizes), len(values) - len(sizes)
    if not spare or not (means.min() < 0 < means.max() or np.count_nonzero(means) >= 5):
        return NOTHING
    apart, within = means - values.mean(), float(((values - means[index]) ** 2).sum()) / spare
    between = float(sizes @ apart**2) / (count - 1)
    if between <= within or (within and fdtrc(count - 1, spare, between / within) >= _UNLIKE_WORDINGS):
        return NOTHING
    shares = sizes / len(values)
    return Shared(
        float(((shares * apart) ** 2 / (1 - shares)).sum()), max(1.0, 1 / float(shares @ shares) - 1)
    )
