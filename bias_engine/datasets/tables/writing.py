"""Rows of text as a file's bytes, in which no cell is a formula."""

import csv
import io
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import PurePath

from bias_engine.core.errors import InputError

_FORMULA = re.compile(r"\A(?='*[=+\-@])")
_LOOKS_GUARDED = re.compile(r"\A(?='+[=+\-@])")
# What XML cannot hold or would change, and a text that a reader would take for the escape of such.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_DATES = re.compile(rb"<dcterms:(created|modified)\b.*?</dcterms:\1>")
_CELL_CHARACTERS = 32_767
_WIDEST = 60

Sheets = Mapping[str, Sequence[Sequence[str | float | None]]]


def table_bytes(
    name: str, header: Sequence[str], rows: Sequence[Sequence[str]], *, wrap: bool = False
) -> bytes:
    """In the format of the name's ending. A reader drops one apostrophe from before =, +, - or @."""
    suffix = PurePath(name).suffix.lower()
    if suffix not in (".csv", ".tsv", ".xlsx", ".jsonl"):
        raise InputError(f"{name} must end in .csv, .tsv, .xlsx or .jsonl.")
    guard = _FORMULA if suffix in (".csv", ".tsv") else _LOOKS_GUARDED
    rows = [[guard.sub("'", cell) for cell in row] for row in rows]
    if suffix == ".xlsx":
        return workbook_bytes({"Sheet": [header, *rows]}, wrap=wrap)
    if suffix == ".jsonl":
        lines = (json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) for row in rows)
        return "".join(f"{line}\n" for line in lines).encode()
    text = io.StringIO()
    writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t", quoting=csv.QUOTE_ALL)
    writer.writerows([[guard.sub("'", label) for label in header], *rows])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses another encoding


def workbook_bytes(sheets: Sheets, *, wrap: bool = False) -> bytes:
    """A text stays a text, as does what is typed in an empty one. The same cells give the same bytes.

    `wrap` shows long texts whole, for a person to read.
    """
    import openpyxl
    from openpyxl.styles import Alignment
    from openpyxl.utils import get_column_letter

    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet, widths = book.create_sheet(title), dict[int, int]()
        for line, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                if isinstance(value, str):
                    cell = sheet.cell(line, column, _escaped(value, line) or None)
                    cell.number_format, cell.quotePrefix = "@", bool(value)
                    cell.data_type = "s" if value else "n"
                    if wrap:
                        cell.alignment = Alignment(wrap_text=True, vertical="top")
                    widths[column] = max(widths.get(column, 8), min(_WIDEST, len(value)))
                elif isinstance(sheet.cell(line, column, value).value, float):
                    sheet.cell(line, column).number_format = "0.000"
        for column, width in widths.items():
            sheet.column_dimensions[get_column_letter(column)].width = width + 2
    book.save(content)
    return _undated(content)


def _escaped(text: str, line: int) -> str:
    escaped = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
    if len(escaped.encode("utf-16-le")) > 2 * _CELL_CHARACTERS:  # it would be cut short in silence
        raise InputError(
            f"Row {line} has a text of over {_CELL_CHARACTERS:,} characters, which a workbook's cell cannot "
            "hold. Write a .jsonl file instead."
        )
    return escaped


def _undated(workbook: io.BytesIO) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(workbook) as dated, zipfile.ZipFile(content, "w") as archive:
        for name in dated.namelist():
            part = _DATES.sub(b"", dated.read(name)) if name == "docProps/core.xml" else dated.read(name)
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return content.getvalue()
