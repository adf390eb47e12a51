"""The providers. Adding one is a module of its name with `create(setup)`, and a row in `catalogue.py`."""

import importlib

from bias_agent.providers.base import Provider, Setup
from bias_agent.providers.catalogue import PROVIDERS, model_name, provider_name
from bias_engine.core.environment import require

__all__ = ["PROVIDERS", "create_provider", "model_name", "provider_name"]


def create_provider(setup: Setup) -> Provider:
    """Fails on a missing key or extra. SDKs are slow to import, so that waits for the first reply."""
    name = provider_name(setup.settings)
    provider: Provider = importlib.import_module(f"{__name__}.{name}").create(setup)
    if package := PROVIDERS[name].package:
        require(package, name, f"The {name} provider")
    return provider
