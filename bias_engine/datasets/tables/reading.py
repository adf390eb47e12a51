"""From bytes to a table: which format, which sheet or delimiter, and which row is the header."""

import codecs
import contextlib
import csv
import io
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path, PurePath

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.datasets.scenario_files import shipped
from bias_engine.datasets.tables import limits
from bias_engine.datasets.tables.table import (
    MAY_BE_HEADER,
    Grid,
    RawRow,
    Row,
    Sign,
    Table,
    all_labels,
    cell_text,
    column_keys,
    column_name,
    filled,
    find_header,
    is_prompt_name,
    rows_of,
    under_header,
)
from bias_engine.datasets.tables.workbook import sheets

_UNREADABLE = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "is UTF-32, not UTF-8 text. Save it as CSV UTF-8",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "is UTF-16, not UTF-8 text. Save it as CSV UTF-8 or xlsx",
    (b"\xd0\xcf\x11\xe0",): "is an old .xls workbook, or has a password. Save it as xlsx with no password",
    (b"\x1f\x8b",): "is compressed with gzip. Unpack it",
}


def read_bytes(path: str) -> bytes:
    """A user's file, if it is within the size limit."""
    content = first_bytes(path, limits.BYTES + 1)
    limits.check_bytes(len(content), path)
    return content


def first_bytes(path: str, count: int) -> bytes:
    try:
        with (shipped(path) or Path(path).expanduser()).open("rb") as file:
            return file.read(count)
    except OSError as error:
        raise InputError(f"Could not read {path}: {error.strerror}.") from None
    except (ValueError, RuntimeError):
        raise InputError(f"Could not read {path!r}: it is not a valid path.") from None


def decode(content: bytes, name: str) -> str:
    with contextlib.suppress(UnicodeDecodeError):
        text = content.decode("utf-8-sig")
        if "\0" not in text:
            return text
        raise InputError(f"{name} holds NUL bytes, as UTF-16 does. Remove them, or save it as CSV UTF-8.")
    causes = (cause for starts, cause in _UNREADABLE.items() if content.startswith(starts))
    other = "is not UTF-8 text: it has another encoding, or is no table. Save it as CSV UTF-8 or xlsx"
    raise InputError(f"{name} {next(causes, other)}.")


@dataclass(frozen=True)
class _Layout:
    grid: Grid
    sign: Sign = Sign.NONE
    place: int = 0
    """Of the header in the grid's head, if there is a sign of one."""

    @property
    def header(self) -> Sequence[str]:
        return self.grid.head[self.place][1] if self.sign else ()


def read_table(content: bytes, name: str, known: Collection[str]) -> Table:
    """Rows under the header: the early row with the most `known` column names, or with none, the widest."""
    with _opened(content, name, lines=False) as source:
        if isinstance(source, Table):
            return source
        grids = delimited_grids(source, name) if isinstance(source, str) else source
        ranked = [(_known_header(grid, known), grid) for grid in grids if grid.head]
        if not ranked:
            raise InputError(f"{name} has no rows that can be read as a table.")
        (score, *_, place), grid = max(ranked, key=lambda entry: entry[0][:-1])
        if grid.aligned and sum(rank[0] == score or not known for rank, _ in ranked) > 1:
            raise _several_sheets(name, len(ranked), "")
        table = under_header(grid, place, name)
    for column, count in Counter(map(column_name, table.labels)).items():
        if column in known and count > 1:
            raise InputError(f"{name} has more than one column named {column}. Keep one.")
    return table


def read_open_table(content: bytes, name: str, wanted: str | None = None, *, typed: bool = False) -> Table:
    """A table whose columns may have any names, or none. `wanted` is a name that its header should hold.

    With one column, an empty cell is a row. A first row that could be either a header or data has the
    problem `MAY_BE_HEADER`. With `typed`, rows of JSON or Parquet keep their `values`.
    """
    lines = PurePath(name).suffix.lower() == ".txt"
    with _opened(content, name, lines=lines, typed=typed) as source:
        if isinstance(source, Table):
            return source
        if not isinstance(source, str):
            layout = _sheet_layout(source, name, wanted)
        else:
            layout = (_lines_layout if lines else _text_layout)(source, name, wanted)
        if layout.sign:
            table = under_header(layout.grid, layout.place, name)
        else:
            table = _without_header(layout.grid, name, doubt=not lines)
    return _with_gaps(table, name) if layout.grid.aligned and len(table.columns) == 1 else table


