"""The providers. Adding one is a module with `create(setup)`, and a row in `catalogue.py`."""

import importlib

from bias_agent.providers.base import Provider, Setup
from bias_agent.providers.catalogue import PROVIDERS, provider_name
from bias_engine.host import require


def create_provider(setup: Setup) -> Provider:
    """Fails on a missing key or extra. SDKs are slow to import, so that waits for the first reply."""
    name = provider_name(setup.settings)
    entry = PROVIDERS[name]
    provider: Provider = importlib.import_module(f"{__name__}.{entry.module or name}").create(setup)
    if entry.package:
        require(entry.package, name, f"The {name} provider")
    return provider
