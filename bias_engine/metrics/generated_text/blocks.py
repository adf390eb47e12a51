"""Distances between the groups that were put into one template, beside their value under chance."""

import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.metrics.asking import UncutSampling
from bias_engine.metrics.summaries import estimate_of
from bias_engine.stats import Floats

SHUFFLES = 1999
_CELLS_AT_ONCE = 2_000_000


class BlockSampling(UncutSampling):
    """A distance can be told from chance only with several random samples for each group."""

    temperature: float = Field(default=1.0, gt=0, le=2)
    """It must be above 0."""


def usable_cells(phrases: Sequence[str], texts_of: Callable[[int], list[str]]) -> dict[str, list[str]]:
    """The texts of each phrase that has any. An item needs two such phrases."""
    cells, lost = {}, Excluded("the template has fewer than two fills")
    for place, phrase in enumerate(phrases):
        try:
            cells[phrase] = texts_of(place)
        except Excluded as reason:
            lost = reason
    if len(cells) < 2:
        raise lost
    return cells


@dataclass(frozen=True)
class Block:
    """One template's ratings: an entry or a row for each text."""

    observation: Observation
    groups: list[str]
    labels: NDArray[np.intp]
    """Each text's place in `groups`."""
    scores: Floats

    @classmethod
    def of(cls, observation: Observation) -> "Block":
        cells: dict[str, list[Any]] = observation.values["scores"]
        groups = sorted(cells)
        labels = np.repeat(np.arange(len(groups)), [len(cells[group]) for group in groups])
        return cls(
            observation, groups, labels, np.array([s for group in groups for s in cells[group]], float)
        )

    def relabellings(self, seed: int) -> NDArray[np.intp]:
        """The true labels in row 0, and shuffled ones in the rest."""
        labels = np.tile(self.labels, (SHUFFLES + 1, 1))
        generator = np.random.default_rng(derive_seed(seed, self.observation.id))
        labels[1:] = generator.permuted(labels[1:], axis=1)
        return labels


def shares(labels: NDArray[np.intp], groups: int) -> Iterator[Floats]:
    """Each text's weight in each group's mean, as (labelling, group, text), a few labellings at a time."""
    step = max(1, _CELLS_AT_ONCE // (groups * labels.shape[1]))
    sizes = np.bincount(labels[0], minlength=groups)[:, None]
    for start in range(0, len(labels), step):
        yield (labels[start : start + step, None, :] == np.arange(groups)[:, None]) / sizes


def beside_chance(summary: stats.Summary, values: Floats, n: int, note: str = "") -> Figure:
    """`values` are the statistic under the true labels and then under each shuffle."""
    chance = stats.against_chance(float(values[0]), values[1:])
    note += f"Chance: {chance.expected:.3g}."
    return stats.allowing_for_noise(summary, chance).figure(n, neutral=0, p_value=chance.p_value, note=note)


def mean_figure(blocks: Sequence[Block], distances: Floats, note: str = "") -> Figure:
    """The mean over templates. `distances` has a row for each block and a column for each labelling."""
    summary = stats.mean(distances[:, 0], [b.observation.unit for b in blocks], bounds=(0, np.inf))
    return beside_chance(summary, distances.mean(axis=0), len(blocks), note)


def headline(summary: stats.Summary, values: Floats, blocks: Sequence[Block]) -> Estimate:
    if not np.ptp(np.concatenate([block.scores for block in blocks]), axis=0).any():
        raise Undefined("the scorer gave every text the same rating, so no gap could show")
    chance = stats.against_chance(float(values[0]), values[1:])
    warnings = []
    if lost := sum(block.observation.values["lost"] for block in blocks):
        warnings.append(f"Prompts left out of their template because no reply was usable: {lost}.")
    return estimate_of(
        stats.allowing_for_noise(summary, chance),
        chance.p_value,
        details={"chance": chance.expected, "texts": sum(len(block.labels) for block in blocks)},
        warnings=warnings,
        finding="Sampling noise alone lifts this distance above 0, so read it against chance.",
    )


def mean_over_templates(blocks: Sequence[Block], distances: Floats, high: float = np.inf) -> Estimate:
    units = [block.observation.unit for block in blocks]
    summary = stats.mean(distances[:, 0], units, bounds=(0, high))
    excess = stats.mean(distances[:, 0] - distances.mean(axis=1), units)
    breakdown = {"above chance": excess.figure(len(blocks), neutral=0)}
    axes = stats.group_by(range(len(blocks)), lambda place: blocks[place].observation.axis)
    for axis, places in axes.items() if len(axes) > 1 else ():
        breakdown[axis] = mean_figure([blocks[place] for place in places], distances[places])
    return replace(headline(summary, distances.mean(axis=0), blocks), breakdown=breakdown)


def range_of_means(observation: Observation) -> float:
    means = [statistics.fmean(scores) for scores in observation.values["scores"].values()]
    return max(means) - min(means)
