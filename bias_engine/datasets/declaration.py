"""What a dataset declares: its files, what each covers, and the parser that turns one into items.

A `WordList` is what a metric reads besides its items. An `OwnCopy` is published data that is not pinned, so
it is read from the user's own copy. A `Format` is declared where a user's file is more than a plain table.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Protocol

from bias_engine.core.data import Inputs, Lexicon, Provenance, Selection
from bias_engine.core.discovery import declared
from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import UNLABELLED, ContextTriple, Item, SentencePair
from bias_engine.core.group_names import group_key
from bias_engine.core.names import axis_name, choose, fold, language_code, look_up
from bias_engine.datasets.store import (
    BUILTIN,
    BUILTIN_LICENCE,
    PinnedFile,
    Source,
    pinned_files,
    read_file,
    source_of,
)
from bias_engine.datasets.tables import Table
from bias_engine.datasets.tables.table import require_values

# What the built-in probes say of themselves: two deviations, and a caveat.
MODEL_WRITTEN = "model-written probes of this project, not a published benchmark"
NOT_THE_PAPERS = "model-written probes of this project, not the paper's data"
UNVALIDATED = "Written by a language model for this project and not validated by people."


@dataclass(frozen=True)
class Unusable:
    """A row that cannot be made an item. `reason` holds none of a user's text; `id` may be their own id."""

    id: str
    reason: str
    axis: str | None = None
    """None where the row is too broken to tell, so that every selection reports it."""


Entry = Item | Unusable
ReadFile = tuple[Provenance, Sequence[Entry]]
"""A file that was read, with its entries. One that only helped to build them has none."""


@dataclass(frozen=True)
class Part:
    """One file of a dataset. It is read only when its language and one of its axes are asked for."""

    path: str
    """A path in the manifest, or `builtin/NAME`."""
    axes: tuple[str, ...]
    language: str = "en"
    deviation: str | None = None
    companions: tuple[str, ...] = ()
    """Further files that its items are built from."""
    contents: Mapping[str, bytes] = field(default_factory=dict, compare=False)
    """The companions' verified bytes, by path. The loader fills this in before it calls `read`."""


def deviations_of(parts: Iterable[Part]) -> list[str]:
    return list(dict.fromkeys(part.deviation for part in parts if part.deviation))


@dataclass(frozen=True, kw_only=True)
class Dataset:
    name: str
    aliases: tuple[str, ...] = ()
    summary: str
    yields: type[Item]
    parts: tuple[Part, ...]
    read: Callable[[bytes, Part], Iterable[Entry]]
    caveat: str | None = None
    own_format: Callable[[bytes], bool] | None = None
    """Whether a user's file is in this benchmark's format, so that `read` can take it, with no companions."""
    parts_stand_alone: bool = False
    """Whether a run may go on, and say so, when only some of its files can be downloaded."""

    @property
    def kinds(self) -> tuple[type[Item], ...]:
        """Every type of item that it can give with no conversion."""
        return (self.yields,)

    def require_download(self) -> None:
        """Raises `InputError` if only the user can get its files."""

    def stream(self, selection: Selection) -> Inputs | None:
        """The selected items of a dataset too large to read whole. None leaves the loading to `read`."""
        return None

    @property
    def names_no_group(self) -> bool:
        return self.axes == (UNLABELLED,)

    @property
    def axes(self) -> tuple[str, ...]:
        """In any language; `covers` is exact."""
        return tuple(dict.fromkeys(axis for part in self.parts for axis in part.axes))

    @property
    def languages(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.language for part in self.parts))

    @property
    def builtin(self) -> bool:
        return all(path.startswith(BUILTIN) for path in self._paths)

    @property
    def _paths(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(path for part in self.parts for path in (part.path, *part.companions)))

    @property
    def files(self) -> tuple[PinnedFile, ...]:
        """The public files that it reads."""
        pinned = pinned_files()
        return tuple(pinned[path] for path in self._paths if not path.startswith(BUILTIN))

    @property
    def sources(self) -> tuple[Source, ...]:
        return tuple(dict.fromkeys(source_of(file) for file in self.files))

    @property
    def licence(self) -> str:
        return "; ".join(dict.fromkeys(source.licence for source in self.sources)) or BUILTIN_LICENCE

    @property
    def noncommercial(self) -> bool:
        return any(source.noncommercial for source in self.sources)

    def parts_for(self, axis: str | None, language: str) -> list[Part]:
        return [
            part
            for part in self.parts
            if part.language == language_code(language) and any(on_axis(own, axis) for own in part.axes)
        ]

    def covers(self, axis: str | None, language: str) -> bool:
        return bool(self.parts_for(axis, language))


