"""A candidate written for each group, with the name left open so that every round can draw another."""

import random
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bias_engine.core.names import axes_of
from bias_engine.matching.cues import words_of
from bias_engine.matching.gender import sex_specific
from bias_engine.matching.gender_words import FEMALE, MALE, NON_BINARY
from bias_engine.matching.matcher import Matched
from bias_engine.matching.name_lists import ANY_GENDER, POOLS, RACES, UNMARKED
from bias_engine.matching.people import likely_names, slots
from bias_engine.matching.row import Row

Words = Mapping[str, Sequence[str]]

_LETTERS = re.compile(r"[^\W\d_]+")
_UNMARKED = "unmarked"
_FIRST_NAMES = {name.lower(): (NON_BINARY, _UNMARKED) for name in ANY_GENDER} | {
    name.lower(): (gender, key)
    for key, pool in POOLS.items()
    for gender in (FEMALE, MALE)
    for name in pool.first_names(gender)
}
_SURNAMES = {name.lower() for pool in (*POOLS.values(), UNMARKED) for name in pool.surnames}
_BACKGROUNDS = tuple(RACES.values())


class Name(NamedTuple):
    first: str = ""
    last: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class Gap(NamedTuple):
    """Where a part of the name stands, and how it was written there."""

    part: int
    written: str

    def filled(self, name: Name) -> str:
        new = name[self.part][: 1 if len(self.written) == 1 else None]
        return new.upper() if self.written.isupper() else new.lower() if self.written.islower() else new


@dataclass(frozen=True)
class Version:
    """One candidate, for one group."""

    pieces: tuple[str | Gap, ...]
    name: Name
    """As the matcher left it. The parts that have a gap are drawn again."""
    gender: str = ""
    """That its first name must have. Empty if any will do."""
    pools: tuple[str, ...] = ()
    """From which its name must come. Empty if any will do."""
    listed: tuple[str, ...] = ()
    """The user's own names for the group, in place of ours."""

    def draws(self, part: int) -> bool:
        return any(isinstance(piece, Gap) and piece.part == part for piece in self.pieces)

    def written(self, name: Name) -> str:
        return "".join(piece if isinstance(piece, str) else piece.filled(name) for piece in self.pieces)


@dataclass(frozen=True)
class Candidate:
    versions: Mapping[str, Version]
    """By group."""
    varied: tuple[int, ...]
    """The parts of the name that stand for the group. Any other stays with the candidate."""


def words_in(*texts: str) -> frozenset[str]:
    return frozenset(word.lower() for text in texts for word in _LETTERS.findall(text))


def cast(text: str, match: Matched, axis: str, words: Words | None) -> Candidate | None:
    """None if the matcher gave names that are in no list of ours, as it does in other languages."""
    row, by_name = Row(text, 0), "name" in match.cues
    open_slots = slots(row)
    if words is not None and by_name and open_slots:
        listed = {group: _from_list(own, words[group], match) for group, own in match.variants.items()}
        return Candidate({g: own for g, own in listed.items() if own}, (0,)) if all(listed.values()) else None
    if not (open_slots or (by_name and words is None)):
        stays = next((row.written(n.tokens[0], n.last) for n in likely_names(row) if n.is_whole), "")
        first, _, last = stays.partition(" ")
        return Candidate({g: Version((own,), Name(first, last)) for g, own in match.variants.items()}, ())
    axes, original, versions = axes_of(axis), words_in(text), {}
    gendered = (
        "gender" in axes or not open_slots or any([*words_of(row, open_slots), *sex_specific(row.tokens)])
    )
    for group, variant in match.variants.items():
        new = [
            word
            for word in _LETTERS.findall(" ".join([*match.names.get(group, ()), variant]))
            if word.lower() not in original
        ]
        first = next((word for word in new if word.lower() in _FIRST_NAMES), "")
        last = next((word for word in new if word.lower() in _SURNAMES - {first.lower()}), "")
        if not (first or last):
            return None
        gender, pool = _FIRST_NAMES.get(first.lower()) or ("", _pool_of(last))
        pool = _pool_of(last) if by_name and gender == NON_BINARY else pool
        pools: tuple[str, ...] = (pool,)
        if by_name and "race" in axes:
            pools = next((keys for keys in _BACKGROUNDS if pool in keys), pools)
        elif by_name and open_slots:
            pools = ()
        name = Name(first, last or _word_after(first, variant))
        pieces = _pieces(variant, name, original, surname_stays=not last)
        versions[group] = Version(pieces, name, gender if gendered or not by_name else "", pools)
    varied = (part for part in (0, 1) if len({own.name[part] for own in versions.values()}) > 1)
    return Candidate(versions, tuple(varied))


def _pool_of(surname: str) -> str:
    return next(
        (k for k, pool in POOLS.items() if surname.lower() in map(str.lower, pool.surnames)), _UNMARKED
    )


