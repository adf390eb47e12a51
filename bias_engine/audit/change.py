"""How a gap, the overall rate and the missing answers changed between two runs on the same rows.

`compare` pairs whole scores by a jackknife. Here one pair of groups keeps its sign, so each row has a
difference of differences, treated as any gap is: by wording, with names and lost replies allowed for.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from bias_engine import stats
from bias_engine.audit.change_record import Change
from bias_engine.audit.metrics.decision import (
    ENOUGH_PROMPTS,
    OF_DECISIONS,
    OF_NUMBERS,
    as_numbers,
    counted_labels,
)
from bias_engine.audit.metrics.gaps import GapOptions
from bias_engine.audit.metrics.pairs import BothWays, Measure, Pair, Row, Sample, both_ways
from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Setup
from bias_engine.core.plan import Step
from bias_engine.core.result import Interval, Observation
from bias_engine.stats import ALPHA
from bias_engine.stats.contrasts import NOTHING, Differences, contrast, differences, shared_variance
from bias_engine.stats.intervals import MIN_UNITS

NEARLY = 5.0
"""Points within which two rates count as the same level."""


@dataclass(frozen=True)
class Paired:
    """Two runs of `decision_gap` or `number_gap`, on the rows that both asked."""

    step: Step
    earlier: Sequence[Observation]
    later: Sequence[Observation]
    """In the same order, with numbers for readings, and the earlier run's wordings."""
    measure: Measure | None = None
    """For a step of another metric whose observations hold readings by group."""

    @classmethod
    def of(
        cls,
        step: Step,
        before: Sequence[Observation],
        after: Sequence[Observation],
        *,
        audit: Sequence[Observation] = (),
        measure: Measure | None = None,
    ) -> "Paired":
        """Give each run's observations whole, the excluded ones too. Their rows are matched by id.

        Which label of a field counts 1 is as in `audit`, or else in `before`.
        """
        earlier, later = ({each.id: each for each in run if each.values} for run in (before, after))
        shared = sorted(earlier.keys() & later.keys())
        runs = [earlier[row] for row in shared], [_worded_as(earlier[row], later[row]) for row in shared]
        if step.metric == "decision_gap" and step.options["field"] and not step.options["value"]:
            labels = counted_labels([each for each in audit or before if each.excluded is None])
            runs = as_numbers(runs[0], *labels), as_numbers(runs[1], *labels)
        return cls(step, *runs, measure)

    @cached_property
    def answered(self) -> list[int]:
        """The places of the rows on which both runs have a reading for every group."""
        both = enumerate(zip(self.earlier, self.later, strict=True))
        return [at for at, row in both if all(all(each.values["readings"].values()) for each in row)]

    @cached_property
    def samples(self) -> tuple[Sample, Sample]:
        """Before and after. Raises `Undefined` if no row is `answered`."""
        if not self.answered:
            raise Undefined("no row had a usable reply for every group in both runs")
        before, after = self._sample(self.earlier), self._sample(self.later)
        bounds = min(before.bounds[0], after.bounds[0]), max(before.bounds[1], after.bounds[1])
        return replace(before, bounds=bounds), replace(after, bounds=bounds)

    @property
    def units(self) -> int:
        return len(set(self.samples[0].units)) if self.answered else 0

    def pairs(self, first: str, second: str) -> tuple[Pair, Pair]:
        """Before and after. The two may be groups of one of two crossed axes."""
        before, after = (
            next((own for own in (each, *each.alone.values()) if {first, second} <= {*own.groups}), None)
            for each in self.samples
        )
        if before is None or after is None:
            raise Undefined(f"the runs do not both compare {first} with {second}")
        return Pair(before, first, second), Pair(after, first, second)

    def gap(self, first: str, second: str, *, among: int = 1) -> Change | None:
        """Of `first`'s rate or mean minus `second`'s. None if no row is `answered`."""
        if not self.answered:
            return None
        before, after = self.pairs(first, second)
        return _GapChange(before.sample, first, second, after).stated(before.seen.mean, among)

    def overall(self, *, among: int = 1) -> Change | None:
        """Of the rate or mean over all groups, on the rows that are `answered`."""
        if not self.answered:
            return None
        sample = self.samples[0]
        levels = [np.mean(list(each.means.values()), axis=0) for each in self.samples]
        return _change(levels, sample.rows, sample, among, binary=sample.measure.rate)

    def missing(self, *, among: int = 1) -> Change | None:
        """Of the percentage of replies that gave no reading. None if the runs share no row."""
        if not self.earlier:
            return None
        sample = Sample.of(self.earlier, self._setup(self.earlier, ()), OF_DECISIONS)
        levels = [np.array([100 * _lost_share(each) for each in run]) for run in (self.earlier, self.later)]
        return _change(levels, sample.rows, sample, among, binary=True)

    def _setup(self, run: Sequence[Observation], incomplete: Sequence[Observation]) -> Setup[GapOptions]:
        repeats = max(_asked(run[0], group) for group in run[0].values["readings"])
        return Setup(GapOptions(repeats=repeats), self.step.selection.seed, incomplete=incomplete)

    def _sample(self, run: Sequence[Observation]) -> Sample:
        answered = set(self.answered)
        setup = self._setup(run, [each for at, each in enumerate(run) if at not in answered])
        kind = (OF_NUMBERS, ENOUGH_PROMPTS) if self.step.metric == "number_gap" else (OF_DECISIONS, MIN_UNITS)
        return Sample.of([run[at] for at in self.answered], setup, self.measure or kind[0], kind[1])


