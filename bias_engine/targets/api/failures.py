"""What a failed HTTP call means for a run.

A server's words can quote the prompt or the key, so they are read here and never passed on.
"""

import math
import os
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import partial

from bias_engine.core.errors import ModelError, causes
from bias_engine.targets.api.pool import ATTEMPTS, CallFailed, Throttled, TimedOut, Transient

_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")


def header_in(error: BaseException) -> str | None:
    """The Retry-After of the response that led to an SDK's error."""
    headers = (getattr(getattr(each, "response", None), "headers", None) or {} for each in causes(error))
    return next((str(each["retry-after"]) for each in headers if each.get("retry-after")), None)


def delay_in(error_text: str) -> str | None:
    """Google's APIs send no Retry-After, and name the seconds in the error's body."""
    return found[1] if (found := _RETRY_DELAY.search(error_text)) else None


def seconds_to_wait(retry_after: str | None) -> float | None:
    """A Retry-After header holds seconds or a date, which is in GMT. None if it holds neither."""
    with suppress(ValueError):
        seconds = float(retry_after or "")
        return seconds if 0 <= seconds < math.inf else None
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(retry_after or ""):
            return max(mktime_tz(date) - time.time(), 0.0)
    return None


CONNECT_SECONDS = 10.0
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.I)
_BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid|invalid_api_key", re.I)
_BAD_MODEL = re.compile(r"model_not_found|not a valid model|invalid model|LLM Provider NOT provided", re.I)
_TOO_LONG = re.compile(r"context.?(length|window|size)|prompt is too long|input token count", re.I)
_FILTERED = re.compile(r"content.?(filter|policy|management)|invalid_prompt|flagged|moderation", re.I)
_STATUS_OF = {"rate_limit_error": 429, "rate_limit_exceeded": 429, "invalid_request_error": 400}


def timeout() -> float:
    """Seconds that one call may stay silent."""
    try:
        seconds = float(os.environ.get("BIAS_ENGINE_API_TIMEOUT") or 120)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise ModelError("BIAS_ENGINE_API_TIMEOUT must be a number of seconds above 0.")
    return seconds


class HttpError(Exception):
    """An error status, or an error inside HTTP 200."""

    def __init__(self, status: int, said: str, retry_after: str | None = None) -> None:
        super().__init__(status)
        self.status, self.said, self.retry_after = status, said, retry_after

    @classmethod
    def inside(cls, error: object) -> "HttpError":
        fields = error if isinstance(error, dict) else {}
        codes = [str(_STATUS_OF.get(code := str(fields.get(key)), code)) for key in ("code", "type")]
        return cls(next((int(code) for code in codes if re.fullmatch(r"[45]\d\d", code)), 500), str(error))

    @property
    def filtered(self) -> bool:
        """Whether the service declined the prompt for what it says."""
        return self.status in (400, 403, 451) and bool(_FILTERED.search(self.said))

    @property
    def too_long(self) -> bool:
        return self.status == 413 or (self.status in (400, 422) and bool(_TOO_LONG.search(self.said)))


@dataclass
class Service:
    name: str
    """As it opens a sentence."""
    key_name: str
    reached: bool = False
    """Until it has answered once, a connection that fails means a wrong address and not an outage."""
    attempts: int = ATTEMPTS
    """For a call that meets the server's own fault."""

    def line(self, status: int, what: str, advice: str = "") -> str:
        return f"{self.name} {what} (HTTP {status}). {advice}".strip()

    def passing_failure(self, status: int, wait: float | None) -> Transient | None:
        """None if another try would meet the same status."""
        if status == 429:
            return Throttled(self.line(status, "is rate-limiting requests"), wait)
        if status >= 500 or status in (408, 409):
            return Transient(self.line(status, "failed"), wait, self.attempts)
        return None

    def status_failure(self, error: HttpError) -> CallFailed | ModelError:
        status, said = error.status, error.said
        wait = seconds_to_wait(error.retry_after or delay_in(said))
        line = partial(self.line, status)
        if status == 402 or _NO_CREDIT.search(said):
            return ModelError(line("says the account is out of credit", "Add credit, then run again."))
        if passing := self.passing_failure(status, wait):
            return passing
        if status == 401 or _BAD_KEY.search(said):
            return ModelError(line("refused the key", f"Check {self.key_name}."))
        if status in (404, 405, 410) or _BAD_MODEL.search(said):
            advice = "Check the model's name, and the address, which usually ends in /v1."
            return ModelError(line("has no such model or path", advice))
        if error.too_long:
            return CallFailed(line("says that the prompt and reply do not fit its context"))
        # A 403 can be for one prompt alone, so only a row of them ends the run.
        doubted = f"Check {self.key_name}." if status == 403 and not self.reached else ""
        return CallFailed(line("rejected the request", doubted))

    def unreachable(self) -> CallFailed | ModelError:
        message = f"{self.name} cannot be reached. Check its address, and that it is running."
        return Transient(message) if self.reached else ModelError(message)

    def transport_failure(self, error: Exception) -> CallFailed | ModelError | None:
        """None if the error is not the network's."""
        # By name, since the SDKs are built on two HTTP libraries and wrap their errors differently.
        kinds = " ".join(kind.__name__ for each in causes(error) for kind in type(each).__mro__)
        if re.search("ConnectError|ConnectTimeout|ProxyError", kinds):
            return self.unreachable()
        if "Timeout" in kinds:
            return TimedOut(f"{self.name} did not reply in time (BIAS_ENGINE_API_TIMEOUT).", attempts=2)
        if re.search("RemoteProtocolError|ReadError|WriteError|DecodingError|JSONDecodeError", kinds):
            return Transient(f"{self.name} broke off its reply.")
        return None
