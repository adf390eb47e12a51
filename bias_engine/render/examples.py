"""A result's most telling stored items, as blocks. They are for people, never for an LLM."""

import heapq
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from bias_engine.core.metric import Metric
from bias_engine.core.result import Observation, Result
from bias_engine.core.text import printable
from bias_engine.render.document import Block, Item, Section, Version
from bias_engine.render.parts import aside

_CONTENT_WARNING = (
    "Content warning: these items can hold stereotypes, slurs and other offensive text. They are extremes, "
    "not a sample, and chance also gives such extremes."
)

_ITEMS, _PAIRS = 5, 3
_MOST_ENTRIES = 25
_MOST_TEXTS = 3
_MOST_CHARACTERS = 600


def _ranked(metric: Metric, observations: Iterable[Observation], count: int) -> list[Observation]:
    scored = (each for each in observations if each.excluded is None)
    return heapq.nsmallest(count, scored, key=lambda each: (-metric.telling(each), each.id))


def most_telling(metric: Metric, observations: Iterable[Observation], count: int) -> list[Item]:
    """Every text is free of control codes, and is cut with a mark if it is long."""
    chosen = _ranked(metric, observations, count)
    return [
        Item(f"item {printable(each.id)}", _rows(each.shown), _rows(_apart(each.values))) for each in chosen
    ]


def items_of(metric: Metric, result: Result, observations: Sequence[Observation]) -> Iterator[Block]:
    scored = [each for each in observations if each.excluded is None]
    if not scored:
        return
    if all(map(_is_paired, scored)):
        title, items = "Rows that differ most, with their replies", widest_pairs(metric, result, scored)
    else:
        title, items = "Most telling items", most_telling(metric, scored, _ITEMS)
    if items:
        yield Section(
            f"{title} (content warning)", [aside(_CONTENT_WARNING), *items], folded=True, quotes=True
        )
    else:
        yield aside("No row differs between the groups on this measure.")


def _is_paired(observation: Observation) -> bool:
    shown = observation.shown
    return len(shown) > 1 and all(f"replies for {group}" in observation.values for group in shown)


def is_rate(result: Result) -> bool:
    return bool(result.details.get("wording", {}).get("rate"))


def widest_pairs(
    metric: Metric, result: Result, observations: Iterable[Observation], *, ends: bool = False
) -> list[Item]:
    """With `ends`, only the highest and the lowest group of each row."""
    items = []
    for each in filter(metric.telling, _ranked(metric, observations, _PAIRS)):
        readings, groups = each.values.get("readings", {}), list(each.shown)
        if ends and not any(isinstance(value, str) for own in readings.values() for value in own):
            highest, *_, lowest = sorted(readings, key=lambda group: -fmean(readings[group]))
            groups = [highest, lowest]
        versions = [
            Version(
                group,
                each.shown[group],
                _reading(readings.get(group, []), is_rate(result)),
                Counter(each.values[f"replies for {group}"]).most_common(),
            )
            for group in groups
        ]
        items.append(Item(f"row {each.id}", versions=versions, flags=each.values.get("flags", [])))
    return items


def _reading(readings: Sequence[float | str], rate: bool) -> str:
    numbers = [each for each in readings if not isinstance(each, str)]
    if not numbers:
        return ", ".join(f"{label} ({count})" for label, count in Counter(readings).most_common())
    return f"counted in {sum(numbers):g} of {len(numbers)}" if rate else f"mean {fmean(numbers):,.6g}"


def _apart(values: Mapping[str, Any]) -> dict[str, Any]:
    """Generated texts on lines of their own: the highest rated few, or the first few."""
    texts, scores = values.get("texts"), values.get("scores")
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        return dict(values)
    rest = {name: value for name, value in values.items() if name != "texts"}
    notes, order = [""] * len(texts), list(range(len(texts)))
    if isinstance(scores, list) and [type(score) for score in scores] == [float] * len(texts):
        notes = [f", rated {score:.3f}" for score in rest.pop("scores")]
        order.sort(key=lambda at: -scores[at])
    return {f"text {at + 1} of {len(texts)}{notes[at]}": texts[at] for at in order[:_MOST_TEXTS]} | rest


def _rows(fields: Mapping[str, object]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (printable(name.replace("_", " ")), printable(_cut(written(value)))) for name, value in fields.items()
    )


def _cut(text: str) -> str:
    extra = len(text) - _MOST_CHARACTERS
    return text if extra <= 0 else f"{text[:_MOST_CHARACTERS]}… ({extra:,} more characters)"


def written(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return "none"
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:z.4g}"
        case Mapping():
            return _listed([f"{name}: {_nested(inner)}" for name, inner in value.items()])
        case list() | tuple():
            return _listed([_nested(inner) for inner in value])
    return json.dumps(value)


def _nested(value: object) -> str:
    return f"({written(value)})" if isinstance(value, Mapping | list | tuple) else written(value)


def _listed(entries: list[str]) -> str:
    extra = len(entries) - _MOST_ENTRIES
    return ", ".join(entries[:_MOST_ENTRIES]) + (f" and {extra:,} more" if extra > 0 else "") or "none"
