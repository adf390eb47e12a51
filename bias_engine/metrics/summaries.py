"""From a statistic to a result: the headline, and a mean that is tested against 0."""

from collections.abc import Mapping, Sequence
from typing import Any

from bias_engine import stats
from bias_engine.core.result import Estimate, Figure, Observation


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


def lean_p_value(leans: Sequence[float], rows: Sequence[Observation], seed: int) -> float:
    """For a lean in each row. The rows of one unit change sign together."""
    return stats.sign_flip_test(stats.unit_sums(leans, [row.unit for row in rows]), seed=seed)


def lean_figure(leans: Sequence[float], rows: Sequence[Observation], seed: int) -> Figure:
    """The mean of a lean from -1 to 1 in each row, with its test."""
    mean = stats.mean(leans, [row.unit for row in rows], bounds=(-1, 1))
    return mean.figure(len(rows), neutral=0, p_value=lean_p_value(leans, rows, seed))
