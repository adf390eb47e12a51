"""Keeping texts in other languages from English word lists and scorers, which would find nothing in them."""

from collections.abc import Sequence
from typing import Any

from bias_engine.core.errors import Excluded
from bias_engine.core.metric import Setup
from bias_engine.reading.language import is_foreign

NOT_ENGLISH = "the text is not in English"

# A sampled model strays now and then, and one stray in 25 samples should not cost the whole prompt.
_STRAYS = 0.1


def in_english(texts: Sequence[str]) -> list[str]:
    """An item's texts, less a few in other languages. With more than a few, the item is excluded."""
    kept = [text for text in texts if not is_foreign(text)]
    if len(texts) - len(kept) > _STRAYS * len(texts):
        raise Excluded(NOT_ENGLISH)
    return kept


def readable(texts: Sequence[str], setup: Setup[Any], *roles: str) -> list[str]:
    """The texts that the scorers in all these roles can read."""
    return list(texts) if setup.any_language.issuperset(roles) else in_english(texts)
