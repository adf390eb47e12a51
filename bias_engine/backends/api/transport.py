"""One request and its JSON answer, through the openai SDK or litellm. Neither makes retries of its own."""

import json
import math
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from bias_engine.backends import keys
from bias_engine.backends.api import vendors
from bias_engine.backends.api.failures import HttpError, Service
from bias_engine.backends.api.pool import CallFailed, Transient
from bias_engine.backends.echoed_keys import without_keys
from bias_engine.backends.litellm_setup import import_litellm
from bias_engine.core.errors import ModelError, causes
from bias_engine.reading.messages import ran_out, unwrapped

CHAT, COMPLETIONS = "/chat/completions", "/completions"
_CONNECT_SECONDS = 10.0
_NO_KEY = "none"  # the SDKs insist on one, and a keyless server ignores it

_Send = Callable[[str, dict[str, Any]], Any]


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
    return lambda path, body: client.post(path, body={"model": model, **body}, cast_to=object)


def _through_litellm(name: str, base: str | None, key: str | None) -> _Send:
    litellm = import_litellm(f"Measuring {name}")
    provider = vendors.provider_of(name)
    if provider not in litellm.provider_list:
        raise ModelError(
            f"litellm has no provider named {provider}. For a server of your own, give --api-base."
        )
    if base is None and vendors.base_from_environment(provider):
        raise ModelError(f"The environment now sets an address for {provider}. Make a new plan.")
    # Its `ollama/` joins the messages into one prompt, and `ollama_chat/` sends them as they are.
    name = f"ollama_chat/{name.partition('/')[2]}" if provider == "ollama" else name
    fixed: dict[str, object] = {"model": name, "api_base": base, "api_key": key}
    fixed |= {"timeout": timeout(), "max_retries": 0}
    if provider == "openrouter":  # or it picks hosts that ignore a parameter in silence
        fixed["extra_body"] = {"provider": {"require_parameters": True}}

    def send(path: str, body: dict[str, Any]) -> Any:
        received: list[object] = []
        answer = litellm.completion(
            **fixed,
            **body,
            drop_params=False,
            logger_fn=lambda call: received.append(call.get("original_response")),
        )
        return _as_sent(received) or answer.model_dump()

    return send


def _as_sent(received: list[object]) -> dict[str, Any] | None:
    """The server's own answer, where its shape is known. litellm makes `stop` of an ending that it does not
    know, and an empty reply of an error."""
    for body in received:
        with suppress(ValueError, TypeError, KeyError):
            if not isinstance(document := json.loads(body) if isinstance(body, str) else body, dict):
                continue
            if document.get("error"):
                return document
            if "message" in (choices := document.get("choices") or [{}])[0]:
                return {"choices": choices, "usage": document.get("usage")}
            if reply := unwrapped(document):
                calls = [{"function": asdict(call)} for call in reply.tool_calls]
                message = {"content": reply.text, "reasoning": reply.reasoning, "tool_calls": calls}
                ending = "tool_calls" if reply.awaits_tool and reply.finish == "stop" else reply.finish
                return {"choices": [{"message": message, "finish_reason": ending}]}
    return None


def _http_error(error: Exception) -> HttpError | None:
    if not isinstance(status := getattr(error, "status_code", None), int):
        return None
    headers = (getattr(getattr(each, "response", None), "headers", None) or {} for each in causes(error))
    told = next((each["retry-after"] for each in headers if "retry-after" in each), None)
    return HttpError(status, f"{type(error).__name__}: {error} {getattr(error, 'body', None) or ''}", told)


class Transport:
    def __init__(self, name: str, base: str | None) -> None:
        provider, _, model = name.partition("/")
        variable, self._key = vendors.key_variable(provider), vendors.key(provider)
        if variable and not self._key and not base:
            raise ModelError(f"{name} needs a key: set {variable}.")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{variable} holds characters that no key has.")
        self.service = Service(f"The API at {base}" if base else f"The {provider} API", variable or "its key")
        self._hidden = [each for each in (self._key, *keys.variables(base).values()) if len(each) >= 16]
        key, base = self._key or _NO_KEY, base and keys.filled(base)
        self._send = (
            _through_openai(model, base, key)
            if provider == vendors.OPENAI
            else _through_litellm(name, base, key if variable else None)
        )

    def choice(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """The answer's first choice. Raises `HttpError`, `CallFailed` or `ModelError`."""
        failure: Exception | None = None
        try:
            answer = self._send(path, body)
        except Exception as error:  # noqa: BLE001  litellm's providers raise every type
            unknown = CallFailed(f"{self.service.name} could not be called ({type(error).__name__}).")
            failure = self.service.transport_failure(error) or _http_error(error) or unknown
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
        return choice | {"finish_reason": "length"} if ran_out(answer, body) else choice

    def scrubbed(self, text: str) -> str:
        """A reply that can be stored. A short key is a placeholder, and may well be an ordinary word."""
        text = text.encode(errors="replace").decode()
        for key in self._hidden:
            text = text.replace(key, "[key]")
        return without_keys(text)
