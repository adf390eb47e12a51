"""The assistant's words: Markdown with nothing live in it, behind a bar that only replies have."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table
from rich.text import Text
from rich.theme import Theme
from textual.widgets import Static

from bias_agent.figures import MARK, CheckedText
from bias_agent.ui.chat.text import ACCENT, ERROR, MUTED, plain
from bias_engine.host import printable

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
