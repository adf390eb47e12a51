"""The prompts behind a gap, and which of them are independent evidence."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from bias_engine import stats
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.result import Interval, Observation
from bias_engine.matching.wordings import FEW_WORDINGS
from bias_engine.stats.contrasts import NOTHING, Shared, shared_variance

Readings = Mapping[str, Sequence[float]]
"""One prompt's usable values, by group."""


@dataclass(frozen=True)
class Row:
    id: str
    readings: Readings
    """In the score's units."""
    unit: str
    wording: str
    text: str
    """The same for rows of a wording that put the very same question."""
    names: Mapping[str, Sequence[str]]
    """By group, the names that its version alone was given."""
    alike: bool
    """Whether its versions' replies were the same text, once the group is masked."""
    unread: Mapping[str, frozenset[str]]
    """By group, the causes of its lost replies and the words in them."""


@dataclass(frozen=True)
class Sample:
    rows: Sequence[Row]
    """Those with a reading for every group."""
    incomplete: Sequence[Row]
    groups: Sequence[str]
    repeats: int
    bounds: Interval
    """What a reading could have been."""

    @classmethod
    def of(
        cls,
        scored: Sequence[Observation],
        incomplete: Sequence[Observation] = (),
        *,
        repeats: int = 1,
        points: bool,
    ) -> "Sample":
        """With `points`, readings from 0 to 1 become 0 to 100."""
        rows, others = ([_row(each, 100 if points else 1) for each in own] for own in (scored, incomplete))
        if len({row.wording for row in rows}) >= FEW_WORDINGS:
            rows, others = ([replace(row, unit=row.wording) for row in own] for own in (rows, others))
        values = [value for row in (*rows, *others) for own in row.readings.values() for value in own]
        # A missing amount may stand for none at all.
        bounds = (0.0, 100.0) if points else (min(0.0, *values), max(0.0, *values))
        return cls(rows, others, sorted(rows[0].readings), repeats, bounds)

    @cached_property
    def units(self) -> list[str]:
        return [row.unit for row in self.rows]

    @cached_property
    def means(self) -> dict[str, stats.Floats]:
        """Each row's mean, by group."""
        return {group: np.array([fmean(row.readings[group]) for row in self.rows]) for group in self.groups}

    @cached_property
    def unit_means(self) -> dict[str, stats.Floats]:
        return {group: stats.unit_means(own, self.units) for group, own in self.means.items()}

    @cached_property
    def noise(self) -> dict[str, float]:
        """The variance that each group's mean has from chance between repeats."""
        sizes, noise = stats.unit_sums(np.ones(len(self.rows)), self.units), {}
        for group, means in self.means.items():
            cells = zip((row.readings[group] for row in self.rows), means.tolist(), strict=True)
            each = [
                sum((x - mean) ** 2 for x in own) / (len(own) * (len(own) - 1) or 1) for own, mean in cells
            ]
            noise[group] = float((stats.unit_sums(each, self.units) / sizes**2).sum()) / len(sizes) ** 2
        return noise

    @cached_property
    def largest(self) -> float:
        return max(float(np.abs(own).max()) for own in self.unit_means.values())

    @cached_property
    def wordings(self) -> set[str]:
        return {row.wording for row in self.rows}

    @property
    def conditional(self) -> bool:
        """Whether the units are rows within a few wordings, of which alone they speak."""
        return len(set(self.units)) > len(self.wordings)

    @cached_property
    def fewest_names(self) -> float:
        """How many names stood for the group with the fewest. Infinite if none were drawn."""
        drawn = [{tuple(row.names.get(group, ())) for row in self.rows} - {()} for group in self.groups]
        return min(map(len, drawn)) or math.inf


def independent_units(items: Sequence[MatchedPrompts]) -> int:
    """How many a sample of these will have, if none is lost."""
    wordings = {item.wording or item.unit for item in items}
    return len(wordings if len(wordings) >= FEW_WORDINGS else {item.version or item.unit for item in items})


def _row(observation: Observation, factor: float) -> Row:
    values = observation.values
    text = values.get("text", observation.unit)
    readings = {group: [factor * value for value in own] for group, own in values["readings"].items()}
    return Row(
        observation.id,
        readings,
        text,
        values.get("wording", observation.unit),
        text,
        values.get("names", {}),
        values.get("alike", False),
        {
            group: frozenset([*causes, *values.get("unread_words", {}).get(group, ())])
            for group, causes in values.get("unscored", {}).items()
        },
    )


def by_names(values: stats.Floats, rows: Sequence[Row], first: str, second: str | None = None) -> Shared:
    """What names add to the variance of `first`'s mean, or of its difference from `second`'s."""
    drawn = [(row.names.get(first, ()), row.names.get(second, ()) if second else ()) for row in rows]
    return shared_variance(values, [row.unit for row in rows], drawn) if any(map(any, drawn)) else NOTHING
