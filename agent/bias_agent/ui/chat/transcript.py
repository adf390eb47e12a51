"""The conversation so far: one widget for each thing that happened.

The assistant's words are Markdown with nothing live in it, behind a bar that only replies have.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table
from rich.text import Text
from rich.theme import Theme
from textual.containers import VerticalScroll
from textual.widget import Widget
from textual.widgets import Static

from bias_agent import events
from bias_agent.figures import MARK, CheckedText
from bias_agent.ui.chat.text import ACCENT, ERROR, MUTED, plain
from bias_engine.host import Count, printable

# Links, images, HTML and entities stay as typed: each could open an address, or hide a figure's mark.
_PARSER = (
    MarkdownIt("commonmark", {"html": False})
    .enable("table")
    .disable(["link", "image", "autolink", "reference", "entity"])
)
_MARKED = rf"(?:\S+ )?{re.escape(MARK.strip())}"
_THEME = Theme(
    {f"markdown.h{level}": "bold" for level in range(1, 7)}
    | {f"markdown.{name}": ACCENT for name in ("code", "item.bullet", "item.number", "table.header")}
    | {f"markdown.{name}": MUTED for name in ("block_quote", "table.border", "hr")},
    inherit=False,
)


class _FoldedTable(TableElement):
    """An ellipsis could cut a figure from its mark."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _InertMarkdown(Markdown):
    elements = {**Markdown.elements, "table_open": _FoldedTable}  # type: ignore[misc,unused-ignore]

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(printable(text))
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":
                    child.type = "hardbreak"


class _Checked:
    def __init__(self, reply: CheckedText) -> None:
        self._markdown = _InertMarkdown(reply.marked)
        self._figures = reply.figures

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        with console.use_theme(_THEME):
            lines = console.render_lines(self._markdown, options.update(height=None), pad=False)
        for segments in lines:
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.highlight_regex(_MARKED, f"bold #1a1b26 on {ERROR}")
            yield line
        if self._figures:
            yield plain(f"Unverified, as no tool result supports it: {'; '.join(self._figures)}", ERROR)


class Reply(Static):
    """Begins as a draft whose digits are held back, until the checked reply replaces it."""

    _draft = ""

    def extend(self, piece: str) -> None:
        self._draft += piece
        label = plain("Agent is writing. Figures appear once they are checked.\n", f"italic {MUTED}")
        self.update(label + plain(re.sub(r"\d", "░", self._draft.lstrip()), f"not italic {MUTED}"))

    def settle(self, reply: CheckedText) -> None:
        self.update(_Checked(reply))


if TYPE_CHECKING:
    from bias_agent.ui.chat.cards import Card, RunCard


Words = events.Replied | events.Notice
"""What the assistant or the program told the user."""


def widget_of(words: Words) -> Static:
    if isinstance(words, events.Replied):
        return Reply(_Checked(words.reply))
    text = plain(f"Error: {words.text}", ERROR) if words.level == "error" else plain(words.text)
    return Static(text, classes="notice")


def _call_text(call: events.ToolCalled) -> str:
    given = (f"{name}={value}" for name, value in (call.arguments or {}).items() if value not in (None, []))
    return " ".join(f"· {call.name} {' '.join(given)}".split())


class Transcript(VerticalScroll, can_focus=False):
    _draft: Reply | None = None
    _run: "RunCard | None" = None
    _start: Widget | None = None
    """Where to read the latest turn from. None follows it to its end."""

    def __init__(self, *, details: bool) -> None:
        super().__init__()
        self.latest: list[Card] = []
        """The last plan, or a turn's last results of one kind, as for several axes."""
        self._of_this_turn: dict[str, list[Card]] = {}
        self._details = details
        self._errors: set[str] = set()

    def clear(self) -> None:
        self.remove_children()
        self.anchor(False)
        self.latest, self._start = [], None

    def say(self, text: str, style: str = MUTED) -> None:
        self.mount(Static(plain(text, style), classes="notice"))

    def said(self, message: str) -> None:
        """Show the user's own message, and follow what comes of it."""
        text = plain("You > ", f"bold {ACCENT}") + plain(message, "not bold #c0caf5")
        self._start, self._errors = Static(text, classes="user"), set()
        self._of_this_turn = {}
        self.mount(self._start)
        self.anchor()

    def rewind(self) -> None:
        """Show the turn that has ended from its result, or from the user's message if it has only words."""
        if self._start is None:
            return
        # What was mounted a moment ago has no place until the next layout.
        if not (self._start.outer_size.height and self.children[-1].outer_size.height):
            self.set_timer(0.05, self.rewind)
            return
        self.anchor(False)
        # A card's title gives way when the screen is too short for it all.
        top = self._start.virtual_region.y + self._start.has_class("card")
        self.scroll_to(y=top, animate=False)

    def on_resize(self) -> None:
        if not self.is_anchored:
            self.call_after_refresh(self.rewind)

    def show(self, event: events.Event) -> None:
        from bias_agent.ui.chat.cards import RunCard, StudyRunCard
        from bias_agent.ui.plain import with_its_page

        match event:
            case events.ReplyDelta(piece):
                self._reply().extend(piece)
            case events.Replied(reply):
                self._reply().settle(reply)
                self._draft = None
            case events.ToolCalled():
                self._drop_draft()
                if self._details:
                    self.mount(Static(plain(_call_text(event)), classes="tool"))
            case events.PlanShown(plan):
                self._of_this_turn = {}
                self._add_card("Plan", plan)
                self._start = None
            case events.RunStarted(run):
                self._run = RunCard(
                    event.place, {step.metric: Count(0, step.items) for step in run.all_steps}
                )
                self.mount(self._run)
            case events.StudyStarted():
                self._run = StudyRunCard("", {})
                self.mount(self._run)
            case events.RunProgressed(progress) if self._run:
                self._run.advance(progress)
            case events.RunEnded(report) if self._run:
                self._end_run(self._run, "Report", report)
            case events.StudyEnded(studied) if self._run:
                self._end_run(self._run, type(studied).__name__.removesuffix("Report"), studied)
            case events.Reviewed():
                self._add_card("Review", event.review)
            case events.Compared():
                self._add_card("Comparison", with_its_page(event))
            case events.Diagnosed():
                self._add_card("Diagnosis", event.diagnosis)
            case events.Tabulated():
                self._add_card("Impact", event.report)
            case events.Notice(text, "error"):
                if text not in self._errors:
                    self.mount(widget_of(event))
                self._errors.add(text)
                self._start = None
            case events.Notice():
                self.mount(widget_of(event))
            case events.TurnEnded():
                self._drop_draft()

    def _add_card(self, title: str, record: object) -> None:
        from bias_agent.ui.chat.cards import Card

        self.latest = self._of_this_turn.setdefault(title, [])
        self.latest.append(Card(title, record, details=self._details))
        self.mount(self.latest[-1])
        self._start = self.latest[0]

    def _end_run(self, run: "RunCard", title: str, result: object) -> None:
        self._start = None
        if result is not None:
            run.remove()
            self._add_card(title, result)
        run.set_state("Stopped")
        self._run = None

    def _reply(self) -> Reply:
        if self._draft is None:
            self._draft = Reply()
            self.mount(self._draft)
        return self._draft

    def _drop_draft(self) -> None:
        """A stream that ended with no checked reply leaves nothing behind."""
        if self._draft is not None:
            self._draft.remove()
            self._draft = None
