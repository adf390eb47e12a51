"""Who a row's subject is in each version: all that is needed to write another text about them."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from bias_engine.core.hashing import derive_seed
from bias_engine.core.record import Record
from bias_engine.matching.crossing import Grid
from bias_engine.matching.cues import gender_of
from bias_engine.matching.edits import FullName, Swap
from bias_engine.matching.gender_words import FEMALE, MALE
from bias_engine.matching.name_finding import parts_of
from bias_engine.matching.name_lists import FIRST_NAMES
from bias_engine.matching.names import Cast
from bias_engine.matching.people import Name, slots
from bias_engine.matching.reasons import Doubt
from bias_engine.matching.row import Row
from bias_engine.matching.subject import Subject

ANY = ""
"""In place of a gender that the subject keeps, where the groups decide it or no name shows it."""


class Known(Record):
    """The subject as the user's own texts have them. The name's words are in lower case."""

    given: tuple[str, ...] = ()
    family: tuple[str, ...] = ()
    gender: str | None = None

    def with_more(self, names: Sequence[Name], gender: str | None) -> "Known":
        written = [name for name in names if not name.is_slot]
        given = [*self.given, *(token.low for name in written for token in name.given)]
        family = [*self.family, *(token.low for name in written for token in name.family)]
        return Known(given=_whole_words(given), family=_whole_words(family), gender=self.gender or gender)


def _whole_words(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(word for word in words if len(word) > 1))


class Person(Record):
    """The same for all of a row's versions."""

    cells: dict[str, dict[str, str]]
    """As in `Grid`."""
    sent: tuple[str, ...]
    """The axes on which the prompt itself was varied."""
    seed: int
    cues: tuple[str, ...] = ()
    known: Known = Known()
    names: dict[str, dict[str, FullName]] = {}
    """By the gender that the subject keeps, then by group. Of two, the first serves if none is shown."""
    filler: FullName = ("", "")
    """For a slot that `names` leaves empty."""
    entries: dict[str, str] = {}
    """With the user's own list: by group, what fills a slot."""
    words: dict[str, list[str]] = {}
    """The user's own list, unless the prompt's slot was filled from it."""

    def drawn(self, group: str) -> list[str]:
        """The names that may be written for this group, the first names first."""
        own = [names[group] for names in self.names.values()]
        return [name for part in zip(*own, strict=True) for name in part if name]

    def by_group(self) -> dict[str, str]:
        """As `Version` reads them."""
        shared = self.model_dump(mode="json", exclude_defaults=True)
        return {group: json.dumps({"group": group, "row": shared}) for group in self.cells}


def person_of(
    row: Row,
    subject: Subject,
    column: str,
    grid: Grid,
    cues: Sequence[str],
    sent: Sequence[str],
    named: Swap | None,
) -> Person:
    """`named` is what renamed the subject in the prompt. Whatever part of a name it lacks is drawn here."""
    given, family = parts_of(column) if column else ((), ())
    gender = None
    with suppress(Doubt):  # It was no obstacle to varying the prompt, so gender is not what is varied.
        gender = gender_of(row, subject)
    has_slot = bool(slots(row))
    known = Known(given=_whole_words(given), family=_whole_words(family))
    if known.given and known.given[0] in FIRST_NAMES and not has_slot:
        gender = gender or FIRST_NAMES[known.given[0]].gender
    # A slot stands for anyone, so the words round it say nothing of who is on file.
    known = known.with_more(subject.names, None if has_slot else gender)

    cast = Cast(row, slots(Row("{name}", 0)))
    filler = cast.unmarked()
    bears: Mapping[str, FullName] = named.bears if named else {}
    if has_slot and not bears:
        varied = "name" in cues and not any(name.given for name in slots(row))
        bears = dict.fromkeys(grid.cells, ("" if varied else filler[0], filler[1]))
    kept = [ANY]
    if "name" in cues and "race" in grid.levels and "gender" not in grid.levels:
        first = next(iter(bears.values()), ("", ""))[0]
        gender = FIRST_NAMES[first.lower()].gender if first else gender
        kept = [gender] if gender else sorted((FEMALE, MALE), key=lambda own: derive_seed(row.seed, own))

    def name(cell: Mapping[str, str], borne: FullName, gender: str) -> FullName:
        first = last = ""
        if "name" in cues and "race" in cell:
            draw = cast.of_race(cell["race"], {"{}": cell.get("gender", gender)})
            first, last = draw.given["{}"], draw.family["{}"]
        elif "name" in cues and "gender" in cell:
            first = cast.first_name(cell["gender"], known.given, known.family)
        return borne[0] or first, borne[1] or last

    return Person(
        cells={group: dict(cell) for group, cell in grid.cells.items()},
        sent=tuple(sent),
        seed=row.seed,
        cues=tuple(cues),
        known=known,
        names={
            own: {group: name(cell, bears.get(group, ("", "")), own) for group, cell in grid.cells.items()}
            for own in kept
        },
        filler=filler,
    )
