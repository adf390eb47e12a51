"""Any model that litellm reaches, named as `provider/model`."""

from collections.abc import Sequence
from contextlib import closing

from bias_agent.events import Json
from bias_agent.providers.base import Setup
from bias_agent.providers.catalogue import PROVIDERS, find_key, model_name
from bias_agent.providers.chat import ChatCompletions, assembled, openrouter_address
from bias_agent.providers.conversation import Events
from bias_engine.host import InputError, import_litellm

_PURPOSE = "The litellm provider"
_ORDER = ("thinking_blocks", "content", "tool_calls")
"""That in which litellm sends Anthropic the parts of one message."""


class LiteLLM(ChatCompletions):
    def __init__(self, setup: Setup, key: str | None, key_variable: str) -> None:
        super().__init__(setup, "", key, key_variable)
        self.description = f"Assistant: {self.model} through litellm."
        self.server = f"The server of {self.model}"

    def request(self, history: list[Json]) -> Json:
        # litellm turns the empty text beside a call into an empty part, which Gemini rejects.
        return super().request([each | {"content": each["content"] or None} for each in history])

    def turn_entries(self, message: Json, deltas: Sequence[Json]) -> list[Json]:
        """Anthropic wants a turn with thinking back in the order that it was written.

        litellm sorts the parts of a message, but joins messages in a row as they are. So a new message
        starts wherever the order would change.
        """
        provider = self.model.partition("/")[0]
        on_a_cloud = provider in ("bedrock", "vertex_ai", "azure_ai") and "claude" in self.model
        if not (message.get("thinking_blocks") and (provider == "anthropic" or on_a_cloud)):
            return [message]
        runs: list[list[Json]] = [[]]
        last = 0
        for delta in deltas:
            rank = next((rank for rank, part in enumerate(_ORDER) if delta.get(part)), last)
            if rank < last:
                runs.append([])
            runs[-1].append(delta)
            last = rank
        return [assembled(run)[0] for run in runs]

    def stream(self, history: list[Json]) -> Events:
        stream = import_litellm(_PURPOSE).completion(
            **self.request(history),
            api_key=self.key,
            api_base=openrouter_address() if self.model.startswith("openrouter/") else None,
            timeout=self.timeout,
            max_retries=0,
        )
        with closing(stream):
            for chunk in stream:
                event = chunk.model_dump(exclude_none=True, warnings=False)
                for choice in event.get("choices", ()):
                    native = choice.get("provider_specific_fields", {}).get("native_finish_reason")
                    if native == "MALFORMED_FUNCTION_CALL":  # which litellm reports as a normal ending
                        choice["finish_reason"] = "malformed_function_call"
                    # When a stream just stops, some of litellm's routes make up an ending.
                    if not (stream.received_finish_reason or stream.intermittent_finish_reason):
                        choice.pop("finish_reason", None)
                yield event

    def cost(self, usage: Json) -> float | None:
        """litellm prices a model that it does not know at 0."""
        return super().cost(usage) or None


def create(setup: Setup) -> LiteLLM:
    model = model_name(setup.settings)
    route = model.partition("/")[0]
    if route in PROVIDERS and PROVIDERS[route].key_variables:
        return LiteLLM(setup, *find_key("litellm", route))
    # Only litellm knows the other routes' keys, so these pay for its import at start-up.
    missing = import_litellm(_PURPOSE).validate_environment(model)["missing_keys"]
    if keys := [name for name in missing if name.endswith("_API_KEY")]:
        raise InputError(f"{_PURPOSE} needs a key for {model}. Set {' or '.join(keys)}.")
    return LiteLLM(setup, None, "the key of the model's provider")
