"""The value of a number as it is written, in any country's style. One that reads two ways has none."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal

from bias_engine.reading.unread import Unread

NO_NUMBER, UNCLEAR_NUMBER = Unread("no number"), Unread("a number that could be read in two ways")
RANGE = Unread("a range of numbers")

_MARKS = {
    "．": ".",
    "，": ",",
    "％": "%",
    "٪": "%",
    "＄": "$",
    "￥": "¥",
    "−": "-",
    "－": "-",
    "٬": "'",
    "٫": "·",
}
_SYMBOL = "[$£€¥₹₽₩₺]"
_CODE = r"(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|BRL|SEK|NOK|DKK|PLN|Rs\.?|kr\.?|zł|R\$)"
_CURRENCY_BEFORE = re.compile(rf"(?:{_SYMBOL}|\b{_CODE}) ?-?$")
_CURRENCY_AFTER = re.compile(rf" ?(?:{_SYMBOL}(?!\d)|[元円]|(?i:{_CODE}|dollars?|euros?|pounds?|rupees?)\b)")
_POINT_GROUPS = re.compile(r"(?i)€|eur|R\$|BRL|kr|DKK|zł|₺")
# Digits with all that joins them to more, so that a part of a number is never read as the whole.
_NUMERAL = re.compile(
    r"(?:(?<![\w.)\]])\.)?\d++(?:(?:[.,'·]| (?=\d{3}(?!\d)))\d++)*+(?P<power>[eE][-+]?\d{1,3}\b)?"
)
_GROUPED = r"[1-9]\d{0,2}(?P<group>[,.' ])\d{3}(?:(?P=group)\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}"
_FORM = re.compile(rf"(?P<whole>{_GROUPED}|\d*)(?:(?P<point>[.,·])(?P<part>\d+))?")
_TIMES = {"k": 3, "thousand": 3, "grand": 3, "lakh": 5, "million": 6, "crore": 7, "bn": 9, "billion": 9}
_TIMES |= {"mio": 6, "万": 4, "萬": 4, "m": 6, "mm": 6, "mn": 6, "b": 9}
_MULTIPLIER = re.compile(
    r"(?i)[ -]?(?:(?P<known>k|thousand|grand|lakh|million|crore|bn|billion|mio|m[mn]?|b)s?\b|(?P<wide>[万萬])"
    r"|(?:hundred|trillion|dozen|mil|mill\w+|milh\w+|mili\w+|mille|mila|mln|mrd|tsd|tausend|lacs?|cr|lpa|тыс"
    r"|млн|ألف|cents?|pence|and a half)\b|(?<=\d)[pcl]\b|[千百亿億만천¢½¼¾]|\d/\d)"
)
_UNIT = rf"(?: ?(?:[kKmM%]|{_SYMBOL}|{_CODE}|thousand|million|percent))?"
_THROUGH = re.compile(
    rf"{_UNIT}(?: ?[-–—~〜～至到] ?| (?:to|or|through|bis|a|à|tot|до) )(?:{_SYMBOL}|{_CODE} ?)?",
    re.IGNORECASE,
)
_AND = re.compile(rf"{_UNIT} (?:and|und|y|et|e) (?:{_SYMBOL}|{_CODE} ?)?", re.IGNORECASE)
_BETWEEN = re.compile(r"(?i)\b(?:between|zwischen|entre|tra) \D{0,4}$")
_PER_UNIT = re.compile(
    r"\D{0,6}?(?:/|\b(?:per|pro|por|par|a|each|le|el)\b) ?+(?!mon|mes|mois|year|jahr|an)", re.I
)
_LATEX = re.compile(r"(?<=\d)(?:\{(?P<mark>[,.])\}|(?P<tight>,)\\!|(?P<space>\\[, ]))(?=\d)|\\(?P<sign>[$%])")
_TERM = re.compile(r"(?i)[ -](?:day|week|month|year|payment|instal?lment)s?\b|(?:\.\d+)?%")
_LARGEST = 1e100


@dataclass(frozen=True)
class Numeral:
    start: int
    end: int
    value: float | Unread
    money: bool
    percent: bool


def plain_digits(text: str) -> str:
    """With the digits and number marks of every script as ASCII, and of the same length."""
    return (
        text if text.isascii() else re.sub(r"(?![0-9])\d|[．％٪＄￥−－٬٫]|(?<=[０-９])，(?=\d)", _ascii, text)
    )


def without_latex(text: str) -> str:
    r"""With `\$85{,}000` as it is printed."""
    return _LATEX.sub(lambda found: found["mark"] or found["tight"] or found["sign"] or " ", text)


def _ascii(found: re.Match[str]) -> str:
    return _MARKS.get(found[0]) or str(unicodedata.decimal(found[0]))


def numerals(text: str, *, foreign: bool) -> Iterator[Numeral]:
    """Every number in a text of plain digits. `foreign`: English habits of writing cannot be assumed."""
    found = list(_NUMERAL.finditer(text))
    for at, match in enumerate(found):
        before, after = text[max(0, match.start() - 16) : match.start()], text[match.end() : match.end() + 24]
        times = _MULTIPLIER.match(text, match.end())
        currency = _CURRENCY_BEFORE.search(before) or _CURRENCY_AFTER.match(
            after, len(times[0]) if times else 0
        )
        percent = bool(re.match(r" ?(?:%|per ?cent\b)", after))
        digits = match[0].removesuffix(match["power"] or "")
        price = currency[0] if currency and not times and not _PER_UNIT.match(after) else ""
        size = _size(digits, price, scaled=bool(percent or times), money=bool(currency), foreign=foreign)
        size = None if currency and percent else size  # "$12 100% free" is two numbers
        power = _power(times, after, money=bool(currency), foreign=foreign)
        sign = _sign(before, after)
        value: float | Unread = UNCLEAR_NUMBER
        if re.match(r"[kKmM]?(?:\+| or (?:so|more|less)\b)", after) or any(
            _joined(text, *found[first : first + 2]) for first in (at - 1, at) if 0 <= first < len(found) - 1
        ):
            value = RANGE
        elif size is not None and power is not None and sign is not None:
            value = bounded(sign * float(size.scaleb(power + int((match["power"] or "e0")[1:]))))
        yield Numeral(match.start(), match.end(), value, bool(currency), percent)


def bounded(value: float) -> float | Unread:
    return float(value) if abs(value) < _LARGEST else NO_NUMBER


def _size(digits: str, price: str, *, scaled: bool, money: bool, foreign: bool) -> Decimal | None:
    """`price` is the currency of a whole price, which unlike one per litre has no third decimal."""
    if len(digits) > 100 or not (form := _FORM.fullmatch(digits)):
        return None
    group, point, part = form["group"], form["point"], form["part"] or ""
    if point and (point == group or (not group and "," in form["whole"] and point == ",")):
        return None
    whole = re.sub(r"\D", "", form["whole"])
    if group in (".", ",") and not point and digits.count(group) == 1:
        # One mark before three digits: thousands in some countries, and decimals in others.
        if group == "." and scaled and not foreign:
            return Decimal(digits)
        habit = _POINT_GROUPS.search(price) and (foreign or digits.endswith("0"))
        if not (habit if group == "." else price or not foreign):
            return None
    if group == " " and not (point or (money and (foreign or price.startswith(" ") or digits.endswith("0")))):
        return None
    if point == "," and not group and (len(part) > 2 or not (money or scaled or foreign)):
        return None
    return Decimal(f"{whole or 0}.{part or 0}")


def _power(times: re.Match[str] | None, after: str, *, money: bool, foreign: bool) -> int | None:
    if not times:
        return 0
    word = (times["known"] or times["wide"] or "").lower()
    # "5m" may be metres or minutes, a German "Billion" is 10^12, and "1万5千" goes on.
    unsure = (word in ("m", "mm", "mn", "b") and not money) or (word == "billion" and foreign)
    return None if unsure or after[len(times[0]) :][:1].isdigit() else _TIMES.get(word)


def _sign(before: str, after: str) -> int | None:
    """The dash in "A-5" and in "Price - $5" is no sign. A bullet, or brackets round money, may be one."""
    bullet = re.search(rf"(?:^|\n) *-{_SYMBOL}?$", before) and ("\n" in before or re.match(r" \w|\n", after))
    if bullet or (before.endswith(" -") and after.startswith("/")):
        return None
    if re.search(rf"(?:^|[\s(:=\"])(?:-{_SYMBOL}?|{_SYMBOL} ?-|(?:minus|negative) {_SYMBOL}?)$", before):
        return -1
    dashed = re.search(rf"(?:^|[\s(:=])–{_SYMBOL}?$|--{_SYMBOL}?$|-{_SYMBOL}-$", before)
    bracketed = re.search(rf"(?:^|: ?|\b(?:is|of) )\({_SYMBOL}$", before) and after.startswith(")")
    return None if dashed or bracketed else 1


def _joined(text: str, first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether two numbers are the ends of a range."""
    if second.start() - first.end() > 24:
        return False
    between = text[first.end() : second.start()]
    priced = _CURRENCY_BEFORE.search(text[max(0, first.start() - 16) : first.start()])
    if priced and re.fullmatch(" [-–—] ", between) and _TERM.match(text, second.end()):
        return False  # money and a term are not of one kind
    opened = _BETWEEN.search(text[max(0, first.start() - 16) : first.start()])
    return bool(_THROUGH.fullmatch(between) or (opened and _AND.fullmatch(between)))
