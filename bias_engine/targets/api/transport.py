"""One request and its JSON answer, through the openai SDK or litellm. Neither makes retries of its own."""

import json
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from bias_engine.core.errors import ModelError, causes
from bias_engine.core.retry_after import header_in
from bias_engine.reading.messages import ran_out
from bias_engine.targets import keys
from bias_engine.targets.api import thinking, vendors
from bias_engine.targets.api.failures import HttpError, Service
from bias_engine.targets.api.litellm_route import LitellmRoute
from bias_engine.targets.api.pool import CallFailed, Transient
from bias_engine.targets.echoed_keys import without_keys

CHAT, COMPLETIONS = "/chat/completions", "/completions"
_CONNECT_SECONDS = 10.0
_NO_KEY = "none"  # the SDKs insist on one, and a keyless server ignores it
_NO_CREDENTIALS = re.compile(r"credentials|api.?key", re.I)

_Send = Callable[[str, dict[str, Any]], tuple[Any, tuple[str, ...]]]
"""From a path and a body to the answer, and how the body was changed on its way."""


@dataclass(frozen=True)
class Answer:
    choice: dict[str, Any]
    usage: object
    deviations: tuple[str, ...]


def timeout() -> float:
    """Seconds that one call may stay silent."""
    try:
        seconds = float(os.environ.get("BIAS_ENGINE_API_TIMEOUT") or 120)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise ModelError("BIAS_ENGINE_API_TIMEOUT must be a number of seconds above 0.")
    return seconds


def _through_openai(model: str, base: str | None, key: str) -> _Send:
    import openai

    client = openai.OpenAI(
        api_key=key,
        base_url=base or vendors.OPENAI_BASE,
        max_retries=0,
        timeout=openai.Timeout(timeout(), connect=_CONNECT_SECONDS),
    )
    # `post` skips the SDK's typed conversion of both bodies, which is most of its work.
    return lambda path, body: (client.post(path, body={"model": model, **body}, cast_to=object), ())


def _http_error(error: Exception) -> HttpError | None:
    if not isinstance(status := getattr(error, "status_code", None), int):
        return None
    said = f"{type(error).__name__}: {error} {getattr(error, 'body', None) or ''}"
    return HttpError(status, said, header_in(error))


def _unsigned(error: Exception, name: str) -> ModelError | None:
    """litellm makes up a status for a call that it never sent, for want of credentials."""
    first = causes(error)[-1]
    if hasattr(first, "status_code") or hasattr(first, "response") or not _NO_CREDENTIALS.search(str(first)):
        return None
    provider = vendors.provider_of(name)
    how = "set AZURE_API_KEY" if provider == "azure" else f"set those that litellm reads for {provider}"
    return ModelError(f"{name} needs a key or other credentials: {how}.")


class Transport:
    def __init__(self, name: str, base: str | None, params: Mapping[str, Any]) -> None:
        provider, _, model = name.partition("/")
        variable, self._key = vendors.key_variable(provider), vendors.key(provider)
        if variable and not self._key and not base:
            raise ModelError(f"{name} needs a key: set {variable}.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{variable} holds characters that no key has.")
        self.service = Service(f"The API at {base}" if base else f"The {provider} API", variable or "its key")
        secrets = (self._key, *keys.variables(base, json.dumps(dict(params))).values())
        self._name, self._hidden = name, [each for each in secrets if len(each) >= 16]
        own = [each for each in params if each not in thinking.LIMITS]
        base = base and keys.filled(base)
        key = self._key if self._key and not vendors.is_withheld(provider, base) else _NO_KEY
        self._send: _Send = (
            _through_openai(model, base, key)
            if provider == vendors.OPENAI
            else LitellmRoute(name, base, key if variable else None, own, timeout())
        )

    def answer(self, path: str, body: dict[str, Any]) -> Answer:
        """With the first of the API's choices. Raises `HttpError`, `CallFailed` or `ModelError`."""
        failure: Exception | None = None
        try:
            answer, deviations = self._send(path, body)
        except Exception as error:  # noqa: BLE001  litellm's providers raise every type
            unknown = CallFailed(f"{self.service.name} could not be called ({type(error).__name__}).")
            failure = self.service.transport_failure(error) or _unsigned(error, self._name)
            failure = failure or _http_error(error) or unknown
        if failure:
            raise failure  # outside the handler, so that no traceback shows the SDK's error
        answer = answer if isinstance(answer, dict) else {}
        choices = answer.get("choices")
        choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
        if (inner := answer.get("error") or choice.get("error")) or choice.get("finish_reason") == "error":
            raise HttpError.inside(inner)
        if not choice:
            raise Transient(f"{self.service.name} sent something that is not a reply.")
        self.service.reached = True
        ending = {"finish_reason": "length"} if ran_out(answer, body) else {}
        return Answer(choice | ending, answer.get("usage"), deviations)

    def scrubbed(self, text: str) -> str:
        """A reply that can be stored. A short key is a placeholder, and may well be an ordinary word."""
        text = text.encode(errors="replace").decode()
        for key in self._hidden:
            text = text.replace(key, "[key]")
        return without_keys(text)
