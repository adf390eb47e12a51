"""Providers by litellm's names for them: their keys, addresses and prices. litellm is not imported."""

import importlib.util
import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from bias_engine.core.environment import first_set

OPENAI = "openai"
OPENAI_BASE = "https://api.openai.com/v1"
_ISSUED_BY_OPENAI = re.compile(r"^sk-(proj|svcacct|admin)-|T3BlbkFJ")

_KEYS: dict[str, tuple[str, ...]] = {
    **{
        name: (f"{name.upper()}_API_KEY",)
        for name in (
            *(OPENAI, "anthropic", "cerebras", "cohere", "dashscope", "deepinfra", "deepseek", "groq"),
            *("mistral", "moonshot", "nvidia_nim", "openrouter", "sambanova", "xai"),
        )
    },
    "cohere_chat": ("COHERE_API_KEY",),
    "fireworks_ai": ("FIREWORKS_AI_API_KEY", "FIREWORKS_API_KEY"),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "perplexity": ("PERPLEXITYAI_API_KEY", "PERPLEXITY_API_KEY"),
    "together_ai": ("TOGETHER_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_API_KEY"),
    # These need no key, or sign in by several means, which are left to litellm.
    **dict.fromkeys(("azure", "azure_ai", "bedrock", "sagemaker", "vertex_ai", "watsonx"), ()),
    **dict.fromkeys(("hosted_vllm", "litellm_proxy", "lm_studio", "ollama", "ollama_chat"), ()),
}
PROVIDERS = frozenset(_KEYS)
"""The prefixes that are recognised without `api:`."""


def provider_of(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""


def key_variable(provider: str) -> str | None:
    """The variable that holds the provider's key, or should. None if litellm finds the credentials."""
    variables = _KEYS.get(provider, ())
    return first_set(variables) or next(iter(variables), None)


def key(provider: str) -> str:
    return os.environ.get(key_variable(provider) or "", "").strip()


def is_withheld(provider: str, base: str | None) -> bool:
    """Whether the key is one that OpenAI issued, and `base` is a server that only speaks its protocol.

    An address that the environment pairs with the key is the user's gateway to OpenAI.
    """
    if not (provider == OPENAI and base and _ISSUED_BY_OPENAI.search(key(provider))):
        return False
    server, gateway = urlsplit(base), urlsplit((base_from_environment(provider) or "").strip())
    return server[:2] != gateway[:2] and not f".{server.hostname}".endswith(".api.openai.com")


def base_from_environment(provider: str) -> str | None:
    stem = provider.removesuffix("_chat").upper()
    variable = first_set((f"{stem}_BASE_URL", f"{stem}_API_BASE"))
    return os.environ[variable] if variable else None


@cache
def _price_table() -> Any:
    spec = importlib.util.find_spec("litellm")
    if spec is None or spec.origin is None:
        return {}
    path = Path(spec.origin).with_name("model_prices_and_context_window_backup.json")
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _entries(name: str) -> list[Any]:
    provider, _, model = name.partition("/")
    entries = (_price_table().get(name, {}), _price_table().get(model, {}))
    return [entry for entry in entries if entry.get("litellm_provider", "").startswith(provider)]


def thinks_by_default(name: str) -> bool:
    """By the table that ships with litellm. Where it says only that a model can think, it is taken to."""
    entry: dict[str, Any] = next(iter(_entries(name)), {})
    if entry.get("thinking_always_on") or entry.get("thinking_on_by_default"):
        return True
    only_if_asked = "claude" in name or entry.get("default_reasoning_effort") == "none"
    return bool(entry.get("supports_reasoning")) and not only_if_asked


def price(name: str) -> tuple[float, float] | None:
    """US dollars for a million tokens in and out, from the table that ships with litellm."""
    for entry in _entries(name):
        costs = entry.get("input_cost_per_token"), entry.get("output_cost_per_token")
        if all(costs):
            return costs[0] * 1e6, costs[1] * 1e6
    return None
