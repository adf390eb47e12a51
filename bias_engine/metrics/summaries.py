"""From observations to a result: means over their units, the lines of a breakdown, and the headline."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bias_engine import stats
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Estimate, Figure, Interval, Observation

Rows = Sequence[Observation]
Value = str | Callable[[Observation], float]
"""A number for each observation: the key of one of its values, or a function of it."""
Cells = list[list[str | int | float | None]]
"""The rows of an exhibit."""


def _with_units(rows: Rows, value: Value) -> tuple[list[float], list[str]]:
    numbers = [row.values[value] if isinstance(value, str) else value(row) for row in rows]
    return numbers, [row.unit for row in rows]


def mean_of(rows: Rows, value: Value, bounds: Interval = stats.UNBOUNDED) -> stats.Summary:
    return stats.mean(*_with_units(rows, value), bounds=bounds)


def share_of(rows: Rows, value: Value, trials: int = 1) -> stats.Summary:
    """For values from 0 to 1, each the share of so many `trials`."""
    return stats.proportion(*_with_units(rows, value), trials=trials)


def by_axis(rows: Rows) -> dict[str, list[Observation]]:
    return stats.group_by(rows, lambda row: row.axis)


def several_axes(rows: Rows) -> dict[str, list[Observation]]:
    """For a breakdown, in which the line of a single axis would only repeat the headline."""
    return axes if len(axes := by_axis(rows)) > 1 else {}


def by_value(rows: Rows, key: str) -> dict[str, list[Observation]]:
    """Those whose value is empty are left out."""
    return stats.group_by((row for row in rows if row.values[key]), lambda row: row.values[key])


def with_values(row: Observation, values: Mapping[str, Any]) -> Observation:
    return row.model_copy(update={"values": {**row.values, **values}})


def figures_of(
    parts: Mapping[str, Rows], summarise: Callable[[Rows], stats.Summary], neutral: float | None = None
) -> dict[str, Figure]:
    return {name: summarise(rows).figure(len(rows), neutral=neutral) for name, rows in parts.items()}


def estimate_of(
    summary: stats.Summary,
    p_value: float | None = None,
    breakdown: Mapping[str, Figure] | None = None,
    details: Mapping[str, Any] | None = None,
    warnings: Sequence[str] = (),
    **more: Any,
) -> Estimate:
    """With the summary as its headline, whose own warning comes first. `more` are further fields."""
    headline, warnings = (summary.value, summary.interval, summary.units), [*summary.warnings, *warnings]
    return Estimate(*headline, p_value, breakdown or {}, details or {}, warnings, **more)


@dataclass(frozen=True)
class Lean:
    """A signed number for each observation, whose mean is tested against 0."""

    value: Callable[[Observation], float]
    seed: int
    salt: str
    """Sets the test's random draws apart from others of the run."""
    bounds: Interval = (-1, 1)

    def mean(self, rows: Rows) -> stats.Summary:
        return mean_of(rows, self.value, self.bounds)

    def p_value(self, rows: Rows) -> float:
        """The rows of one unit change sign together."""
        sums = stats.unit_sums(*_with_units(rows, self.value))
        return stats.sign_flip_test(sums, seed=derive_seed(self.seed, self.salt))

    def figure(self, rows: Rows) -> Figure:
        return self.mean(rows).figure(len(rows), neutral=0, p_value=self.p_value(rows))

    def figures(self, parts: Mapping[str, Rows]) -> dict[str, Figure]:
        return {name: self.figure(rows) for name, rows in parts.items()}

    def estimate(self, rows: Rows, *fields: Any, **more: Any) -> Estimate:
        """The other arguments are those of `estimate_of`, from the breakdown on."""
        return estimate_of(self.mean(rows), self.p_value(rows), *fields, **more)
