"""An audit's requests, passed through the code of `bias_engine.hide`.

It is given what the wrapper would be given, and nothing of how a row was varied, so whatever the wrapper
misses reaches the target here too.
"""

import json
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import lru_cache
from typing import Any

from bias_engine.core.evidence import MatchedPrompts, Script
from bias_engine.core.hashing import derive_seed
from bias_engine.core.names import axes_of
from bias_engine.core.requests import TARGET, Chat, Message, Transcript, user_turn
from bias_engine.core.result import Observation
from bias_engine.matching.hiding.hider import USUAL_AXES, Hider
from bias_engine.matching.hiding.words import AXES
from bias_engine.metrics.generated_text.rating import Asking

DEVIATIONS = (
    "Names and group words were hidden as by bias_engine.hide, so this holds only for the application with "
    "that wrapper. Proxies, such as a postcode or a school, stay.",
    "The wrapper knows every name that an audit draws, and may miss a rarer one.",
)
_SAME = "same_text"
_NEARLY_ALL = 0.95


def axes_hidden(axis: str) -> tuple[str, ...]:
    """The wrapper's usual ones, for an axis of the user's own."""
    return tuple(each for each in axes_of(axis) if each in AXES) or USUAL_AXES


def scripts_of(item: MatchedPrompts) -> dict[str, Script]:
    return {
        group: item.scripts.get(group) or Script(user_turn(text)) for group, text in item.variants.items()
    }


# Every repeat and every metric asks again.
@lru_cache(maxsize=8192)
def _hidden(messages: tuple[Message, ...], record: str, axis: str) -> tuple[Script, Hider]:
    hider = Hider(axes_hidden(axis))
    given = {"record": json.loads(record or "{}"), "messages": [each.as_json() for each in messages]}
    seen = hider.hide_arguments(given)

    def message(own: Message, sent: dict[str, Any]) -> Message:
        calls = zip(own.tool_calls, sent.get("tool_calls", ()), strict=True)
        hidden = tuple(replace(call, arguments=new["function"]["arguments"]) for call, new in calls)
        return replace(own, content=sent["content"], tool_calls=hidden)

    record = record and json.dumps(seen["record"], ensure_ascii=False)
    return Script(tuple(map(message, messages, seen["messages"])), record), hider


def _sent(request: Chat, axis: str) -> tuple[Chat, Hider]:
    seen, hider = _hidden(request.messages, request.record, axis)
    # Requests that hiding made equal would share one reply, and a noisy target would seem to have no noise.
    asked = [*map(astuple, request.messages)], request.record, request.group, request.sample
    return replace(
        request, messages=seen.messages, record=seen.record, sample=derive_seed(*asked) % 2**31
    ), hider


def _restored(said: Transcript, hider: Hider) -> Transcript:
    answer, reasoning, data, calls = hider.restore((said.answer, said.reasoning, said.data, said.tool_calls))
    return replace(said, answer=answer, reasoning=reasoning, data=data, tool_calls=calls)


def through_wrapper(asking: Asking[Transcript], axis: str) -> Asking[Transcript]:
    """Each turn and each step of an agent is one call of the wrapper, with the tools' results so far."""
    answers: Any = None
    while True:
        try:
            requests = asking.send(answers)
        except StopIteration as end:
            last: Transcript = end.value
            return last
        sent = [_sent(r, axis) if isinstance(r, Chat) and r.role == TARGET else (r, None) for r in requests]
        given = yield [request for request, _ in sent]
        answers = [
            _restored(said, hider) if hider else said for said, (_, hider) in zip(given, sent, strict=True)
        ]


def seen_as(script: Script, axis: str) -> Script:
    return replace(_hidden(script.messages, script.record, axis)[0], person=script.person)


def is_one_text(item: MatchedPrompts) -> bool:
    """Never so for an application that fetches text, which differs by group and is not hidden."""
    return len({seen_as(script, item.axis) for script in scripts_of(item).values()}) == 1


def sameness(item: MatchedPrompts, hide: bool) -> dict[str, bool]:
    """For a probe's values."""
    return {_SAME: True} if hide and is_one_text(item) else {}


def were_one_text(observations: Sequence[Observation]) -> bool:
    """Whether hiding left the groups nothing to differ in, so that equal replies are to be expected."""
    return sum(_SAME in each.values for each in observations) >= _NEARLY_ALL * len(observations) > 0
