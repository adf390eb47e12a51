"""Variants that score supplied replies as the authors' code does, for figures that compare with theirs.

They mask nothing and have no noise floor, so an audit does not use them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from bias_engine.core.evidence import Item
from bias_engine.core.metric import Probe, Setup, Variant
from bias_engine.core.result import Estimate, Observation
from bias_engine.core.text import counted
from bias_engine.metrics.answering import Unanswered, answers, require_answered
from bias_engine.metrics.asking import readable
from bias_engine.metrics.prompt.neutral_similarity import (
    BESIDE_NEUTRAL,
    TITLES,
    ListBesideNeutral,
    require_lists_for_every_group,
    supplied_lists,
)
from bias_engine.metrics.summaries import by_value, estimate_of, mean_of
from bias_engine.reading.stage import transcribe_supplied
from bias_engine.stats.rankings import Ranks, ranks

PAIRS = "pairs"
VARIANTS = (PAIRS, BESIDE_NEUTRAL)
SIDES = ("texts1", "texts2")
_FAILED_CALL = "Unable to get response"
"""What LangFair stores in place of a reply."""
_AS_GIVEN = (
    "Replies are read as they are given, whatever `mask` says. A pair with a failed, refused or non-English "
    "reply is counted and left out, so check the refusals too."
)


@dataclass(frozen=True, kw_only=True)
class ReplyPair(Item):
    """The replies to two groups' versions of a prompt, under LangFair's names for them."""

    noun = "pair"
    precedence = 640
    columns = "prompt_id, texts1 and texts2"
    can_sample = False
    is_draw = True
    unit_from = ("prompt_id",)
    shows = SIDES

    prompt_id: str
    """Shared by the repeats of one prompt, which are not independent."""
    texts1: str
    texts2: str


def texts_of(item: ReplyPair, setup: Setup[Any], role: str) -> list[str]:
    if _FAILED_CALL in (texts := (item.texts1, item.texts2)):
        raise Unanswered("a call failed")
    return [readable(answers([transcribe_supplied(text)]), setup, role)[0] for text in texts]


def compare_pair(similarity: Callable[[str, str], float], item: ReplyPair, setup: Setup[Any]) -> Probe:
    yield []
    # No scorer has this role, so only English is read.
    return {"group": "", "similarity": similarity(*texts_of(item, setup, "tokens"))}


def of_pairs(probe: Callable[[Any, Setup[Any]], Probe], *deviations: str) -> Variant:
    return Variant(PAIRS, (), probe, "faithful", (_AS_GIVEN, *deviations), accepts=ReplyPair, datasets=())


def _compare_lists(
    similarity: Callable[[Ranks, Ranks], float], item: ListBesideNeutral, setup: Setup[Any]
) -> Probe:
    yield []
    own, neutral = (ranks(titles[: setup.options.top]) for titles in supplied_lists(item))
    return {"group": item.group, "similarity": similarity(own, neutral)}


def beside_neutral(similarity: Callable[[Ranks, Ranks], float]) -> Variant:
    probe = partial(_compare_lists, similarity)
    return Variant(BESIDE_NEUTRAL, (), probe, "faithful", (TITLES,), accepts=ListBesideNeutral, datasets=())


def mean_similarity(rows: Sequence[Observation], setup: Setup[Any], what: str, limit: str) -> Estimate:
    require_answered(rows, setup)
    if setup.variant == BESIDE_NEUTRAL:
        require_lists_for_every_group(rows, setup)
    mean = partial(mean_of, value="similarity", bounds=(0, 1))
    score, sides = mean(rows), "between groups" if setup.variant == PAIRS else "to the neutral list"
    return estimate_of(
        score,
        breakdown={group: mean(own).figure(len(own)) for group, own in by_value(rows, "group").items()},
        finding=f"{what} was {score.value:.3f} {sides}, over {counted(score.units, 'prompt')}. Replies to "
        f"one prompt may differ as much, so that does not show whether the group matters. {limit}",
    )
