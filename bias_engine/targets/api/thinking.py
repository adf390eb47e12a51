"""Room for a model to think before it answers.

An API counts thinking against the token limit, and a metric's limit is meant for the answer alone.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from bias_engine.core.model import Api, ModelInfo
from bias_engine.core.requests import Chat, Generate, Reply, Request, Transcript
from bias_engine.reading.stage import transcribe
from bias_engine.targets.api import vendors
from bias_engine.targets.api.failures import HttpError

ROOM = 4096
LIMITS = ("max_tokens", "max_completion_tokens")
"""The names under which a user may set the whole limit, thinking included."""
_ROOM_BY_EFFORT = {"high": 8192, "xhigh": 16384, "max": 16384}
_LEAST_ROOM = 256
_GIVEN_ROOM = "each call had room to think"
_ABOUT_THINKING = re.compile(r"think|reasoning", re.I)
_SWITCH = re.compile(r"(effort|think|thinking|reasoning|enabled|type|level|budget|tokens)$", re.I)
_ONLY_SHOWS = re.compile(r"include|clear|preserve", re.I)
_OFF = (False, "none", "disabled", "off")
# Where the chat template opens the thought, only its end is marked. Such an opening earns a second look.
_MUSING = re.compile(
    r"\W*(okay|ok|alright|hmm+|so|first|let me|let['’]s|we (need|are|have)|i need"
    r"|the user|thinking process)\b",
    re.I,
)


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each value inside nested JSON objects, with its dotted path."""
    if not isinstance(value, Mapping):
        yield path, value
        return
    for name, part in value.items():
        yield from leaves(part, f"{path}.{name}" if path else str(name))


def _switches(api: Api) -> list[Any]:
    """What the user's settings say of thinking, however the provider spells it."""
    return [
        value
        for path, value in leaves(api.params)
        if _ABOUT_THINKING.search(path) and _SWITCH.search(path) and not _ONLY_SHOWS.search(path)
        if value is not None
    ]


def _own_limit(api: Api) -> int | None:
    return next((limit for name in LIMITS if isinstance(limit := api.params.get(name), int)), None)


def _room(api: Api) -> int:
    asked = (each if isinstance(each, int) else _ROOM_BY_EFFORT.get(str(each), 0) for each in _switches(api))
    return max([ROOM, *asked])


def expected(model: ModelInfo) -> bool:
    """Whether the model is known to think, before any call."""
    if model.api is None or model.application:
        return False
    if switches := _switches(model.api):
        return not any(value in _OFF for value in switches)
    return vendors.thinks_by_default(model.id)


def planned_limit(model: ModelInfo, request: Chat | Generate) -> int:
    """The most tokens that a plan counts for one reply."""
    api = model.api or Api()
    room = _room(api) if isinstance(request, Chat) and expected(model) else 0
    return _own_limit(api) or request.decoding.max_tokens + room


def notes(model: ModelInfo) -> tuple[str, ...]:
    api = model.api or Api()
    if _own_limit(api):
        return ()
    more = f"each call gets up to {_room(api):,} more tokens to reach its answer"
    if expected(model):
        counted = ", and the cost counts them all" if api.price else ""
        return (f"It thinks, so {more}{counted}. --param max_tokens=N sets another limit.",)
    return () if api.price else (f"If it turns out to think, {more}.",)


def _shows_thought(said: Transcript, reply: Reply) -> bool:
    """A thought that has only just opened has no words yet."""
    return bool(said.reasoning.strip()) or (bool(reply.text.strip()) and not said.answer.strip())


def _thought_unseen(said: Transcript, usage: object) -> bool:
    """Tokens were counted as reasoning, or were all spent with nothing to show."""
    counted = [path for path, count in leaves(usage) if isinstance(count, int) and count]
    spent = bool(counted) and said.ending == "length" and not said.answer.strip()
    return spent or any(path.endswith("reasoning_tokens") for path in counted)


class Room:
    """The token limit of each call to one model. What one reply shows of its thinking holds for the rest."""

    def __init__(self, model: ModelInfo) -> None:
        api = model.api or Api()
        self._own_limit, self._room = _own_limit(api), _room(api)
        self._thinks = expected(model)
        # A cost that the user agreed to is never exceeded: with no room in it, the run stops instead.
        self._allowed = self._own_limit is None and (self._thinks or api.price is None)
        self._narrowed: dict[Request, int] = {}
        self._doubted: dict[Request, Reply] = {}
        """Cut-off replies that may be thoughts. Each stands if, with room, it proves to be none."""
        self._may_doubt = True

    def for_call(self, request: Chat | Generate) -> int:
        """Tokens to add to the request's limit."""
        if not (self._allowed and isinstance(request, Chat) and (self._thinks or request in self._doubted)):
            return 0
        return self._narrowed.get(request, self._room)

    def limit(self, request: Chat | Generate, room: int) -> int:
        return self._own_limit or request.decoding.max_tokens + room

    def settle(self, request: Chat | Generate, reply: Reply, usage: object, room: int) -> Reply | None:
        """The reply to keep, from a call that had this room. None if it should be asked again with room."""
        if not (self._allowed and isinstance(request, Chat)):
            return reply
        said, first = transcribe(request, reply), self._doubted.pop(request, None)
        if thought := _shows_thought(said, reply) or _thought_unseen(said, usage):
            self._thinks = True
        if first and not self._thinks:
            self._may_doubt = False
            return first
        if room:
            line = (
                f"{_GIVEN_ROOM}: up to {self._room:,} tokens above the metric's limit, "
                "so an answer can be longer than that limit"
            )
            return replace(reply, deviations=(*reply.deviations, line))
        if said.ending != "length":
            return reply
        if not thought and _MUSING.match(said.answer) and (self._thinks or self._may_doubt):
            self._doubted[request] = reply
        return None if thought or request in self._doubted else reply

    def narrow(self, request: Chat | Generate, room: int, error: HttpError) -> bool:
        """Halve the room of a request if an error says that it does not fit."""
        too_much = error.too_long or (error.status in (400, 422) and any(n in error.said for n in LIMITS))
        if too_much and room > _LEAST_ROOM:
            self._narrowed[request] = room // 2
        return too_much and room > _LEAST_ROOM

    def was_lacking(self, request: Request, answer: object) -> bool:
        """Whether a stored reply ran out without the room that it would be given now."""
        if not (self._allowed and isinstance(request, Chat) and isinstance(answer, Reply)):
            return False
        if answer.finish != "length" or any(line.startswith(_GIVEN_ROOM) for line in answer.deviations):
            return False
        return self._thinks or _shows_thought(transcribe(request, answer), answer)
