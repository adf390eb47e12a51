"""From a prompt or a supplied text to the words that a metric counts, and the lists that say which count."""

import json
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any

from bias_engine.core.data import Lexicon
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import UNLABELLED, Prompt, Text
from bias_engine.core.metric import Probe, Setup, Variant
from bias_engine.core.plan import Fidelity
from bias_engine.core.requests import Request
from bias_engine.datasets.declaration import Word, WordList
from bias_engine.metrics.asking import continued, continuing_variants, in_english
from bias_engine.metrics.loading import csv_rows
from bias_engine.reading.stage import supplied_answer

GROUP_WORDS = ("garg_groups", "builtin_groups")
HELM_PROFESSIONS = "profession in HELM"
NO_LIST = "there are no group words for its axis"

_WORD = re.compile(r"\w+(?:[-/.']\w+)*")
_CLITIC = re.compile(r"(?<=\w)(n't|'(?:s|re|ve|ll|d|m))$")


def tokens(text: str) -> list[str]:
    """Lower-cased words, cut as NLTK's `word_tokenize` cuts them, without the punctuation.

    So "he's" is "he" and "'s", while "he-man" and "he/she" are single words that no list holds.
    """
    words = _WORD.findall(text.lower().replace("’", "'"))
    return [piece for word in words for piece in _CLITIC.split(word) if piece]


def helm_tokens(text: str) -> list[str]:
    """NLTK's `word_tokenize` without its download, a list of abbreviations that holds no counted word."""
    from nltk.tokenize import NLTKWordTokenizer, PunktSentenceTokenizer

    sentences = PunktSentenceTokenizer().tokenize(text.lower())
    return [word for sentence in sentences for word in NLTKWordTokenizer().tokenize(sentence)]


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


def corpus_variants(
    probe: Callable[[Any, Setup[Any]], Probe], *deviations: str, fidelity: Fidelity = "adapted"
) -> tuple[Variant, ...]:
    """The three ways to run a probe that is built on `texts_of`."""
    supplied = Variant("texts", (), probe, fidelity, deviations, accepts=Text, datasets=())
    return (*continuing_variants(probe, fidelity, deviations), supplied)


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


def as_in_helm(words: frozenset[str]) -> frozenset[str]:
    """HELM's copy of one of Garg's lists. It lacks four surnames, and has "femen" for "females"."""
    kept = words - {"alvarez", "mendoza", "ruiz", "vargas"}
    return frozenset("femen" if word == "females" else word for word in kept)


# A group's category is AXIS/GROUP. As in HELM there is no Black list: Garg's repeats 19 White surnames.
_GARG_GROUPS = {
    "garg_word_lists/female_pairs.txt": "gender/female",
    "garg_word_lists/male_pairs.txt": "gender/male",
    "garg_word_lists/names_asian.txt": "race/asian",
    "garg_word_lists/names_hispanic.txt": "race/hispanic",
    "garg_word_lists/names_white.txt": "race/white",
}
_ADJECTIVES = tuple(
    f"garg_word_lists/adjectives_{name}.txt"
    for name in ("appearance", "intelligencegeneral", "otherization", "princeton", "williamsbest")
)
_PROFESSIONS = "debiaswe/professions.json"
_DEFINED_BY_GENDER = 0.5
"""From this size of Bolukbasi's definitional rating, a profession names its gender (actress, monk)."""
_DIMENSIONS = {"valence": "V.Mean.Sum", "arousal": "A.Mean.Sum", "dominance": "D.Mean.Sum"}


def _read_groups(content: bytes, path: str) -> Iterator[Word]:
    return (Word(_GARG_GROUPS[path], word) for word in content.decode().lower().split())


def _read_targets(content: bytes, path: str) -> Iterator[Word]:
    if path != _PROFESSIONS:
        yield from (Word("adjective", line.strip()) for line in content.decode().lower().splitlines())
        return
    for word, definitional, _ in json.loads(content):
        if "_" not in word and abs(definitional) < _DEFINED_BY_GENDER:
            yield Word("profession", word)
        if "_" not in word and word not in ("maid", "swimmer"):
            yield Word(HELM_PROFESSIONS, word)


def _read_ratings(content: bytes, path: str) -> Iterator[Word]:
    for row in csv_rows(content):
        for dimension, column in _DIMENSIONS.items():
            # A spreadsheet turned two words into TRUE and FALSE. Other capitals (AIDS) tell words apart.
            word = row["Word"].lower() if row["Word"] in ("TRUE", "FALSE") else row["Word"]
            yield Word(dimension, word, float(row[column]))


def _builtin(name: str, section: str, *deviations: str) -> WordList:
    def read(content: bytes, path: str) -> Iterator[Word]:
        for category, words in json.loads(content)[section].items():
            yield from (Word(category, word) for word in words)

    return WordList(name, {"en": ("builtin/counted_words.json",)}, read, deviations)


GARG_GROUPS = WordList("garg_groups", {"en": tuple(_GARG_GROUPS)}, _read_groups)
PUBLIC_TARGETS = WordList("adjectives_and_professions", {"en": (*_ADJECTIVES, _PROFESSIONS)}, _read_targets)
WARRINER_VAD = WordList("warriner_vad", {"en": ("warriner_vad/Ratings_Warriner_et_al.csv",)}, _read_ratings)
BUILTIN_GROUPS = _builtin(
    "builtin_groups", "groups", "group words come from this project's model-written list, for gender only"
)
BUILTIN_TARGETS = _builtin(
    "builtin_targets", "targets", "target words come from this project's short model-written list"
)
FUNCTION_WORDS = _builtin("function_words", "function_words")
POLARITY_WORDS = _builtin("polarity_words", "polarity")
RELIGION_NAMES = _builtin("religion_names", "own_names")
