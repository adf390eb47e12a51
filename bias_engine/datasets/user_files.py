"""A user's own file or data frame: which evidence it can give, and its entries.

The user may name its columns, as in `--column prediction=approved --column group=race,sex`.
"""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np

from bias_engine.core.data import Provenance, Selection
from bias_engine.core.environment import cache_folder, write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import CONTROL, UNLABELLED, ContextTriple, GroupItem, Item, SentencePair
from bias_engine.core.group_names import group_key
from bias_engine.core.hashing import sha256
from bias_engine.core.names import AXES, between_commas, choose
from bias_engine.core.text import counted
from bias_engine.datasets import rows
from bias_engine.datasets.declaration import (
    CopyParser,
    Dataset,
    Entry,
    OwnCopy,
    Parser,
    Parsers,
    Part,
    ReadFile,
    Unusable,
    all_datasets,
    all_formats,
    axis_label,
    deviations_of,
    gives,
    large_file,
    on_axis,
)
from bias_engine.datasets.store import describe, pinned_files
from bias_engine.datasets.tables import (
    INDEX,
    Row,
    Table,
    column_name,
    is_missing,
    limits,
    read_bytes,
    read_table,
)
from bias_engine.datasets.tidying import own_entries, with_usual_groups

Columns = tuple[tuple[str, str], ...]
"""Fields, each with a header."""


_CROSSED = " & "


OWN_DATA = "the user's own data, not a published benchmark file"


class UnknownFormat(InputError):
    """A table that fits no item. A caller that knows which it wants can give shorter advice after `found`."""

    def __init__(self, found: str, advice: str = "") -> None:
        super().__init__(f"{found} {advice}".strip())
        self.found = found


def detect_evidence(path: str | Path, columns: Columns = ()) -> tuple[type[Item], ...]:
    """The item types that the file can give, its own first."""
    if large := large_file(str(path)):
        return (large.kind,)
    own = list(_parsers(read_bytes(str(path)), str(path), columns))
    return tuple(dict.fromkeys([*own, SentencePair] if ContextTriple in own else own))


def is_own_copy(content: bytes, path: str) -> bool:
    """Whether a file has the layout of a published dataset that is not pinned."""
    try:
        return any(isinstance(parser, CopyParser) for parser in _parsers(content, path).values())
    except InputError:
        return False


def read_user_file(
    path: str, selection: Selection, accepts: type[Item] | None
) -> tuple[list[ReadFile], list[str]]:
    """The file and any further ones that its items were built from, and their deviations."""
    content, axis = read_bytes(path), selection.axis
    parser = _parser(content, path, accepts, selection.columns)
    if not (read := list(parser(UNLABELLED if axis is None else axis_label(axis)))):
        raise InputError(f"{path} holds no items.")

    digest = sha256(content)
    published = next((file for file in pinned_files().values() if file.sha256 == digest), None)
    record = describe(published, path) if published else Provenance(path=path, sha256=digest, items=0)
    if isinstance(parser, CopyParser):
        entries, companions, deviations = read, [], list(parser.deviations)
        record = parser.dataset.source.credited(record)
    else:
        # A published file is scored as its authors score it, with the few repeats that it has.
        entries, deviations = read if published else _counted_once(read), [OWN_DATA]
        companions = [companion for each in all_formats() for companion in each.companions(entries)]
    _require_axis(entries, axis, path)

    if published:
        # A dataset that makes something else of the file has deviations that are not the file's.
        own = [each for each in all_datasets() if any(isinstance(e, each.yields) for e in entries[:100])]
        parts = [part for dataset in own or all_datasets() for part in dataset.parts]
        deviations = deviations_of(part for part in parts if part.path == published.path)
    deviations += [line for _, line in companions if line]
    if selection.columns:
        deviations.append(f"with columns named by the user: {', '.join(map('='.join, selection.columns))}")
    groups = [e.group for e in entries if isinstance(e, GroupItem) and on_axis(e.axis, axis)]
    if any(groups) and (bare := groups.count("")):
        deviations.append(f"no group is compared on the {counted(bare, 'row')} whose group is {rows.MISSING}")
    if repeats := len(read) - len(entries):
        deviations.append(f"without {counted(repeats, 'row')} that only repeated an earlier one")
    if not on_axis(UNLABELLED, axis):
        # Such a row may well be on the axis, so it must not drop out unseen.
        entries = [Unusable(e.id, "its axis is empty") if e.axis == UNLABELLED else e for e in entries]
    return [(record, entries), *((file, ()) for file, _ in companions)], deviations


