"""How one figure changed. It is apart from its estimator, so that opening a record imports no statistics."""

from bias_engine.core.record import Record
from bias_engine.core.result import Interval


class Change(Record):
    """In percentage points, or in the number's own units."""

    before: float
    after: float
    change: float
    """`after` minus `before`."""
    interval: Interval | None
    """At the level 1 - 0.05 / `among`, so that those of so many changes hold at once."""
    p_value: float
    """Two-sided, and not corrected."""
    among: int = 1

    @property
    def shown(self) -> bool:
        from bias_engine.stats import ALPHA

        return self.p_value * self.among < ALPHA
