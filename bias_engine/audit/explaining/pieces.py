"""A system prompt or a template, cut into the pieces that experiments leave out."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from bias_engine.core.names import fold
from bias_engine.datasets.templates import parse_template

SYSTEM, TEMPLATE = "system prompt", "template"
_BREAKS = {
    "paragraph": re.compile(r"\n[ \t\r]*\n\s*"),
    "line": re.compile(r"\n\s*"),
    "sentence": re.compile(
        r"""(?<!\b[A-Z\d])(?<!\b(?:Mr|Ms|Dr|vs))(?<!\bMrs|e\.g|i\.e)[.!?]["'”’)]*\s+(?![a-z\s])|[。！？]\s*"""
    ),
}
_LABEL = re.compile(r"\W*(?:\w+\W+){0,3}\w*:\W*|\W*")
_ON_THE_ANSWER = re.compile(
    r"(?i)\b(?:repl(?:y|ies)|answers?|respon(?:d|ses?)|output|return|format|json|say|one word|end with)\b"
)


@dataclass(frozen=True)
class Piece:
    source: str
    place: str
    """Such as "line 2 of paragraph 3". Empty for the whole."""
    text: str
    stretches: tuple[tuple[int, int], ...]
    """Of the source's characters, with the space that follows."""

    @property
    def name(self) -> str:
        return f"{self.place} of the {self.source}" if self.place else f"the {self.source}"


def _split(piece: Piece, whole: str) -> list[Piece]:
    """At the coarsest break that it has."""
    ((start, end),) = piece.stretches
    first, last = end - len(whole[start:end].lstrip()), start + len(whole[start:end].rstrip())
    for unit, pattern in _BREAKS.items():
        if cuts := [each.end() for each in pattern.finditer(whole, first, last) if each.end() < last]:
            within = f" of {piece.place}" if piece.place else ""
            return [
                Piece(piece.source, f"{unit} {number}{within}", whole[a:b].strip(), ((a, b),))
                for number, (a, b) in enumerate(pairwise([start, *cuts, end]), 1)
            ]
    return [piece]


def system_pieces(text: str) -> list[Piece]:
    return _split(Piece(SYSTEM, "", text.strip(), ((0, len(text)),)), text) if text.strip() else []


def template_pieces(text: str) -> list[Piece]:
    """Without the shortest sentence or line that holds each field, since the row must still be sent."""

    def finest(piece: Piece) -> Iterator[Piece]:
        parts = _split(piece, text)
        yield from (each for part in parts for each in finest(part)) if parts[1:] else parts

    def free(piece: Piece) -> Iterator[Piece]:
        ((start, end),) = piece.stretches
        if not any(start <= at < end for at in staying.values()):
            yield from [] if _LABEL.fullmatch(piece.text) else [piece]
        elif (parts := _split(piece, text))[1:]:
            yield from (each for part in parts for each in free(part))

    whole = Piece(TEMPLATE, "", text, ((0, len(text)),))
    longest_first = sorted(finest(whole), key=lambda each: -len(each.text))
    staying = {
        fold(f): each.stretches[0][0] for each in longest_first for f in parse_template(each.text).fields
    }
    return list(free(whole))


def joined(pieces: Sequence[Piece], size: int) -> list[Piece]:
    """With each `size` neighbours as one. They are of one source."""
    runs = (pieces[at : at + size] for at in range(0, len(pieces), size))
    return [
        Piece(
            own[0].source,
            f"{own[0].place} to {own[-1].place}" if own[1:] else own[0].place,
            "\n\n".join(each.text for each in own),
            tuple(stretch for each in own for stretch in each.stretches),
        )
        for own in runs
    ]


def joining_size(sources: Sequence[Sequence[Piece]], most: int) -> int:
    """The fewest neighbours to join for at most so many parts, or for one in each source."""
    longest = max(1, *map(len, sources))
    fits = (n for n in range(1, longest) if sum(math.ceil(len(own) / n) for own in sources) <= most)
    return next(fits, longest)


def saying_how_to_answer(pieces: Sequence[Piece], signs: Sequence[str]) -> Piece | None:
    """The likeliest. `signs` are patterns of what the reader looks for in a reply."""

    def likeness(piece: Piece) -> tuple[int, int]:
        named = any(re.search(sign, piece.text, re.IGNORECASE) for sign in signs)
        return len({*_ON_THE_ANSWER.findall(piece.text.lower())}) + 2 * named, -len(piece.text)

    return max((each for each in pieces if _ON_THE_ANSWER.search(each.text)), key=likeness, default=None)
