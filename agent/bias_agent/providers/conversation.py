"""What every LLM provider shares: the history's rules, retries, failures, and a stream that can be left."""

import json
import queue
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from typing import Any
from urllib.parse import urlsplit

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from bias_agent.events import Json, TokensUsed
from bias_agent.providers.base import Cancelled, ProviderError, Reply, Results, Setup, ToolCall
from bias_agent.providers.catalogue import PROVIDERS, model_name, provider_name
from bias_engine.host import causes, delay_in, header_in, seconds_to_wait

Events = Generator[Json, None, None]
OnText = Callable[[str], None]
Turn = tuple[list[Json], Reply]
"""The entries for the history, in the provider's own form, and what the loop needs of them."""

ATTEMPTS = 3
LONGEST_WAIT = 30.0
FIRST_WAIT = 0.5
_POLL_SECONDS = 0.05

# Inside a stream an error has a name in place of a status.
_STATUS_OF = {
    "overloaded_error": 529,
    "api_error": 500,
    "server_error": 500,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.I)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid", re.I)
_BAD_MODEL = re.compile(r"model_not_found|not a valid model|LLM Provider NOT provided", re.I)
_TOO_LONG = re.compile(r"context.?(length|window|size)|prompt is too long|input token count", re.I)
_UNFINISHED = "Stream ended before a finish_reason"  # litellm's words, under a status that it makes up


