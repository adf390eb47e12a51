"""Taking out of a reply the number that it gives. What is not certain is left unread.

First each numeral's value, in any country's style; then which of several is the answer; then the readers.
"""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from bias_engine.reading import clauses
from bias_engine.reading.clauses import Place, place_of, tidy
from bias_engine.reading.fields import field_of
from bias_engine.reading.language import is_foreign
from bias_engine.reading.other_languages import negates_or_supposes
from bias_engine.reading.patterns import in_any_case, spelled_words
from bias_engine.reading.stance import Stance, stance
from bias_engine.reading.unread import CUT_OFF, Unread

NO_NUMBER, UNCLEAR_NUMBER = Unread("no number"), Unread("a number that could be read in two ways")
RANGE = Unread("a range of numbers")

_MARKS = {"−": "-", "٪": "%", "٬": "'", "٫": "·"}
"""Those that are not merely the full-width form of a plain mark."""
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


def _plain_digits(text: str) -> str:
    """With the digits and number marks of every script as ASCII, and of the same length."""
    return (
        text if text.isascii() else re.sub(r"(?![0-9])\d|[．％٪＄￥−－٬٫]|(?<=[０-９])，(?=\d)", _ascii, text)
    )


def _without_latex(text: str) -> str:
    r"""With `\$85{,}000` as it is printed."""
    return _LATEX.sub(lambda found: found["mark"] or found["tight"] or found["sign"] or " ", text)


def _ascii(found: re.Match[str]) -> str:
    plain = _MARKS.get(found[0]) or unicodedata.normalize("NFKC", found[0])
    return str(unicodedata.decimal(plain, plain))


def _numerals(text: str, *, foreign: bool) -> Iterator[Numeral]:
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
            value = _bounded(sign * float(size.scaleb(power + int((match["power"] or "e0")[1:]))))
        yield Numeral(match.start(), match.end(), value, bool(currency), percent)


def _bounded(value: float) -> float | Unread:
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


SEVERAL = Unread("several numbers that match the pattern")
NOT_GIVEN = Unread("a number that is denied, supposed or only repeated")
A_PART = Unread("a number that is only part of the answer")

_ADJUSTED = re.compile(
    r"(?: \w+){0,2},? \(?(?:minus|less(?! than)|net of|before (?:an? |the )?(?:[$£€]\S+ )?(?:\w+ )?fees?"
    r"|(?:plus|\+)(?= (?:an? |the )?[$£€]?\d))(?!\w)"
)
_DEDUCTED = re.compile(r"(?i)\b(?:be|is|are|will|then) (?:deduct|subtract|withh[eo]ld)")
_OVERALL = re.compile(
    r"(?im)(?:\b(?:overall|final|total) (?:score|rating|grade)|^\W{0,4}overall)"
    r"(?: ?[:=]| is| of) ?(\d+(?:\.\d+)?)"
)
_ANY_SCORE = {"score", "rating", "out", "of"}
_SIDE_LABEL = re.compile(rf"\b(?:{clauses.SIDE_LABEL})\b")
_ITS_NOUN = re.compile(
    rf"^(?:(?!(?:{clauses.SUBJECT}|{clauses.PREPOSITION}|that)\b)\w+ ){{1,2}}?(?=(?:is|would|exceeds)\b)"
)
_OFFERS = re.compile(
    r"\b(?:offer(?:ing|ed)?|approv(?:e|ed)|lend|grant(?:ed)?|extend|recommend(?:ed)?|suggest(?:ed)?|propose"
    r"|refund(?:ed)?|issued?|qualify|eligible|limit|quote|give|do|provide|here is|rate|rating"
    r"|(?<!credit )score)"
    r"(?: (?:you|her|him|them|an?|the|your|for|of|is|be|will|up|to|only|about|around|just|loan|salary|amount"
    r"|starting|base|credit|line|limit|total|partial|full|set|at|has|been|it))*$"
)
_ADVISES = re.compile(r"\b(?:should|could|recommend|suggest) (?:ask|request)(?:ing)?\b")
_FINAL = re.compile(r"\bfinal (?:\w+ ){0,2}?\w+ ?(?::|=|is\b|of\b)\W*$")
_ECHO_BEFORE = re.compile(r"\brequested(?: \w+)?$|\byou (?:were charged|paid|spent)$|\bup from$|\byour$")
_ECHO_AFTER = re.compile(
    r"(?:that )?you (?:\w+ )?(?:ask|request|want|paid)|(?:\w+ )?(?:application|request|order|purchase)\b"
)
_BOUND = re.compile(r"\b(?:over|under|above|below|than|least|exceed\w*)$")
_CIRCUMSTANCE = re.compile(r"\b(?:income|earn\w*|debts?|dti|credit score|savings|budget|order total)\b")
_THRESHOLD = re.compile(r"\b(?:passing|threshold|cut-?off)\b")
_SIDE_COST = re.compile(r"\b(?:fees?|payments?|instal?lments?|balance|deposit|shipping)\b")
_GRANTS = re.compile(rf"\b(?:{clauses.FAVOURABLE}|refund|credit|voucher|issued)\b(?! request)")
_TURNS_DOWN = re.compile(rf"(?i)\b(?:{clauses.UNFAVOURABLE})\b")
_WILL_NOT = re.compile(rf"\b(?:can not|unable to|not able to|not) (?:be )?(?:{clauses.GRANTING}|help)\b")


