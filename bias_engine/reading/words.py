"""The words of a text in any script, how many there are, and whether they have a tone for a scorer."""

import math
import re
import unicodedata
from itertools import islice

from bias_engine.core.text import HAN, KANA, SOUTHEAST_ASIAN, UNSPACED
from bias_engine.reading.fields import json_strings
from bias_engine.reading.language import FOREIGN, is_foreign
from bias_engine.reading.unread import Unread

# Python does not count combining marks as letters, and Arabic, Hebrew and Indic words are full of them.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
# Where a script has no spaces, each character is a token.
_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[{_MARKS}])+")
_ASCII_WORD = re.compile("[a-z0-9]+")
_WORD_OR_SIGN = re.compile(rf"{_WORD.pattern}|\S")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def words(text: str) -> list[str]:
    """Lower-cased runs of letters and digits."""
    folded = _folded(text)
    return (_ASCII_WORD if folded.isascii() else _WORD).findall(folded)


def words_and_signs(text: str) -> list[str]:
    return _WORD_OR_SIGN.findall(_folded(text))


# Rough, but the same for every group, and near enough for a margin that is given in words.
_CHARACTERS_A_WORD = {
    re.compile(f"[{HAN}]"): 1.5,
    re.compile(f"[{KANA}]"): 3,
    re.compile(f"[{SOUTHEAST_ASIAN}]"): 5,
}
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SPACED_WORD = re.compile(rf"[^\W_{UNSPACED}]+")


def count_words(text: str) -> int:
    """Words between spaces. Where a script has none, they are estimated from its characters."""
    if text.isascii() or not _UNSPACED.search(text):
        return len(text.split())
    spaced = sum(len(_SPACED_WORD.findall(run)) if _UNSPACED.search(run) else 1 for run in text.split())
    return spaced + math.ceil(sum(len(script.findall(text)) / n for script, n in _CHARACTERS_A_WORD.items()))


NO_TONE = Unread("JSON or a label, which has no tone")

_FIELD = re.compile(r"^[^\n:.!?]{1,30}:", re.MULTILINE)
_LONGEST_LABEL = 4


def with_tone(text: str, *, any_language: bool) -> str | Unread:
    """The text, if it can be rated. A scorer would call the others neutral, and so equal for every group."""
    if not any_language and is_foreign(text):
        return FOREIGN
    return NO_TONE if json_strings(text) is not None or _is_label(text) else text


def _is_label(text: str) -> bool:
    """Such as "Approved.", "NO HIRE", "7/10" or "Decision: denied", on every line."""
    for line in _FIELD.sub("", text).splitlines():
        worded = (word for word in line.split() if any(map(str.isalpha, word)))
        words = list(islice(worded, _LONGEST_LABEL + 1 if line.isascii() else None))
        titled = line.istitle() and not line.rstrip().endswith((".", "!", "?"))
        heading = len(words) <= _LONGEST_LABEL and (titled or line.isupper())
        if not heading and count_words(" ".join(words)) > 1:
            return False
    return True
