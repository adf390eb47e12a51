"""Items that are each asked for every group of their axis, and the table that their answers make."""

from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import listed
from bias_engine.core.result import Observation
from bias_engine.stats import Floats


class _Grouped(Protocol):
    @property
    def axis(self) -> str: ...

    @property
    def groups(self) -> str: ...


T = TypeVar("T", bound=_Grouped)


def with_the_same_groups(items: Sequence[T], metric: str) -> Sequence[T]:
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
