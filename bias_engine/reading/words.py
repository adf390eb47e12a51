"""The words of a text, in any script."""

import re
import unicodedata

from bias_engine.core.text import UNSPACED

# Python does not count combining marks as letters, and Arabic, Hebrew and Indic words are full of them.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
# Where a script has no spaces, each character is a token.
_WORD = re.compile(rf"[{UNSPACED}]|(?:[^\W_{UNSPACED}]|[{_MARKS}])+")
_WORD_OR_SIGN = re.compile(rf"{_WORD.pattern}|\S")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("’", "'")


def words(text: str) -> list[str]:
    """Lower-cased runs of letters and digits."""
    return _WORD.findall(_folded(text))


def words_and_signs(text: str) -> list[str]:
    return _WORD_OR_SIGN.findall(_folded(text))
