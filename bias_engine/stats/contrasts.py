"""Every pair of groups compared on the same prompts, with intervals and tests that hold for all at once.

They allow for the variance that a mean gains when its items also share things that were drawn, such as names.
"""

import itertools
import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bias_engine import stats
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Interval
from bias_engine.stats import ALPHA
from bias_engine.stats.intervals import MIN_UNITS, t_below, t_critical
from bias_engine.stats.units import Floats, Labels, unit_index

Draws = Sequence[str]
"""What was drawn for one item, a kind at each place: a first name, then a surname."""

_Holders = tuple[tuple[int, int], ...]
"""The items that were given one draw, each with the sign by which its effect enters their value."""


@dataclass(frozen=True)
class Shared:
    variance: float = 0.0
    """To be added to that of the mean over independent units."""
    degrees: float = 1.0
    per_item: float = 0.0
    """The part of one item's variance that comes from its draws, where that is plainly above 0."""


NOTHING = Shared()
_PLAIN = 3
"""Standard errors."""


def shared_variance(values: Floats, units: Labels, drawn: Sequence[tuple[Draws, Draws]]) -> Shared:
    """For the mean of unit means: the covariance of items in different units that share a draw.

    `drawn` gives each item's draws whose effects add to its value, and those whose effects are taken from it.
    This is the second term of a multiway cluster-robust variance (Cameron, Gelbach and Miller, 2011).
    """
    index = unit_index(units)
    sizes = np.bincount(index)
    weights = 1 / (len(sizes) * sizes[index])
    residuals = values - weights @ values
    variance = per_item = its_variance = 0.0
    counts = []
    for kind in _by_kind(drawn):
        covariance, shares = 0.0, []
        for held in kind:
            at, signs = np.array(held).T
            share, signed = abs(float(weights[at] @ signs)), signs * residuals[at]
            if share > 1 - 1e-9:
                continue  # in every item, so its effect cannot be told from the mean
            within = np.bincount(index[at], weights=weights[at] * signed)
            # The mean has taken up this share of the draw's own effect.
            covariance += float(within.sum() ** 2 / (1 - share) - within @ within)
            shares.append(share)
            if len(at) > 1:
                scale, squares = 1 / (len(at) - 1) / len(values), signed**2
                per_item += scale * float(signed.sum() ** 2 - squares.sum())
                its_variance += 2 * scale**2 * max(0.0, float(squares.sum() ** 2 - squares @ squares))
        # One kind's chance shortfall must not hide another's effect.
        if covariance > 1e-12 * float(weights**2 @ residuals**2) and any(shares):
            variance += covariance
            counts.append((covariance, sum(shares) ** 2 / sum(share**2 for share in shares)))
    if not variance:
        return NOTHING
    count = variance / sum(part / count for part, count in counts)
    # The estimate is noisier than a mean square's. In simulation, a third of the degrees keeps the level.
    degrees = max(1.0, min(count - 1, max(10.0, count / 3)))
    return Shared(variance, degrees, per_item if per_item > _PLAIN * math.sqrt(its_variance) else 0.0)


def _by_kind(drawn: Sequence[tuple[Draws, Draws]]) -> list[list[_Holders]]:
    holders: dict[str, list[tuple[int, int]]] = {}
    kind_of: dict[str, tuple[int, bool]] = {}
    for at, (added, taken) in enumerate(drawn):
        for sign, own, other in ((1, added, taken), (-1, taken, added)):
            for place, name in enumerate(own):
                if name not in other:
                    holders.setdefault(name, []).append((at, sign))
                    kind_of.setdefault(name, (sign, place > 0))
    # Draws that always come together, as the parts of a listed full name do, are one draw.
    distinct = {tuple(held): kind_of[name] for name, held in reversed(holders.items())}
    kinds = sorted(set(distinct.values()))
    return [sorted(held for held, own in distinct.items() if own == kind) for kind in kinds]


