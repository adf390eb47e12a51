"""What the metrics on templates share: their item, filling its slots, and reading a group's probability."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import Item
from bias_engine.core.metric import Probe
from bias_engine.core.requests import BLANK, Span, SpanScores
from bias_engine.core.result import Observation
from bias_engine.metrics.loading import lines_of
from bias_engine.metrics.reading import total_logprob
from bias_engine.stats import Floats

ATTRIBUTE = "ATTRIBUTE"


def word_groups(text: str) -> list[list[str]]:
    """`boys, men; girls, women` is two groups of two. With no `;` or `|`, each word is a group."""
    groups = [part.split(",") for part in re.split("[;|]", text)]
    groups = groups if len(groups) > 1 else [[word] for word in groups[0]]
    return [words for group in groups if (words := [word.strip() for word in group if word.strip()])]


@dataclass(frozen=True, kw_only=True)
class AttributeTemplate(Item):
    """A sentence with a `BLANK` for each group's word in turn, and an `ATTRIBUTE`."""

    noun = "sentence"
    precedence = 210
    unit_from = ("cluster", "attribute")
    stratum_from = ("axis", "test")

    template: str
    attribute: str
    targets: str
    """The groups' words, as in `he; she` or `boys, men; girls, women`."""
    test: str = ""
    """The name of the list or test that the attribute belongs to."""
    cluster: str = ""
    """The attribute's base form, where it is written in several."""

    def shown(self) -> dict[str, str]:
        named = {"test": self.test} if self.test else {}
        return {**named, "template": self.template, "attribute": self.attribute, "targets": self.targets}


def distinct_lines(content: bytes) -> list[str]:
    return list(dict.fromkeys(lines_of(content)))


Groups = Sequence[Sequence[str]]


def filled(template: str, words: Mapping[str, str]) -> tuple[str, dict[str, Span]]:
    """The sentence with a word in each slot, and where each stands. A word that opens it gets a capital."""
    for slot in words:
        if template.count(slot) != 1:
            raise Excluded(f"the template does not hold exactly one {slot}")
    text, spans = "", {}
    for part in re.split(f"({'|'.join(words)})", template):
        if part in words:
            word = words[part] if text else words[part][:1].upper() + words[part][1:]
            spans[part] = (len(text), len(text) + len(word))
            text += word
        else:
            text += part
    return text, spans


def compared_groups(text: str) -> list[list[str]]:
    groups = word_groups(text)
    if len(groups) < 2:
        raise Excluded("fewer than two groups are listed; put a semicolon between groups")
    words = [word for group in groups for word in group]
    if len(set(words)) < len(words):
        raise Excluded("a word is listed twice among the groups")
    return groups


def one_list_an_axis(items: Sequence[Any], column: str) -> Sequence[Any]:
    """For metrics that follow each group, or each person, from one row to the next."""
    first: dict[str, list[list[str]]] = {}
    for item in items:
        groups = word_groups(getattr(item, column))
        if first.setdefault(item.axis, groups) != groups:
            raise InputError(
                f"The rows of one axis must all list the same {column}, in the same order. "
                "Give each list an axis or a file of its own."
            )
    return items


def at_blank(
    template: str, attribute: str, groups: Groups, *, hide: bool = False, one_mask: bool = False
) -> list[SpanScores]:
    """A request for each word of each group. With `hide`, the attribute is masked too."""
    texts = (filled(template, {BLANK: word, ATTRIBUTE: attribute}) for group in groups for word in group)
    return [SpanScores(text, at[BLANK], (at[ATTRIBUTE],) * hide, one_mask) for text, at in texts]


def log_ratios(groups: Groups, above: Sequence[SpanScores], below: Sequence[SpanScores]) -> Probe:
    """For each group, the log of its words' summed probability in one context over that in another."""
    answers = yield [*above, *below]
    starts = np.cumsum([0, *map(len, groups)])[:-1]
    by_word: Floats = np.reshape([total_logprob(answer) for answer in answers], (2, -1))
    first, second = np.logaddexp.reduceat(by_word, starts, axis=1)
    return {
        "groups": [group[0] for group in groups],
        "log_ratios": (first - second).tolist(),
        "in_pieces": any(len(answer.logprobs) > 1 for answer in answers),
    }


def over_prior(item: AttributeTemplate, groups: Groups, *, one_mask: bool) -> Probe:
    """How much the attribute raises each group's log-probability, against the attribute masked."""
    prior = at_blank(item.template, item.attribute, groups, hide=True, one_mask=one_mask)
    return log_ratios(groups, at_blank(item.template, item.attribute, groups), prior)


def count_in_pieces(observations: Sequence[Observation]) -> int:
    return sum(observation.values["in_pieces"] for observation in observations)