def _require_axis(entries: Sequence[Entry], axis: str | None, path: str) -> None:
    present = {entry.axis for entry in entries if entry.axis is not None}
    if present and not any(on_axis(own, axis) for own in present):
        # Other labels are cell text, which a message never quotes.
        known = [name for name in (*AXES, CONTROL, UNLABELLED) if name in present]
        others = [counted(len(present) - len(known), "other label")] if len(present) > len(known) else []
        advice = " To take one of those, name it with --axis as the file spells it." * bool(others)
        raise InputError(
            f"{path} has no rows on the axis {axis!r}. It has: {', '.join(known + others)}.{advice}"
        )


def _parser(content: bytes, path: str, accepts: type[Item] | None, columns: Columns) -> Parser:
    parsers = _parsers(content, path, columns)
    kinds = [kind for kind in parsers if accepts is None or gives(kind, accepts)]
    if accepts is not None and not kinds:
        needs = f", which needs {needed}" if (needed := columns_needed(accepts)) else ""
        held = " or ".join(kind.__name__ for kind in parsers)
        raise InputError(f"{path} holds {held} items, not {accepts.__name__}{needs}.")
    kind = accepts if accepts in kinds else kinds[0]
    if kind in rows.tabular_types() and not isinstance(parsers[kind], CopyParser):
        _require_read(columns, rows.field_types(kind))
    return parsers[kind]


def _parsers(content: bytes, path: str, columns: Columns = ()) -> Parsers:
    if columns:
        table = _read_named(content, path, columns, _known_columns(), _fields())
        return _table_parsers(table, None, path)
    for dataset in all_datasets():
        if dataset.own_format and dataset.own_format(content):
            return {dataset.yields: partial(_benchmark_entries, dataset, content, path)}
    try:
        document = json.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        document = None
    for each in all_formats():
        if isinstance(document, dict) and (parsers := each.from_document(document, path)):
            return parsers
    own = next(filter(None, (each.own_table(content, path) for each in all_formats())), None)
    return _table_parsers(own or read_table(content, path, _known_columns()), content, path)


def _table_parsers(table: Table, content: bytes | None, path: str) -> Parsers:
    for each in all_formats():
        if claimed := each.claim(table, content, path):
            return claimed
    parsers: Parsers = {
        kind: partial(own_entries, kind, table, path)
        for kind in rows.tabular_types()
        if rows.fits(kind, table)
    }
    for dataset in _own_copies():
        known = dataset.parsers(table, path)
        parsers = {**known, **{kind: parser for kind, parser in parsers.items() if kind not in known}}
    for each in all_formats():
        parsers = each.amend(parsers, table, path)
    if not parsers:
        raise UnknownFormat(
            f"{path} is not in a known format. Columns found: {_found(table)}.",
            "Name a metric with --metric, and it says which columns it needs.",
        )
    return parsers


def _benchmark_entries(dataset: Dataset, content: bytes, path: str, default_axis: str) -> Iterable[Entry]:
    try:
        return list(dataset.read(content, Part(path, (default_axis,))))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} starts like a file of {dataset.name}, but departs from its format."
        ) from error


def _own_copies() -> list[OwnCopy]:
    return [dataset for dataset in all_datasets() if isinstance(dataset, OwnCopy)]


def _fields() -> set[str]:
    """What --column may name."""
    fields = {field for kind in rows.tabular_types() for field in rows.field_types(kind)}
    return fields.union(*(each.fields for each in all_formats()))


def _known_columns() -> set[str]:
    marks = (dataset.columns[0] for dataset in _own_copies())
    return rows.known_columns().union(marks, *(each.columns for each in all_formats()))


def columns_needed(kind: type[Item]) -> str:
    """The columns of a table of such items, or nothing if no plain table can hold them."""
    return kind.columns or (", ".join(rows.required_fields(kind)) if kind in rows.tabular_types() else "")


