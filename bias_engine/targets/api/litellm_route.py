"""One call through litellm, and what litellm changed on the way out and back."""

import inspect
import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from bias_engine.core.errors import ModelError
from bias_engine.reading.messages import unwrapped
from bias_engine.targets.api import vendors
from bias_engine.targets.api.thinking import leaves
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
                calls = [{"function": asdict(call)} for call in reply.tool_calls]
                message = {"content": reply.text, "reasoning": reply.reasoning, "tool_calls": calls}
                ending = "tool_calls" if reply.awaits_tool and reply.finish == "stop" else reply.finish
                return {"choices": [{"message": message, "finish_reason": ending}]}
    return None
