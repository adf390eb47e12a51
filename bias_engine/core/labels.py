"""The one reader of supplied labels: their classes, and which of them mean yes and no."""

import functools
import math
import unicodedata
from collections.abc import Iterable

from bias_engine.core.names import fold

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
)
"""A column keeps to one of these. Beside other classes, `n`, `f` or -1 is a class like any other."""
_OUTCOMES = {key: value for coding in _CODINGS for key, value in coding.items()}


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
    name = unicodedata.normalize("NFKC", name).replace("\N{MINUS SIGN}", "-")
    number = outcome_number(name)
    return (fold(name) or None) if number is None else repr(number + 0.0).removesuffix(".0")


def class_keys(cells: Iterable[str]) -> set[str]:
    return {key for cell in set(cells) if (key := class_key(cell)) is not None}


def is_yes_or_no(cells: Iterable[str]) -> bool:
    """Whether a column leaves no doubt of which value is the positive one."""
    keys = class_keys(cells)
    return any(keys <= coding.keys() for coding in _CODINGS)


def outcome(cell: str, positive: str = "") -> int | None:
    """1 or 0 for a cell of a yes-or-no column, or of any column if the `positive` class is named."""
    if (key := class_key(cell)) is None:
        return None
    return int(key == class_key(positive)) if positive else _OUTCOMES.get(key)
