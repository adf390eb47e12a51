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
        yield plain("Agent", f"bold {ACCENT}")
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
    from bias_agent.ui.chat.cards import RunCard


def _call_text(call: events.ToolCalled) -> str:
    given = (f"{name}={value}" for name, value in (call.arguments or {}).items() if value not in (None, []))
    return " ".join(f"· {call.name} {' '.join(given)}".split())


class Transcript(VerticalScroll, can_focus=False):
    _draft: Reply | None = None
    _run: "RunCard | None" = None

    def say(self, text: str, style: str = MUTED) -> None:
        self.mount(Static(plain(text, style), classes="notice"))

    def said(self, message: str) -> None:
        """Show the user's own message, and follow what comes of it."""
        self.mount(
            Static(plain("You > ", f"bold {ACCENT}") + plain(message, "not bold #c0caf5"), classes="user")
        )
        self.anchor()

    def bring_to_top(self, widget: Widget) -> None:
        self.anchor(False)
        # A card that was mounted a moment ago has no place until the next layout.
        if widget.is_attached and not widget.outer_size.height:
            self.set_timer(0.05, lambda: self.bring_to_top(widget))
        else:
            self.call_after_refresh(lambda: self.scroll_to(y=widget.virtual_region.y, animate=False))

    def show(self, event: events.Event) -> None:
        from bias_agent.ui.chat.cards import Card, ReportCard, RunCard, StudyRunCard
        from bias_agent.ui.plain import with_its_page

        match event:
            case events.ReplyDelta(piece):
                self._reply().extend(piece)
            case events.Replied(reply):
                self._reply().settle(reply)
                self._draft = None
            case events.ToolCalled():
                self._drop_draft()
                self.mount(Static(plain(_call_text(event)), classes="tool"))
            case events.ToolReturned(name, result) if "error" in result and not result.get("shown_to_user"):
                self.mount(Static(plain(f"· {name}: {result['error']}".replace("\n", " ")), classes="tool"))
            case events.PlanShown(plan):
                self.mount(Card("Plan", plan))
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
                self._end_run(self._run, ReportCard(report) if report else None)
            case events.StudyEnded(studied) if self._run:
                title = type(studied).__name__.removesuffix("Report")
                self._end_run(self._run, Card(title, studied).add_class("study") if studied else None)
            case events.Reviewed():
                self.mount(Card("Review", event.review))
            case events.Compared():
                self.mount(Card("Comparison", with_its_page(event)))
            case events.Diagnosed():
                self.mount(Card("Diagnosis", event.diagnosis))
            case events.Notice(text, "error"):
                self.say(f"Error: {text}", ERROR)
            case events.Notice(text):
                self.say(text, "")
            case events.TurnEnded():
                self._drop_draft()

    def _end_run(self, run: "RunCard", result: Widget | None) -> None:
        if result is not None:
            run.remove()
            self.mount(result)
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
