"""The Chat Completions format, which OpenRouter, litellm and local servers such as Ollama and vLLM speak."""

import json
import os
import uuid
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from bias_agent.events import Json, TokensUsed
from bias_agent.providers.base import Ending, Reply, Results, Setup, ToolCall
from bias_agent.providers.catalogue import find_address, find_key
from bias_agent.providers.conversation import (
    Broken,
    Conversation,
    ErrorInReply,
    Events,
    OnText,
    Turn,
    events_of,
    json_object,
)

# Some servers end a turn that holds valid calls with `stop`.
_ENDINGS: dict[str, Ending] = {
    "stop": "complete",
    "tool_calls": "complete",
    "length": "cut_off",
    "content_filter": "refused",
    "malformed_function_call": "malformed",
}


class ChatCompletions(Conversation):
    @cached_property
    def _client(self) -> Any:
        import openai

        # The SDK sends any server the headers that the environment holds for OpenAI, and those can be keys.
        lines = os.getenv("OPENAI_CUSTOM_HEADERS", "").split("\n")
        ambient = [line.partition(":")[0].strip() for line in lines]
        unsent = ["OpenAI-Organization", "OpenAI-Project", *filter(None, ambient)]
        headers: dict[str, Any] = {name: openai.omit for name in unsent if name.lower() != "authorization"}
        headers["Authorization"] = f"Bearer {self.key}"
        return openai.OpenAI(**self.client_options, default_headers=headers)

    def user_entries(self, text: str) -> list[Json]:
        # Many chat templates insist that roles alternate, even after a turn that failed. A small LLM
        # copies the filler as its later replies, so it must be true at the end of any turn.
        unanswered = self.history and self.history[-1]["role"] != "assistant"
        filler = [{"role": "assistant", "content": "What should I do next?"}] if unanswered else []
        return [*filler, {"role": "user", "content": text}]

    def result_entries(self, results: Results) -> list[Json]:
        return [
            {"role": "tool", "tool_call_id": call.id, "content": json.dumps(result)}
            for call, result in results
        ]

    def request(self, history: list[Json]) -> Json:
        return {
            "model": self.model,
            "messages": [{"role": "system", "content": self.setup.system}, *history],
            "tools": [{"type": "function", "function": each} for each in self.declarations("parameters")],
            "max_tokens": self.setup.settings.max_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
        }

    def stream(self, history: list[Json]) -> Events:
        yield from events_of(self._client.chat.completions.create(**self.request(history)), _as_chunks)

    def cost(self, usage: Json) -> float | None:
        """OpenRouter reports its charge."""
        cost = usage.get("cost")
        return cost if isinstance(cost, int | float) else None

    def read(self, events: Iterator[Json], on_text: OnText) -> Turn:
        deltas: list[Json] = []
        usage: Json = {}
        reason = None
        for chunk in events:
            usage = chunk.get("usage") or usage
            for choice in (chunk.get("choices") or [])[:1]:
                reason = choice.get("finish_reason") or reason
                if reason == "error" or choice.get("error"):
                    raise ErrorInReply(choice)
                delta = choice.get("delta") or {}
                deltas.append(delta)
                on_text(delta.get("content") or "")
        if reason is None:
            raise Broken
        message, calls = assembled(deltas)
        ending = "refused" if message.get("refusal") else _ENDINGS.get(reason, "unknown")
        tokens_in, tokens_out = usage.get("prompt_tokens"), usage.get("completion_tokens")
        tokens = TokensUsed(tokens_in, tokens_out or 0, self.cost(usage)) if tokens_in else None
        return self.turn_entries(message, deltas), Reply(message["content"], calls, ending, tokens)

    def turn_entries(self, message: Json, deltas: Sequence[Json]) -> list[Json]:
        """How the history holds a reply, which came as these pieces."""
        return [message]


def _as_chunks(body: Json) -> Events:
    choice = body["choices"][0]
    calls = [{**call, "index": index} for index, call in enumerate(choice["message"].get("tool_calls") or [])]
    yield {**body, "choices": [{**choice, "delta": {**choice["message"], "tool_calls": calls}}]}


def assembled(deltas: Sequence[Json]) -> tuple[Json, tuple[ToolCall, ...]]:
    """The message that a request without streaming would have returned, and its calls as they came."""
    message: Json = {"role": "assistant", "content": ""}
    for delta in deltas:
        for field in ("content", "refusal", "reasoning", "reasoning_content"):
            if delta.get(field):
                message[field] = message.get(field, "") + delta[field]
        for field in ("reasoning_details", "thinking_blocks"):
            for piece in delta.get(field) or ():
                _add_reasoning(message.setdefault(field, []), piece)
    calls = []
    for call in _whole_calls([piece for delta in deltas for piece in delta.get("tool_calls") or ()]):
        function = call["function"]
        call.setdefault("id", uuid.uuid4().hex[:9])
        calls.append(ToolCall(call["id"], function["name"], function["arguments"]))
        # Servers parse past arguments, so bad ones would fail every later request.
        if json_object(function["arguments"]) is None:
            function["arguments"] = "{}"
        message.setdefault("tool_calls", []).append(call)
    return message, tuple(calls)


def _whole_calls(pieces: Sequence[Json]) -> list[Json]:
    calls: list[Json] = []
    call_at: dict[object, Json] = {}
    for piece in pieces:
        call, function = call_at.get(piece.get("index")), piece.get("function") or {}
        # Some servers give every call the same index.
        if call is None or (function.get("name") and piece.get("id") and piece["id"] != call.get("id")):
            call = {"type": "function", "function": {"name": "", "arguments": ""}}
            call_at[piece.get("index")] = call
            calls.append(call)
        for name, value in piece.items():
            if value and name not in ("index", "function"):
                call.setdefault(name, value)
        arguments = function.get("arguments") or ""
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
    return calls


def _add_reasoning(blocks: list[Json], piece: Json) -> None:
    """Readable reasoning comes in pieces, closed by a signature. An encrypted block comes whole."""
    last = blocks[-1] if blocks else {}
    same = last and all(last.get(name) == piece.get(name) for name in ("type", "index"))
    if not same or last.get("signature") or "data" in piece:
        blocks.append(dict(piece))
        return
    for name, value in piece.items():
        if name in ("text", "summary", "thinking"):
            last[name] = (last.get(name) or "") + (value or "")
        elif value:
            last[name] = value


class OpenRouter(ChatCompletions):
    """It has `reasoning_details` to replay, and gives its charge in `usage`."""

    def request(self, history: list[Json]) -> Json:
        return super().request(history) | {"extra_body": {"usage": {"include": True}}}


def openrouter_address() -> str:
    return find_address("OPENROUTER_BASE_URL", "OPENROUTER_API_BASE", default="https://openrouter.ai/api/v1")


def create(setup: Setup) -> ChatCompletions:
    if setup.settings.provider == "openrouter":
        return OpenRouter(setup, openrouter_address(), *find_key("openrouter"))
    key = setup.settings.local_api_key.get_secret_value().strip() or "local"
    return ChatCompletions(setup, setup.settings.local_base_url, key, "BIAS_AGENT_LOCAL_API_KEY")