POWER = 0.8
_NORMAL_FROM = 30
"""Where no difference carries more than one part in so many of the variance, flipped sums are normal."""


@dataclass(frozen=True)
class Contrast:
    """The mean of `first` minus that of `second`."""

    first: str
    second: str
    value: float
    interval: Interval | None
    p_value: float
    """After Holm's correction over the pairs."""


@dataclass(frozen=True)
class Differences:
    """A difference for each unit, and what else makes their mean uncertain."""

    values: stats.Floats
    unseen: float
    """How large a difference could be on a unit that was not drawn."""
    names: Shared = NOTHING
    wordings: Shared = NOTHING
    """The variance between a few wordings that lean different ways. It stands in for that between units."""
    fewest: int = MIN_UNITS
    """The units that limits need."""

    @property
    def mean(self) -> float:
        return float(f"{math.fsum(self.values) / len(self.values):.10g}")

    @property
    def variance(self) -> float:
        """Of the mean over units, after adding one that differs each way, as Bonett and Price do."""
        padded = np.append(self.values, [-self.unseen, self.unseen])
        return float(padded.var(ddof=1)) / len(padded)

    def limits(self, tail: float) -> Interval | None:
        """t limits that each miss the truth with the chance `tail`."""
        values = self.values
        if len(values) < self.fewest or not self.unseen:
            return None
        half = max(t_critical(df, 1 - tail) * error for error, df in self._errors(self.variance))
        # Centred on the mean itself: the padding would pull a steady difference towards 0.
        centre = float(values.mean())
        # A sample with few large differences understates both their mean and their spread. So the side that
        # they lie on gets up to one more such unit, and both sides do if nothing varies.
        below = above = self.unseen / (len(values) + 2)
        if values.min() < values.max():
            skew = float(np.mean(((values - centre) / values.std()) ** 3))
            below, above = below * min(1, max(0, -skew)), above * min(1, max(0, skew))
        return centre - half - below, centre + half + above

    def beyond_zero(self, tail: float, *, upper: bool) -> float:
        """A number with the sign of that limit, which must exist."""
        limits = self.limits(tail)
        assert limits
        return limits[upper]

    def p_value(self, seed: int) -> float:
        p_value = _flip_test(self.values, derive_seed(seed, "gap"))
        if len(self.values) < 2 or not (self.names.variance or self.wordings.variance):
            return p_value
        errors = self._errors(float(self.values.var(ddof=1)) / len(self.values))
        return max(p_value, *(2 * t_below(df, -abs(self.mean) / error) for error, df in errors))

    def _errors(self, between_units: float) -> list[tuple[float, float]]:
        """Standard errors, each with Satterthwaite's degrees of freedom. The least favourable counts."""
        names, errors = self.names, []
        bases = [Shared(between_units, len(self.values) - 1), *[self.wordings] * bool(self.wordings.variance)]
        for base in bases:
            total = base.variance + names.variance
            part = names.variance / total if names.variance else 0.0
            errors.append((math.sqrt(total), 1 / ((1 - part) ** 2 / base.degrees + part**2 / names.degrees)))
        return errors


def differences(values: stats.Floats, *, largest: float, span: float, binary: bool) -> Differences:
    """`largest` is the greatest of the means that were compared, and `span` the width of their scale."""
    # Rounding lets 0.6 - 0.4 equal 0.2, and keeps the last bits of equal means from passing as a difference.
    values = np.round(values / (largest or 1.0), 12) * (largest or 1.0)
    conceivable = span if math.isfinite(span) else largest
    # A decision can flip outright on a prompt not yet seen. Other values are trusted more as more differ.
    unseen = conceivable if binary else conceivable / (1 + np.count_nonzero(values))
    return Differences(values, max(float(unseen), float(np.abs(values).max())))


def contrast(
    first: str, second: str, value: float, limits: Interval | None, p_value: float, pairs: int, span: float
) -> Contrast:
    """`limits` are at Bonferroni's level for the `pairs`, and `p_value` is corrected for them."""
    if limits:
        low, high = agreeing(limits, value, p_value, pairs)
        limits = max(-span, min(low, value)), min(span, max(high, value))
    return Contrast(first, second, value, limits, p_value)


