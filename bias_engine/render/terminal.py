"""A document as lines of plain text, with no control codes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from bias_engine.core.text import printable
from bias_engine.render import document as doc
from bias_engine.render.charts import Plot, Row
from bias_engine.render.numbers import number, p_value, span
from bias_engine.render.text import capital, excerpt, first_difference, first_ids

_PLOT = 25
_COLUMNS_ABREAST = 12
_LEGEND = "Plots show the score (o), its 95% interval (-) and neutral or the ideal (|)."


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
        said = " ".join(filter(None, [badges, self.label, self.text]))
        return " " * self.indent + said if said else ""


def terminal(document: doc.Document) -> str:
    shown = [*lines([*document.opening, *document.blocks])]
    shown += [Line(0, _LEGEND)] if any(map(is_ranked, doc.walk(document.blocks))) else []
    shown += [Line(0, str(value), f"{label}:") for label, value in document.closing.items()]
    return printable("\n".join(map(str, shown))).strip("\n")


def is_ranked(block: doc.Block) -> bool:
    return isinstance(block, doc.Chart) and block.ranked


def lines(
    blocks: Iterable[doc.Block], at: int = 0, own: Callable[[doc.Block], bool] = lambda block: False
) -> Iterator[Line]:
    """`at` is the indent. A block that `own` picks is handed back whole."""
    for block in blocks:
        match block:
            case _ if own(block):
                yield Line(at, block=block)
            case doc.Section():
                yield Line(at, label=f"{block.title}:")
                yield from lines(block.blocks, at + 2, own)
            case doc.Entry():
                first = _heading(block, max(at, 2) if isinstance(block, doc.Score) else at)
                said = [doc.Paragraph(block.text)] if isinstance(block, doc.Finding) else []
                within = [*said, *block.about, *block.notices, *block.blocks]
                yield first
                yield from lines(within, first.indent + (4 if first.indent else 2), own)
            case doc.Paragraph():
                yield Line(at, block.text, tone="aside" * block.aside)
            case doc.Notice():
                text = block.text + (f": {first_ids(block.rows)}" if block.rows else "")
                label = f"{block.label if at else capital(block.label)}:"
                yield Line(at, text, label, tone="warning" if block.warns else "aside")
            case doc.Facts():
                yield from (Line(at, text, f"{label}:") for label, text in block.pairs)
            case doc.Files():
                for file in block.files:
                    yield Line(at, file.path + f" ({file.licence})" * bool(file.licence))
                    yield Line(at + 4, f"sha256 {file.sha256}", tone="aside")
            case doc.Item():
                yield from _item(block, at)
            case doc.Chart(plot, ranked=False):
                yield from (line for row in plot.rows for line in _row(row, plot, at))
            case _:
                yield from (Line(at, text) for text in _plain(block))


def _plain(block: doc.Block) -> list[str]:
    match block:
        case doc.Bullets():
            return [f"- {line}" for line in block.lines]
        case doc.Code():
            return [block.text]
        case doc.Quotation():
            return [excerpt(block.text)]
        case doc.Table():
            rows = [list(map(cell_text, row)) for row in block.rows[: block.screenful]]
            more = len(block.rows) - len(rows)
            return _aligned([block.columns, *rows]) + [f"and {more:,} more rows in {block.rest}"] * bool(more)
        case doc.Chart():
            return _standings(block.plot)
        case doc.Heatmap():
            return [*_heatmap(block), block.shades.legend]
    return []


def score_text(row: Row) -> str:
    if row.score is None:
        return "-"
    if row.scientific:
        return f"{row.score:.1e}"
    return number(row.score, max(2, row.places))


def interval_text(row: Row) -> str:
    if row.interval is None:
        return "no interval"
    return "{:.1e} to {:.1e}".format(*row.interval) if row.scientific else span(row.interval, row.places)


def _figure(row: Row, reference: float | None = None, name: str = "neutral") -> str:
    facts = ["95% CI " * bool(row.interval) + interval_text(row)]
    facts += [] if reference is None else [f"{name} {reference:g}"]
    facts += [] if row.n is None else [f"n={row.n}"]
    facts += [] if row.p_adjusted is None else [p_value(row.p_adjusted)]
    return f"{score_text(row)} ({'; '.join(facts)})"


def cell_text(cell: str | Row) -> str:
    return cell if isinstance(cell, str) else _figure(cell)


def _heading(entry: doc.Entry, at: int) -> Line:
    badges = list(entry.badges)
    if isinstance(entry, doc.Score):
        figure = (
            f"no single score (n={entry.n})" if entry.score is None else _figure(entry.row, entry.neutral)
        )
        said = figure if entry.status == "ok" else f"{entry.status}: {entry.reason}"
        return Line(at, f"{said} {entry.aside}".rstrip(), f"{entry.name}:", badges)
    name = entry.name + "".join(f" ({each})" for each in (entry.aside, *entry.flags) if each)
    said, mood = (entry.reading.text, entry.reading.mood) if entry.reading else (entry.summary, "")
    return Line(at, said, name + ":" * bool(said), badges, mood)


def _row(row: Row, plot: Plot, at: int) -> Iterator[Line]:
    verdict = "; ".join([*([row.reading.text] if row.reading else []), *row.flags])
    if row.against:
        yield Line(at, f"{row.label} against {row.against}: {verdict}")
        yield Line(at + 4, f"difference {'+' * ((row.score or 0) > 0)}{_figure(row)}")
    else:
        missing = f"undefined: {row.note.removeprefix('Undefined: ')}" if row.note else "no score"
        figure = missing if row.score is None else _figure(row, plot.reference, plot.reference_name)
        yield Line(at, f"- {row.label}: {figure}" + f": {verdict}" * bool(verdict))
    yield from (Line(at + 4, remark) for remark in row.remarks)


def _item(item: doc.Item, at: int) -> Iterator[Line]:
    yield Line(at, "; ".join([excerpt(item.name), *(f"flagged: {flag}" for flag in item.flags)]))
    yield from (Line(at + 2, excerpt(text), f"{label}:") for label, text in (*item.shown, *item.values))
    around = first_difference(each.prompt for each in item.versions)
    for each in item.versions:
        group = each.group + f" ({excerpt(each.reading)})" * bool(each.reading)
        yield Line(at + 2, excerpt(each.prompt, around), f"{group}:")
        yield from (Line(at + 4, excerpt(text), "reply:") for text, _ in each.replies[:1])


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[" ".join(printable(cell).splitlines()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def _standings(plot: Plot) -> list[str]:
    target = plot.reference
    ends = [value for row in plot.rows for value in (*row.values, target) if value is not None]
    least, most = min(ends), max(ends)

    def column(value: float) -> int:
        return round((_PLOT - 1) * (value - least) / ((most - least) or 1))

    def drawn(row: Row) -> str:
        marks = (
            dict.fromkeys(range(column(row.interval[0]), column(row.interval[1]) + 1), "-")
            if row.interval
            else {}
        )
        marks |= {
            column(value): mark for value, mark in ((target, "|"), (row.score, "o")) if value is not None
        }
        return "".join(marks.get(at, " ") for at in range(_PLOT))

    left, right = (number(end, plot.rows[0].places) for end in (least, most))
    rows = [["rank", "", "score", "95% CI", f"{left} {right:>{_PLOT - len(left) - 1}}"]]
    rows += [[str(r.rank or "-"), r.label, score_text(r), interval_text(r), drawn(r)] for r in plot.rows]
    return _aligned([row[1:] if target is None else row for row in rows])


def _heatmap(heatmap: doc.Heatmap) -> Iterator[str]:
    """A wide map is cut into blocks of columns, one under another."""
    labels = [heatmap.columns[0], *(label for label, _ in heatmap.shades.rows)]
    grid = [[f"{name} " for name in heatmap.columns[1:]]]
    grid += [[cell.marked for cell in cells] for _, cells in heatmap.shades.rows]
    margin, widths = max(map(len, labels)), [max(map(len, column)) for column in zip(*grid, strict=True)]
    for start in range(0, len(widths), _COLUMNS_ABREAST):
        part = slice(start, start + _COLUMNS_ABREAST)
        for label, row in zip(labels, grid, strict=True):
            yield " ".join([label.ljust(margin), *map(str.rjust, row[part], widths[part])]).rstrip()
