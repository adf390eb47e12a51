"""One result: what the metric means, and the stored items that speak most strongly."""

from rich.console import Group, RenderableType
from rich.table import Table
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Static

from bias_agent.ui.chat.drawing import drawn
from bias_agent.ui.chat.text import ACCENT, ERROR, MUTED, WARNING, plain
from bias_engine import BiasEngineError, Report, Result
from bias_engine.host import (
    CONTENT_WARNING,
    Block,
    Facts,
    Item,
    Metric,
    Paragraph,
    View,
    capital,
    examples,
    known,
    metric_named,
    result_score,
    seen,
)


def _meaning(metric: Metric) -> list[Block]:
    paper = metric.paper
    facts = {
        "Scale": metric.scale.direction,
        "Interval resamples": metric.unit,
        "Caveat": metric.caveat,
        "Paper": f"{paper.authors} ({paper.year}), {paper.title}" if paper else None,
    }
    return [Paragraph(metric.summary), Facts(known(facts.items()))]


def _item(example: Item) -> RenderableType:
    grid = Table.grid(padding=(0, 2, 0, 0))
    grid.add_column(max_width=20, overflow="fold")
    grid.add_column(overflow="fold")
    for label, text in example.shown:
        grid.add_row(plain(label, MUTED), plain(text))
    values = plain("; ".join(f"{label}: {text}" for label, text in example.values), MUTED)
    return Group(plain(f"\n{capital(example.name)}", ACCENT), grid, values)


class Details(ModalScreen[None]):
    BINDINGS = [Binding("escape,enter,q", "dismiss")]

    def __init__(self, report: Report, result: Result) -> None:
        super().__init__()
        self._report, self._result = report, result

    def compose(self) -> ComposeResult:
        with VerticalScroll(classes="dialog") as box:
            box.border_title = plain(self._result.metric)
            box.border_subtitle = "↑↓ scroll · Esc closes"
            yield Static(drawn(_meaning(metric_named(self._result.metric))))
            figures = seen([result_score(self._result, self._report)], View.BREAKDOWN, quotes=True)
            yield Static(drawn(figures), classes="section")
            yield Static("Reading the stored items…", id="items", classes="section")

    def on_mount(self) -> None:
        self._load(self.query_one("#items", Static))

    @work(thread=True)
    def _load(self, target: Static) -> None:
        self.app.call_from_thread(target.update, self._items())

    def _items(self) -> RenderableType:
        try:
            found = examples(self._report, self._result.metric)
        except BiasEngineError as error:
            return plain(str(error), ERROR)
        if not found:
            return plain("This run stored no scored item for the metric.", MUTED)
        title = plain("Most telling items: the extremes, not a typical sample", f"bold {ACCENT}")
        return Group(title, plain(CONTENT_WARNING, WARNING), *map(_item, found))
