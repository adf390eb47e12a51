"""The chat's cards: for a document, a run in progress and a run's scores. Their lines are the terminal's."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text
from textual import work
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Static

from bias_agent.ui.chat.text import ACCENT, BRIGHT, ERROR, FIDELITY, MUTED, WARNING, plain
from bias_engine import BiasEngineError, Progress, Report
from bias_engine.host import (
    BAR_LEGEND,
    Block,
    Count,
    Document,
    Facts,
    Line,
    Metric,
    Paragraph,
    Score,
    View,
    bar,
    cited,
    document_of,
    items_of,
    known,
    lines,
    metric_named,
    progress_text,
    score_of,
    seen,
    stored_items,
    walk,
)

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


def body(document: Document) -> Group:
    """All but its closing, with the answer first."""
    answer = [plain(" ".join(document.answer), BRIGHT), plain("")] if document.answer else []
    return Group(*answer, drawn([*document.opening, *document.blocks]))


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
    """A plan or a result at a glance."""

    def __init__(self, title: str, record: object, *, details: bool) -> None:
        self.record, self.title = record, title
        document = summary(record) if details else summary(record).folded()
        super().__init__(Group(body(document), closing(document.closing)), classes="card")
        self.border_title = title

    def on_click(self) -> None:
        self.app.push_screen(InFull([self]))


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
            failed = plain(f"{count.failed:,} not scored" if count.failed else "", ERROR)
            grid.add_row(plain(name), bar, plain(f"{count.done:,}/{count.total:,}"), failed)
        self.update(Group(grid, plain(summary, MUTED)))


class StudyRunCard(RunCard):
    def advance(self, progress: Progress) -> None:
        # A bar for each metric, axis and method would not fit the screen.
        parts: dict[str, dict[str, Count]] = {}
        for name, count in progress.metrics.items():
            parts.setdefault(name.partition(":")[0], {})[name] = count
        totals = {label: Progress(own, None).overall for label, own in parts.items()}
        super().advance(Progress(totals, progress.seconds_left))


def _meaning(metric: Metric) -> list[Block]:
    facts = {
        "Scale": metric.scale.direction,
        "Interval resamples": metric.unit,
        "Caveat": metric.caveat,
        "Paper": cited(metric.paper) if metric.paper else None,
    }
    return [Paragraph(metric.summary), Facts(known(facts))]


def _framed(title: str, keys: str, *content: Widget) -> Vertical:
    box = Vertical(VerticalScroll(*content), Static(plain(keys, MUTED), classes="keys"), classes="dialog")
    box.border_title = plain(title)
    return box


class Details(ModalScreen[None]):
    BINDINGS = [Binding("escape,enter,q", "dismiss")]

    def __init__(self, report: Report, metric: str) -> None:
        super().__init__()
        self._report, self._result = report, report.result(metric)

    def compose(self) -> ComposeResult:
        figures = seen([score_of(self._result, self._report.results)], View.BREAKDOWN, quotes=True)
        yield _framed(
            self._result.metric,
            "↑↓ scroll · Esc closes",
            Static(drawn(_meaning(metric_named(self._result.metric)))),
            Static(drawn(figures), classes="section"),
            Static("Reading the stored items…", id="items", classes="section"),
        )

    def on_mount(self) -> None:
        self._load(self.query_one("#items", Static))

    @work(thread=True)
    def _load(self, target: Static) -> None:
        self.app.call_from_thread(target.update, self._items())

    def _items(self) -> RenderableType:
        name = self._result.metric
        try:
            found = items_of(metric_named(name), self._result, stored_items(self._report)(name))
            blocks = seen(found, View.FULL, quotes=True)
        except BiasEngineError as error:
            return plain(str(error), ERROR)
        return drawn(blocks) if blocks else plain("This run stored no scored item for the metric.", MUTED)


_WIDE = 130
_SMALLEST_PLOT, _LARGEST_PLOT = 7, 21
_HEADINGS = ("metric", "family", "score", "95% interval", "n", "fidelity")
_RIGHT = ("score", "n")


def _cells(result: Score) -> dict[str, Text]:
    (badge,), (score, interval) = result.badges, result.row.cells
    cells = (
        plain(result.name, "bold"),
        plain(result.family, MUTED),
        plain(score, "bold"),
        plain(interval) if result.status == "ok" else plain(result.status, ERROR),
        plain(f"{result.row.n:,}"),
        plain(badge, FIDELITY[badge]),
    )
    return dict(zip(_HEADINGS, cells, strict=True))


def column_widths(results: Iterable[Score]) -> dict[str, int]:
    rows = [_cells(result) for result in results]
    return {name: max([len(name), *(row[name].cell_len for row in rows)]) for name in _HEADINGS}


def _remarks(result: Score) -> list[RenderableType]:
    remarks: list[RenderableType] = []
    if result.status != "ok":
        remarks.append(plain(result.summary, ERROR))
    elif result.row.score is None:
        remarks.append(plain("no single score: select the row for its breakdown", MUTED))
    neutral = "" if result.neutral is None else f"neutral {result.neutral:g}"
    if facts := "; ".join(filter(None, [neutral, result.remark])):
        remarks.append(plain(facts, MUTED))
    return [*remarks, drawn([*result.about, *result.notices])]


@dataclass(frozen=True)
class ResultLine:
    """A result, or with None the headings. When narrow, the family is left to the heading above it."""

    result: Score | None
    widths: dict[str, int]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        result, wide = self.result, options.max_width >= _WIDE
        widths = {name: width for name, width in self.widths.items() if wide or name != "family"}
        room = min(options.max_width - sum(width + 2 for width in widths.values()), _LARGEST_PLOT)
        cells = _cells(result) if result else {name: plain(name, f"bold {ACCENT}") for name in _HEADINGS}
        grid = Table.grid(padding=(0, 2, 0, 0))
        row: list[RenderableType] = []
        for name, width in widths.items():
            grid.add_column(width=width, justify="right" if name in _RIGHT else "left", overflow="fold")
            row.append(cells[name])
            if name == "95% interval" and room >= _SMALLEST_PLOT:
                grid.add_column(width=room)
                row.append(self._plot(room))
        below = _remarks(result) if result else []
        if wide:
            grid.add_column(overflow="fold")
            row.append(Group(*below) if result else plain("notes and deviations", f"bold {ACCENT}"))
        grid.add_row(*row)
        yield grid
        if result and not wide:
            yield Padding(Group(*below), (0, 0, 0, 2))

    def _plot(self, width: int) -> Text:
        result = self.result
        if result is None:
            return plain("neutral".center(width - 1 + width % 2), f"bold {ACCENT}")
        return with_bars(
            plain(bar(result.row, result.neutral, result.plot.scale if result.plot else (), width))
        )


class ResultRow(Static, can_focus=True):
    BINDINGS = [
        Binding("enter", "open"),
        Binding("up", "step(-1)"),
        Binding("down", "step(1)"),
    ]

    def __init__(self, report: Report, score: Score, widths: dict[str, int]) -> None:
        super().__init__(ResultLine(score, widths))
        self._report, self._metric = report, score.name

    def on_click(self) -> None:
        self.action_open()

    def action_step(self, by: int) -> None:
        rows = list(self.screen.query(ResultRow))
        if not 0 <= (place := rows.index(self) + by) < len(rows):
            raise SkipAction  # so that the key scrolls to what lies beyond the rows
        rows[place].focus()

    def action_open(self) -> None:
        self.app.push_screen(Details(self._report, self._metric))


def _with_rows(report: Report, document: Document) -> Iterator[Widget]:
    widths = column_widths(each for each in walk(document.blocks) if isinstance(each, Score))
    yield Static(body(replace(document, blocks=())))
    yield Static(plain(f"{BAR_LEGEND}; each row on its own scale", MUTED), classes="legend")
    yield Static(ResultLine(None, widths))
    for block, own in groupby(lines(document.blocks, own=Score), lambda line: line.block):
        yield (
            ResultRow(report, block, widths) if isinstance(block, Score) else Static(Group(*map(styled, own)))
        )


class InFull(ModalScreen[None]):
    """All that a card folds away. Each of a run's scores is a row that opens."""

    AUTO_FOCUS = ""
    BINDINGS = [Binding("escape,tab,q", "dismiss")]

    def __init__(self, cards: Sequence[Card]) -> None:
        super().__init__()
        self._title, self._records = cards[0].title, [card.record for card in cards]

    def compose(self) -> ComposeResult:
        keys, content = "PgUp/PgDn scroll · Esc closes", list[Widget]()
        for record in self._records:
            document = summary(record)
            content += (
                _with_rows(record, document) if isinstance(record, Report) else [Static(body(document))]
            )
            content.append(Static(closing(document.closing), classes="closing"))
        if any(isinstance(each, ResultRow) for each in content):
            keys = f"↑↓ choose a score · Enter: meaning and items · {keys}"
        yield _framed(f"{self._title} in full", keys, *content)

    def on_mount(self) -> None:
        first = next(iter(self.query(ResultRow)), self.query_one(VerticalScroll))
        self.set_focus(first, scroll_visible=False)
