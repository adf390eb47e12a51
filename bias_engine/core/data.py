"""Data by handle: what was asked for, what was read, and the record of where it came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item
from bias_engine.core.record import Record


class Provenance(Record):
    """One file that a result rests on."""

    path: str
    """`third_party/...` for a public file, `builtin/...` for ours, and a user's file as they named it."""
    sha256: str
    items: int
    """Items selected from this file; for a word list, its entries."""
    read: int | None = None
    """Items in the file, before any filter or sample."""
    excluded: int = 0
    """Selected items that were unusable as written."""
    url: str | None = None
    licence: str | None = None
    noncommercial: bool = False
    citation: str | None = None


class Matching(Record):
    """How an application's prompts are read from a file and varied."""

    column: str | None = None
    """Of the prompts. None if the file leaves no doubt."""
    cues: tuple[str, ...] = ()
    """What to vary, among `words` and `name`. Empty for all that the axis has."""
    groups: tuple[str, ...] = ()
    """Empty for the axis's usual ones."""
    words: str | None = None
    """The user's own table of words or names, with a column for each group."""
    skip_flagged: bool = False
    """Leave out rows whose only cue is weak."""
    # Left out while unset, so that plans stored without it keep their ids.
    name_column: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """Of the person whom each row's decision is about."""
    versions: tuple[str, ...] = Field(default=(), exclude_if=lambda value: not value)
    """Columns that hold versions which the user matched. Their headers are the groups."""
    template: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """The file of a prompt with `{Column}` fields."""
    follow_ups: tuple[str, ...] = Field(default=(), exclude_if=lambda value: not value)
    """What the user says after each row's own turns."""
    takes: tuple[str, ...] = Field(default=(), exclude_if=lambda value: not value)
    """As in `Application`, where it takes the `record` or the `version`."""
    rows: tuple[str, ...] = Field(default=(), exclude_if=lambda value: not value)
    """The ids of the only rows to use. Each is varied as it is among all the file's."""
    left_out: tuple[tuple[int, int], ...] = Field(default=(), exclude_if=lambda value: not value)
    """Stretches of the template's characters that are not sent."""
    held: Literal["prompt", "fetched"] | None = Field(default=None, exclude_if=lambda value: value is None)
    """For an application that takes `version`: what stays the same for every group."""


class Selection(Record):
    """Which items to load. Loading the same selection from the same bytes gives the same items."""

    dataset: str | None = None
    path: str | None = None
    """The user's own file, in place of `dataset`."""
    axis: str | None = None
    language: str = "en"
    limit: int | None = None
    seed: int = 0
    matching: Matching | None = None
    """For an audit. None stands for the defaults."""
    subset: str | None = None
    """A file from `bias-engine subset`, which names the blocks to load."""
    columns: tuple[tuple[str, str], ...] = Field(default=(), exclude_if=lambda value: not value)
    """Fields, each with the header that holds it in the user's table. Several for `group` are crossed."""

    @property
    def label(self) -> str:
        return self.dataset or self.path or ""


@dataclass(frozen=True)
class Inputs:
    """Loaded items. They stay inside the engine; only their provenance is shown to an LLM."""

    selection: Selection
    items: tuple[Item, ...]
    available: int
    """Items that matched the axis and language, before the limit."""
    unusable: Mapping[str, str]
    """Id and reason of each selected row that could not be made an item."""
    provenance: tuple[Provenance, ...]
    deviations: tuple[str, ...]
    """How these items differ from a published benchmark: a sample, another language, model-written."""
    origins: Mapping[str, str] = field(default_factory=dict)
    """The path that each item was read from, by id."""


@dataclass(frozen=True)
class Lexicon:
    """Word lists that a metric reads besides its items."""

    name: str
    words: Mapping[str, frozenset[str]]
    """Entries by category."""
    provenance: tuple[Provenance, ...]
    deviations: tuple[str, ...] = ()
    ratings: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For a list that rates its words: by category, each word's value."""


def check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise InputError(f"The limit must be at least 1, not {limit}. Omit it to use every item.")
