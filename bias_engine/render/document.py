"""What a job has to say, as plain blocks. A job builds it once, and a renderer for each format lays it out.

Every text is as it stands: escaping is the renderer's work.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from pathlib import Path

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
class Table(Block):
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()
    """The columns that hold figures."""
    picture: "Plot | Shades | Sequence[Score] | None" = None
    """The same rows on one axis, as a heatmap, or each on its own axis, for a format that can draw them."""
    screenful: int = 24
    rest: str = "report.json"
    """Where the rows are that a renderer has no room for."""


@dataclass(frozen=True)
class Chart(Block):
    """Figures with their intervals, on one axis."""

    plot: Plot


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
    bare: bool = False
    """A screen does without its title."""
    anchor: str = ""
    folded: bool | None = None
    """Whether it starts folded, where a reader may fold it."""


@dataclass(frozen=True, kw_only=True)
class Entry(Block):
    """One metric or method, with its badges and notices."""

    name: str
    badges: Sequence[str] = ()
    data: str = ""
    """What it was measured on, since a metric's name alone suggests its paper's data."""
    aside: str = ""
    summary: str = ""
    reading: Reading | None = None
    flags: Sequence[str] = ()
    key: str = ""
    """What stands for it in a picture."""
    anchor: str = ""
    about: Sequence[Block] = ()
    notices: Sequence[Notice] = ()
    shared: int = 0
    """How many more deviations it has, which stand once for several entries, at the anchor `deviations`."""
    blocks: Sequence[Block] = ()


@dataclass(frozen=True, kw_only=True)
class Finding(Entry):
    """An entry's verdict in a few words. `anchor` leads to the entry."""

    primary: bool = False


@dataclass(frozen=True, kw_only=True)
class Score(Entry):
    """A run's result. Its `summary` states the figures, for a format that does not set them out itself."""

    family: str
    status: str
    row: Row
    neutral: float | None
    plot: Plot | None
    remark: str = ""
    """What follows the figures on a screen."""


@dataclass(frozen=True, kw_only=True)
class Document:
    blocks: Sequence[Block]
    answer: Sequence[str] = ()
    """Two or three sentences, which every format puts first: who is favoured or linked with what, how
    strongly and how surely, and what was not shown. They quote no row, item or reply."""
    glance: Sequence[Block] = ()
    """What a screen shows in place of `opening` and `blocks` until it is asked for the details."""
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
            glance=seen(self.glance, view, quotes=quotes),
        )

    def folded(self) -> "Document":
        """What a screen shows first. One with no `glance` has nothing to fold."""
        return replace(self, opening=(), blocks=self.glance) if self.glance else self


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
                own, titled = inner(block.blocks), block.title and not (block.bare and view in View.SCREEN)
                kept += [replace(block, blocks=own)] if own and titled else own
            case Entry():
                notices = [each for each in inner(block.notices) if isinstance(each, Notice)]
                kept.append(
                    replace(block, about=inner(block.about), notices=notices, blocks=inner(block.blocks))
                )
            case Notice() if not quotes:
                kept.append(replace(block, rows=()))
            case Facts([]) | Bullets([]):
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