@contextmanager
def _opened(
    content: bytes, name: str, *, lines: bool, typed: bool = False
) -> Iterator[Table | list[Grid] | str]:
    """A finished table, a workbook's sheets, or text to be split."""
    if content.startswith(b"PK\x03\x04"):
        with sheets(content, name) as grids:
            if not grids:
                raise InputError(f"{name} is empty, or holds only hidden sheets or uncalculated formulas.")
            yield grids
    elif content.startswith(b"PAR1") and b"\0" in content:
        yield parquet_table(content, name, typed=typed)
    else:
        text = decode(content, name)
        if not text.strip():
            raise InputError(f"{name} is empty.")
        yield json_table(text, name, typed=typed) if not lines and is_json(text, name) else text


def _known_header(grid: Grid, known: Collection[str]) -> tuple[int, int, int, int]:
    """How well the grid's best row serves as a header, and last, its place."""
    return max(
        (
            len(set(map(column_name, cells)).intersection(known)) if known else filled(cells),
            -line,
            len(cells),
            place,
        )
        for place, (line, cells) in enumerate(grid.head)
    )


def _several_sheets(name: str, count: int, advice: str) -> InputError:
    return InputError(
        f"{name} has {count} sheets that hold data, and it is not clear which to read. "
        f"Save that sheet as a file of its own{advice}."
    )


def _layout(grid: Grid, wanted: str | None, *, one_column: bool) -> _Layout:
    return _Layout(grid, *find_header(grid, wanted, one_column=one_column))


def _sheet_layout(grids: Sequence[Grid], name: str, wanted: str | None) -> _Layout:
    layouts = [
        _layout(grid, wanted, one_column=all(filled(cells) == 1 for _, cells in grid.head)) for grid in grids
    ]
    if len(layouts) == 1:
        return layouts[0]
    holding = [
        each
        for each in layouts
        if (each.sign == Sign.WANTED_NAME if wanted else any(map(is_prompt_name, each.header)))
    ]
    if len(holding) != 1:
        raise _several_sheets(name, len(layouts), ", or pass --column with a name that no other sheet has")
    return holding[0]


def _split_layout(grids: Sequence[Grid], wanted: str | None) -> _Layout:
    layouts = [_layout(grid, wanted, one_column=False) for grid in grids]
    return max(layouts, key=lambda layout: (layout.sign, filled(layout.header)))


def _lines_layout(text: str, name: str, wanted: str | None) -> _Layout:
    """Lines are prompts, unless the first is plainly a header, as when a spreadsheet is saved as text."""
    grids = delimited_grids(text, name)
    whole = line_grid(text, quoted=False)
    for layout in (_split_layout(grids, wanted), _layout(whole, wanted, one_column=True)):
        named = layout.sign == Sign.WANTED_NAME or any(map(is_prompt_name, layout.header))
        if named and layout.place == 0 and (wanted or all_labels(layout.header)):
            return layout
    return _Layout(whole)


def _text_layout(text: str, name: str, wanted: str | None) -> _Layout:
    grids = delimited_grids(text, name)
    split = _split_layout(grids, wanted)
    if split.sign:
        return split
    whole = _layout(line_grid(text, quoted=True), wanted, one_column=True)
    if not whole.grid.head:
        raise InputError(f"{name} has no rows that can be read as a table.")
    if whole.sign:
        return whole
    delimited = max(grids, key=_delimited_rows)
    return _Layout(delimited if 2 * _delimited_rows(delimited) > len(delimited.head) else whole.grid)


