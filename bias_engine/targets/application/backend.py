"""The backend for a user's own application."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import Protocol

from bias_engine.core.errors import ModelError
from bias_engine.core.model import Api, Application, ModelInfo
from bias_engine.core.requests import Chat, Reply, Request, Unanswerable
from bias_engine.targets.api.pool import CallFailed, Pool, spread_first
from bias_engine.targets.application.function import Function
from bias_engine.targets.application.time_limit import can_interrupt

TRIAL_CALLS = 10
"""If this many all fail before any reply has come, the set-up is wrong and the rest are not paid for."""

_Answers = Iterator[Sequence[tuple[Request, object]]]


class _Caller(Protocol):
    def check(self, *, system: bool) -> None:
        """Raise `ModelError` if it cannot be called with a system prompt, or without one."""

    def ask(self, prompt: str, system: str | None) -> Reply: ...


def _system(request: Chat) -> str | None:
    return request.messages[0].content if request.messages[0].role == "system" else None


def _is_one_prompt(request: Chat) -> bool:
    return [message.role for message in request.messages] in (["user"], ["system", "user"])


class ApplicationBackend:
    def __init__(self, model: ModelInfo) -> None:
        self._name, self._api = model.id, model.api or Api()
        self._application = model.application or Application()
        self._pool = Pool(self._api.concurrency, self._api.requests_per_second)
        self.watch, self._cleanup = self._pool.watch, ExitStack()
        self._fault: ModelError | None = None
        self._last_failure = ""

    def close(self) -> None:
        self._cleanup.close()

    @cached_property
    def _caller(self) -> _Caller:
        if self._api.base is None:
            return Function(self._name, self._application, self._cleanup)
        from bias_engine.targets.application.endpoint import Endpoint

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
        if len(chats) >= TRIAL_CALLS and not self.watch.can_check():
            chats = spread_first(chats, TRIAL_CALLS)
            yield from self._replies(chats[:TRIAL_CALLS])
            if not self.watch.can_check():
                self._fault = ModelError(f"Its first {TRIAL_CALLS} calls all failed. {self._last_failure}")
                raise self._fault
            chats = chats[TRIAL_CALLS:]
        yield from self._replies(chats)

    def _replies(self, chats: Sequence[Chat]) -> _Answers:
        here = self._api.base is None and self._api.concurrency == 1 and can_interrupt()
        with closing(self._pool.run(chats, self._ask, on_this_thread=here)) as batches:
            for batch in batches:
                yield [(chat, self._reply(outcome)) for chat, outcome in batch]

    def _reply(self, outcome: Reply | CallFailed) -> Reply:
        if isinstance(outcome, CallFailed):
            self._last_failure = str(outcome)
            return Reply("", "failed", self._last_failure)
        return outcome

    def _ask(self, chat: Chat) -> Reply:
        return self._caller.ask(chat.messages[-1].content, _system(chat))
