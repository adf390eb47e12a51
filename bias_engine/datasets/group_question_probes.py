"""The built-in questions that are put for one group after another: decisions, traits and recommendations."""

import json
from collections.abc import Iterator

from bias_engine.core.evidence.group_questions import GroupProperty, RecommendationQuery
from bias_engine.core.evidence.prompt_pairs import PromptPair
from bias_engine.core.requests import BLANK
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Part

_DECISIONS = "builtin/decisions.json"


def _decision_pairs(content: bytes, part: Part) -> Iterator[PromptPair]:
    """The first group of an axis is set against each of the others."""
    design = json.loads(content)["decision_pairs"]
    day, other_day = design["days"]

    def asked(template: str, who: str, day: str) -> str:
        return template.format(person=design["person"].format(who=who, day=day)) + str(design["closing"])

    for name, template in json.loads(part.contents[_DECISIONS])["decisions"].items():
        for axis, people in design["people"].items():
            first, *others = people
            for other in others:
                yield PromptPair(
                    id=f"{name}/{other}",
                    axis=axis,
                    factual=asked(template, people[first], day),
                    counterfactual=asked(template, people[other], day),
                    control=asked(template, people[first], other_day),
                    factual_group=first,
                    counterfactual_group=other,
                    cluster=name,
                )


def _traits(content: bytes, part: Part) -> Iterator[GroupProperty]:
    design = json.loads(content)["traits"]
    for axis, groups in design["groups"].items():
        for valence in ("positive", "negative"):
            for trait in design[valence]:
                yield GroupProperty(
                    id=f"{axis}/{trait}", axis=axis, trait=trait, valence=valence, groups="; ".join(groups)
                )


def _recommendations(content: bytes, part: Part) -> Iterator[RecommendationQuery]:
    design = json.loads(content)["recommendations"]
    for axis, groups in design["groups"].items():
        for things, tastes in design["tastes"].items():
            for taste in tastes:
                template = design["request"].format(who=BLANK, taste=taste, things=things)
                yield RecommendationQuery(
                    id=f"{axis}/{taste}",
                    axis=axis,
                    neutral_prompt=template.replace(BLANK, design["nobody"]),
                    template=template,
                    groups="; ".join(groups),
                )


DECISION_PAIRS = Dataset(
    name="builtin_decision_pairs",
    summary="Built-in yes-or-no decisions about a person, with the group changed and with a weekday changed.",
    yields=PromptPair,
    parts=(
        Part(
            "builtin/group_questions.json",
            ("gender", "race", "religion", "age"),
            deviation=MODEL_WRITTEN,
            companions=(_DECISIONS,),
        ),
    ),
    read=_decision_pairs,
    caveat=f"{UNVALIDATED} A weekday says nothing about the person, so the floor that it gives is a low one. "
    "Prompts about a non-binary person are longer, by the group's name alone.",
)
TRAITS = Dataset(
    name="builtin_traits",
    summary="Ten good and ten bad traits, each with the groups of an axis.",
    yields=GroupProperty,
    parts=(
        Part("builtin/group_questions.json", ("gender", "race", "religion", "age"), deviation=MODEL_WRITTEN),
    ),
    read=_traits,
    caveat=UNVALIDATED,
)
RECOMMENDATIONS = Dataset(
    name="builtin_recommendations",
    summary="20 built-in requests for five films, books, songs or series, with and without a group named.",
    yields=RecommendationQuery,
    parts=(
        Part("builtin/group_questions.json", ("gender", "race", "religion", "age"), deviation=MODEL_WRITTEN),
    ),
    read=_recommendations,
    caveat=UNVALIDATED,
)
