"""Mitigators that are parts for your own code: for training data, a training loss, or a model's outputs."""

from bias_engine.core.discovery import on_first_use

__all__, __getattr__, __dir__ = on_first_use(__name__, __file__)
