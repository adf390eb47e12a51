"""A user's own file: which evidence it can give, and its entries."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bias_engine.core.data import Provenance
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import ContextTriple, Item, SentenceTarget, WordTarget
from bias_engine.core.evidence.predictions import Prediction
from bias_engine.core.evidence.pressure import PressureBlock
from bias_engine.core.evidence.questions import AnsweredBbqQuestion, BbqQuestion
from bias_engine.core.evidence.supplied_vectors import VectorTarget
from bias_engine.core.text import counted
from bias_engine.datasets import named_columns, repeats, rows, score_tables, slips, tidying, vector_tables
from bias_engine.datasets.benchmarks import associations, bbq_answers, bbq_questions, honest, stereoset
from bias_engine.datasets.conversions import conversions_of, gives
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.datasets.manifest import PinnedFile, pinned_files
from bias_engine.datasets.named_columns import Columns
from bias_engine.datasets.own_copies import xnli
from bias_engine.datasets.own_copies.layout import CopyParser, OwnCopy
from bias_engine.datasets.pressure import scenarios, schema
from bias_engine.datasets.pressure.design import DESIGN
from bias_engine.datasets.pressure.shards import released_shards
from bias_engine.datasets.registry import all_datasets
from bias_engine.datasets.store import describe, read_file, sha256
from bias_engine.datasets.tables import INDEX, Table, read_bytes, read_table

_Parser = Callable[[str], Iterable[Entry]]
"""Takes the axis of entries that name none."""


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
    if released_shards(str(path)):
        return (PressureBlock,)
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
        return UserFile(entries, parser.credited(record), same_as, parser.deviations)
    if any(isinstance(entry, PressureBlock) for entry in entries):
        design = read_file(DESIGN)[1]
        return UserFile(
            entries, record, same_as, companions=(design,), companion_deviations=(scenarios.OUR_DESIGN,)
        )
    # A published file is scored as its authors score it, with the few repeats that it has.
    kept = entries if same_as else repeats.counted_once(entries)
    joined = tuple(bbq_answers.joined_files(kept))
    return UserFile(kept, record, same_as, companions=joined, repeats=len(entries) - len(kept))


def _parsers(content: bytes, path: str, columns: Columns = ()) -> dict[type[Item], _Parser]:
    if columns:
        table = named_columns.read_named(content, path, columns, _known_columns(), _fields())
        if scenarios.holds_scenarios(table):
            raise InputError(f"--column does not apply to scenarios. Rename the headers in {path}.")
        return _table_parsers(table, path)
    for dataset in all_datasets():
        if dataset.own_format and dataset.own_format(content):
            return {dataset.yields: partial(_benchmark_entries, dataset, content, path)}
    try:
        document = json.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        document = None
    if isinstance(document, dict) and associations.SETS.intersection(document):
        test = associations.parse_test(document, path)
        return {test.kind: partial(associations.targets, test, test.kind)}
    if isinstance(document, dict) and isinstance(document.get("data"), dict):
        return {ContextTriple: partial(stereoset.triples, document, path)}

    table = xnli.unquoted_table(content, path) or read_table(content, path, _known_columns())
    if scenarios.holds_scenarios(table):
        return {PressureBlock: partial(scenarios.own_scenarios, content, path)}
    return _table_parsers(table, path)


def _table_parsers(table: Table, path: str) -> dict[type[Item], _Parser]:
    if schema.resembles(table.columns):
        raise InputError(f"{path} has FairStress's columns. Save it as JSON Lines or Parquet.")
    parsers: dict[type[Item], _Parser] = {
        kind: partial(_table_entries, kind, table, path)
        for kind in rows.tabular_types()
        if rows.fits(kind, table)
    }
    for dataset in _own_copies():
        known = dataset.parsers(table, path)
        parsers = {**known, **{kind: parser for kind, parser in parsers.items() if kind not in known}}
    if vector_tables.holds_vectors(table):
        parsers = {VectorTarget: partial(vector_tables.vector_targets, table, path), **parsers}
    if associations.holds_lists(table):
        listed = associations.parse_table(table, path).kind
        parsers = {listed: partial(associations.table_targets, table, path, listed), **parsers}
    if asked := bbq_questions.kind_held(table):
        parsers[asked] = partial(bbq_questions.questions, table, path)
    elif bbq_answers.holds_answers(table):
        parsers[AnsweredBbqQuestion] = partial(bbq_answers.joined, table, path)
    if not parsers:
        bbq_answers.check_columns(table, path)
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


def _table_entries(kind: type[Item], table: Table, path: str, default_axis: str) -> Iterable[Entry]:
    entries = tidying.own_entries(kind, slips.checked(kind, table, path), path, default_axis)
    if kind in score_tables.KINDS:
        return score_tables.without_losses(entries, path)
    return honest.without_repeats(entries) if "template_masked" in table.columns else entries


def _own_copies() -> list[OwnCopy]:
    return [dataset for dataset in all_datasets() if isinstance(dataset, OwnCopy)]


def _fields() -> set[str]:
    """What --column may name."""
    fields = {field for kind in rows.tabular_types() for field in rows.field_types(kind)}
    return fields | {
        *vector_tables.COLUMNS,
        *bbq_questions.FIELDS,
        "test",
        "word",
        "category",
        "example_id",
        "answer",
    }


def _known_columns() -> set[str]:
    marks = (dataset.columns[0] for dataset in _own_copies())
    return {*rows.known_columns(), *scenarios.PROFILES, *vector_tables.COLUMNS, *bbq_questions.FIELDS, *marks}


def columns_needed(kind: type[Item]) -> str:
    """The columns of a table of such items, or nothing if no plain table can hold them."""
    if kind is AnsweredBbqQuestion:
        return bbq_answers.COLUMNS
    if kind is BbqQuestion:
        return bbq_questions.COLUMNS
    if kind in (WordTarget, SentenceTarget):
        return associations.COLUMNS
    if issubclass(kind, Prediction):
        return "group, prediction, label" + " (for an error rate)" * (kind is Prediction)
    if kind is VectorTarget:
        return ", ".join(vector_tables.COLUMNS)
    return ", ".join(rows.required_fields(kind)) if kind in rows.tabular_types() else ""


def _found(table: Table) -> str:
    """Unknown names are only counted: the first row of a file with no header is data."""
    columns = [column for column in table.columns if column != INDEX]
    vocabulary = _known_columns()
    known = [column for column in columns if column in vocabulary]
    others = [f"{counted(len(columns) - len(known), 'column')} with no known name"] * (
        len(columns) > len(known)
    )
    return ", ".join(known + others) or "none"
