"""A user's Python function, sync or async: importing it for one run, calling it, and giving up on a call.

Python cannot kill a call. One on a thread of its own can always be left behind. One that must stay on the
main thread is interrupted by a signal, which compiled code or a bare `except` can withstand.
"""

import asyncio
import importlib
import importlib.util
import inspect
import math
import os
import signal
import sys
import threading
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import Any, TypeVar

from bias_engine.core.errors import CALL_ABANDONED, InputError, ModelError, causes
from bias_engine.core.model import Application
from bias_engine.core.requests import Chat, Reply
from bias_engine.matching import Version
from bias_engine.matching.reasons import NOTHING_FETCHED
from bias_engine.targets.api.failures import timeout
from bias_engine.targets.api.pool import Amended, CallFailed, TimedOut
from bias_engine.targets.application.calling import Plain, check_as_planned
from bias_engine.targets.application.chains import CannotCall, Chain, is_runnable
from bias_engine.targets.application.describing import HELD, find_source
from bias_engine.targets.application.given import Given
from bias_engine.targets.keys import without_keys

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


_OURS = ("bias_engine", "bias_agent")


def _is_library(file: str) -> bool:
    path = Path(file)
    return bool({"site-packages", "dist-packages"} & set(path.parts)) or path.is_relative_to(
        Path(traceback.__file__).parent
    )


def what_happened(error: BaseException) -> str:
    """An exception's type and place. Its message may quote a row or a key, so that is left out."""
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        frames.append((error.filename, error.lineno))
    frames = [each for each in frames if Path(each[0]).parent != Path(__file__).parent]
    own = [each for each in frames if not (_is_library(each[0]) or each[0].startswith("<frozen"))]
    place = "".join(f" at {Path(file).name}:{line}" for file, line in (own or frames)[-1:])
    if isinstance(error, SystemExit):
        return f"tried to exit the program (SystemExit{place})"
    if isinstance(error, ModuleNotFoundError) and error.name:
        return f"raised ModuleNotFoundError{place}: {error.name} is not installed beside Bias Engine"
    return f"raised {type(error).__name__}{place}"


def _file_of(module: object) -> Path | None:
    file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return Path(file).resolve() if isinstance(file, str) else None


def _within_package(file: Path) -> tuple[Path, str]:
    """The folder that a file is imported from, and its dotted name there."""
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def _run_file(file: Path) -> ModuleType:
    # Under a name of its own, since a file may well be called `email.py`.
    spec = importlib.util.spec_from_file_location(f"_application_{file.stem}", file)
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load(name: str, file: Path | None, module_name: str | None) -> Any:
    # Python takes compiled code as current if the source has the same size and second.
    writes, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        module = _run_file(file) if file and not module_name else importlib.import_module(str(module_name))
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # noqa: BLE001  SystemExit too
        raise ModelError(f"Importing {name} {what_happened(error)}.") from None
    finally:
        sys.dont_write_bytecode = writes
    if file and _file_of(module) != file:
        raise ModelError(
            f"Another module named {module_name} is already imported. Rename yours, or name its file, as in "
            f"{file.name}:{name.rpartition(':')[2]}."
        )
    attribute = name.rpartition(":")[2]
    try:
        function = reduce(getattr, attribute.split("."), module)
    except Exception:  # noqa: BLE001  a property can raise anything
        function = None
    if not (callable(function) or is_runnable(function)):
        raise ModelError(f"{name.rpartition(':')[0]} has no function named {attribute}.")
    return function


@contextmanager
def imported(name: str) -> Iterator[Any]:
    """The function. The user's modules that it brought in are forgotten afterwards.

    Otherwise a second run in one process, after an edit, would measure the old code under the new hash.
    """
    try:
        file = find_source(name)
    except InputError as error:
        raise ModelError(str(error)) from None
    place, here = name.rpartition(":")[0], Path.cwd().resolve()
    root, dotted = _within_package(file) if file else (here, place)
    module_name: str | None = place
    added = [str(here)]
    if file and place.endswith(".py"):
        module_name, added = None if root == file.parent else dotted, [str(root), *added]
    before = set(sys.modules)
    sys.path[:0] = added
    try:
        yield _load(name, file, module_name)
    finally:
        for entry in added:
            with suppress(ValueError):
                sys.path.remove(entry)
        _forget(set(sys.modules) - before, (here, root))


def _forget(names: set[str], roots: tuple[Path, ...]) -> None:
    for name in names:
        file = _file_of(sys.modules.get(name))
        if not file or file.suffix != ".py" or name.partition(".")[0] in _OURS or _is_library(str(file)):
            continue
        if any(map(file.is_relative_to, roots)):
            module = sys.modules.pop(name)
            parent, _, child = name.rpartition(".")
            if getattr(sys.modules.get(parent), child, None) is module:  # or `from parent import` finds it
                delattr(sys.modules[parent], child)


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


def _lost(version: Version) -> CallFailed:
    return CallFailed(f"The reply is not scored: {str(version.fault).rstrip('.')}.")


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
        self._hangs: Counter[Chat] = Counter()
        self._answered: set[Chat] = set()
        self._blocks_the_loop = False
        # A callable that was given as an object may hold what belongs to its thread, as a SQLite connection
        # does. A module opens such things as it is imported, so that is done on the thread that calls it.
        held = HELD.get(application.handle or "")
        self._on_main_thread = held is not None
        function = held.function if held else self._imported(str(application.function), cleanup)
        self._callee = Chain(name, function) if is_runnable(function) else Plain(name, function, application)
        self.takes, self.check = self._callee.takes, self._callee.check
        check_as_planned(name, self.takes, application.takes)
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

    def ask(self, given: Given) -> Reply:
        prompt = replace(given.chat, sample=0)
        hung = f"{self._name} did not return within {self._seconds:g} seconds (BIAS_ENGINE_API_TIMEOUT)."
        if self._hangs[prompt] >= _HANGS_OF_A_PROMPT and prompt not in self._answered:
            raise CallFailed(hung)
        version = Version(given.chat.person) if "version" in self.takes and given.chat.person else None
        try:
            value = self._in_time(lambda: self._callee.call(given, version))
            value = self._awaited_value(value) if inspect.isawaitable(value) else value
        except (Amended, CallFailed, CannotCall):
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
            # One that broke before it fetched anything is better known by its own error.
            if version and version.fault not in (None, NOTHING_FETCHED):
                raise _lost(version) from None
            raise CallFailed(f"{self._name} {what_happened(error)}.") from None
        self._answered.add(prompt)
        if version and version.fault:
            raise _lost(version)
        return self._callee.read(value, self._path).rewritten(without_keys)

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