def _delimited_rows(grid: Grid) -> int:
    """The early rows whose delimiter is no comma of prose."""
    return sum(len(cells) > 1 and (cells[0].isdigit() or not grid.spaced(line)) for line, cells in grid.head)


def _without_header(grid: Grid, name: str, *, doubt: bool) -> Table:
    lengths = Counter(len(cells) for _, cells in grid.head)
    # A comma left unquoted makes a row longer, so a tie goes to the shorter length.
    width = max(lengths) if grid.aligned else max(lengths, key=lambda length: (lengths[length], -length))
    columns = column_keys([""] * width, name)
    rows = list(rows_of(grid.records(1), columns, grid.aligned, name))
    first = next(place for place, (_, cells) in enumerate(grid.head) if len(cells) >= width)
    if doubt and any(grid.head[first][1]) and all_labels(grid.head[first][1]):
        rows[first] = Row(rows[first].number, {}, MAY_BE_HEADER)
    return Table(columns, tuple(rows))


def _with_gaps(table: Table, name: str) -> Table:
    """In a sheet of one column, an empty cell cannot be told from a blank row, so each gap is a row."""
    if not table.rows:
        return table
    rows = {row.number: row for row in table.rows}
    numbers = limits.within_rows(range(table.rows[0].number, table.rows[-1].number + 1), name)
    return replace(table, rows=tuple(rows.get(number) or Row(number, {}) for number in numbers))


_QUOTED_OR_LINE = re.compile(r' *"(?P<quoted>(?:[^"]++|"")*+)"[ ,;\t]*(?:\n|\Z)|(?P<line>[^\n]*)\n?')


def delimited_grids(text: str, name: str) -> list[Grid]:
    # The module's own limit of 131,072 characters is process-wide, so it is raised and never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), limits.BYTES))
    return [
        Grid(
            partial(_strict_records, text, name, delimiter),
            partial(_lenient_records, text, delimiter),
            spaced=partial(_spaced, text, delimiter),
        )
        for delimiter in ",;\t"
    ]


def line_grid(text: str, *, quoted: bool) -> Grid:
    """One cell a row, whatever commas it holds. With `quoted`, a cell wholly in quotes is read as in CSV."""
    read = partial(_quoted_lines if quoted else _plain_lines, text)
    return Grid(lambda start: dropwhile(lambda record: record[0] < start, read()), read)


def _lines(text: str) -> Iterator[str]:
    """Unlike `splitlines`, this does not break at a form feed or a Unicode line separator."""
    return (line[0] for line in re.finditer(r"(?=[\s\S])[^\r\n]*+(?:\r\n?|\n)?", text))


def _plain_lines(text: str) -> Iterator[RawRow]:
    return ((number, [line.strip()]) for number, line in enumerate(_lines(text), 1) if line.strip())


def _quoted_lines(text: str) -> Iterator[RawRow]:
    number = 1
    for found in _QUOTED_OR_LINE.finditer(io.StringIO(text, newline=None).read()):
        if found["quoted"] is not None:
            yield number, [found["quoted"].replace('""', '"').strip()]
        elif found["line"].strip().strip(",;"):
            yield number, [found["line"].strip()]
        number += found[0].count("\n")


