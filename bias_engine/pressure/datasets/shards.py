"""JSON Lines and Parquet files of any size, read a few rows at a time."""

import codecs
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import file_sha256, fingerprint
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
