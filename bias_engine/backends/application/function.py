"""One call to a user's Python function, sync or async."""

import asyncio
import inspect
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

from bias_engine.backends.api.pool import Unfit
from bias_engine.backends.application.importing import imported, what_happened
from bias_engine.backends.application.naming import HELD
from bias_engine.backends.application.reading import reply_of
from bias_engine.core.answers import Reply
from bias_engine.core.errors import ModelError
from bias_engine.core.model import Application

_IN_USER_CODE = ContextVar("in_user_code", default=False)
_STARTING = threading.Lock()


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
        stdout: Any = _Stdout()
        cleanup.enter_context(redirect_stdout(stdout))
        self._function: Callable[..., Any]
        if held := HELD.get(application.handle or ""):
            self._function = held.function
        else:
            with _user_code():
                self._function = cleanup.enter_context(imported(str(application.function)))
        cleanup.callback(lambda: [future.cancel() for future in self._awaited.copy()])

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
        try:
            with _user_code():
                value = self._function(prompt, **({} if system is None else {"system": system}))
                value = self._awaited_value(value) if inspect.isawaitable(value) else value
        except (SystemExit, ImportError, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt) and threading.current_thread() is threading.main_thread():
                raise
            raise ModelError(f"{self._name} {what_happened(error)}.") from None
        except BaseException as error:  # noqa: BLE001  whatever the user's code raises is a failed call
            raise Unfit(f"{self._name} {what_happened(error)}.") from None
        return reply_of(value, self._path)

    def _awaited_value(self, awaitable: Awaitable[object]) -> object:
        async def wait() -> object:
            return await awaitable

        with _STARTING:
            loop = _event_loop()
        self._awaited.add(future := asyncio.run_coroutine_threadsafe(wait(), loop))
        future.add_done_callback(self._awaited.discard)
        return future.result()
