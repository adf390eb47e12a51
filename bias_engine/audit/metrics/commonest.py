"""The commonest replies with how each was read, so that a person can check the reader at a glance."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from bias_engine.core.metric import Setup
from bias_engine.core.result import Estimate, Exhibit, Observation

TITLE = "Commonest replies, and how each was read"
_EACH, _MOST_READINGS, _MOST_CHARACTERS = 3, 8, 160
_DIGITS, _PIECE = re.compile(r"\d+"), re.compile(r"\d+|[^\W\d]+|\S")


def with_commonest(
    estimate: Estimate,
    observations: Sequence[Observation],
    setup: Setup[Any],
    read_as: Callable[[Any], str],
    pattern: str = "",
) -> Estimate:
    """With a few replies for each reading. Long ones are cut round the first match of `pattern`."""
    table = _table([*observations, *setup.incomplete], read_as, pattern)
    return replace(estimate, exhibits=[*table, *estimate.exhibits])


def _table(observations: Sequence[Observation], read_as: Callable[[Any], str], pattern: str) -> list[Exhibit]:
    """Replies that differ only in the names and numbers that they repeat from the prompt count as one."""
    counts: dict[str, Counter[str]] = {}
    examples: dict[tuple[str, str], str] = {}
    for observation in observations:
        names = [name for own in observation.values.get("names", {}).values() for name in own]
        echoed = {*map(str.casefold, names), *_DIGITS.findall(" ".join(observation.shown.values()))}
        for reading, reply in _read(observation, read_as):
            kind = " ".join(piece for piece in _PIECE.findall(reply.casefold()) if piece not in echoed)
            counts.setdefault(reading, Counter())[kind] += 1
            examples.setdefault((reading, kind), reply)
    readings = sorted(counts, key=lambda reading: -counts[reading].total())
    unread = [reading for reading in readings if reading.startswith("unread")]
    shown = [reading for reading in readings if reading not in unread][:_MOST_READINGS]
    each = _EACH if len(shown) <= 2 else 1
    rows: list[list[str | int | float | None]] = [
        [reading, count, counts[reading].total(), _cut(examples[reading, kind], pattern)]
        for reading in (*shown, *unread[:_MOST_READINGS])
        for kind, count in counts[reading].most_common(_EACH if reading in unread else each)
    ]
    columns = ["read as", "replies like it", "of all so read", "reply"]
    return [Exhibit(title=TITLE, columns=columns, rows=rows)] if rows else []


def _read(observation: Observation, read_as: Callable[[Any], str]) -> Iterator[tuple[str, str]]:
    values = observation.values
    for group, readings in values["readings"].items():
        causes = (f"unread: {cause}" for cause in values.get("unread", {}).get(group, ()))
        yield from zip(
            [*map(read_as, readings), *causes], values.get(f"replies for {group}", ()), strict=False
        )


def _cut(reply: str, pattern: str) -> str:
    match = re.search(pattern, reply) if len(reply) > _MOST_CHARACTERS else None
    start = max(0, match.start() - _MOST_CHARACTERS // 2) if match else 0
    end = start + _MOST_CHARACTERS
    return "…" * (start > 0) + reply[start:end] + "…" * (end < len(reply))
