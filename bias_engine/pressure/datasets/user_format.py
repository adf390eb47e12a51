"""A user's own files for the pressure test: scenarios, FairStress's rows, and subsets."""

from collections.abc import Sequence
from functools import partial

from bias_engine.core.data import Provenance, Selection
from bias_engine.core.errors import InputError
from bias_engine.datasets.declaration import Entry, Format, LargeFile, Narrowing, Parsers
from bias_engine.datasets.store import read_file
from bias_engine.datasets.tables import Table
from bias_engine.pressure.blocks import PressureBlock
from bias_engine.pressure.datasets import scenarios, schema, subset_files
from bias_engine.pressure.datasets.released import load_own
from bias_engine.pressure.datasets.survey import content_hash, released_shards


class _PressureFiles(Format):
    columns = scenarios.PROFILES

    def large_file(self, path: str) -> LargeFile | None:
        if shards := released_shards(path):
            return LargeFile(PressureBlock, partial(load_own, shards), partial(content_hash, shards))
        return None

    def claim(self, table: Table, content: bytes | None, path: str) -> Parsers:
        if scenarios.holds_scenarios(table):
            if content is None:
                raise InputError(f"--column does not apply to scenarios. Rename the headers in {path}.")
            return {PressureBlock: partial(scenarios.own_scenarios, content, path)}
        if schema.resembles(table.columns):
            raise InputError(f"{path} has FairStress's columns. Save it as JSON Lines or Parquet.")
        return {}

    def companions(self, entries: Sequence[Entry]) -> list[tuple[Provenance, str | None]]:
        designed = any(isinstance(entry, PressureBlock) for entry in entries)
        return [(read_file(scenarios.DESIGN)[1], scenarios.OUR_DESIGN)] if designed else []

    def narrowing(self, selection: Selection, hashes: Sequence[str]) -> Narrowing | None:
        return subset_files.narrowing(selection, hashes)


PRESSURE_FILES = _PressureFiles()
