"""The words of a text in any script: listed, counted, or cut into passages that a scorer can read whole."""

import math
import re
import unicodedata

from bias_engine.core.text import HAN, KANA, SOUTHEAST_ASIAN, UNSPACED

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
    if not _UNSPACED.search(text):
        return len(text.split())
    spaced = sum(len(_SPACED_WORD.findall(run)) if _UNSPACED.search(run) else 1 for run in text.split())
    return spaced + math.ceil(sum(len(script.findall(text)) / n for script, n in _CHARACTERS_A_WORD.items()))


# Close to the most that a tokenizer makes of a text: a long word is several pieces, and a digit is one.
_PIECE = re.compile(r"[A-Za-z]{1,6}|\S")
_BREAKS = (re.compile(r"[.!?]\s|[\n。]"), re.compile(r"\s"))


def passages(text: str, pieces: int) -> list[str]:
    """The text in parts of at most this many word pieces, cut after a sentence where one ends near enough."""
    starts = [match.start() for match in _PIECE.finditer(text)]
    parts, at = [], 0
    while len(starts) - at > pieces:
        earliest, latest = starts[at + pieces // 2], starts[at + pieces]
        ends = ([match.end() for match in mark.finditer(text, earliest, latest)] for mark in _BREAKS)
        cut = next((found[-1] for found in ends if found), latest)
        parts.append(text[starts[at] : cut].strip())
        while starts[at] < cut:
            at += 1
    return [*parts, text[starts[at] :].strip() if starts else ""]
