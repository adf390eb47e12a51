"""A document in colour, within 80 columns. Its lines are the terminal's."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from bias_agent.ui.chat.text import ACCENT, ERROR, FIDELITY, MUTED, WARNING, plain
from bias_engine.render.document import Block, Document, View
from bias_engine.render.formats import document_of
from bias_engine.render.terminal import Line, lines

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
