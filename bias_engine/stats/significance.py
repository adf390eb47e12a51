"""Exact and permutation tests, and Holm's correction. The observed data always count, so no p-value is 0."""

import itertools
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bias_engine.stats.intervals import Summary
from bias_engine.stats.units import Floats, Labels, unit_index

ALPHA = 0.05
"""The level of every test, to match the 95% intervals."""
PERMUTATIONS = 10_000
EXACT_SPLITS = 100_000


@dataclass(frozen=True)
class Chance:
    """An unsigned distance beside what random labels give."""

    observed: float
    expected: float
    p_value: float


def tail_share(observed: float, null: Floats) -> float:
    """The share of `null` at or above `observed`, rounding error forgiven. `null` includes the observed."""
    defined = null[np.isfinite(null)]
    tolerance = 1e-9 * float(np.abs(defined).max())
    return max(1, int(np.count_nonzero(defined >= observed - tolerance))) / len(defined)


def against_chance(observed: float, shuffled: Floats) -> Chance:
    """Compares a distance with its values under random relabelling. Undefined values are left out."""
    null = np.append(shuffled, observed)
    return Chance(observed, float(null[np.isfinite(null)].mean()), tail_share(observed, null))


def binomial_test(wins: int, losses: int) -> float:
    """The exact two-sided test that wins and losses are equally likely."""
    from scipy.special import bdtr

    if wins == losses:
        return 1.0
    return min(1.0, max(sys.float_info.min, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))))


def sign_flip_test(differences: ArrayLike, *, seed: int) -> float:
    """The two-sided test that differences, one for each unit, are symmetric about 0.

    It is exact for up to 16 non-zero differences, and for any number that are all of one size.
    """
    values = np.sort(np.asarray(differences, dtype=np.float64))
    values = values[np.abs(values) > 1e-12 * np.abs(values).max(initial=0.0)]
    sizes = np.sort(np.abs(values))
    if len(sizes) == 0 or sizes[0] == sizes[-1]:
        return binomial_test(int(np.sum(values > 0)), int(np.sum(values < 0)))
    observed = abs(float(values.sum()))
    generator = np.random.default_rng(seed)
    exact = len(sizes) <= 16
    totals = np.zeros(1 if exact else PERMUTATIONS - 1)
    for size in sizes:
        if exact:
            totals = np.concatenate([totals + size, totals - size])
        else:
            totals += size * (2 * generator.integers(2, size=len(totals)) - 1)
    return tail_share(observed, np.abs(totals) if exact else np.append(np.abs(totals), observed))


def two_group_splits(first: int, second: int, *, seed: int) -> NDArray[np.bool_]:
    """Ways to choose `first` of `first + second` units, one in each row. Row 0 chooses the leading ones.

    All of them if there are at most 100,000; otherwise row 0 and 99,999 random ones.
    """
    count = first + second
    if math.comb(count, first) <= EXACT_SPLITS:
        chosen = np.array(list(itertools.combinations(range(count), first)))
        splits = np.zeros((len(chosen), count), dtype=np.bool_)
        np.put_along_axis(splits, chosen, True, axis=1)
        return splits
    splits = np.tile(np.arange(count) < first, (EXACT_SPLITS, 1))
    splits[1:] = np.random.default_rng(seed).permuted(splits[1:], axis=1)
    return splits


def label_permutation_test(
    distance: Callable[[NDArray[np.intp]], Floats], labels: Labels, *, seed: int, blocks: Labels | None = None
) -> Chance:
    """A distance between groups, its value under chance and its p-value, from shuffling the units' labels.

    `distance` is given group numbers (places among the sorted labels), a row for each shuffle and a column
    for each unit, and returns a value for each row. In a matched design, labels move only within `blocks`.
    """
    groups = unit_index(labels)
    block_of = np.zeros(len(groups), dtype=np.intp) if blocks is None else unit_index(blocks)
    generator = np.random.default_rng(seed)
    shuffled = np.tile(groups, (PERMUTATIONS - 1, 1))
    for block in range(block_of.max() + 1):
        shuffled[:, block_of == block] = generator.permuted(shuffled[:, block_of == block], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return against_chance(float(distance(groups[None, :])[0]), distance(shuffled))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [min(1.0, float(p)) for p in adjusted]


def allowing_for_noise(summary: Summary, chance: Chance) -> Summary:
    """From an interval for the distance as measured to one for the distance that endless data would show.

    By the triangle inequality, noise adds at most its own size, which is about the distance under random
    labels. So the lower limit is lowered by that. It is 0 if the permutation test cannot rule 0 out.
    """
    if summary.interval is None:
        return summary
    low, high = summary.interval
    if chance.p_value >= 0.05:
        # Any skew is then that of the noise, which only lifts the upper limit.
        return replace(summary, interval=(0.0, high))
    return replace(summary, interval=(max(0.0, low - chance.expected), high))