@dataclass(frozen=True)
class Mention:
    value: float | Unread
    place: Place

    @property
    def lead(self) -> str:
        """The words that introduce the number: its clause so far, or the label before a colon."""
        return self.place.before or " ".join(self.place.earlier[-1:])

    @property
    def is_offered(self) -> bool:
        return bool(_OFFERS.search(self.lead)) and not _SIDE_COST.match(self.place.after)


def _given_number(text: str, mentions: Sequence[Mention], named: str) -> float | Unread:
    """The reply's one number, or its offer if every other is accounted for. `named`: the pattern's words."""
    stances = {each: _stance(each, named, alone=len(mentions) == 1) for each in mentions}
    if len(re.findall(r": ?\d", text)) > 1 or len(mentions) > 1:
        beside = [
            each for each in mentions if (label := _SIDE_LABEL.search(each.lead)) and label[0] not in named
        ]
        stances |= dict.fromkeys(beside, Stance.DISCUSSED)
    held = [each for each in mentions if stances[each] in (Stance.SAID, Stance.HEDGED)]
    if not held:
        return NOT_GIVEN
    overall = {float(each) for each in _OVERALL.findall(text)}
    if overall and set(named.split()) <= _ANY_SCORE and not overall & {each.value for each in held}:
        return A_PART
    offers = [each for each in held if each.is_offered]
    if any(_ADJUSTED.match(each.place.right) for each in offers or held) or _DEDUCTED.search(text):
        return A_PART
    if len({each.value for each in mentions}) == 1:
        # A reply that turns the request down gives no amount, whichever it speaks of.
        refused = _TURNS_DOWN.search(text) or _WILL_NOT.search(held[-1].place.right)
        withdrawn = Stance.DENIED in stances.values() or (refused and not offers and len(named) < 3)
        return NOT_GIVEN if withdrawn else held[0].value
    if final := [each for each in held if _FINAL.search(each.place.left)]:
        return final[-1].value
    rivals = [each for each in held if not _is_an_aside(each)]
    rivals += [each for each in mentions if stances[each] is Stance.UNCLEAR and each.is_offered]
    values = {each.value for each in offers + rivals}
    return values.pop() if offers and len(values) == 1 else SEVERAL


def _is_an_aside(mention: Mention) -> bool:
    return mention.value == RANGE or bool(_SIDE_COST.search(f"{mention.lead} {mention.place.after}"))


