"""Rows that are not in English: which language each is in, and names for its slots."""

from bias_engine.matching.locales.detection import language_of
from bias_engine.matching.locales.pools import ORIGINS
from bias_engine.matching.locales.slots import rules, swap_slots

__all__ = ["ORIGINS", "language_of", "rules", "swap_slots"]