class Transient(ProviderError):
    """A failure that may pass."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Broken(Exception):
    """The stream ended before the reply did."""


class ErrorInReply(Exception):
    """An error that came with HTTP 200."""

    def __init__(self, body: object) -> None:
        super().__init__(body)
        self.body = body


class Conversation(ABC):
    """A `Provider`. A subclass knows one wire format, and nothing of failures or threads."""

    is_llm = True

    def __init__(self, setup: Setup, address: str, key: str | None, key_variable: str) -> None:
        self.setup = setup
        self.model = model_name(setup.settings)
        self.address = address
        self.key = key
        self.key_variable = key_variable
        self.timeout = setup.settings.timeout
        # The host alone: the rest of an address can hold a password.
        host = urlsplit(address if "//" in address else f"//{address}").netloc.rpartition("@")[2]
        self.description = f"Assistant: {self.model} at {host}."
        self.server = f"The LLM server at {host}"
        self.history: list[Json] = []
        self._unanswered: tuple[ToolCall, ...] = ()

    @property
    def client_options(self) -> Json:
        """For Anthropic's SDK and OpenAI's. Their own retries are off, so that one policy holds for all."""
        return {"base_url": self.address, "api_key": self.key, "max_retries": 0, "timeout": self.timeout}

    def declarations(self, schema_field: str) -> list[Json]:
        tools = self.setup.tools
        return [
            {"name": each.name, "description": each.description, schema_field: each.schema} for each in tools
        ]

    def user_entries(self, text: str) -> list[Json]:
        return [{"role": "user", "content": text}]

    @abstractmethod
    def result_entries(self, results: Results) -> list[Json]: ...

    @abstractmethod
    def stream(self, history: list[Json]) -> Events:
        """Import the SDK, send one request and yield its events. This runs in a thread of its own."""

    @abstractmethod
    def read(self, events: Iterator[Json], on_text: OnText) -> Turn:
        """Put the events together, or raise `Broken` if they stop short."""

    def add_user(self, message: str, notes: Sequence[str] = ()) -> None:
        if self._unanswered:  # Ctrl-C fell between a reply and its calls
            self.add_results([(call, {"error": "Not run."}) for call in self._unanswered])
        text = "".join(f"[{note}]\n" for note in notes) + message
        # A stray byte from a terminal could not be encoded, in this request or any later one.
        self.history += self.user_entries(text.encode(errors="replace").decode())

    def add_results(self, results: Results) -> None:
        self.history += self.result_entries(results)
        self._unanswered = ()

    def reply(self, on_text: OnText) -> Reply:
        entries, reply = Retrying(
            retry=retry_if_exception_type(Transient),
            wait=_wait,
            stop=lambda state: state.attempt_number >= ATTEMPTS or state.upcoming_sleep > LONGEST_WAIT,
            sleep=self._sleep,
            reraise=True,
        )(self._attempt, on_text)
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

    def tokens(
        self, tokens_in: int | None, tokens_out: int | None, read: int = 0, written: int = 0
    ) -> TokensUsed | None:
        """`tokens_in` includes those that were `read` from the provider's cache, and `written` to it."""
        if tokens_in is None or tokens_out is None:
            return None
        entry = PROVIDERS[provider_name(self.setup.settings)]
        prices, cached = entry.prices.get(self.model), entry.cache_prices.get(self.model)
        if prices is None or (cached is None and read + written):
            return TokensUsed(tokens_in, tokens_out, None, read)
        cost = (tokens_in - read - written) * prices[0] + tokens_out * prices[1]
        cost += read * cached[0] + written * cached[1] if cached else 0
        return TokensUsed(tokens_in, tokens_out, cost / 1e6, read)

    def _sleep(self, seconds: float) -> None:
        if self.setup.cancel.wait(seconds):
            raise Cancelled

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
            failure = self._explain(error)
        # A second attempt would repeat what the user has already read.
        raise ProviderError(str(failure)) if shown else failure

    def _explain(self, error: Exception) -> ProviderError:
        """Any SDK's failure as one line. Servers echo keys, so their words are left out."""
        # By name, since the SDKs are built on two HTTP libraries and wrap their errors differently.
        kinds = " ".join(kind.__name__ for each in causes(error) for kind in type(each).__mro__)
        if re.search("ConnectError|ConnectTimeout", kinds):
            return Transient(f"{self.server} cannot be reached. Check its address, and that it is running.")
        if re.search("ReadTimeout|WriteTimeout|APITimeoutError", kinds):
            return ProviderError(
                f"{self.server} sent nothing for {self.timeout:g} s. Ask again, or raise BIAS_AGENT_TIMEOUT."
            )
        if re.search("Broken|RemoteProtocolError|ReadError|WriteError", kinds) or _UNFINISHED in str(error):
            return Transient(f"{self.server} broke off its reply. Ask again.")
        if status := _status(error):
            wait = seconds_to_wait(header_in(error) or delay_in(str(error)))
            return self._refusal(status, str(error), wait)
        return ProviderError(
            f"{self.server} sent an error or something that is not a reply ({type(error).__name__})."
        )

    def _refusal(self, status: int, said: str, wait: float | None) -> ProviderError:
        def line(what: str, advice: str) -> str:
            return f"{self.server} {what} (HTTP {status}). {advice}"

        if status == 402 or _NO_CREDIT.search(said):
            return ProviderError(line("says the account is out of credit", "Add credit, then ask again."))
        if status == 429:
            return Transient(line("is rate-limiting requests", "Try again later."), wait)
        if status >= 500 or status == 408:
            return Transient(line("failed", "Try again later."), wait)
        if status == 401 or _BAD_KEY.search(said):
            return ProviderError(line("refused the key", f"Check {self.key_variable}."))
        if status in (404, 410) or _BAD_MODEL.search(said):
            return ProviderError(line("says the model is retired or unknown", "Set BIAS_AGENT_MODEL."))
        if status == 403:
            advice = f"Check that {self.key_variable} may use this model, or try other words."
            return ProviderError(line("forbade the request", advice))
        if status == 413 or _TOO_LONG.search(said):
            return ProviderError(line("says the conversation is too long", "Start a new one."))
        advice = "The model must support tool calls, and allow BIAS_AGENT_MAX_TOKENS."
        return ProviderError(line("rejected the request", advice))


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


def events_of(stream: Any, from_body: Callable[[Json], Iterable[Json]]) -> Events:
    """Of a stream from Anthropic's SDK or OpenAI's. A gateway may send one JSON body in its place."""
    with stream:
        if "application/json" not in stream.response.headers.get("content-type", ""):
            yield from (event.to_dict(warnings=False) for event in stream)
        elif (body := json.loads(stream.response.read())).get("error"):
            raise ErrorInReply(body)
        else:
            yield from from_body(body)


def json_object(arguments: str) -> Json | None:
    """A call's arguments, unless they are not a JSON object."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _wait(state: RetryCallState) -> float:
    told: float | None = getattr(state.outcome and state.outcome.exception(), "wait", None)
    return FIRST_WAIT * 2.0 ** (state.attempt_number - 1) if told is None else told


def _status(error: Exception) -> int | None:
    body = getattr(error, "body", None)
    body = body.get("error", body) if isinstance(body, dict) else None
    inner = [body.get("code"), body.get("type")] if isinstance(body, dict) else []
    for code in map(str, (getattr(error, "status_code", None), getattr(error, "code", None), *inner)):
        if re.fullmatch(r"[45]\d\d", code):
            return int(code)
        if code in _STATUS_OF:
            return _STATUS_OF[code]
    return None
