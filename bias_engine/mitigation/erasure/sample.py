"""What a projection is fitted on: matched texts, their vectors, and splits that keep versions together."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item, MatchedPrompts, PromptPair
from bias_engine.core.hashing import derive_seed
from bias_engine.matching import edits, reasons
from bias_engine.matching.matcher import Matched, Matcher
from bias_engine.stats.units import Floats

EVIDENCE = (
    "Texts written for each group. A table of your own has a column `text`, whose words for a group are "
    "varied, or the columns `factual` and `counterfactual`, with `factual_group` and `counterfactual_group` "
    "unless each column is one group."
)


@dataclass(frozen=True)
class Versions:
    by_group: Mapping[str, str]
    unit: str


def _paired(pair: PromptPair) -> Versions:
    first, second = pair.factual_group or "factual", pair.counterfactual_group or "counterfactual"
    # A pair may be listed both ways round, and is still one piece of evidence.
    unit = pair.cluster or min(pair.factual, pair.counterfactual)
    return Versions({first: pair.factual, second: pair.counterfactual}, unit)


def _each(items: Sequence[Item], axis: str | None) -> Iterator[Versions]:
    matcher = None
    for item in items:
        if isinstance(item, MatchedPrompts):
            yield Versions(item.variants, item.unit)
        elif isinstance(item, PromptPair):
            yield _paired(item)
        elif not (text := getattr(item, "text", None) or getattr(item, "prompt", None)):
            raise InputError(f"A projection cannot be fitted on {type(item).__name__} items. {EVIDENCE}")
        elif axis is None:
            raise InputError("Say what to vary in the texts with --axis, such as gender or race.")
        else:
            matcher = matcher or Matcher(axis, cues=("words",), everyone=True)
            match = matcher.match(text)
            if isinstance(match, Matched) and not {reasons.BOTH_GENDERS, edits.SEVERAL} & set(match.flags):
                yield Versions(match.variants, getattr(item, "cluster", "") or min(match.variants.values()))


def versions_of(items: Sequence[Item], axis: str | None) -> list[Versions]:
    """Without repeats, and without texts that name no group or several."""
    if len({item.axis for item in items}) > 1:
        raise InputError("The texts to fit on are of several axes. Choose one with --axis.")
    return list({frozenset(each.by_group.items()): each for each in _each(items, axis)}.values())


@dataclass(frozen=True)
class Sample:
    """Each array has a row for every version of every text."""

    vectors: Floats
    groups: NDArray[np.int64]
    sets: NDArray[np.int64]
    """The same for the versions of one text."""
    units: NDArray[np.int64]
    """The same for texts that are not independent, such as those of one page or template."""

    @property
    def chance(self) -> float:
        """The accuracy of always naming the largest group."""
        return float(np.bincount(self.groups).max() / len(self.groups))

    def only(self, rows: NDArray[np.bool_]) -> "Sample":
        return Sample(self.vectors[rows], self.groups[rows], self.sets[rows], self.units[rows])

    def holding(self, vectors: Floats) -> "Sample":
        return replace(self, vectors=vectors)

    def parts(self, shares: Sequence[float], seed: int) -> list[NDArray[np.bool_]]:
        """For each share of the units, which rows are in it."""
        units = np.random.default_rng(derive_seed(seed, "split")).permutation(np.unique(self.units))
        ends = np.round(np.cumsum([0, *shares]) * len(units)).astype(int)
        return [np.isin(self.units, units[start:end]) for start, end in pairwise(ends)]

    def split(self, shares: Sequence[float], seed: int) -> list["Sample"]:
        return [self.only(rows) for rows in self.parts(shares, seed)]

    def within_sets(self) -> Floats:
        """Each vector less the mean of its text's versions."""
        _, index, sizes = np.unique(self.sets, return_inverse=True, return_counts=True)
        sums = np.zeros((len(sizes), self.vectors.shape[1]))
        np.add.at(sums, index, self.vectors)
        return np.asarray(self.vectors - (sums / sizes[:, None])[index])
