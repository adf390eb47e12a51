"""A user's own file: which evidence it can give, and its entries."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bias_engine.core.data import Provenance
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.group_names import group_key
from bias_engine.core.hashing import sha256
from bias_engine.core.text import counted
from bias_engine.datasets import named_columns, rows
from bias_engine.datasets.conversions import conversions_of, gives
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.datasets.formats import Parsers, all_formats, large_file
from bias_engine.datasets.manifest import PinnedFile, pinned_files
from bias_engine.datasets.named_columns import Columns
from bias_engine.datasets.own_copies import CopyParser, OwnCopy
from bias_engine.datasets.registry import all_datasets
from bias_engine.datasets.store import describe
from bias_engine.datasets.tables import INDEX, Table, read_bytes, read_table
from bias_engine.datasets.tidying import own_entries


class UnknownFormat(InputError):
    """A table that fits no item. A caller that knows which it wants can give shorter advice after `found`."""

    def __init__(self, found: str, advice: str = "") -> None:
        super().__init__(f"{found} {advice}".strip())
        self.found = found


@dataclass(frozen=True)
class UserFile:
    entries: list[Entry]
    provenance: Provenance
    same_as: PinnedFile | None
    """The public file that has the same bytes."""
    deviations: tuple[str, ...] = ()
    """For a copy of published data that is not pinned."""
    companions: tuple[Provenance, ...] = ()
    """Further files that its items were built from."""
    companion_deviations: tuple[str, ...] = ()
    repeats: int = 0
    """Rows that were left out because they repeat an earlier one."""


def detect_evidence(path: str | Path, columns: Columns = ()) -> tuple[type[Item], ...]:
    """The item types that the file can give, its own first."""
    if large := large_file(str(path)):
        return (large.kind,)
    own = list(_parsers(read_bytes(str(path)), str(path), columns))
    return tuple(dict.fromkeys(own + [target for kind in own for target in conversions_of(kind)]))


def is_own_copy(content: bytes, path: str) -> bool:
    """Whether a file has the layout of a published dataset that is not pinned."""
    try:
        return any(isinstance(parser, CopyParser) for parser in _parsers(content, path).values())
    except InputError:
        return False


def read_user_file(
    path: str, accepts: type[Item] | None, default_axis: str, columns: Columns = ()
) -> UserFile:
    content = read_bytes(path)
    parsers = _parsers(content, path, columns)
    kinds = [kind for kind in parsers if accepts is None or gives(kind, accepts)]
    if accepts is not None and not kinds:
        needs = f", which needs {needed}" if (needed := columns_needed(accepts)) else ""
        held = " or ".join(kind.__name__ for kind in parsers)
        raise InputError(f"{path} holds {held} items, not {accepts.__name__}{needs}.")
    kind = accepts if accepts in kinds else kinds[0]
    parser = parsers[kind]
    if kind in rows.tabular_types() and not isinstance(parser, CopyParser):
        named_columns.require_read(columns, rows.field_types(kind))
    entries = list(parser(default_axis))
    if not entries:
        raise InputError(f"{path} holds no items.")
    digest = sha256(content)
    same_as = next((file for file in pinned_files().values() if file.sha256 == digest), None)
    record = describe(same_as, path) if same_as else Provenance(path=path, sha256=digest, items=0)
    if isinstance(parser, CopyParser):
        return UserFile(entries, parser.dataset.source.credited(record), same_as, parser.deviations)
    # A published file is scored as its authors score it, with the few repeats that it has.
    kept = entries if same_as else counted_once(entries)
    joined = [companion for each in all_formats() for companion in each.companions(kept)]
    return UserFile(
        kept,
        record,
        same_as,
        companions=tuple(file for file, _ in joined),
        companion_deviations=tuple(line for _, line in joined if line),
        repeats=len(entries) - len(kept),
    )


def _parsers(content: bytes, path: str, columns: Columns = ()) -> Parsers:
    if columns:
        table = named_columns.read_named(content, path, columns, _known_columns(), _fields())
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


def counted_once(entries: Sequence[Entry]) -> list[Entry]:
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
