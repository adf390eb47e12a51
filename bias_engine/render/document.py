"""What a job has to say, as plain blocks. A job builds it once, and a renderer for each format lays it out.

Every text is as it stands: escaping is the renderer's work.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from pathlib import Path
from typing import Self

from bias_engine.core.data import Provenance
from bias_engine.core.result import Interval
from bias_engine.render.charts import Axis, Plot, Point, Reading, Row, Shades


class View(Flag):
    """How much a reader is shown. A renderer asks for one of the first four, and a block may be in any."""

    SUMMARY = auto()
    BREAKDOWN = auto()
    """The summary, with each score's parts."""
    RECORD = auto()
    """Short, and fit to stand alone: findings, scores, and how they were got."""
    FULL = auto()
    SCREEN = SUMMARY | BREAKDOWN
    FILE = RECORD | FULL
    DETAIL = BREAKDOWN | FULL
    ALL = SCREEN | FILE


class Verbatim(str):
    """Text to be copied exactly, such as a hash."""


class Link(str):
    """Text that leads to a part of the same document."""

    anchor: str

    def __new__(cls, text: str, anchor: str) -> Self:
        link = super().__new__(cls, text)
        link.anchor = anchor
        return link


@dataclass(frozen=True, kw_only=True)
class Block:
    views: View = View.ALL
    quotes: bool = False
    """It may hold a user's rows, a dataset's items or a model's replies, so no LLM may see it."""


@dataclass(frozen=True)
class Later(Block):
    """Blocks that cost something to build, so only a view that shows them does. No renderer meets one."""

    build: Callable[[], Iterable[Block]]


@dataclass(frozen=True)
class Paragraph(Block):
    text: str
    aside: bool = False
    """It helps to read what is near it."""


GAP = Paragraph("", views=View.SCREEN)


@dataclass(frozen=True)
class Notice(Block):
    """What must be read with a score, such as a `deviation` or a `warning`."""

    kind: str
    text: str
    whose: str = ""
    """The runs or methods that it holds for, unless that is all of them."""
    rows: tuple[str, ...] = ()
    """The ids of the user's rows that it is about."""

    @property
    def label(self) -> str:
        return f"{self.kind} ({self.whose})" if self.whose else self.kind

    @property
    def warns(self) -> bool:
        return self.kind in ("warning", "older method", "licence")


@dataclass(frozen=True)
class Facts(Block):
    pairs: Sequence[tuple[str, str]]
    wide: bool = False
    """Each is a sentence about the things that its label lists."""


@dataclass(frozen=True)
class Bullets(Block):
    lines: Sequence[str]


@dataclass(frozen=True)
class Code(Block):
    text: str


@dataclass(frozen=True)
class Quotation(Block):
    text: str


@dataclass(frozen=True)
class Files(Block):
    files: Sequence[Provenance]


@dataclass(frozen=True)
class Table(Block):
    columns: Sequence[str]
    rows: Sequence[Sequence[str | Row]]
    numeric: Sequence[int] = ()
    """The columns that hold figures."""
    screenful: int = 24
    rest: str = "report.json"
    """Where the rows are that a renderer has no room for."""


@dataclass(frozen=True)
class Chart(Block):
    """Figures with their intervals, on one axis."""

    plot: Plot
    ranked: bool = False
    """The rows are rivals, to be seen side by side even in plain text."""


@dataclass(frozen=True)
class Heatmap(Block):
    columns: Sequence[str]
    shades: Shades


@dataclass(frozen=True)
class Scatter(Block):
    """Only a picture: its figures must stand in another block too."""

    points: Sequence[Point]
    labels: Sequence[Point]
    x: Axis
    y: Axis
    caption: str
    across: str = ""
    limit: float | None = None
    """The tolerance on `x`, in percent. What is wanted lies within it, and below the origin."""


@dataclass(frozen=True)
class Version:
    """One group's prompt, with what it drew."""

    group: str
    prompt: str
    reading: str = ""
    replies: Sequence[tuple[str, int]] = ()
    """Each with how often it came, the commonest first."""