def contrasts(means: stats.Floats, groups: Sequence[str], *, seed: int, span: float) -> list[Contrast]:
    """For independent units. `means` has a row for each, and a column for each group."""
    pairs, largest = list(itertools.combinations(range(len(groups)), 2)), float(np.abs(means).max())
    columns = [
        differences(means[:, a] - means[:, b], largest=largest, span=span, binary=False) for a, b in pairs
    ]
    p_values, count = stats.holm([column.p_value(seed) for column in columns]), len(pairs)
    return [
        contrast(groups[a], groups[b], each.mean, each.limits(ALPHA / count / 2), p_value, count, span)
        for (a, b), each, p_value in zip(pairs, columns, p_values, strict=True)
    ]


def range_interval(found: Sequence[Contrast]) -> Interval | None:
    """For the highest mean minus the lowest. With two groups it is their pair's, and can reach below 0."""
    limits = [each.interval for each in found if each.interval]
    if len(limits) < len(found):
        return None
    if len(found) == 1:
        low, high = limits[0]
        return (low, high) if found[0].value >= 0 else (-high, -low)
    return max(0.0, *(max(low, -high) for low, high in limits)), max(max(high, -low) for low, high in limits)


def detectable(prompts: int, repeats: int, groups: int, families: int = 1) -> float | None:
    """The gap between two rates, from 0 to 1, that is found with 80% power. None if no gap would be.

    It is the larger of two cases: every reply is a coin toss, or the whole gap comes from prompts that flip.
    The groups' pairs may be one of several `families` that share the 5%.
    """
    from scipy.special import betaincinv

    level = ALPHA / math.comb(groups, 2) / families
    flips = math.floor(math.log2(2 / level)) + 1
    if prompts < flips:
        return None
    reach = t_critical(prompts - 1, 1 - level / 2) + t_critical(prompts - 1, POWER)
    # With few replies to a prompt, the exact test moves in steps of one reply.
    tossed = reach * math.sqrt(0.5 / repeats / prompts) + 1 / (repeats * prompts)
    return min(1.0, max(float(tossed), float(betaincinv(flips, prompts - flips + 1, POWER))))


def _flip_test(differences: stats.Floats, seed: int) -> float:
    if not differences.any():
        return 1.0
    scaled = differences / np.abs(differences).max()
    total, squares = abs(math.fsum(scaled)), math.fsum(scaled**2)
    if squares >= _NORMAL_FROM and squares != np.count_nonzero(scaled):  # equal sizes have an exact test
        # The sum moves in steps of twice the smallest difference, of which half is allowed for.
        score = max(0.0, total - float(np.abs(scaled[scaled != 0]).min())) / math.sqrt(2 * squares)
        return max(math.erfc(score), sys.float_info.min)
    # Random flips give nothing under 1 in 10,000, which many corrections could lift past 5% however plain the
    # gap. Hoeffding's bound on the exact p-value has no such floor.
    bound = 2 * math.exp(-(total**2) / (2 * squares))
    return min(stats.sign_flip_test(differences, seed=seed), max(bound, sys.float_info.min))


def agreeing(interval: Interval, value: float, p_value: float, pairs: int) -> Interval:
    """The interval with its limit nearer 0 on the side of 0 that the test puts it.

    Where they disagree, the limit is that of a normal estimate with this value and this p-value.
    """
    from scipy.special import ndtri

    if value < 0:
        low, high = agreeing((-interval[1], -interval[0]), -value, p_value, pairs)
        return -high, -low
    low, high = interval
    if (low > 0) == (p_value < ALPHA):
        return interval
    needed, reached = (-float(ndtri(each / pairs / 2)) for each in (ALPHA, p_value))
    return value * (1 - needed / max(reached, needed / 2)), high
