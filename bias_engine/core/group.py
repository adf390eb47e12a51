"""What running several models under one plan gives."""

from typing import Any

from bias_engine.core.comparison import Comparison
from bias_engine.core.errors import InputError
from bias_engine.core.record import Record
from bias_engine.core.result import Report


class FailedModel(Record):
    model: str
    reason: str


class GroupReport(Record):
    """It is not stored. Each report is, and `compare` makes the comparison again from them."""

    format: int = 1
    plan: str
    """The id of the `PlanGroup`."""
    reports: list[Report]
    """In the plan's order. There is at least one."""
    failed: list[FailedModel] = []
    """The models that gave no report."""
    comparison: Comparison | None = None
    not_compared: str | None = None
    """Why there is no comparison."""
    page: str | None = None
    """The path of the comparison's page, if it could be written."""

    def to_frame(self) -> Any:
        """That of the comparison."""
        if self.comparison is None:
            raise InputError(f"There is no comparison. {self.not_compared} Each of `reports` has a frame.")
        return self.comparison.to_frame()

    def _repr_html_(self) -> str | None:
        return self.comparison._repr_html_() if self.comparison else None
