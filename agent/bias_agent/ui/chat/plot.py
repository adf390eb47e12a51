"""An interval drawn against its neutral value, which is always the middle cell."""

from rich.text import Text

from bias_agent.ui.chat.text import ACCENT, MUTED, plain
from bias_engine.host import Interval, Score

LEGEND = "● score  ━ 95% interval  │ neutral or ideal"


def plot(result: Score, width: int) -> str:
    """Empty where there is no score, or nothing to draw it against."""
    score, neutral = result.score, result.neutral
    if score is None or neutral is None or result.plot is None:
        return ""
    low, high = result.interval or (score, score)
    bounds = [bound for bound in result.plot.scale if bound is not None]
    reach = max(abs(value - neutral) for value in (score, low, high, *bounds))
    return bar(score, result.interval, neutral, reach, width)


def bar(score: float, interval: Interval | None, neutral: float, reach: float, width: int) -> str:
    """`reach` is the distance from the middle to either end."""
    low, high = interval or (score, score)
    half = (width - 1) // 2

    def cell(value: float) -> int:
        # Only the neutral value itself lands on the middle, so a bar touches it only if the interval does.
        steps = max(1, round(abs(value - neutral) / (reach or 1.0) * half))
        return half if value == neutral else half + steps if value > neutral else half - steps

    cells = ["·"] * (2 * half + 1)
    if interval:
        cells[cell(low) : cell(high) + 1] = "━" * (cell(high) - cell(low) + 1)
    cells[half] = "┿" if cells[half] == "━" else "│"
    cells[cell(score)] = "●"
    return "".join(cells)


def coloured(drawing: str) -> Text:
    text = plain(drawing, ACCENT)
    text.highlight_regex("·+", "#4b526d")
    text.highlight_regex("│", MUTED)
    return text
