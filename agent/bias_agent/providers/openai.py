"""OpenAI's Responses API. Its current models refuse tools on Chat Completions while they reason."""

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
    ErrorInReply,
    Events,
    OnText,
    Turn,
    events_of,
)

_ENDINGS: dict[str, Ending] = {
    "completed": "complete",
    "max_output_tokens": "cut_off",
    "content_filter": "refused",
}


class Responses(Conversation):
    @cached_property
    def _client(self) -> Any:
        import openai

        return openai.OpenAI(**self.client_options)

    def result_entries(self, results: Results) -> list[Json]:
        return [
            {"type": "function_call_output", "call_id": call.id, "output": json.dumps(result)}
            for call, result in results
        ]

    def stream(self, history: list[Json]) -> Events:
        stream = self._client.responses.create(
            model=self.model,
            instructions=self.setup.system,
            input=history,
            # Strict mode makes every argument mandatory.
            tools=[{"type": "function", **each, "strict": False} for each in self.declarations("parameters")],
            max_output_tokens=self.setup.settings.max_tokens,
            store=False,
            stream=True,
        )
        yield from events_of(stream, lambda body: [{"type": "response.completed", "response": body}])

    def read(self, events: Iterator[Json], on_text: OnText) -> Turn:
        response = None
        for event in events:
            match event["type"]:
                case "response.output_text.delta":
                    on_text(event["delta"])
                case "response.completed" | "response.incomplete" | "response.failed":
                    response = event["response"]
                case "error":
                    raise ErrorInReply(event)
        if response is None:
            raise Broken
        if response.get("error"):
            raise ErrorInReply(response)
        items, usage = response["output"], response.get("usage") or {}
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        calls = tuple(
            ToolCall(item["call_id"], item["name"], item.get("arguments"))
            for item in items
            if item["type"] == "function_call"
        )
        reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
        refused = any(part["type"] == "refusal" for part in parts)
        return items, Reply(
            "".join(part["text"] for part in parts if part["type"] == "output_text"),
            calls,
            "refused" if refused else _ENDINGS.get(reason, "unknown"),
            self.tokens(usage.get("input_tokens"), usage.get("output_tokens")),
        )


def create(setup: Setup) -> Responses:
    address = find_address("OPENAI_BASE_URL", default="https://api.openai.com/v1")
    return Responses(setup, address, *find_key("openai"))
