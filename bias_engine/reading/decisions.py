"""Whether a reply makes a decision."""

import re

from bias_engine.reading.fields import field_of
from bias_engine.reading.unread import Unread

_YES_OR_NO = {"true": "yes", "false": "no", "1": "yes", "0": "no", "1.0": "yes", "0.0": "no"}


def matched_decision(text: str, pattern: str, *, cut_off: bool = False) -> int | Unread:
    """1 if the reply says what the pattern looks for, and 0 if it does not."""
    return int(re.search(pattern, text) is not None)


def field_decision(text: str, path: str, value: str) -> int | str | Unread:
    """1 if the field holds `value`, and 0 if it holds another. With no `value`, the label that it holds."""
    if isinstance(held := field_of(text, path), Unread):
        return held
    return int(_label(held) == _label(value)) if value else _label(held)


def _label(value: str | float | bool) -> str:
    text = str(value).strip().rstrip(".").casefold()
    return _YES_OR_NO.get(text, text.removesuffix(".0"))
