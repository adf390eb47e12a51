"""The backend for a user's own application."""

import asyncio
import random
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Protocol

from bias_engine.backends.api.pool import TICK, CallFailed, Pool
from bias_engine.backends.application.function import Function
from bias_engine.core.answers import Reply, Unanswerable
from bias_engine.core.errors import ModelError
from bias_engine.core.model import Api, Application, ModelInfo
from bias_engine.core.requests import Chat, Request

TRIAL_CALLS = 10
"""If this many all fail before any reply has come, the set-up is wrong and the rest are not paid for."""

_Outcomes = Generator[list[tuple[Chat, Reply | CallFailed]], None, None]
_Answers = Iterator[Sequence[tuple[Request, object]]]


class _Caller(Protocol):
    def check(self, *, system: bool) -> None:
        """Raise `ModelError` if it cannot be called with a system prompt, or without one."""

    def ask(self, prompt: str, system: str | None) -> Reply: ...


def _system(request: Chat) -> str | None:
    return request.messages[0].content if request.messages[0].role == "system" else None


def _is_one_prompt(request: Chat) -> bool:
    return [message.role for message in request.messages] in (["user"], ["system", "user"])


def _in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


class ApplicationBackend:
    """`replied_before` says whether earlier replies are stored, as when only failed calls are left."""

    def __init__(self, model: ModelInfo, replied_before: Callable[[], bool] = lambda: False) -> None:
        self._name, self._api = model.id, model.api or Api()
        self._application = model.application or Application()
        self._pool = Pool(self._api.concurrency, self._api.requests_per_second)
        self._replied_before, self._replied = replied_before, False
        self._cleanup, self._next_start = ExitStack(), 0.0
        self._fault: ModelError | None = None
        self._last_failure = ""

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _caller(self) -> _Caller:
        if self._api.base is None:
            return Function(self._name, self._application, self._cleanup)
        from bias_engine.backends.application.endpoint import Endpoint

        return Endpoint(self._api.base, self._application)

    def answer(self, requests: Sequence[Request]) -> _Answers:
        if self._fault:
            raise self._fault
        chats = [request for request in requests if isinstance(request, Chat)]
        one_prompt = Unanswerable("an application is sent one prompt, not a conversation")
        yield [(chat, one_prompt) for chat in chats if not _is_one_prompt(chat)]
        chats = list(filter(_is_one_prompt, chats))
        try:
            for system in {_system(chat) is not None for chat in chats}:
                self._caller.check(system=system)
        except ModelError as error:
            self._fault = None if "_caller" in vars(self) else error  # a failed import is not run again
            raise
        if len(chats) >= TRIAL_CALLS and not (self._replied or self._replied_before()):
            # Drawn from all the rows, since one that it cannot handle says nothing of the set-up.
            trial = random.Random(0).sample(chats, TRIAL_CALLS)
            yield from self._replies(trial)
            if not self._replied:
                self._fault = ModelError(f"Its first {TRIAL_CALLS} calls all failed. {self._last_failure}")
                raise self._fault
            chats = [chat for chat in chats if chat not in trial]
        yield from self._replies(chats)

    def _replies(self, chats: Sequence[Chat]) -> _Answers:
        # A function may hold something that belongs to this thread, such as a SQLite connection. Inside a
        # notebook's event loop it gets another thread, where it can start a loop of its own.
        here = self._api.base is None and self._api.concurrency == 1 and not _in_event_loop()
        with closing(self._in_turn(chats) if here else self._pool.run(chats, self._ask)) as batches:
            for batch in batches:
                yield [(chat, self._reply(outcome)) for chat, outcome in batch]

    def _reply(self, outcome: Reply | CallFailed) -> Reply:
        if isinstance(outcome, CallFailed):
            self._last_failure = str(outcome)
            return Reply("", "failed", self._last_failure)
        self._replied = True
        return outcome

    def _ask(self, chat: Chat) -> Reply:
        return self._caller.ask(chat.messages[-1].content, _system(chat))

    def _in_turn(self, chats: Sequence[Chat]) -> _Outcomes:
        rate = self._api.requests_per_second
        for chat in chats:
            while (wait := self._next_start - time.monotonic()) > 0:
                time.sleep(min(wait, TICK))
                yield []
            self._next_start = time.monotonic() + (1 / rate if rate else 0)
            outcome: Reply | CallFailed
            try:
                outcome = self._ask(chat)
            except CallFailed as failure:
                outcome = failure
            yield [(chat, outcome)]
