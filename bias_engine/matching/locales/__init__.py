"""Rows that are not in English: which language each is in, and names for its slots."""

from bias_engine.matching.locales.detection import language_of
from bias_engine.matching.locales.slots import ORIGINS, rules, swap_slots

__all__ = ["ORIGINS", "language_of", "rules", "swap_slots"]
