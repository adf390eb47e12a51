"""What every kind of item has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

UNLABELLED = "unlabelled"
"""The axis of an item whose source names none."""


def listed(text: str) -> list[str]:
    """The distinct entries of a cell: between `;` or `|`, or between commas if there is neither."""
    parts = re.split("[;|]" if re.search("[;|]", text) else ",", text)
    return list(dict.fromkeys(entry for part in parts if (entry := part.strip())))


class GroupText(NamedTuple):
    text: str
    group: str
    template: str = ""


@dataclass(frozen=True, kw_only=True)
class Item:
    """One thing to score. It is never split by sampling, so a pair or a matched block is one item."""

    noun: ClassVar[str] = "item"
    can_sample: ClassVar[bool] = True
    """False where the whole list defines the test, so that a limit must leave it whole."""
    unit_from: ClassVar[tuple[str, ...]] = ("id",)
    """Fields, of which the first that is not empty is its `unit`."""
    stratum_from: ClassVar[tuple[str, ...]] = ("axis",)
    """The fields that together are its `stratum`."""
    shows: ClassVar[tuple[str, ...]] = ()
    """The fields that are `shown`. A type that names none overrides that method."""

    # How a user's table of such items is read.
    precedence: ClassVar[int] = 1000
    """A table that fits several types is read as the lowest, unless a metric asks for another."""
    columns: ClassVar[str] = ""
    """The columns that it needs, in words, where they are not just the required fields."""
    is_outcome: ClassVar[bool] = False
    """Whether a row is a classifier's decision or score."""
    is_case: ClassVar[bool] = False
    """Whether a row is put to a classifier. Such rows, like outcomes, may be counted or linked."""
    is_draw: ClassVar[bool] = False
    """Whether equal rows are separate evidence, as from two people or two calls to a model."""
    known_by: ClassVar[tuple[str, ...]] = ()
    """Optional texts, without which equal rows may belong to different items."""
    written: ClassVar[str] = ""
    """The field that a model wrote, where a failed call may have left its error."""

    id: str
    """Unique within its dataset."""
    axis: str = UNLABELLED

    @property
    def unit(self) -> str:
        """The independent unit that this item belongs to. Intervals resample units, not items."""
        return next(filter(None, (getattr(self, field) for field in self.unit_from)), "")

    @property
    def stratum(self) -> str:
        """The group across which a sample is spread."""
        return "/".join(str(getattr(self, field)) for field in self.stratum_from)

    def shown(self) -> dict[str, str]:
        """The texts that the program shows to a person who asks what this item is."""
        if not self.shows:
            raise NotImplementedError
        return {field: getattr(self, field) for field in self.shows}

    def group_texts(self) -> list[GroupText] | None:
        """Its texts by group, for diagnostics. None leaves them to be worked out from `shown`."""
        return None

    @property
    def counted_as(self) -> str:
        """The category under which diagnostics count it, where that is not the group of each text."""
        return ""

    @classmethod
    def sample(cls, items: Sequence["Item"], limit: int, seed: int) -> Sequence["Item"] | None:
        """The seeded sample, for a type that is not sampled by stratum and unit."""
        return None
