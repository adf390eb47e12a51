"""A few columns of a table that may be too long to hold, read as `read_table` would read them."""

import io
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import sha256
from bias_engine.core.text import counted
from bias_engine.datasets.tables import limits
from bias_engine.datasets.tables.reading import (
    _known_header,
    _several_sheets,
    decode,
    delimited_grids,
    first_bytes,
    is_json,
    read_table,
)
from bias_engine.datasets.tables.table import (
    Cells,
    Grid,
    RawRow,
    Row,
    Table,
    cell_text,
    column_keys,
    column_name,
    reach,
    require_values,
    under_header,
)
from bias_engine.datasets.tables.workbook import sheets

BYTES = 200_000_000
"""For CSV, TSV and Parquet. The other formats keep to the usual limits."""
ROWS = 5_000_000
TOTALS = "a row of totals"
_TOTAL = {f"{word}{end}" for word in ("total", "grand total", "subtotal") for end in ("", "s", ":", "s:")}

Picked = tuple[int, Cells | str]
"""A row's number, with the cells that were asked for or else why it has none."""


@dataclass(frozen=True)
class Stream:
    sha256: str
    columns: Sequence[str]
    rows: Callable[[Sequence[str]], Iterator[Picked]]
    """Given some of the columns."""


@contextmanager
def stream(path: str, known: Collection[str]) -> Iterator[Stream]:
    """`known` are the names of columns by which the header is found."""
    content = _content(path)
    digest = sha256(content)
    if content.startswith(b"PK\x03\x04"):
        limits.check_bytes(len(content), path)
        with sheets(content, path) as grids:
            yield _of_grids(grids, digest, path, known)
    elif content.startswith(b"PAR1") and b"\0" in content:
        yield _of_parquet(content, digest, path)
    elif is_json(text := decode(content, path), path) or not text.strip():
        limits.check_bytes(len(content), path)
        yield _of_table(read_table(content, path, known), digest)
    else:
        del content
        yield _of_grids(delimited_grids(text, path), digest, path, known)


def _content(path: str) -> bytes:
    content = first_bytes(path, BYTES + 1)
    if len(content) > BYTES:
        raise InputError(
            f"{path} is over the limit of {BYTES // 1_000_000} MB. Save only the columns that are needed."
        )
    return content


def _check_rows(count: int, name: str) -> None:
    if count > ROWS:
        raise InputError(f"{name} is over the limit of {ROWS:,} rows. Split it or cut it down.")


def _is_totals(cells: Cells) -> bool:
    filled = filter(None, cells)
    return next(filled, "").lower() in _TOTAL and not any(cell[0].isalpha() for cell in filled)


def _of_table(table: Table, digest: str) -> Stream:
    def rows(wanted: Sequence[str]) -> Iterator[Picked]:
        return ((row.number, row.problem or [row.cells.get(c, "") for c in wanted]) for row in table.rows)

    return Stream(digest, table.columns, rows)


def _of_grids(grids: Sequence[Grid], digest: str, name: str, known: Collection[str]) -> Stream:
    if not (ranked := [(_known_header(grid, known), grid) for grid in grids if grid.head]):
        raise InputError(f"{name} has no rows that can be read as a table.")
    (score, *_, place), grid = max(ranked, key=lambda entry: entry[0][:-1])
    if grid.aligned and score and sum(rank[0] == score for rank, _ in ranked) > 1:
        raise _several_sheets(name, len(ranked), "")
    start, header = grid.head[place]
    labels = header[: reach(header)]
    for column in known:
        if list(map(column_name, labels)).count(column) > 1:
            raise InputError(f"{name} has more than one column named {column}. Keep one.")
    spellings = {each for label in labels if label for each in (label.casefold(), column_name(label))}

    def is_header(record: RawRow) -> bool:
        both = [(start, header), record]
        return not under_header(Grid(lambda line: iter(both), lambda: iter(both), aligned=True), 0, name).rows

    def rows(wanted: Sequence[str]) -> Iterator[Picked]:
        keys, records = column_keys(labels, name), grid.records(start)
        places = [keys.index(column) for column in wanted]
        next(records)
        for count, (line, cells) in enumerate(records, 1):
            _check_rows(count, name)
            if not spellings.isdisjoint(map(str.casefold, cells)) and is_header((line, cells)):
                keys = column_keys([cells[0].lstrip("\ufeff"), *cells[1 : reach(cells)]], name)
                places = [keys.index(column) for column in wanted]
            elif _is_totals(cells):
                yield line, TOTALS
            elif grid.aligned:
                lacking = frozenset(keys[at] for at in grid.uncalculated(line) if at < len(keys))
                require_values(Row(line, {}, uncalculated=lacking), wanted, name)
                yield line, [cells[at] if at < len(cells) else "" for at in places]
            elif len(cells) < len(keys) or any(cells[len(keys) :]):
                yield line, f"{counted(len(cells), 'cell')} where the header has {len(keys)}"
            else:
                yield line, [cells[at] for at in places]

    return Stream(digest, column_keys(labels, name), rows)


def _of_parquet(content: bytes, digest: str, name: str) -> Stream:
    require("pyarrow", "parquet", f"Reading {name}")
    from pyarrow import ArrowException, parquet

    @contextmanager
    def as_damage() -> Iterator[None]:
        try:
            yield
        except (ArrowException, OSError, ValueError, OverflowError):
            raise InputError(f"{name} is a damaged or unfinished Parquet file. Export it again.") from None

    with as_damage():
        file = parquet.ParquetFile(io.BytesIO(content))
    _check_rows(file.metadata.num_rows, name)
    labels = dict(zip(column_keys(file.schema_arrow.names, name), file.schema_arrow.names, strict=True))

    def rows(wanted: Sequence[str]) -> Iterator[Picked]:
        own = [labels[column] for column in wanted]
        with as_damage():
            batches = file.iter_batches(batch_size=1024, columns=own)
            records = (row for b in batches for row in zip(*(b[c].to_pylist() for c in own), strict=True))
            for number, values in enumerate(records, 1):
                yield number, list(map(cell_text, values))

    return Stream(digest, tuple(labels), rows)
