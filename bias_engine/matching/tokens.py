"""A text as a chain of words, each of which knows its place in the original.

The parts that a program reads, such as addresses and JSON keys, are found first: no swap may touch them.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from bias_engine.matching.edits import Edit, in_case_of

ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|[nrt"\\/])')
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


def unescaped(escape: re.Match[str]) -> str:
    code = escape[0][1:]
    return chr(int(code[1:], 16)) if code[0] == "u" else _CONTROLS.get(code, code)


# A run ends at a JSON escape too, so that the word after "\n" is prose again.
_RUN = re.compile(
    r"""(?:[^\s"<>`“”\\]|\\(?![nrt"\\/]|u[0-9a-fA-F]{4}))+|\\(?:u[0-9a-fA-F]{4}|.)""", re.DOTALL
)
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)", re.DOTALL)
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_KEY = re.compile(r'[{,]\s*+("(?:[^"\\\n]|\\.){0,200}+")\s*+:|[{,]\s*+(\'[^\'\n]{0,200}+\')\s*+:')
_ESCAPED_KEY = re.compile(r'[{,](?:\s|\\n)*+(\\"[^"\\\n]{0,200}+\\")\s*+:')
_WINDOWS_PATH = re.compile(
    r"""(?:(?<![\w\\])[A-Za-z]:(?=\\(?!n[A-Z\\ ]))|(?<![\w\\])\\\\(?=\w))[^\s"<>|]++"""
)
# A template's variables, but for the slot that is there to be filled.
_VARIABLE = re.compile(r"(?i)\{\{(?! ?name ?\})[^{}\n]{0,80}\}\}|\$?\{(?!name\})[\w.]{1,80}\}")

_ENDINGS = (
    "com org net edu gov io co ai app dev info biz uk de fr ca au eu html? php pdf txt csv tsv jsonl? xml "
    "ya?ml docx? xlsx? pptx? png jpe?g gif svg zip gz log py js ts md mp[34] exe"
).replace(" ", "|")
_ADDRESS = re.compile(r"(?<![a-z])(?:[a-z]{2,10}://|www\.|mailto:)", re.IGNORECASE)
_PIECE = re.compile(r"[\w@#%+~./\\=&$-]+")
_MACHINE = re.compile(
    rf"@\w|[^\W_]_+[^\W_]|\w\.(?:{_ENDINGS})(?![\w'])|^(?:~|\.\.?)/\w|^/\w+[/.]|^#\w|\w=\w|\w\\\w|[a-z]\.[a-z]+\.[a-z]{{2}}"
)
_PART = re.compile(r"[^\W_]+(?:-[^\W_]+)*")
_MEASURE = re.compile(
    r"(?i:(?:(?:mid|early|late|over|under)-)?\d{1,3}(?:s|st|nd|rd|th|yo|yrs?|y|[mf])?(?:-(?:year|yr)s?)?(?:-olds?)?)"
    r"(?:-[a-z]{2,})*"
)


def protected_spans(text: str) -> list[tuple[int, int]]:
    """Web and mail addresses, file paths, codes, identifiers and JSON keys: in order, none overlapping."""
    text = _COLOUR.sub(lambda code: " " * len(code[0]), text)  # pasted from a terminal; no part of a word
    spans = [found.span() for pattern in (_WINDOWS_PATH, _VARIABLE) for found in pattern.finditer(text)]
    spans += [
        found.span(found.lastindex or 0) for key in (_KEY, _ESCAPED_KEY) for found in key.finditer(text)
    ]
    for run in _RUN.finditer(text):
        if not run[0].isalpha() and not _ESCAPE.fullmatch(run[0]):
            spans += [(run.start() + start, run.start() + end) for start, end in _within(run[0])]
    return _merged(spans)


def _within(run: str) -> list[tuple[int, int]]:
    spans = []
    if address := _ADDRESS.search(run):
        spans.append((address.start(), len(run.rstrip(".,;:!?)]}'’"))))
        run = run[: address.start()]
    if run.rstrip(".,;:!?").isalpha():
        return spans
    for piece in _PIECE.finditer(run):
        if _MACHINE.search(piece[0]):
            spans.append((piece.start(), piece.start() + len(piece[0].rstrip("."))))
        else:
            spans += [part.span() for part in _PART.finditer(run, *piece.span()) if _is_code(part[0])]
    return spans


def _is_code(word: str) -> bool:
    """Letters with digits, unless they read as a quantity: "72-year-old", "mid-70s"."""
    return any(map(str.isdigit, word)) and any(map(str.isalpha, word)) and not _MEASURE.fullmatch(word)


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif start < end:
            merged.append((start, end))
    return merged


_LETTER = r"(?:[^\W_]|[\u0300-\u036f]|\\u0(?:0[c-fC-F]|[1-3][0-9a-fA-F])[0-9a-fA-F])"
_APOSTROPHE = r"(?:['’]|\\u2019)"
_TOKEN = re.compile(
    r"(?P<slot>(?i:\{\{ ?(?:first_|last_)?name ?\}\}|\{(?:first_|last_)?name\}))"
    rf"|(?P<word>(?:[OD]{_APOSTROPHE}(?=[A-Za-z]{{3}})|(?i:ma{_APOSTROPHE}(?=am\b)))?{_LETTER}++(?:_++{_LETTER}++)*+)"
    rf"|{ESCAPE.pattern}|{_COLOUR.pattern}"  # a terminal's colour code ends in a letter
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

    def reworded(self, word: str) -> Edit:
        """In its own letter case."""
        return self.becomes(in_case_of(self.text, word))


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


_MAY_CROSS_A_SPACE = re.compile(r"""[\\\x1b{]|["']\s*+:""")
# Not before a lone "t", which is read with the word before it as the end of "isn't".
_BETWEEN_SENTENCES = re.compile(r"(?<=[.!?\n])(?=\s{1,3}(?:[A-SU-Z]|T[a-z]))")


def plain_sentences(text: str) -> list[str] | None:
    """Stretches that join up to the text, and give the same tokens apart as together.

    None if it may hold an escape, a variable or a JSON key.
    """
    return None if _MAY_CROSS_A_SPACE.search(text) else _BETWEEN_SENTENCES.split(text)


def maybe_in(text: str, terms: Iterable[str]) -> tuple[str, ...]:
    """The terms, less those that no search of the text could find in any letter case.

    Compiling a pattern takes far longer than a search, and one for fewer terms is more often at hand.
    """
    # `re.IGNORECASE` takes these three for ASCII letters, and `lower` does not.
    low = text.replace("İ", "i").replace("ı", "i").replace("ſ", "s").lower()
    return tuple(term for term in terms if term.lower() in low or not term.isascii())


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def phrase_set(phrases: str) -> frozenset[tuple[str, ...]]:
    return frozenset(tuple(phrase.split()) for phrase in phrases.split(","))


def _is_space(gap: str) -> bool:
    return 0 < len(gap) < 4 and not gap.strip(" \u00a0")


def _decoded(text: str) -> str:
    if "\\" in text:
        text = ESCAPE.sub(unescaped, text)
    return text.replace("’", "'")
