"""Every provider's default model, key and known prices. When a model is retired, only this file changes."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from bias_agent.settings import Settings
from bias_engine.host import InputError, first_set


@dataclass(frozen=True)
class Entry:
    default_model: str = ""
    key_variables: tuple[str, ...] = ()
    """The first that is set is used."""
    package: str | None = None
    """What the extra of the provider's name installs."""
    prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """List prices in dollars per million tokens, in and out, as of December 2026."""
    module: str | None = None
    """Where it is not the module of its own name."""
    cache_prices: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """As `prices`, for tokens that are read from the provider's cache, and written to it."""


PROVIDERS = {
    "anthropic": Entry(
        "claude-sonnet-5-5",
        ("ANTHROPIC_API_KEY",),
        "anthropic",
        {"claude-sonnet-5-5": (2, 10), "claude-sonnet-5-6": (2, 10), "claude-haiku-5-5": (0.1, 0.5)},
        cache_prices={"claude-sonnet-5-5": (0.1, 2.5), "claude-haiku-5-5": (0.01, 0.125)},
    ),
    "openai": Entry(
        "gpt-6-luna",
        ("OPENAI_API_KEY",),
        prices={"gpt-6-luna": (0.1, 0.5), "gpt-6.1-terra": (1, 5), "gpt-6.2-sol": (2, 10)},
    ),
    "gemini": Entry(
        "gemini-3.8-flash",
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "google.genai",
        {"gemini-3.8-flash": (0.75, 3.75), "gemini-4-hydrogen": (1.5, 7.5)},
    ),
    "openrouter": Entry("anthropic/claude-sonnet-5.5", ("OPENROUTER_API_KEY",), module="chat"),
    "litellm": Entry("openrouter/anthropic/claude-sonnet-5.5", package="litellm"),
    "local": Entry("llama3.1", module="chat"),
    "offline": Entry(),
}


def find_key(provider: str, route: str | None = None) -> tuple[str, str]:
    """The key, and the variable that it came from. `route` is the provider whose key it is, if another's."""
    variables = PROVIDERS[route or provider].key_variables
    if not (variable := first_set(variables)):
        raise InputError(f"The {provider} provider needs a key. Set {' or '.join(variables)}.")
    return os.environ[variable].strip(), variable


def find_address(*variables: str, default: str) -> str:
    return os.environ[variable].strip() if (variable := first_set(variables)) else default


def provider_name(settings: Settings) -> str:
    has_key = first_set(PROVIDERS["anthropic"].key_variables)
    return settings.provider or ("anthropic" if has_key else "offline")


def model_name(settings: Settings) -> str:
    return (settings.model or "").strip() or PROVIDERS[provider_name(settings)].default_model
