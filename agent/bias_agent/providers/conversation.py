"""What every LLM provider shares: the history's rules, retries, and a stream that can be left at once."""

import json
import queue
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from urllib.parse import urlsplit

from bias_agent.events import Json, TokensUsed
from bias_agent.providers.base import (
    Cancelled,
    ProviderError,
    Reply,
    Setup,
    ToolCall,
    ToolResult,
    with_notes,
)
from bias_agent.providers.catalogue import PROVIDERS, model_name, provider_name
from bias_agent.providers.failures import Server, with_retries

Events = Generator[Json, None, None]
OnText = Callable[[str], None]
Turn = tuple[list[Json], Reply]
"""The entries for the history, in the provider's own form, and what the loop needs of them."""

_POLL_SECONDS = 0.05


class Conversation(ABC):
    """A `Provider`. A subclass knows one wire format, and nothing of failures or threads."""

    is_llm = True

    def __init__(self, setup: Setup, address: str, key: str | None, key_variable: str) -> None:
        self.setup = setup
        self.model = model_name(setup.settings)
        self.address = address
        self.key = key
        # The host alone: the rest of an address can hold a password.
        host = urlsplit(address if "//" in address else f"//{address}").netloc.rpartition("@")[2]
        self.description = f"Assistant: {self.model} at {host}."
        self.server = Server(f"The LLM server at {host}", key_variable, setup.settings.timeout)
        self.history: list[Json] = []
        self._unanswered: tuple[ToolCall, ...] = ()

    @abstractmethod
    def user_entries(self, text: str) -> list[Json]: ...

    @abstractmethod
    def result_entries(self, results: Sequence[ToolResult]) -> list[Json]: ...

    @abstractmethod
    def stream(self, history: list[Json]) -> Events:
        """Import the SDK, send one request and yield its events. This runs in a thread of its own."""

    @abstractmethod
    def read(self, events: Iterator[Json], on_text: OnText) -> Turn:
        """Put the events together, or raise `Broken` if they stop short."""

    def add_user(self, message: str, notes: Sequence[str] = ()) -> None:
        if self._unanswered:  # Ctrl-C fell between a reply and its calls
            self.add_results([ToolResult(call, {"error": "Not run."}) for call in self._unanswered])
        # A stray byte from a terminal could not be encoded, in this request or any later one.
        self.history += self.user_entries(with_notes(message, notes).encode(errors="replace").decode())

    def add_results(self, results: Sequence[ToolResult]) -> None:
        self.history += self.result_entries(results)
        self._unanswered = ()

    def reply(self, on_text: OnText) -> Reply:
        entries, reply = with_retries(lambda: self._attempt(on_text), self.setup.cancel)
        # Providers reject a turn that is empty, only thinking, or half a call, and a signed turn cannot
        # be trimmed. So a turn is kept whole or not at all.
        if reply.ending == "complete":
            keep = bool(reply.calls or reply.text.strip())
        else:
            keep = reply.ending == "cut_off" and bool(reply.text.strip()) and not reply.calls
        if not keep:
            return Reply(reply.text, (), reply.ending, reply.tokens)
        self.history += entries
        self._unanswered = reply.calls
        return reply

    def tokens(self, tokens_in: int | None, tokens_out: int | None) -> TokensUsed | None:
        if tokens_in is None or tokens_out is None:
            return None
        entry = PROVIDERS[provider_name(self.setup.settings)]
        return TokensUsed(tokens_in, tokens_out, entry.cost(self.model, tokens_in, tokens_out))

    def _attempt(self, on_text: OnText) -> Turn:
        shown = False

        def show(text: str) -> None:
            nonlocal shown
            if text:
                shown = True
                on_text(text)

        try:
            with closing(_in_background(self.stream(list(self.history)), self.setup.cancel)) as events:
                return self.read(events, show)
        except ProviderError:
            raise
        except Exception as error:  # noqa: BLE001 - SDKs let transport and parsing errors through unwrapped
            failure = self.server.explain(error)
        # A second attempt would repeat what the user has already read.
        raise ProviderError(str(failure)) if shown else failure


def _in_background(events: Events, cancel: threading.Event) -> Events:
    """The same events. A blocked read cannot be interrupted, so a thread does it, and may be abandoned."""
    arrived: queue.SimpleQueue[Json | Exception | None] = queue.SimpleQueue()
    abandoned = threading.Event()

    def pump() -> None:
        try:
            with closing(events):
                for event in events:
                    if abandoned.is_set():
                        return
                    arrived.put(event)
        except Exception as error:  # noqa: BLE001 - raised again in the reader's thread
            arrived.put(error)
        finally:
            arrived.put(None)

    if not cancel.is_set():
        threading.Thread(target=pump, name="llm-stream", daemon=True).start()
    try:
        while not cancel.is_set():
            try:
                event = arrived.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if event is None:
                return
            if isinstance(event, Exception):
                raise event
            yield event
        raise Cancelled
    finally:
        abandoned.set()


def json_object(arguments: str) -> Json | None:
    """A call's arguments, unless they are not a JSON object."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None
