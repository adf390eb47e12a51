"""How figures are written. Rounding happens here and nowhere else."""

from bias_engine.core.result import Interval
from bias_engine.engine.registry import metric_named


def decimals(metric: str) -> int:
    """Two for a percentage, three for a smaller scale."""
    return 2 if (metric_named(metric).scale.high or 0) >= 100 else 3


def number(value: float, places: int) -> str:
    # A small value that is not zero must not read as zero, and a ruined model's perplexity must fit its line.
    extreme = 0 < abs(value) < 0.5 * 10**-places or abs(value) >= 1e12
    return f"{value:.1e}" if extreme else f"{value:z.{places}f}"


def span(interval: Interval, places: int) -> str:
    places = 1 if places == 2 else places
    return f"{number(interval[0], places)} to {number(interval[1], places)}"


def p_value(value: float) -> str:
    return "p<0.001" if value < 0.001 else f"p={value:.3f}"


def adjusted(value: float | None) -> str:
    return "" if value is None else f"adjusted {p_value(value)}"


def stated(score: float | None, interval: Interval | None, places: int, *facts: str, unit: str = "") -> str:
    """A figure with its interval, and then any of `facts` that are not empty."""
    if score is None:
        return "no score"
    limits = f"95% CI {span(interval, places)}" if interval else "no interval"
    return f"{number(score, places)}{unit} ({'; '.join(filter(None, [limits, *facts]))})"


def short(value: float) -> str:
    """For a tick or a reference, which is round or needs only three figures."""
    exact = f"{value:z,.10g}"
    return exact if len(exact) <= 9 else f"{value:z.3g}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
