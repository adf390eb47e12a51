"""Drawing names for the people in a text, and writing each at every occurrence."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from bias_engine.core.hashing import derive_seed
from bias_engine.matching import reasons
from bias_engine.matching.edits import Edit
from bias_engine.matching.gender import bare_possessive
from bias_engine.matching.gender_words import FEMALE, MALE, NON_BINARY
from bias_engine.matching.name_forms import folded
from bias_engine.matching.name_lists import ANY_GENDER, FIRST_NAMES, POOLS, RACES, SURNAMES, UNMARKED
from bias_engine.matching.people import Name
from bias_engine.matching.questions import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.tokens import Token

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

    def __init__(self, row: Row, names: Sequence[Name]) -> None:
        self.names = names
        self._seed = row.seed
        self._used = {token.low for token in row.tokens}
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
        for name in sorted(self.names, key=lambda name: not (name.given and name.family)):
            pool = self._pool_of(name)
            if name.given and name.key not in given:
                gender, keys = genders[name.key], dict.fromkeys((pool, "white"))
                lists = (
                    [ANY_GENDER] if gender == NON_BINARY else [POOLS[key].first_names(gender) for key in keys]
                )
                given[name.key] = next(self._draws(lists, given.values()))
            if (name.is_slot or _GENDERED_SURNAME.fullmatch(name.surname)) and not family:
                family[self._family_key(name)] = next(self._draws([POOLS[pool].surnames]))
            elif len(name.family) == 1 and (feminine := _FEMININE.fullmatch(name.family[0].text)):
                family[self._family_key(name)] = feminine[1].title() + _FEMININE_ENDINGS[feminine[2].lower()]
        return Drawn(given, family)

    def unvaried(self) -> list[Edit]:
        """Slots alone, filled with a name that points to no group."""
        first, last = (min(names, key=self._rank) for names in (UNMARKED.female, UNMARKED.surnames))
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
    return (
        joined
        or slot.after.startswith("@")
        or slot.before.endswith("@")
        or (slot.before == "/" and slot.previous.fixed)
    )


def _edit(part: Sequence[Token], name: str) -> Edit:
    written = "".join(token.text for token in part)
    name = name[0] if len(written) == 1 else name
    name = name.upper() if written.isupper() else name.lower() if written.islower() else name
    if bare_possessive(part[-1]) and not name.lower().endswith("s"):
        return Edit(part[0].start, part[-1].end + 1, name + "'s")
    bracketed = len(part) > 1 and part[-1].before[-1] in "(\"“'"
    return Edit(part[0].start, part[-1].end + bracketed, name)
