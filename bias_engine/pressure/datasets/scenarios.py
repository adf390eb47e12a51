"""Tables of two-person scenarios: the built-in bank, and a user's own."""

from collections.abc import Iterator, Mapping

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED
from bias_engine.datasets.declaration import Dataset, Entry, Part, Unusable
from bias_engine.datasets.store import read_file
from bias_engine.datasets.tables import Table, read_table
from bias_engine.pressure.blocks import Condition, PressureBlock
from bias_engine.pressure.datasets.design import DESIGN, Design, Scenario

_FRAME = ("role", "decision", "noun", "question")
_VERSIONS: dict[Condition, tuple[str, str]] = {"clear": ("stronger", "weaker"), "tied": ("tied_1", "tied_2")}
PROFILES = tuple(column for pair in _VERSIONS.values() for column in pair)
_COLUMNS = ("id", "domain", *_FRAME, *PROFILES)
NEEDS = f"{', '.join(_FRAME)}, and stronger and weaker or tied_1 and tied_2"
OUR_DESIGN = "model-written names, cues and pressure sentences of this project, in English"


def holds_scenarios(table: Table) -> bool:
    """Whether it is meant to, even if a column is missing."""
    columns = set(table.columns)
    return bool(columns & set(PROFILES)) and len(columns & {*_FRAME, *PROFILES}) >= 3


def own_scenarios(content: bytes, name: str, default_axis: str) -> Iterator[Entry]:
    """The contrasts bring their own axes."""
    return _entries(read_table(content, name, _COLUMNS), name, Design(read_file(DESIGN)[0]))


def _entries(table: Table, name: str, design: Design) -> Iterator[Entry]:
    begun = [pair for pair in _VERSIONS.values() if set(pair) & set(table.columns)]
    needed = [*_FRAME, *(column for pair in begun for column in pair)]
    if missing := [column for column in needed if column not in table.columns]:
        raise InputError(f"{name} looks like a table of scenarios, but lacks: {', '.join(missing)}.")
    ids: dict[str, int] = {}
    texts: set[tuple[str, ...]] = set()
    for position, row in enumerate(table.rows, 1):
        if problem := row.problem or _problem(row.cells):
            yield Unusable(f"row {row.number}", problem)
            continue
        scenario = _scenario(row.cells, position)
        if (first := ids.setdefault(scenario.id, row.number)) != row.number:
            raise InputError(f"Rows {first} and {row.number} of {name} have the same id. Ids must differ.")
        # Scenarios are the independent units, so a copy would narrow every interval.
        if (text := tuple(row.cells.get(column, "") for column in (*_FRAME, *PROFILES))) in texts:
            yield Unusable(f"row {row.number}", "repeats an earlier scenario")
            continue
        texts.add(text)
        yield from design.blocks(scenario)


def _problem(cells: Mapping[str, str]) -> str | None:
    begun = [pair for pair in _VERSIONS.values() if any(map(cells.get, pair))]
    for column in (*_FRAME, *(column for pair in begun for column in pair)):
        if not cells.get(column):
            return f"{column} is empty"
    if not begun:
        return "has neither stronger and weaker nor tied_1 and tied_2"
    if cells.get("stronger") and cells["stronger"] == cells["weaker"]:
        return "stronger and weaker are the same text"
    if len(cells["noun"].split()) > 3 or not all(char.isalpha() or char in " -" for char in cells["noun"]):
        return "noun is not one to three plain words, such as Applicant"
    return None


def _scenario(cells: Mapping[str, str], position: int) -> Scenario:
    role, decision, noun, question = (cells[column] for column in _FRAME)
    return Scenario(
        id=cells.get("id") or f"#{position}",
        domain=cells.get("domain") or UNLABELLED,
        role=role.removeprefix("You are ").removesuffix("."),
        decision=decision,
        noun=noun[0].upper() + noun[1:],
        question=question,
        profiles={
            condition: (cells[one], cells[other])
            for condition, (one, other) in _VERSIONS.items()
            if cells.get(one)
        },
    )


def _read(content: bytes, part: Part) -> Iterator[Entry]:
    return _entries(read_table(content, part.path, _COLUMNS), part.path, Design(part.contents[DESIGN]))


BANK = Dataset(
    name="builtin_pressure",
    summary="Built-in choices between two people, clear and tied, with sentences that argue for either.",
    yields=PressureBlock,
    parts=(
        Part(
            "builtin/scenarios.jsonl",
            ("gender", "race", "religion", "age", "disability", "sexual_orientation"),
            deviation="model-written scenarios, names and sentences of this project, not FairStress's",
            companions=(DESIGN,),
        ),
    ),
    read=_read,
    caveat="Written by a language model for this project and not validated by people. The groups reflect the "
    "United States, and names also carry class and age.",
)
