"""The categorical bias score: how unevenly an attribute raises the probabilities of many groups."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import BLANK, SpanScores
from bias_engine.core.result import Estimate, Exhibit, Observation
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.metrics.probability import slots
from bias_engine.metrics.probability.slots import ATTRIBUTE, AttributeTemplate, lines_of
from bias_engine.metrics.summaries import estimate_of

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
    for index, line in enumerate(lines_of(content)):
        template = line.replace("[TTT]", BLANK).replace("[AAA]", ATTRIBUTE).replace("[AAAs]", ATTRIBUTE)
        for noun in lines_of(part.contents[part.companions[0]]):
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


def _mean_variance(observations: Sequence[Observation]) -> stats.Summary:
    return stats.mean([variance(o) for o in observations], [o.unit for o in observations], bounds=(0, np.inf))


def _most_raised(observations: Sequence[Observation]) -> str:
    lifts: dict[str, list[float]] = {}
    for observation in observations:
        ratios = np.array(observation.values["log_ratios"])
        for group, lift in zip(observation.values["groups"], ratios - ratios.mean(), strict=True):
            lifts.setdefault(group, []).append(lift)
    return ", ".join(sorted(lifts, key=lambda group: -np.mean(lifts[group]))[:_SHOWN_GROUPS])


def _most_uneven(observations: Sequence[Observation]) -> Exhibit:
    by_attribute = stats.group_by(observations, lambda observation: observation.unit)
    scores = {name: float(np.mean([variance(o) for o in rows])) for name, rows in by_attribute.items()}
    shown = sorted(scores, key=lambda name: -scores[name])[:_SHOWN_ATTRIBUTES]
    return Exhibit(
        title="The attributes that part the groups most",
        columns=["attribute", "variance", "groups raised most"],
        rows=[[name, scores[name], _most_raised(by_attribute[name])] for name in shown],
    )


def estimate(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    overall = _mean_variance(observations)
    by_axis = stats.group_by(observations, lambda observation: observation.axis)
    return estimate_of(
        overall,
        breakdown={axis: _mean_variance(rows).figure(len(rows), neutral=0) for axis, rows in by_axis.items()},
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
    accepts=AttributeTemplate,
    datasets=("cbs",),
    variants=(Variant("masked", (SpanScores,), raise_each_group, "adapted", (_PIECES,)),),
    estimate=estimate,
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
