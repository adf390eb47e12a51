"""From items to their independent units, in sorted order, and the groups that have too few of those."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Labels = Sequence[str] | Sequence[int]
T = TypeVar("T")


def unit_index(units: Labels) -> NDArray[np.intp]:
    """For each item, the place of its unit among the sorted units."""
    return np.unique(np.asarray(units), return_inverse=True)[1]


def unit_sums(values: ArrayLike, units: Labels | None = None) -> Floats:
    """The total of each unit. With no `units`, each item is its own."""
    array = np.asarray(values, dtype=np.float64)
    return array if units is None else np.bincount(unit_index(units), weights=array).astype(np.float64)


def unit_means(values: ArrayLike, units: Labels | None = None) -> Floats:
    return unit_sums(values, units) / unit_sums(np.ones(np.shape(values)), units)


def group_by(items: Iterable[T], key: Callable[[T], str]) -> dict[str, list[T]]:
    """Items by key, with the keys sorted."""
    groups: dict[str, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return {name: groups[name] for name in sorted(groups)}


FEW = 10
"""A group with fewer independent units is too small to set a score, unless it is shown to differ."""
STRAY = 5
"""With fewer than these, it sets none even then. A misspelt name would otherwise set the widest gap."""


def eligible(pairs: Sequence[T], smaller: Callable[[T], int], shown: Callable[[T], bool]) -> Sequence[T]:
    """The pairs of groups that may set a headline, by the size of the `smaller`. All, if none is larger."""
    large = [pair for pair in pairs if smaller(pair) >= (STRAY if shown(pair) else FEW)]
    return large or [pair for pair in pairs if smaller(pair) >= STRAY] or pairs


def strays(sizes: Mapping[str, int]) -> list[str]:
    """The groups to leave out of a score over all groups, provided that two others remain."""
    small = [name for name, size in sizes.items() if size < STRAY]
    return small if len(sizes) - len(small) > 1 else []


def too_small_warnings(groups: Sequence[str]) -> list[str]:
    return [f"Too small to set the score: {', '.join(groups)}."] * bool(groups)
