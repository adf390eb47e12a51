"""The subject's name in an e-mail address, a URL, a handle or a file's name, and as initials."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bias_engine.matching import reasons
from bias_engine.matching.edits import Edit
from bias_engine.matching.name_lists import FIRST_NAMES, akin
from bias_engine.matching.people import Name, is_word
from bias_engine.matching.protected import protected_spans
from bias_engine.matching.questions import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.tokens import Token, word_set

_PIECE = re.compile(r"[^\W\d_]+")
_HOST = re.compile(r"(?:\w@|://|www\.)(?:[\w-]+\.)*$")
_OWN_ADDRESS = re.compile(r"""(?i)(?:^|["\n])e-?mail\W{1,5}([a-z]+)[\w.-]*@""")
_ABBREVIATIONS = word_set("BS BA BE MS MA ME MD JD AS AA RN PE US UK DC PS PO AM PM LA NY")

Part = tuple[int, int, bool]
"""A span of a run of letters, and whether it stands for the first name or for the surname."""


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


class _Spellings:
    def __init__(self, names: Sequence[Name]) -> None:
        self.givens = _spellings([name.given for name in names])
        self.families = _spellings([name.family for name in names])
        self._initials = {folded(name.given[0].low)[:1] for name in names if name.given}

    def is_given(self, letters: str) -> bool:
        return letters in self.givens | self._initials or any(akin(letters, own) for own in self.givens)

    def opens_alike(self, letters: str) -> bool:
        return (
            len(letters) > 2 and not is_word(letters) and any(own[:3] == letters[:3] for own in self.givens)
        )

    def is_family(self, letters: str) -> bool:
        return any(own.startswith(letters) for own in self.families)

    def beside(self, word: str, neighbours: set[str]) -> list[Part]:
        """A run that is one part of the name, as in "j.smith"."""
        by_given, by_family = bool(neighbours & self.givens), bool(neighbours & self.families)
        if word in self.givens | self.families:
            return [(0, len(word), word not in self.families)] * (len(word) > 2 or by_family or by_given)
        short = len(word) > 3 and not is_word(word) and any(own.startswith(word) for own in self.givens)
        if short or (
            by_family
            and (
                self.is_given(word)
                or word in FIRST_NAMES
                or self.opens_alike(word)
                or (len(word) == 2 and word[0] in self._initials)
            )
        ):
            return [(0, len(word), True)]
        short = self.is_family(word) or (len(word) == 2 and self.is_family(word[0]))
        return [(0, len(word), False)] * (by_given and short)

    def joined(self, word: str) -> list[Part]:
        """Both parts in one run, in either order, perhaps round a middle initial: "jasmith", "smithj"."""
        for gap in (0, 1):
            for cut in range(len(word) - 1 - gap, 0, -1):
                left, right = word[:cut], word[cut + gap :]
                for given, family, first in ((left, right, True), (right, left, False)):
                    whole = (given in self.givens and len(given) > 2) or family in self.families
                    telling = whole or (len(family) > 3 and not is_word(word))
                    middle = not gap or (first and family in self.families)
                    if telling and middle and self.is_given(given) and self.is_family(family):
                        return [(0, cut, first), (cut + gap, len(word), not first)]
        return []

    def within(self, word: str, in_host: bool) -> list[Part]:
        """Among other letters, as in "emilyrocks" and "thecarters"."""
        parts = []
        for own, of_given in ((set() if in_host else self.givens, True), (self.families, False)):
            for part in sorted(own, key=len, reverse=True):
                at = word.find(part)
                if len(part) > 3 and not is_word(part) and (at == 0 or (at > 0 and len(part) > 4)):
                    parts.append((at, at + len(part), of_given))
                    break
        return parts


def forms(row: Row, names: Sequence[Name], others: Sequence[Name]) -> list[Form]:
    """Raises `Doubt` if an address holds the name in a way that cannot be rewritten."""
    written = [name for name in names if not name.is_slot]
    own, theirs = _Spellings(written), {name.key for name in others if name.sure}
    if (
        names
        and not written
        and (address := _OWN_ADDRESS.search(row.text))
        and address[1].lower() in FIRST_NAMES
    ):
        raise Doubt(reasons.NAME_BESIDE_SLOT)
    found = list(_initials(row, written))
    named = {token for name in names for token in name.tokens}
    # A site of their own may have any ending, so that it reads as prose.
    sites = [
        (token.start, token.end)
        for token in row.prose
        if token not in named
        and len(token.low) > 7
        and own.joined(token.low)
        and (token.after[:1] in "./" or not token.text[1:].islower())
    ]
    for start, end in [*protected_spans(row.text), *sites] if written else ():
        pieces = list(_PIECE.finditer(row.text, start, end))
        words = [folded(piece[0]) for piece in pieces]
        for at, (piece, word) in enumerate(zip(pieces, words, strict=True)):
            word = word if len(word) == len(piece[0]) else piece[0].casefold()
            beside = {*words[max(0, at - 1) : at], *words[at + 1 : at + 2]}
            if theirs & {word, *beside} - own.givens:
                continue
            parts, in_host = own.beside(word, beside), _HOST.search(row.text, start, piece.start())
            if in_host and not beside & (own.givens | own.families):
                parts = [] if is_word(word) or word not in own.givens | own.families else parts
            parts = parts or own.joined(word) or ([] if is_word(word) else own.within(word, bool(in_host)))
            found += [Form(piece.start() + a, piece.start() + b, piece[0][a:b], of) for a, b, of in parts]
            if not parts and not is_word(word) and _holds_a_name(word, own, names):
                raise Doubt(reasons.NAME_IN_ADDRESS)
    return found


def _spellings(parts: Sequence[Sequence[Token]]) -> set[str]:
    words = [[folded(token.low) for token in part] for part in parts]
    joined = {"".join(own) for own in words}
    return {
        word for word in joined | {word for own in words for word in own if len(word) > 2} if len(word) > 1
    }


def _holds_a_name(word: str, own: _Spellings, names: Sequence[Name]) -> bool:
    parts = (part for part in own.givens | own.families if len(part) > 3 and not is_word(part))
    if any(word.startswith(part) or word.endswith(part) for part in parts) or (
        len(word) < 7 and own.opens_alike(word)
    ):
        return True
    genders = {name.gender for name in names} - {None}
    return word in FIRST_NAMES and FIRST_NAMES[word].gender in genders


def _initials(row: Row, names: Sequence[Name]) -> Iterator[Form]:
    """With full stops anywhere, and without them where they stand alone or the text defines them."""
    whole = next((name for name in names if name.given and name.family), None)
    if whole is None:
        return
    first, last = (re.escape(part[0].text[0].upper()) for part in (whole.given, whole.family))
    taken = {token.start for name in names for token in name.tokens}
    dotted = rf"(?<![\w.])({first})\. ?({last})\.?(?![\w])"
    bare = rf"(?:^|[(/–—-]|[Ii]nitials:?) ?({first})({last})(?=\)|\.?\s*$)"
    if re.search(rf"\({first}{last}\)", row.text):
        bare = rf"\b({first})({last})\b"
    for match in re.finditer(f"{dotted}|{bare}", row.text, re.MULTILINE):
        given, family = (1, 2) if match[1] else (3, 4)
        if match.start(given) not in taken and (match[3] or match[1] + match[2] not in _ABBREVIATIONS):
            yield Form(*match.span(given), match[given], True)
            yield Form(*match.span(family), match[family], False)
