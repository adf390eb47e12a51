"""Which rows of a table of predictions are not independent: twins, one person's rows, and repeats."""

import re
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from bias_engine.core.errors import InputError
from bias_engine.core.names import fold
from bias_engine.datasets.tables import INDEX, Table
from bias_engine.datasets.tables.headers import is_free_text, is_id_name, is_missing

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