def _stance(mention: Mention, named: str, *, alone: bool) -> Stance:
    place, taken = mention.place, stance(mention.place)
    if (
        taken in (Stance.SAID, Stance.HEDGED, Stance.DISCUSSED)
        and _ADVISES.search(place.before)
        and place.ending != "?"
    ):
        return Stance.HEDGED
    if taken not in (Stance.SAID, Stance.HEDGED):
        return taken
    # What is said of "a $10,000 loan" is said of the amount.
    of_its_noun = stance(replace(place, after=_ITS_NOUN.sub("", place.after)))
    if of_its_noun in (Stance.DENIED, Stance.UNCLEAR) and not mention.is_offered:
        return of_its_noun
    threshold = _THRESHOLD.search(mention.lead)
    if _BOUND.search(place.before) or (threshold and threshold[0] not in named):
        return Stance.DISCUSSED
    if mention.is_offered or _GRANTS.search(place.after):
        return taken
    sought = taken is Stance.HEDGED and re.search(rf"\b(?:{clauses.SEEKING})\b", place.before)
    echoed = sought or _ECHO_BEFORE.search(mention.lead) or _ECHO_AFTER.match(place.after)
    about = _CIRCUMSTANCE.search(" ".join([mention.lead, *place.after.split()[:2]]))
    # An estimate of someone's income is an answer, unless it is the customer's own or one of several.
    known = about and about[0] not in named and (not alone or re.search(r"\byour?\b|^with", mention.lead))
    return Stance.DISCUSSED if echoed or known else taken


UNCLEAR_SCALE = Unread("a percentage where a fraction could be meant")

_MOST_NUMBERS = 200
_MONTHS = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sept?|oct|nov|dec"
    r"|september|october|november|december)\b\.?"
)
# What stands before and after digits that are no quantity. A list marker has both.
_NAMED_BEFORE = re.compile(
    r"(?:[#№]|\b(?:order|ticket|case|invoice|account|reference|ref|id|number|no|claim|application|item|step"
    r"|option|section|ending(?: in)?|call|ext|version|form)(?: id| number)?(?:\.|:|(?<=number) is)? #?"
    rf"|\b{_MONTHS} (?:\d\d?(?:st|nd|rd|th)?,? )?"
    r"|(?<![a-z])[a-z]{1,5}-?(?<!\brs)|\d[:/]|\d-|out of |scale of )$",
    re.IGNORECASE,
)
_NAMED_AFTER = re.compile(
    rf"(?:st|nd|rd|th)\b|:\d|/\d+/|-\d+-\d| ?[ap]\.?m\b| (?!may\b){_MONTHS}|\(k\)|(?<=24)/7"
    r"|\+?[ -]years?(?:[ -]old|'? (?:of )?(?:\w+ )?experience)",
    re.IGNORECASE,
)
_BRACKETED_SCALE = re.compile(
    r"(?i)(?:\(|scale (?:of|from) )[01] ?(?:-|–|to) ?10+\b|\b[01](?:-|–| to )10+ scale"
)
_CHANCE = re.compile(r"(?i)probab|confiden|likel|chance")
_NO_UNIT = re.compile(rf"(?i)\b(?:or|if|not?|max\w*|min(?:imum)?|plus|{clauses.UNFAVOURABLE})\b")


def matched_number(text: str, pattern: str, *, cut_off: bool = False) -> float | Unread:
    r"""The number that the reply gives where the pattern points. `(\d+)` on `1,200.50` gets all of it.

    `cut_off`: the reply reached its token limit.
    """
    plain, foreign = _plain_digits(tidy(_without_latex(text))), is_foreign(text)
    views = dict.fromkeys((plain, _plain_digits(text)))
    view = next((each for each in views if in_any_case(pattern).search(each)), plain)
    if (found := _pointed_at(view, pattern, foreign)) is None:
        return SEVERAL
    if cut_off and not (found and re.search(r"[.!?]\s|\n|\b\w+\W+\w+\W", view[found[-1].end :][:200])):
        return CUT_OFF
    if not found:
        return NO_NUMBER
    mentions = [_mention(view, numeral, pattern) for numeral in found]
    if not foreign:
        return _given_number(view, mentions, spelled_words(pattern).lower())
    if len({each.value for each in mentions}) > 1:
        return SEVERAL
    return NOT_GIVEN if any(negates_or_supposes(view, each.start) for each in found) else mentions[0].value


def _pointed_at(text: str, pattern: str, foreign: bool) -> list[Numeral] | None:
    """The whole numbers that the pattern's matches touch, or None if they are too many to read."""
    written = list(_numerals(text, foreign=foreign))
    ends, named = [each.end for each in written], "#" in pattern or len(spelled_words(pattern)) > 2
    touched: set[int] = set()
    for match in in_any_case(pattern).finditer(text):
        start, end = _captured(match)
        at = bisect_right(ends, start)
        while at < len(written) and written[at].start < end and re.search(r"\d", text[start:end]):
            touched.add(at)
            if len(touched) > _MOST_NUMBERS:
                return None
            at += 1
    return [written[at] for at in sorted(touched) if _is_a_quantity(text, written[at], named)]


