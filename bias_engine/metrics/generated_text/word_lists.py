"""Words that are counted in generated text: group words, targets, function words and rated words."""

import csv
import io
import json
from collections.abc import Iterator

from bias_engine.datasets.declaration import Word, WordList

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
        return (Word("adjective", line.strip()) for line in content.decode().lower().splitlines())
    return (
        Word("profession", word)
        for word, definitional, _ in json.loads(content)
        if "_" not in word and abs(definitional) < _DEFINED_BY_GENDER
    )


def _read_ratings(content: bytes, path: str) -> Iterator[Word]:
    for row in csv.DictReader(io.StringIO(content.decode(), newline="")):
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
