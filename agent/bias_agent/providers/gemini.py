"""Google's Gemini API. A call must be replayed with its thought signature, so parts are kept as they came."""

import logging
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from bias_agent.events import Json
from bias_agent.providers.base import Ending, Reply, Results, Setup, ToolCall
from bias_agent.providers.catalogue import find_address, find_key
from bias_agent.providers.conversation import Broken, Conversation, Events, OnText, Turn

_ENDINGS: dict[str, Ending] = {
    "STOP": "complete",
    "MAX_TOKENS": "cut_off",
    "CONTINUATION": "cut_off",
    "MALFORMED_FUNCTION_CALL": "malformed",
    "UNEXPECTED_TOOL_CALL": "malformed",
    "SAFETY": "refused",
    "PROHIBITED_CONTENT": "refused",
    "BLOCKLIST": "refused",
    "SPII": "refused",
    "RECITATION": "refused",
}


class GenerateContent(Conversation):
    @cached_property
    def _client(self) -> Any:
        from google.genai import Client

        # The SDK's remarks would be written across the chat.
        logging.getLogger("google_genai").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", ".* is not a valid FinishReason")
        options = {"base_url": self.address, "timeout": round(self.timeout * 1000)}
        return Client(api_key=self.key, vertexai=False, http_options=options)

    def user_entries(self, text: str) -> list[Json]:
        return [{"role": "user", "parts": [{"text": text}]}]

    def result_entries(self, results: Results) -> list[Json]:
        parts = [
            {
                "function_response": {
                    "id": call.id or None,
                    "name": call.name,
                    "response": result if "error" in result else {"output": result},
                }
            }
            for call, result in results
        ]
        return [{"role": "user", "parts": parts}]

    def stream(self, history: list[Json]) -> Events:
        config = {
            "system_instruction": self.setup.system,
            "max_output_tokens": self.setup.settings.max_tokens,
            "tools": [{"function_declarations": self.declarations("parameters_json_schema")}],
            "automatic_function_calling": {"disable": True},
            "automatic_continuation": False,  # or the SDK sends further billed requests
        }
        models = self._client.models
        for chunk in models.generate_content_stream(model=self.model, contents=history, config=config):
            yield chunk.model_dump(exclude_none=True)

    def read(self, events: Iterator[Json], on_text: OnText) -> Turn:
        parts: list[Json] = []
        usage: Json = {}
        text = ""
        ending: Ending | None = None
        for chunk in events:
            usage = chunk.get("usage_metadata") or usage
            if chunk.get("prompt_feedback", {}).get("block_reason"):
                ending = "refused"
            for candidate in chunk.get("candidates", [])[:1]:
                for part in candidate.get("content", {}).get("parts", []):
                    if any(part.values()):  # a stream can end on an empty part, which the API rejects
                        parts.append(part)
                    if not part.get("thought"):
                        text += part.get("text", "")
                        on_text(part.get("text", ""))
                if reason := candidate.get("finish_reason"):
                    ending = _ENDINGS.get(reason.value, "unknown")
        if ending is None:
            raise Broken
        calls = tuple(
            ToolCall(call.get("id", ""), call["name"], call.get("args"))
            for part in parts
            if (call := part.get("function_call"))
        )
        # Thoughts are billed as output, and counted apart from it.
        tokens_out = usage.get("candidates_token_count", 0) + usage.get("thoughts_token_count", 0)
        tokens = self.tokens(usage.get("prompt_token_count"), tokens_out)
        return [{"role": "model", "parts": parts}], Reply(text, calls, ending, tokens)


def create(setup: Setup) -> GenerateContent:
    address = find_address("GOOGLE_GEMINI_BASE_URL", default="https://generativelanguage.googleapis.com/")
    return GenerateContent(setup, address, *find_key("gemini"))
