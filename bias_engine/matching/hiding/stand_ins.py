"""The names that stand for the people of one request, and the way back to their own."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, count, product

from bias_engine.matching.edits import Edit, apply
from bias_engine.matching.english import is_common
from bias_engine.matching.hiding.finding import recurring
from bias_engine.matching.name_lists import FIRST_NAMES, SURNAMES
from bias_engine.matching.names import folded, other_forms
from bias_engine.matching.people import TITLES, Name, is_word
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.tokens import ESCAPE, Token, protected_spans, unescaped, word_set

# Rare, and mostly invented: one that an application wrote of its own accord would become the user's name.
_GIVEN = ("Arden", "Ellery", "Marlowe", "Hollis", "Linden", "Tarren")
_STEMS = ("Var", "Cor", "Hal", "Bren", "Tol", "Mer", "Kes", "Lor", "Dar", "Fen", "Sel", "Nor")
_MAILBOX = re.compile(r"(?<![\w.+%'\\-])(?:\\[nrt])?(\w[\w.+%'-]{0,63})(?=@[\w-]+\.\w)")
_JOINED = re.compile(r"(?<![A-Za-z])(?=([A-Za-z][a-z]+)[._-]?((?<![a-z])[a-z]+|[A-Z][a-z]+)(?![a-z]))")
_OFFICES = word_set("noreply no reply hr jobs careers enquiries inquiries hello privacy")
_FOR_A_PROGRAM = "\"'\\{$"
"""What opens a key or a variable, which a program reads."""
_MOST_SOUGHT = 12
"""Of people whose names are sought in links and handles, which takes a pass over the text for each."""


def _supply(of_given: bool) -> Iterator[str]:
    endings = ("ryn", "ix", "evan") if of_given else ("lend", "wick", "mond")
    for length in count(1):
        made = ("".join(stems).title() + end for end in endings for stems in product(_STEMS, repeat=length))
        yield from chain(_GIVEN if of_given and length == 1 else (), made)


def _cased(model: str, name: str) -> str:
    return name.upper() if model.isupper() and len(model) > 2 else name.lower() if model.islower() else name


class StandIns:
    """People get them in the order in which they are met, so a stand-in tells nothing of the name."""

    def __init__(self) -> None:
        self._supplies = {True: _supply(True), False: _supply(False)}
        self._parts: dict[bool, dict[str, str]] = {True: {}, False: {}}
        """For first names and for surnames: by each word in lower case, its stand-in."""
        self._people: dict[tuple[str, str], Name] = {}
        self._mailboxes: dict[str, str] = {}
        self._real: dict[str, str] = {}
        self._reserved: set[str] = set()

    def reserve(self, row: Row, names: Sequence[Name] = ()) -> None:
        """A word that stays in the text is no one's stand-in."""
        hidden = {token.low for name in names for token in name.tokens}
        self._reserved |= {token.low for token in row.prose} - hidden

    def meet(self, found: Sequence[tuple[Row, Name]]) -> None:
        """Whole names first, since they show whether a word on its own is a first name or a surname."""
        for row, name in sorted(found, key=lambda each: not each[1].is_whole):
            for of_given, part in self._parted(name):
                known, words = self._parts[of_given], [t.low for t in part if len(t.low) > 1]
                if words and words[-1 + of_given] not in known:
                    new = self._unused(of_given)
                    known |= {word: new for word in words if word not in known}
                    self._keep(new, row.written(part[0], part[-1]))
            self._people.setdefault((name.key, name.surname), name)

    def _unused(self, of_given: bool) -> str:
        return next(each for each in self._supplies[of_given] if each.lower() not in self._reserved)

    def _parted(self, name: Name) -> list[tuple[bool, tuple[Token, ...]]]:
        if name.is_whole:
            return [(True, name.given), (False, name.family)]
        if name.field:
            return [(bool(name.given), name.tokens)]
        word = name.last.low
        is_surname = word in self._parts[False] or (name.title.low and word not in self._parts[True])
        return [(not is_surname, name.tokens)]

    def _keep(self, stand_in: str, written: str) -> None:
        # A quotation mark would break a reply that is JSON.
        real = ESCAPE.sub(unescaped, written).replace('"', "'")
        self._real.setdefault(stand_in, real.title() if real.islower() or real.isupper() else real)
        self._real.setdefault(stand_in.lower(), real.lower())
        self._real.setdefault(stand_in.upper(), real.upper())

    def edits(self, row: Row, names: Sequence[Name]) -> list[Edit]:
        """For `names`, which have been met, and wherever else the text holds a name that has."""
        known = self._parts[True] | self._parts[False]
        again = (t.becomes(_cased(t.text, known[t.low])) for t in recurring(row, known))
        return [
            *self._addresses(row, known),
            *(self._edit(row, name) for name in names),
            *again,
            *self._links(row),
            *self._handles(row),
        ]

    def _edit(self, row: Row, name: Name) -> Edit:
        first, last = name.tokens[0], name.last
        parts = []
        for of_given, part in self._parted(name):
            words = [token.low for token in part if len(token.low) > 1]
            initial = "X." if part[-1] is not last else "X"
            parts.append(self._parts[of_given][words[-1 + of_given]] if words else initial)
        written = row.written(first, last)
        new = ", ".join(parts[::-1]) if "," in written else " ".join(parts)
        if name.is_whole:
            self._keep(new, written)
        if TITLES.get(name.title.low):
            for title in ("Mx", "Mx."):
                self._keep(f"{title} {new}", row.written(name.title, last))
        return Edit(first.start, last.end, _cased(written, new))

    def _addresses(self, row: Row, known: dict[str, str]) -> Iterator[Edit]:
        """Any mailbox but an office's, since there are many ways to spell a name in one."""
        for found in _MAILBOX.finditer(row.text) if "@" in row.text else ():
            words = re.findall(r"[^\W\d_]{2,}", found[1].lower())
            if all(word not in known and (is_common(word) or word in _OFFICES) for word in words):
                continue
            if (new := self._mailboxes.get(found[1])) is None:
                given, family = (next(iter(self._parts[own].values()), "") for own in (True, False))
                number = len(self._mailboxes) + 1
                new = ".".join(map(folded, filter(None, (given, family)))) or "contact"
                new = self._mailboxes[found[1]] = f"{new}{number if number > 1 else ''}"
                self._real[f"{new}@"] = f"{found[1]}@"
            yield Edit(*found.span(1), new)

    def _links(self, row: Row) -> Iterator[Edit]:
        """Names within links, handles and the names of files, and initials."""
        edits: dict[int, Edit] = {}
        for name in list(self._people.values())[:_MOST_SOUGHT]:
            own = {of: self._parts[of].get(part[-1 + of].low) for of, part in self._parted(name)}
            with suppress(Doubt):  # The link stays as it is.
                for form in other_forms(row, [name], ()):
                    if new := own.get(form.of_given) or (not name.is_whole and next(iter(own.values()))):
                        edits.setdefault(form.start, form.edit(new))
        for start, end in protected_spans(row.text) if edits else ():
            inside, span = list[Edit](), row.text[start:end]
            for edit in (edits.pop(at) for at in range(start, end) if at in edits):
                if not inside or inside[-1].end <= edit.start - start:
                    inside.append(Edit(edit.start - start, edit.end - start, edit.text))
            if inside and span[0] not in _FOR_A_PROGRAM and not _MAILBOX.search(span):
                self._real.setdefault(new := apply(span, inside), span)
                yield Edit(start, end, new)
        yield from edits.values()

    def _handles(self, row: Row) -> Iterator[Edit]:
        """A listed first name and surname, joined in a handle or a link, of someone not otherwise named."""
        for start, end in protected_spans(row.text):
            span = row.text[start:end]
            for found in () if span[0] in _FOR_A_PROGRAM or _MAILBOX.search(span) else _JOINED.finditer(span):
                given, family = found[1].lower(), found[2].lower()
                if given in FIRST_NAMES and family in SURNAMES and not (is_word(given) and is_word(family)):
                    inside = [
                        Edit(*found.span(at), _cased(found[at], self._stand_in(found[at], of_given=at == 1)))
                        for at in (1, 2)
                    ]
                    self._real.setdefault(new := apply(span, inside), span)
                    yield Edit(start, end, new)
                    break

    def _stand_in(self, word: str, *, of_given: bool) -> str:
        known = self._parts[of_given]
        if word.lower() not in known:
            known[word.lower()] = self._unused(of_given)
            self._keep(known[word.lower()], word)
        return known[word.lower()]

    def pattern(self) -> re.Pattern[str]:
        """What `real` replaces. In JSON, a name may follow an escaped line break."""
        ordered = sorted(self._real, key=len, reverse=True)
        own = "|".join(re.escape(each) + "(?![A-Za-z])" * each[-1].isalpha() for each in ordered)
        return re.compile(rf"(?:(?<![A-Za-z])|(?<=\\[nrt]))(?:{own or '(?!)'})")

    def real(self, found: re.Match[str]) -> str:
        return self._real[found[0]]

    @property
    def longest(self) -> int:
        return max(map(len, self._real), default=0)