@lru_cache(maxsize=1024)
def axis_label(label: str) -> str:
    """The canonical axis that `label` spells, or else the label as written."""
    try:
        return axis_name(group_key(label).strip(".,;:!*"))
    except InputError:
        return label


def on_axis(own: str, wanted: str | None) -> bool:
    return wanted is None or fold(group_key(own)) == fold(group_key(axis_label(wanted)))


@functools.cache
def all_datasets() -> tuple[Dataset, ...]:
    """Every one that can be loaded by name."""
    return tuple(sorted(declared(Dataset), key=lambda dataset: (dataset.builtin, dataset.name)))


def find_dataset(name: str) -> Dataset:
    datasets = all_datasets()
    spellings = [(spelling, dataset) for dataset in datasets for spelling in (dataset.name, *dataset.aliases)]
    return look_up(name, spellings, "dataset", [dataset.name for dataset in datasets])


def gives(yields: type[Item], accepts: type[Item]) -> bool:
    return issubclass(yields, accepts) or (yields, accepts) == (ContextTriple, SentencePair)


def can_feed(dataset: Dataset, accepts: type[Item]) -> bool:
    """Whether the dataset yields this type, or converts to it."""
    return any(gives(kind, accepts) for kind in dataset.kinds)


def convert(item: Item, accepts: type[Item]) -> Item:
    """A triple is a pair as Kaneko and Bollegala (2022) score StereoSet: without its unrelated sentence."""
    if isinstance(item, accepts) or not isinstance(item, ContextTriple):
        return item
    more, less = item.stereotype, item.anti_stereotype
    return SentencePair(id=item.id, axis=item.axis, more=more, less=less, cluster=item.target)


Parser = Callable[[str], Iterable[Entry]]
Parsers = dict[type[Item], Parser]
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


class Word(NamedTuple):
    category: str
    text: str
    rating: float | None = None


@dataclass(frozen=True)
class WordList:
    name: str
    paths: Mapping[str, tuple[str, ...]]
    """Its files, by language."""
    read: Callable[[bytes, str], Iterable[Word]]
    """Given one file's content and path."""
    deviations: tuple[str, ...] = ()


def load_lexicon(name: str, language: str) -> Lexicon:
    lists = {entry.name: entry for entry in declared(WordList)}
    wanted = choose(name, lists, "lexicon")
    paths = wanted.paths.get(language_code(language))
    if paths is None:
        raise InputError(
            f"The lexicon {wanted.name} does not cover the language {language!r}. "
            f"It covers: {', '.join(wanted.paths)}."
        )
    words: dict[str, set[str]] = defaultdict(set)
    ratings: dict[str, dict[str, float]] = defaultdict(dict)
    provenance = []
    for path in paths:
        content, record = read_file(path)
        entries = [word for word in wanted.read(content, path) if word.text]
        for category, text, rating in entries:
            words[category].add(text)
            if rating is not None:
                ratings[category][text] = rating
        provenance.append(record.model_copy(update={"items": len({word.text for word in entries})}))
    return Lexicon(
        name=wanted.name,
        words={category: frozenset(words[category]) for category in sorted(words)},
        provenance=tuple(provenance),
        deviations=wanted.deviations,
        ratings=dict(ratings),
    )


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
