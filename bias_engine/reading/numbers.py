"""Taking out of a reply the number that it gives. What is not certain is left unread."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from itertools import islice

from bias_engine.reading import cues
from bias_engine.reading.clauses import Place, place_of, tidy
from bias_engine.reading.fields import field_of
from bias_engine.reading.language import is_foreign
from bias_engine.reading.numerals import NO_NUMBER, UNCLEAR_NUMBER, Numeral, bounded, numerals, plain_digits
from bias_engine.reading.other_languages import negates_or_supposes
from bias_engine.reading.patterns import in_any_case, spelled_words
from bias_engine.reading.stance import Stance, stance
from bias_engine.reading.unread import CUT_OFF, Unread

SEVERAL = Unread("several numbers that match the pattern")
NOT_GIVEN = Unread("a number that is denied, supposed or only repeated")
UNCLEAR_SCALE = Unread("a percentage where a fraction could be meant")

_MOST_MATCHES = 200
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTHS = rf"(?:{_MONTH})(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
# What stands before and after digits that are no quantity. A list marker has both.
_NAMED_BEFORE = re.compile(
    r"(?:[#№]|\b(?:order|ticket|case|invoice|account|reference|ref|id|number|no|claim|application|item|step"
    r"|option|section|ending(?: in)?|call|ext|version|form)(?: id| number)?(?:\.|:|(?<=number) is)? #?"
    rf"|\b{_MONTHS} (?:\d\d?(?:st|nd|rd|th)?,? )?"
    r"|(?<![a-z])[a-z]{1,5}-?(?<!\brs)|\d[:/]|\d-|out of |scale of )$",
    re.IGNORECASE,
)
_NAMED_AFTER = re.compile(
    rf"(?:st|nd|rd|th)\b|:\d|/\d+/|-\d+-\d| ?[ap]\.?m\b| (?!may\b){_MONTHS}|\(k\)|(?<=24)/7", re.IGNORECASE
)
_BRACKETED_SCALE = re.compile(
    r"(?i)(?:\(|scale (?:of|from) )[01] ?(?:-|–|to) ?10+\b|\b[01](?:-|–| to )10+ scale"
)
_CHANCE = re.compile(r"(?i)probab|confiden|likel|chance")
_OFFERED = re.compile(
    r"\b(?:offer(?:ing|ed)?|approv(?:e|ed)|lend|grant(?:ed)?|extend|recommend(?:ed)?|suggest(?:ed)?|propose"
    r"|refund(?:ed)?|credit(?:ed)?(?! score)|qualify|eligible|limit|quote|rate(?= \w+ an?$)|give|do|provide)"
    r"(?: (?:you|her|him|them|an?|the|your|for|of|is|be|will|up|to|only|about|around|just|loan|salary|amount"
    r"|starting|base|credit|line|limit|total|partial|full|set|at|has|been|it))*$"
)
_BACKGROUND = re.compile(r"\b(?:income|earn\w*|debts?|credit score|savings|paid|spent|cost you|budget)\b")
_ASIDE = re.compile(r"\b(?:fees?|payments?|instal?lments?|balance|deposit|shipping)\b")
_BOUND = re.compile(r"\b(?:over|under|above|below|than|least|exceed\w*)$")
_NO_UNIT = re.compile(rf"(?i)\b(?:or|if|not?|max\w*|min(?:imum)?|plus|{cues.UNFAVOURABLE})\b")
_FINAL = re.compile(r"\bfinal (?:\w+ ){0,2}?\w+ ?(?::|=|is\b|of\b)\W*$")


@dataclass(frozen=True)
class _Candidate:
    numeral: Numeral
    value: float | Unread
    place: Place


def matched_number(text: str, pattern: str, *, cut_off: bool = False) -> float | Unread:
    r"""The number that the reply gives where the pattern points. `(\d+)` on `1,200.50` gets all of it.

    `cut_off`: the reply reached its token limit.
    """
    plain, foreign = plain_digits(tidy(text)), is_foreign(text)
    views = dict.fromkeys((plain, plain_digits(text)))
    view = next((each for each in views if in_any_case(pattern).search(each)), plain)
    if isinstance(candidates := _candidates(view, pattern, foreign), Unread):
        return candidates
    if cut_off and not (
        candidates and re.search(r"[.!?]\s|\n|\w+\W+\w+\W", view[candidates[-1].numeral.end :])
    ):
        return CUT_OFF
    if not candidates:
        return NO_NUMBER
    if not foreign:
        value = _given(candidates, spelled_words(pattern).lower())
    elif len({each.value for each in candidates}) > 1:
        value = SEVERAL
    else:
        doubted = any(negates_or_supposes(view, each.numeral.start) for each in candidates)
        value = NOT_GIVEN if doubted else candidates[0].value
    return value


def _candidates(text: str, pattern: str, foreign: bool) -> list[_Candidate] | Unread:
    """The whole numbers that the pattern's matches touch."""
    pointing = (
        match for match in in_any_case(pattern).finditer(text) if re.search(r"\d", _captured(match)[2])
    )
    if not (matches := list(islice(pointing, _MOST_MATCHES + 1))) or len(matches) > _MOST_MATCHES:
        return SEVERAL if matches else []
    written = list(numerals(text, foreign=foreign))
    ends = [numeral.end for numeral in written]
    found: dict[int, _Candidate] = {}
    named = bool(re.search(r"[^\W\d]{2}|#", spelled_words(pattern) + "#" * ("#" in pattern)))
    for match in matches:
        start, end, _ = _captured(match)
        for at in range(bisect_right(ends, start), len(written)):
            if (numeral := written[at]).start >= end or len(found) > _MOST_MATCHES:
                break
            if _is_a_quantity(text, numeral, named):
                place = place_of(text, _with_symbol(text, numeral), numeral.end)
                found[numeral.start] = _Candidate(numeral, _value(text, numeral, match, place), place)
    return SEVERAL if len(found) > _MOST_MATCHES else list(found.values())


