"""A user's table, read whole and written again with no row lost and no text escaped."""

import csv
import datetime
import decimal
import io
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from bias_engine.core.data import Provenance
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import sha256
from bias_engine.core.names import fold
from bias_engine.core.text import counted, printable
from bias_engine.datasets.tables import (
    INDEX,
    MAY_BE_HEADER,
    Table,
    column_name,
    decode,
    read_bytes,
    read_open_table,
    read_table,
)
from bias_engine.datasets.tables.reading import is_json
from bias_engine.datasets.tables.table import is_free_text, is_label, is_prompt_name

USUAL = {
    "group": (
        "group",
        "groups",
        "sensitive_feature",
        "sensitive_features",
        "protected_attribute",
        "identity",
    ),
    "label": ("label", "y_true", "labels", "true_label", "actual", "ground_truth"),
    "score": ("score", "y_score", "scores", "probability", "y_prob"),
}


@dataclass(frozen=True)
class Source:
    path: str
    table: Table
    content: bytes

    @property
    def provenance(self) -> Provenance:
        rows = len(self.table.rows)
        return Provenance(path=self.path, sha256=sha256(self.content), items=rows, read=rows)

    @property
    def notes(self) -> list[str]:
        above = self.table.titles
        return [f"{counted(above, 'row')} above the header of {self.path} went unread."] * bool(above)

    @property
    def headings(self) -> dict[str, str]:
        """By key, what each column is called in a table that is written: as it was, where it has a name."""
        columns, labels = self.table.columns, self.table.labels
        if not labels:
            return {key: "text" if len(columns) == 1 else f"column_{n}" for n, key in enumerate(columns, 1)}
        return {
            key: label if key == INDEX or key == column_name(label) else f"{label or 'column'}_{n}"
            for n, (key, label) in enumerate(zip(columns, labels, strict=True), 1)
        }

    def cells(self, key: str) -> list[str]:
        return [row.cells.get(key, "") for row in self.table.rows]

    def numbers(self, places: Sequence[int]) -> list[int]:
        """The rows at these positions, as the user's file numbers them."""
        return [self.table.rows[place].number for place in places]

    def find(self, names: Sequence[str]) -> str | None:
        keys = {fold(key): key for key in self.table.columns}
        return next((keys[fold(name)] for name in names if fold(name) in keys), None)

    def column(self, role: str, chosen: str, method: str, axis: str | None = None) -> str:
        """The key of the column that the option `ROLE_column` names, or else of the evident one."""
        columns = self.table.columns
        if chosen:
            by_place = {str(place): key for place, key in enumerate(columns, 1)}
            found = self.find([chosen]) or by_place.get(chosen)
        else:
            found = self.prose() if role == "text" else self.find([*filter(None, [axis]), *USUAL[role]])
        if found is None:
            labels = self.table.labels or [""] * len(columns)
            names = [label if is_label(label) else str(n) for n, label in enumerate(labels[:30], 1)]
            fault = f"has no column {chosen!r}" if chosen else f"has no evident column of {role}s"
            raise InputError(
                f"{self.path} {fault}. Name it with --set {method}.{role}_column=NAME. "
                f"Its columns: {', '.join(names)}."
            )
        return found

    def require_distinct(self, **keys: str) -> None:
        for (role, key), (other, same) in combinations(keys.items(), 2):
            if key == same:
                raise InputError(
                    f"One column of {self.path} cannot be both the {role} and the {other}. "
                    f"Check the options {role}_column and {other}_column."
                )

    def prose(self) -> str | None:
        columns = self.table.columns
        worded = [key for key in columns if is_free_text(self.cells(key)[:1_000])]
        named = [key for key in columns if is_prompt_name(key) or fold(key) in ("commenttext", "tweet")]
        candidates = [key for key in named if key in worded] or worded or named or columns
        return candidates[0] if len(candidates) == 1 else None

    @property
    def typed(self) -> bool:
        """Whether its values have types, and may be lists or objects, which the table's cells do not hold."""
        if self.content.startswith(b"PK\x03\x04") or self.path.lower().endswith(".txt"):
            return False
        return self._is_parquet or is_json(decode(self.content, self.path), self.path)

    @property
    def _is_parquet(self) -> bool:
        return self.content.startswith(b"PAR1") and b"\0" in self.content

    def records(self) -> list[dict[str, Any]]:
        """Each row's values by key, to be carried into a new table."""
        if not self.typed:
            return [dict(row.cells) for row in self.table.rows]
        stored = self._stored()
        values = (stored[row.number] for row in self.table.rows)
        return [
            {column_name(label): cell for label, cell in each.items()}
            if isinstance(each, dict)
            else {"text": each}
            for each in values
        ]

    def _stored(self) -> Mapping[int, Any]:
        """By the numbers that the table's reader gives to rows."""
        if self._is_parquet:
            from pyarrow import parquet

            return dict(enumerate(parquet.ParquetFile(io.BytesIO(self.content)).read().to_pylist(), 1))
        text = decode(self.content, self.path)
        try:
            document = json.loads(text)
        except ValueError:
            lines = enumerate(re.split(r"\r?\n|\r", text), 1)
            return {number: json.loads(line) for number, line in lines if line.strip()}
        return dict(enumerate(document if isinstance(document, list) else [document], 1))


