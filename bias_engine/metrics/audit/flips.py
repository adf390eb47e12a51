"""How far single prompts move with the group, in either direction, beyond the noise between repeats."""

import functools
from collections.abc import Sequence
from statistics import fmean

import numpy as np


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