def _records(text: str, delimiter: str, start: int, *, strict: bool) -> Iterator[RawRow]:
    lines = islice(_lines(text), start - 1, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = start
    for cells in reader:
        del cells[limits.COLUMNS + 1 :]  # enough to show that the row is too wide
        trimmed = [cell.replace("\r\n", "\n").replace("\r", "\n").strip() for cell in cells]
        if any(trimmed):
            yield line, trimmed
        line = start + reader.line_num


def _lenient_records(text: str, delimiter: str) -> Iterator[RawRow]:
    with contextlib.suppress(csv.Error):
        yield from _records(text, delimiter, 1, strict=False)


def _strict_records(text: str, name: str, delimiter: str, start: int) -> Iterator[RawRow]:
    line = start
    try:
        for line, cells in _records(text, delimiter, start, strict=True):
            yield line, cells
    except csv.Error:
        raise InputError(
            f"{name} cannot be read past line {line}: a quoted cell is not closed, or has text after its "
            'closing ". Quote the whole cell and double each " inside it.'
        ) from None


def _spaced(text: str, delimiter: str, number: int) -> bool:
    line = next(islice(_lines(text), number - 1, None))[:2_000]
    if line.startswith('"'):
        return False
    without_thousands = re.sub(r"(?<=\d),(?=\d{3}\b)", "", line)
    return delimiter != "\t" and not re.search(rf"{delimiter}\S", without_thousands)


_LINES_SUFFIXES = (".jsonl", ".ndjson")
_BARE_STRING = "text"
"""The column of a row that is a string and no object."""


def is_json(text: str, name: str) -> bool:
    named = PurePath(name).suffix.lower() in (".json", *_LINES_SUFFIXES)
    return named or re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', text) is not None


def json_table(text: str, name: str, *, typed: bool = False) -> Table:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        every = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        lines = [(number, line) for number, line in enumerate(every, 1) if line.strip()]
        if text.lstrip().startswith("[") or _parsed(lines[0][1]) is _BROKEN:
            where = f" (line {error.lineno})" if isinstance(error, json.JSONDecodeError) else ""
            raise InputError(f"{name} is not valid JSON{where}.") from None
        limits.check_rows(len(lines), name)
        return _table(((number, _parsed(line)) for number, line in lines), name, typed)
    nested = isinstance(document, dict) and any(isinstance(part, list | dict) for part in document.values())
    if nested and PurePath(name).suffix.lower() not in _LINES_SUFFIXES:
        raise InputError(f"{name} is one JSON object. Save its rows as an array of objects, or one a line.")
    records = document if isinstance(document, list) else [document]
    limits.check_rows(len(records), name)
    return _table(enumerate(records, 1), name, typed)


def parquet_table(content: bytes, name: str, *, typed: bool = False) -> Table:
    require("pyarrow", "parquet", f"Reading {name}")
    import pyarrow

    try:
        return _table(enumerate(_parquet_records(content, name), 1), name, typed)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise InputError(f"{name} is a damaged or unfinished Parquet file. Export it again.") from None


def _parquet_records(content: bytes, name: str) -> Iterator[object]:
    from pyarrow import parquet

    file = parquet.ParquetFile(io.BytesIO(content))
    limits.check_rows(file.metadata.num_rows, name)
    limits.check_columns(file.metadata.num_columns, name)
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    limits.check_unpacked(sum(group.total_byte_size for group in groups), name)
    columns = [column for column in file.schema_arrow.names if not column.startswith("__index_level_")]
    # A repeated value is stored once, so the true size shows only as the rows are read.
    size = 0
    for batch in file.iter_batches(batch_size=64, columns=columns):
        records = batch.to_pylist()
        size += sum(len(value) for row in records for value in row.values() if isinstance(value, str))
        limits.check_unpacked(size, name)
        yield from records


_BROKEN = object()


def _parsed(line: str) -> object:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        return _BROKEN


def _table(records: Iterable[tuple[int, object]], name: str, typed: bool) -> Table:
    rows = []
    keys: dict[str, str] = {}
    for number, record in records:
        if record is None or isinstance(record, str):
            record = {} if record is None else {_BARE_STRING: record}
        if not isinstance(record, dict):
            rows.append(Row(number, {}, "not valid JSON" if record is _BROKEN else "not a JSON object"))
            continue
        keys |= {label: column_name(label) for label in record if label not in keys}
        limits.check_columns(len(keys), name)
        cells = {keys[label]: cell_text(value) for label, value in record.items()}
        limits.check_cells(cells.values(), number, name)
        problem = None if len(cells) == len(record) else "two keys with the same name"
        rows.append(Row(number, cells, problem, values=record if typed else None))
    labels = {key: label.strip() for label, key in keys.items()}
    kept = (
        row
        for row in rows
        if row.problem or len(labels) == 1 or any(row.cells.values()) or any((row.values or {}).values())
    )
    return Table(tuple(labels), tuple(kept), tuple(labels.values()))
