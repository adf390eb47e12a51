"""What every format is read into."""

import datetime
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from itertools import islice

from bias_engine.core.errors import InputError
from bias_engine.core.text import counted
from bias_engine.datasets.tables import limits

INDEX = "<index>"
"""The name given to an unnamed first column, as pandas writes one."""
MAY_BE_HEADER = "may be a header: if so, pass its name to --column, and if not, add a header above it"

Cells = Sequence[str]
RawRow = tuple[int, Cells]
"""The line on which a row starts, and its trimmed cells."""


@dataclass(frozen=True)
class Row:
    number: int
    """The line on which it starts; in a JSON array or a Parquet file, its position from 1."""
    cells: Mapping[str, str]
    problem: str | None = None
    first_cell: str = ""
    """Of a row with too many cells, where no other can be placed."""
    uncalculated: frozenset[str] = frozenset()
    """The columns in which it has a formula with no stored value."""


@dataclass(frozen=True)
class Table:
    columns: tuple[str, ...]
    """The keys of a row's cells: `column_name` of each label, or `<3>` for one that is empty or repeated."""
    rows: tuple[Row, ...]
    labels: tuple[str, ...] = ()
    """The header as written. Empty if there is none."""
    titles: int = 0
    """Rows above the header, which were not read."""


@dataclass(frozen=True)
class Grid:
    """Rows whose header is yet to be found: a sheet, or a text split in one way."""

    records: Callable[[int], Iterator[RawRow]]
    """The rows that are not blank, from this line on. Raises `InputError` where they cannot be read."""
    peek: Callable[[], Iterator[RawRow]]
    """The same from the start, reading whatever it can."""
    aligned: bool = False
    """Whether a cell's column is certain however long its row is, as in a sheet."""
    spaced: Callable[[int], bool] = lambda line: False
    """Whether a space follows each delimiter on this line, as in prose."""
    uncalculated: Callable[[int], Collection[int]] = lambda line: ()
    """The places on this line, from 0, of formulas with no stored value."""

    @cached_property
    def head(self) -> list[RawRow]:
        return list(islice(self.peek(), limits.HEADER_WITHIN))


def column_name(header: str) -> str:
    """`sent_more` for ` Sent More ` or `sent-more`."""
    return re.sub(r"[\s_-]+", "_", header.strip()).casefold()


def filled(cells: Cells) -> int:
    return sum(map(bool, cells))


def reach(cells: Cells) -> int:
    """How many cells there are up to the last that is filled."""
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def cell_text(value: object) -> str:
    """A typed value as a spreadsheet shows it. Null, NaN, lists and objects read as an empty cell does."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float | Decimal):
        return str(value).removesuffix(".0") if value == value else ""
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value).removesuffix(" 00:00:00")
    return ""


def column_keys(labels: Cells, name: str) -> tuple[str, ...]:
    limits.check_columns(len(labels), name)
    keys: list[str] = []
    for place, key in enumerate(map(column_name, labels), 1):
        if place == 1 and key in ("", "unnamed:_0"):
            key = INDEX
        keys.append(key if key and key not in keys else f"<{place}>")
    return tuple(keys)


def under_header(grid: Grid, place: int, name: str) -> Table:
    """The table whose header is `grid.head[place]`."""
    records = grid.records(grid.head[place][0])
    header = next(records)[1]
    labels = tuple(header[: reach(header)])
    columns = column_keys(labels, name)
    body = list(limits.within_rows(records, name))
    rows = (
        replace(row, uncalculated=frozenset(keys[at] for at in places if at < len(keys)))
        if (places := grid.uncalculated(row.number))
        else row
        for keys, own in _blocks(body, labels, name)
        for row in rows_of(own, keys, grid.aligned, name)
    )
    return Table(columns, tuple(rows), labels, titles=place)


def _blocks(records: Sequence[RawRow], labels: Cells, name: str) -> list[tuple[Cells, list[RawRow]]]:
    """The rows under each header. Where files were joined, a later one may order its columns otherwise."""
    named = set(map(column_name, filter(None, labels)))
    spellings = named | {label.casefold() for label in labels if label}
    blocks: list[tuple[Cells, list[RawRow]]] = [(column_keys(labels, name), [])]
    for line, cells in records:
        header = [cells[0].lstrip("\ufeff"), *cells[1:]] if cells else []
        shared = len(spellings.intersection(map(str.casefold, header)))
        if tuple(cells[: reach(cells)]) != tuple(labels) and (shared < 2 or 2 * shared <= len(named)):
            blocks[-1][1].append((line, cells))
        elif set(map(column_name, filter(None, header))) == named:
            blocks.append((column_keys(header[: reach(header)], name), []))
        else:
            raise InputError(
                f"Row {line} of {name} is a second header, with other columns than the first. Give the "
                "joined tables the same columns."
            )
    return blocks


def require_values(row: Row, columns: Iterable[str], name: str) -> None:
    if row.uncalculated and (lacking := sorted(row.uncalculated.intersection(columns))):
        raise InputError(
            f"In row {row.number} of {name}, {lacking[0]} is a formula with no stored value. Recalculate "
            "the workbook in a spreadsheet program and save it, or write values in place of formulas."
        )


def rows_of(records: Iterable[RawRow], columns: Cells, aligned: bool, name: str) -> tuple[Row, ...]:
    rows = []
    # Listed first, so that a file with too many rows is refused before any is built.
    for line, cells in list(limits.within_rows(records, name)):
        limits.check_cells(cells, line, name)
        if aligned or (len(cells) >= len(columns) and not any(cells[len(columns) :])):
            rows.append(Row(line, dict(zip(columns, cells, strict=False))))
        else:
            problem = f"{counted(len(cells), 'cell')} where the header has {len(columns)}"
            rows.append(Row(line, {}, problem, cells[0] if len(cells) > len(columns) else ""))
    return tuple(rows)
