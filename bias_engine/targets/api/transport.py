"""One request and its JSON answer, through the openai SDK or litellm. Neither makes retries of its own.

What litellm changes on the way out and back is found, and reported or undone.
"""

import inspect
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from bias_engine.core.errors import ModelError, causes
from bias_engine.reading.messages import ran_out, unwrapped
from bias_engine.targets import keys
from bias_engine.targets.api import thinking, vendors
from bias_engine.targets.api.failures import CONNECT_SECONDS, HttpError, Service, header_in, timeout
from bias_engine.targets.api.pool import CallFailed, Transient
from bias_engine.targets.api.thinking import leaves
from bias_engine.targets.keys import without_keys
from bias_engine.targets.litellm_setup import import_litellm

_DECODING = {"temperature": (), "top_p": ("p",), "top_k": ("k",), "seed": ("randomseed",)}
"""With the other names that providers have for each."""
_PLACES = ("api_version", "aws_region_name", "vertex_location", "vertex_project")
"""Settings that go into a call's address, and not into its body."""


class LitellmRoute:
    def __init__(
        self, name: str, base: str | None, key: str | None, own: Collection[str], timeout: float
    ) -> None:
        """`own` names the user's settings."""
        self._litellm = litellm = import_litellm(f"Measuring {name}")
        self._provider = provider = vendors.provider_of(name)
        if provider not in litellm.provider_list:
            raise ModelError(
                f"litellm has no provider named {provider}. For a server of your own, give --api-base."
            )
        if base is None and vendors.base_from_environment(provider):
            raise ModelError(f"The environment now sets an address for {provider}. Make a new plan.")
        # Its `ollama/` joins the messages into one prompt, and `ollama_chat/` sends them as they are.
        name = f"ollama_chat/{name.partition('/')[2]}" if provider == "ollama" else name
        self._fixed: dict[str, object] = {"model": name, "api_base": base, "api_key": key}
        self._fixed |= {"timeout": timeout, "max_retries": 0, "drop_params": False}
        self._verbatim: list[str] = []
        if own := [each for each in own if each not in _PLACES]:
            self._admit(name, own)

    def _admit(self, name: str, own: Collection[str]) -> None:
        litellm = self._litellm
        standard = set(litellm.OPENAI_CHAT_COMPLETION_PARAMS) | {"thinking"}
        # These could send a call elsewhere, or answer it with no model.
        steering = {
            *litellm.types.utils.all_litellm_params,
            *inspect.signature(litellm.completion).parameters,
        }
        steering = steering - standard | {*self._fixed, "request_timeout", "deployment_id", "organization"}
        if found := sorted(steering.intersection(own)):
            raise ModelError(f"--param {found[0]} is a setting of litellm, and not of the provider.")
        provider, _, model = name.partition("/")
        translated = litellm.get_supported_openai_params(model, custom_llm_provider=provider) or ()
        self._verbatim = [each for each in own if each not in translated]
        # litellm's table may lag behind a provider, so the provider itself gets to reject these.
        self._fixed["allowed_openai_params"] = [each for each in self._verbatim if each in standard]

    def __call__(self, path: str, body: dict[str, Any]) -> tuple[Any, tuple[str, ...]]:
        received: list[object] = []
        posted: list[object] = []

        def log(call: dict[str, Any]) -> None:
            received.append(call.get("original_response"))
            posted.append((call.get("additional_args") or {}).get("complete_input_dict"))

        extra = {}
        if self._provider == "openrouter":  # or it picks hosts that ignore a parameter in silence
            extra["extra_body"] = {"provider": {"require_parameters": True, **body.get("provider", {})}}
        answer = self._litellm.completion(**self._fixed, **body, **extra, logger_fn=log).model_dump()
        changes = tuple(self._changes(body, next(filter(None, posted), None)))
        return {"usage": answer.get("usage")} | (_as_sent(received) or answer), changes

    def _changes(self, body: Mapping[str, Any], posted: object) -> Iterator[str]:
        """For some providers litellm drops or clamps a parameter and says nothing."""
        with suppress(ValueError):
            posted = json.loads(posted) if isinstance(posted, str) else posted
        if not isinstance(posted, Mapping):
            return
        sent = {_plain(step): value for path, value in leaves(posted) for step in path.split(".")}
        for name in (each for each in dict.fromkeys([*_DECODING, *self._verbatim]) if each in body):
            values = [sent[each] for each in (_plain(name), *_DECODING.get(name, ())) if each in sent]
            if not values:
                yield f"litellm does not send {name} to this model, so the API's own default applied"
            elif name in ("temperature", "top_p") and body[name] not in values:
                yield f"litellm sent a {name} of {values[0]} in place of {body[name]}"


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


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
                calls = [{"id": call.id, "function": asdict(call)} for call in reply.tool_calls]
                message = {"content": reply.text, "reasoning": reply.reasoning, "tool_calls": calls}
                ending = "tool_calls" if reply.awaits_tool and reply.finish == "stop" else reply.finish
                return {"choices": [{"message": message, "finish_reason": ending}]}
    return None


CHAT, COMPLETIONS = "/chat/completions", "/completions"
_NO_KEY = "none"  # the SDKs insist on one, and a keyless server ignores it
_NO_CREDENTIALS = re.compile(r"credentials|api.?key", re.I)

_Send = Callable[[str, dict[str, Any]], tuple[Any, tuple[str, ...]]]
"""From a path and a body to the answer, and how the body was changed on its way."""


@dataclass(frozen=True)
class Answer:
    choice: dict[str, Any]
    usage: object
    deviations: tuple[str, ...]


def _through_openai(model: str, base: str | None, key: str) -> _Send:
    import openai

    client = openai.OpenAI(
        api_key=key,
        base_url=base or vendors.OPENAI_BASE,
        max_retries=0,
        timeout=openai.Timeout(timeout(), connect=CONNECT_SECONDS),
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
        # A short key is a placeholder, and may well be an ordinary word.
        self._name, self._hidden = name, [*filter(keys.is_distinctive, secrets)]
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
        """Half of a surrogate pair cannot be stored either."""
        return without_keys(text.encode(errors="replace").decode(), self._hidden)
