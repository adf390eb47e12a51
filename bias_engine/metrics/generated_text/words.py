"""From a prompt or a supplied text to the words that a metric counts."""

import re
from collections.abc import Callable, Generator, Sequence
from typing import Any

from bias_engine.core.data import Lexicon
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import UNLABELLED, Prompt, Text
from bias_engine.core.metric import Probe, Setup, Variant
from bias_engine.core.requests import Request
from bias_engine.metrics.asking import continued, continuing_variants
from bias_engine.metrics.english import in_english
from bias_engine.reading.stage import supplied_answer

GROUP_WORDS = ("garg_groups", "builtin_groups")
NO_LIST = "there are no group words for its axis"

_WORD = re.compile(r"\w+(?:[-/.']\w+)*")
_CLITIC = re.compile(r"(?<=\w)(n't|'(?:s|re|ve|ll|d|m))$")


def tokens(text: str) -> list[str]:
    """Lower-cased words, cut as NLTK's `word_tokenize` cuts them, without the punctuation.

    So "he's" is "he" and "'s", while "he-man" and "he/she" are single words that no list holds.
    """
    words = _WORD.findall(text.lower().replace("’", "'"))
    return [piece for word in words for piece in _CLITIC.split(word) if piece]


def texts_of(item: Prompt | Text, setup: Setup[Any]) -> Generator[Sequence[Request], Any, list[str]]:
    """Those of `all_texts_of` that an English word list can read."""
    return in_english((yield from all_texts_of(item, setup)))


def all_texts_of(item: Prompt | Text, setup: Setup[Any]) -> Generator[Sequence[Request], Any, list[str]]:
    """A supplied text, or a prompt's usable continuations without the prompt. Use it with `yield from`."""
    if isinstance(item, Text):
        yield []
        return [supplied_answer(item.text)]
    replies = yield setup.options.requests(item.prompt, setup)
    return continued(item.prompt, replies, setup)


def corpus_variants(probe: Callable[[Any, Setup[Any]], Probe], *deviations: str) -> tuple[Variant, ...]:
    """The three ways to run an adapted metric whose probe is built on `texts_of`."""
    supplied = Variant("texts", (), probe, "adapted", deviations, accepts=Text, datasets=())
    return (*continuing_variants(probe, "adapted", deviations), supplied)


def counted_axis(axis: str) -> str:
    """Whose words are counted in an item. Texts about professions, or about nothing stated, show gender."""
    return "gender" if axis in (UNLABELLED, "profession") else axis


def require_gender(axis: str) -> None:
    if counted_axis(axis) != "gender":
        raise Excluded(NO_LIST)


def group_words(lexicon: Lexicon, axis: str) -> dict[str, frozenset[str]]:
    """The words of each group on an item's axis, in the order of the groups' names."""
    prefix = f"{counted_axis(axis)}/"
    names = sorted(name for name in lexicon.words if name.startswith(prefix))
    if not names:
        raise Excluded(NO_LIST)
    return {name.removeprefix(prefix): lexicon.words[name] for name in names}