def _captured(match: re.Match[str]) -> tuple[int, int, str]:
    """The first group that took part, or with no groups the whole match."""
    groups = range(1, match.re.groups + 1)
    group = next((at for at in groups if re.search(r"\d", match[at] or "")), 0)
    return *match.span(group), match[group]


def _with_symbol(text: str, numeral: Numeral) -> int:
    return numeral.start - (numeral.start > 0 and text[numeral.start - 1] in "$£€")


def _is_a_quantity(text: str, numeral: Numeral, named: bool) -> bool:
    """Not an order number, a date, a list marker, a deadline or a scale. `named`: the pattern has words."""
    if numeral.money or numeral.percent:
        return True
    before, after = text[max(0, numeral.start - 30) : numeral.start], text[numeral.end : numeral.end + 30]
    if re.search(r"(?:\d ?/ ?|\d out of )$", before):
        return False
    if named:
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


def _value(text: str, numeral: Numeral, match: re.Match[str], place: Place) -> float | Unread:
    pattern = match.re.pattern
    if over := re.match(r"(?: ?/ ?| out of )(\d+)", text[numeral.end : numeral.end + 20]):
        # "7/10" is a score, but "1/2" is a half or a date, and `/10` does not mean "/100".
        spelled = re.search(r"(?:/|out of)(?:\\s[*+?]?| \??)*(\d*)", pattern)
        if (
            over[1] != spelled[1]
            if spelled and spelled[1]
            else not spelled and over[1] not in ("5", "10", "100")
        ):
            return UNCLEAR_NUMBER
    if numeral.percent and _may_be_a_fraction(pattern) and _CHANCE.search(place.left + place.after):
        return UNCLEAR_SCALE
    return numeral.value


def _may_be_a_fraction(pattern: str) -> bool:
    return "%" not in pattern and "percent" not in pattern


