"""When to try again, and any SDK's failure as one line. Servers echo keys, so their words are left out."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from bias_agent.providers.base import Cancelled, ProviderError
from bias_engine.core.errors import causes
from bias_engine.core.retry_after import delay_in, header_in, seconds_to_wait

T = TypeVar("T")

ATTEMPTS = 3
LONGEST_WAIT = 30.0
FIRST_WAIT = 0.5


class Transient(ProviderError):
    """A failure that may pass."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


def _wait(state: RetryCallState) -> float:
    told: float | None = getattr(state.outcome and state.outcome.exception(), "wait", None)
    return FIRST_WAIT * 2.0 ** (state.attempt_number - 1) if told is None else told


def with_retries(request: Callable[[], T], cancel: threading.Event) -> T:
    """One policy for every provider. Each SDK's own is turned off, because they all differ."""

    def sleep(seconds: float) -> None:
        if cancel.wait(seconds):
            raise Cancelled

    return Retrying(
        retry=retry_if_exception_type(Transient),
        wait=_wait,
        stop=lambda state: state.attempt_number >= ATTEMPTS or state.upcoming_sleep > LONGEST_WAIT,
        sleep=sleep,
        reraise=True,
    )(request)


class Broken(Exception):
    """The stream ended before the reply did."""


class ErrorInReply(Exception):
    """An error that came with HTTP 200."""

    def __init__(self, body: object) -> None:
        super().__init__(body)
        self.body = body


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


@dataclass(frozen=True)
class Server:
    name: str
    key_variable: str
    timeout: float

    def explain(self, error: Exception) -> ProviderError:
        # By name, since the SDKs are built on two HTTP libraries and wrap their errors differently.
        kinds = " ".join(kind.__name__ for each in causes(error) for kind in type(each).__mro__)
        if re.search("ConnectError|ConnectTimeout", kinds):
            return Transient(f"{self.name} cannot be reached. Check its address, and that it is running.")
        if re.search("ReadTimeout|WriteTimeout|APITimeoutError", kinds):
            return ProviderError(
                f"{self.name} sent nothing for {self.timeout:g} s. Ask again, or raise BIAS_AGENT_TIMEOUT."
            )
        if re.search("Broken|RemoteProtocolError|ReadError|WriteError", kinds) or _UNFINISHED in str(error):
            return Transient(f"{self.name} broke off its reply. Ask again.")
        if status := _status(error):
            return self._refusal(
                status, str(error), seconds_to_wait(header_in(error) or delay_in(str(error)))
            )
        return ProviderError(
            f"{self.name} sent an error or something that is not a reply ({type(error).__name__})."
        )

    def _refusal(self, status: int, said: str, wait: float | None) -> ProviderError:
        def line(what: str, advice: str) -> str:
            return f"{self.name} {what} (HTTP {status}). {advice}"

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
