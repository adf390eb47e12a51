"""Giving up on a call to the user's code, which Python cannot kill.

A call on a thread of its own can always be left behind. One that must stay on the main thread is interrupted
by a signal, which compiled code or a bare `except` can withstand.
"""

import asyncio
import math
import signal
import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, wait
from queue import SimpleQueue
from typing import Any, TypeVar

from bias_engine.core.errors import causes

T = TypeVar("T")

_AGAIN_SECONDS = 0.5
_SIGNALS_BEFORE_A_WARNING = 20


class Overdue(BaseException):
    """Not an `Exception`, which the user's code may well catch and retry."""


def can_interrupt() -> bool:
    """In a notebook's event loop a function needs another thread, where it can start a loop of its own."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return hasattr(signal, "pthread_kill") and threading.current_thread() is threading.main_thread()
    return False


def wants_main_thread(error: BaseException) -> bool:
    """As when it sets a signal's handler, or asks for an event loop that it did not start."""
    said = (str(each) for each in causes(error) if isinstance(each, ValueError | RuntimeError))
    return any("main thread" in each or "no current event loop" in each for each in said)


class Alarm:
    """For calls on the main thread. Programs use SIGALRM themselves, and a late SIGURG is ignored."""

    def __init__(self) -> None:
        self._deadline, self._signals = math.inf, 0
        self._closed, self._started = threading.Event(), False
        self._usual: Any = None

    def call(self, call: Callable[[], T], seconds: float) -> T:
        if not self._started:
            self._started, self._usual = True, signal.signal(signal.SIGURG, self._interrupt)
            threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True).start()
        self._deadline, self._signals = time.monotonic() + seconds, 0
        try:
            value = call()
        except Exception:
            if not self._signals:
                raise
        finally:
            self._deadline = math.inf
        if self._signals:  # whatever it made of the interruption is not its reply
            raise Overdue
        return value

    def close(self) -> None:
        self._closed.set()
        if self._started:
            signal.signal(signal.SIGURG, self._usual or signal.SIG_DFL)

    def _interrupt(self, *_: object) -> None:
        if time.monotonic() > self._deadline:
            self._signals += 1
            raise Overdue

    def _watch(self, thread: int) -> None:
        sent = 0
        while not self._closed.wait(_AGAIN_SECONDS):
            sent = sent + 1 if time.monotonic() > self._deadline else 0
            if sent:
                signal.pthread_kill(thread, signal.SIGURG)
            if sent == _SIGNALS_BEFORE_A_WARNING:
                warnings.warn(
                    "A call hangs and cannot be interrupted. Stop the run, and resume it with a concurrency "
                    "of 2, which leaves such a call behind.",
                    RuntimeWarning,
                    stacklevel=1,
                )


_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]] | None]


class Threads:
    """Calls that do not overlap all get the same thread, until one hangs."""

    def __init__(self) -> None:
        self._idle: list[_Inbox] = []

    def call(self, call: Callable[[], T], seconds: float | None) -> T:
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=_serve, args=(inbox,), name="application", daemon=True).start()
        future: Future[T] = Future()
        inbox.put((call, future))
        if not wait([future], seconds).done:
            inbox.put(None)
            raise Overdue
        self._idle.append(inbox)
        return future.result()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().put(None)


def _serve(inbox: _Inbox) -> None:
    while order := inbox.get():
        call, future = order
        try:
            future.set_result(call())
        except BaseException as error:  # noqa: BLE001  raised in the caller's thread
            future.set_exception(error)
