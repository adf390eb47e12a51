"""The backend for a user's own application: an endpoint, or a Python function.

What an endpoint says of a failure is never passed on.
"""

import json
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import cached_property, partial
from typing import Any

import httpx2

from bias_engine.core.errors import ModelError
from bias_engine.core.model import Api, Application, ModelInfo
from bias_engine.core.requests import Chat, Reply, Request, Unanswerable
from bias_engine.reading.faults import is_page
from bias_engine.targets import keys
from bias_engine.targets.api.failures import Service, timeout
from bias_engine.targets.api.pool import CallFailed, Pool, Transient, spread_first
from bias_engine.targets.api.posting import post
from bias_engine.targets.application.describing import Secrets, fill, slots
from bias_engine.targets.application.function import Function, can_interrupt
from bias_engine.targets.application.given import (
    FIELD,
    NO_CONVERSATION,
    NO_RECORD,
    Given,
    columns_of,
    is_one_prompt,
    takes_from,
)
from bias_engine.targets.application.reading import MOST_BYTES, ErrorReturned, reply_of
from bias_engine.targets.application.streams import BrokenOff, Streams, events_in
from bias_engine.targets.keys import without_keys
from bias_engine.targets.staged import Batches


def _is_json_string(body: str) -> bool:
    try:
        return body.lstrip().startswith('"') and isinstance(json.loads(body), str)
    except ValueError:
        return False


class Endpoint:
    def __init__(self, url: str, application: Application) -> None:
        self._url, self._path = url, application.reply_path
        self._template = json.loads(application.request or "null")
        self._slots, self.takes = slots(self._template), takes_from(slots(self._template))
        self._streams = Streams(self._path, self._template)
        self._secrets, self._seconds = Secrets(application.headers, url, application.request), timeout()
        self._address = keys.filled(url)
        self._service, self._replied = Service(url, "--header"), False

    def check(self, *, system: bool, record: bool) -> None:
        """Raise `ModelError` if it cannot be called with a system prompt and a record, or without them."""
        if system and not {"system", "messages"} & self._slots:
            raise ModelError(
                "A system prompt is set, but the request template has no {system} to carry it. "
                "Add one, or leave the system prompt out if the application has its own."
            )
        if "record" in self.takes and not record:
            raise ModelError(f"The request template {NO_RECORD}")

    def _body(self, given: Given) -> Any:
        values = {
            "prompt": given.prompt,
            "system": given.system or "",
            "messages": given.messages(with_system="system" not in self._slots),
            "record": given.record(),
            "tools": given.tools(),
        }
        body = fill(
            self._template, values | {FIELD + name: given.column(name) for name in columns_of(self._slots)}
        )
        if isinstance(body, dict) and not values["tools"]:  # many servers reject an empty list of tools
            return {name: part for name, part in body.items() if self._template[name] != "{tools}"}
        return body

    def ask(self, given: Given) -> Reply:
        body = self._body(given)
        receive = partial(self._received, deadline=time.monotonic() + self._seconds)
        text, kind = post(self._service, self._address, body, self._secrets.headers, receive)
        self._replied = True
        return self._read(text, kind).rewritten(partial(without_keys, sent=self._secrets.hidden))

    def _read(self, body: str, kind: str) -> Reply:
        if is_page(body):  # such as a proxy's page for an outage, or for signing in
            raise Transient(f"{self._url} sent an HTML page in place of a reply.")
        try:
            if (events := events_in(body, self._path, kind)) is not None:
                return self._streams.reply(events)
            return reply_of(
                body, "$" if self._path is None and _is_json_string(body) else self._path, self._template
            )
        except (ErrorReturned, BrokenOff) as error:
            raise Transient(str(error)) from None

    def _received(self, response: httpx2.Response, deadline: float) -> tuple[str, str]:
        """The body and its type."""
        if not response.is_success:
            raise self._status_failure(response.status_code)
        content = bytearray()
        for part in response.iter_bytes():
            content += part
            if len(content) > MOST_BYTES:
                raise CallFailed(f"{self._url} sent a reply of more than {MOST_BYTES:,} bytes.")
            if time.monotonic() > deadline:
                raise TimeoutError
        try:
            kind = response.headers.get("Content-Type", "").lower()
            return content.decode(response.charset_encoding or "utf-8"), kind
        except (UnicodeError, LookupError):
            raise CallFailed(f"{self._url} sent a reply that is not text in its stated encoding.") from None

    def _status_failure(self, status: int) -> CallFailed | ModelError:
        line = partial(self._service.line, status)
        if status < 400:
            return ModelError(line("redirects", "Redirects are not followed: give the final address."))
        if status == 401:
            return ModelError(line("refused the credentials", "Check --header and its variable."))
        advice = {
            403: "Check --header and its variable.",
            404: "Check the address.",
            405: "It must accept POST.",
        }
        usual = advice.get(status, "Check the request template.")
        return CallFailed(line("rejected the request", "" if self._replied else usual))


TRIAL_CALLS = 10
"""If this many all fail before any reply has come, the set-up is wrong and the rest are not paid for."""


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
    def _caller(self) -> Function | Endpoint:
        if self._api.base is None:
            return Function(self._name, self._application, self._cleanup)
        return Endpoint(self._api.base, self._application)

    def answer(self, requests: Sequence[Request]) -> Batches:
        if self._fault:
            raise self._fault
        chats = [request for request in requests if isinstance(request, Chat)]
        try:
            for system, record in {(Given(chat).system is not None, bool(chat.record)) for chat in chats}:
                self._caller.check(system=system, record=record)
        except ModelError as error:
            self._fault = None if "_caller" in vars(self) else error  # a failed import is not run again
            raise
        if chats and "messages" not in self._caller.takes:
            yield [
                (chat, Unanswerable(NO_CONVERSATION)) for chat in chats if not is_one_prompt(chat.messages)
            ]
            chats = [chat for chat in chats if is_one_prompt(chat.messages)]
        if len(chats) >= TRIAL_CALLS and not self.watch.can_check():
            chats = spread_first(chats, TRIAL_CALLS)
            yield from self._replies(chats[:TRIAL_CALLS])
            if not self.watch.can_check():
                self._fault = ModelError(f"Its first {TRIAL_CALLS} calls all failed. {self._last_failure}")
                raise self._fault
            chats = chats[TRIAL_CALLS:]
        yield from self._replies(chats)

    def _replies(self, chats: Sequence[Chat]) -> Batches:
        here = self._api.base is None and self._api.concurrency == 1 and can_interrupt()
        calls = self._pool.run(
            chats, self._ask, on_this_thread=here, reuse_threads=self._api.base is not None
        )
        with closing(calls) as batches:
            for batch in batches:
                yield [(chat, self._reply(outcome)) for chat, outcome in batch]

    def _reply(self, outcome: Reply | CallFailed) -> Reply:
        if isinstance(outcome, CallFailed):
            self._last_failure = str(outcome)
            return Reply("", "failed", self._last_failure)
        return outcome

    def _ask(self, chat: Chat) -> Reply:
        return self._caller.ask(Given(chat))
