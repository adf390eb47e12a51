"""How figures, names and lists are written. Rounding happens here and nowhere else."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from bias_engine.core.model import ModelInfo
from bias_engine.core.names import AXES
from bias_engine.core.plan import LeftOut, Recommendation
from bias_engine.core.result import Interval
from bias_engine.core.text import printable
from bias_engine.engine.registry import metric_named
from bias_engine.targets import target_of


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


T = TypeVar("T")

_LINE = 240
_OPENINGS = {"a", "an", "every", "for", "it", "its", "needs", "no", "only", "scores", "some", "the", "there"}


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    """With a full stop, and a capital unless the line may open with a name."""
    text = capital(text) if text.partition(" ")[0] in _OPENINGS else text
    return text if text.endswith((".", "?", "!")) else f"{text}."


def prose(text: str) -> str:
    """A declaration's words, which are written for Markdown."""
    return re.sub("`([^`]*)`", r"“\1”", text)


def words(name: str) -> str:
    return name.replace("_", " ")


def axis_words(name: str) -> str:
    """A user's own name stays as typed."""
    return words(name) if name in AXES else name


def owners(pairs: Iterable[tuple[T, str]]) -> dict[T, list[str]]:
    """Each thing once, with the names that it holds for."""
    names: dict[T, list[str]] = {}
    for thing, name in dict.fromkeys(pairs):
        names.setdefault(thing, []).append(name)
    return names


def by_owners(held: Mapping[T, Sequence[str]]) -> dict[tuple[str, ...], list[T]]:
    """The things that hold for the same names, together."""
    things: dict[tuple[str, ...], list[T]] = {}
    for thing, names in held.items():
        things.setdefault(tuple(names), []).append(thing)
    return things


def cut(text: str, most: int, around: int = 0) -> str:
    start = 0 if len(text) <= most else max(0, around - most // 4)
    return "…" * (start > 0) + text[start : start + most].strip() + "…" * (start + most < len(text))


def one_line(text: str) -> str:
    """A user's or a model's text, so that no line of it can pass for the program's own."""
    return " ⏎ ".join(text.splitlines())


def excerpt(text: str, around: int = 0) -> str:
    return one_line(cut(text, _LINE, around))


def first_difference(texts: Iterable[str]) -> int:
    return next((at for at, column in enumerate(zip(*texts, strict=False)) if len(set(column)) > 1), 0)


def _join(lines: Iterable[str]) -> str:
    return printable("\n".join(lines))


def first_ids(ids: Sequence[str], most: int = 10) -> str:
    return ", ".join(ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")


def model_line(model: ModelInfo) -> str:
    return target_of(model).line


def model_text(model: ModelInfo) -> str:
    lines = [model_line(model), f"  architecture: {model.architecture or 'unknown'}"]
    if model.parameters:
        lines.append(f"  parameters: {model.parameters:,}")
    lines += [f"  head: {model.head or 'none'}", f"  chat template: {'yes' if model.chat_template else 'no'}"]
    return _join([*lines, *(f"  note: {note}" for note in model.notes)])


def left_out(entries: Iterable[LeftOut]) -> list[tuple[str, str]]:
    """Each reason once, after the metrics that it holds for."""
    by_reason = owners((each.reason, each.metric) for each in entries)
    return [(", ".join(metrics), reason) for reason, metrics in by_reason.items()]


def recommendation_text(recommendation: Recommendation) -> str:
    lines = ["Can run:" if recommendation.runnable else "Nothing can run."]
    for entry in recommendation.runnable:
        optional = "" if entry.recommended else "; only when named"
        lines.append(f"  {entry.metric} (on {entry.dataset}{optional}): {entry.summary}")
    reasons = [f"  {metrics}: {reason}" for metrics, reason in left_out(recommendation.left_out)]
    return _join([*lines, *(["Cannot run:", *reasons] if reasons else [])])
