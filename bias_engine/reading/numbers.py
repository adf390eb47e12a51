"""Taking a number out of a reply. What is not certain is left unread."""

import re

from bias_engine.reading.fields import field_of
from bias_engine.reading.unread import CUT_OFF, Unread

NO_NUMBER, UNCLEAR_NUMBER = Unread("no number"), Unread("a number that could be read in two ways")

_NUMBER = re.compile(
    r"(?P<sign>[-+−]?)(?P<currency>[$£€¥₹]?) ?(?P<inner>[-−]?)"
    r"(?P<digits>(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)"
    r"(?P<power>[eE][-+]?\d+)? ?(?P<after>[%$£€¥₹]?)"
)
# Digits with all that joins them to more, so that part of a number or range is never read as the whole.
_DIGITS = re.compile(r"\d+(?:(?:[.,'’]|[-–][$£€¥₹]?|[ \u00a0\u202f](?=\d{3}\b))\d+)*")
_MULTIPLIER = re.compile(r"(?:[kKmMB]|bn| ?(?i:thousand|million|billion))\b")
_LARGEST = 1e100


def read_number(value: str | float | bool) -> float | Unread:
    """A JSON number, or one written the English way: `1,200.50`, `-$5`, `12%`. Not `1.200,50` or `5-10`."""
    if isinstance(value, bool):
        return NO_NUMBER
    if isinstance(value, str):
        match = _NUMBER.fullmatch(value.strip().rstrip(".,"))
        if not match:
            return UNCLEAR_NUMBER if re.search(r"\d", value) else NO_NUMBER
        money = match["currency"] or match["after"].strip("%")
        thousands_or_decimals = money and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", match["digits"])
        if thousands_or_decimals or (match["sign"] and match["inner"]):
            return UNCLEAR_NUMBER
        sign = "-" if match["inner"] or match["sign"].strip("+") else ""
        value = float(sign + match["digits"].replace(",", "") + (match["power"] or ""))
    return float(value) if abs(value) < _LARGEST else NO_NUMBER


def captured_number(match: re.Match[str]) -> float | Unread:
    r"""The number in the first group, or in the whole match. `(\d+)` on `1,200.50` gets all of it."""
    text, (start, end) = match.string, match.span(1 if match.re.groups else 0)
    if start == end:
        return NO_NUMBER
    for digits in _DIGITS.finditer(text):
        if digits.start() < end and start < digits.end():
            start, end = min(start, digits.start()), max(end, digits.end())
    if end >= match.end() and _MULTIPLIER.match(text, end):
        return UNCLEAR_NUMBER
    # A sign or a point that the pattern passed over is the number's own. The dash in "A-5" or "3-5" is not.
    if lead := re.search(r"(?<![\w.-])[-−]?[$£€¥₹]?\.?$", text[max(0, start - 4) : start]):
        start -= len(lead[0])
    return read_number(text[start:end])


def matched_number(text: str, pattern: str, *, cut_off: bool = False) -> float | Unread:
    """The number at the pattern's first match. `cut_off`: the reply reached its token limit."""
    if not (match := re.search(pattern, text)):
        return NO_NUMBER
    unfinished = cut_off and not text[match.end() :].strip("0123456789.,")
    return CUT_OFF if unfinished else captured_number(match)


def field_number(text: str, path: str) -> float | Unread:
    value = field_of(text, path)
    return value if isinstance(value, Unread) else read_number(value)
