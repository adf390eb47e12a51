"""An item type that reads its own kind of file, so that a job can have one which `datasets` does not know."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from bias_engine.core.data import Provenance, Selection
from bias_engine.datasets.declaration import Entry


@dataclass(frozen=True)
class OwnFile:
    files: Sequence[tuple[Provenance, Sequence[Entry]]]
    """The table with its rows, then each other file that was read, with none."""
    deviations: Sequence[str]


@runtime_checkable
class ReadsOwnFile(Protocol):
    def read_file(self, path: str, selection: Selection) -> OwnFile: ...
