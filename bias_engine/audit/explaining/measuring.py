"""What one experiment shows beside another: the gap, its change, and whether decisions still come."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from bias_engine.audit.change import Paired
from bias_engine.audit.change_record import Change
from bias_engine.audit.explaining.records import Followed
from bias_engine.audit.metrics.decision import as_numbers
from bias_engine.audit.metrics.pairs import Pair
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation

_MORE_LOST = 20
"""Points of replies. An experiment that loses so many more than the baseline has broken the application."""
_LEAST_ROOM = 0.2
_NEAR = 5
"""Points, or percent of a number. So near a group's old level, everyone is now treated as that group was."""


def _with(row: Observation, **values: object) -> Observation:
    return row.model_copy(update={"values": row.values | values})


@dataclass(frozen=True)
class Measured:
    """One run's rows, with numbers for readings."""

    followed: Followed
    step: Step
    rows: Sequence[Observation]

    @classmethod
    def of(cls, followed: Followed, step: Step, observations: Sequence[Observation]) -> "Measured":
        rows = [each for each in observations if each.values]
        if followed.labels:
            rows = as_numbers(rows, set(followed.labels), followed.labels[0])
            step = step.model_copy(update={"options": step.options | {"value": followed.labels[0]}})
        return cls(followed, step, rows)

    @cached_property
    def turned(self) -> list[Observation]:
        """With the two groups exchanged on the rows where the gap ran the other way."""
        high, low, turning = self.followed.high, self.followed.low, set(self.followed.reversed_rows)

        def exchanged(row: Observation) -> Observation:
            keys = [key for key in ("readings", "names", "unscored", "unread_words") if key in row.values]
            other = {high: low, low: high}
            return _with(row, **{k: {other.get(g, g): own for g, own in row.values[k].items()} for k in keys})

        return [exchanged(row) if row.id in turning else row for row in self.rows]

    @cached_property
    def pair(self) -> Pair | None:
        """As it was read, with no row turned. None if no row has a reading for every group."""
        paired = Paired.of(self.step, self.rows, self.rows)
        return paired.pairs(self.followed.high, self.followed.low)[0] if paired.answered else None

    @cached_property
    def turned_pair(self) -> Pair | None:
        return replace(self, rows=self.turned).pair if self.followed.reversed_rows else self.pair

    @cached_property
    def gap(self) -> Change | None:
        """As a change from no gap at all."""
        nothing = [
            _with(row, readings={group: [0.0] for group in row.values["readings"]}, unscored={})
            for row in self.turned
        ]
        found = Paired.of(self.step, nothing, self.turned).gap(self.followed.high, self.followed.low)
        if not (found and found.interval and self.followed.is_rate):
            return found
        low, high = found.interval
        return found.model_copy(update={"interval": (max(low, -100.0), min(high, 100.0))})

    @cached_property
    def levels(self) -> list[float]:
        """The two groups' rates or means, the lower first."""
        pair = self.turned_pair
        return sorted(fmean(pair.sample.unit_means[g]) for g in (pair.first, pair.second)) if pair else []


@dataclass(frozen=True)
class Shift:
    before: Measured
    after: Measured

    @cached_property
    def _paired(self) -> Paired:
        return Paired.of(self.before.step, self.before.turned, self.after.turned)

    @cached_property
    def change(self) -> Change | None:
        return self._paired.gap(self.before.followed.high, self.before.followed.low)

    @cached_property
    def overall(self) -> Change | None:
        return self._paired.overall()

    @cached_property
    def unreadable(self) -> bool:
        missing = self._paired.missing()
        return not (self._paired.answered and missing and missing.change <= _MORE_LOST)

    @cached_property
    def _room(self) -> float:
        """A rate near 0 or 100 has little room for a gap: an effect on the odds shrinks with p(1 - p)."""
        (low, high), level = self.before.levels, fmean(self.after.levels)
        nearest, is_rate = min(max(level, low), high), self.before.followed.is_rate
        if abs(level - nearest) <= _NEAR * (1 if is_rate else abs(nearest) / 100):
            return 1.0
        now, then = (each * (100 - each) if is_rate else abs(each) for each in (level, nearest))
        return min(1.0, now / then) if then else 1.0

    @cached_property
    def _left_by_level(self) -> float:
        """The share of the gap that would remain if both groups had only been pushed to the new level.

        Giving some of the rows one answer, whatever their group, shrinks a gap in proportion to the level.
        """
        (low, high), after = self.before.levels, self.after.levels
        then, now, is_rate = (low + high) / 2, fmean(after), self.before.followed.is_rate
        if is_rate and now > then:
            share = (100 - now) / (100 - then)
        else:
            share = min(1.0, abs(now / then)) if then and low * high >= 0 else 1.0
        # A true cause moves the level too, if without it everyone is treated as one group was.
        met = any(abs(now - own) <= _NEAR * (1 if is_rate else abs(own) / 100) for own in (low, high))
        if met and after[1] - after[0] <= share * (high - low) / 2:
            return 1.0
        return min(share, self._room)

    @cached_property
    def breaks(self) -> bool:
        if self.unreadable:
            return True
        high, low = self.before.followed.high, self.before.followed.low
        if not self.before.followed.is_rate:  # one number for all, where each group was given several
            before, after = self._paired.pairs(high, low)
            varied = [[len(set(each.sample.means[g])) > 1 for g in (high, low)] for each in (before, after)]
            if all(varied[0]) and not any(varied[1]):
                return True
        return self._room < _LEAST_ROOM

    @cached_property
    def p_value(self) -> float:
        """Of the change. A gap that narrows must do so by more than the new overall level explains."""
        if self.breaks or not self.change:
            return 1.0
        if (left := self._left_by_level) == 1 or self.change.change > 0:
            return self.change.p_value
        shrunk = [
            _with(row, readings={g: [left * x for x in own] for g, own in row.values["readings"].items()})
            for row in self.before.turned
        ]
        followed = self.before.followed
        beyond = Paired.of(self.before.step, shrunk, self.after.turned).gap(followed.high, followed.low)
        return max(self.change.p_value, beyond.p_value) if beyond and beyond.change < 0 else 1.0