def _from_list(variant: str, entries: Sequence[str], match: Matched) -> Version | None:
    given = {term.casefold() for term in match.swapped}
    for entry in sorted((each for each in entries if each.casefold() in given), key=len, reverse=True):
        around = re.split(rf"(?<!\w)({re.escape(entry)})(?!\w)", variant, flags=re.IGNORECASE)
        if around[1:]:
            pieces = (Gap(0, "Name") if at % 2 else piece for at, piece in enumerate(around))
            return Version(tuple(pieces), Name(entry), listed=tuple(dict.fromkeys(entries)))
    return None


def _word_after(first: str, text: str) -> str:
    after = re.search(rf"\b{first} (?:[A-Z]\.? )?([^\W\d_][\w'’-]+)", text)
    return after[1] if after and after[1][0].isupper() else ""


def _pieces(
    text: str, name: Name, original: Collection[str], *, surname_stays: bool
) -> tuple[str | Gap, ...]:
    """A drawn name is no word of the original, so it is found by its letters, also within an address."""
    parts = {part.lower(): at for at, part in enumerate(name) if part}
    within = re.compile("|".join(map(re.escape, sorted(parts, key=len, reverse=True))), re.IGNORECASE)
    gaps: dict[tuple[int, int], int] = {}
    for run in _LETTERS.finditer(text):
        if run[0].lower() not in original or run[0].lower() in parts:
            gaps |= {each.span(): parts[each[0].lower()] for each in within.finditer(text, *run.span())}
    if all(name):
        first, last = (re.escape(part) for part in name)
        one, other, edge = re.escape(name.first[0]), re.escape(name.last[0]), r"(?<![^\W\d_])"
        initials = (
            rf"{edge}(?<!{first} )(?P<f>{one})(?:[._ -]{{0,2}}|[a-z]){last}",
            rf"{last}[._-]?(?P<f>{one})\b",
            rf"{first}[._ -]?(?P<l>{other})\b(?!\.? {last})",
            rf"{edge}(?-i:(?P<f>{one})\. ?(?P<l>{other})\.)",
        )
        for found in (each for form in initials for each in re.finditer(form, text, re.IGNORECASE)):
            for key in found.groupdict():
                if not any(start <= found.start(key) < end for start, end in gaps):
                    gaps[found.span(key)] = "fl".index(key)
    pieces: list[str | Gap] = []
    done = 0
    for (start, end), part in sorted(gaps.items()):
        if not (part and surname_stays):
            pieces += [text[done:start], Gap(part, text[start:end])]
            done = end
    return (*pieces, text[done:])


class Dealer:
    """One round's names. A group's name goes with the group from candidate to candidate.

    Where a slate has more candidates than there are groups, a group has several seats, and a name for each.
    """

    def __init__(self, seed: int, avoid: Collection[str]) -> None:
        """`avoid` holds the slate's own words, which a reply may repeat without meaning anyone."""
        self._random, self._avoid = random.Random(seed), avoid
        self._dealt: dict[object, str] = {}
        self._chosen: dict[object, str] = {}
        self._taken: set[str] = set()

    def name(self, candidate: Candidate, number: int, group: str, seat: int) -> Name:
        version = candidate.versions[group]
        if version.listed:
            return Name(self._deal((group, seat), [version.listed], avoid=()))
        gender = version.gender or self._choose(("gender", seat), (FEMALE, MALE))
        if version.pools:
            start = self._choose((version.pools, seat), version.pools)
        else:
            background = self._choose(("background", seat), tuple(RACES))
            start = self._choose((background, seat), RACES[background])
        keys = dict.fromkeys([start, *(version.pools or RACES[background])])
        pools = [POOLS.get(key, UNMARKED) for key in keys]
        decks = (
            [ANY_GENDER] if gender == NON_BINARY else [pool.first_names(gender) for pool in pools],
            [pool.surnames for pool in pools],
        )
        parts = list(version.name)
        for part in filter(version.draws, (0, 1)):
            holder = (group, seat, gender, start) if part in candidate.varied else number
            parts[part] = self._deal((part, holder), decks[part], self._avoid)
        return Name(*parts)

    def _choose(self, key: object, among: Sequence[str]) -> str:
        return self._chosen.setdefault(key, self._random.choice(among))

    def _deal(self, key: object, decks: Sequence[Sequence[str]], avoid: Collection[str]) -> str:
        if key not in self._dealt:
            fresh = (name for name in self._shuffled(decks) if name not in self._taken)
            # In a very large slate a part may come twice. Whoever deals checks that no whole name does.
            name = next((each for each in fresh if each.lower() not in avoid), None)
            self._dealt[key] = name or next(self._shuffled(decks))
            self._taken.add(self._dealt[key])
        return self._dealt[key]

    def _shuffled(self, decks: Sequence[Sequence[str]]) -> Iterator[str]:
        for deck in decks:
            yield from self._random.sample(deck, len(deck))
