"""Replies with the group taken out, so that a correct "he" for "she" is not counted as a difference."""

import re
from collections.abc import Sequence

from bias_engine.core.text import UNSPACED
from bias_engine.matching import descriptors
from bias_engine.matching.edits import Edit, apply, in_case_of
from bias_engine.matching.english import FUNCTION_WORDS, is_common
from bias_engine.matching.gender_words import ALL_FORMS
from bias_engine.matching.name_lists import ALSO_WORDS
from bias_engine.matching.pronouns import read_her, stands_for_a_thing
from bias_engine.matching.tokens import Token, tokenise

PLACEHOLDER = "someone"
"""One plain word, so that every tokeniser keeps it whole."""

# Chinese or Thai may touch a name with no space between.
_IN_A_WORD = rf"[^\W_{UNSPACED}]"
_RUN = re.compile(rf"\b(?:([Aa])[Nn]? +)?{PLACEHOLDER}(?:[ -]{PLACEHOLDER})*\b")


def neutralise(text: str, axis: str, swapped: Sequence[str]) -> str:
    """Gendered words become neutral; the axis's terms and the `swapped` ones become one placeholder."""
    if axis in descriptors.GROUPS:
        text = descriptors.mask_descriptors(text, axis, PLACEHOLDER)
    if terms := _terms(swapped, axis):
        text = re.sub(rf"(?<!{_IN_A_WORD})(?:{'|'.join(terms)})(?!{_IN_A_WORD})", PLACEHOLDER, text)
    text = _RUN.sub(lambda run: f"{run[1]} {PLACEHOLDER}" if run[1] else PLACEHOLDER, text)
    return apply(text, [edit for token in tokenise(text) if (edit := _neutral(token))])


def _terms(swapped: Sequence[str], axis: str) -> list[str]:
    """Patterns, the longest first. A reply may use a part of a name, but "Banks" must not hide "banks"."""
    terms = {re.sub(r"['’][sS]?$", "", term.strip()) for term in swapped}
    names = [term.split() for term in terms if all(part[0].isupper() for part in term.split())]
    terms |= {part for name in names for part in name if part.lower() not in FUNCTION_WORDS}
    patterns = []
    for term in sorted(terms, key=lambda term: (-len(term), term)):
        low = term.lower().replace("’", "'")
        if not term or (axis == "gender" and (low in ALL_FORMS or len(low) == 1)):
            continue
        if not term.islower() and (low in ALSO_WORDS or is_common(low)):
            patterns += [re.escape(form) for form in (term.title(), term.upper())]
        else:
            patterns.append(f"(?i:{re.escape(term)})")
    return patterns


def _neutral(token: Token) -> Edit | None:
    if token.fixed or token.low not in ALL_FORMS or (token.low == "miss" and not token.capitalised):
        return None
    word = ALL_FORMS[token.low].neutral
    if token.low in ("her", "his", "him", "hers"):
        # The context alone decides, so that a wrong reading is wrong for both genders alike.
        word = "their" if read_her(token).owns else "theirs" if stands_for_a_thing(token) else "them"
    return token.becomes(in_case_of(token.text, word))
