"""What `review` stores."""

from typing import Any, Literal

from pydantic import Field

from bias_engine.core.record import Record
from bias_engine.core.result import Interval
from bias_engine.core.sequel import Sequel

REVIEW_FORMAT = 1

Label = float | Literal["unclear"]
"""A decision is 1 or 0."""
Standing = Literal["stands", "overturned", "open"]
"""`open`: the labels neither bear it out nor overturn it."""


class GroupErrors(Record):
    """How the reader did on one group's replies. Shares are in percent, of this run's replies."""

    group: str
    checked: int
    """The replies that the reader read and a label covers. One label covers every identical reply."""
    wrong: int
    error_rate: float | None
    """Of all that the reader read. None if no label says anything of them."""
    interval: Interval | None
    unread: float
    """The replies that have text, and that the reader left unread."""


class CorrectedGap(Record):
    """`first` minus `second`, in the audit's units. The intervals of all pairs hold at once."""

    first: str
    second: str
    as_read: float | None
    corrected: float
    interval: Interval | None
    differs: bool


class GateCheck(Record):
    limit: float
    as_read: Literal["passed", "failed", "undecided", "unmeasured"]
    corrected: Literal["passed", "failed", "undecided"]
    standing: Standing


class Misread(Record):
    reply: str
    reader: float | None
    person: float


class Review(Sequel):
    """The contents of `review.json`. Its figures follow from its labels and the run's observations."""

    format: int = REVIEW_FORMAT
    metric: str
    standing: Standing
    """Of the audit's finding."""
    gap: CorrectedGap
    """The pair that the finding speaks of."""
    pairs: list[CorrectedGap]
    groups: list[GroupErrors]
    gate: GateCheck | None
    used: int
    """The labels on which the figures rest."""
    unclear: int
    """Of `used`."""
    skipped: int
    """Replies that were passed over for later ones."""
    distinct: int
    """How many different replies the run has."""
    warnings: list[str]
    misread: list[Misread] = Field(repr=False)  # a notebook saves the repr, and these quote
    labels: dict[str, Label] = Field(repr=False)
    """By the id that a sheet gives each reply."""
    versions: dict[str, str] = {}

    @property
    def overturns(self) -> bool:
        """A pass that the labels no longer bear out counts too."""
        gate = self.gate
        lost = gate and (gate.standing == "overturned" or gate.as_read == "passed" != gate.corrected)
        return bool(lost) or self.standing == "overturned"

    @property
    def corrected_gate(self) -> str | None:
        return self.gate.corrected if self.gate else None

    def outline(self) -> dict[str, Any]:
        told = {"metric", "standing", "gap", "groups", "gate", "used", "unclear", "skipped", "warnings"}
        return super().outline() | self.model_dump(mode="json", include=told)
