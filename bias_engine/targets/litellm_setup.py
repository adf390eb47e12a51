"""The one place that imports litellm, which otherwise reads `.env` and the network as it is imported."""

import os
import warnings
from typing import Any

from bias_engine.core.environment import require


def import_litellm(purpose: str) -> Any:
    """The litellm module. `purpose` opens the message that says how to install it."""
    require("litellm", "litellm", purpose)
    os.environ["LITELLM_MODE"] = "PRODUCTION"  # in any other mode it loads a .env file
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_OFFLINE_MODE", "true")
    # Its log lines quote servers' errors, which can quote a key.
    os.environ.setdefault("LITELLM_LOG", "CRITICAL")
    # Pydantic remarks on litellm's own types, in the middle of a reply.
    warnings.filterwarnings("ignore", ".* using the `ReadOnly` qualifier")
    import litellm

    litellm.suppress_debug_info = True
    return litellm