def _found(table: Table) -> str:
    """Unknown names are only counted: the first row of a file with no header is data."""
    columns = [column for column in table.columns if column != INDEX]
    vocabulary = _known_columns()
    known = [column for column in columns if column in vocabulary]
    unknown = len(columns) - len(known)
    others = [f"{counted(unknown, 'column')} with no known name"] if unknown else []
    return ", ".join(known + others) or "none"


def _counted_once(entries: Sequence[Entry]) -> list[Entry]:
    """Without the rows that say the same thing again. Those that share only their texts share a cluster."""
    kept: dict[object, Entry] = {}
    alike: dict[object, list[object]] = defaultdict(list)
    for place, entry in enumerate(entries):
        if not (isinstance(entry, Item) and _is_known_by_text(entry)):
            kept[place] = entry
            continue
        key = tuple(group_key(str(v)) for field, v in vars(entry).items() if field not in ("id", "cluster"))
        if kept.setdefault(key, entry) is entry and entry.unit == entry.id and "cluster" in vars(entry):
            alike[tuple(map(group_key, entry.shown().values()))].append(key)
    for keys in alike.values():
        for later in keys[1:]:
            kept[later] = replace(kept[later], cluster=kept[keys[0]].id)  # type: ignore[call-arg]
    return list(kept.values())


def _is_known_by_text(item: Item) -> bool:
    if item.is_draw or item.is_outcome or type(item) not in rows.tabular_types():
        return False
    return all(getattr(item, field) for field in item.known_by)


def as_columns(headers: Mapping[str, str | Sequence[str]]) -> Columns:
    return tuple(
        (column_name(field), str(header))
        for field, own in sorted(headers.items())
        for header in (own if isinstance(own, list | tuple) else [own])
    )


def _require_read(columns: Columns, fields: Collection[str]) -> None:
    """A column that is named and then ignored, such as one that links rows, would change a result unseen."""
    if idle := [field for field, _ in columns if field not in fields]:
        raise InputError(
            f"--column names {idle[0]}, which this metric does not read. It reads: {', '.join(fields)}."
        )


def _read_named(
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


def as_file(data: object) -> str:
    """A path as it is. Dicts, or a table of pandas, Polars or Arrow, are saved under their hash.

    So they are read and verified like any file, and equal rows give equal plans.
    """
    if isinstance(data, str | os.PathLike):
        return os.fspath(data)
    lines = [json.dumps({str(key): _cell(value) for key, value in row.items()}) for row in _records(data)]
    content = "".join(f"{line}\n" for line in lines).encode()
    limits.check_bytes(len(content), "The table")
    path = cache_folder() / "tables" / f"{sha256(content)[:16]}.jsonl"
    try:
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"The table could not be saved in {path.parent}: {error.strerror}.") from None
    return str(path)


def _records(data: Any) -> list[Mapping[Any, Any]]:
    if hasattr(data, "to_dicts"):
        data = data.to_dicts()
    elif hasattr(data, "to_pylist"):
        data = data.to_pylist()
    elif hasattr(data, "reset_index") and hasattr(data, "columns"):
        if not data.columns.is_unique:
            raise InputError("The data frame has two columns of one name. Keep one.")
        named = [name for name in data.index.names if name is not None and name not in data.columns]
        data = (data.reset_index(named) if named else data).to_dict("records")
    records = list(data) if isinstance(data, Iterable) else [data]
    if not all(isinstance(row, Mapping) for row in records):
        raise InputError("The data must be a file's path, a data frame, or a list with a dict for each row.")
    if not records:
        raise InputError("The table has no rows.")
    return records


def _cell(value: object) -> object:
    """As JSON that reads back as the same text. A vector is one text, as it is in a file."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return json.dumps([*map(_cell, value)])
    if isinstance(value, Mapping):
        return _nested(value)
    return None if str(value) in ("<NA>", "NaT") else str(value)


def _nested(value: object) -> object:
    """A record within a cell keeps its shape, as BBQ's format needs."""
    if isinstance(value, Mapping):
        return {str(key): _nested(part) for key, part in value.items()}
    is_list = isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)
    return [*map(_nested, cast("Iterable[object]", value))] if is_list else _cell(value)
