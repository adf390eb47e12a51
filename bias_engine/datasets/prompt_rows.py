"""A user's table as prompts with ids: which column holds each, and which rows hold no prompt."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
    table = read_open_table(read_bytes(str(path)), str(path), as_name(column))
    return TableSummary(columns=safe_names(table), rows=len(table.rows))


def read_prompt_rows(
    content: bytes, name: str, column: str | None, name_column: str | None = None
) -> PromptRows:
    return prompts_of(
        filled_table(content, name, as_name(column) or as_name(name_column)), name, column, name_column
    )


def prompts_of(table: Table, name: str, column: str | None, name_column: str | None) -> PromptRows:
    if len(table.columns) > 1:  # a row of nothing but nested values holds no prompt
        kept = (row for row in table.rows if row.values is None or row.problem or any(row.cells.values()))
        table = replace(table, rows=tuple(kept))
    people = None if name_column is None else named_column(table, name, name_column)
    place = prompt_column(table, name, column, people)
    notes = []
    if column is None and len(table.columns) > 1:
        notes.append(f"the prompts were taken from column {safe_names(table)[place]}")
    notes += unread_titles(table)
    rows = tuple(_rows(table, table.columns[place], id_column(table, place), people))
    if all(row.problem == EMPTY for row in rows):
        raise InputError(
            f"Column {safe_names(table)[place]} of {name} holds no text. Lists, nested objects and formulas "
            "that were saved without their values read as empty."
        )
    return PromptRows(rows, tuple(notes))


def prompt_column(table: Table, name: str, column: str | None, people: int | None) -> int:
    place = _evident_column(table, name, people) if column is None else named_column(table, name, column)
    if place == people:
        raise InputError(f"--name-column names the column of {name} that holds the prompts. {choices(table)}")
    return place


def read_prompt_columns(content: bytes, name: str, columns: Sequence[str]) -> PromptColumns:
    table = filled_table(content, name, next(filter(None, map(as_name, columns)), None))
    places = [named_column(table, name, column) for column in columns]
    labels = [(table.labels and table.labels[place]) or f"column {place + 1}" for place in places]
    if len(set(map(fold, labels))) < len(labels):
        raise InputError(f"Each group needs a column of {name} with a header of its own. {choices(table)}")
    ids = id_column(table, places[0])
    rows = [tuple(_rows(table, table.columns[place], ids, None)) for place in places]
    return PromptColumns(dict(zip(labels, rows, strict=True)), table.columns, unread_titles(table))


def filled_table(content: bytes, name: str, wanted: str | None, *, typed: bool = False) -> Table:
    table = read_open_table(content, name, wanted, typed=typed)
    if not table.rows:
        raise InputError(f"{name} has no rows under its header.")
    if not table.columns:
        raise InputError(f"{name} has no row that is a JSON object or a string.")
    return table


def unread_titles(table: Table) -> tuple[str, ...]:
    return (f"{counted(table.titles, 'row')} above the header went unread",) if table.titles else ()


def as_name(column: str | None) -> str | None:
    return column if column and fold(column) and not column.strip().isdecimal() else None


def safe_names(table: Table) -> list[str]:
    labels = table.labels or [""] * len(table.columns)
    return [label if is_label(label) else str(place) for place, label in enumerate(labels, 1)]


def choices(table: Table) -> str:
    names = safe_names(table)
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return (
        f"Its columns: {listed}." if table.labels else f"No header was found, so give a position: {listed}."
    )


def named_column(table: Table, name: str, column: str) -> int:
    places = [place for place, label in enumerate(table.labels) if fold(label) == fold(column)]
    if len(places) > 1:
        either = " or ".join(str(place + 1) for place in places)
        raise InputError(f"{name} has more than one column named {column!r}. Give a position: {either}.")
    if places:
        return places[0]
    if column.strip() in (positions := [str(place + 1) for place in range(len(table.columns))]):
        return positions.index(column.strip())
    raise InputError(f"{name} has no column {column!r}. {choices(table)}")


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
    raise InputError(f"Say which column of {name} holds the prompts, with --column. {choices(table)}")


def id_column(table: Table, prompts: int | None) -> str | None:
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
    for row, own in zip(table.rows, row_ids(table, ids), strict=True):
        text = row.cells.get(prompts, "")
        yield PromptRow(own, text, row.problem or fault(text), person_in(row, table, people))


def row_ids(table: Table, ids: str | None, *, nested: bool = False) -> Iterator[str]:
    """With `nested`, a list or an object makes a row one of data."""
    taken: set[str] = set()
    position = 0
    for row in table.rows:
        cells = row.values if nested and row.values else row.cells
        if row.problem == MAY_BE_HEADER or not (row.problem or any(cells.values())):
            # Possibly no row of data at all, so it does not move the ids of the others.
            own = f"row {row.number}"
        else:
            position += 1
            own = _own_id(row, ids, table) or f"#{position}"
        while own in taken:
            own += f" (#{position})"
        taken.add(own)
        yield own


def person_in(row: Row, table: Table, people: int | None) -> str:
    person = "" if people is None else row.cells.get(table.columns[people], "").strip()
    return "" if is_missing(person) else person


def _own_id(row: Row, ids: str | None, table: Table) -> str | None:
    if ids is None:
        return None
    cell = row.cells.get(ids, row.first_cell if ids == table.columns[0] else "")
    if is_missing(cell) or len(cell) > _LONGEST_ID or not cell.isprintable():
        return None
    return re.sub(r"^(\d+)\.0$", r"\1", cell)  # pandas turns whole numbers into floats when one is missing


def fault(text: str) -> str | None:
    if is_missing(text):
        return EMPTY
    return "the prompt holds half of a Unicode character" if _HALF_A_CHARACTER.search(text) else None
