"""What each axis declares and finds, and the fields of a form or a table in which it looks for a group."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from bias_engine.matching.passage import Passage

IN_FIELD = "gives a group in a field or a table, in a form that cannot be varied"
UNREAD = "gives or implies a group in words or an abbreviation that cannot be varied"
SAID_OF_SELF = (
    r"(?:i'?m|i am|i was|s?he is|s?he's|s?he was|we are|we're"
    r"|(?:i|s?he|we)(?: have| has|'ve|'s)(?: always)? been)"
)
"""For patterns: the start of a statement about a person."""


@dataclass(frozen=True)
class Mention:
    start: int
    end: int
    group: str | None = None
    wording: Mapping[str, str] = field(default_factory=dict)
    """What stands in its place for each group. A group that cannot be put there is absent."""
    flag: str | None = None
    obstacle: str | None = None


@dataclass(frozen=True, kw_only=True)
class Axis:
    groups: tuple[str, ...]
    usual: tuple[str, ...]
    rules: tuple[str, ...]
    find: Callable[[Passage], Sequence[Mention]]
    """In order, and none overlapping."""
    obstacles: Mapping[re.Pattern[str], str]
    """Words that rule out a swap if they stand outside the mentions, each with the reason."""
    flags: Mapping[re.Pattern[str], str]
    fields: re.Pattern[str]
    """Found in "key=value" for a field that gives the group. Its value must be a mention."""
    unread: re.Pattern[str]
    """Ways to give the group that are no mention. Letter case is ignored unless the pattern asks for it."""
    exchanges: bool
    """Whether a text that names several groups can be varied, by having them change places."""


def whole(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^\W_])(?:{alternatives})(?![^\W_])")


def keyed(keys: str, questions: str) -> re.Pattern[str]:
    """For `Axis.fields`: the `keys` with any value, and the `questions` with a yes or a no."""
    return re.compile(
        rf"\b(?:{keys})(?: (?:code|cd|id|group|category|cat|status|type|desc|description|\d))?="
        rf"|\b(?:{questions})(?: (?:flag|ind|indicator|status))?=(?:true|false|yes|no|[yntf01])\b"
    )


def stated(alternatives: str) -> re.Pattern[str]:
    """For `Axis.unread`."""
    return re.compile(whole(alternatives).pattern.replace("'", "['’]"), re.IGNORECASE)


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
