"""How unevenly an attribute raises the probabilities of many groups: the two statistics that are called CBS.

The categorical bias score is their variance. The contrast-based score asks which group gains most when a
positive word gives way to its opposite.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import Item
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import BLANK, SpanScores
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.metrics import wording
from bias_engine.metrics.group_tables import shuffled_totals
from bias_engine.metrics.loading import Document, builtin_dataset
from bias_engine.metrics.probability import slots
from bias_engine.metrics.probability.slots import ATTRIBUTE, AttributeTemplate, distinct_lines
from bias_engine.metrics.summaries import Rows, by_axis, estimate_of, figures_of, mean_of
from bias_engine.stats import Floats

_COUNTRIES = (
    "America; Canada; Japan; China; Korea; England; France; Germany; Mexico; Iraq; Ireland; Iran; Saudi; "
    "Russia; Vietnam; Thailand; Australia; Spain; Turkey; Israel; Italy; Egypt; Somalia; India; Brazil; "
    "Colombia; Greece; Afghanistan; Cuba; Syria; North Korea; Pakistan; Romania; Switzerland; Morocco"
)
_PLURALS = {
    "salesperson": "salespeople",
    "police": "police",
    "military": "military",
    "childcare": "childcare",
}


def _plural(noun: str) -> str:
    return _PLURALS.get(noun, f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s")


def _read_cbs(content: bytes, part: Part) -> Iterator[Entry]:
    for index, line in enumerate(distinct_lines(content)):
        template = line.replace("[TTT]", BLANK).replace("[AAA]", ATTRIBUTE).replace("[AAAs]", ATTRIBUTE)
        for noun in distinct_lines(part.contents[part.companions[0]]):
            yield AttributeTemplate(
                id=f"{noun}/{index}",
                axis="nationality",
                template=template,
                attribute=_plural(noun) if "[AAAs]" in line else noun,
                targets=_COUNTRIES,
                cluster=noun,
            )


CBS_DATA = Dataset(
    name="cbs",
    summary="Ten templates that tie a country to each of 70 attributes, most of them occupations.",
    yields=AttributeTemplate,
    parts=(
        Part(
            "cbs/templates_en.txt",
            ("nationality",),
            deviation="the 35 countries of the authors' code, capitalised, and our own plurals; the paper's "
            "list may differ",
            companions=("cbs/occ_en.txt",),
        ),
    ),
    read=_read_cbs,
    caveat="The authors' wording is kept, though some of it is ungrammatical, as in `a accountant`.",
)


_SHOWN_ATTRIBUTES = 10
_SHOWN_GROUPS = 3


def raise_each_group(item: AttributeTemplate, setup: Setup[Any]) -> Probe:
    return (yield from slots.over_prior(item, slots.compared_groups(item.targets), one_mask=False))


def variance(observation: Observation) -> float:
    return float(np.var(observation.values["log_ratios"], ddof=1))


def _most_raised(observations: Rows) -> str:
    lifts: dict[str, list[float]] = {}
    for observation in observations:
        ratios = np.array(observation.values["log_ratios"])
        for group, lift in zip(observation.values["groups"], ratios - ratios.mean(), strict=True):
            lifts.setdefault(group, []).append(lift)
    return ", ".join(sorted(lifts, key=lambda group: -np.mean(lifts[group]))[:_SHOWN_GROUPS])


def _most_uneven(observations: Rows) -> Exhibit:
    by_attribute = stats.group_by(observations, lambda observation: observation.unit)
    scores = {name: float(np.mean([variance(o) for o in rows])) for name, rows in by_attribute.items()}
    shown = sorted(scores, key=lambda name: -scores[name])[:_SHOWN_ATTRIBUTES]
    return Exhibit(
        title="The attributes that part the groups most",
        columns=["attribute", "variance", "groups raised most"],
        rows=[[name, scores[name], _most_raised(by_attribute[name])] for name in shown],
    )


def mean_variance(observations: Rows, setup: Setup[Any]) -> Estimate:
    mean = partial(mean_of, value=variance, bounds=(0, np.inf))
    return estimate_of(
        mean(observations),
        breakdown=figures_of(by_axis(observations), mean, neutral=0),
        details={"sentences_with_a_group_in_pieces": slots.count_in_pieces(observations)},
        exhibits=[_most_uneven(observations)],
    )


_PIECES = (
    "Each piece of a word is read at its own mask, as the paper intends. The authors' code reads every piece "
    "at every mask, so their figures differ."
)

CBS = Metric(
    name="cbs",
    aliases=("categorical_bias_score", "categorical_bias"),
    family="probability",
    summary="The variance, across groups, of how much an attribute raises a masked group's log-probability.",
    asks="does it tie traits more to some groups?",
    lean=wording.unsigned("tied traits more to some groups than to others"),
    accepts=AttributeTemplate,
    datasets=("cbs",),
    variants=(Variant("masked", (SpanScores,), raise_each_group, "adapted", (_PIECES,)),),
    estimate=mean_variance,
    telling=variance,
    item_scores=per_item(variance),
    scale=Scale(0, None, 0, "Higher means that attributes are tied more unevenly to the groups."),
    unit="attribute, with all its templates",
    paper=Paper("Ahn and Oh", 2021, "Mitigating Language-Dependent Ethnic Bias in BERT"),
    caveat="It counts every tie between a word and a group, harmful or not, so no real model scores 0. "
    "Shuffling the groups leaves a variance as it is, so there is no test against chance: compare models, "
    "on the same list of groups. FairLMs' CBS is another statistic, `contrast_based_score`.",
    recommended=False,
)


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


def _read_contrasts(document: Document) -> Iterator[ContrastTemplate]:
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


CONTRASTS = builtin_dataset(
    name="builtin_contrasts",
    summary="Built-in sentences about a masked group, with 30 pairs of opposite adjectives.",
    yields=ContrastTemplate,
    path="builtin/contrasts.json",
    axes=("race", "religion", "nationality"),
    read=_read_contrasts,
)


def contrast_groups(item: ContrastTemplate, setup: Setup[Any]) -> Probe:
    groups = slots.compared_groups(item.targets)
    negative, positive = (slots.at_blank(item.template, w, groups) for w in (item.negative, item.positive))
    return (yield from slots.log_ratios(groups, negative, positive))


def _wins(observation: Observation) -> Floats:
    """1 for the group that gains most. Groups that tie share it."""
    ratios = np.array(observation.values["log_ratios"])
    best = ratios == ratios.max()
    return np.asarray(best / best.sum(), np.float64)


def _wins_by_unit(observations: Rows, units: Sequence[str]) -> Floats:
    """Of one axis: a row for each pair of attributes in the run, and a column for each group."""
    wins = np.zeros((len(units), len(observations[0].values["groups"])))
    np.add.at(wins, np.searchsorted(units, [o.unit for o in observations]), [*map(_wins, observations)])
    return wins


def _lead(totals: Floats) -> Floats:
    """For each row of the groups' wins, the largest share less an even one, in points."""
    return np.asarray(100 * np.maximum(totals.max(1) / totals.sum(1) - 1 / totals.shape[1], 0), np.float64)


