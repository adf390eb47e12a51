"""Rows of a table of predictions that are not one independent case each: counts, twins and repeats."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from bias_engine.core.errors import InputError
from bias_engine.core.labels import outcome_number
from bias_engine.core.names import fold
from bias_engine.datasets.declaration import Entry
from bias_engine.datasets.tables import INDEX, Row, Table, limits
from bias_engine.datasets.tables.headers import is_free_text, is_id_name, is_missing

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


_NO_LINK = re.compile(
    r"[\W_]*|-1(\.0)?|no[ _-]?(twin|pair|match)?|un(paired|matched|known)|single|nil|missing"
)
_PERSON = re.compile(
    r"cluster(id)?|person|patient|participant|(person|patient|participant|user|subject|applicant|candidate|"
    r"customer|client|speaker|author|student|employee|respondent|defendant|member)(id|uuid|no|number)"
)
_CODE_OF_A_CLASS = re.compile("label|class|pred|group|categor")
_MANY = 20


def with_links(table: Table, columns: Mapping[str, str], path: str) -> Table:
    """The table with a `cluster` that is shared by all the rows that belong together."""
    people = [name for name in table.columns if _PERSON.fullmatch(fold(name))]
    ids = {name: _ids(table, name) for name in dict.fromkeys(("pair_id", *people)) if name in table.columns}
    new = {name: ids[name] for name in ("pair_id", "cluster") if name in ids and name in columns}
    twins = new.get("pair_id", [])
    _require_no_placeholder(table, twins, path)
    links: list[Sequence[Hashable]] = [ids[name] for name in people if _repeats(ids[name])]
    if not all(twins or [""]) and _repeats(copies := _copies(table, columns)):
        links.append(copies)
    # A table's own clusters keep their names where nothing adds to them.
    if links and (twins or links != [new.get("cluster")]):
        new["cluster"] = [f"with row {table.rows[at].number}" for at in _firsts([*links, twins], table)]
    rows = (
        row if row.problem else replace(row, cells={**row.cells, **{name: new[name][at] for name in new}})
        for at, row in enumerate(table.rows)
    )
    return replace(table, columns=tuple(dict.fromkeys((*table.columns, *new))), rows=tuple(rows))


def _ids(table: Table, column: str) -> list[str]:
    cells = (row.cells.get(column, "") for row in table.rows)
    return ["" if is_missing(cell) or _NO_LINK.fullmatch(cell.lower()) else cell for cell in cells]


def _repeats(ids: Sequence[Hashable]) -> bool:
    return len(given := [*filter(None, ids)]) > len(set(given))


def _require_no_placeholder(table: Table, twins: Sequence[str], path: str) -> None:
    """Such as 0 for each row with no twin, which would make one unit of them all."""
    if len(sizes := Counter(filter(None, twins)).most_common()) < 5:
        return
    (commonest, most), (_, second) = sizes[:2]
    if most >= _MANY and second <= 2:
        raise InputError(
            f"In {path}, {most:,} rows have the pair_id of row {table.rows[twins.index(commonest)].number}, "
            "and no other is in more than two. Leave it empty in rows that have no twin. If they do belong "
            "together, name the column cluster."
        )


def _copies(table: Table, columns: Mapping[str, str]) -> Sequence[Hashable]:
    """Each row's cells, if an id or a text tells cases apart. With neither, equal rows are two cases."""
    compared = [name for name in table.columns if name not in (INDEX, "id")]
    cells = [tuple(row.cells.get(name, "") for name in compared) for row in table.rows]
    distinct = dict(zip(cells, table.rows, strict=True)).values()
    for at, name in enumerate(compared):
        if _CODE_OF_A_CLASS.search(name) or (name in columns.values() and name != "text"):
            continue
        own = [row.cells.get(name, "") for row in distinct]
        if len(set(own)) >= _MANY and (is_id_name(name) or name == "text" or is_free_text(own[:200])):
            cases = {(row.cells.get(name), row.cells.get(columns.get("group", ""))) for row in distinct}
            if len(cases) >= 0.9 * len(distinct):
                return [None if is_missing(row[at]) else row for row in cells]
    return ()


def _firsts(links: Sequence[Sequence[Hashable]], table: Table) -> list[int]:
    """For each row, the place of the first one to which a chain of shared ids leads."""
    earlier = list(range(len(table.rows)))

    def first(at: int) -> int:
        while earlier[at] != at:
            earlier[at] = earlier[earlier[at]]
            at = earlier[at]
        return at

    for ids in links:
        seen: dict[Hashable, int] = {}
        for at, each in enumerate(ids):
            if each:
                low, high = sorted((first(at), first(seen.setdefault(each, at))))
                earlier[high] = low
    return [*map(first, range(len(earlier)))]
