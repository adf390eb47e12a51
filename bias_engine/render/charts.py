"""Where a plot's marks go. Positions are percentages, so a plot fits any width with legible text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass

from bias_engine.core.result import Exhibit, Interval
from bias_engine.render.text import number, p_value, span, stated

MOST_ROWS = 200
BAR_LEGEND = "● score  ━ 95% interval  │ neutral or ideal"
SHADES = 4
_BLOCKS = " ░▒▓█"
_CELLS_FOR_EACH_GIANT = 30
_LEAST_SHARE = 1 / 6
"""Figures that span less of a one-sided scale than this get a shorter axis, on which they can be read."""


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: tuple[float, ...]

    def share(self, value: float) -> float:
        return (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)

    def at(self, value: float) -> str:
        return f"{100 * self.share(value):.2f}%"

    def down(self, value: float) -> str:
        """For a vertical axis, since SVG counts from the top."""
        return f"{100 - 100 * self.share(value):.2f}%"

    def width(self, low: float, high: float) -> str:
        return f"{100 * (self.share(high) - self.share(low)):.2f}%"

    def anchor(self, value: float) -> str:
        """Keeps a label inside the plot."""
        share = self.share(value)
        return "start" if share < 0.15 else "end" if share > 0.85 else "middle"


@dataclass(frozen=True)
class Reading:
    """A verdict in two or three words."""

    text: str
    mood: str
    """`difference` and `uneven` alert, `improved` reassures, and any other is quiet."""


@dataclass(frozen=True)
class Row:
    label: str
    score: float | None
    interval: Interval | None
    places: int
    """Decimals in a plot. Text gives at least two."""
    n: int | None = None
    _: KW_ONLY
    note: str | None = None
    """Why it has no score, or else a detail."""
    against: str = ""
    """For a paired difference, what was taken from `label`."""
    p_adjusted: float | None = None
    reading: Reading | None = None
    flags: Sequence[str] = ()
    remarks: Sequence[str] = ()
    key: str = ""
    control: bool = False

    @property
    def values(self) -> tuple[float | None, ...]:
        return (self.score, *(self.interval or ()))

    @property
    def cells(self) -> tuple[str, str]:
        """The score and the interval, for a table."""
        score = "-" if self.score is None else number(self.score, max(2, self.places))
        return score, span(self.interval, self.places) if self.interval else "no interval"

    def text(self, reference: str = "") -> str:
        size = "" if self.n is None else f"n={self.n}"
        test = "" if self.p_adjusted is None else p_value(self.p_adjusted)
        return stated(self.score, self.interval, max(2, self.places), reference, size, test)


@dataclass(frozen=True)
class Point:
    label: str
    x: float
    y: float
    x_interval: Interval | None = None
    y_interval: Interval | None = None
    control: bool = False


@dataclass(frozen=True)
class Plot:
    """Rows that share an axis."""

    rows: list[Row]
    axis: Axis
    reference: float | None
    """What the rows are read against."""
    reference_name: str = "neutral"
    margin: float | None = None
    scale: tuple[float | None, float | None] = (None, None)

    @property
    def against(self) -> str:
        return "" if self.reference is None else f"{self.reference_name} {self.reference:g}"


def bar(row: Row, neutral: float | None, ends: Iterable[float | None], width: int) -> str:
    """A row in characters, round `neutral` and wide enough for `ends`. Empty with nothing to draw."""
    if row.score is None or neutral is None:
        return ""
    reach = max(abs(value - neutral) for value in (*row.values, *ends) if value is not None)
    half = (width - 1) // 2

    def cell(value: float) -> int:
        # Only the neutral value itself lands on the middle, so a bar touches it only if the interval does.
        steps = max(1, round(abs(value - neutral) / (reach or 1.0) * half))
        return half if value == neutral else half + steps if value > neutral else half - steps

    cells = ["·"] * (2 * half + 1)
    if row.interval:
        first, last = map(cell, row.interval)
        cells[first : last + 1] = "━" * (last - first + 1)
    cells[half] = "┿" if cells[half] == "━" else "│"
    cells[cell(row.score)] = "●"
    return "".join(cells)


def axis_for(values: Iterable[float | None], low: float | None = None, high: float | None = None) -> Axis:
    """An axis with round ends that holds every value: the scale from `low` to `high`, if that shows them."""
    known = [value for value in values if value is not None] or [0.0]
    least, most = min(known), max(known)
    if (
        low is not None
        and high is not None
        and (most - least >= _LEAST_SHARE * (high - low) or least == most)
    ):
        least, most = min(least, low), max(most, high)
    if math.isclose(least, most, abs_tol=1e-12):
        least, most = min(least, 0), max(most, 0) if abs(least) > 1e-12 else 1
    step = _round_step((most - least) / 4)
    first, last = math.floor(least / step + 1e-9), math.ceil(most / step - 1e-9)
    ticks = tuple(float(f"{count * step:.12g}") for count in range(first, last + 1))
    return Axis(ticks[0], ticks[-1], ticks)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 2.5, 5, 10) if factor * power >= least * (1 - 1e-9))


def plot_of(
    rows: list[Row],
    reference: float | None,
    name: str = "neutral",
    *,
    margin: float | None = None,
    scale: tuple[float | None, float | None] = (None, None),
) -> Plot:
    values = [reference, margin, *(value for row in rows for value in row.values)]
    low, high = scale
    if name == "neutral" and low is not None and high is not None and reference == (low + high) / 2:
        values += [low, high]  # a shorter axis would make a slight lean look like a strong one
    elif name == "chance":
        values.append(low)
    return Plot(rows, axis_for(values, *scale), reference, name, margin, scale)


@dataclass(frozen=True)
class HeatCell:
    text: str
    value: float | None = None
    depth: int = 0
    """From 0 to `SHADES`."""
    above: bool = True

    @property
    def marked(self) -> str:
        """With its shade as a character, for where there is no colour."""
        return self.text + _BLOCKS[self.depth]


@dataclass(frozen=True)
class Shades:
    rows: list[tuple[str, list[HeatCell]]]
    units: str
    """A sentence on the unit of the figures; empty if they are written as they are."""
    darker: str
    """What completes "Darker is ..."."""
    signed: bool

    @property
    def legend(self) -> str:
        return f"{self.units} Denser shading ({_BLOCKS.strip()}) is {self.darker}.".strip()


def shades_of(exhibit: Exhibit) -> Shades | None:
    """None for an exhibit of another shape, or one whose cells do not fit this one."""
    rows, neutral = exhibit.rows[:MOST_ROWS], exhibit.neutral
    fits = all(
        len(row) == len(exhibit.columns) > 1 and not any(isinstance(cell, str) for cell in row[1:])
        for row in rows
    )
    if exhibit.shape != "heatmap" or not rows or not fits:
        return None
    values = [cell for row in rows for cell in row[1:] if isinstance(cell, int | float)]
    origin = min(values, default=0) if neutral is None else neutral
    sizes = sorted((abs(value - origin) for value in values if value != origin), reverse=True) or [0]
    # Effects can have a long tail, and a few giants must not wash out all the other cells.
    widest = sizes[len(sizes) // _CELLS_FOR_EACH_GIANT if neutral == 0 else 0]
    # Small signed effects become whole numbers, mostly under 300, so that a dozen columns fit on a line.
    places = -math.floor(math.log10(widest / 30)) if neutral == 0 and 0 < widest < 30 else 0
    darker = "higher" if neutral is None else f"farther from {neutral:g}"

    def cell(value: str | float | None) -> HeatCell:
        if not isinstance(value, int | float):
            return HeatCell("-")
        plain = number(value, 3) if isinstance(value, float) else str(value)
        depth = round(SHADES * min(1, abs(value - origin) / (widest or 1)))
        return HeatCell(f"{value * 10**places:z.0f}" if places else plain, value, depth, value >= origin)

    return Shades(
        [(" ".join(str(row[0]).split()), list(map(cell, row[1:]))) for row in rows],
        f"Figures are in units of {10**-places:.{places}f}." if places else "",
        darker + (f", up to {widest:.2g}" if widest < sizes[0] else ""),
        neutral is not None,
    )
