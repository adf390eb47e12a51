"""What `impact` stores."""

from typing import Any, Literal

from bias_engine.core.record import Record, display
from bias_engine.core.result import Interval, StoredRecord

IMPACT_FORMAT = 1


class Cell(Record):
    """The people who share a category in every column."""

    categories: list[str | None]
    """None where it is unknown."""
    count: int
    selected: int
    """Of `count`. For a score, those on the better side of the median."""
    no_outcome: int
    """Those beside `count`, whose outcome or score is missing."""


class Skipped(Record):
    count: int
    first_rows: list[int]


class Counts(Record):
    """All that was read from the file. The tables follow from it alone."""

    cells: list[Cell]
    median: float | None = None
    at_median: int = 0
    """Those who scored exactly the median, and so do not count."""
    outcomes: dict[str, tuple[int, bool | None]] = {}
    """For each value of the outcome, how many have it and whether it counts as selected. None if missing."""
    unknown_values: dict[str, dict[str, int]] = {}
    """By column, each value that was read as an unknown category, and how many have it."""
    joined_values: dict[str, dict[str, tuple[int, str]]] = {}
    """By column, each value that was read as another spelling's category: how many have it, and which."""
    skipped: dict[str, Skipped] = {}
    """By reason, the rows that are no person's, or could not be read."""
    repeated_ids: int = 0


class Category(Record):
    name: str
    categories: list[str]
    count: int
    selected: int
    no_outcome: int
    share: float
    """Of the table's people. Like the rate, it runs from 0 to 1."""
    rate: float | None
    rate_interval: Interval | None
    ratio: float | None = None
    ratio_interval: Interval | None = None
    small: bool
    """Whether it is under 2% of the table's people."""
    note: str | None = None


class ImpactTable(Record):
    by: list[str]
    count: int
    unknown: int
    """The people left out because their category is unknown."""
    highest: str | None
    """The category whose rate the others are divided by."""
    rows: list[Category]

    @property
    def title(self) -> str:
        return " and ".join(self.by)


class ImpactReport(StoredRecord):
    """The contents of `impact.json`."""

    format: int = IMPACT_FORMAT
    created: str
    file: str
    sha256: str
    settings: dict[str, Any]
    rate: Literal["selection", "scoring"]
    tables: list[ImpactTable]
    warnings: list[str]
    notice: str
    counts: Counts
    versions: dict[str, str] = {}
    checksum: str | None = None

    def _repr_html_(self) -> str:
        return display().as_html(self)
