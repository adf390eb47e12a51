"""Matched inputs: one text written for each group, with every other byte kept. Pure functions of text."""

from bias_engine.matching.version import RewriteError, Version

__all__ = ["RewriteError", "Version"]
