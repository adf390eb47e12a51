"""The backend for a model behind an API."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from bias_engine.core.errors import ModelError
from bias_engine.core.model import Api, ModelInfo
from bias_engine.core.requests import Chat, ContinuationScores, Generate, Reply, Request, Unanswerable
from bias_engine.reading.faults import is_stock_error
from bias_engine.reading.messages import from_choice
from bias_engine.targets.api import vendors
from bias_engine.targets.api.echo import Echo
from bias_engine.targets.api.failures import HttpError
from bias_engine.targets.api.parameters import Parameters
from bias_engine.targets.api.pool import (
    FAILURES_IN_A_ROW,
    Amended,
    CallFailed,
    Pool,
    Transient,
    spread_first,
)
from bias_engine.targets.api.thinking import Room
from bias_engine.targets.api.transport import CHAT, COMPLETIONS, Transport


class ApiModel:
    def __init__(self, model: ModelInfo) -> None:
        self._name, self._api = model.id, model.api or Api()
        self._pool = Pool(self._api.concurrency, self._api.requests_per_second)
        self.watch, self.room = self._pool.watch, Room(model)
        self._caller: _Caller | None = None

    def check(self) -> None:
        """Raise `ModelError` if no call could be made, as for want of a key. It makes none."""
        self._connected()

    def answer(self, requests: Sequence[Request]) -> Iterator[Sequence[tuple[Request, object]]]:
        lost: list[CallFailed] = []
        if not self.watch.can_check():
            requests = spread_first(requests, FAILURES_IN_A_ROW)
        with closing(self._pool.run(requests, self._connected().call)) as batches:
            for batch in batches:
                answers: list[tuple[Request, object]] = []
                for request, outcome in batch:
                    if not isinstance(outcome, CallFailed):
                        answers.append((request, outcome))
                    elif request.answer_type is Reply:
                        answers.append((request, Reply("", "failed", str(outcome))))
                    else:
                        lost.append(outcome)
                yield answers
        if lost:
            raise ModelError(f"{len(lost)} of its calls failed. {lost[0]}")

    def _connected(self) -> "_Caller":
        self._caller = self._caller or _Caller(self._name, self._api, self.room)
        return self._caller


class _Caller:
    def __init__(self, name: str, api: Api, room: Room) -> None:
        direct, base = vendors.provider_of(name) == vendors.OPENAI, api.base
        self._transport, self._room = Transport(name, base, api.params), room
        self._echo = Echo(self._transport)
        self._parameters = Parameters(
            api.params, own_server=direct and bool(base), modern_limit=direct and not base
        )

    def call(self, request: Request) -> object:
        service = self._transport.service
        try:
            if isinstance(request, ContinuationScores):
                return self._echo.scores(request)
            if isinstance(request, Chat | Generate):
                return self._reply(request)
        except HttpError as error:
            if error.too_long and isinstance(request, ContinuationScores):
                return Unanswerable("the text is longer than the model's context")
            raise service.status_failure(error) from None
        except (AttributeError, KeyError, TypeError, ValueError):  # JSON of another shape
            raise Transient(f"{service.name} sent something that is not a reply.") from None
        raise ModelError(f"A model behind an API does not offer {request.ability}.")

    def _reply(self, request: Chat | Generate) -> Reply:
        room = self._room.for_call(request)
        sent, dropped = self._parameters.for_call(request, self._room.limit(request, room))
        try:
            if isinstance(request, Chat):
                messages = [{"role": each.role, "content": each.content} for each in request.messages]
                answer = self._transport.answer(CHAT, {"messages": messages, **sent})
            else:
                answer = self._transport.answer(COMPLETIONS, {"prompt": request.prompt, **sent})
        except HttpError as error:
            if error.filtered:
                return Reply("", "refused")
            if self._parameters.amend(request, sent, error) or self._room.narrow(request, room, error):
                raise Amended from None
            service = self._transport.service
            if not service.reached and (name := self._parameters.rejected_setting(error)):
                raise ModelError(
                    f"{service.name} rejects --param {name} (HTTP {error.status}). Check its name and value."
                ) from None
            raise
        choice = answer.choice
        message = choice["message"] if isinstance(request, Chat) else {"content": choice["text"]}
        reply = from_choice(choice | {"message": dict(message)})
        if reply.finish == "failed":
            raise Transient(f"{self._transport.service.name} did not finish its reply normally.")
        whole = isinstance(request, Chat) and reply.finish == "stop" and not reply.awaits_tool
        if whole and is_stock_error(reply.text):
            raise Transient(f"{self._transport.service.name} sent an error's text in place of a reply.")
        deviations = self._parameters.accepted(request, dropped)
        reply = replace(reply, deviations=deviations + answer.deviations)
        if (kept := self._room.settle(request, reply, answer.usage, room)) is None:
            raise Amended
        return kept.rewritten(self._transport.scrubbed)
