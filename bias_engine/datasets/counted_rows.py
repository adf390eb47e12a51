"""A table of predictions in which a row stands for many cases, as `groupby().size()` writes it."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from bias_engine.core.errors import InputError
from bias_engine.core.labels import outcome_number
from bias_engine.core.names import fold
from bias_engine.datasets.declaration import Entry
from bias_engine.datasets.tables import INDEX, Row, Table, limits
from bias_engine.datasets.tables.headers import is_id_name

_COUNT = re.compile(r"counts?(\(\*\)|star\(\))?|freq|(n|num)(rows|cases|obs)")
_MAY_COUNT = re.compile(r"n|size|len|0|frequency|total|number|cases")
_WEIGHT = re.compile(r"(sample|sampling|survey|case|instance|row)weights?|proportion")
_MAY_WEIGH = re.compile(r"weights?|wt|share|percent(age)?|pct")
"""These and `_MAY_COUNT` can also be a trait of each case, such as a patient's weight."""
_LINKS = ("id", "pair_id", "cluster")


def repeated(entries: list[Entry], table: Table, columns: Mapping[str, str], path: str) -> list[Entry]:
    """Each row's entry, once for every case that the row stands for."""
    rows = [row for row in table.rows if not row.problem]
    unread = [name for name in table.columns if name not in (INDEX, *_LINKS, *columns.values())]
    named = [
        name
        for pattern in (_COUNT, _MAY_COUNT, _WEIGHT, _MAY_WEIGH)
        for name in unread
        if pattern.fullmatch(fold(name)) and _holds_amounts(_cells(rows, name))
    ]
    if not named:
        return entries
    name, others = named[0], [each for each in unread if each not in named]
    keys = [column for field, column in columns.items() if field not in _LINKS]
    tabulated = "text" not in columns and _is_tabulated(rows, keys, others)
    counts = [1 if row.problem else _whole(row.cells.get(name, "")) for row in table.rows]
    if (
        tabulated
        and None not in counts
        and (_COUNT.fullmatch(fold(name)) or _MAY_COUNT.fullmatch(fold(name)))
    ):
        limits.check_rows(sum(filter(None, counts)), f"{path}, with each row repeated by its {name},")
        return [
            replace(entry, id=f"{entry.id}.{copy + 1}") if count != 1 else entry
            for entry, count in zip(entries, counts, strict=True)
            for copy in range(count or 0)
        ]
    among_traits = not all(map(is_id_name, others))
    for name in named:
        plain = _COUNT.fullmatch(fold(name)) or _WEIGHT.fullmatch(fold(name))
        if tabulated or (len(set(_cells(rows, name))) > 1 and (plain or not among_traits)):
            raise InputError(
                f"The column {name} of {path} seems to count or weigh its rows, and each would count once. "
                "Give one row for each case, or one for each combination of classes with a whole number in a "
                "column named count. If it does neither, rename it or remove it."
            )
    return entries


def _cells(rows: Sequence[Row], column: str) -> list[str]:
    return [row.cells.get(column, "") for row in rows]


def _amount(cell: str) -> float | None:
    return outcome_number(cell.replace(",", ".").removesuffix("%")) if cell[:1].isdigit() else None


def _whole(cell: str) -> int | None:
    """None for `1.000` too, whose point may mark thousands."""
    return int(cell.removesuffix(".0")) if re.fullmatch(r"[0-9]{1,12}(\.0)?", cell) else None


def _holds_amounts(cells: Sequence[str]) -> bool:
    """Mostly numbers, that are neither all 1 nor the rows' own numbers."""
    amounts = [amount for cell in cells if (amount := _amount(cell)) is not None]
    numbering = any(sorted(amounts) == list(range(start, start + len(amounts))) for start in (0, 1))
    return 2 * len(amounts) > len(cells) and set(amounts) != {1} and not numbering


def _is_tabulated(rows: Sequence[Row], keys: Sequence[str], others: Sequence[str]) -> bool:
    """Whether each combination of classes stands once, perhaps for each value of a column such as a site."""

    def kinds(columns: Sequence[str]) -> int:
        return len(set(zip(*(_cells(rows, name) for name in columns), strict=True)))

    if any((_amount(cell) or 0) % 1 for name in keys for cell in set(_cells(rows, name))):
        return False
    if kinds(keys) == len(rows):
        return True
    sizes = [kinds([name]) for name in (*keys, *others)]
    filled = 3 * max(sizes) <= len(rows) and math.prod(sizes) <= 3 * len(rows)
    return filled and not any(map(is_id_name, others)) and kinds([*keys, *others]) == len(rows)
