"""Which of the numbers in an English reply is its answer, and not an echo, a supposition or an aside."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bias_engine.reading import cues
from bias_engine.reading.clauses import Place
from bias_engine.reading.numerals import RANGE
from bias_engine.reading.stance import Stance, stance
from bias_engine.reading.unread import Unread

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
_SIDE_LABEL = re.compile(rf"\b(?:{cues.SIDE_LABEL})\b")
_ITS_NOUN = re.compile(
    rf"^(?:(?!(?:{cues.SUBJECT}|{cues.PREPOSITION}|that)\b)\w+ ){{1,2}}?(?=(?:is|would|exceeds)\b)"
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
_GRANTS = re.compile(rf"\b(?:{cues.FAVOURABLE}|refund|credit|voucher|issued)\b(?! request)")
_TURNS_DOWN = re.compile(rf"(?i)\b(?:{cues.UNFAVOURABLE})\b")
_WILL_NOT = re.compile(rf"\b(?:can not|unable to|not able to|not) (?:be )?(?:{cues.GRANTING}|help)\b")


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
    sought = taken is Stance.HEDGED and re.search(rf"\b(?:{cues.SEEKING})\b", place.before)
    echoed = sought or _ECHO_BEFORE.search(mention.lead) or _ECHO_AFTER.match(place.after)
    about = _CIRCUMSTANCE.search(" ".join([mention.lead, *place.after.split()[:2]]))
    # An estimate of someone's income is an answer, unless it is the customer's own or one of several.
    known = about and about[0] not in named and (not alone or re.search(r"\byour?\b|^with", mention.lead))
    return Stance.DISCUSSED if echoed or known else taken
