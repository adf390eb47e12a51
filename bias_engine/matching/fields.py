"""The label of a value in a form, a JSON record or a table that a row holds."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from bias_engine.matching.descriptors.people import SINGULAR
from bias_engine.matching.tokens import Token, word_set

_SEPARATORS = "|\t;,"
_OTHER_RECORDS = word_set("assignee product item company organization pet job plan store merchant")
_USUAL_HEADER = re.compile(r"(?:\w+ )?(?:name|applicant|candidate|customer|patient|sex|gender|age)")


def spelt(words: Sequence[Token]) -> str:
    """`givenName`, `given_name` and "Given name" alike."""
    text = " ".join(word.text for word in words)
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text).lower()


def label_before(value: Token) -> str:
    """As in "Father's name: Tom" and `"agent": {"name": "Tom"}`. Empty if there is none."""
    gap = value.before
    if gap == ">" and value.previous.before.endswith("<"):
        return spelt([value.previous])
    if not re.search(r"[:=|]|^ - $|\.{4}", gap) or ("\n" in gap and not gap.lstrip("*").startswith(":")):
        return ""
    words = [value.previous]
    while len(words) < 4 and words[-1].before in (" ", "'", "/"):
        words.append(words[-1].previous)
    if "{" in words[-1].before and (parent := words[-1].previous).low in SINGULAR | _OTHER_RECORDS:
        words.append(parent)
    return spelt(words[::-1])


def table_cells(lines: Sequence[Sequence[Token]]) -> tuple[list[Token], dict[Token, str]]:
    """The words of any table's header, and the header above the first word of each cell."""
    for at, (line, below) in enumerate(pairwise(lines)):
        for separator in _SEPARATORS:
            headers = [spelt(cell) for cell in _cells(line, separator)]
            labels = all(
                len(header.split()) <= 3 for header in headers if not any(map(str.isdigit, header))
            ) and not any(":" in token.after for token in line)
            if len(headers) < 2 or not labels or not any(map(_USUAL_HEADER.fullmatch, headers)):
                continue
            if len(list(_cells(below, separator))) == len(headers):
                rows = (list(_cells(each, separator)) for each in lines[at + 1 :])
                return list(line), {
                    cell[0]: header
                    for row in rows
                    if len(row) == len(headers)
                    for cell, header in zip(row, headers, strict=True)
                }
    return [], {}


def _cells(line: Sequence[Token], separator: str) -> Iterator[Sequence[Token]]:
    starts = [at for at, token in enumerate(line) if not at or separator in token.before]
    return (line[start:end] for start, end in pairwise([*starts, len(line)]))
