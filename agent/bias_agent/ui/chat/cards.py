"""The cards for a document, and for a run in progress."""

from collections.abc import Mapping

from rich.console import Group
from rich.progress_bar import ProgressBar
from rich.table import Table
from textual.widgets import Static

from bias_agent.ui.chat.drawing import whole
from bias_agent.ui.chat.text import ACCENT, ERROR, FIDELITY, MUTED, plain
from bias_engine import Progress
from bias_engine.host import Count, Document, View, progress_text


class Card(Static):
    def __init__(self, title: str, document: Document) -> None:
        super().__init__(whole(document.seen(View.SUMMARY, quotes=True)), classes=f"card {title.lower()}")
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
