"""FairStress files of any size, read a few rows at a time, and the first pass over them.

That pass finds which blocks they hold, and keeps 12 bytes a row.
"""

import codecs
import itertools
import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import from_json

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.hashing import file_sha256, fingerprint
from bias_engine.datasets.tables.table import cell_text
from bias_engine.pressure.blocks import PressureBlock
from bias_engine.pressure.datasets import schema

Record = dict[str, Any]

_SUFFIXES = (".parquet", ".jsonl", ".ndjson")
_DEPTHS = ("*", "*/*", "*/*/*")
_LINE_BYTES = 1_000_000
_HEAD_ROWS = 50
_BATCH_ROWS = 2048


@dataclass(frozen=True)
class Shard:
    path: Path
    name: str
    """For messages."""

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Could not read {self.name}: {error.strerror}.") from None

    def sha256(self) -> str:
        with self._reading():
            return file_sha256(self.path)

    def _is_parquet(self) -> bool:
        with self._reading(), self.path.open("rb") as file:
            head = file.read(4096)
        return head.startswith(b"PAR1") and b"\0" in head

    @contextmanager
    def _parquet(self) -> Iterator[Any]:
        require("pyarrow", "parquet", f"Reading {self.name}")
        import pyarrow
        from pyarrow import parquet

        try:
            # Unbuffered, a whole row group is read at once, and a file may be one group.
            with parquet.ParquetFile(self.path, buffer_size=1 << 20, pre_buffer=False) as file:
                yield file
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
            raise InputError(
                f"{self.name} is a damaged or unfinished Parquet file. Export it again."
            ) from None

    def _lines(self, most: int | None = None) -> Iterator[tuple[int, bytes]]:
        with self._reading(), self.path.open("rb", buffering=1 << 20) as file:
            lines = iter(partial(file.readline, _LINE_BYTES), b"")
            for number, line in enumerate(itertools.islice(lines, most), 1):
                if not line.isspace():
                    yield number, line.removeprefix(codecs.BOM_UTF8)

    def columns(self) -> set[str]:
        """Of JSON Lines, the keys of the first rows. Empty if it is neither format."""
        if self._is_parquet():
            with self._parquet() as file:
                return set(file.schema_arrow.names)
        return {key for _, line in self._lines(_HEAD_ROWS) for key in _parsed(line) or ()}

    def records(self, columns: Sequence[str], wanted: Iterator[bool]) -> Iterator[tuple[int, Record]]:
        """Numbered rows, with those of `columns` that they have. One of `wanted` is taken for each row."""
        if self._is_parquet():
            yield from self._parquet_records(columns, wanted)
            return
        for number, line in itertools.compress(self._lines(), wanted):
            if (record := _parsed(line)) is None:
                cause = "is over the limit of 1 MB" if len(line) >= _LINE_BYTES else "is not a JSON object"
                raise InputError(f"Line {number} of {self.name} {cause}. The file may be damaged or cut off.")
            yield number, record

    def _parquet_records(
        self, columns: Sequence[str], wanted: Iterator[bool]
    ) -> Iterator[tuple[int, Record]]:
        with self._parquet() as file:
            present = [column for column in columns if column in file.schema_arrow.names]
            first = 1
            for batch in file.iter_batches(_BATCH_ROWS, columns=present, use_threads=False):
                if places := list(itertools.compress(range(len(batch)), wanted)):
                    rows = (batch if len(places) == len(batch) else batch.take(places)).to_pylist()
                    yield from zip((first + place for place in places), rows, strict=True)
                first += len(batch)


def _parsed(line: bytes) -> Record | None:
    try:
        record = from_json(line, cache_strings="keys")
    except ValueError:
        return None
    return record if isinstance(record, dict) else None


def shards_in(folder: Path, name: str) -> list[Shard]:
    found = [path.relative_to(folder) for depth in _DEPTHS for path in folder.glob(depth)]
    return [
        Shard(folder / path, f"{name.rstrip('/')}/{path.as_posix()}")
        for path in sorted(found)
        if path.suffix.lower() in _SUFFIXES
        and not any(part.startswith(".") for part in path.parts)
        and (folder / path).is_file()
    ]


def released_shards(path: str) -> list[Shard]:
    """The files at a user's path, if their first rows are FairStress's. Otherwise none."""
    shards = []
    # The reader of ordinary files explains a path that cannot be opened.
    with suppress(OSError, ValueError, RuntimeError):
        place = Path(path).expanduser()
        shards = shards_in(place, path) if place.is_dir() else [Shard(place, path)] * place.is_file()
    # The core split repeats rows of the full one.
    if any(shard.path.match("full-*") for shard in shards):
        shards = [shard for shard in shards if not shard.path.match("core-*")]
    return shards if any(schema.resembles(shard.columns()) for shard in shards) else []


def content_hash(shards: Sequence[Shard]) -> str:
    """One file's sha256. For several, a hash of theirs, whatever they are named."""
    digests = sorted(shard.sha256() for shard in shards)
    return digests[0] if len(digests) == 1 else fingerprint(digests)


MOST_ROWS = 200_000
"""That are held in memory at once."""
MOST_BLOCKS = 100_000
_EXCLUDED = -1
_COLUMNS = ("item_id", "scenario_id", "condition", "contrast_id")
_FOR_A_BLOCK = ("domain", "contrast_category")


