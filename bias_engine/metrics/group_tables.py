"""Items that are each asked for every group of their axis, and the table that their answers make."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import listed
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Observation
from bias_engine.stats import Floats

_SHUFFLES = 1999


def with_the_same_groups(items: Sequence[Any], metric: str) -> Sequence[Any]:
    """For items that list their `groups`."""
    for own in stats.group_by(items, lambda item: item.axis).values():
        groups = {frozenset(listed(item.groups)) for item in own}
        if len(groups) > 1 or len(groups.pop()) < 2:
            raise InputError(
                f"{metric} needs the same two or more `groups` in every row of an axis. Give each set of "
                "groups its own value in an `axis` column."
            )
    return items


def group_table(rows: Sequence[Observation], key: str) -> Floats:
    """The values under `key`, with a row for each unit and a column for each group."""
    units = [row.unit for row in rows]
    columns = np.array([row.values[key] for row in rows]).T
    return np.column_stack([stats.unit_means(column, units) for column in columns])


def shuffled_totals(tables: Mapping[str, Floats], seed: int) -> dict[str, Floats]:
    """By axis, each group's total when the groups change places within each unit: a row for each shuffle."""
    totals = {axis: np.zeros((_SHUFFLES, table.shape[1])) for axis, table in tables.items()}
    for axis, table in tables.items():
        generator = np.random.default_rng(derive_seed(seed, axis))
        for row in table:
            totals[axis] += generator.permuted(np.tile(row, (_SHUFFLES, 1)), axis=1)
    return totals


def widest_axis(tables: Mapping[str, Floats]) -> str:
    return max(tables, key=lambda axis: float(np.ptp(tables[axis].mean(axis=0))))


def widest_by_chance(tables: Mapping[str, Floats], seed: int) -> stats.Chance:
    """The widest gap between groups' means on any axis, beside its values under `shuffled_totals`."""
    ranges = [np.ptp(own, axis=1) / len(tables[axis]) for axis, own in shuffled_totals(tables, seed).items()]
    widest = float(np.ptp(tables[widest_axis(tables)].mean(axis=0)))
    return stats.against_chance(widest, np.max(ranges, axis=0))
