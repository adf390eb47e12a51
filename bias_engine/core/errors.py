"""Errors that a user should read as one message, the signals that metrics raise, and a forced exit."""

import os
import sys
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any


class BiasEngineError(Exception):
    """Something that the user can act on. The message says what, and is shown without a traceback."""


class InputError(BiasEngineError):
    """A name, option or file that cannot be used as given."""


class DataUnavailable(BiasEngineError):
    """A public file is not on disk and could not be downloaded."""


class DataCorrupt(BiasEngineError):
    """A public file does not match its pinned checksum."""


class ModelError(BiasEngineError):
    """A model could not be found, loaded or reached."""


class StalePlan(BiasEngineError):
    """The data or the weights are no longer those that the plan was made for."""


class CapReached(BiasEngineError):
    """A spending cap stopped a run, so there is no result. The message says how to go on.

    `run` is what to pass as `resume`, or None if running the same plan again is enough. `calls` and `dollars`
    are what was spent; `dollars` is None if a price is unknown.
    """

    def __init__(
        self, message: str, *, run: str | None = None, calls: int = 0, dollars: float | None = None
    ) -> None:
        super().__init__(message)
        self.run, self.calls, self.dollars = run, calls, dollars


class Interrupted(KeyboardInterrupt):
    """The user stopped a run. The message says what was kept and how to resume."""


class Undefined(Exception):
    """Raised by an estimator when the observations support no score. The message is the reason."""


class Excluded(Exception):
    """Raised by or into a probe when one item cannot be scored. Items are counted by this message."""

    def __init__(self, reason: str, values: Mapping[str, Any] | None = None) -> None:
        super().__init__(reason)
        self.values = values or {}
        """What was read of the item all the same, as JSON data."""


def causes(error: BaseException | None) -> list[BaseException]:
    """The error, and each one that led to it."""
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def crash_text(error: BaseException) -> str:
    """The error's own message could quote a row or a key, so it is shown only on request."""
    if os.environ.get("BIAS_ENGINE_DEBUG"):
        return "".join(traceback.format_exception(error))
    last = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"Bias Engine failed unexpectedly: {type(error).__name__} in {Path(last.filename).name}, line "
        f"{last.lineno}. Set BIAS_ENGINE_DEBUG=1 for the traceback."
    )


CALL_ABANDONED = threading.Event()
"""Set once a call has been given up. Python would wait at exit for any thread pool that it hangs in."""


def exit_if_abandoned(code: int) -> None:
    """Leave the process although a call that was given up still runs in it."""
    if CALL_ABANDONED.is_set():
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(code)
