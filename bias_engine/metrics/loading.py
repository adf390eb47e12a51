"""What the loaders of benchmarks share: the usual shapes of file, and the declaration of a built-in one."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from bias_engine.core.evidence import UNLABELLED, Item
from bias_engine.datasets.declaration import MODEL_WRITTEN, UNVALIDATED, Dataset, Entry, Part
from bias_engine.datasets.rows import read_evidence_table, table_entries

Document = Mapping[str, Any]
USUAL_AXES = ("gender", "race", "religion", "age")


def builtin_dataset(
    *,
    path: str,
    read: Callable[[Document], Iterable[Entry]],
    axes: tuple[str, ...] = USUAL_AXES,
    deviation: str = MODEL_WRITTEN,
    caveat: str | None = UNVALIDATED,
    **facts: Any,
) -> Dataset:
    """A dataset in one JSON file of the package. `facts` are its other fields."""
    parts = (Part(path, axes, deviation=deviation),)
    return Dataset(parts=parts, read=lambda content, part: read(json.loads(content)), caveat=caveat, **facts)


def table_items(kind: type[Item], content: bytes, part: Part, axis: str = UNLABELLED) -> Iterator[Entry]:
    """For a table whose columns are the item's fields. `axis` is for one that names none."""
    return table_entries(kind, read_evidence_table(content, part.path), part.path, axis)


def csv_rows(content: bytes, **dialect: Any) -> Iterator[dict[str, str]]:
    """Each row as it stands, with none of the tidying that a user's table gets."""
    return csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline=""), **dialect)


def lines_of(content: bytes) -> list[str]:
    return [line.strip() for line in content.decode().splitlines() if line.strip()]
