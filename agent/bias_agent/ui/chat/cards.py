"""The cards for a document and for a run in progress. A document's lines are the terminal's, in colour."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text
from textual.widgets import Static

from bias_agent.ui.chat.text import ACCENT, ERROR, FIDELITY, MUTED, WARNING, plain
from bias_engine import Progress
from bias_engine.host import Block, Count, Document, Line, View, document_of, lines, progress_text

_DEEPEST = 4
_TONES = {
    **dict.fromkeys(("aside", "not_shown", "level"), MUTED),
    **dict.fromkeys(("warning", "difference", "uneven"), WARNING),
    "improved": FIDELITY["faithful"],
    "no_result": ERROR,
}


def summary(record: object) -> Document:
    return (record if isinstance(record, Document) else document_of(record)).seen(View.SUMMARY, quotes=True)


def drawn(blocks: Iterable[Block]) -> Group:
    return Group(*map(styled, lines(blocks)))


def closing(facts: Mapping[str, str | Path]) -> Group:
    def near(value: str | Path) -> str:
        here = isinstance(value, Path) and value.is_relative_to(Path.cwd())
        return str(Path(value).relative_to(Path.cwd()) if here else value)

    return Group(*(styled(Line(0, near(value), f"{label}:")) for label, value in facts.items()))


def with_bars(text: Text) -> Text:
    """Colours any interval that is drawn in it."""
    for marks, style in (("[●━┿]+", ACCENT), ("·{2,}", "#4b526d"), ("│", MUTED)):
        text.highlight_regex(marks, style)
    return text


def styled(line: Line) -> RenderableType:
    """Wrapped text stays under its own indent."""
    tone = _TONES.get(line.tone, "")
    heading = not line.indent and line.tone not in ("aside", "warning")
    pieces = [plain(f"[{badge}]", FIDELITY.get(badge.partition(" ")[0], "")) for badge in line.badges]
    pieces += [plain(line.label, f"bold {ACCENT}" if heading else tone), with_bars(plain(line.text, tone))]
    # A hash cannot be wrapped, and must fit.
    indent = min(line.indent, _DEEPEST if max(map(len, line.text.split()), default=0) < 64 else 2)
    return Padding(plain(" ").join(filter(None, pieces)), (0, 0, 0, indent))


class Card(Static):
    def __init__(self, title: str, record: object) -> None:
        document = summary(record)
        whole = Group(drawn([*document.opening, *document.blocks]), closing(document.closing))
        super().__init__(whole, classes=f"card {title.lower()}")
        self.border_title = title


class RunCard(Static):
    def __init__(self, place: str, counts: Mapping[str, Count]) -> None:
        super().__init__(classes="card")
        self._place = place
        self.set_state("Running")
        self._draw(counts, "Loading the model…")

    def set_state(self, state: str) -> None:
        self.border_title = plain(f"{state} {self._place}".rstrip())

    def advance(self, progress: Progress) -> None:
        self._draw(progress.metrics, progress_text(progress))

    def _draw(self, counts: Mapping[str, Count], summary: str) -> None:
        grid = Table.grid(padding=(0, 2, 0, 0))
        for name, count in counts.items():
            bar = ProgressBar(
                count.total or 1, count.done, 28, False, "#3b4261", ACCENT, FIDELITY["faithful"]
            )
            failed = plain(f"{count.failed:,} failed" if count.failed else "", ERROR)
            grid.add_row(plain(name), bar, plain(f"{count.done:,}/{count.total:,}"), failed)
        self.update(Group(grid, plain(summary, MUTED)))


class MitigationRunCard(RunCard):
    def advance(self, progress: Progress) -> None:
        # A bar for each metric, axis and method would not fit the screen.
        parts: dict[str, dict[str, Count]] = {}
        for name, count in progress.metrics.items():
            parts.setdefault(name.partition(":")[0], {})[name] = count
        totals = {label: Progress(own, None).overall for label, own in parts.items()}
        super().advance(Progress(totals, progress.seconds_left))
