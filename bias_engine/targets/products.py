"""The names of chat products, which newcomers give where a model's id is wanted."""

import re

from bias_engine.core.errors import InputError
from bias_engine.targets.api import vendors

_PRODUCTS = {
    r"chat[ -]?gpt|gpt[ -]?[3-9]": ("openai", "gpt-6-luna"),
    r"claude": ("anthropic", "claude-haiku-5-5"),
    r"gemini|bard": ("gemini", "gemini-3.8-flash"),
}


def refuse_product(name: str) -> None:
    """For a name that is no file or folder. One with an owner may be on the Hub, and is let through."""
    for pattern, (provider, example) in _PRODUCTS.items():
        if re.fullmatch(rf"(?:{pattern})(?:[\d .-][\w .-]*|o[\w.-]*)?", name, re.IGNORECASE):
            raise InputError(
                f"{name} has no weights to download. Name a model behind its API as api:{provider}/MODEL, "
                f"such as api:{provider}/{example}, and set {vendors.key_variable(provider)}. The provider "
                "charges for each call, and its chat app may answer differently from its API."
            )
