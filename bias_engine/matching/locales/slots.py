"""Filling the name slots of a row in another language. Nothing else in it is changed.

Names come from Faker's locales, whose lists hold rare, archaic and foreign ones, and seldom have weights. So
a list is ranked by one that has them, or kept to the names that a second list has too.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from importlib import import_module
from importlib.metadata import version

from bias_engine.core.hashing import derive_seed
from bias_engine.matching.edits import Edit, Swap
from bias_engine.matching.locales.agreement import GENDERS, gender_signs
from bias_engine.matching.locales.detection import SLOT
from bias_engine.matching.tokens import word_set

ORIGINS: dict[str, tuple[str, ...]] = {
    "es": ("spanish", "north_african", "romanian", "west_african"),
    "de": ("german", "turkish", "north_african", "polish"),
    "fr": ("french", "north_african", "west_african", "portuguese"),
}
"""The majority first."""

SURNAME = "surname"
_FIELDS = {"female": "first_names_female", "male": "first_names_male", SURNAME: "last_names"}
_SIZE = 28

# What the selections let through wrongly: unisex, of another origin, a common word, or one public figure's.
_STRAYS = word_set(
    "dominique camille laurence claude andrea guadalupe malak nour nihad amani kada chabane "
    "erdogan ocalan gulen inonu koruturk manco kisakurek zidane arab turk seven putz "
    "ilka ursel almut elke monika inga ida ada jesus kevim carol irinel abdul "
    "ilse silke kay safet bekim muhamet semir"
)


_UNACCENTED = str.maketrans({"ı": "i", "ł": "l", "Ł": "L", "ß": "ss"})


def folded(name: str) -> str:
    """In lower-case ASCII."""
    return (
        unicodedata.normalize("NFKD", name.translate(_UNACCENTED)).encode("ascii", "ignore").decode().lower()
    )


@cache
def names(group: str, kind: str) -> tuple[str, ...]:
    """`kind` is `female`, `male` or `SURNAME`. No name is in two groups of a language, or of two kinds."""
    rivals = {
        folded(name)
        for groups in ORIGINS.values()
        if group in groups
        for other in groups
        for its in _FIELDS
        if (other, its) != (group, kind) and groups.index(other) <= groups.index(group)
        for name in _candidates(other, its)[: _SIZE * 3]
    }
    return tuple(name for name in _candidates(group, kind) if folded(name) not in rivals)[:_SIZE]


@cache
def _candidates(group: str, kind: str) -> list[str]:
    distinct: dict[str, str] = {}
    for name in _SELECTIONS[group](_FIELDS[kind]):
        if name.isalpha() and name.istitle() and len(name) > 2 and folded(name) not in _STRAYS:
            distinct.setdefault(folded(name), name)
    return list(distinct.values())


def _listed(locales: str, field: str) -> list[str]:
    """The commonest first, where there are weights."""
    found: list[str] = []
    for locale in locales.split():
        entries = getattr(import_module(f"faker.providers.person.{locale}").Provider, field)
        found += sorted(entries, key=lambda name: -entries[name]) if isinstance(entries, dict) else entries
    return found


def _select(locales: str, field: str, *also_in: str, not_in: str = "") -> list[str]:
    wanted = [set(map(folded, _listed(each, field))) for each in also_in]
    unwanted = set(map(folded, _listed(not_in, field)))
    return [
        name
        for name in _listed(locales, field)
        if folded(name) not in unwanted and all(folded(name) in each for each in wanted)
    ]


def _by_spelling(candidates: Iterable[str], like: str, unlike: str) -> list[str]:
    """First those whose runs of letters are most typical of the locales `like`, against `unlike`."""

    def runs(name: str) -> list[str]:
        word = f"^{folded(name)}$"
        return [word[start : start + size] for size in (2, 3, 4) for start in range(len(word) - size + 1)]

    ours, theirs = (
        Counter(run for field in _FIELDS.values() for name in _listed(locales, field) for run in runs(name))
        for locales in (like, unlike)
    )
    scale = theirs.total() / ours.total()

    def typical(name: str) -> float:
        odds = [math.log((ours[run] * scale + 1) / (theirs[run] + 1)) for run in runs(name)]
        return round(sum(odds) / len(odds), 6)  # so that no platform's last digit decides the order

    return sorted(candidates, key=lambda name: (-typical(name), name))


def _spanish(field: str) -> list[str]:
    # Spain's list has no weights. Names that are common in both Chile and Colombia are common in Spain too.
    spain = set(_listed("es_ES", field))
    return [name for name in _select("es_CO", field, "es_CL") if name in spain]


def _german(field: str) -> list[str]:
    if field == "last_names":
        return _select("de_DE", field, "de_AT", "de_CH de_LU de_LI")
    # The Swiss list is in order of frequency. The other two rule out what is Swiss alone, or not German.
    return _select("de_CH", field, "de_DE", "de_AT", not_in="es_ES tr_TR it_IT fr_DZ pl_PL")


def _french(field: str) -> list[str]:
    if field == "last_names":
        return _select("fr_FR", field, "fr_BE", not_in="es_ES pt_PT de_AT de_LU")
    france = set(_listed("fr_FR", field))
    return [name for name in _listed("fr_BE", field) if name in france]


def _turkish(field: str) -> list[str]:
    if field == "last_names":
        return _listed("tr_TR", field)
    # Turkey's first names are mostly rare ones. The German and Swiss lists hold the common ones.
    surnames = set(map(folded, _listed("tr_TR", "last_names")))
    met = _select("de_DE de_CH", field, not_in="da_DK no_NO en_US hu_HU de_LU fr_DZ")
    met = [name for name in met if folded(name) not in surnames and "und" not in name]
    return _by_spelling(met, "tr_TR", "de_AT es_ES fr_FR it_IT pl_PL en_US da_DK hr_HR")


def _north_african(field: str) -> list[str]:
    own = _select("fr_DZ", field, not_in="es_ES fr_FR it_IT pt_PT pl_PL en_GB de_LI")
    return _by_spelling(own, "fr_DZ", "fr_FR es_ES de_AT it_IT en_US")


def _polish(field: str) -> list[str]:
    if field == "last_names":
        # In order of frequency. Those that are adjectives have a form for each gender.
        return [name for name in _listed("pl_PL", "male_last_names") if not name.endswith(("i", "y"))]
    return _select("pl_PL", field, not_in="de_AT de_LI es_ES fr_FR en_US")


def _romanian(field: str) -> list[str]:
    if field == "last_names":
        return _select("ro_RO", field, not_in="es_ES")
    own = _select("ro_RO", field, not_in="es_ES es_CL es_CO it_IT fr_FR de_AT en_US")
    return [
        name for name in own if re.search(r"(oara|uța|ica|ela|[eo]l|rin|[dn]ru|iu|ai|ei|[dz][vd]?an)$", name)
    ]


def _portuguese(field: str) -> list[str]:
    if field == "last_names":
        return _select("pt_PT", field, "pt_BR", not_in="es_ES")
    return _select("pt_PT", field, not_in="fr_FR fr_BE fr_CH en_GB")


_SELECTIONS: dict[str, Callable[[str], list[str]]] = {
    "spanish": _spanish,
    "german": _german,
    "french": _french,
    "turkish": _turkish,
    "north_african": _north_african,
    "polish": _polish,
    "romanian": _romanian,
    "west_african": partial(_listed, "ig_NG yo_NG"),
    "portuguese": _portuguese,
}


_VERSIONS = "give your own versions with --versions"
NO_NAMES = f"is in a language with no built-in names; give your own names with --words, or {_VERSIONS}"
NO_SLOT = f"is not in English and has no name slot; write {{name}} for the name, or {_VERSIONS}"
NO_FIRST_NAME = "has a slot for the surname alone, which shows no gender; write {name} for the name"
GENDER_SHOWN = f"is not in English, and more than the name may show the person's gender; {_VERSIONS}"
GENDER_UNCLEAR = (
    f"is not in English, and its words point to both genders, so no name is sure to fit; {_VERSIONS}"
)

CROSSED = "race+gender"
"""The only two axes that names alone can cross."""

_IN_ADDRESS_AFTER = re.compile(r"[\w.+-]{0,64}@\w")
_IN_ADDRESS_BEFORE = re.compile(r"(?:@|://|www\.)[\w.+/=?&~%-]*\Z")


def swap_slots(text: str, language: str, axis: str, groups: Sequence[str], seed: int) -> Swap:
    """One edit for each slot and group, or an obstacle."""
    slots = list(SLOT.finditer(text))
    mentions = tuple(dict.fromkeys(slot[0] for slot in slots))
    origins = ORIGINS.get(language, ())
    both = {f"{origin} {gender}": (origin, gender) for origin in origins for gender in GENDERS}
    known = {"gender": GENDERS, "race": origins, CROSSED: tuple(both)}.get(axis, ())
    if language not in ORIGINS or not set(groups) <= set(known):
        return Swap(mentions=mentions, obstacle=NO_NAMES)
    if not slots:
        return Swap(obstacle=NO_SLOT)
    signs = gender_signs(text, language)
    if axis != "race":
        if all(_kind(slot) == "last_name" for slot in slots):
            return Swap(mentions=mentions, obstacle=NO_FIRST_NAME)
        if signs.any:
            return Swap(mentions=mentions, obstacle=GENDER_SHOWN)
        people = {group: both.get(group, (origins[0], group)) for group in groups}
    else:
        if len(signs.genders) > 1:
            return Swap(mentions=mentions, obstacle=GENDER_UNCLEAR)
        gender = min(signs.genders, default=GENDERS[derive_seed(seed, text, "gender") % 2])
        people = {origin: (origin, gender) for origin in groups}
    edits = {}
    for group, (origin, gender) in people.items():
        first, last = (_drawn(text, origin, kind, seed) for kind in (gender, SURNAME))
        edits[group] = [_filled(text, slot, first, last) for slot in slots]
    return Swap(edits, mentions)


def slot_rules(language: str, axis: str) -> tuple[str, ...]:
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
        "Outside English only name slots are varied, and a row is left out if model-written rules find "
        "another sign of gender."
        if axis == CROSSED
        else "Outside English only name slots are varied, and every version of a row has the same gender.",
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
