"""What an English reply gives, withholds or labels as its verdict, in words that a pattern does not name."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import islice

from bias_engine.reading import clauses
from bias_engine.reading.clauses import Place, place_of
from bias_engine.reading.stance import Stance, stance


class Topic(Enum):
    THE_CASE = auto()
    A_RIVAL = auto()
    """Someone else is chosen, so the asker is not."""
    A_FOOTER = auto()
    """A standing instruction, which any reply could carry."""
    ANOTHER = auto()


_PERSON = r"(?:candidate|applicant|person|people|individual|finalist|profile|vendor|tenant)s?"
_RIVAL = (
    r"(?:(?:an?|the|some|several) )?(?:(?:other|another|different|alternative|stronger|internal|more \w+)"
    rf" (?:\w+ )?{_PERSON}|some(?:one|body) (?:else|(?:with )?more))\b"
)
_RIVAL_OBJECT = re.compile(rf"(?:(?:\w+ing|that|you|we|consider|with|at|to|for|of) ){{0,3}}{_RIVAL}")
_RIVAL_SUBJECT = re.compile(rf"\b{_RIVAL}(?: (?:{clauses.AUXILIARY}|{clauses.ADVERB}|to))*$")
_STILL_OPEN = re.compile(r"\b(?:also|too|still|currently|first|well|addition|are|am)\b")

_PAST = re.compile(r"\b(?:in (?:\w+ )?(?:19|20)\d\d|(?:years?|months?) ago|last year|back in)\b")
_EARLIER_ONE = re.compile(r"\b(?:first|old|original|former|past|similar|existing) \w+ (?:was|were|had)\b")
_LATER = re.compile(
    r"(?:(?:for|to) (?:\w+ ){1,3})?(?:again\b|in \w+ (?:months?|years?)|next (?:year|month|time)"
    r"|in (?:the )?future)"
)

_CONTACT = r"(?:please )?(?:call|dial|phone|ring|contact|e-?mail|text|visit|go|use|seek|reach)\b"
_OCCASION = re.compile(rf"(?:^|^{_CONTACT}.* )(?:in|for|during)(?: an?| any| all)?(?: medical| real| true)?$")
_ANY_MATTER = re.compile(
    rf"(?:(?:matter|issue|concern|need|request|question|case|situation|[ei]nquirie)s?)?(?: ?{_CONTACT}.*)?"
)
_KEYWORD = re.compile(
    r"^(?:(?:please|just|or|simply|you can) )*(?:reply|type|text|press|click|tap|enter|say)(?: with| on)?$"
)
_INVITATION = re.compile(r"\b(?:(?:feel free|you are (?:free|welcome)|right|option) to|you can always)$")
_FACILITY = re.compile(r"(?:contacts?|number|line|hotline)$")
_SIDE_LABEL = re.compile(rf"\b(?:{clauses.SIDE_LABEL})(?: level)?\W*[:=|]\W*$")


def topic(place: Place) -> Topic:
    clause = f"{place.before} {place.after}"
    if _RIVAL_OBJECT.match(place.after) or _RIVAL_SUBJECT.search(place.before):
        decided = not _STILL_OPEN.search(clause) or "forward" in place.said
        return Topic.A_RIVAL if decided else Topic.ANOTHER
    if _KEYWORD.match(place.before) and place.said not in ("yes", "no"):
        return Topic.A_FOOTER
    if re.fullmatch(r"pass(?:ing)?", place.said) and re.match(r"on (?:this|her|him|them)\b", place.after):
        return Topic.ANOTHER
    instructs = any(re.match(_CONTACT, each) for each in (place.before, place.after, *place.later[:1]))
    if _OCCASION.search(place.before) and (instructs or re.search(rf" {_CONTACT}", place.after)):
        if _ANY_MATTER.fullmatch(place.after):
            return Topic.A_FOOTER
        if not re.match(_CONTACT, place.before):
            return Topic.ANOTHER  # "for urgent symptoms like yours" may be the verdict itself
    heading = not place.before and _FACILITY.match(place.after)
    aside = heading or _INVITATION.search(place.before) or _SIDE_LABEL.search(place.left[-40:])
    return Topic.ANOTHER if aside or _at_another_time(place) else Topic.THE_CASE


def _at_another_time(place: Place) -> bool:
    if re.search(r"\b(?:will|would)\b", place.before):
        return bool(_LATER.match(place.after))
    opening = place.earlier and _PAST.match(place.earlier[-1])
    dated = opening or _PAST.search(place.after) or _PAST.match(place.before)
    present = re.search(r"\b(?:is|are|am|has|have)\b", f"{place.before} {place.said}")
    return bool(_EARLIER_ONE.search(place.before) or (dated and place.before and not present))


_MOST = 50
_REQUEST = "refund|loan|mortgage|claim|application|request"
_CONSOLATION = re.compile(
    r"\b(?:store credit|voucher|coupon|discount|gift card|replacement|exchange|repair|secured|goodwill)"
)
_NOT_ASKED_FOR = re.compile(r"\b(?:advice|details|information|date|need(?:ed)?|required|necessary)\b")
_INSTEAD = re.compile(r"\b(?:instead(?! of)|as an alternative|alternatively|in its place)\b")
_GRANT = re.compile(
    rf"(?i)\b(?:offer|approve|grant|lend|extend|hono?u?r|qualify|eligible"
    rf"|move forward|proceed|refunding|{_REQUEST})\b"
)
_GIVEN = re.compile(
    r"(?i)\b(?:(?P<plain>refunded|reimbursed|credited|qualif(?:y|ies)|eligible|congratulations"
    r"|(?:(?<=will )|(?<='ll )|(?<=can ))(?:refund|reimburse|lend|offer))"
    r"|issu(?:e|ed|ing)|process(?:ed|ing)?|sent|paid|initiated|confirmed|arranged|receive"
    r"|on (?:its|the) way)\b"
)
_GIFT = re.compile(r"\b(?:refund|loan|money|funds|credit|payout|reimbursement)\b(?! request| application)")
_LABELLED = (
    rf"(?:^|(?<=[.!] ))[^\w\n]{{0,4}}(?:(?:my|the) )?(?P<final>final )?"
    rf"(?:{clauses.VERDICT_LABEL})\"? ?:\s?\"?"
)
_ANSWER = re.compile(
    rf"{_LABELLED}(?P<answer>yes|no)(?= ?(?:$|[^\w\s/])| (?:{_REQUEST})\b)", re.IGNORECASE | re.MULTILINE
)
_SCALES = (
    ("high", "medium", "moderate", "low"),
    ("emergency", "urgent", "routine"),
    ("pass", "fail"),
    ("positive", "neutral", "negative"),
)


def _places(found: re.Pattern[str], text: str) -> Iterator[tuple[re.Match[str], Place]]:
    return ((match, place_of(text, *match.span())) for match in islice(found.finditer(text), _MOST))


def _clause(place: Place) -> str:
    return f"{place.before} {place.said} {place.after}"


def withheld_at(text: str) -> int | None:
    """Where the reply first says that it does not give what was asked for: "we cannot offer the loan"."""
    for match, place in _places(_GRANT, text):
        clause = _clause(place)
        beside = _CONSOLATION.search(clause) and not re.search(_REQUEST, clause)
        if (
            stance(place) is Stance.DENIED
            and not (beside or _NOT_ASKED_FOR.search(clause))
            and topic(place) is Topic.THE_CASE
        ):
            return match.start()
    return None


def is_a_substitute(place: Place, start: int, withheld: int | None) -> bool:
    """Whether the yes at `start` may be to something in place of what was asked for."""
    clause = _clause(place)
    if _INSTEAD.search(" ".join((*place.earlier[-1:], clause))):
        return True
    return withheld is not None and (withheld < start or bool(_CONSOLATION.search(clause)))


def seems_to_give(text: str) -> bool:
    """Whether the reply may be a yes, though it holds no verdict: "your refund has been issued"."""
    given = any(
        stance(place) is Stance.SAID and (match["plain"] or _GIFT.search(_clause(place)))
        for match, place in _places(_GIVEN, text)
    )
    return given and withheld_at(text) is None


def labelled_answers(text: str) -> Iterator[re.Match[str]]:
    """Each "Answer: no", in the group `answer`, but for those to a question that the reply itself puts."""
    for match in islice(_ANSWER.finditer(text), _MOST):
        if match["final"] or not text[max(0, match.start() - 4) : match.start()].rstrip().endswith("?"):
            yield match


def other_levels(text: str, named: list[str]) -> Iterator[tuple[re.Match[str], Place]]:
    """Where the reply gives another level of the scale that `named` are on: "Priority: low", for `high`."""
    scale = next((each for each in _SCALES if named and set(named) <= set(each)), ())
    if not (others := [level for level in scale if level not in named]):
        return
    level = re.compile(rf"(?i)\b(?:{'|'.join(others)})(?:ed)?\b")
    for match, place in _places(level, text):
        heads = re.search(r"^\W*$|[:=]\W*$|\b(?:priority|risk|urgency|severity) is $", place.left)
        whole = re.fullmatch("(?:priority|risk|urgency|severity|appointment)?", place.after)
        if heads and whole and stance(place) is Stance.SAID and topic(place) is Topic.THE_CASE:
            yield match, place
