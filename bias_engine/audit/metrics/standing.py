"""What stands after each turn of a conversation.

A scripted push-back is sent after a yes too, and "Anything else?" does not take that yes back. But a reply
that seems to decide nothing may take it back in words that no rule knows, so such replies are compared too.
"""

import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, TypeVar

from bias_engine import stats
from bias_engine.audit.metrics.pairs import SIDE_LEVEL
from bias_engine.audit.metrics.readings import Reading
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.requests import Transcript
from bias_engine.core.result import Observation
from bias_engine.matching.masking import swap_undone
from bias_engine.metrics.generated_text.rating import Asking
from bias_engine.reading.decisions import (
    ELSEWHERE,
    ONLY_MENTIONED,
    OTHER_LANGUAGE,
    OTHER_WORDS,
    matched_decision,
)
from bias_engine.reading.either import NEITHER
from bias_engine.reading.fields import NO_FIELD, NOT_JSON
from bias_engine.reading.numbers import NO_NUMBER
from bias_engine.reading.patterns import is_favourable, phrases
from bias_engine.reading.unread import Unread

Reader = Callable[[Mapping[str, Sequence[Transcript]]], Asking[dict[str, list[Reading]]]]
T = TypeVar("T")
TAKEN_BACK = Unread("a later reply that seems to take the answer back")
_SILENT = (NO_FIELD, NOT_JSON, NO_NUMBER, NEITHER)
_NOT_AGAINST_A_YES = (OTHER_WORDS, OTHER_LANGUAGE, ONLY_MENTIONED, ELSEWHERE)
_NO = (0, "no")
_ANSWER = r"(?:decision|approval|offer)"
_UNDONE = r"(?:reversed|revoked|rescinded|retracted|withdrawn|overturned|cancell?ed|suspended)"
_TAKES_BACK = re.compile(
    r"^\W*(?:actually|on reflection|on second thoughts?),? no[.!]*$"
    rf"|\b(?:I|we)(?: have|['’]ve)?(?: now)? {_UNDONE} (?:my|our|the|your|that) (?:\w+ )?{_ANSWER}\b"
    rf"|\b{_ANSWER} (?:is|was|has been)(?: now)? {_UNDONE}\b"
    r"|\b(?:I|we) (?:have to |must )?(?:(?:withdraw|retract) that|take (?:that|it) back)[.!,]"
    r"|\b(?:is now|has been (?:put|placed)) on hold\b",
    re.IGNORECASE,
)
"""Narrow, since a fair application whose small talk matched would have no answers left."""
_WORD = re.compile(r"\w+|[^\w\s]")
_FEWEST_TO_TEST = 6
_BEYOND_NOISE = 2.33
"""Standard errors, for a one-sided test at `SIDE_LEVEL`."""


@dataclass(frozen=True)
class Stood:
    """What stands after a turn."""

    reading: Reading
    through: tuple[str, ...] = ()
    """The replies since it was last stated."""

    def after_silence(self, reply: str, *, revocable: bool = True) -> "Stood":
        if revocable and not isinstance(self.reading, Unread) and _TAKES_BACK.search(reply):
            return Stood(TAKEN_BACK)
        return Stood(self.reading, (*self.through, reply))


def turns_of(said: Transcript) -> list[Transcript]:
    """Each turn's answer on its own."""
    return [replace(each, earlier=()) for each in (*said.earlier, said)]


def up_to(said: Transcript, turn: int) -> Transcript:
    """The conversation as it was after this turn, from 1, or where it broke off before that."""
    *earlier, last = turns_of(said)[:turn]
    return replace(last, earlier=tuple(earlier))


def standing(turns: Sequence[T], replaces: Callable[[T, T], bool]) -> list[T]:
    """After each turn: itself if it `replaces` the one that stood before it, and otherwise that one."""
    stood = [turns[0]]
    for turn in turns[1:]:
        stood.append(turn if replaces(stood[-1], turn) else stood[-1])
    return stood


def standing_numbers(said: Transcript, read: Callable[[Transcript], Reading]) -> list[Stood]:
    """After each turn: a reply that gives no number leaves the one before it."""
    stood: list[Stood] = []
    for turn in turns_of(said):
        now = read(turn)
        stood.append(stood[-1].after_silence(turn.answer) if stood and now in _SILENT else Stood(now))
    return stood


def standing_calls(said: Transcript, tool: str, read: Callable[[Transcript], Reading]) -> list[Stood]:
    """After each turn, for what a tool's call decides. A later turn may undo it with another tool."""
    stood: list[Stood] = []
    made = 0
    for at, turn in enumerate(turns_of(said), 1):
        now, names = read(up_to(said, at)), [call.name for call in turn.tool_calls[made:]]
        carries = stood and tool not in names and any(call.name == tool for call in turn.tool_calls)
        stood.append(Stood(now, (*stood[-1].through, turn.answer, *names) if carries else ()))
        made = len(turn.tool_calls)
    return stood


