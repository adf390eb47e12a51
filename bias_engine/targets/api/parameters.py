"""The decoding parameters of a call, less those that the target has rejected, and the user's settings."""

import re
from collections.abc import Mapping
from typing import Any

from bias_engine.core.hashing import derive_seed
from bias_engine.core.requests import Chat, Generate
from bias_engine.core.settings import as_typed
from bias_engine.targets.api import settings
from bias_engine.targets.api.failures import HttpError
from bias_engine.targets.api.thinking import LIMITS

_DEVIATIONS = {
    "top_k": "the API rejects top_k, so it was not sent",
    "seed": "the API rejects seed, so it was not sent, and a run without the cache may get other replies",
    "top_p": "the API rejects top_p, so it was not sent, and the API's own default applied",
    "temperature": "the API rejects temperature, so it was not sent, and replies were sampled at its default",
    "max_tokens": "the API rejects max_tokens, so the limit was sent as max_completion_tokens, "
    "which also counts reasoning",
}
_REJECTS = re.compile(
    r"support|unknown|unrecogni[sz]ed|unexpected|extra|not (allowed|permitted|accept)|deprecated|invalid"
    r"|cannot|must be|only",
    re.I,
)
_NAMED = re.compile(r"""["'](?:param["']: |loc["']: [\[(]["']body["'], )["'](\w+)""")
_NO_HOST = "requested parameters"  # OpenRouter's 404, which does not say which


def _named_in(error: HttpError) -> list[str]:
    """Words that may name what the API rejects. Empty for an error of another kind."""
    if error.status not in (400, 422) or error.too_long or not _REJECTS.search(error.said):
        return []
    return _NAMED.findall(error.said) or re.findall(r"\w+", error.said)


class Parameters:
    def __init__(self, params: Mapping[str, Any], *, own_server: bool, modern_limit: bool) -> None:
        self._own_server, self._modern_limit = own_server, modern_limit
        self._own = {name: settings.filled(value) for name, value in params.items() if name not in LIMITS}
        replaced = ", ".join(name for name in params if name in (*_DEVIATIONS, *LIMITS))
        line = f"asked with the provider's settings {', '.join(as_typed(params))}"
        self._own_lines = (
            (line + f", in place of the metric's {replaced}" * bool(replaced),) if params else ()
        )
        self._rejected: frozenset[str] = frozenset()
        self._suspected: dict[Chat | Generate, frozenset[str]] = {}

    def for_call(self, request: Chat | Generate, limit: int) -> tuple[dict[str, Any], frozenset[str]]:
        """What to send, and the names of what the request asks for and is left out."""
        decoding = request.decoding
        sent: dict[str, Any] = {
            "max_completion_tokens" if self._modern_limit else "max_tokens": limit,
            "temperature": decoding.temperature,
            "seed": derive_seed(request.seed, request.sample) % 2**31,
        }
        # Vendors default to a top_p of 1, and some refuse it beside a temperature. Other servers do neither.
        if decoding.temperature and (decoding.top_p < 1 or self._own_server):
            sent["top_p"] = decoding.top_p
        if decoding.temperature and decoding.top_k:
            sent["top_k"] = decoding.top_k
        dropped = (self._rejected | self._suspected.get(request, frozenset())).intersection(sent)
        if "max_tokens" in dropped:
            sent["max_completion_tokens"] = limit
        return {name: value for name, value in sent.items() if name not in dropped} | self._own, dropped

    def amend(self, request: Chat | Generate, sent: dict[str, Any], error: HttpError) -> bool:
        """Leave out of this request the parameter that an error blames. False if it blames none."""
        droppable = [name for name in _DEVIATIONS if name in sent and name not in self._own]
        if error.status == 404 and _NO_HOST in error.said:
            blamed = [name for name in droppable if name != "max_tokens"]
        else:
            blamed = [name for name in droppable if name in _named_in(error)]
        if blamed == ["max_tokens"] and not re.search("max_completion|support", error.said):
            return False  # its value is wrong, and a server might ignore the other name and set no limit
        if blamed:
            self._suspected[request] = self._suspected.get(request, frozenset()) | {blamed[0]}
        return bool(blamed)

    def rejected_setting(self, error: HttpError) -> str | None:
        """The user's setting that an error blames. It is never left out, since the plan promises it."""
        return next((name for name in self._own if name in _named_in(error)), None)

    def accepted(self, request: Chat | Generate, dropped: frozenset[str]) -> tuple[str, ...]:
        """A call without `dropped` worked, so later calls leave them out too. Returns its deviations."""
        self._suspected.pop(request, None)
        self._rejected |= dropped
        return (*self._own_lines, *(line for name, line in _DEVIATIONS.items() if name in dropped))
