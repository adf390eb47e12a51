"""What `mitigate` reports when it is given a table and no model."""

from typing import Any

from bias_engine.core.data import Provenance
from bias_engine.core.record import Record
from bias_engine.mitigation.records import Change, Utility, Verdict

TABLE_FORMAT = 1


class TableOutcome(Record):
    method: str
    options: dict[str, Any]
    provenance: list[Provenance]
    details: dict[str, Any]
    """Counts and tables that quote no row. Rows go by their number in the user's file."""
    verdict: Verdict | None = None
    """None for new training data, whose worth only training can show, or if the rows support none."""
    reason: str | None = None
    changes: list[Change] = []
    utility: Utility | None = None
    warnings: list[str] = []
    file: str | None = None
    """The new table, or the fitted rule."""
    sha256: str | None = None


class TableReport(Record):
    format: int = TABLE_FORMAT
    axis: str | None
    seed: int
    outcomes: list[TableOutcome]
