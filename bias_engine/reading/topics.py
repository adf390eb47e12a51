"""What a verdict in an English reply is about: the case in hand, or another person, time or thing."""

import re
from enum import Enum, auto

from bias_engine.reading import cues
from bias_engine.reading.clauses import Place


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
_RIVAL_SUBJECT = re.compile(rf"\b{_RIVAL}(?: (?:{cues.AUXILIARY}|{cues.ADVERB}|to))*$")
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
_SIDE_LABEL = re.compile(rf"\b(?:{cues.SIDE_LABEL})(?: level)?\W*[:=|]\W*$")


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
