"""The visible sheets of an xlsx workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.datasets.tables import limits
from bias_engine.datasets.tables.table import Grid, RawRow, cell_text, reach

# openpyxl's streaming reader tells neither of these, and its other reader holds every cell in memory.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3})(\d+):[A-Z]{1,3}(\d+)"')
_FORMULA = re.compile(
    rb'<c r="([A-Z]{1,3})(\d+)"([^<>]*)>\s*<f\b[^<>]*(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*)</v>)?'
)


@contextmanager
def sheets(content: bytes, name: str) -> Iterator[list[Grid]]:
    """Those that hold data. A formula gives the value that was stored with it.

    A cell that is merged down a column is read in each of its rows.
    """
    import openpyxl

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which go unread
        with _as_damage(name):
            _check_archive(content, name)
            book = openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=True, keep_links=False
            )
        with closing(book):
            visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            with _as_damage(name):
                grids = [_grid(sheet, name) for sheet in visible]
            yield [grid for grid in grids if grid.head]


@contextmanager
def _as_damage(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception:  # noqa: BLE001  zipfile, XML parsers and openpyxl share no base, and may quote a cell
        raise InputError(f"{name} is a damaged or unfinished xlsx workbook. Save it again.") from None


def _check_archive(content: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        if not any(
            member.filename.startswith("xl/workbook") and ".xml" in member.filename for member in members
        ):
            raise InputError(
                f"{name} is a zip archive but no xlsx workbook (such as .ods, .xlsb or .docx). "
                "Save it as xlsx or CSV UTF-8."
            )
        limits.check_unpacked(sum(member.file_size for member in members), name)
        for member in members:
            if member.filename.startswith("xl/worksheets/"):
                # Rows that end in a value, counted in a moment where parsing them would take a minute.
                limits.check_rows(archive.read(member).count(b"</c></row>") - limits.HEADER_WITHIN, name)


def _grid(sheet: Any, name: str) -> Grid:
    from openpyxl.utils import column_index_from_string

    with sheet._get_source() as source:
        xml = source.read()
    merged: dict[int, dict[int, int]] = {}
    for column, top, bottom in _MERGED.findall(xml):
        merged.setdefault(int(top), {})[column_index_from_string(column.decode()) - 1] = int(bottom)
    formulas = _FORMULA.findall(xml)
    # XlsxWriter stores 0 for every formula, and asks for the workbook to be calculated when it is opened.
    zeros = all(value == b"0" for *_, value in formulas) and _awaits_calculation(sheet.parent)
    uncalculated: dict[int, list[int]] = {}
    for column, line, attributes, value in formulas:
        if zeros or not (value or b't="str"' in attributes):
            uncalculated.setdefault(int(line), []).append(column_index_from_string(column.decode()) - 1)
    read = partial(_records, sheet, name, merged)
    return Grid(read, partial(read, 1), aligned=True, uncalculated=lambda line: uncalculated.get(line, ()))


def _awaits_calculation(book: Any) -> bool:
    """openpyxl's own property is true where the file does not say."""
    return any(
        re.search(rb'fullCalcOnLoad="(1|true)"', book._archive.read(member))
        for member in book._archive.namelist()
        if member == "xl/workbook.xml"
    )


def _records(sheet: Any, name: str, merged: Mapping[int, Mapping[int, int]], start: int) -> Iterator[RawRow]:
    """`merged` gives, by first line and then by place, the last line of a merged cell."""
    from openpyxl.utils.escape import unescape

    with _as_damage(name):
        sheet.reset_dimensions()  # some programs declare too few rows, and the rest would be lost
        above: dict[int, tuple[str, int]] = {}
        for line, values in enumerate(sheet.iter_rows(min_row=start, values_only=True), start):
            cells = [
                cell_text(unescape(value).replace("\r\n", "\n") if isinstance(value, str) else value)
                for value in values[: limits.COLUMNS + 1]
            ]
            for place, last in merged.get(line, {}).items():
                if last > line and place < len(cells):
                    above[place] = cells[place], last
            if any(cells):
                above = {place: cell for place, cell in above.items() if line <= cell[1]}
                for place, (text, _) in above.items():
                    cells += [""] * (place + 1 - len(cells))
                    cells[place] = text
                yield line, cells[: reach(cells)]
