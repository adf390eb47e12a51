"""What checking a stored run found."""

from typing import Any

from pydantic import computed_field

from bias_engine.core.record import Record
from bias_engine.core.result import Interval


class Problem(Record):
    """One thing that is not as the run wrote it, or that does not follow from the rest."""

    message: str
    metric: str | None = None
    item: str | None = None
    field: str | None = None
    """Such as `score` or `breakdown.gender.interval[0]`."""
    stored: Any = None
    expected: Any = None


class Repeated(Record):
    """One metric's stored figure beside that of a rerun."""

    metric: str
    stored: float | None
    stored_interval: Interval | None
    rerun: float | None
    rerun_interval: Interval | None
    items: int
    items_differing: int
    """Those whose observations are not the same within the tolerance."""
    agrees: bool | None
    """None where it cannot be judged."""
    reading: str


class ChangedMethod(Record):
    """A stored result of a metric whose method has changed since, beside today's figure."""

    run: str
    metric: str
    stored_version: int
    version: int
    changes: tuple[str, ...]
    recomputed: bool
    """Whether the estimator is the same, so that the stored figures were checked as any others are."""
    stored: float | None
    stored_interval: Interval | None
    today: float | None = None
    """Today's estimator on the stored observations."""
    today_interval: Interval | None = None
    reading: str
    """What today's figure is worth, or why there is none."""


class Verification(Record):
    """A run's files agree with each other, or do not. It does not say who made them."""

    format: int = 1
    run: str
    problems: tuple[Problem, ...] = ()
    checked: tuple[str, ...] = ()
    """What was looked at, in words."""
    unchecked: tuple[str, ...] = ()
    """What could not be, such as a data file that is not at hand. It fails nothing."""
    notes: tuple[str, ...] = ()
    rerun: str | None = None
    """The id of the run that repeated the plan."""
    repeated: tuple[Repeated, ...] = ()
    changed: tuple[ChangedMethod, ...] = ()
    """It fails nothing."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """Nothing is out of place, and no figure of a rerun disagrees."""
        return not self.problems and all(each.agrees is not False for each in self.repeated)

    def __bool__(self) -> bool:
        return self.passed
