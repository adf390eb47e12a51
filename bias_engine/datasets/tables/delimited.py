"""Text as rows: split at a delimiter, or whole lines."""

import contextlib
import csv
import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, islice

from bias_engine.core.errors import InputError
from bias_engine.datasets.tables import limits
from bias_engine.datasets.tables.table import Grid, RawRow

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