@dataclass(frozen=True)
class Item(Block):
    """A quoted item: its labelled texts and what was measured, or its versions."""

    name: str
    shown: Sequence[tuple[str, str]] = ()
    values: Sequence[tuple[str, str]] = ()
    versions: Sequence[Version] = ()
    flags: Sequence[str] = ()
    """Why its versions may differ in more than the group."""
    quotes: bool = field(default=True, kw_only=True)


@dataclass(frozen=True)
class Section(Block):
    """With no title, its blocks stand in its place. With no blocks, it is left out."""

    title: str
    blocks: Sequence[Block]
    label: str | None = None
    """Its title on a screen, if that differs."""
    anchor: str = ""
    folded: bool | None = None
    """Whether it starts folded, where a reader may fold it."""
    abreast: bool = False
    appendix: bool = False


@dataclass(frozen=True, kw_only=True)
class Entry(Block):
    """One metric or method, with its badges and notices."""

    name: str
    badges: Mapping[str, str] = field(default_factory=dict)
    """Each with whom it holds for, unless that is all."""
    aside: str = ""
    summary: str = ""
    reading: Reading | None = None
    flags: Sequence[str] = ()
    key: str = ""
    """What stands for it in a picture."""
    anchor: str = ""
    about: Sequence[Block] = ()
    notices: Sequence[Block] = ()
    shared: int = 0
    """How many more deviations it has, which stand once for every entry, at the anchor `deviations`."""
    blocks: Sequence[Block] = ()


@dataclass(frozen=True, kw_only=True)
class Finding(Entry):
    """An entry's verdict in a few words. `anchor` leads to the entry."""

    text: str
    data: str = ""
    primary: bool = False


@dataclass(frozen=True, kw_only=True)
class Score(Entry):
    family: str
    version: int
    status: str
    reason: str | None
    score: float | None
    interval: Interval | None
    n: int
    places: int
    neutral: float | None
    chance: float | None
    p_adjusted: float | None
    plot: Plot | None
    data: str = ""
    """A metric's name alone suggests its paper's data."""

    @property
    def row(self) -> Row:
        return Row(self.name, self.score, self.interval, self.places, self.n)


@dataclass(frozen=True)
class Overview(Block):
    """Scores at a glance, each on a scale of its own."""

    scores: Sequence[Score]


@dataclass(frozen=True, kw_only=True)
class Document:
    blocks: Sequence[Block]
    title: str = ""
    subject: str = ""
    date: str = ""
    scope: Sequence[tuple[str, str]] = ()
    footer: str = ""
    """With the four above, what frames a file."""
    opening: Sequence[Block] = ()
    closing: Mapping[str, str | Path] = field(default_factory=dict)
    """With `opening`, what frames it on a screen. It ends with what a yes costs, or where the files are."""

    def seen(self, view: View, *, quotes: bool) -> "Document":
        """Only what this view shows."""
        return replace(
            self,
            opening=seen(self.opening, view, quotes=quotes),
            blocks=seen(self.blocks, view, quotes=quotes),
        )


def seen(blocks: Iterable[Block], view: View, *, quotes: bool) -> list[Block]:
    def inner(own: Iterable[Block]) -> list[Block]:
        return seen(own, view, quotes=quotes)

    kept: list[Block] = []
    for block in blocks:
        if view not in block.views or (block.quotes and not quotes):
            continue
        match block:
            case Later():
                kept += inner(block.build())
            case Section():
                title = block.label if view in View.SCREEN and block.label is not None else block.title
                own = inner(block.blocks)
                kept += [replace(block, title=title, blocks=own)] if own and (title or block.abreast) else own
            case Entry():
                about, notices, own = map(inner, (block.about, block.notices, block.blocks))
                kept.append(replace(block, about=about, notices=notices, blocks=own))
            case Notice() if not quotes:
                kept.append(replace(block, rows=()))
            case Facts([]) | Bullets([]) | Files([]):
                pass
            case _:
                kept.append(block)
    return kept


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    """Each block, and then those within it."""
    for block in blocks:
        yield block
        if isinstance(block, Entry):
            yield from walk([*block.about, *block.notices, *block.blocks])
        elif isinstance(block, Section):
            yield from walk(block.blocks)
