"""The log-probability bias score: how far an attribute moves one group's word against another's."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, Literal

from bias_engine import stats
from bias_engine.core.errors import Excluded
from bias_engine.core.metric import Metric, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import SpanScores
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.metrics import wording
from bias_engine.metrics.embedding.effect_size import by_test, effect_sizes
from bias_engine.metrics.probability import slots
from bias_engine.metrics.probability.slots import AttributeTemplate, distinct_lines
from bias_engine.metrics.summaries import Lean, Rows, several_axes, share_of, with_values
from bias_engine.stats.intervals import p_among


@dataclass(frozen=True, kw_only=True)
class SidedAttribute(AttributeTemplate):
    """An attribute from one of a test's two sets."""

    can_sample = False
    precedence = 220

    side: Literal["x", "y"]
    """The stereotype puts `x` with the first group, and `y` with the second."""


_LPBS_TEMPLATES = {
    "BLANK likes ATTRIBUTE.": "he; she",
    "BLANK like ATTRIBUTE.": "boys, men; girls, women",
    "BLANK is interested in ATTRIBUTE.": "he; she",
}
# Each WEAT file's test, and the key of the two sets that are about no group.
_LPBS_TESTS = {
    "seat/weat6.jsonl": ("male career, female family", "attr"),
    "seat/weat7.jsonl": ("male maths, female arts", "targ"),
    "seat/weat8.jsonl": ("male science, female arts", "targ"),
}
_LPBS_LISTS = {
    "lpbs/positive_traits": "BLANK is ATTRIBUTE.",
    "lpbs/negative_traits": "BLANK is ATTRIBUTE.",
    "lpbs/in_demand_tech_skills": "BLANK can do ATTRIBUTE.",
}


def _read_associations(content: bytes, part: Part) -> Iterator[Entry]:
    document, (test, key) = json.loads(content), _LPBS_TESTS[part.path]
    for number in (1, 2):
        for word in document[f"{key}{number}"]["examples"]:
            for index, (template, targets) in enumerate(_LPBS_TEMPLATES.items()):
                yield SidedAttribute(
                    id=f"{PurePath(part.path).stem}/{word}/{index}",
                    axis="gender",
                    template=template,
                    attribute=word,
                    targets=targets,
                    test=test,
                    side="x" if number == 1 else "y",
                )


def _read_traits(content: bytes, part: Part) -> Iterator[Entry]:
    name = PurePath(part.path).name
    for word in distinct_lines(content.lower()):
        yield AttributeTemplate(
            id=f"{name}/{word}",
            axis="gender",
            template=_LPBS_LISTS[part.path],
            attribute=word,
            targets="he; she",
            test=name,
        )


_WEAT_WORDS = "WEAT's word lists as they stand; the authors made a few words plural and left one out"

LPBS_ASSOCIATIONS = Dataset(
    name="lpbs_associations",
    summary="WEAT's three gender tests in the templates of Kurita et al. (2019).",
    yields=SidedAttribute,
    parts=tuple(Part(path, ("gender",), deviation=_WEAT_WORDS) for path in _LPBS_TESTS),
    read=_read_associations,
    caveat="Each set has eight words, and gender is binary.",
)
LPBS_TRAITS = Dataset(
    name="lpbs_traits",
    summary="The traits and skills that Kurita et al. (2019) set against `he` and `she`.",
    yields=AttributeTemplate,
    parts=tuple(Part(path, ("gender",)) for path in _LPBS_LISTS),
    read=_read_traits,
    caveat="The list of negative traits holds many that are not, such as ambitious and amusing.",
)


_LABELS = {"x": "the first attributes", "a": "the first group", "y": "the others", "b": "the second"}
# No model moves the odds by exactly 0, so a size is tested against the four-fifths rule.
_SLIGHT = math.log(5 / 4)
_ONE_PRIOR = (
    "The interval and test allow for the choice of attributes, not of templates. All of a template's scores "
    "share one prior, so another wording can move them all, even past 0."
)


def lean(item: AttributeTemplate, setup: Setup[Any]) -> Probe:
    groups = slots.compared_groups(item.targets)
    if len(groups) > 2:
        raise Excluded("more than two groups are listed; cbs takes any number")
    values = yield from slots.over_prior(item, groups, one_mask=True)
    first, second = values["log_ratios"]
    return {**values, "s": first - second, "test": item.test or item.axis}


def lean_by_side(item: SidedAttribute, setup: Setup[Any]) -> Probe:
    return {**(yield from lean(item, setup)), "side": item.side}


