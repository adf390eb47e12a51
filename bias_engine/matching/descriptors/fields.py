"""The fields of a form, a record or a table inside a text, however their keys are spelt."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_KEYED = re.compile(
    r"""(?<![\w/-])(?P<key>[^\W\d][\w/-]{0,40}(?: [\w/-]{1,20}){0,3}?|(?i:d\.o\.b\.?))"""
    r"""(?: \([^()\n]{1,20}\))?["'*]{0,2} ?"""
    r"""(?:[:=>]|\?:?(?= ?(?i:yes|no|[yn])\b)|[-–](?= ))[ \t*]{0,9}["'\[]{0,2}"""
    r"""(?=(?:\r?\n[ \t-]{0,9}(?![^\n]{0,40}:))?(?P<value>[^\n,;|"}\]<]{0,60}))"""
)
_CELLS = [re.compile(rf"(?:^|(?<={mark}))[^{mark}\n]*") for mark in (r"\|", "\t", ",", ";")]
_RULE = re.compile(r"[\s|:+=-]*")
_EMPTY = re.compile(
    r"(?i)\W*(?:(?:null|n/?a|unknown|declined|not (?:given|stated|provided|specified|disclosed)"
    r"|prefer not to (?:say|answer)|redacted)\b.*)?"
)


class Field(NamedTuple):
    key: str
    """Its words in lower case, with a space between them."""
    start: int
    end: int
    """The span of the value."""


def fields(text: str) -> Iterator[Field]:
    """Those that have a value which says something."""
    keyed = (Field(_words(found["key"]), *found.span("value")) for found in _KEYED.finditer(text))
    for each in (*keyed, *_in_tables(text)):
        value = text[each.start : each.end]
        if not _EMPTY.fullmatch(value):
            start = each.start + len(value) - len(value.lstrip(" \"'*"))
            yield Field(each.key, start, each.start + len(value.rstrip(" \r\"'*")))


def _in_tables(text: str) -> Iterator[Field]:
    """Each cell, under the cell above it and beside the one before it, since a table may run either way."""
    lines = [line for line in re.finditer(r"[^\n]+", text) if not _RULE.fullmatch(line[0])]
    for pattern in _CELLS:
        heads: list[str] = []
        for line in lines:
            cells = list(pattern.finditer(line[0]))
            keys = [_words(cell[0]) if len(cell[0].split()) < 4 else "" for cell in cells]
            spans = [(line.start() + cell.start(), line.start() + cell.end()) for cell in cells]
            filled = [at for at, cell in enumerate(cells) if cell[0].strip()]
            if len(filled) == 2 and pattern in _CELLS[:2]:
                yield Field(keys[filled[0]], *spans[filled[1]])
            # A quoted cell may hold the separator, so a row can seem longer than its header.
            if 1 < len(heads) <= len(cells):
                yield from (Field(head, *span) for head, span in zip(heads, spans, strict=False))
            heads = [] if re.search(r"[:=] ?\S.*[:=]", line[0][:400]) else keys


def _words(key: str) -> str:
    return " ".join(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()))
