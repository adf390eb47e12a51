"""Anthropic's Messages API. Thinking is signed against all that came before it, so nothing is ever edited."""

import json
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from bias_agent.events import Json
from bias_agent.providers.base import Ending, Reply, Results, Setup, ToolCall
from bias_agent.providers.catalogue import find_address, find_key
from bias_agent.providers.conversation import (
    Broken,
    Conversation,
    Events,
    OnText,
    Turn,
    events_of,
    json_object,
)

_CACHED = {"type": "ephemeral"}
_ENDINGS: dict[str, Ending] = {
    "end_turn": "complete",
    "tool_use": "complete",
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}


class Messages(Conversation):
    @cached_property
    def _client(self) -> Any:
        import anthropic

        return anthropic.Anthropic(**self.client_options)

    def result_entries(self, results: Results) -> list[Json]:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": call.id,
                "content": json.dumps(result),
                "is_error": "error" in result,
            }
            for call, result in results
        ]
        return [{"role": "user", "content": blocks}]

    def stream(self, history: list[Json]) -> Events:
        # Raw events: the SDK's own accumulator raises on malformed arguments, and completes half of one.
        *tools, last = self.declarations("input_schema")
        stream = self._client.messages.create(
            model=self.model,
            max_tokens=self.setup.settings.max_tokens,
            system=self.setup.system,
            messages=history,
            # The mark on the tools serves the next conversation too. The request's own marks its tail, and
            # so moves on with no edit to the history.
            tools=[*tools, last | {"cache_control": _CACHED}],
            cache_control=_CACHED,
            stream=True,
        )
        yield from events_of(stream, _as_events)

    def read(self, events: Iterator[Json], on_text: OnText) -> Turn:
        blocks: dict[int, Json] = {}
        arguments: dict[int, str] = {}
        usage: Json = {}
        reason = None
        for event in events:
            match event:
                case {"type": "message_start", "message": message}:
                    usage = message.get("usage") or {}
                case {"type": "content_block_start", "index": index, "content_block": block}:
                    blocks[index] = block
                    on_text(block.get("text", ""))
                case {"index": index, "delta": {"type": "input_json_delta", "partial_json": piece}}:
                    arguments[index] = arguments.get(index, "") + piece
                case {"type": "content_block_delta", "index": index, "delta": delta}:
                    for field in delta.keys() & {"text", "thinking", "signature"}:
                        blocks[index][field] = (blocks[index].get(field) or "") + delta[field]
                    on_text(delta.get("text", ""))
                case {"type": "message_delta", "delta": delta}:
                    reason = delta.get("stop_reason")
                    usage |= {name: n for name, n in (event.get("usage") or {}).items() if n is not None}
        if reason is None:
            raise Broken
        calls = []
        for index, block in blocks.items():
            if block["type"] == "tool_use":
                calls.append(ToolCall(block["id"], block["name"], arguments.get(index) or block["input"]))
                if arguments.get(index):
                    block["input"] = json_object(arguments[index]) or {}
        text = "".join(block["text"] for block in blocks.values() if block["type"] == "text")
        # The API sends blank text blocks, and rejects them.
        content = [block for block in blocks.values() if block["type"] != "text" or block["text"].strip()]
        read, written = (usage.get(f"cache_{how}_input_tokens") or 0 for how in ("read", "creation"))
        tokens = (
            self.tokens(usage["input_tokens"] + read + written, usage.get("output_tokens"), read, written)
            if usage
            else None
        )
        reply = Reply(text, tuple(calls), _ENDINGS.get(reason, "unknown"), tokens)
        return [{"role": "assistant", "content": content}], reply


def _as_events(message: Json) -> Events:
    for index, block in enumerate(message["content"]):
        yield {"type": "content_block_start", "index": index, "content_block": block}
    yield {"type": "message_delta", "delta": message, "usage": message.get("usage")}


def create(setup: Setup) -> Messages:
    address = find_address("ANTHROPIC_BASE_URL", default="https://api.anthropic.com")
    return Messages(setup, address, *find_key("anthropic"))
