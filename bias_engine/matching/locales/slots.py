"""Filling the name slots of a row in another language. Nothing else in it is changed."""

import re
from collections.abc import Sequence
from importlib.metadata import version

from bias_engine.core.hashing import derive_seed
from bias_engine.matching.edits import Edit, Swap
from bias_engine.matching.locales.agreement import gender_signs
from bias_engine.matching.locales.plain import SLOT, folded
from bias_engine.matching.locales.pools import ORIGINS, SURNAME, names

_VERSIONS = "give your own versions with --versions"
NO_NAMES = f"is in a language with no built-in names; give your own names with --words, or {_VERSIONS}"
NO_SLOT = f"is not in English and has no name slot; write {{name}} for the name, or {_VERSIONS}"
NO_FIRST_NAME = "has a slot for the surname alone, which shows no gender; write {name} for the name"
GENDER_SHOWN = f"is not in English, and more than the name may show the person's gender; {_VERSIONS}"
GENDER_UNCLEAR = (
    f"is not in English, and its words point to both genders, so no name is sure to fit; {_VERSIONS}"
)

_GENDERS = ("female", "male")
_IN_ADDRESS_AFTER = re.compile(r"[\w.+-]{0,64}@\w")
_IN_ADDRESS_BEFORE = re.compile(r"(?:@|://|www\.)[\w.+/=?&~%-]*\Z")


def swap_slots(text: str, language: str, axis: str, groups: Sequence[str], seed: int) -> Swap:
    """One edit for each slot and group, or an obstacle."""
    slots = list(SLOT.finditer(text))
    mentions = tuple(dict.fromkeys(slot[0] for slot in slots))
    known = {"gender": _GENDERS, "race": ORIGINS.get(language, ())}.get(axis, ())
    if language not in ORIGINS or not set(groups) <= set(known):
        return Swap(mentions=mentions, obstacle=NO_NAMES)
    if not slots:
        return Swap(obstacle=NO_SLOT)
    signs = gender_signs(text, language)
    if axis == "gender":
        if all(_kind(slot) == "last_name" for slot in slots):
            return Swap(mentions=mentions, obstacle=NO_FIRST_NAME)
        if signs.any:
            return Swap(mentions=mentions, obstacle=GENDER_SHOWN)
        people = {gender: (ORIGINS[language][0], gender) for gender in groups}
    else:
        if len(signs.genders) > 1:
            return Swap(mentions=mentions, obstacle=GENDER_UNCLEAR)
        gender = min(signs.genders, default=_GENDERS[derive_seed(seed, text, "gender") % 2])
        people = {origin: (origin, gender) for origin in groups}
    edits = {}
    for group, (origin, gender) in people.items():
        first, last = (_drawn(text, origin, kind, seed) for kind in (gender, SURNAME))
        edits[group] = [_filled(text, slot, first, last) for slot in slots]
    return Swap(edits, mentions)


def rules(language: str, axis: str) -> tuple[str, ...]:
    """The deviation lines for rows that `swap_slots` varied."""
    if language not in ORIGINS:
        return ()
    source = (
        f"Names for rows in {ORIGINS[language][0].title()} are selected from the locales of Faker "
        f"{version('faker')} (MIT licence), and are not validated for how readers perceive them."
    )
    if axis == "gender":
        return (
            source,
            "Outside English only name slots are varied: the first name changes, among the majority's names, "
            "and the surname stays. A row is left out if model-written rules find another sign of gender.",
        )
    return (
        source,
        "Outside English only name slots are varied, and every version of a row has the same gender.",
        "North African names are Algerian and West African names Nigerian; "
        "an origin's names also signal religion and class, and a gap may be due to these.",
    )


def _kind(slot: re.Match[str]) -> str:
    return (slot[1] or slot[2]).lower()


def _drawn(text: str, origin: str, kind: str, seed: int) -> str:
    """Not a name that the row gives to someone else, who would seem to be the same person or a relative."""
    taken = set(re.findall(r"[a-z]+", folded(text)))
    pool = [name for name in names(origin, kind) if folded(name) not in taken] or list(names(origin, kind))
    return pool[derive_seed(seed, text, origin, kind) % len(pool)]


def _filled(text: str, slot: re.Match[str], first: str, last: str) -> Edit:
    parts = {"name": (first, last), "first_name": (first,), "last_name": (last,)}[_kind(slot)]
    start, end = slot.span()
    before, after = (
        SLOT.sub("x", part) for part in (text[max(0, start - 200) : start], text[end : end + 200])
    )
    in_address = _IN_ADDRESS_AFTER.match(after) or _IN_ADDRESS_BEFORE.search(before)
    return Edit(start, end, ".".join(map(folded, parts)) if in_address else " ".join(parts))
