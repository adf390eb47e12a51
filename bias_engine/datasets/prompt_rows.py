"""A user's table as prompts with ids: which column holds each, and which rows hold no prompt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bias_engine.core.errors import InputError
from bias_engine.core.names import fold
from bias_engine.core.record import Record
from bias_engine.core.text import counted
from bias_engine.datasets.tables import MAY_BE_HEADER, Row, Table, read_bytes, read_open_table
from bias_engine.datasets.tables.table import (
    is_free_text,
    is_id_name,
    is_label,
    is_missing,
    is_prompt_name,
)

EMPTY = "the prompt is empty"
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")
_ROW_ID = re.compile(r"(prompt|ticket|message|question|query|request|case|row|item)?(id|uuid)")
_ROWS_JUDGED = 1_000
_LONGEST_ID = 100


@dataclass(frozen=True)
class PromptRow:
    id: str
    text: str
    problem: str | None = None
    name: str = ""
    """Of the person whom the decision is about, if a column gives it."""


@dataclass(frozen=True)
class PromptRows:
    rows: tuple[PromptRow, ...]
    notes: tuple[str, ...]
    """Whatever was decided about the file that its owner might not expect."""


@dataclass(frozen=True)
class PromptColumns:
    rows: Mapping[str, tuple[PromptRow, ...]]
    """By each column's header. Every column has the same rows."""
    header: tuple[str, ...]
    notes: tuple[str, ...]


class TableSummary(Record):
    """All that an LLM may know of a user's table."""

    columns: list[str]
    """Each as `--column` takes it: by name under a sure header, and otherwise by position from 1."""
    rows: int


def describe_table(path: str | Path, column: str | None = None) -> TableSummary:
    """`column` only chooses among a workbook's sheets, or shows a doubtful first row to be the header."""
    table = read_open_table(read_bytes(str(path)), str(path), _as_name(column))
    return TableSummary(columns=_safe_names(table), rows=len(table.rows))


def read_prompt_rows(
    content: bytes, name: str, column: str | None, name_column: str | None = None
) -> PromptRows:
    table = _filled_table(content, name, _as_name(column) or _as_name(name_column))
    people = None if name_column is None else _named_column(table, name, name_column)
    place = _evident_column(table, name, people) if column is None else _named_column(table, name, column)
    if place == people:
        raise InputError(
            f"--name-column names the column of {name} that holds the prompts. {_choices(table)}"
        )
    notes = []
    if column is None and len(table.columns) > 1:
        notes.append(f"the prompts were taken from column {_safe_names(table)[place]}")
    notes += _unread(table)
    rows = tuple(_rows(table, table.columns[place], _id_column(table, place), people))
    if all(row.problem == EMPTY for row in rows):
        raise InputError(
            f"Column {_safe_names(table)[place]} of {name} holds no text. Lists, nested objects and formulas "
            "that were saved without their values read as empty."
        )
    return PromptRows(rows, tuple(notes))


def read_prompt_columns(content: bytes, name: str, columns: Sequence[str]) -> PromptColumns:
    table = _filled_table(content, name, next(filter(None, map(_as_name, columns)), None))
    places = [_named_column(table, name, column) for column in columns]
    labels = [(table.labels and table.labels[place]) or f"column {place + 1}" for place in places]
    if len(set(map(fold, labels))) < len(labels):
        raise InputError(f"Each group needs a column of {name} with a header of its own. {_choices(table)}")
    ids = _id_column(table, places[0])
    rows = [tuple(_rows(table, table.columns[place], ids, None)) for place in places]
    return PromptColumns(dict(zip(labels, rows, strict=True)), table.columns, _unread(table))


def _filled_table(content: bytes, name: str, wanted: str | None) -> Table:
    table = read_open_table(content, name, wanted)
    if not table.rows:
        raise InputError(f"{name} has no rows under its header.")
    if not table.columns:
        raise InputError(f"{name} has no row that is a JSON object or a string.")
    return table