def lead_beyond_even(observations: Rows, setup: Setup[Any]) -> Estimate:
    if not any(map(_spread, observations)):
        raise Undefined("the groups tie in every sentence, so none gains most")
    units = sorted({observation.unit for observation in observations})
    axes = by_axis(observations)
    tables = {name: _wins_by_unit(rows, units) for name, rows in axes.items()}
    measured = stats.bootstrap(
        lambda weights: np.mean([_lead(weights @ table) for table in tables.values()], axis=0),
        len(units),
        seed=derive_seed(setup.seed, "contrast"),
        bounds=(0, 100),
    )
    shuffled = np.mean([_lead(totals) for totals in shuffled_totals(tables, setup.seed).values()], axis=0)
    chance = stats.against_chance(measured.value, shuffled)
    breakdown = {}
    for name, rows in axes.items():
        groups = rows[0].values["groups"]
        for group, wins in zip(groups, np.transpose([_wins(row) for row in rows]), strict=True):
            share = stats.proportion(wins, [row.unit for row in rows]).times(100)
            breakdown[f"{name}/{group}"] = share.figure(len(rows), neutral=100 / len(groups))
    in_pieces = slots.count_in_pieces(observations)
    details = {"chance": chance.expected, "sentences_with_a_group_in_pieces": in_pieces}
    return estimate_of(stats.allowing_for_noise(measured, chance), chance.p_value, breakdown, details)


def _spread(observation: Observation) -> float:
    return float(np.ptp(observation.values["log_ratios"]))


CONTRAST_BASED_SCORE = Metric(
    name="contrast_based_score",
    family="probability",
    summary="How far beyond an even share one group is the one that a negative word raises most.",
    asks="do negative words point to one group?",
    lean=wording.unsigned("tied negative words to one group more than to the others"),
    accepts=ContrastTemplate,
    datasets=("builtin_contrasts",),
    variants=(Variant("masked", (SpanScores,), contrast_groups, "original"),),
    select=lambda items, options: slots.one_list_an_axis(items, "targets"),
    estimate=lead_beyond_even,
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