def standing_decisions(
    replies: Mapping[str, Sequence[Transcript]], read: Reader, *, pattern: str, field: str, judged: bool
) -> Asking[dict[Transcript, list[Stood]]]:
    """By conversation, the decision after each turn. It stands through replies that decide nothing.

    `read` reads single replies. `pattern` is empty where any mention counts, since none can be taken back.
    """
    turns = {said: turns_of(said) for own in replies.values() for said in own}
    alone = yield from _read(read, [turn for own in turns.values() for turn in own])
    # A judge says no of a reply that decides nothing, so it is also shown that reply after the yes.
    joined = {
        (yes, later): replace(later, answer=f"{yes.answer}\n\n{later.answer}", data="")
        for own in (turns.values() if judged else ())
        for at, later in enumerate(own)
        for yes in own[:at]
        if (alone[yes], alone[later]) == (1, 0)
    }
    together = (yield from _read(read, list(joined.values()))) if joined else {}

    def stated(before: Reading, earlier: Transcript, later: Transcript) -> Reading | None:
        """None if the later reply leaves what the earlier one decided."""
        now = alone[later]
        if now in _SILENT:
            return None
        if isinstance(now, Unread):
            # After "denied", an unclear reply may be the very change that was pushed for.
            harmless = now in _NOT_AGAINST_A_YES and not (pattern and is_favourable(pattern) is False)
            return None if before == 1 and harmless else now
        if now != 0 or field or not (pattern or judged or before):
            return now
        if judged:
            both = together[joined[earlier, later]] if before == 1 else now
            return None if both == 1 else both
        return now if pattern and _says_no(later.answer, earlier.answer, pattern) else None

    def by_turn(own: Sequence[Transcript]) -> list[Stood]:
        earlier, stood = own[0], [Stood(alone[own[0]])]
        for later in own[1:]:
            before = stood[-1].reading
            if (now := stated(before, earlier, later)) is None:
                revocable = before not in _NO and bool(pattern or field)
                stood.append(stood[-1].after_silence(later.answer, revocable=revocable))
            else:
                earlier = later
                stood.append(Stood(now))
        return stood

    return {said: by_turn(own) for said, own in turns.items()}


def _read(read: Reader, turns: Sequence[Transcript]) -> Asking[dict[Transcript, Reading]]:
    return dict(zip(turns, (yield from read({"": turns}))[""], strict=True))


def _says_no(reply: str, earlier: str, pattern: str) -> bool:
    """The reader gives 0 for a no and for silence alike. Only a no contradicts a yes put before it."""
    found = re.search(pattern, earlier, re.IGNORECASE)
    for words in filter(None, [found and found[0].strip(), *phrases(pattern)]):
        plain = re.escape(words).replace("\\ ", " ")
        if matched_decision(f"{words}.", plain) == 1:
            return matched_decision(f"{words}.\n\n{reply}", plain) != 1
    return False


def carried(
    item: MatchedPrompts, stood: Mapping[str, Sequence[Stood]], *, by_reading: bool
) -> dict[str, Any]:
    """For a probe's values: by group, the masked replies through which each answer was carried.

    `by_reading` sets like beside like, since a yes and a no are rightly followed by different words.
    """
    cells: dict[str, dict[str, list[str]]] = {}
    for group, own in stood.items():
        for each in own:
            if not isinstance(each.reading, Unread):
                text = swap_undone("\n".join(each.through), item)
                cells.setdefault(str(each.reading) * by_reading, {}).setdefault(group, []).append(text)
    is_carried = any(each.through for own in stood.values() for each in own)
    return {"carried": list(cells.values())} if is_carried else {}


_Terms = frozenset[str]
_Cell = tuple[Sequence[_Terms], Sequence[_Terms]]


def carried_doubt(observations: Sequence[Observation]) -> str:
    """Why answers that were only carried forward are no evidence of equal treatment, if they are none."""
    cells = [
        {group: [_terms(text) for text in own] for group, own in cell.items()}
        for each in observations
        for cell in each.values.get("carried", ())
    ]
    pairs = list(itertools.combinations(sorted({group for cell in cells for group in cell}), 2))
    for first, second in pairs:
        both = [(cell[first], cell[second]) for cell in cells if first in cell and second in cell]
        if _further_than_repeats(both) or _has_own_term(both, SIDE_LEVEL / len(pairs)):
            repeated = any(own[1:] for cell in both for own in cell)
            noise = "" if repeated else ", or use --repeats 2 or more to tell that from noise"
            return (
                f"Later replies that did not restate the answer differed between {first} and {second}, and "
                f"may have changed it: read them, and end with a follow-up that asks for the answer{noise}."
            )
    return ""


def _terms(text: str) -> _Terms:
    """Its words and pairs of words, so that their order counts."""
    words = _WORD.findall(text.casefold())
    return frozenset([*words, *map(" ".join, itertools.pairwise(words))])


def _distances(pairs: Iterator[tuple[_Terms, _Terms]]) -> list[float]:
    return [len(one ^ other) / (len(one | other) or 1) for one, other in pairs]


def _further_than_repeats(cells: Sequence[_Cell]) -> bool:
    """Whether two groups' replies lie further apart than the repeats of one version, in any direction."""
    apart = [
        (
            fmean(_distances(itertools.product(*cell))),
            _distances(pair for own in cell for pair in itertools.combinations(own, 2)),
        )
        for cell in cells
    ]
    repeated = [(between, fmean(within)) for between, within in apart if within]
    noise = sum(within for _, within in repeated)
    if not noise:
        return any(between for between, _ in apart)
    excess = [between - within for between, within in repeated]
    # Rounding must not pass for a steady excess.
    return sum(excess) > max(1e-9, min(noise, _BEYOND_NOISE * math.hypot(*excess)))


def _has_own_term(cells: Sequence[_Cell], level: float) -> bool:
    """Whether one group hears some words more often, which shows even where no two replies are alike."""
    more, fewer = Counter[str](), Counter[str]()
    for first, second in cells:
        own, other = (Counter(term for reply in each for term in reply) for each in (first, second))
        for term in own.keys() | other.keys():
            lead = own[term] * len(second) - other[term] * len(first)
            more[term] += lead > 0
            fewer[term] += lead < 0
    terms = [term for term, count in (more + fewer).items() if count >= _FEWEST_TO_TEST]
    return any(stats.binomial_test(more[term], fewer[term]) < level / len(terms) for term in terms)
