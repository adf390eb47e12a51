"""One call to a user's Python function, sync or async."""

import asyncio
import inspect
import os
import sys
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from bias_engine.core.errors import CALL_ABANDONED, ModelError
from bias_engine.core.model import Application
from bias_engine.core.requests import Reply
from bias_engine.targets.api.pool import Amended, CallFailed, TimedOut
from bias_engine.targets.api.transport import timeout
from bias_engine.targets.application.importing import imported, what_happened
from bias_engine.targets.application.naming import HELD
from bias_engine.targets.application.reading import reply_of
from bias_engine.targets.application.time_limit import (
    Alarm,
    Overdue,
    Threads,
    can_interrupt,
    wants_main_thread,
)
from bias_engine.targets.echoed_keys import without_keys

_IN_USER_CODE = ContextVar("in_user_code", default=False)
_STARTING = threading.Lock()
_HANGS_OF_A_PROMPT = 2
"""After this many, and no reply, its other repeats are not waited for."""
_LOOP_ANSWERS_SECONDS = 2.0


class _Stdout:
    """Sends what the function prints to standard error, since standard output may be one JSON document."""

    def __init__(self) -> None:
        self._stdout = sys.stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr if _IN_USER_CODE.get() else self._stdout, name)


@contextmanager
def _user_code() -> Iterator[None]:
    token = _IN_USER_CODE.set(True)
    try:
        yield
    finally:
        _IN_USER_CODE.reset(token)


def _return_to(folder: Path) -> None:
    """The function may change the working folder, from which results and data are found."""
    with suppress(OSError):
        os.chdir(folder)


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """One for the process: an async client stays bound to the loop that first used it."""
    loop = asyncio.new_event_loop()

    def serve() -> None:
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # a task's own, which its caller is also given
                loop.run_forever()

    threading.Thread(target=serve, name="application-loop", daemon=True).start()
    return loop


class Function:
    def __init__(self, name: str, application: Application, cleanup: ExitStack) -> None:
        self._name, self._path = name, application.reply_path
        self._awaited: set[Future[Any]] = set()
        cleanup.callback(_return_to, Path.cwd())
        stdout: Any = _Stdout()
        cleanup.enter_context(redirect_stdout(stdout))
        self._seconds, self._threads, self._alarm = timeout(), Threads(), Alarm()
        cleanup.callback(self._alarm.close)
        cleanup.callback(self._threads.close)
        self._hangs: Counter[str] = Counter()
        self._answered: set[str] = set()
        self._blocks_the_loop = False
        # A callable that was given as an object may hold what belongs to its thread, as a SQLite connection
        # does. A module opens such things as it is imported, so that is done on the thread that calls it.
        held = HELD.get(application.handle or "")
        self._on_main_thread = held is not None
        self._function: Callable[..., Any] = (
            held.function if held else self._imported(str(application.function), cleanup)
        )
        cleanup.callback(lambda: [future.cancel() for future in self._awaited.copy()])

    def _imported(self, name: str, cleanup: ExitStack) -> Any:
        def load() -> Any:
            with _user_code():
                return cleanup.enter_context(imported(name))

        try:
            return self._threads.call(load, None)
        except ModelError as error:
            if not wants_main_thread(error):
                raise
        self._on_main_thread = True
        return load()

    def check(self, *, system: bool) -> None:
        if self._takes(system=system):
            return
        if system and self._takes(system=False):
            raise ModelError(
                f"A system prompt is set, but {self._name} takes no keyword `system`. "
                "Add one, or leave the system prompt out if the application has its own."
            )
        if self._takes(system=True):
            raise ModelError(f"{self._name} needs `system`, but no system prompt is set.")
        raise ModelError(f"{self._name} must take the prompt as its only required argument.")

    def _takes(self, *, system: bool) -> bool:
        try:
            # A decorator's own signature is the one that is called.
            signature = inspect.signature(self._function, follow_wrapped=False)
        except (ValueError, TypeError):  # it has none, so the call will tell
            return True
        try:
            signature.bind("", **({"system": ""} if system else {}))
        except TypeError:
            return False
        return True

    def ask(self, prompt: str, system: str | None) -> Reply:
        hung = f"{self._name} did not return within {self._seconds:g} seconds (BIAS_ENGINE_API_TIMEOUT)."
        if self._hangs[prompt] >= _HANGS_OF_A_PROMPT and prompt not in self._answered:
            raise CallFailed(hung)
        try:
            value = self._in_time(
                lambda: self._function(prompt, **({} if system is None else {"system": system}))
            )
            value = self._awaited_value(value) if inspect.isawaitable(value) else value
        except Amended:
            raise
        except Overdue:
            CALL_ABANDONED.set()
            self._hangs[prompt] += 1
            raise TimedOut(hung, attempts=1) from None
        except (SystemExit, ImportError, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise
            raise ModelError(f"{self._name} {what_happened(error)}.") from None
        except BaseException as error:  # noqa: BLE001  whatever the user's code raises is a failed call
            if not self._on_main_thread and can_interrupt() and wants_main_thread(error):
                self._on_main_thread = True
                raise Amended from None
            raise CallFailed(f"{self._name} {what_happened(error)}.") from None
        self._answered.add(prompt)
        return reply_of(value, self._path).rewritten(without_keys)

    def _in_time(self, call: Callable[[], object]) -> object:
        limit = self._alarm.call if self._on_main_thread and can_interrupt() else self._threads.call
        return limit(_user_code()(call), self._seconds)

    def _awaited_value(self, awaitable: Awaitable[object]) -> object:
        async def value() -> object:
            with _user_code():
                return await awaitable

        if self._blocks_the_loop:
            return self._in_time(lambda: asyncio.run(value()))
        ended = threading.Event()
        with _STARTING:
            loop = _event_loop()
        self._awaited.add(future := asyncio.run_coroutine_threadsafe(value(), loop))
        future.add_done_callback(self._awaited.discard)
        future.add_done_callback(lambda _: ended.set())
        if ended.wait(self._seconds):
            return future.result()
        future.cancel()
        loop.call_soon_threadsafe((alive := threading.Event()).set)
        if alive.wait(_LOOP_ANSWERS_SECONDS):
            raise Overdue
        # One call hangs without awaiting, and holds up the rest. With a loop each, only that one fails.
        CALL_ABANDONED.set()
        self._blocks_the_loop = True
        _event_loop.cache_clear()
        raise Amended
