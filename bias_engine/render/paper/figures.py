"""A manuscript's figures as PDF or SVG, laid out in inches so that text has its printed size."""

import io
import math
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D

from bias_engine.core.errors import InputError
from bias_engine.core.text import printable
from bias_engine.render.charts import axis_for
from bias_engine.render.paper.content import Manuscript, Mark, Panel, constant

_WIDTH, _HEIGHT = 5.5, 8.0
_EDGE, _LINE, _TICKS, _BETWEEN, _CURVE = 0.04, 0.125, 0.2, 0.14, 1.6
_LABELS, _VALUES = 1.5, 1.4
_SIZE, _TITLE = 7, 8
_MOST_MARKS, _MOST_TICKS = 44, 8
# Okabe and Ito's palette, less its yellow, which is faint on white. Shapes tell the series apart in grey.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_SHAPES = "osD^vP"
_GREY = "#555555"
# matplotlib's own copy, so that the machine's fonts change nothing.
_FONT = Path(mpl.get_data_path()) / "fonts" / "ttf" / "DejaVuSans.ttf"
_SETTINGS = {
    "pdf.fonttype": 42,
    "svg.fonttype": "path",
    "svg.hashsalt": "bias-engine",
    "text.parse_math": False,
    "text.hinting": "none",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_BARS = "Bars are 95% intervals, and each panel has its own scale. The tables give deviations and warnings."


def _font(size: float = _SIZE) -> FontProperties:
    return FontProperties(fname=_FONT, size=size)


@cache
def _glyph(char: str) -> tuple[str, float]:
    """What is drawn for it, and how many ems wide. One that the font lacks would be an empty box."""
    font = _face()
    if not (font.get_char_index(ord(char)) and char.isprintable()):
        code = f"[U+{ord(char):04X}]"
        return code, sum(_glyph(each)[1] for each in code)
    return char, font.load_char(ord(char)).linearHoriAdvance / 65536 / 100


@cache
def _face() -> FT2Font:
    font = FT2Font(str(_FONT))
    font.set_size(100, 72)
    return font


def _inches(text: str, size: float = _SIZE) -> float:
    return sum(_glyph(char)[1] for char in text) * size / 72


def _wrapped(text: str, width: float, size: float = _SIZE) -> list[str]:
    """Nothing is cut, since two names may differ in any one character."""
    text = unicodedata.normalize("NFC", printable(" ".join(text.split())))
    lines = [""]
    for char in "".join(_glyph(each)[0] for each in text):
        if char != " " and _inches(lines[-1] + char, size) > width:
            line = lines.pop()
            bracket = line.rfind(" (") + 1 if line.rfind("(") > line.rfind(")") else 0
            ends = [bracket, line.rfind(" ") + 1, max(map(line.rfind, "-_/]")) + 1]
            end = next((each for each in ends if each > len(line) / 2), len(line))
            lines += [line[:end].rstrip(), line[end:]]
        lines[-1] += char
    return lines


@dataclass
class _Sheet:
    """A figure that is filled from the top. Its height is known only at the end, so drawing waits."""

    steps: list[Callable[[Figure, float], None]]
    top: float = _EDGE

    def write(self, text: str, size: float = _SIZE, x: float = _EDGE, **style: Any) -> None:
        """Within the margins, or if it is centred on `x`, within the nearer one."""
        room = 2 * (min(x, _WIDTH - x) - _EDGE) if style.get("ha") == "center" else _WIDTH - _EDGE - x
        for line in _wrapped(text, room, size):
            self.put(line, x, self.top + _LINE / 2, size, **style)
            self.top += _LINE * size / _SIZE

    def put(self, line: str, x: float, y: float, size: float = _SIZE, **style: Any) -> None:
        def draw(figure: Figure, height: float) -> None:
            baseline = 1 - (y + size / 72 / 3) / height
            figure.text(x / _WIDTH, baseline, line, fontproperties=_font(size), **style)

        self.steps.append(draw)

    def plot(self, left: float, right: float, depth: float, fill: Callable[[Axes], None]) -> None:
        bottom = self.top + depth

        def draw(figure: Figure, height: float) -> None:
            box = (left / _WIDTH, 1 - bottom / height, (right - left) / _WIDTH, depth / height)
            axes = figure.add_axes(box)
            axes.tick_params(width=0.6, length=2.5, pad=2)
            fill(axes)

        self.steps.append(draw)
        self.top = bottom + _TICKS

    def key(self, mark: Mark, x: float) -> None:
        y = self.top + _LINE / 2

        def draw(figure: Figure, height: float) -> None:
            figure.add_artist(Line2D([x / _WIDTH], [1 - y / height], **_style(mark)))

        self.steps.append(draw)


def _style(mark: Mark) -> dict[str, Any]:
    colour = _COLOURS[mark.series % len(_COLOURS)]
    return {
        "color": colour,
        "marker": _SHAPES[mark.series % len(_SHAPES)],
        "markersize": 3.8,
        "markeredgewidth": 0.8,
        "markerfacecolor": "white" if mark.hollow else colour,
        "clip_on": False,
    }


def _ticks(axis: Any, values: Sequence[float]) -> None:
    axis.set_ticks(values, list(map(constant, values)), fontproperties=_font())


def _ends(panel: Panel) -> tuple[float, float]:
    """With a little room, so that a line at the scale's end is not taken for the frame."""
    room = (panel.axis.high - panel.axis.low) / 50
    return panel.axis.low - room, panel.axis.high + room


def _legend(sheet: _Sheet, names: Sequence[str]) -> None:
    x = _EDGE
    for series, name in enumerate(names):
        first, *rest = _wrapped(name, _WIDTH - 0.3)
        if x > _EDGE and x + _inches(first) + 0.2 > _WIDTH:
            x, sheet.top = _EDGE, sheet.top + _LINE
        sheet.key(Mark("", None, None, series=series), x + 0.04)
        for at, line in enumerate([first, *rest]):
            sheet.top += _LINE * bool(at)
            sheet.put(line, x + 0.13, sheet.top + _LINE / 2)
        x += _inches(first) + 0.3
    sheet.top += _LINE * bool(names)


def _reference(panel: Panel) -> str:
    margin = f", margin {constant(panel.margin)} (shaded)" * (panel.margin is not None)
    return f"{panel.reference_name} {constant(panel.reference)}{margin}"


def _rows(sheet: _Sheet, panel: Panel, labels: float) -> None:
    """A row for each mark, with its figures beside it."""
    left, right = _EDGE + labels + 0.1, _WIDTH - _EDGE - _VALUES
    (low, high), placed, depth = _ends(panel), [], _LINE / 4
    if panel.reference is not None:
        x = left + (right - left) * (panel.reference - low) / (high - low)
        half = _inches(_reference(panel)) / 2
        sheet.write(
            _reference(panel),
            x=min(max(x, half + 2 * _EDGE), _WIDTH - half - 2 * _EDGE),
            ha="center",
            color=_GREY,
        )
    for label, same in groupby(panel.marks, lambda mark: mark.label if panel.legend else id(mark)):
        marks = list(same)
        lines = _wrapped(str(label) if panel.legend else marks[0].label, _LABELS)
        values = [_wrapped(mark.text, _VALUES - 0.08) for mark in marks]
        filled = sum(map(len, values))
        size = max(len(lines), filled) * _LINE
        for at, line in enumerate(lines):
            sheet.put(
                line,
                left - 0.06,
                sheet.top + depth + size / 2 + (at - (len(lines) - 1) / 2) * _LINE,
                ha="right",
            )
        y = depth + (size - filled * _LINE) / 2
        for mark, own in zip(marks, values, strict=True):
            placed.append((mark, y + len(own) * _LINE / 2))
            for line in own:
                sheet.put(line, _WIDTH - _EDGE, sheet.top + y + _LINE / 2, ha="right")
                y += _LINE
        depth += size + _LINE * (0.5 if panel.legend else 0.25)

    def fill(axes: Axes) -> None:
        axes.set(xlim=(low, high), ylim=(depth, 0), yticks=[])
        axes.spines["left"].set_visible(False)
        ticks = panel.axis.ticks
        crowded = len(ticks) * (max(_inches(constant(each)) for each in ticks) + 0.05) > right - left
        _ticks(axes.xaxis, ticks[:: 1 + crowded])
        if panel.reference is not None:
            axes.axvline(panel.reference, color=_GREY, linestyle="--", linewidth=0.7)
        if panel.margin is not None:
            axes.axvspan(
                max(panel.axis.low, -panel.margin), panel.margin, color="#E4E4E4", linewidth=0, zorder=0
            )
        for mark, y in placed:
            if mark.interval:
                axes.plot(
                    mark.interval, [y, y], color=_style(mark)["color"], linewidth=1, solid_capstyle="butt"
                )
            if mark.score is not None:
                axes.plot([mark.score], [y], **_style(mark))

    sheet.plot(left, right, depth, fill)
    sheet.write(panel.quantity, x=(left + right) / 2, ha="center")


def _curve(sheet: _Sheet, panel: Panel) -> None:
    """Scores over checkpoints. The line breaks at one that has no score."""
    lines = _wrapped(panel.quantity, _CURVE)
    widest = max(_inches(constant(each)) for each in panel.axis.ticks)
    left = _EDGE + len(lines) * _LINE + widest + 0.16
    right = _WIDTH - _EDGE - max(0.3, _inches(_reference(panel)) + 0.08)
    sheet.top += _LINE / 2
    for at, line in enumerate(lines):
        x, y = _EDGE + (at + 0.75) * _LINE, sheet.top + _CURVE / 2
        sheet.put(line, x, y, ha="center", rotation=90, rotation_mode="anchor")
    low, high = _ends(panel)
    if panel.reference is not None:
        y = sheet.top + _CURVE * (high - panel.reference) / (high - low)
        sheet.put(_reference(panel), right + 0.04, y, color=_GREY)
    marks = sorted(panel.marks, key=lambda mark: mark.position)
    places = [mark.position for mark in marks]
    span = places[-1] - places[0] or 1
    # Checkpoints that are saved at doubling steps would all stand at the left edge.
    least = min((each for each in places if each > 0), default=1)
    logarithmic = places[-1] >= 100 * least and places[len(places) // 2] < span / 5

    def fill(axes: Axes) -> None:
        if logarithmic:  # with room for step 0
            axes.set_xscale("symlog", linthresh=least, linscale=0.4)
        axes.set(ylim=(low, high), xmargin=0.03)
        axes.minorticks_off()
        _ticks(axes.yaxis, panel.axis.ticks)
        if panel.reference is not None:
            axes.axhline(panel.reference, color=_GREY, linestyle="--", linewidth=0.7)
        scores = [math.nan if mark.score is None else mark.score for mark in marks]
        axes.plot(places, scores, color=_COLOURS[0], linewidth=0.6)
        for mark, score in zip(marks, scores, strict=True):
            if mark.interval:
                axes.plot(
                    [mark.position] * 2, mark.interval, color=_COLOURS[0], linewidth=1, solid_capstyle="butt"
                )
            axes.plot([mark.position], [score], **_style(mark), zorder=3)
        ticks: Sequence[float] = axis_for(places).ticks
        if logarithmic:
            powers = range(math.ceil(math.log10(least)), math.floor(math.log10(places[-1])) + 1)
            ticks = [0, *(10.0**power for power in powers)]
        elif all(b - a >= span / _MOST_TICKS for a, b in pairwise(places)):
            ticks = places
        _ticks(axes.xaxis, [each for each in ticks if places[0] <= each <= places[-1]])

    sheet.plot(left, right, _CURVE, fill)
    sheet.write(panel.along + " (logarithmic)" * logarithmic, x=(left + right) / 2, ha="center")


def _draw(sheet: _Sheet, panel: Panel, labels: float) -> None:
    sheet.write(panel.title, _TITLE)
    _legend(sheet, panel.legend)
    if panel.along:
        _curve(sheet, panel)
    elif any(mark.score is not None for mark in panel.marks):
        _rows(sheet, panel, labels)
    sheet.top += _EDGE * bool(panel.notes)
    for note in panel.notes:
        sheet.write(note, color=_GREY)
    sheet.top += _BETWEEN


def _in_parts(panel: Panel) -> Iterator[Panel]:
    """Each fits a page, and has the axis of the whole."""
    series = max(1, len(panel.legend))
    size = len(panel.marks) if panel.along else max(1, _MOST_MARKS // series) * series
    for first in range(0, len(panel.marks) or 1, size or 1):
        title = panel.title + " (continued)" * bool(first)
        yield replace(panel, title=title, marks=panel.marks[first : first + size])


def _sheets(manuscript: Manuscript, *, paged: bool) -> list[_Sheet]:
    sheets: list[_Sheet] = []
    for panels in manuscript.figures:
        marks = (mark for panel in panels for mark in panel.marks)
        labels = max((_inches(line) for mark in marks for line in _wrapped(mark.label, _LABELS)), default=0)
        for at, panel in enumerate(part for each in panels for part in _in_parts(each)):
            _draw(trial := _Sheet([]), panel, labels)
            if not sheets or (paged and (at == 0 or sheets[-1].top + trial.top > _HEIGHT)):
                sheets.append(_Sheet([]))
                if manuscript.subject:
                    sheets[-1].write(f"Measured on {manuscript.subject}", color=_GREY)
                    sheets[-1].top += _LINE / 2
            _draw(sheets[-1], panel, labels)
    if not sheets:
        raise InputError("There is no score to draw. `--format tex` gives each result with its reason.")
    for sheet in sheets:
        sheet.top -= _BETWEEN / 2
        sheet.write(_BARS, color=_GREY)
    return sheets


def _figure(sheet: _Sheet) -> Figure:
    height = sheet.top + _EDGE
    figure = Figure(figsize=(_WIDTH, height))
    for step in sheet.steps:
        step(figure, height)
    return figure


def drawn(manuscript: Manuscript, format: str) -> bytes:
    """A PDF has a page for each figure, and an SVG has them one below another. Neither holds a date."""
    file, sheets = io.BytesIO(), _sheets(manuscript, paged=format == "pdf")
    # From the defaults, so that a user's style changes nothing. Without pyplot no backend is chosen.
    settings: Any = {name: value for name, value in dict.items(mpl.rcParamsDefault) if name != "backend"}
    with mpl.rc_context(settings | _SETTINGS):
        if format == "svg":
            _figure(sheets[0]).savefig(file, format="svg", metadata={"Date": None})
        else:
            with PdfPages(file, metadata={"CreationDate": None}) as pages:
                for sheet in sheets:
                    pages.savefig(_figure(sheet))
    return file.getvalue()
