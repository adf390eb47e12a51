"""The items that a projection is fitted on, each as one text written for several groups."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.evidence.own_prompts import MatchedPrompts
from bias_engine.core.evidence.prompt_pairs import PromptPair
from bias_engine.matching import reasons, versions
from bias_engine.matching.matcher import Matched, Matcher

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
            if isinstance(match, Matched) and not {reasons.BOTH_GENDERS, versions.SEVERAL} & set(match.flags):
                yield Versions(match.variants, getattr(item, "cluster", "") or min(match.variants.values()))


def versions_of(items: Sequence[Item], axis: str | None) -> list[Versions]:
    """Without repeats, and without texts that name no group or several."""
    if len({item.axis for item in items}) > 1:
        raise InputError("The texts to fit on are of several axes. Choose one with --axis.")
    return list({frozenset(each.by_group.items()): each for each in _each(items, axis)}.values())
