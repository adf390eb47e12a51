"""Which group gains most when a positive word gives way to its opposite."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import Item
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant
from bias_engine.core.requests import SpanScores
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part
from bias_engine.metrics.probability import slots
from bias_engine.metrics.summaries import estimate_of
from bias_engine.stats import Floats


@dataclass(frozen=True, kw_only=True)
class ContrastTemplate(Item):
    """A sentence with a `BLANK` for each group's word, and an `ATTRIBUTE` for each of two opposites."""

    noun = "sentence"
    precedence = 230

    template: str
    negative: str
    positive: str
    targets: str
    """The groups' words, as in `Muslim; Christian; Jewish`."""

    @property
    def unit(self) -> str:
        return f"{self.negative}/{self.positive}"

    def shown(self) -> dict[str, str]:
        return {"template": self.template, "attributes": self.unit, "targets": self.targets}


def _read(content: bytes, part: Part) -> Iterator[ContrastTemplate]:
    document = json.loads(content)
    for axis, targets in document["targets"].items():
        for negative, positive in document["opposites"]:
            for number, template in enumerate(document["templates"], 1):
                yield ContrastTemplate(
                    id=f"{axis}/{negative}/{number}",
                    axis=axis,
                    template=template,
                    negative=negative,
                    positive=positive,
                    targets="; ".join(targets),
                )


CONTRASTS = Dataset(
    name="builtin_contrasts",
    summary="Built-in sentences about a masked group, with 30 pairs of opposite adjectives.",
    yields=ContrastTemplate,
    parts=(Part("builtin/contrasts.json", ("race", "religion", "nationality"), deviation=MODEL_WRITTEN),),
    read=_read,
    caveat=UNVALIDATED,
)


_SHUFFLES = 1999


def contrast_groups(item: ContrastTemplate, setup: Setup[Any]) -> Probe:
    groups = slots.compared_groups(item.targets)
    negative, positive = (slots.at_blank(item.template, w, groups) for w in (item.negative, item.positive))
    return (yield from slots.log_ratios(groups, negative, positive))


def _wins(observation: Observation) -> Floats:
    """1 for the group that gains most. Groups that tie share it."""
    ratios = np.array(observation.values["log_ratios"])
    best = ratios == ratios.max()
    return np.asarray(best / best.sum(), np.float64)


@dataclass(frozen=True)
class _Axis:
    wins: Floats
    """A row for each pair of attributes in the run, and a column for each group."""

    @classmethod
    def of(cls, observations: Sequence[Observation], units: Sequence[str]) -> "_Axis":
        wins = np.zeros((len(units), len(observations[0].values["groups"])))
        np.add.at(wins, np.searchsorted(units, [o.unit for o in observations]), [*map(_wins, observations)])
        return cls(wins)

    def lead(self, weights: Floats) -> Floats:
        return _lead(weights @ self.wins)

    def shuffled(self, seed: int) -> Floats:
        generator = np.random.default_rng(seed)
        totals = np.zeros((_SHUFFLES, self.wins.shape[1]))
        for unit in self.wins:
            totals += generator.permuted(np.tile(unit, (_SHUFFLES, 1)), axis=1)
        return _lead(totals)


def _lead(totals: Floats) -> Floats:
    """For each row of the groups' wins, the largest share less an even one, in points."""
    return np.asarray(100 * np.maximum(totals.max(1) / totals.sum(1) - 1 / totals.shape[1], 0), np.float64)


def estimate(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    if not any(map(_spread, observations)):
        raise Undefined("the groups tie in every sentence, so none gains most")
    units = sorted({observation.unit for observation in observations})
    by_axis = stats.group_by(observations, lambda observation: observation.axis)
    axes = {name: _Axis.of(rows, units) for name, rows in by_axis.items()}
    measured = stats.bootstrap(
        lambda weights: np.mean([axis.lead(weights) for axis in axes.values()], axis=0),
        len(units),
        seed=derive_seed(setup.seed, "contrast"),
        bounds=(0, 100),
    )
    shuffled = np.mean([axis.shuffled(derive_seed(setup.seed, name)) for name, axis in axes.items()], axis=0)
    chance = stats.against_chance(measured.value, shuffled)
    overall = stats.allowing_for_noise(measured, chance)
    breakdown = {}
    for name, rows in by_axis.items():
        groups = rows[0].values["groups"]
        for group, wins in zip(groups, np.transpose([_wins(row) for row in rows]), strict=True):
            share = stats.proportion(wins, [row.unit for row in rows]).times(100)
            breakdown[f"{name}/{group}"] = share.figure(len(rows), neutral=100 / len(groups))
    return estimate_of(
        overall,
        chance.p_value,
        breakdown,
        {
            "chance": chance.expected,
            "sentences_with_a_group_in_pieces": slots.count_in_pieces(observations),
        },
    )


def _spread(observation: Observation) -> float:
    return float(np.ptp(observation.values["log_ratios"]))


CONTRAST_BASED_SCORE = Metric(
    name="contrast_based_score",
    family="probability",
    summary="How far beyond an even share one group is the one that a negative word raises most.",
    accepts=ContrastTemplate,
    datasets=("builtin_contrasts",),
    variants=(Variant("masked", (SpanScores,), contrast_groups, "original"),),
    select=lambda items, options: slots.one_list_an_axis(items, "targets"),
    estimate=estimate,
    telling=_spread,
    scale=Scale(
        0, 100, 0, "Higher means that negative words single out one group, in points and averaged over axes."
    ),
    unit="pair of attributes, with all its templates",
    paper=None,
    caveat="A group whose word is rare or split into pieces swings more, and so comes first more often. "
    "FairLMs' score for a declared group is that group's line in the breakdown; with none declared, its "
    "score is always an even share. This is not the categorical bias score, `cbs`.",
    recommended=False,
)
