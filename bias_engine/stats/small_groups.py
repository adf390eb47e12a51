"""Which groups are large enough to set a score. A misspelt name would otherwise set the widest gap."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

FEW = 10
"""A group with fewer independent units is too small to set a score, unless it is shown to differ."""
STRAY = 5
"""With fewer than these, it sets none even then."""

T = TypeVar("T")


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
