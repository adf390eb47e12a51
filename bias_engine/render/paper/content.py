"""What a record gives a paper, in no format yet. Every text is as it stands: a renderer escapes it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from bias_engine.core.metric import Paper
from bias_engine.core.result import Interval
from bias_engine.render.charts import Axis
from bias_engine.render.text import number, p_value, short
from bias_engine.stats import ALPHA

_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_PLACES = 6
NONE = "–"
# Every exported bibliography holds these two.
ENGINE = Paper("The Bias Engine contributors", 2026, "Bias Engine")
HOLM = Paper("Holm", 1979, "A Simple Sequentially Rejective Multiple Test Procedure")

Prose = Sequence[str | tuple[Paper, ...]]
"""Running text. A tuple is a citation."""


@dataclass(frozen=True)
class Cell:
    lines: Sequence[str]
    notes: Sequence[str] = ()


def cell(*lines: str, notes: Iterable[str] = ()) -> Cell:
    return Cell([line for line in lines if line], list(dict.fromkeys(notes)))


@dataclass(frozen=True)
class Table:
    name: str
    caption: str
    columns: Sequence[Cell]
    groups: Sequence[tuple[Cell | None, Sequence[Sequence[Cell]]]]
    """Rows, under a heading that spans the table."""
    _: KW_ONLY
    words: Sequence[int] = (0,)
    """The columns that hold words, which may wrap. The rest hold figures."""
    matrix: bool = False
    """Each column needs only the first beside it, so a wide table may be split between any two."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Mark:
    label: str
    score: float | None
    interval: Interval | None
    _: KW_ONLY
    text: str = ""
    """The figures in words, or why there are none."""
    series: int = 0
    """Which entry of the panel's `legend` it belongs to."""
    hollow: bool = False
    position: float = 0.0
    """Along a curve."""


@dataclass(frozen=True)
class Panel:
    """Marks of one metric, on one scale."""

    title: str
    marks: Sequence[Mark]
    axis: Axis
    quantity: str
    """What the axis measures, with its unit."""
    reference: float | None
    reference_name: str = "neutral"
    _: KW_ONLY
    margin: float | None = None
    legend: Sequence[str] = ()
    along: str = ""
    """For a curve, what the marks' positions are."""
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Manuscript:
    key: str
    """Makes its labels unique among those of a paper."""
    methods: Prose
    tables: Sequence[Table]
    figures: Sequence[Sequence[Panel]]
    subject: str = ""
    """What was measured, where the marks' labels do not say."""

    @property
    def papers(self) -> list[Paper]:
        cited = (paper for each in self.methods if isinstance(each, tuple) for paper in each)
        return [paper for paper in cited if paper not in (ENGINE, HOLM)]


@dataclass(frozen=True)
class Manuscripts:
    """How a job's own records become manuscripts. It is found in a module named `manuscript`."""

    builders: Mapping[type, Callable[[Any], Manuscript]]


def typeset(value: float, places: int, apart_from: float | None = None) -> str:
    """With a true minus sign, and with more decimals where fewer would put it on `apart_from`."""
    places = min(places, 1 if abs(value) >= 100 else 2 if abs(value) >= 10 else places)
    while value != apart_from and apart_from and round(value, places) == apart_from and places < _MOST_PLACES:
        places += 1
    while 0.001 <= abs(value) < 0.5 * 10**-places:  # beside other decimals, a power of ten reads badly
        places += 1
    digits, _, power = number(value, places).partition("e")
    return digits.replace("-", "−") + (f"×10{str(int(power)).translate(_RAISED)}" if power else "")


def limits(interval: Interval | None, places: int, neutral: float | None = None) -> str:
    if interval is None:
        return "no interval"
    return f"[{typeset(interval[0], places, neutral)}, {typeset(interval[1], places, neutral)}]"


def with_limits(score: float, interval: Interval | None, places: int, neutral: float | None = None) -> str:
    return typeset(score, places) + (" " if interval else ", ") + limits(interval, places, neutral)


def constant(value: float | None) -> str:
    return NONE if value is None else short(value).replace("-", "−")


def probability(value: float | None) -> str:
    """One that is just under the test's level must not read as that level."""
    if value is None:
        return NONE
    return p_value(value).lstrip("p=") if value < 0.001 else typeset(value, 3, ALPHA)
