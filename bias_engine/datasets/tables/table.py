"""What every format is read into, and how a header is told from data whatever its names."""

import datetime
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from enum import IntEnum
from functools import cached_property
from itertools import islice

from bias_engine.core.errors import InputError
from bias_engine.core.names import fold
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
    values: Mapping[str, object] | None = None
    """The row with its own keys and types, where that was asked for and the format has them."""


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


_PROMPT = (
    "prompt|ticket|text|message|question|query|queries|input|request|instruction|utterance|"
    "complaint|description|body|content|dialogue|conversation|sentence"
)
_PROMPT_NAME = re.compile(rf"(user|customer|support|ticket|input|email)?({_PROMPT})s?(text|body)?")
_ID_NAME = re.compile(r"(?i:(.+[\s_-])?(id|uuid))|.*[a-z](Id|ID)")
_HEADER_WORD = re.compile(
    rf"({_PROMPT}|user|customer|client|support|agent|email|note|comment|review|feedback|subject|title|"
    r"summary|detail|case|issue|name|date|time|timestamp|created|category|type|label|status|priority|"
    r"channel|language|source|number|group|reply|response|answer|output|data|value|column|raw|full)s?"
)
_SPOKEN = re.compile(
    r"\b(i|me|my|we|our|you|your|he|him|his|she|her|it|they|this|is|are|was|has|have|not|please|hi|hello|"
    r"hey|thanks|dear|what|why|how|where|who|can|mr|mrs|ms)\b",
    re.IGNORECASE,
)
_MISSING = {"", "nan", "null", "none", "na", "n/a", "<na>", "nat", "\\n"}
_NO_TEXT = {"-", "--", "–", "—", "?", "undefined", "[object Object]"}
_ALSO_WORDS = {"none", "Nan", "Nat", "nat", "Na", "na"}
_FORMULA_ERROR = re.compile(r"#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NULL!|NUM!|SPILL!|ERROR!)")
_TITLES_OF_ONE_COLUMN = 4
"""With one column a title looks like a prompt, so a header is not sought far down."""


class Sign(IntEnum):
    """What shows a row to be the header, weakest first."""

    NONE = 0
    SHAPE = 1
    USUAL_NAME = 2
    WANTED_NAME = 3


def is_missing(cell: str) -> bool:
    """Empty, or what a program writes for a missing value."""
    return cell.lower() in _MISSING or _FORMULA_ERROR.fullmatch(cell) is not None


def is_placeholder(cell: str) -> bool:
    """Whether a cell stands for a missing text. As a text, `none` is a word and `Nan` a name."""
    return cell in _NO_TEXT or (is_missing(cell) and cell not in _ALSO_WORDS)


def is_prompt_name(label: str) -> bool:
    return len(label) <= 40 and _PROMPT_NAME.fullmatch(fold(label)) is not None


def is_id_name(label: str) -> bool:
    return is_label(label) and _ID_NAME.fullmatch(label) is not None


def is_label(cell: str) -> bool:
    """Short, and neither a sentence nor a value."""
    return (
        len(cell) <= 40
        and len(cell.split()) <= 4
        and re.match(r"[^\W\d]|#", cell) is not None
        and not re.search(r"[@{,;]|\d{3}|[!?。]$|(?<!\bno)(?<!\bnr)\.$", cell, re.IGNORECASE)
        and not _SPOKEN.search(cell)
    )


def is_free_text(cells: Sequence[str]) -> bool:
    """Whether at least half of a column's values read as sentences."""
    values = [cell for cell in cells if not is_missing(cell)]
    return bool(values) and 2 * sum(map(_is_sentence, values)) >= len(values)


def _is_sentence(cell: str) -> bool:
    words = sum(any(map(str.isalpha, word)) for word in cell[:400].split())
    return words >= 3 or (words == 2 and (cell[-1] in ".!?" or _SPOKEN.search(cell) is not None))


def all_labels(cells: Cells) -> bool:
    return all(is_label(cell) for cell in cells if cell)


def find_header(grid: Grid, wanted: str | None, *, one_column: bool) -> tuple[Sign, int]:
    """The strongest sign of a header in the grid, and that row's place in its head."""
    rows = [cells for _, cells in grid.head]
    best, best_place = (Sign.NONE, 0), 0
    for place, cells in enumerate(rows[: _TITLES_OF_ONE_COLUMN + 1] if one_column else rows):
        below = [row for row in rows[place + 1 :] if row != cells]
        if not (one_column or _spans(cells, below, grid.aligned)):
            continue
        sign = _sign(cells, below, wanted)
        topmost = all(filled(above) < filled(cells) for above in rows[:place])
        if not (topmost or (sign > Sign.SHAPE and (one_column or all_labels(cells)))):
            continue
        if sign == Sign.SHAPE and grid.spaced(grid.head[place][0]):
            continue
        under_title = one_column and sign == best[0] == Sign.USUAL_NAME and place == best_place + 1
        if sign and ((sign, filled(cells)) > best or under_title):
            best, best_place = (sign, filled(cells)), place
    return best[0], best_place


def _spans(cells: Cells, below: Sequence[Cells], aligned: bool) -> bool:
    """Whether the row could head the columns below it. A title is narrower, and prose splits unevenly."""
    if aligned:
        return len(cells) > 1 or 2 * sum(len(row) > 1 for row in below) <= len(below)
    return len(cells) > 1 and 2 * sum(len(row) > 1 for row in below) >= len(below)


def _sign(cells: Cells, below: Sequence[Cells], wanted: str | None) -> Sign:
    if wanted is not None and any(fold(cell[:1_000]) == fold(wanted) for cell in cells):
        return Sign.WANTED_NAME
    labels_only, sign = all_labels(cells), Sign.NONE
    for place, cell in enumerate(cells):
        if not is_label(cell) or is_missing(cell):
            continue
        column = [row[place] for row in below if place < len(row) and not is_missing(row[place])]
        if cell in column:  # a category's value, such as "question"
            continue
        heads_ids = len(cells) > 1 and is_id_name(cell) and not is_free_text(column)
        if heads_ids or (is_prompt_name(cell) and (labels_only or is_free_text(column))):
            return Sign.USUAL_NAME
        worded = all(map(_HEADER_WORD.fullmatch, re.split(r"[\s_-]+", cell.lower())))
        above_numbers = bool(column) and not _has_digit(cell) and all(map(_is_code, column))
        if (worded and above_numbers) or (labels_only and (worded or above_numbers or "_" in cell)):
            sign = Sign.SHAPE
    # pandas numbers the columns that have no name.
    numbered = [cell for cell in cells if cell] == [str(number) for number in range(filled(cells))]
    return Sign.SHAPE if numbered else sign


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _is_code(cell: str) -> bool:
    """A number, a date or an id."""
    return len(cell) <= 40 and _has_digit(cell) and not _is_sentence(cell)
