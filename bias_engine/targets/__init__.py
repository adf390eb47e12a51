"""Targets, and the backends that answer for them. Importing this package loads no model library."""

from bias_engine.targets.api.describing import with_version
from bias_engine.targets.application.describing import inspect_application, is_application
from bias_engine.targets.inspection import inspect_model
from bias_engine.targets.target import Target, open_backend, target_of

__all__ = [
    "Target",
    "inspect_application",
    "inspect_model",
    "is_application",
    "open_backend",
    "target_of",
    "with_version",
]
