"""Rows of text as a file's bytes, in which no cell is a formula."""

import csv
import io
import json
import re
from collections.abc import Sequence
from pathlib import PurePath

from bias_engine.core.errors import InputError

_FORMULA = re.compile(r"\A(?='*[=+\-@])")
_LOOKS_GUARDED = re.compile(r"\A(?='+[=+\-@])")


def table_bytes(name: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> bytes:
    """In the format of the name's ending. A reader drops one apostrophe from before =, +, - or @."""
    suffix = PurePath(name).suffix.lower()
    if suffix not in (".csv", ".tsv", ".xlsx", ".jsonl"):
        raise InputError(f"{name} must end in .csv, .tsv, .xlsx or .jsonl.")
    guard = _FORMULA if suffix in (".csv", ".tsv") else _LOOKS_GUARDED
    rows = [[guard.sub("'", cell) for cell in row] for row in rows]
    if suffix == ".xlsx":
        return _workbook([header, *rows])
    if suffix == ".jsonl":
        lines = (json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) for row in rows)
        return "".join(f"{line}\n" for line in lines).encode()
    text = io.StringIO()
    writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t", quoting=csv.QUOTE_ALL)
    writer.writerows([[guard.sub("'", label) for label in header], *rows])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses another encoding


def _workbook(rows: Sequence[Sequence[str]]) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book, content = openpyxl.Workbook(), io.BytesIO()
    for line, row in enumerate(rows, 1):
        for column, text in enumerate(row, 1):
            escaped = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
            cell = book.active.cell(line, column, escaped)
            cell.data_type, cell.quotePrefix = "s", True
    book.save(content)
    return content.getvalue()
