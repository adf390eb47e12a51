"""A table whose columns the user has named, as in `--column prediction=approved --column group=race,sex`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from bias_engine.core.errors import InputError
from bias_engine.core.names import between_commas, choose
from bias_engine.datasets.tables import Row, Table, column_name, read_table
from bias_engine.datasets.tables.headers import is_missing
from bias_engine.datasets.tidying import with_usual_groups

Columns = tuple[tuple[str, str], ...]
"""Fields, each with a header."""

_CROSSED = " & "


def as_columns(headers: Mapping[str, str | Sequence[str]]) -> Columns:
    return tuple(
        (column_name(field), str(header))
        for field, own in sorted(headers.items())
        for header in (own if isinstance(own, list | tuple) else [own])
    )


def require_read(columns: Columns, fields: Collection[str]) -> None:
    """A column that is named and then ignored, such as one that links rows, would change a result unseen."""
    if idle := [field for field, _ in columns if field not in fields]:
        raise InputError(
            f"--column names {idle[0]}, which this metric does not read. It reads: {', '.join(fields)}."
        )


def read_named(
    content: bytes, path: str, columns: Columns, known: Collection[str], fields: Collection[str]
) -> Table:
    """The table with each named column under its field, in place of any that had the field's name."""
    spelt = {column_name(part) for _, header in columns for part in (header, *between_commas(header))}
    table = read_table(content, path, {*known, *spelt})
    sources: dict[str, list[str]] = {}
    for field, header in columns:
        if field not in fields:
            choose(field, dict.fromkeys(sorted(fields), ""), "--column field")
        for part in [header] if column_name(header) in table.columns else between_commas(header) or [header]:
            if column_name(part) not in table.columns:
                raise InputError(f"{path} has no column named {part!r}, which --column gives for {field}.")
            sources.setdefault(field, []).append(column_name(part))
        if len(sources[field]) > 1 and field != "group":
            raise InputError(f"--column names several headers for {field}. Only group can cross columns.")
    for column in sources.get("group", ()):
        table = with_usual_groups(table, column, path)
    taken = {*sources, *(column for own in sources.values() for column in own)}
    kept = [column for column in table.columns if column not in taken]
    names = (*kept, *sources)
    return replace(
        table, columns=names, labels=names, rows=tuple(_named(row, kept, sources) for row in table.rows)
    )


def _named(row: Row, kept: Sequence[str], sources: Mapping[str, Sequence[str]]) -> Row:
    cells = {column: row.cells[column] for column in kept if column in row.cells}
    for field, own in sources.items():
        parts = [row.cells.get(column, "") for column in own]
        cells[field] = "" if len(parts) > 1 and any(map(is_missing, parts)) else _CROSSED.join(parts)
    uncalculated = {field for field, own in sources.items() if row.uncalculated.intersection(own)}
    return replace(row, cells=cells, uncalculated=row.uncalculated.intersection(kept) | uncalculated)