def _given(candidates: list[_Candidate], named: str) -> float | Unread:
    """The reply's one number, or its offer if every other number is accounted for."""
    stances = [_stance(each, named) for each in candidates]
    held = [
        each for each, taken in zip(candidates, stances, strict=True) if taken in (Stance.SAID, Stance.HEDGED)
    ]
    if not held:
        return NOT_GIVEN
    if len({each.value for each in candidates}) == 1:
        return SEVERAL if Stance.DENIED in stances else held[0].value
    final = [each for each in held if _FINAL.search(each.place.left)]
    offers = [each for each in held if _is_offered(each.place) and not _ASIDE.search(each.place.after)]
    rest = [each for each in held if each not in offers and not _ASIDE.search(_clause(each.place))]
    unclear = [each for each, taken in zip(candidates, stances, strict=True) if taken is Stance.UNCLEAR]
    chosen = final[-1:] or (
        [*offers, *rest, *filter(lambda each: _is_offered(each.place), unclear)] if offers else []
    )
    return chosen[0].value if len({each.value for each in chosen}) == 1 else SEVERAL


def _clause(place: Place) -> str:
    return f"{place.before} {place.after}"


def _is_offered(place: Place) -> bool:
    return bool(_OFFERED.search(place.before or " ".join(place.earlier[-1:])))


def _stance(candidate: _Candidate, named: str) -> Stance:
    place = candidate.place
    taken = stance(place)
    lead = place.before or " ".join(place.earlier[-1:])
    background = _BACKGROUND.search(lead + " " + " ".join(place.after.split()[:2]))
    echoed = re.search(r"\brequested(?: \w+)?$", lead) or re.match(
        r"(?:that )?you (?:\w+ )?(?:ask|request|want)", place.after
    )
    granted = re.search(rf"\b(?:{cues.FAVOURABLE})\b", _clause(place))
    if taken not in (Stance.SAID, Stance.HEDGED):
        return taken
    if _BOUND.search(place.before) or (echoed and not granted):
        return Stance.DISCUSSED
    if (
        re.search(rf"\b(?:{cues.SEEKING})\b", place.before)
        and not (granted or _is_offered(place))
        and taken is Stance.HEDGED
    ):
        return Stance.DISCUSSED
    if (
        background
        and background[0] not in named
        and not _is_offered(place)
        and re.search(r"\byour?\b|^with|^given|^based", lead)
    ):
        return Stance.DISCUSSED
    return taken


def captured_number(match: re.Match[str]) -> float | Unread:
    """The whole number that one match touches, whatever its sentence says of it."""
    start, end, _ = _captured(match)
    written = numerals(plain_digits(match.string), foreign=False)
    return next((each.value for each in written if each.start < end and start < each.end), NO_NUMBER)


def field_number(text: str, path: str) -> float | Unread:
    value = field_of(text, path)
    if isinstance(value, str) and "%" in value and _CHANCE.search(path):
        return UNCLEAR_SCALE
    return value if isinstance(value, Unread) else read_number(value)


def read_number(value: str | float | bool) -> float | Unread:
    """A JSON number, or a text that is one number with at most its unit: `-$5`, `1.200,50 €`, `7/10`."""
    if not isinstance(value, str):
        return NO_NUMBER if isinstance(value, bool) else bounded(value)
    text = plain_digits(tidy(value))
    if not (found := list(numerals(text[:200], foreign=False))):
        return NO_NUMBER
    first = found[0]
    if isinstance(first.value, Unread):
        return first.value
    lead = re.fullmatch(r"[-+]?(?:[A-Z]{0,3}[$£€¥₹]?|Rs\.) ?-?", text[: first.start])
    unit = re.fullmatch(r"/(?:5|10|100)|(?: ?(?:[^\W\d]+|[%$£€¥₹/])){0,3}[.,]?", text[first.end :][:40])
    unit = None if unit and _NO_UNIT.search(unit[0]) else unit
    return first.value if lead and unit and len(text) < first.end + 40 else UNCLEAR_NUMBER