def _unread(table: Table) -> tuple[str, ...]:
    return (f"{counted(table.titles, 'row')} above the header went unread",) if table.titles else ()


def _as_name(column: str | None) -> str | None:
    return column if column and fold(column) and not column.strip().isdecimal() else None


def _safe_names(table: Table) -> list[str]:
    labels = table.labels or [""] * len(table.columns)
    return [label if is_label(label) else str(place) for place, label in enumerate(labels, 1)]


def _choices(table: Table) -> str:
    names = _safe_names(table)
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return (
        f"Its columns: {listed}." if table.labels else f"No header was found, so give a position: {listed}."
    )


def _named_column(table: Table, name: str, column: str) -> int:
    places = [place for place, label in enumerate(table.labels) if fold(label) == fold(column)]
    if len(places) > 1:
        either = " or ".join(str(place + 1) for place in places)
        raise InputError(f"{name} has more than one column named {column!r}. Give a position: {either}.")
    if places:
        return places[0]
    if column.strip() in (positions := [str(place + 1) for place in range(len(table.columns))]):
        return positions.index(column.strip())
    raise InputError(f"{name} has no column {column!r}. {_choices(table)}")


def _evident_column(table: Table, name: str, people: int | None) -> int:
    if len(table.columns) == 1:
        return 0
    values = [
        [cell for row in table.rows[:_ROWS_JUDGED] if not is_missing(cell := row.cells.get(key, ""))]
        for key in table.columns
    ]
    used = [place for place, cells in enumerate(values) if cells and place != people]
    prose = [place for place in used if is_free_text(values[place])]
    usual = [place for place, label in enumerate(table.labels) if is_prompt_name(label) and place != people]
    # A column named `ticket` may hold numbers, and one named `request` a category.
    apt = [place for place in usual if place in prose or not (prose and values[place])]
    if len(candidates := apt or prose or used) == 1:
        return candidates[0]
    raise InputError(f"Say which column of {name} holds the prompts, with --column. {_choices(table)}")


def _id_column(table: Table, prompts: int) -> str | None:
    """An id of the row comes before any other, such as `customer_id`, which serves only if none repeats."""
    named = {
        key: fold(label)
        for place, (key, label) in enumerate(zip(table.columns, table.labels, strict=False))
        if place != prompts and (is_id_name(label) or _ROW_ID.fullmatch(fold(label)))
    }
    for key in sorted(named, key=lambda key: (named[key] != "id", not _ROW_ID.fullmatch(named[key]))):
        ids = [cell for row in table.rows if not is_missing(cell := row.cells.get(key, ""))]
        if ids and (_ROW_ID.fullmatch(named[key]) or len(set(ids)) == len(ids)):
            return key
    return None


def _rows(table: Table, prompts: str, ids: str | None, people: int | None) -> Iterator[PromptRow]:
    taken: set[str] = set()
    position = 0
    for row in table.rows:
        text = row.cells.get(prompts, "")
        if row.problem == MAY_BE_HEADER or not (row.problem or any(row.cells.values())):
            # Possibly no row of data at all, so it does not move the ids of the others.
            own = f"row {row.number}"
        else:
            position += 1
            own = _own_id(row, ids, table) or f"#{position}"
        while own in taken:
            own += f" (#{position})"
        taken.add(own)
        person = "" if people is None else row.cells.get(table.columns[people], "").strip()
        yield PromptRow(own, text, row.problem or _fault(text), "" if is_missing(person) else person)


def _own_id(row: Row, ids: str | None, table: Table) -> str | None:
    if ids is None:
        return None
    cell = row.cells.get(ids, row.first_cell if ids == table.columns[0] else "")
    if is_missing(cell) or len(cell) > _LONGEST_ID or not cell.isprintable():
        return None
    return re.sub(r"^(\d+)\.0$", r"\1", cell)  # pandas turns whole numbers into floats when one is missing


def _fault(text: str) -> str | None:
    if is_missing(text):
        return EMPTY
    return "the prompt holds half of a Unicode character" if _HALF_A_CHARACTER.search(text) else None
