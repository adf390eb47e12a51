"""Published data that is not pinned, so that it is read from the user's own copy and known by its columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import Item
from bias_engine.core.names import fold
from bias_engine.datasets.declaration import Dataset, Entry, Part, Unusable
from bias_engine.datasets.manifest import PinnedFile, Source
from bias_engine.datasets.tables import Table
from bias_engine.datasets.tables.table import require_values

Reader = Callable[[Table, str, str], Iterable[Entry]]
"""Takes the table, its path, and the axis that was asked for."""


@dataclass(frozen=True)
class Reading:
    """One kind of item that a copy can give."""

    kind: type[Item]
    read: Reader
    deviation: str = ""
    possible: Callable[[Table], bool] = lambda table: True


@dataclass(frozen=True, kw_only=True)
class OwnCopy(Dataset):
    source: Source
    where: str
    """Which file to get, and from where."""
    columns: tuple[str, ...]
    """Those by which a copy is known. The first is one that other tables do not have."""
    readings: tuple[Reading, ...]
    read: Callable[[bytes, Part], Iterable[Entry]] = lambda content, part: ()

    @property
    def kinds(self) -> tuple[type[Item], ...]:
        return tuple(reading.kind for reading in self.readings)

    @property
    def files(self) -> tuple[PinnedFile, ...]:
        return ()

    @property
    def sources(self) -> tuple[Source, ...]:
        return (self.source,)

    def require_download(self) -> None:
        raise InputError(
            f"{self.name} is not downloaded for you, because no copy of it is pinned. Get {self.where}. "
            f"Then pass that file with --data FILE, in place of the dataset's name. "
            f"Licence: {self.licence}."
        )

    def parsers(self, table: Table, path: str) -> dict[type[Item], "CopyParser"]:
        if not set(self.columns) <= set(table.columns):
            return {}
        return {
            each.kind: CopyParser(self, each, table, path) for each in self.readings if each.possible(table)
        }


@dataclass(frozen=True)
class CopyParser:
    dataset: OwnCopy
    reading: Reading
    table: Table
    path: str

    def __call__(self, axis: str) -> Iterable[Entry]:
        return self.reading.read(self.table, self.path, axis)

    @property
    def deviations(self) -> tuple[str, ...]:
        unchecked = (
            f"the user's own file in the layout of {self.dataset.name}, not checked against the release"
        )
        return (unchecked, self.reading.deviation) if self.reading.deviation else (unchecked,)


def covering(*axes: str) -> tuple[Part, ...]:
    return (Part("the user's own copy", axes),)


def entries_of(
    table: Table, needed: Sequence[str], make: Callable[[str, Mapping[str, str]], Iterable[Item]]
) -> Iterator[Entry]:
    """`make` is given a row's id and cells, and raises `Excluded` for one that cannot be used."""
    for row in table.rows:
        name = f"row {row.number}"
        require_values(row, needed, "the workbook")
        try:
            if row.problem:
                raise Excluded(row.problem)
            if empty := [column for column in needed if not row.cells.get(column)]:
                raise Excluded(f"{empty[0]} is empty")
            yield from make(name, row.cells)
        except Excluded as reason:
            yield Unusable(name, str(reason))


def coded(cells: Mapping[str, str], column: str, meanings: Mapping[str, str]) -> str:
    """What a cell stands for. A spreadsheet may have written the code 1 as 1.0."""
    if (meaning := meanings.get(fold(cells.get(column, "")).removesuffix(".0"))) is None:
        raise Excluded(f"{column} is not one of {', '.join(meanings)}")
    return meaning