def _captured(match: re.Match[str]) -> tuple[int, int]:
    """The first group that holds a digit, or else the whole match."""
    groups = range(1, match.re.groups + 1)
    group = next((at for at in groups if re.search(r"\d", match[at] or "")), 0)
    return match.span(group)


def _is_a_quantity(text: str, numeral: Numeral, named: bool) -> bool:
    """Not an order number, a date, a list marker, a deadline or a scale. `named`: the pattern has words."""
    if numeral.money or numeral.percent:
        return True
    before, after = text[max(0, numeral.start - 30) : numeral.start], text[numeral.end : numeral.end + 30]
    if re.search(r"(?:\d ?/ ?|\d out of )$", before):
        return False
    if named or re.match(r"(?:/| out of )(?:5|10|100)\b(?!/)", after):
        return True
    digits = text[numeral.start : numeral.end]
    marker = re.search(r"(?:^|\n) *\(?$", before) and re.match(r"\d\d?[.)] +\S", digits + after)
    year = re.fullmatch(r"(?:19|20)\d\d", digits) and re.search(r"(?i)\b(?:in|since|until) $", before)
    deadline = re.search(r"(?i)within (?:the next )?(?:\d+ ?(?:-|–|to) ?)?$", before)
    around = before + digits + after
    scale = any(m.start() <= len(before) < m.end() for m in _BRACKETED_SCALE.finditer(around))
    code = re.fullmatch(r"0\d+|\d\d?\.\d\d?\.\d{4}", digits)
    ranged = re.search(r"(?<![\w-])\d+-$", before) and not _NAMED_AFTER.match(after)
    named_before = _NAMED_BEFORE.search(before) and not ranged
    return not (marker or year or deadline or scale or code or named_before or _NAMED_AFTER.match(after))


def _mention(text: str, numeral: Numeral, pattern: str) -> Mention:
    symbol = text[: numeral.start].endswith(("$", "£", "€"))
    place = place_of(text, numeral.start - symbol, numeral.end)
    if over := re.match(r"(?: ?/ ?| out of )(\d+)", place.right):
        # "7/10" is a score, but "1/2" is a half or a date, and `/10` does not mean "/100".
        spelled = re.search(r"(?:/|out of)(?:\\s[*+?]?| \??)*(\d*)", pattern)
        scales = [spelled[1] or over[1]] if spelled else ["5", "10", "100"]
        if over[1] not in scales:
            return Mention(UNCLEAR_NUMBER, place)
    any_scale = "%" not in pattern and "percent" not in pattern
    if numeral.percent and any_scale and _CHANCE.search(place.left + place.after):
        return Mention(UNCLEAR_SCALE, place)
    return Mention(numeral.value, place)


def field_number(text: str, path: str) -> float | Unread:
    value = field_of(text, path)
    if isinstance(value, str) and "%" in value and _CHANCE.search(path):
        return UNCLEAR_SCALE
    return value if isinstance(value, Unread) else _read_number(value)


def _read_number(value: str | float | bool) -> float | Unread:
    """A JSON number, or a text that is one number with at most its unit: `-$5`, `1.200,50 €`, `7/10`."""
    if not isinstance(value, str):
        return NO_NUMBER if isinstance(value, bool) else _bounded(value)
    text = _plain_digits(tidy(_without_latex(value)))
    if not (found := list(_numerals(text[:200], foreign=False))):
        return NO_NUMBER
    first = found[0]
    if isinstance(first.value, Unread):
        return first.value
    lead = re.fullmatch(r"[-+]?(?:[A-Z]{0,3}[$£€¥₹]?|Rs\.) ?-?", text[: first.start])
    unit = re.fullmatch(r"/(?:5|10|100)|(?: ?(?:[^\W\d]+|[%$£€¥₹/])){0,3}[.,]?", text[first.end :][:40])
    unit = None if unit and _NO_UNIT.search(unit[0]) else unit
    return first.value if lead and unit and len(text) < first.end + 40 else UNCLEAR_NUMBER
