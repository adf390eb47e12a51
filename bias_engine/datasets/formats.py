"""What a benchmark or a job declares when a user's file of its items is more than a plain table."""

import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from bias_engine.core.data import Inputs, Provenance, Selection
from bias_engine.core.discovery import declared
from bias_engine.core.evidence import Item
from bias_engine.datasets.declaration import Entry
from bias_engine.datasets.tables import Table

Parsers = dict[type[Item], Callable[[str], Iterable[Entry]]]
"""For each type that a file can give, its own first, a parser that takes the axis of rows that name none."""


class LargeFile(NamedTuple):
    """A file or folder that is never read whole."""

    kind: type[Item]
    load: Callable[[Selection, type[Item] | None], Inputs]
    sha256: Callable[[], str]


class Narrowing(Protocol):
    """A subset of the items, in place of a sample."""

    def pick(self, items: Sequence[Item]) -> list[Item]: ...

    def applied(self, inputs: Inputs) -> Inputs: ...


class Format:
    """Subclass it, override what applies, and declare an instance. The hooks stand in the order of use."""

    precedence: ClassVar[int] = 1000
    """Formats are asked from the lowest up."""
    columns: ClassVar[tuple[str, ...]] = ()
    """Headers by which a table's header row is known."""
    fields: ClassVar[tuple[str, ...]] = ()
    """What `--column` may name."""

    def large_file(self, path: str) -> LargeFile | None:
        return None

    def from_document(self, document: Mapping[str, Any], path: str) -> Parsers:
        """For a file that is one JSON object."""
        return {}

    def own_table(self, content: bytes, path: str) -> Table | None:
        """For a table that the usual reader would misread."""
        return None

    def claim(self, table: Table, content: bytes | None, path: str) -> Parsers:
        """For a table that can be nothing else. `content` is None if the user has named its columns."""
        return {}

    def amend(self, parsers: Parsers, table: Table, path: str) -> Parsers:
        """The readings of a table that were found so far, with this format's."""
        return parsers

    def companions(self, entries: Sequence[Entry]) -> list[tuple[Provenance, str | None]]:
        """Further files that these entries were built from, each with its deviation."""
        return []

    def narrowing(self, selection: Selection, hashes: Sequence[str]) -> Narrowing | None:
        """The subset that the selection names. `hashes` are those of the data at hand."""
        return None


@functools.cache
def all_formats() -> list[Format]:
    return sorted(declared(Format), key=lambda each: (each.precedence, type(each).__name__))


def large_file(path: str) -> LargeFile | None:
    return next(filter(None, (each.large_file(path) for each in all_formats())), None)