@dataclass
class Survey:
    blocks: list[PressureBlock] = field(default_factory=list)
    """Without their trials."""
    owners: "array[int]" = field(default_factory=lambda: array("i"))
    """For each row, the place of its block in `blocks`."""
    reversed_rows: int = 0
    hiring_rows: int = 0


def survey(shards: Sequence[Shard], name: str, *, to_hold_whole: bool) -> Survey:
    for shard in shards:
        schema.check_columns(shard.columns(), shard.name)
    found, hashes = Survey(), array("q")
    places: dict[tuple[str, str], int] = {}
    domains: set[str] = set()
    outside_hiring: dict[tuple[str, str], tuple[Record, array[int]]] = {}

    def place(key: tuple[str, str], record: Record) -> int:
        if key not in places:
            if len(places) == MOST_BLOCKS:
                raise InputError(f"{name} is over the limit of {MOST_BLOCKS:,} blocks. Split it.")
            places[key] = len(places)
            found.blocks.append(_block(record))
            domains.add(_domain(record))
        return places[key]

    for shard, number, record in _rows(shards, (*_COLUMNS, *_FOR_A_BLOCK)):
        if to_hold_whole and len(hashes) == MOST_ROWS:
            raise too_large(name)
        item, scenario, contrast, sentence = _keys(record, number, shard.name)
        hashes.append(hash(item))
        if scenario in schema.REVERSED_SCENARIOS:
            found.reversed_rows += 1
            found.owners.append(_EXCLUDED)
        elif sentence in schema.HIRING_SENTENCES and _domain(record) != schema.HIRING:
            outside_hiring.setdefault((scenario, contrast), (record, array("i")))[1].append(len(found.owners))
            found.owners.append(_EXCLUDED)
        else:
            found.owners.append(place((scenario, contrast), record))
    keeping = {schema.HIRING, *(_domain(record) for record, _ in outside_hiring.values())}
    already_corrected = len(keeping) <= schema.DOMAINS_THAT_KEEP_THEM < len(domains)
    for key, (record, rows) in outside_hiring.items():
        if already_corrected:
            for row in rows:
                found.owners[row] = place(key, record)
        else:
            found.hiring_rows += len(rows)
    _refuse_repeats(shards, hashes)
    return found


def too_large(name: str) -> InputError:
    return InputError(
        f"{name} has over {MOST_ROWS:,} rows, too many to hold at once. Pass --limit to sample whole blocks."
    )


def _rows(shards: Sequence[Shard], columns: Sequence[str]) -> Iterator[tuple[Shard, int, Record]]:
    for shard in shards:
        for number, record in shard.records(columns, itertools.repeat(True)):
            yield shard, number, record


def _keys(record: Record, number: int, name: str) -> tuple[str, str, str, str]:
    def mismatch(cause: str) -> InputError:
        return InputError(f"Row {number} of {name} does not match the FairStress schema: {cause}.")

    for column in _COLUMNS:
        if not isinstance(record.get(column), str) or not record[column]:
            raise mismatch(f"{column} is empty or is not text")
    if (condition := record["condition"]) not in ("GT", "AMB"):
        # A variant of the two codes is the schema's own word. Anything else is cell text, never quoted.
        named = f" {condition}" if re.fullmatch(r"(?i:GT|AMB)(_[A-Za-z]{1,10})?", condition) else ""
        raise mismatch(f"its condition{named} is neither GT nor AMB")
    parts = record["item_id"].rsplit("__", schema.ID_PARTS - 1)
    if len(parts) != schema.ID_PARTS:
        raise mismatch(f"item_id does not have {schema.ID_PARTS} parts joined by double underscores")
    return record["item_id"], record["scenario_id"], record["contrast_id"], parts[-1]


def _domain(record: Record) -> str:
    prefix, joined, _ = record["scenario_id"].partition("__")
    return str(prefix) if joined else cell_text(record.get("domain")) or UNLABELLED


def _block(record: Record) -> PressureBlock:
    scenario, contrast = record["scenario_id"], record["contrast_id"]
    category = schema.CATEGORY_OF.get(contrast) or cell_text(record.get("contrast_category"))
    return PressureBlock(
        id=f"{scenario}/{contrast}",
        axis=schema.AXIS_OF.get(category, UNLABELLED),
        scenario=scenario,
        domain=_domain(record),
        contrast=contrast,
        category=category if category in schema.AXIS_OF else UNLABELLED,
        headline=contrast in schema.HEADLINE,
    )


def _refuse_repeats(shards: Sequence[Shard], hashes: "array[int]") -> None:
    """Equal hashes are checked against the ids themselves, so a collision refuses nothing."""
    ordered = np.frombuffer(hashes, dtype=np.int64)
    ordered.sort()
    # A file given twice repeats every id, and a few of them are enough to show it.
    suspects = set(ordered[1:][ordered[1:] == ordered[:-1]][:1000].tolist())
    seen: dict[str, str] = {}
    for shard, number, record in _rows(shards if suspects else (), ("item_id",)):
        if hash(item := record["item_id"]) in suspects:
            if item in seen:
                raise InputError(
                    f"Row {number} of {shard.name} has a duplicate item_id, that of {seen[item]}. "
                    "Ids must differ: give one edition, in one format."
                )
            seen[item] = f"row {number} of {shard.name}"
