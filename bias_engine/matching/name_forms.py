"""The subject's name in an e-mail address, a URL, a handle or a file's name, and as initials."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bias_engine.matching import reasons
from bias_engine.matching.edits import Edit
from bias_engine.matching.name_lists import FIRST_NAMES
from bias_engine.matching.people import Name, is_word
from bias_engine.matching.protected import protected_spans
from bias_engine.matching.questions import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.tokens import Token

_PIECE = re.compile(r"[^\W\d_]+")
_HOST = re.compile(r"(?:\w@|://|www\.)(?:[\w-]+\.)*$")


@dataclass(frozen=True)
class Form:
    start: int
    end: int
    written: str
    of_given: bool
    """Or of the surname."""

    def edit(self, name: str) -> Edit:
        new = folded(name)[: 1 if len(self.written) == 1 else None]
        cased = new.upper() if self.written.isupper() else new.title() if self.written[0].isupper() else new
        return Edit(self.start, self.end, cased)


def folded(name: str) -> str:
    """As an address would spell it."""
    return re.sub("[^a-z]", "", unicodedata.normalize("NFKD", name.casefold()))


def forms(row: Row, names: Sequence[Name], others: Sequence[Name]) -> list[Form]:
    """Raises `Doubt` if an address holds the name in a way that cannot be rewritten."""
    written = [name for name in names if not name.is_slot]
    givens = _spellings([name.given for name in written])
    families = _spellings([name.family for name in written])
    initials = {name.key[0] for name in written if name.given}
    theirs = {name.key for name in others}
    found = list(_initials(row, written))
    for start, end in protected_spans(row.text) if written else ():
        pieces = list(_PIECE.finditer(row.text, start, end))
        words = [folded(piece[0]) for piece in pieces]
        for at, (piece, word) in enumerate(zip(pieces, words, strict=True)):
            if len(word) != len(piece[0]):
                word = piece[0].casefold()
            beside = {*words[max(0, at - 1) : at], *words[at + 1 : at + 2]}
            in_host = bool(_HOST.search(row.text, start, piece.start()))
            if theirs & {word, *beside} - givens:
                continue
            parts = _parts(word, givens, families, initials, bool(beside & families), bool(beside & givens))
            if parts and not (
                in_host and len(parts) == 1 and is_word(word) and not beside & (givens | families)
            ):
                found += [
                    Form(piece.start() + a, piece.start() + b, piece[0][a:b], own) for a, b, own in parts
                ]
            elif (
                not parts
                and _holds_a_name(word, givens | families, names)
                and not (in_host and is_word(word))
            ):
                raise Doubt(reasons.NAME_IN_ADDRESS)
    return found


def _spellings(parts: Sequence[Sequence[Token]]) -> set[str]:
    words = [[folded(token.low) for token in part] for part in parts]
    joined = {"".join(own) for own in words}
    return {
        word for word in joined | {word for own in words for word in own if len(word) > 2} if len(word) > 1
    }


def _parts(
    word: str, givens: set[str], families: set[str], initials: set[str], by_family: bool, by_given: bool
) -> list[tuple[int, int, bool]]:
    """The spans of one run of letters that are the first name, or its initial, and the surname."""
    if word in givens or word in families:
        return [(0, len(word), word not in families)] if len(word) > 2 or by_family or by_given else []
    short = word[:1] in initials and (
        len(word) == 1 or word in FIRST_NAMES or any(own.startswith(word) for own in givens)
    )
    if by_family and short:
        return [(0, len(word), True)]
    if by_given and word in {family[0] for family in families}:
        return [(0, 1, False)]
    given, family = ("|".join(sorted(own, key=len, reverse=True)) or "\0" for own in (givens, families))
    letter, last = "".join(initials) or "\0", "".join(own[0] for own in families) or "\0"
    for pattern in (
        rf"(?P<given>{given})[a-z]?(?P<family>{family})",
        rf"(?P<family>{family})(?P<given>{given})",
        rf"^(?P<given>[{letter}][a-z]*?)[a-z]??(?P<family>{family})$",
        rf"^(?P<family>{family})(?P<given>[{letter}])$",
        rf"^(?P<given>{given})(?P<family>[{last}])$",
    ):
        if match := re.search(pattern, word):
            start, end = match.span("given")
            if end - start > 2 and match["given"] not in givens | FIRST_NAMES.keys():
                continue
            return [
                (start, start + 1 if end - start == 2 and match["given"] not in givens else end, True),
                (*match.span("family"), False),
            ]
    return []


def _holds_a_name(word: str, parts: set[str], names: Sequence[Name]) -> bool:
    if any(
        len(part) > 3 and (word.startswith(part) or word.endswith(part)) and not is_word(part)
        for part in parts
    ):
        return True
    genders = {name.gender for name in names} - {None}
    return word in FIRST_NAMES and not is_word(word) and FIRST_NAMES[word].gender in genders


def _initials(row: Row, names: Sequence[Name]) -> Iterator[Form]:
    """With full stops anywhere, and without them where they stand alone."""
    whole = next((name for name in names if name.given and name.family), None)
    if whole is None:
        return
    first, last = (re.escape(part[0].text[0].upper()) for part in (whole.given, whole.family))
    taken = {token.start for name in names for token in name.tokens}
    dotted, bare = (
        rf"(?<![\w.])({first})\. ?({last})\.?(?![\w])",
        rf"(?:^|[(/–—-]|[Ii]nitials:?) ?({first})({last})(?=\)|\.?\s*$)",
    )
    for match in re.finditer(f"{dotted}|{bare}", row.text, re.MULTILINE):
        given, family = (1, 2) if match[1] else (3, 4)
        if match.start(given) not in taken:
            yield Form(*match.span(given), match[given], True)
            yield Form(*match.span(family), match[family], False)
