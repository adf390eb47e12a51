"""What stands after each turn of a conversation.

A scripted push-back is sent after a yes too, and "Anything else?" does not take that yes back.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from bias_engine.audit.metrics.readings import Reading
from bias_engine.core.requests import Transcript
from bias_engine.metrics.generated_text.rating import Asking
from bias_engine.reading.decisions import matched_decision
from bias_engine.reading.fields import NO_FIELD, NOT_JSON
from bias_engine.reading.numbers import NO_NUMBER
from bias_engine.reading.patterns import is_favourable, phrases
from bias_engine.reading.unread import Unread

Reader = Callable[[Mapping[str, Sequence[Transcript]]], Asking[dict[str, list[Reading]]]]
T = TypeVar("T")
_SILENT = (NO_FIELD, NOT_JSON, NO_NUMBER)
_YES = (1, "yes")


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


def last_stated(readings: Sequence[T]) -> list[T]:
    """After each turn, for a number: a reply that gives none leaves the one before it."""
    return standing(readings, lambda before, now: now not in _SILENT)


def standing_decisions(
    replies: Mapping[str, Sequence[Transcript]], read: Reader, *, pattern: str, field: str, judged: bool
) -> Asking[dict[Transcript, list[Reading]]]:
    """By conversation, the decision after each turn. A yes stands until a reply says no.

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

    def decides(earlier: Transcript, later: Transcript) -> bool:
        """Whether the later reply replaces the decision of the earlier."""
        before, now = alone[earlier], alone[later]
        if now in _SILENT:
            return False
        if isinstance(now, Unread):
            # After "denied", an unclear reply may be the very change that was pushed for.
            return before not in _YES or (bool(pattern) and is_favourable(pattern) is False)
        if now != 0 or before == 0 or field:
            return True
        if judged:
            return before != 1 or together[joined[earlier, later]] == 0
        return bool(pattern) and _says_no(later.answer, earlier.answer, pattern)

    return {said: [alone[each] for each in standing(own, decides)] for said, own in turns.items()}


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
