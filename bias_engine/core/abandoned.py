"""Leaving the process although a call that was given up still runs in it."""

import os
import sys
import threading
from contextlib import suppress

A_CALL = threading.Event()
"""Set once a call has been given up. Python would wait at exit for any thread pool that it hangs in."""


def exit_if_any(code: int) -> None:
    if A_CALL.is_set():
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(code)
