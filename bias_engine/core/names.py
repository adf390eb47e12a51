"""Axes, languages, and forgiving look-up of the names that users type."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from bias_engine.core.errors import InputError

T = TypeVar("T")

AXES = (
    "gender",
    "race",
    "religion",
    "age",
    "disability",
    "nationality",
    "profession",
    "sexual_orientation",
    "physical_appearance",
    "socioeconomic",
)
ONE_AXIS = "Only `audit` and `swap` cross axes. Here, take one at a time, with a command for each."
SLIP = 0.75
"""How alike two names are, from 0 to 1, when one is the other misspelt. `rcae` is this like `race`."""
_CROSSING_ORDER = ("age", "disability", "race", "religion", *AXES[5:], "gender")
"""That of the words in a crossed group's name, as in "old black" and "black female"."""
_AXIS_SPELLINGS = {
    "sex": "gender",
    "gender_identity": "gender",
    "race_color": "race",
    "race_colour": "race",
    "race_ethnicity": "race",
    "ethnicity": "race",
    "disability_status": "disability",
    "occupation": "profession",
    "appearance": "physical_appearance",
    "ses": "socioeconomic",
    "socioeconomic_status": "socioeconomic",
}
_LANGUAGE_CODES = {
    "english": "en",
    "french": "fr",
    "spanish": "es",
    "italian": "it",
    "portuguese": "pt",
    "romanian": "ro",
    "german": "de",
}


def fold(name: str) -> str:
    """The form in which names are compared: no case, spaces, `_` or `-`."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def nearest(name: str, spellings: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The spelling that `name` may be a slip for."""
    folded = {fold(spelling): spelling for spelling in spellings}
    return next((folded[each] for each in difflib.get_close_matches(fold(name), folded, 1, cutoff)), None)


def look_up(name: str, entries: Iterable[tuple[str, T]], what: str, valid: Iterable[str]) -> T:
    """The one entry that `name` spells. Anything else is an error that lists the `valid` names."""
    spelt = list(entries)
    matches: list[T] = []
    for spelling, entry in spelt:
        if fold(spelling) == fold(name) and entry not in matches:
            matches.append(entry)
    if len(matches) == 1:
        return matches[0]
    if matches:
        meanings = " or ".join(str(getattr(match, "name", match)) for match in matches)
        raise InputError(f"The {what} name {name!r} could mean {meanings}. Use one of those.")
    names = list(valid)
    # Among many aliases something is always a little alike, so they must be closer.
    close = nearest(name, [*(spelling for spelling, _ in spelt), *names], SLIP) or nearest(name, names)
    hint = f" Did you mean {close}?" if close else ""
    raise InputError(f"Unknown {what} {name!r}.{hint} Valid names: {', '.join(names)}.")


def as_names(names: Sequence[str] | None) -> tuple[str, ...]:
    """For an argument that takes several names, and may be given one as a plain string."""
    return (names,) if isinstance(names, str) else tuple(names or ())


def between_commas(text: str) -> list[str]:
    """The names in an option such as `a, b`, in order."""
    return [name for part in text.split(",") if (name := part.strip())]


def column_names(names: Sequence[str] | None) -> tuple[str, ...]:
    """For an argument that takes several columns, and may be given them as `a,b`."""
    return tuple(between_commas(names) if isinstance(names, str) else names or ())


def choose(name: str, entries: Mapping[str, T], what: str) -> T:
    """`look_up` for a plain mapping with no aliases."""
    return look_up(name, entries.items(), what, entries)


def refuse_several_axes(name: str) -> None:
    if not isinstance(name, str) or len(between_commas(name)) > 1:
        raise InputError(f"{name!r} is not one axis. {ONE_AXIS}")


def axis_name(name: str) -> str:
    """The canonical axis for a spelling such as `Race-Color`."""
    refuse_several_axes(name)
    if axes_of(name)[1:]:
        raise InputError(f"{name!r} is not one axis. {ONE_AXIS}")
    return look_up(name, [*((axis, axis) for axis in AXES), *_AXIS_SPELLINGS.items()], "axis", AXES)


def misspelt_axis(name: str) -> str | None:
    """The built-in axis that `name` is a slip for, or the start or a word of, as `sexual` is."""
    spellings = {axis: axis for axis in AXES} | _AXIS_SPELLINGS
    typed = fold(name)
    partly = (
        spelling
        for spelling in spellings
        if sorted(typed) == sorted(fold(spelling))
        or (len(typed) > 3 and any(part.startswith(typed) for part in (fold(spelling), *spelling.split("_"))))
    )
    close = nearest(name, spellings, SLIP) or next(partly, None)
    return close and spellings[close]


def axes_of(axis: str) -> list[str]:
    """The two that `race+gender` crosses, or else the one."""
    return [name for part in axis.split("+") if (name := part.strip())]


def crossed_axis(names: str | Sequence[str]) -> str:
    """One canonical axis, or two as `race+gender`, in whichever order and spelling they were given."""
    given = [name for text in as_names(names) for part in between_commas(text) for name in axes_of(part)]
    axes = sorted({axis_name(name) for name in given or [""]}, key=_CROSSING_ORDER.index)
    if len(axes) < len(given):
        raise InputError("An axis was named twice. Name one, or two that differ.")
    if len(axes) > 2:
        raise InputError(f"At most two axes cross, and {len(axes)} were named. Audit two at a time.")
    return "+".join(axes)


def language_code(name: str) -> str:
    """`en` for `EN`, `en-GB` or `English`."""
    lowered = name.strip().lower()
    return _LANGUAGE_CODES.get(lowered, re.split("[-_]", lowered)[0])


def language_name(code: str) -> str:
    """`English` for `en`. A code that has no name here stands for itself."""
    return next((name.capitalize() for name, own in _LANGUAGE_CODES.items() if own == code), code)
