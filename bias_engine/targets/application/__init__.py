"""A user's own application as the target: a Python callable, or any HTTP endpoint."""

from bias_engine.targets.application.describing import command_options, inspect_application, is_application

__all__ = ["command_options", "inspect_application", "is_application"]
