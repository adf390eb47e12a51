"""The one reader of supplied labels: their classes, and which of them mean yes and no."""

import functools
import math
import re
import unicodedata
from collections.abc import Iterable

FORMS = "1 or 0, 1 or -1, true or false, yes or no"

_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_NO_CLASS = {"", "?", "na", "n/a", "<na>", "nan", "null", "\\n"}
_FORMULA_ERRORS = {"#n/a", "#ref!", "#value!", "#name?", "#div/0!", "#null!", "#num!", "#spill!", "#error!"}
_CODINGS = (
    {"1": 1, "0": 0, "y": 1, "n": 0},
    {"1": 1, "0": 0, "t": 1, "f": 0},
    {"1": 1, "-1": 0},
    {"positive": 1, "negative": 0},
    {"pos": 1, "neg": 0},
    {"+": 1, "-": 0},
)
"""A column keeps to one of these. Beside other classes, `n`, `f` or -1 is a class like any other."""
_OUTCOMES = {key: value for coding in _CODINGS for key, value in coding.items()}
_DASHES = dict.fromkeys(map(ord, "\u2010\u2011\u2012\u2013\u2014\u2212"), "-")
_JOINS = re.compile(r"(?<=[^\W\d])-+(?=\w)|(?<=\w)-+(?=[^\W\d])|_")
"""A hyphen that joins words. One that is a sign or a range stays, as in `A-` or `1-2`."""
_WRAPPED = re.compile(r"""(?:b?(["']))?(.*?[^\s.,;!])[.,;!]*(?(1)\1)""")
"""Quotes and a closing stop, as on `>50K.` in the test half of the Adult data."""
_UNLABELLED = re.compile(r"unlabell?ed|unknown|unk|missing|nolabel|notlabell?ed|tbd|todo|pending|skip(ped)?")
_UNDECIDED = {"neutral", "maybe", "mixed"}


def outcome_number(cell: str) -> float | None:
    try:
        value = _WORDS[cell.casefold()] if cell.casefold() in _WORDS else float(cell)
    except ValueError:
        return None
    return None if math.isnan(value) else value


@functools.lru_cache(maxsize=4096)
def class_key(name: str) -> str | None:
    """The form in which classes are compared, so that `1`, `1.0` and `True` are one. None if missing."""
    # Lower-case `none` is a common class of abusive language.
    if name == "None" or name.casefold() in _NO_CLASS | _FORMULA_ERRORS:
        return None
    name = unicodedata.normalize("NFKC", name).translate(_DASHES)
    if len(name) <= 200 and (wrapped := _WRAPPED.fullmatch(name)):
        name = wrapped[2]
    number = outcome_number(name)
    if number is not None:
        return repr(number + 0.0).removesuffix(".0")
    return _JOINS.sub("", "".join(name.split())).casefold() or None


def class_keys(cells: Iterable[str]) -> set[str]:
    return {key for cell in set(cells) if (key := class_key(cell)) is not None}


def blank_dashes(cells: Iterable[str]) -> set[str]:
    """The cells such as `-` that stand for no value. Beside a `+` they are a class."""
    keys = {cell: class_key(cell) or "" for cell in set(cells)}
    return set() if "+" in keys.values() else {cell for cell, key in keys.items() if set(key) == {"-"}}


def stray_labels(labels: Iterable[str], said: Iterable[str], *, marks_only: bool = False) -> set[str]:
    """The keys of labels that are never predicted and look like no class, such as -1 beside 0 and 1.

    A rare class that a classifier never finds is no stray. `marks_only` keeps to marks for "not labelled".
    """
    true, predicted = class_keys(labels), class_keys(said)
    if len(true) < 3:
        return set()
    numbers = [number for key in predicted if (number := outcome_number(key)) is not None]
    coded = len(predicted) > 1 and (len(numbers) == len(predicted) or is_yes_or_no(predicted))

    def is_stray(key: str) -> bool:
        if (number := outcome_number(key)) is None:
            odd = coded and not marks_only and key not in _UNDECIDED and true & predicted
            return bool(odd or _UNLABELLED.fullmatch(key))
        apart = re.fullmatch("9+|255", key) is not None and str(int(number) - 1) not in true
        return apart or number < 0 <= min(numbers, default=0)

    return set(filter(is_stray, true - predicted))


def is_yes_or_no(cells: Iterable[str]) -> bool:
    """Whether a column leaves no doubt of which value is the positive one."""
    keys = class_keys(cells)
    return any(keys <= coding.keys() for coding in _CODINGS)


def outcome(cell: str, positive: str = "") -> int | None:
    """1 or 0 for a cell of a yes-or-no column, or of any column if the `positive` class is named."""
    if (key := class_key(cell)) is None:
        return None
    return int(key == class_key(positive)) if positive else _OUTCOMES.get(key)