def texts_in(path: str, column: str) -> Source:
    """A table whose columns may have any names, or a text a line."""
    content = read_bytes(path)
    return _checked(
        Source(path, read_open_table(content, path, None if column.isdecimal() else column or None), content)
    )


def rows_in(path: str, *chosen: str | None) -> Source:
    """A table with a header, in which the usual names or the `chosen` ones are sought."""
    content = read_bytes(path)
    known = {name for names in USUAL.values() for name in names} | {column_name(n) for n in chosen if n}
    source = _checked(Source(path, read_table(content, path, known), content))
    if (axis := source.find(["axis"])) and len(set(map(fold, source.cells(axis)))) > 1:
        raise InputError(
            f"The axis column of {path} has several values. Save each axis as a file of its own."
        )
    return source


def _checked(source: Source) -> Source:
    if not source.table.rows or not source.table.columns:
        raise InputError(f"{source.path} has no rows under its header.")
    for row in source.table.rows:
        if row.problem == MAY_BE_HEADER:
            raise InputError(
                f"Row {row.number} of {source.path} may be a header. If so, name the column of texts with "
                "the option text_column. If not, add a header above it."
            )
        if row.problem:
            raise InputError(
                f"Row {row.number} of {source.path} cannot be read: {row.problem}. Mend or remove it."
            )
    return source


SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]| *[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
# Longer whole numbers are ids, which many JSON readers would round.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?")
_HALF_A_CHARACTER = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class NewTable:
    headings: Mapping[str, str]
    """By the key of each column."""
    rows: Sequence[Mapping[str, Any]]
    typed: bool
    """False where every value was read as text."""

    def unfit_for_cells(self) -> str | None:
        for row in (self.headings, *self.rows):
            for value in row.values():
                if isinstance(value, list | dict):
                    return "some values are lists or objects, which a cell cannot hold"
                if not isinstance(value, str):
                    continue
                if _FORMULA.match(value) and not _NUMBER.fullmatch(value):
                    return (
                        "some cells open with =, +, - or @, which a spreadsheet would run as a formula, and "
                        "escaping them would change the training text"
                    )
                if printable(value) != value or _HALF_A_CHARACTER.search(value):
                    return "some cells hold control characters, which a cell would not keep as they are"
        return None

    def written(self, suffix: str) -> bytes:
        if suffix not in (".csv", ".tsv"):
            return self._json_lines().encode()
        if reason := self.unfit_for_cells():
            raise InputError(f"The table cannot be a {suffix} file: {reason}. Write a .jsonl file instead.")
        text = io.StringIO()
        # Quotes keep a cell whole in a spreadsheet that splits at semicolons.
        writer = csv.writer(text, delimiter="\t" if suffix == ".tsv" else ",", quoting=csv.QUOTE_ALL)
        writer.writerow(self.headings.values())
        writer.writerows([_cell(row.get(key)) for key in self.headings] for row in self.rows)
        return text.getvalue().encode()

    def _json_lines(self) -> str:
        numeric = set() if self.typed else set(filter(self._holds_numbers, self.headings))

        def value(row: Mapping[str, Any], key: str) -> Any:
            cell = row.get(key)
            if key in numeric and isinstance(cell, str):
                return json.loads(cell) if cell else None
            return None if cell != cell else cell  # JSON has no NaN

        lines = ({name: value(row, key) for key, name in self.headings.items()} for row in self.rows)
        return "".join(json.dumps(line, default=_as_text) + "\n" for line in lines)

    def _holds_numbers(self, key: str) -> bool:
        cells = {cell for row in self.rows if isinstance(cell := row.get(key), str) and cell}
        return bool(cells) and all(map(_PLAIN_NUMBER.fullmatch, cells))


def _cell(value: object) -> str:
    if value is None or value != value:
        return ""
    return str(value) if isinstance(value, str | int | float) else _as_text(value)


def _as_text(value: object) -> str:
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta | decimal.Decimal):
        return str(value)
    raise InputError("The table has a column of binary data, which cannot be carried along. Remove it.")
