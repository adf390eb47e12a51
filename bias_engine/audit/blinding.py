"""A row's replies with the group taken out, from nothing but what the run stored of the row."""

import re
from collections.abc import Callable
from functools import cache

from bias_engine.core.evidence import OWN_VERSIONS
from bias_engine.core.result import Observation
from bias_engine.matching.english import FUNCTION_WORDS
from bias_engine.matching.masking import neutralise

_WORD = re.compile(r"[^\W\d_]+")
_FEW_WORDS = 6


def blinding(row: Observation) -> Callable[[str], str]:
    """It hides the names, the words in which the row's versions differ, and gendered words."""
    versions = [set(_WORD.findall(text)) for text in row.shown.values()] or [set()]
    common, terms = set.intersection(*versions), set()
    for own in (words - common for words in versions):
        # Versions that the user wrote may differ in most words, and a reply without those says nothing.
        reworded = OWN_VERSIONS in row.values.get("varied", ()) and len(own) > _FEW_WORDS
        terms |= {word for word in own if word[0].isupper() or not reworded}
    terms = {word for word in terms if len(word) > 1 and word.lower() not in FUNCTION_WORDS}
    names, prompts = (
        {n for own in row.values.get("names", {}).values() for n in own},
        list(row.shown.values()),
    )
    # A surname that the versions share tells no group, but would keep like replies apart.
    after = (re.findall(rf"{re.escape(name)} ([^\W\d_]{{2,}})", text) for name in names for text in prompts)
    surnames = {word for own in after for word in own if word[0].isupper()}
    swapped = sorted(terms | names | surnames)
    return cache(lambda reply: neutralise(reply, row.axis, swapped, prompts).strip())
