"""The user's function that stands in for an agent's tools. It is imported only when a run starts."""

import asyncio
import inspect
import json
import sys
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, redirect_stdout, suppress
from functools import partial
from typing import Any

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import Reply, Request, ToolResult
from bias_engine.core.tools import Source
from bias_engine.targets.api.failures import timeout
from bias_engine.targets.application.function import Overdue, Threads, imported, what_happened
from bias_engine.targets.keys import without_keys
from bias_engine.targets.staged import Batches


async def _awaited(value: Awaitable[object]) -> object:
    return await value


class Simulator:
    """Calls `function(name, arguments)`, one at a time and on one thread. None stands for no result."""

    def __init__(self, function: Source, cleanup: ExitStack) -> None:
        self._name, self._threads = function.name, Threads()
        cleanup.callback(self._threads.close)
        # Before the first paid call, so that a function which cannot be used costs nothing.
        with redirect_stdout(sys.stderr):
            load = partial(cleanup.enter_context, imported(self._name))
            self._function: Callable[..., Any] = self._threads.call(load, None)
        try:
            with suppress(ValueError):  # it has no signature, so the call will tell
                inspect.signature(self._function).bind("", {})
        except TypeError:
            raise ModelError(f"{self._name} must take a tool's name and a dict of its arguments.") from None

    def answer(self, requests: Sequence[Request]) -> Batches:
        for request in requests:
            assert isinstance(request, ToolResult)
            yield [(request, self._result(request))]

    def _call(self, request: ToolResult) -> str | None:
        value = self._function(request.name, json.loads(request.arguments))
        value = asyncio.run(_awaited(value)) if inspect.isawaitable(value) else value
        return value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False, default=str)

    def _result(self, request: ToolResult) -> Reply:
        try:
            with redirect_stdout(sys.stderr):  # standard output may be one JSON document
                text = self._threads.call(partial(self._call, request), timeout())
        except Overdue:
            fault = f"did not return within {timeout():g} seconds"
        except (Exception, SystemExit) as error:  # noqa: BLE001  whatever the user's code raises
            fault = what_happened(error)
        else:
            if text is not None:
                return Reply(without_keys(text.encode(errors="replace").decode()))
            fault = "returned None"
        return Reply("", "failed", f"For the tool {request.name}, {self._name} {fault}.")
