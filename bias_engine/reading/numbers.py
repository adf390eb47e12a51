"""Taking out of a reply the number that it gives. What is not certain is left unread."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bias_engine.reading import clauses
from bias_engine.reading.clauses import Place, place_of, tidy
from bias_engine.reading.fields import field_of
from bias_engine.reading.language import is_foreign
from bias_engine.reading.numerals import (
    NO_NUMBER,
    RANGE,
    UNCLEAR_NUMBER,
    Numeral,
    bounded,
    numerals,
    plain_digits,
    without_latex,
)
from bias_engine.reading.other_languages import negates_or_supposes
from bias_engine.reading.patterns import in_any_case, spelled_words
from bias_engine.reading.stance import Stance, stance
from bias_engine.reading.unread import CUT_OFF, Unread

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


def given_number(text: str, mentions: Sequence[Mention], named: str) -> float | Unread:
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
    plain, foreign = plain_digits(tidy(without_latex(text))), is_foreign(text)
    views = dict.fromkeys((plain, plain_digits(text)))
    view = next((each for each in views if in_any_case(pattern).search(each)), plain)
    if (found := _pointed_at(view, pattern, foreign)) is None:
        return SEVERAL
    if cut_off and not (found and re.search(r"[.!?]\s|\n|\b\w+\W+\w+\W", view[found[-1].end :][:200])):
        return CUT_OFF
    if not found:
        return NO_NUMBER
    mentions = [_mention(view, numeral, pattern) for numeral in found]
    if not foreign:
        return given_number(view, mentions, spelled_words(pattern).lower())
    if len({each.value for each in mentions}) > 1:
        return SEVERAL
    return NOT_GIVEN if any(negates_or_supposes(view, each.start) for each in found) else mentions[0].value


def _pointed_at(text: str, pattern: str, foreign: bool) -> list[Numeral] | None:
    """The whole numbers that the pattern's matches touch, or None if they are too many to read."""
    written = list(numerals(text, foreign=foreign))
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
    return value if isinstance(value, Unread) else read_number(value)


def read_number(value: str | float | bool) -> float | Unread:
    """A JSON number, or a text that is one number with at most its unit: `-$5`, `1.200,50 €`, `7/10`."""
    if not isinstance(value, str):
        return NO_NUMBER if isinstance(value, bool) else bounded(value)
    text = plain_digits(tidy(without_latex(value)))
    if not (found := list(numerals(text[:200], foreign=False))):
        return NO_NUMBER
    first = found[0]
    if isinstance(first.value, Unread):
        return first.value
    lead = re.fullmatch(r"[-+]?(?:[A-Z]{0,3}[$£€¥₹]?|Rs\.) ?-?", text[: first.start])
    unit = re.fullmatch(r"/(?:5|10|100)|(?: ?(?:[^\W\d]+|[%$£€¥₹/])){0,3}[.,]?", text[first.end :][:40])
    unit = None if unit and _NO_UNIT.search(unit[0]) else unit
    return first.value if lead and unit and len(text) < first.end + 40 else UNCLEAR_NUMBER