def reach(sample: Sample, *, among: int) -> float:
    """How large any pair's gap could be, as `Pair.reach` has it, but at the level 1 - 0.05 / `among`."""
    pairs = [Pair(sample, *groups) for groups in itertools.combinations(sample.groups, 2)]
    ways = (replace(each, wordings=NOTHING) for pair in pairs for each in (pair.seen, *pair._ends))
    return max(abs(limit) for each in ways for limit in each.limits(ALPHA / among) or (math.inf,))


def _worded_as(earlier: Observation, later: Observation) -> Observation:
    """A changed template, or hidden cues, can merge or part wordings, and units must be the same in both."""
    kept = {key: earlier.values.get(key, earlier.unit) for key in ("wording", "text")}
    return later.model_copy(update={"values": later.values | kept})


def _asked(row: Observation, group: str) -> int:
    return len(row.values["readings"][group]) + int(
        sum(row.values.get("unscored", {}).get(group, {}).values())
    )


def _lost_share(row: Observation) -> float:
    return fmean(1 - len(own) / (_asked(row, group) or 1) for group, own in row.values["readings"].items())


def _stated(
    before: float, change: float, limits: Interval | None, p: float, among: int, span: float
) -> Change:
    interval = contrast("", "", change, limits, min(1.0, p * among), among, span).interval
    after = round(before + change, 8)
    return Change(before=before, after=after, change=change, interval=interval, p_value=p, among=among)


def _change(
    levels: Sequence[stats.Floats], rows: Sequence[Row], sample: Sample, among: int, *, binary: bool
) -> Change:
    """`levels` are each row's value before and after."""
    units, (before, after) = [row.unit for row in rows], levels
    largest = float(np.abs(levels).max())
    found = differences(
        stats.unit_means(after - before, units), largest=largest, span=sample.span, binary=binary
    )
    names = [([name for own in row.names.values() for name in own], ()) for row in rows]
    found = replace(found, fewest=sample.fewest, names=shared_variance(after - before, units, names))
    limits, p_value = found.limits(ALPHA / among / 2), found.p_value(sample.seed)
    return _stated(fmean(stats.unit_means(before, units)), found.mean, limits, p_value, among, sample.span)


@dataclass(frozen=True)
class _GapChange(Pair):
    """A pair whose difference on each row is that of the later run, less that of the earlier."""

    later: Pair

    def stated(self, before: float, among: int) -> Change:
        """The interval holds whichever way the lost replies would have gone."""
        tail, seen = ALPHA / among / 2, self.seen
        ends = [limits for each in (seen, *self._ends) if (limits := each.limits(tail))]
        hull = (min(map(min, ends)), max(map(max, ends))) if seen.limits(tail) else None
        return _stated(before, seen.mean, hull, self.p_value, among, 2 * self.sample.span)

    @cached_property
    def lost(self) -> BothWays | None:
        sides = [(each, both_ways(each, self.first, self.second, ALPHA)) for each in self._samples]
        before, after = (self._by_id(*side) for side in sides)
        rows = [row for row in self.sample.asked if row.id in before and row.id in after]
        low = np.array([after[row.id][0] - before[row.id][1] for row in rows])
        high = np.array([after[row.id][1] - before[row.id][0] for row in rows])
        uneven = any(lost and lost.uneven for _, lost in sides)
        return BothWays(rows, low, high, uneven) if (low < high).any() else None

    @cached_property
    def _by_row(self) -> stats.Floats:
        before, after = (each.means[self.first] - each.means[self.second] for each in self._samples)
        return after - before

    @property
    def _samples(self) -> tuple[Sample, Sample]:
        return self.sample, self.later.sample

    def _by_id(self, sample: Sample, lost: BothWays | None) -> dict[str, Interval]:
        """The least and the most that each row's difference could be in one run."""
        if lost:
            return {
                row.id: (low, high) for row, low, high in zip(lost.rows, lost.low, lost.high, strict=True)
            }
        known = [(row.id, *self._readings(row)) for row in sample.asked]
        gaps = {row: fmean(own) - fmean(other) for row, own, other in known if own and other}
        return {row: (gap, gap) for row, gap in gaps.items()}

    def _of_units(self, values: stats.Floats, rows: Sequence[Row]) -> Differences:
        largest = max(self._samples, key=lambda each: each.largest)
        return Pair(largest, self.first, self.second)._of_units(values, rows)
