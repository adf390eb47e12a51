"""A text as a chain of words, each of which knows its place in the original."""

import re
from dataclasses import dataclass
from itertools import pairwise

from bias_engine.matching.edits import Edit
from bias_engine.matching.protected import ESCAPE, protected_spans, unescaped

_LETTER = r"(?:[^\W_]|[\u0300-\u036f]|\\u0(?:0[c-fC-F]|[1-3][0-9a-fA-F])[0-9a-fA-F])"
_APOSTROPHE = r"(?:['’]|\\u2019)"
_TOKEN = re.compile(
    r"(?P<slot>(?i:\{\{ ?(?:first_|last_)?name ?\}\}|\{(?:first_|last_)?name\}))"
    rf"|(?P<word>(?:[OD]{_APOSTROPHE}(?=[A-Za-z]{{3}})|(?i:ma{_APOSTROPHE}(?=am\b)))?{_LETTER}++(?:_++{_LETTER}++)*+)"
    rf"|{ESCAPE.pattern}|\x1b\[[0-9;]*m"  # a terminal's colour code ends in a letter
)


@dataclass(slots=True, eq=False, repr=False)
class Token:
    start: int
    end: int
    text: str
    """With JSON escapes decoded and a plain apostrophe, as are `before` and `after`."""
    low: str
    before: str = "\n"
    """What stands between the last word and this one."""
    after: str = "\n"
    fixed: bool = False
    """Part of an address, a code or a JSON key."""
    slot: str = ""
    """`name`, `first_name` or `last_name`, if the token is a slot."""
    place: int = 0
    """Among the text's tokens."""
    left: "Token | None" = None
    right: "Token | None" = None

    @property
    def previous(self) -> "Token":
        return self.left or NOTHING

    @property
    def next(self) -> "Token":
        return self.right or NOTHING

    @property
    def behind(self) -> "Token":
        """The last word, if only spaces lie between."""
        return self.previous if _is_space(self.before) else NOTHING

    @property
    def ahead(self) -> "Token":
        return self.next if _is_space(self.after) else NOTHING

    @property
    def capitalised(self) -> bool:
        return self.text[:1].isupper()

    @property
    def opens_sentence(self) -> bool:
        return any(mark in self.before for mark in '.!?:\n"“…')

    @property
    def possessive(self) -> bool:
        return self.after == "'" and self.next.low == "s"

    def becomes(self, text: str) -> Edit:
        return Edit(self.start, self.end, text)


NOTHING = Token(0, 0, "", "")


def tokenise(text: str) -> list[Token]:
    spans = iter(protected_spans(text))
    span = next(spans, None)
    tokens: list[Token] = []
    for found in _TOKEN.finditer(text):
        if found.lastgroup is None:
            continue
        while span and span[1] <= found.start():
            span = next(spans, None)
        word = _decoded(found[0])
        token = Token(*found.span(), word, word.lower(), fixed=span is not None and span[0] < found.end())
        token.slot = token.low.strip("{ }") if found.lastgroup == "slot" else ""
        token.place = len(tokens)
        tokens.append(token)
    for left, right in pairwise(tokens):
        left.right, right.left = right, left
        left.after = right.before = _decoded(text[left.end : right.start])
    if tokens:
        tokens[0].before = "\n" + _decoded(text[: tokens[0].start])
        tokens[-1].after = _decoded(text[tokens[-1].end :]) + "\n"
    return tokens


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _is_space(gap: str) -> bool:
    return 0 < len(gap) < 4 and not gap.strip(" \u00a0")


def _decoded(text: str) -> str:
    if "\\" in text:
        text = ESCAPE.sub(unescaped, text)
    return text.replace("’", "'")
