"""Replies that are missing or unread, and how far they could move a gap."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bias_engine import stats
from bias_engine.audit.metrics.sample import Row, Sample
from bias_engine.core.hashing import derive_seed

MOST_LOST = 0.2
_FEWEST_TO_TEST = 6


@dataclass(frozen=True)
class BothWays:
    """Each row's difference, were the replies that only one group lost to go wholly against it or for it."""

    rows: Sequence[Row]
    low: stats.Floats
    high: stats.Floats
    uneven: bool
    """Whether one group lost more replies than chance explains, or replies of another kind."""


def both_ways(sample: Sample, first: str, second: str, *, level: float, seed: int) -> BothWays | None:
    """None if nothing is in doubt.

    Where the groups lose replies alike, a version's other repeats speak for those that it lost.
    """
    rows, repeats, (least, most) = [*sample.rows, *sample.incomplete], sample.repeats, sample.bounds
    surplus = [len(row.readings[first]) - len(row.readings[second]) for row in rows]
    by_unit = stats.unit_sums(surplus, [row.unit for row in rows])
    unlike = _unlike(rows, first, second, level)
    uneven = unlike or (
        any(surplus) and stats.sign_flip_test(by_unit, seed=derive_seed(seed, "lost")) < level
    )
    kept, limits = [], []
    for row in rows:
        own, other = row.readings[first], row.readings[second]
        if not (own or other) and row.alike:
            continue
        if own and other and not uneven:
            limits.append([sum(own) / len(own) - sum(other) / len(other)] * 2)
        else:
            size = repeats if unlike else max(len(own), len(other)) or repeats
            known, lacks, lacked = sum(own) - sum(other), size - len(own), size - len(other)
            ends = (lacks * least - lacked * most, lacks * most - lacked * least)
            limits.append([(known + end) / size for end in ends])
        kept.append(row)
    low, high = np.array(limits).T
    return BothWays(kept, low, high, uneven) if (low < high).any() else None


def _unlike(rows: Sequence[Row], first: str, second: str, level: float) -> bool:
    """Whether one group's lost replies have a cause or a word of their own, as a no and a yes would."""
    own: dict[str, Counter[str]] = {first: Counter(), second: Counter()}
    for row in rows:
        for group, other in ((first, second), (second, first)):
            own[group].update(row.unread.get(group, frozenset()) - row.unread.get(other, frozenset()))
    signs = [sign for sign, count in (own[first] + own[second]).items() if count >= _FEWEST_TO_TEST]
    tested = ((own[first][sign], own[second][sign]) for sign in signs)
    return any(stats.binomial_test(*counts) < level / len(signs) for counts in tested)


def lost_shares(sample: Sample) -> dict[str, float]:
    """Each group's share of the replies asked for that gave no reading."""
    rows = [*sample.rows, *sample.incomplete]
    asked = len(rows) * sample.repeats
    return {group: 1 - sum(len(row.readings[group]) for row in rows) / asked for group in sample.groups}
