"""How much is read. docs/reference/tables.md states these."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from bias_engine.core.errors import InputError

T = TypeVar("T")

BYTES = 50_000_000
UNPACKED_BYTES = 250_000_000
ROWS = 500_000
COLUMNS = 2_000
CELL_CHARACTERS = 1_000_000
HEADER_WITHIN = 50
"""Rows that are searched for the header."""


def _refuse(name: str, limit: str) -> InputError:
    return InputError(f"{name} is over the limit of {limit}. Split it or cut it down.")


def check_bytes(size: int, name: str) -> None:
    if size > BYTES:
        raise _refuse(name, f"{BYTES // 1_000_000} MB")


def check_unpacked(size: int, name: str) -> None:
    if size > UNPACKED_BYTES:
        raise _refuse(name, f"{UNPACKED_BYTES // 1_000_000} MB when unpacked")


def check_rows(count: int, name: str) -> None:
    if count > ROWS:
        raise _refuse(name, f"{ROWS:,} rows")


def check_columns(count: int, name: str) -> None:
    if count > COLUMNS:
        raise _refuse(name, f"{COLUMNS:,} columns")


def check_cells(cells: Iterable[str], row: int, name: str) -> None:
    if max(map(len, cells), default=0) > CELL_CHARACTERS:
        raise _refuse(f"Row {row} of {name}", f"{CELL_CHARACTERS:,} characters in a cell")


def within_rows(rows: Iterable[T], name: str) -> Iterator[T]:
    for count, row in enumerate(rows, 1):
        check_rows(count, name)
        yield row
