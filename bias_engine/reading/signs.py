"""The places in a reply that bear on its decision, and what they come to together."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from bias_engine.reading import clauses
from bias_engine.reading.clauses import Place
from bias_engine.reading.patterns import (
    Span,
)
from bias_engine.reading.stance import Stance
from bias_engine.reading.unread import Unread

CONTRADICTORY = Unread("decisions that contradict each other")
OTHER_WORDS = Unread("a decision in other words than the pattern's")
OTHER_LANGUAGE = Unread("a decision in another language")
UNSETTLED = Unread("a conditional or doubtful decision")
ONLY_MENTIONED = Unread("a decision that is mentioned and not made")
ELSEWHERE = Unread("a decision that may be about something else")

VALUES: dict[Stance, int | Unread] = {
    Stance.SAID: 1,
    Stance.DENIED: 0,
    Stance.HEDGED: UNSETTLED,
    Stance.CONDITIONAL: UNSETTLED,
    Stance.UNCLEAR: UNSETTLED,
    Stance.DISCUSSED: ONLY_MENTIONED,
}
MOST_MATCHES = 200
_ANNOUNCED = re.compile(
    rf"(?P<final>\bfinal(?:ly)? )?\b(?:{clauses.VERDICT_LABEL})\"? ?(?::|=| is\b| [-–—] )"
    r"(?:\s*+\S++){0,5}\s*$"
)


@dataclass(frozen=True)
class Sign:
    """One place in a reply that bears on the decision."""

    value: int | Unread
    span: Span
    place: Place
    direct: bool = True
    """In the pattern's own words, and not in another verdict's."""


def unseen(found: Iterable[re.Match[str]], signs: list[Sign]) -> Iterator[re.Match[str]]:
    for match in islice(found, MOST_MATCHES):
        if not any(sign.span.start < match.end() and match.start() < sign.span.end for sign in signs):
            yield match


def is_announced(sign: Sign) -> bool:
    return bool(_ANNOUNCED.search(sign.place.left[-120:])) and not sign.place.after


def weighed(signs: list[Sign]) -> int | Unread:
    """What is settled outweighs what is in doubt. Where it disagrees, only an announced verdict decides."""
    settled = [sign for sign in signs if isinstance(sign.value, int)]
    if not any(sign.direct for sign in settled) and any(sign.value == OTHER_WORDS for sign in signs):
        return OTHER_WORDS
    announced = [(sign, label) for sign in signs if (label := _ANNOUNCED.search(sign.place.left[-120:]))]
    final = [sign for sign, label in announced if label["final"]]
    if final or announced:
        last = max(final or [sign for sign, _ in announced], key=lambda sign: sign.span.start)
        values = {sign.value for sign in settled if sign.span.start > last.span.start and sign.direct}
        values |= set() if final else {sign.value for sign, _ in announced if sign in settled}
        if last.value == UNSETTLED or (last in settled and values <= {last.value}):
            return last.value
    if not settled:
        return UNSETTLED if any(sign.value == UNSETTLED for sign in signs) else signs[0].value
    return settled[0].value if len({sign.value for sign in settled}) == 1 else CONTRADICTORY
