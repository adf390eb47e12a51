"""A document in colour, within 80 columns. Its lines are the terminal's."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table

from bias_agent.ui.chat.plot import LEGEND, bar, coloured
from bias_agent.ui.chat.text import ACCENT, ERROR, FIDELITY, MUTED, WARNING, plain
from bias_engine.host import (
    Block,
    Chart,
    Document,
    Line,
    Plot,
    View,
    document_of,
    interval_text,
    is_ranked,
    lines,
    score_text,
)

SMALLEST_PLOT, LARGEST_PLOT = 7, 21
_WIDEST_LABEL = 30
_DEEPEST = 4
_TONES = {
    **dict.fromkeys(("aside", "not_shown", "level"), MUTED),
    **dict.fromkeys(("warning", "difference", "uneven"), WARNING),
    "improved": FIDELITY["faithful"],
    "no_result": ERROR,
}


def summary(record: object) -> Document:
    return document_of(record).seen(View.SUMMARY, quotes=True)


def whole(document: Document) -> Group:
    return Group(drawn([*document.opening, *document.blocks]), closing(document.closing))


def drawn(blocks: Iterable[Block]) -> Group:
    return Group(*map(styled, lines(blocks, own=is_ranked)))


def closing(facts: Mapping[str, str | Path]) -> Group:
    def near(value: str | Path) -> str:
        here = isinstance(value, Path) and value.is_relative_to(Path.cwd())
        return str(Path(value).relative_to(Path.cwd()) if here else value)

    return Group(*(styled(Line(0, near(value), f"{label}:")) for label, value in facts.items()))


def styled(line: Line) -> RenderableType:
    """Wrapped text stays under its own indent."""
    if isinstance(line.block, Chart):
        return Group(_Standings(line.block.plot), plain(LEGEND, MUTED))
    tone = _TONES.get(line.tone, "")
    heading = not line.indent and line.tone not in ("aside", "warning")
    pieces = [plain(f"[{badge}]", FIDELITY.get(badge, "")) for badge in line.badges]
    pieces += [plain(line.label, f"bold {ACCENT}" if heading else tone), plain(line.text, tone)]
    # A hash cannot be wrapped, and must fit.
    indent = min(line.indent, _DEEPEST if max(map(len, line.text.split()), default=0) < 64 else 2)
    return Padding(plain(" ").join(filter(None, pieces)), (0, 0, 0, indent))


@dataclass(frozen=True)
class _Standings:
    """Rivals on one scale."""

    plot: Plot

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        standings, target = self.plot.rows, self.plot.reference
        rows = [
            [
                plain(str(row.rank or "–"), MUTED),
                plain(row.label),
                plain(score_text(row), "bold"),
                plain(interval_text(row)),
            ]
            for row in standings
        ]
        widths = [min(max(cell.cell_len for cell in own), _WIDEST_LABEL) for own in zip(*rows, strict=True)]
        room = min(options.max_width - sum(width + 2 for width in widths), LARGEST_PLOT)
        if target is not None and room >= SMALLEST_PLOT:
            reach = max(abs(end - target) for row in standings for end in row.values if end is not None)
            widths.append(room)
            for cells, row in zip(rows, standings, strict=True):
                cells.append(
                    coloured("" if row.score is None else bar(row.score, row.interval, target, reach, room))
                )
        grid = Table.grid(padding=(0, 2, 0, 0))
        for at, width in enumerate(widths):
            grid.add_column(width=width, justify="right" if at == 2 else "left", overflow="fold")
        for cells in rows:
            grid.add_row(*cells)
        yield grid