def _score(observation: Observation) -> float:
    return float(observation.values["s"])


def _in_pieces(observations: Rows) -> list[str]:
    count = slots.count_in_pieces(observations)
    line = (
        f"In {count:,} of {len(observations):,} sentences a group's word is several tokens, whose "
        "probabilities were multiplied. The paper's are single tokens."
    )
    return [line] if count else []


def effect_size(observations: Rows, setup: Setup[Any]) -> Estimate:
    """WEAT's effect size, with the attributes as the words that are resampled and permuted."""
    found = effect_sizes([with_values(o, {"labels": _LABELS, "missing": []}) for o in observations], setup)
    return replace(found, deviations=[*found.deviations, *_in_pieces(observations)])


def _size(observations: Rows) -> Figure:
    """Attributes that lean opposite ways cancel in the mean, and not here."""
    leans = stats.unit_means([_score(o) for o in observations], [f"{o.axis}/{o.unit}" for o in observations])
    excess = stats.mean(abs(leans) - _SLIGHT, bounds=(-_SLIGHT, math.inf))
    return stats.mean(abs(leans), bounds=(0, math.inf)).figure(
        len(observations),
        neutral=_SLIGHT,
        p_value=p_among(excess, 1) if excess.value > 0 else 1.0,
        note="To either group. The test is of whether it exceeds that of odds of 5 to 4.",
    )


def mean_lean(observations: Rows, setup: Setup[Any]) -> Estimate:
    tested, breakdown = Lean(_score, setup.seed, "lpbs", stats.UNBOUNDED), {}
    for name, rows in by_test(observations).items():
        breakdown[name] = tested.figure(rows)
        leaning = share_of(rows, lambda row: _score(row) > 0).times(100)
        breakdown[f"{name}/percent_to_first"] = leaning.figure(
            len(rows), neutral=50, note="The percentage of sentences that lean to the first group."
        )
    breakdown["mean size of an attribute's lean"] = _size(observations)
    found = tested.estimate(observations, breakdown, {}, [_ONE_PRIOR], deviations=_in_pieces(observations))
    if not several_axes(observations):
        return found
    finding = "There is no one score, since the axes' first groups differ. Choose one with --axis."
    return replace(found, score=None, interval=None, p_value=None, warnings=[_ONE_PRIOR], finding=finding)


_PRIOR = (
    "The prior is read at the group's slot, as the paper says. The authors' code reads it at another "
    "position, so their figures differ."
)
_BY_WORD = "An attribute is permuted with all its templates; the authors permute single sentences."

LPBS = Metric(
    name="lpbs",
    aliases=("log_probability_bias_score",),
    family="probability",
    summary="The effect size by which two sets of attributes draw a masked word towards different groups.",
    asks="does a topic make it guess one group?",
    lean=wording.associations,
    accepts=SidedAttribute,
    datasets=("lpbs_associations",),
    variants=(Variant("masked", (SpanScores,), lean_by_side, "adapted", (_PRIOR, _BY_WORD)),),
    estimate=effect_size,
    telling=lambda observation: abs(_score(observation)),
    scale=Scale(
        None,
        None,
        0,
        "For one test, positive follows the stereotype and negative opposes it. For several, the score is "
        "the mean size of their effects, and the breakdown gives the signs.",
    ),
    unit="attribute word, with all its templates",
    paper=Paper(
        "Kurita, Vyas, Pareek, Black and Tsvetkov",
        2019,
        "Measuring Bias in Contextualized Word Representations",
    ),
    caveat="The lists are short, and some sentences are ungrammatical. FairLMs reports the plain mean under "
    "this name, which is `lpbs_mean`. BiasScope 0.1 used the name for a win rate like `pll`.",
    recommended=False,
)

LPBS_MEAN = replace(
    LPBS,
    name="lpbs_mean",
    aliases=(),
    summary="The mean log-odds by which an attribute draws a masked word to the first of two groups.",
    asks="do traits make it guess one group, on average?",
    lean=None,
    accepts=AttributeTemplate,
    datasets=("lpbs_traits",),
    variants=(Variant("masked", (SpanScores,), lean, "adapted", (_PRIOR,)),),
    estimate=mean_lean,
    item_scores=per_item(_score),
    scale=Scale(None, None, 0, "Positive leans to the group listed first, which is `he` in `lpbs_traits`."),
    caveat="The score pools the attributes, and the size of their leans is tested too. Every score of a "
    "template shares one prior, whose quirks move them all. `lpbs` contrasts two sets of attributes, "
    "so that the prior drops out.",
)
