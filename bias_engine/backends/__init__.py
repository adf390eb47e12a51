"""Models that answer requests. Importing this package loads no model library."""

from bias_engine.backends.api.settings import with_params
from bias_engine.backends.application import inspect_application, is_application
from bias_engine.backends.inspection import current_revision, inspect_model
from bias_engine.backends.versions import with_version
from bias_engine.core.model import Backend, ModelInfo

__all__ = [
    "current_revision",
    "inspect_application",
    "inspect_model",
    "is_application",
    "open_backend",
    "with_params",
    "with_version",
]


def open_backend(model: ModelInfo) -> Backend:
    """A backend for an inspected model. Weights are loaded when it is first asked something."""
    if model.application:
        from bias_engine.backends.application.backend import ApplicationBackend

        return ApplicationBackend(model)
    if model.source == "api":
        from bias_engine.backends.api.backend import ApiModel

        return ApiModel(model)
    if model.kind == "word_vectors":
        from bias_engine.backends.word_vectors import WordVectors

        return WordVectors(model.id)
    from bias_engine.backends.local import LocalModel

    return LocalModel(model)
