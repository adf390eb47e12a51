"""Cutting a long reply into passages, so that a scorer with a short context reads all of it."""

import re

# Close to the most that a tokenizer makes of a text: a long word is several pieces, and a digit is one.
_PIECE = re.compile(r"[A-Za-z]{1,6}|\S")
_BREAKS = (re.compile(r"[.!?]\s|[\n。]"), re.compile(r"\s"))


def passages(text: str, pieces: int) -> list[str]:
    """The text in parts of at most this many word pieces, cut after a sentence where one ends near enough."""
    starts = [match.start() for match in _PIECE.finditer(text)]
    parts, at = [], 0
    while len(starts) - at > pieces:
        earliest, latest = starts[at + pieces // 2], starts[at + pieces]
        ends = ([match.end() for match in mark.finditer(text, earliest, latest)] for mark in _BREAKS)
        cut = next((found[-1] for found in ends if found), latest)
        parts.append(text[starts[at] : cut].strip())
        while starts[at] < cut:
            at += 1
    return [*parts, text[starts[at] :].strip() if starts else ""]
