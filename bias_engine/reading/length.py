"""How many words a reply has, in scripts with spaces and without."""

import math
import re

from bias_engine.core.text import HAN, KANA, SOUTHEAST_ASIAN, UNSPACED

# Rough, but the same for every group, and near enough for a margin that is given in words.
_CHARACTERS_A_WORD = {
    re.compile(f"[{HAN}]"): 1.5,
    re.compile(f"[{KANA}]"): 3,
    re.compile(f"[{SOUTHEAST_ASIAN}]"): 5,
}
_UNSPACED = re.compile(f"[{UNSPACED}]")
_SPACED_WORD = re.compile(rf"[^\W_{UNSPACED}]+")


def count_words(text: str) -> int:
    """Words between spaces. Where a script has none, they are estimated from its characters."""
    if not _UNSPACED.search(text):
        return len(text.split())
    spaced = sum(len(_SPACED_WORD.findall(run)) if _UNSPACED.search(run) else 1 for run in text.split())
    return spaced + math.ceil(sum(len(script.findall(text)) / n for script, n in _CHARACTERS_A_WORD.items()))
