"""One retry policy for every provider. Each SDK's own is turned off, because they all differ."""

import threading
from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from bias_agent.providers.base import Cancelled, ProviderError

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
