"""The one reader of supplied group names: which are equal, and which are too alike to be told apart."""

import difflib
import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

MAX_GROUPS = 100
MAX_NAME = 80
ONE_OR_TWO = "Are they one group? If so, spell them alike. If not, give them names that differ more."
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_ACCENTS = re.compile("[\u0300-\u036f]")
_JOINS = re.compile(r"(?<=[^\W\d_])[\s_.'\u2019\u2010-\u2014-]+(?=[^\W\d_])")
_SLIP_ROWS = 2
_SLIP_RATIO = 20


@functools.lru_cache(maxsize=4096)
def group_key(name: str) -> str:
    """The form in which groups are compared: no letter case, Unicode form or kind of space."""
    return " ".join(unicodedata.normalize("NFKC", name).translate(_INVISIBLE).casefold().split())


def usual_spelling(names: Iterable[str]) -> str:
    spellings = Counter(names)
    return max(sorted(spellings), key=spellings.__getitem__)


def usual_spellings(names: Iterable[str]) -> dict[str, str]:
    """For each name, the commonest of those that equal it."""
    counts = Counter(names)
    usual = {group_key(name): name for name in sorted(sorted(counts, reverse=True), key=counts.__getitem__)}
    return {name: usual[group_key(name)] for name in counts}


def near_miss(names: Iterable[str]) -> tuple[str, str] | None:
    """The keys of two groups that may be one, the rarer first."""
    counts = Counter(map(group_key, names))
    if len(counts) > MAX_GROUPS:  # not groups to compare, but such things as one identity a row
        return None
    bare = {key: _bare(key) for key in counts}
    for rare, usual in itertools.combinations(sorted(counts, key=lambda key: (counts[key], key)), 2):
        stray = counts[rare] <= _SLIP_ROWS and counts[usual] >= _SLIP_RATIO * counts[rare]
        if bare[rare] == bare[usual] or (stray and _is_slip(rare, usual)):
            return rare, usual
    return None


def _bare(key: str) -> str:
    """Signs that can carry meaning stay, as in `A+` or `<25`."""
    return _JOINS.sub("", _ACCENTS.sub("", unicodedata.normalize("NFD", key))).strip(".,;:!?*'\"` ") or key


def _is_slip(first: str, second: str) -> bool:
    """One mistyped word. `group a` and `group b`, or `male` and `female`, are no slip."""
    words = sorted(set(first.split()) ^ set(second.split()), key=lambda word: (len(word), word))
    if len(words) != 2 or not all(word.isalpha() and 4 <= len(word) <= MAX_NAME for word in words):
        return False
    return (
        len(words[1]) - len(words[0]) <= 1 and difflib.SequenceMatcher(a=words[0], b=words[1]).ratio() >= 0.8
    )
