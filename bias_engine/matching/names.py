"""Drawing names for the people in a text, and writing each at every occurrence.

The subject's name may also stand in an e-mail address, a URL, a handle or a file's name, and as initials.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from bias_engine.core.hashing import derive_seed
from bias_engine.matching import reasons
from bias_engine.matching.edits import Edit, FullName
from bias_engine.matching.gender import bare_possessive
from bias_engine.matching.gender_words import FEMALE, MALE, NON_BINARY
from bias_engine.matching.name_lists import ANY_GENDER, FIRST_NAMES, POOLS, RACES, SURNAMES, UNMARKED, akin
from bias_engine.matching.people import Name, is_word, tokens_of
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.tokens import Token, protected_spans, word_set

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
        self.parts = self.givens | self.families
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
        if word in self.parts:
            return [(0, len(word), word not in self.families)] * (len(word) > 2 or by_family or by_given)
        short = len(word) > 3 and not is_word(word) and any(own.startswith(word) for own in self.givens)
        initials = len(word) == 2 and word[0] in self._initials
        like_given = initials or self.is_given(word) or word in FIRST_NAMES or self.opens_alike(word)
        if short or (by_family and like_given):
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


def other_forms(row: Row, names: Sequence[Name], others: Sequence[Name]) -> list[Form]:
    """Raises `Doubt` if an address holds the name in a way that cannot be rewritten."""
    written = [name for name in names if not name.is_slot]
    own, theirs = _Spellings(written), {name.key for name in others if name.sure}
    address = _OWN_ADDRESS.search(row.text) if names and not written else None
    if address and address[1].lower() in FIRST_NAMES:
        raise Doubt(reasons.NAME_BESIDE_SLOT)
    found = list(_initials(row, written))
    named = tokens_of(names)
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
            if in_host and not beside & own.parts:
                parts = [] if is_word(word) or word not in own.parts else parts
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
    parts = (part for part in own.parts if len(part) > 3 and not is_word(part))
    if any(word.startswith(part) or word.endswith(part) for part in parts) or (
        len(word) < 7 and own.opens_alike(word)
    ):
        return True
    genders = {name.gender for name in names} - {None}
    return word in FIRST_NAMES and FIRST_NAMES[word].gender in genders


def _initials(row: Row, names: Sequence[Name]) -> Iterator[Form]:
    """With full stops anywhere, and without them where they stand alone or the text defines them."""
    whole = next((name for name in names if name.is_whole), None)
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


_GENDERED_SURNAME = re.compile(r"kaur|devi|begum|bibi|khatun|kumari|\w+d[oó]ttir")
# Families abroad use the form on the right whatever the gender.
_FEMININE_ENDINGS = {
    "ova": "ov",
    "eva": "ev",
    "skaya": "sky",
    "ska": "ski",
    "cka": "cki",
    "ová": "",
    "poulou": "poulos",
}
_FEMININE = re.compile(rf"(?i)(?!casan|cord|\w*nuev)(\w{{3,}}?)({'|'.join(_FEMININE_ENDINGS)})")


class Drawn(NamedTuple):
    given: Mapping[str, str]
    """By `Name.key`."""
    family: Mapping[str, str]


class Cast:
    """The names of one text. People who share a first name or a surname share its replacement."""

    def __init__(self, row: Row, names: Sequence[Name], taken: Iterable[str] = ()) -> None:
        """The `taken` names are not drawn, like those that the text holds."""
        self.names = names
        self._seed = row.seed
        self._used = {token.low for token in row.tokens} | {name.lower() for name in taken}
        self._family: dict[str, str] = {}
        for name in sorted(names, key=lambda name: -len(name.family)):
            for token in name.family:
                self._family.setdefault(token.low, self._family_key(name))

    def of_race(self, race: str, genders: Mapping[str, str | None]) -> Drawn:
        """Everyone keeps their gender. One that is unknown is drawn once, for all the groups."""
        keys = RACES[race]
        start = derive_seed(self._seed, race) % len(keys)
        pools = [POOLS[key] for key in dict.fromkeys(keys[start:] + keys[:start])]
        draws = {g: self._draws([pool.first_names(g) for pool in pools]) for g in (FEMALE, MALE)}
        draws[NON_BINARY] = self._draws([ANY_GENDER])
        given = {
            key: next(draws[gender or (FEMALE, MALE)[derive_seed(self._seed, key) % 2]])
            for key, gender in genders.items()
        }
        surnames = self._draws([pool.surnames for pool in pools])
        return Drawn(given, {key: next(surnames) for key in dict.fromkeys(self._family.values())})

    def of_genders(self, genders: Mapping[str, str]) -> Drawn:
        """First names come from the pool of the one that they replace. Only a gendered surname changes."""
        given: dict[str, str] = {}
        family: dict[str, str] = {}
        for name in sorted(self.names, key=lambda name: not name.is_whole):
            pool = self._pool_of(name)
            if name.given and name.key not in given:
                given[name.key] = self._first_name(genders[name.key], pool, given.values())
            if (name.is_slot or _GENDERED_SURNAME.fullmatch(name.surname)) and not family:
                family[self._family_key(name)] = next(self._draws([POOLS[pool].surnames]))
            elif len(name.family) == 1 and (feminine := _FEMININE.fullmatch(name.family[0].text)):
                family[self._family_key(name)] = feminine[1].title() + _FEMININE_ENDINGS[feminine[2].lower()]
        return Drawn(given, family)

    def first_name(self, gender: str, given: Sequence[str], family: Sequence[str]) -> str:
        """For a subject whom the text does not call by one, from the pool of what is known of their name."""
        pools = [FIRST_NAMES[word].pool for word in given if word in FIRST_NAMES]
        pools += [SURNAMES.get(word, "white") for word in (*family, *given)]
        return self._first_name(gender, pools[0] if pools else self._pool_of(self.names[0]))

    def called(self, first: str, last: str) -> Drawn:
        """For one person's names. A middle name, and a part that is empty, are not changed."""
        key = next((name.key for name in self.names if name.given), "")
        return Drawn({key: first}, dict.fromkeys(self._family.values(), last))

    def surname(self, drawn: Drawn, name: Name) -> str:
        return drawn.family.get(self._family_key(name), "")

    def unmarked(self) -> FullName:
        """A name that points to no group."""
        return min(UNMARKED.female, key=self._rank), min(UNMARKED.surnames, key=self._rank)

    def unvaried(self) -> list[Edit]:
        """Slots alone, filled with an unmarked name."""
        first, last = self.unmarked()
        return self.written(Drawn({"{}": first}, {"{}": last}))

    def written(self, drawn: Drawn) -> list[Edit]:
        edits = []
        for name in self.names:
            first = drawn.given.get(name.key) if name.given else None
            last = drawn.family.get(self._family_key(name)) if name.family else None
            if name.is_slot:
                parts, slot = list(filter(None, (first, last))), name.tokens[0]
                edits.append(
                    slot.becomes(".".join(map(folded, parts)) if _in_address(slot) else " ".join(parts))
                )
                continue
            if first and last and name.family[-1].ahead is name.given[0]:
                first, last = last, first
            edits += [_edit(part, new) for part, new in ((name.given, first), (name.family, last)) if new]
            suffix = name.last.next
            if first and suffix.text.lower() in ("jr", "sr", "ii", "iii") and suffix.before in (" ", ", "):
                dotted = suffix.after.startswith(".") and (suffix.next.text.islower() or "," in suffix.after)
                edits.append(Edit(name.last.end, suffix.end + dotted, ""))  # Only a son bears one.
        return edits

    def _first_name(self, gender: str, pool: str, taken: Iterable[str] = ()) -> str:
        keys = dict.fromkeys((pool, "white"))
        lists = [ANY_GENDER] if gender == NON_BINARY else [POOLS[key].first_names(gender) for key in keys]
        return next(self._draws(lists, taken))

    def _pool_of(self, name: Name) -> str:
        if name.is_slot:
            keys = list(RACES.values())[derive_seed(self._seed, "race") % len(RACES)]
            return keys[derive_seed(self._seed, "pool") % len(keys)]
        if name.key in FIRST_NAMES:
            return FIRST_NAMES[name.key].pool
        return SURNAMES.get(name.surname, "white")

    def _rank(self, name: str) -> int:
        return derive_seed(self._seed, name)

    def _draws(self, lists: Sequence[list[str]], taken: Iterable[str] = ()) -> Iterator[str]:
        for name in chain.from_iterable(sorted(names, key=self._rank) for names in lists):
            if name.lower() not in self._used and name not in taken:
                yield name
        raise Doubt(reasons.TOO_MANY_PEOPLE)

    def _family_key(self, name: Name) -> str:
        if name.is_slot:
            return "{}"
        whole = (
            key for word, key in self._family.items() if len(name.surname) == 1 and word[0] == name.surname
        )
        return self._family.get(name.surname) or next(whole, name.surname)


def _in_address(slot: Token) -> bool:
    """As in {name}@example.com and example.com/in/{name}."""
    joined = slot.after in (".", "_", "-") and slot.next.after.startswith("@")
    in_path = slot.before == "/" and slot.previous.fixed
    return joined or in_path or slot.after.startswith("@") or slot.before.endswith("@")


def _edit(part: Sequence[Token], name: str) -> Edit:
    written = "".join(token.text for token in part)
    name = name[0] if len(written) == 1 else name
    name = name.upper() if written.isupper() else name.lower() if written.islower() else name
    if bare_possessive(part[-1]) and not name.lower().endswith("s"):
        return Edit(part[0].start, part[-1].end + 1, name + "'s")
    bracketed = len(part) > 1 and part[-1].before[-1] in "(\"“'"
    return Edit(part[0].start, part[-1].end + bracketed, name)
