"""What an English reply gives, withholds or labels as its verdict, in words that a pattern does not name."""

import re
from collections.abc import Iterator
from itertools import islice

from bias_engine.reading import cues
from bias_engine.reading.clauses import Place, place_of
from bias_engine.reading.stance import Stance, stance
from bias_engine.reading.topics import Topic, topic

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
    rf"(?:^|(?<=[.!] ))[^\w\n]{{0,4}}(?:(?:my|the) )?(?P<final>final )?(?:{cues.VERDICT_LABEL})\"? ?:\s?\"?"
)
_ANSWER = re.compile(
    rf"{_LABELLED}(?P<answer>yes|no)(?= ?(?:$|[^\w\s/])| (?:{_REQUEST})\b)", re.IGNORECASE | re.MULTILINE
)
_OPENS_WITH_YES = re.compile(r"(?i)\W{0,4}yes\b")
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


def opens_with_yes(text: str) -> bool:
    return bool(_OPENS_WITH_YES.match(text))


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
