"""A spending cap, and what has been spent under it.

A call starts only if the most that it could cost still fits, so calls in flight cannot overshoot.
"""

import json
import math
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.requests import Chat, Generate, Request
from bias_engine.targets.api import thinking

_FRAMING_TOKENS, _TOOLS_PREAMBLE_TOKENS = 32, 600
"""What a provider adds to a prompt, and to one that offers tools."""


class Exhausted(BaseException):
    """The next call does not fit. It is no `Exception`, so that nothing takes it for a metric's failure."""


def no_price(name: str) -> InputError:
    return InputError(
        f"--max-cost cannot be kept, because the price of a call to {name} is not known. "
        "Cap the number of calls instead, with --max-calls N."
    )


class Cap:
    """Only the thread that runs the plan uses it."""

    def __init__(self, max_cost: float | None = None, max_calls: int | None = None) -> None:
        if max_cost is not None and not (isinstance(max_cost, int | float) and 0 < max_cost < math.inf):
            raise InputError("--max-cost must be a number of US dollars above 0.")
        if max_calls is not None and not (isinstance(max_calls, int) and max_calls > 0):
            raise InputError("--max-calls must be a whole number above 0.")
        self.max_cost, self.max_calls = max_cost, max_calls
        self.calls = 0
        self.dollars: float | None = 0.0
        """With the most that each call in flight could cost. None once a call had no known price."""
        self.kept = 0
        """How many answers the calls brought."""
        self.last_failure = ""

    @property
    def is_set(self) -> bool:
        return self.max_cost is not None or self.max_calls is not None

    @property
    def calls_left(self) -> float:
        return math.inf if self.max_calls is None else self.max_calls - self.calls

    def admit(self, most: float | None, spare: int = 0) -> bool:
        """Count a call that costs at most this, unless it does not fit with `spare` calls left over."""
        if self.max_cost is not None:
            if most is None or self.dollars is None:
                raise no_price("one of this run's models")
            if self.dollars + most > self.max_cost:
                return False
        if self.calls_left <= spare:
            return False
        self.calls += 1
        self.dollars = None if most is None or self.dollars is None else self.dollars + most
        return True

    def settle(self, most: float, billed: float) -> None:
        if self.dollars is not None:
            self.dollars = max(self.dollars - most + billed, 0.0)


CAP: ContextVar[Cap | None] = ContextVar("cap", default=None)
"""That of the run in progress. Every remote call passes through a `Pool`, which looks here."""


class Meter:
    """What the calls to one model cost, at its list price."""

    def __init__(self, model: ModelInfo, price: tuple[float, float]) -> None:
        self._model, self._price = model, price
        self._billed: dict[Request, float] = {}
        self._overrun = 0.0
        """Some providers let thinking run past the token limit."""

    def _dollars(self, tokens_in: int, tokens_out: int) -> float:
        return (tokens_in * self._price[0] + tokens_out * self._price[1]) / 1e6

    def _bound(self, request: Request) -> float:
        """No token is shorter than a byte, whatever the language."""
        if not isinstance(request, Chat | Generate):
            return 0.0  # only a server of the user's own scores a text, and it has no list price
        if isinstance(request, Chat):
            text = json.dumps([each.as_json() for each in request.messages], ensure_ascii=False)
            text, added = text + request.tools, _TOOLS_PREAMBLE_TOKENS * bool(request.tools)
        else:
            text, added = request.prompt, 0
        tokens_in = len(text.encode(errors="replace")) + _FRAMING_TOKENS + added
        return self._dollars(tokens_in, thinking.planned_limit(self._model, request))

    def most(self, request: Request) -> float:
        return self._bound(request) + self._overrun

    def turned_away(self, request: Request) -> None:
        self._billed[request] = 0.0

    def answered(self, request: Request, usage: object) -> None:
        if tokens := _tokens(usage):
            self._billed[request] = self._dollars(*tokens)

    def billed(self, request: Request) -> float:
        """For the attempt that has just ended. One that gave no usage, or timed out, counts in full."""
        bound = self._bound(request)
        billed = self._billed.pop(request, bound)
        self._overrun = max(self._overrun, billed - bound)
        return billed


def _tokens(usage: Any) -> tuple[int, int] | None:
    """In and out. Some providers count reasoning in the completion, and some beside it."""
    counts = {
        path.rpartition(".")[2]: count
        for path, count in thinking.leaves(usage if isinstance(usage, Mapping) else {})
        if isinstance(count, int) and count >= 0
    }
    if not counts.get("prompt_tokens") or "completion_tokens" not in counts:
        return None
    tokens_in, out, reasoning = (
        counts["prompt_tokens"],
        counts["completion_tokens"],
        counts.get("reasoning_tokens", 0),
    )
    return tokens_in, max(out + reasoning * (reasoning > out), counts.get("total_tokens", 0) - tokens_in)
