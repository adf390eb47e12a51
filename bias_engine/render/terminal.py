"""A document as lines of plain text, with no control codes. Markdown and the chat dress the same lines."""

import os
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from types import UnionType
from typing import TextIO

from bias_engine.core.text import printable
from bias_engine.render import document as doc
from bias_engine.render.charts import Plot, Row, Shades, bar
from bias_engine.render.text import capital, excerpt, first_difference, first_ids, one_line

_BAR = 19
_HEAT_COLUMNS = 12
_NARROWEST = 76
"""What a dialog has of a screen of 80 columns."""


@dataclass(frozen=True)
class Line:
    """Its parts are apart so that a screen with colours can tell them."""

    indent: int
    text: str = ""
    label: str = ""
    badges: Sequence[str] = ()
    tone: str = ""
    """`aside`, `warning`, or the mood of a reading."""
    block: doc.Block | None = None
    """One that the caller draws itself."""

    def __str__(self) -> str:
        badges = f"[{'/'.join(self.badges)}]" if self.badges else ""
        return " " * self.indent + " ".join(filter(None, [badges, self.label, self.text]))


def width_of(stream: TextIO) -> int | None:
    """None for a pipe or a file, whose reader is better served by whole lines."""
    return os.get_terminal_size(stream.fileno()).columns or None if stream.isatty() else None


def terminal(document: doc.Document, width: int | None = None) -> str:
    """With a `width`, prose breaks between words. Tables, commands and paths stay whole."""
    answer = [Line(0, " ".join(document.answer)), Line(0)] if document.answer else []
    drawn: list[str] = []
    for line in [*answer, *lines([*document.opening, *document.blocks], own=doc.Table | doc.Code)]:
        whole = map(str, lines([line.block], line.indent)) if line.block else None
        drawn += whole or _wrapped(line, width)
    for label, value in document.closing.items():
        drawn += _wrapped(Line(0, str(value), f"{label}:"), None if isinstance(value, Path) else width)
    return printable("\n".join(drawn))


def _wrapped(line: Line, width: int | None) -> list[str]:
    text = printable(str(line))
    if width is None or len(text) <= width or "\n" in text:
        return [text]
    hanging = " " * (line.indent + 2 * bool(line.indent or line.label))
    return textwrap.wrap(
        text, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )


def height(blocks: Iterable[doc.Block], at: int = 0) -> int:
    """On the narrowest screen, which may hang a line's remainder under its start."""
    hung = " " * (at + 2)
    return sum(
        len(textwrap.wrap(str(line), _NARROWEST, subsequent_indent=hung, break_on_hyphens=False)) or 1
        for line in lines(blocks, at)
    )


def lines(blocks: Iterable[doc.Block], at: int = 0, own: type | UnionType | None = None) -> Iterator[Line]:
    """`at` is the indent. A block of the kinds in `own` is handed back whole."""
    for place, block in enumerate(blocks):
        if own and isinstance(block, own):
            yield Line(at, block=block)
            continue
        if place and not at and isinstance(block, doc.Section | doc.Entry):
            yield Line(0)
        match block:
            case doc.Section():
                yield Line(at, label=f"{block.title}:")
                yield from lines(block.blocks, at + 2, own)
            case doc.Entry():
                yield _heading(block, at)
                yield from lines([*block.about, *block.notices, *block.blocks], at + (4 if at else 2), own)
            case doc.Paragraph():
                yield Line(at, block.text, tone="aside" * block.aside)
            case doc.Code():
                yield Line(at, block.text)
            case doc.Notice():
                text = block.text + (f": {first_ids(block.rows)}" if block.rows else "")
                label = f"{block.label if at else capital(block.label)}:"
                yield Line(at, text, label, tone="warning" if block.warns else "aside")
            case doc.Facts():
                yield from (Line(at, text, f"{label}:") for label, text in block.pairs)
            case doc.Bullets():
                yield from (Line(at, f"- {text}") for text in block.lines)
            case doc.Table():
                yield from (Line(at, text) for text in _table(block))
            case doc.Chart(plot):
                yield from (line for row in plot.rows for line in _row(row, plot, at))
            case doc.Item():
                yield from _item(block, at)


def _heading(entry: doc.Entry, at: int) -> Line:
    name = entry.name + "".join(f" ({each})" for each in (entry.aside, *entry.flags) if each)
    if entry.reading and not entry.summary:
        return Line(at, entry.reading.text, f"{name}:", entry.badges, entry.reading.mood)
    said = f"{entry.summary} {entry.remark}".rstrip() if isinstance(entry, doc.Score) else entry.summary
    return Line(at, said, name + ":" * bool(said), entry.badges)


def _row(row: Row, plot: Plot, at: int) -> Iterator[Line]:
    verdict = "; ".join([*([row.reading.text] if row.reading else []), *row.flags])
    if row.against:
        yield Line(at, f"{row.label} against {row.against}: {verdict}")
        yield Line(at + 4, f"difference {'+' * ((row.score or 0) > 0)}{row.text()}")
    elif row.score is None and row.note:
        yield Line(at, f"- {row.label}: undefined: {row.note.removeprefix('Undefined: ')}")
    else:
        yield Line(at, f"- {row.label}: {row.text(plot.against)}" + f": {verdict}" * bool(verdict))
    yield from (Line(at + 4, remark) for remark in row.remarks)


def _item(item: doc.Item, at: int) -> Iterator[Line]:
    yield Line(at, "; ".join([excerpt(item.name), *(f"flagged: {flag}" for flag in item.flags)]))
    yield from (Line(at + 2, one_line(text), f"{label}:") for label, text in item.shown)
    yield from (Line(at + 2, one_line(text), f"{label}:", tone="aside") for label, text in item.values)
    around = first_difference(each.prompt for each in item.versions)
    for each in item.versions:
        group = each.group + f" ({excerpt(each.reading)})" * bool(each.reading)
        yield Line(at + 2, excerpt(each.prompt, around), f"{group}:")
        yield from (Line(at + 4, excerpt(text), "reply:") for text, _ in each.replies[:1])


def _table(table: doc.Table) -> Iterator[str]:
    rows, picture = [list(row) for row in (table.columns, *table.rows[: table.screenful])], table.picture
    if isinstance(picture, Plot):
        ends = [value for row in picture.rows for value in row.values]
        for cells, row in zip(rows[1:], picture.rows, strict=False):
            cells.append(bar(row, picture.reference, ends, _BAR))
    if isinstance(picture, Shades):  # a wide map is cut into blocks of columns, one under another
        for start in range(1, len(table.columns), _HEAT_COLUMNS):
            part = [[row[0], *row[start : start + _HEAT_COLUMNS]] for row in rows]
            yield from _aligned(part, table.numeric, " ")
    else:
        yield from _aligned(rows, table.numeric, "  ")
    if (more := len(table.rows) - table.screenful) > 0:
        yield f"and {more:,} more rows in {table.rest}"


def _aligned(rows: Sequence[Sequence[str]], numeric: Sequence[int], gap: str) -> Iterator[str]:
    cells = [[" ".join(printable(cell).splitlines()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    sides = [str.rjust if at in numeric else str.ljust for at in range(len(widths))]
    for row in cells:
        yield gap.join(sides[at](cell, widths[at]) for at, cell in enumerate(row)).rstrip()
