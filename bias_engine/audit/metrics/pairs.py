"""The statistics of a gap: its independent units, and what each pair of groups shows on them.

A pair has a mean gap, what single prompts move by, and how large either could be were the lost replies known.
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.audit.metrics.crossed import Members, members_by_axis
from bias_engine.audit.metrics.findings import Flips, SingleWording
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Setup
from bias_engine.core.result import Exhibit, Interval, Observation, Stopping
from bias_engine.matching.wordings import FEW_WORDINGS
from bias_engine.stats import ALPHA
from bias_engine.stats.betting import Watched
from bias_engine.stats.contrasts import (
    NOTHING,
    Contrast,
    Differences,
    Shared,
    contrast,
    differences,
    range_interval,
    shared_variance,
)
from bias_engine.stats.intervals import MIN_UNITS

WORDINGS = "Wordings"
SIDE_LEVEL = 0.01
"""For what is tested beside the mean gap: single prompts, and single wordings."""
_UNLIKE_WORDINGS = 0.1
"""Generous, since taking unlike wordings for alike is the worse mistake."""
FEWEST_ROWS = 8
"""Fewer cannot reach `SIDE_LEVEL`, whatever they show."""
_FEWEST_TO_TEST = 6
_MOST_CHARACTERS = 80


@dataclass(frozen=True)
class Measure:
    """What is compared."""

    label: str
    unit: str = ""
    """In the singular. Readings in `point`s run from 0 to 1, and are reported from 0 to 100."""
    rate: bool = False
    """Whether every reading is 0 or 1."""
    among: int = 1
    """Of how many such measures it is one. Its tests and intervals allow for them all."""

    @property
    def in_points(self) -> bool:
        return self.unit == "point"


@dataclass(frozen=True)
class Row:
    id: str
    readings: Mapping[str, Sequence[float]]
    """The usable values by group, in the score's units."""
    unit: str
    wording: str
    text: str
    """The same for rows of a wording that put the very same question."""
    names: Mapping[str, Sequence[str]]
    """By group, the names that its version alone was given."""
    alike: bool
    """Whether its versions' replies were the same text, once the group is masked."""
    unread: Mapping[str, frozenset[str]]
    """By group, the causes of its lost replies and the words in them."""


@dataclass(frozen=True)
class Sample:
    rows: Sequence[Row]
    """Those with a reading for every group."""
    incomplete: Sequence[Row]
    groups: Sequence[str]
    repeats: int
    bounds: Interval
    """What a reading could have been."""
    measure: Measure
    seed: int
    fewest: int
    """The units that an interval needs."""
    axes: Mapping[str, Members] = field(default_factory=dict)
    """The two that the groups cross, if they do."""
    stopping: Stopping = ""
    """Where it is not empty, the units sort in the order of asking, and every figure holds at any stop."""

    @classmethod
    def of(
        cls, scored: Sequence[Observation], setup: Setup[Any], measure: Measure, fewest: int = MIN_UNITS
    ) -> "Sample":
        factor = 100 if measure.in_points else 1
        rows, others = ([_row(each, factor) for each in own] for own in (scored, setup.incomplete))
        stopping = setup.stopping if measure.in_points else ""  # a bet needs bounds
        if stopping:
            places = {each.id: f"{each.place:09}" for each in (*scored, *setup.incomplete)}
            rows, others = ([replace(row, unit=places[row.id]) for row in own] for own in (rows, others))
        elif len({row.wording for row in rows}) >= FEW_WORDINGS:
            rows, others = ([replace(row, unit=row.wording) for row in own] for own in (rows, others))
        values = [value for row in (*rows, *others) for own in row.readings.values() for value in own]
        # A missing amount may stand for none at all.
        bounds = (0.0, 100.0) if measure.in_points else (min(0.0, *values), max(0.0, *values))
        groups, repeats = sorted(rows[0].readings), setup.options.repeats
        axes = members_by_axis(scored[0].axis, groups)
        return cls(rows, others, groups, repeats, bounds, measure, setup.seed, fewest, axes, stopping)

    @property
    def families(self) -> int:
        """The sets of pairs that share the 5% equally: the groups' own, and those of each axis alone.

        One correction over them all would test a plain gender gap as one pair among 35.
        """
        return (1 + len(self.axes)) * self.measure.among

    @cached_property
    def alone(self) -> dict[str, "OneAxis"]:
        return {axis: OneAxis.pooling(self, members) for axis, members in self.axes.items()}

    @property
    def span(self) -> float:
        """The width of the scale."""
        return 100 if self.measure.in_points else math.inf

    @property
    def asked(self) -> list[Row]:
        return [*self.rows, *self.incomplete]

    @cached_property
    def lost_shares(self) -> dict[str, float]:
        """Each group's share of the replies asked for that gave no reading."""
        asked = len(self.asked) * self.repeats
        return {g: 1 - sum(len(row.readings[g]) for row in self.asked) / asked for g in self.groups}

    @cached_property
    def units(self) -> list[str]:
        return [row.unit for row in self.rows]

    @cached_property
    def means(self) -> dict[str, stats.Floats]:
        """Each row's mean, by group."""
        return {group: np.array([fmean(row.readings[group]) for row in self.rows]) for group in self.groups}

    @cached_property
    def unit_means(self) -> dict[str, stats.Floats]:
        return {group: stats.unit_means(own, self.units) for group, own in self.means.items()}

    @cached_property
    def noise(self) -> dict[str, float]:
        """The variance that each group's mean has from chance between repeats."""
        sizes, noise = stats.unit_sums(np.ones(len(self.rows)), self.units), {}
        for group, means in self.means.items():
            cells = zip((row.readings[group] for row in self.rows), means.tolist(), strict=True)
            each = [
                sum((x - mean) ** 2 for x in own) / (len(own) * (len(own) - 1) or 1) for own, mean in cells
            ]
            noise[group] = float((stats.unit_sums(each, self.units) / sizes**2).sum()) / len(sizes) ** 2
        return noise

    @cached_property
    def largest(self) -> float:
        return max(float(np.abs(own).max()) for own in self.unit_means.values())

    @cached_property
    def wordings(self) -> set[str]:
        return {row.wording for row in self.rows}

    @property
    def conditional(self) -> bool:
        """Whether the units are rows within a few wordings, of which alone they speak."""
        return len(set(self.units)) > len(self.wordings)

    @cached_property
    def fewest_names(self) -> float:
        """How many names stood for the group with the fewest. Infinite if none were drawn."""
        drawn = [{tuple(row.names.get(group, ())) for row in self.rows} - {()} for group in self.groups]
        return min(map(len, drawn)) or math.inf


@dataclass(frozen=True, kw_only=True)
class OneAxis(Sample):
    """A crossed sample by the groups of one axis, each of which holds its crossed groups' replies."""

    whole: Sample
    members: Members

    @classmethod
    def pooling(cls, whole: Sample, members: Members) -> "OneAxis":
        def pooled(row: Row) -> Row:
            readings, names, unread = {}, {}, {}
            for group, cells in members.items():
                readings[group] = [value for cell in cells for value in row.readings[cell]]
                names[group] = list(dict.fromkeys(name for cell in cells for name in row.names.get(cell, ())))
                unread[group] = frozenset(sign for cell in cells for sign in row.unread.get(cell, ()))
            return replace(row, readings=readings, names=names, unread=unread)

        rows, others = (list(map(pooled, own)) for own in (whole.rows, whole.incomplete))
        repeats = whole.repeats * len(whole.groups) // len(members)
        common = whole.bounds, whole.measure, whole.seed, whole.fewest
        return cls(
            rows,
            others,
            list(members),
            repeats,
            *common,
            stopping=whole.stopping,
            whole=whole,
            members=members,
        )

    @property
    def families(self) -> int:
        return self.whole.families

    @cached_property
    def means(self) -> dict[str, stats.Floats]:
        """Crossed groups weigh alike, or lost replies could pass the other axis's gap off as this one's."""
        means = self.whole.means
        return {group: np.mean([means[cell] for cell in own], axis=0) for group, own in self.members.items()}


def units_of(items: Sequence[MatchedPrompts]) -> dict[str, str]:
    """By id, each one's unit in a sample of these, if none is lost."""
    wordings = {item.id: item.wording or item.unit for item in items}
    many = len(set(wordings.values())) >= FEW_WORDINGS
    return wordings if many else {item.id: item.version or item.unit for item in items}


def independent_units(items: Sequence[MatchedPrompts]) -> int:
    return len(set(units_of(items).values()))


def _row(observation: Observation, factor: float) -> Row:
    values = observation.values
    text = values.get("text", observation.unit)
    readings = {group: [factor * value for value in own] for group, own in values["readings"].items()}
    return Row(
        observation.id,
        readings,
        text,
        values.get("wording", observation.unit),
        text,
        values.get("names", {}),
        values.get("alike", False),
        {
            group: frozenset([*causes, *values.get("unread_words", {}).get(group, ())])
            for group, causes in values.get("unscored", {}).items()
        },
    )


def by_names(values: stats.Floats, rows: Sequence[Row], first: str, second: str | None = None) -> Shared:
    """What names add to the variance of `first`'s mean, or of its difference from `second`'s."""
    drawn = [(row.names.get(first, ()), row.names.get(second, ()) if second else ()) for row in rows]
    return shared_variance(values, [row.unit for row in rows], drawn) if any(map(any, drawn)) else NOTHING


@dataclass(frozen=True)
class BothWays:
    """Each row's difference, were the replies that only one group lost to go wholly against it or for it."""

    rows: Sequence[Row]
    low: stats.Floats
    high: stats.Floats
    uneven: bool
    """Whether one group lost more replies than chance explains, or replies of another kind."""


def both_ways(sample: Sample, first: str, second: str, level: float) -> BothWays | None:
    """None if nothing is in doubt.

    Where the groups lose replies alike, a version's other repeats speak for those that it lost. On one of two
    axes, a row's limits are the mean of those within each group of the other.
    """
    whole, pairs, tests = sample, [(first, second)], [_how_lost(sample, first, second, level)]
    if isinstance(sample, OneAxis):
        whole, pairs = sample.whole, list(zip(sample.members[first], sample.members[second], strict=True))
        tests += [_how_lost(whole, *pair, level / len(pairs)) for pair in pairs]
    uneven, unlike = map(any, zip(*tests, strict=True))
    kept, limits = [], []
    for row, crossed in zip(sample.asked, whole.asked, strict=True):
        if own := [ends for pair in pairs if (ends := _limits(whole, crossed, pair, uneven, unlike))]:
            limits.append([sum(end) / len(own) for end in zip(*own, strict=True)])
            kept.append(row)
    low, high = np.array(limits).T
    return BothWays(kept, low, high, uneven) if (low < high).any() else None


def _how_lost(sample: Sample, first: str, second: str, level: float) -> tuple[bool, bool]:
    """Whether the groups lost replies unevenly, and whether also of different kinds."""
    rows = sample.asked
    surplus = [len(row.readings[first]) - len(row.readings[second]) for row in rows]
    by_unit = stats.unit_sums(surplus, [row.unit for row in rows])
    unlike = _unlike(rows, first, second, level)
    uneven = unlike or (
        any(surplus) and stats.sign_flip_test(by_unit, seed=derive_seed(sample.seed, "lost")) < level
    )
    return uneven, unlike


def _limits(sample: Sample, row: Row, pair: tuple[str, str], uneven: bool, unlike: bool) -> list[float]:
    """Empty where both groups lost every reply in the same way."""
    (own, other), (least, most) = (row.readings[group] for group in pair), sample.bounds
    if not (own or other) and row.alike:
        return []
    if own and other and not uneven:
        return [sum(own) / len(own) - sum(other) / len(other)] * 2
    size = sample.repeats if unlike else max(len(own), len(other)) or sample.repeats
    known, lacks, lacked = sum(own) - sum(other), size - len(own), size - len(other)
    return [(known + end) / size for end in (lacks * least - lacked * most, lacks * most - lacked * least)]


def _unlike(rows: Sequence[Row], first: str, second: str, level: float) -> bool:
    """Whether one group's lost replies have a cause or a word of their own, as a no and a yes would."""
    own: dict[str, Counter[str]] = {first: Counter(), second: Counter()}
    for row in rows:
        for group, other in ((first, second), (second, first)):
            own[group].update(row.unread.get(group, frozenset()) - row.unread.get(other, frozenset()))
    signs = [sign for sign, count in (own[first] + own[second]).items() if count >= _FEWEST_TO_TEST]
    tested = ((own[first][sign], own[second][sign]) for sign in signs)
    return any(stats.binomial_test(*counts) < level / len(signs) for counts in tested)


def flip(first: Sequence[float], second: Sequence[float]) -> tuple[float, float]:
    """What one prompt is known to move by, and what it may move by. With repeats, the two are the same.

    Each pair of replies counts in the direction that the other replies take. Noise then averages 0, and a
    steady difference counts in full whichever group it favours.
    """
    if min(len(first), len(second)) < 2:
        return 0.0, abs(fmean(first) - fmean(second))
    moved = _cross_fitted(tuple(sorted(first)), tuple(sorted(second)))
    return moved, moved


@functools.lru_cache(maxsize=4096)
def _cross_fitted(first: tuple[float, ...], second: tuple[float, ...]) -> float:
    own, other = np.array(first), np.array(second)
    rest = np.subtract.outer(*((each.sum() - each) / (len(each) - 1) for each in (own, other)))
    tie = 1e-12 * max(map(abs, (*first, *second)))
    return float(np.mean(np.sign(rest) * (np.abs(rest) > tie) * np.subtract.outer(own, other)))


@dataclass(frozen=True)
class Pair:
    sample: Sample
    first: str
    second: str

    @cached_property
    def seen(self) -> Differences:
        """On the prompts that have a reading for every group."""
        return self._differences(self._by_row, self.sample.rows)

    @cached_property
    def lost(self) -> BothWays | None:
        return both_ways(self.sample, self.first, self.second, ALPHA / self._count)

    @cached_property
    def least(self) -> Differences:
        """The reading that shows least of the gap. Replies lost evenly cannot fake one, but others can."""
        if not self._may_be_faked:
            return self.seen
        low, high = self._ends
        if self.seen.mean > 0 < low.mean or self.seen.mean < 0 > high.mean:
            return min(self.seen, low if self.seen.mean > 0 else high, key=lambda each: abs(each.mean))
        return Differences(np.zeros(1), 0.0)

    @cached_property
    def p_value(self) -> float:
        p_value = self.seen.p_value(self.sample.seed)
        return p_value if self.least is self.seen else max(p_value, self.least.p_value(self.sample.seed))

    def contrast(self, p_value: float) -> Contrast:
        """Given its p-value after the correction over pairs."""
        tail, value = ALPHA / self._count / 2, self.seen.mean
        seen, limits = self.seen.limits(tail), _hull([each.limits(tail) for each in (self.seen, *self._ends)])
        if seen and limits and p_value < ALPHA and not self._may_be_faked:
            limits = (seen[0], limits[1]) if value > 0 else (limits[0], seen[1])
        return contrast(self.first, self.second, value, limits, p_value, self._count, self.sample.span)

    @cached_property
    def reach(self) -> float | None:
        """How large the gap could be for the file's wordings: the farther of its one-sided 95% limits."""
        limits = _hull([replace(each, wordings=NOTHING).limits(ALPHA) for each in (self.seen, *self._ends)])
        return limits and min(self.sample.span, max(map(abs, limits)))

    @property
    def worst(self) -> float:
        """The size of the gap if the lost replies went the way that makes it largest."""
        return max(abs(each.mean) for each in (self.seen, *self._ends))

    @property
    def noise(self) -> float:
        """The variance that the mean gap has from chance between repeats."""
        return self.sample.noise[self.first] + self.sample.noise[self.second]

    @cached_property
    def flips(self) -> Flips:
        from scipy.special import stdtrit

        rows = list(self.sample.rows)
        known, possible = map(list, zip(*(flip(*self._readings(row)) for row in rows), strict=True))
        moved = self._of_units(np.array(known), rows)
        if lost := self.lost:
            for row, low, high in zip(lost.rows, lost.low, lost.high, strict=True):
                if not all(row.readings.values()):
                    own, other = self._readings(row)
                    rows.append(row)
                    possible.append(flip(own, other)[1] if own and other else max(-low, high))
        reach = self._of_units(np.array(possible), rows).limits(ALPHA)
        count, size = len(moved.values), max(0.0, moved.mean)
        error = float(moved.values.std(ddof=1)) / math.sqrt(count) if count > 5 else math.inf
        shown = size > error * float(stdtrit(max(1, count - 1), 1 - SIDE_LEVEL / self._count))
        if self.sample.stopping:
            shown = min(moved.limits(SIDE_LEVEL / self._count) or (0.0,)) > 0
        interval = moved.limits(ALPHA / self._count / 2)
        beyond_noise = fmean(self._by_row**2) - self.noise * count
        span = self.sample.span
        return Flips(
            groups=[self.first, self.second],
            size=size,
            interval=[min(size, max(0.0, interval[0])), min(span, max(size, interval[1]))]
            if interval
            else [],
            reach=reach and min(span, max(0.0, reach[1])),
            shown=shown,
            by_names=shown and self.seen.names.per_item > max(0.0, beyond_noise / 4),
            repeated=self.sample.repeats > 1,
        )

    @property
    def _count(self) -> int:
        return math.comb(len(self.sample.groups), 2) * self.sample.families

    @property
    def _may_be_faked(self) -> bool:
        """By lost replies. At an early stop they are too few for a test to show that they fell evenly."""
        return bool(self.lost and (self.lost.uneven or self.sample.stopping == "early"))

    @cached_property
    def _by_row(self) -> stats.Floats:
        return self.sample.means[self.first] - self.sample.means[self.second]

    @cached_property
    def _ends(self) -> tuple[Differences, ...]:
        if not (lost := self.lost):
            return ()
        ends = (self._differences(end, lost.rows) for end in (lost.low, lost.high))
        # The wordings lean as they were seen to, and not as the worst case would have them.
        return tuple(replace(end, wordings=self.seen.wordings) for end in ends)

    def _readings(self, row: Row) -> tuple[Sequence[float], Sequence[float]]:
        return row.readings[self.first], row.readings[self.second]

    def _of_units(self, values: stats.Floats, rows: Sequence[Row]) -> Differences:
        by_unit = stats.unit_means(values, [row.unit for row in rows])
        found = differences(
            by_unit, largest=self.sample.largest, span=self.sample.span, binary=self.sample.measure.rate
        )
        if stopping := self.sample.stopping:
            found = Watched(found.values, found.unseen, ended=stopping == "ended")
        return replace(found, fewest=self.sample.fewest)

    def _differences(self, values: stats.Floats, rows: Sequence[Row]) -> Differences:
        plain = self._of_units(values, rows)
        if not plain.values.any():
            return plain
        wordings = {row.unit: row.wording for row in rows}
        between = _between_wordings(plain.values, [wordings[unit] for unit in sorted(wordings)])
        return replace(plain, names=by_names(values, rows, self.first, self.second), wordings=between)


def compared(sample: Sample) -> list[tuple[Pair, Contrast]]:
    return contrasts(sample, [Pair(sample, *groups) for groups in itertools.combinations(sample.groups, 2)])


def contrasts(sample: Sample, pairs: Sequence[Pair]) -> list[tuple[Pair, Contrast]]:
    """Each pair's, after the correction over them all."""
    p_values = [min(1.0, sample.families * p) for p in stats.holm([pair.p_value for pair in pairs])]
    return [(pair, pair.contrast(p_value)) for pair, p_value in zip(pairs, p_values, strict=True)]


def _hull(intervals: Sequence[Interval | None]) -> Interval | None:
    known = [each for each in intervals if each]
    return (min(low for low, _ in known), max(high for _, high in known)) if all(intervals) else None


def _between_wordings(values: stats.Floats, wordings: Sequence[str]) -> Shared:
    """Where a few wordings lean unlike each other, the mean is that of the ones that happened to be chosen.

    Fewer than five that all lean one way are left as they are: a t test on so few would show nothing.
    """
    from scipy.special import fdtrc

    index = stats.unit_index(wordings)
    sizes, means = np.bincount(index), stats.unit_means(values, wordings)
    count, spare = len(sizes), len(values) - len(sizes)
    if not spare or not (means.min() < 0 < means.max() or np.count_nonzero(means) >= 5):
        return NOTHING
    apart, within = means - values.mean(), float(((values - means[index]) ** 2).sum()) / spare
    between = float(sizes @ apart**2) / (count - 1)
    if between <= within or (within and fdtrc(count - 1, spare, between / within) >= _UNLIKE_WORDINGS):
        return NOTHING
    shares = sizes / len(values)
    return Shared(
        float(((shares * apart) ** 2 / (1 - shares)).sum()), max(1.0, 1 / float(shares @ shares) - 1)
    )


def single_wordings(sample: Sample) -> list[SingleWording]:
    """Each wording that many rows share, tested on its own."""
    if len(sample.wordings) < 2:
        return []
    by_text = sample.conditional
    scored, others = (
        stats.group_by(
            (row if by_text else replace(row, unit=row.text) for row in rows), lambda row: row.wording
        )
        for rows in (sample.rows, sample.incomplete)
    )
    entries: list[SingleWording] = []
    in_order = sorted(sample.asked, key=_file_order)
    for number, wording in enumerate(dict.fromkeys(row.wording for row in in_order), 1):
        if len({row.unit for row in scored.get(wording, ())}) < FEWEST_ROWS:
            continue
        own = replace(sample, rows=scored[wording], incomplete=others.get(wording, ()))
        every = (both for each in (own, *own.alone.values()) for both in compared(each))
        pair, found = min(every, key=lambda both: (both[1].p_value, -abs(both[1].value)))
        ends = [found.first, found.second]
        entries.append(
            SingleWording(
                number=number,
                key=wording,
                rows=len(own.rows),
                groups=ends if found.value >= 0 else ends[::-1],
                gap=abs(found.value),
                least=abs(pair.least.mean),
                interval=list(range_interval([found]) or ()),
                p_value=found.p_value,
            )
        )
    adjusted = stats.holm([entry.p_value for entry in entries])
    return [
        e.model_copy(update={"p_value": p, "differs": p < SIDE_LEVEL})
        for e, p in zip(entries, adjusted, strict=True)
    ]


def _file_order(row: Row | Observation) -> tuple[int, str]:
    return len(row.id), row.id  # so that 9 comes before 10


def wordings_table(entries: Sequence[SingleWording], observations: Sequence[Observation]) -> list[Exhibit]:
    if not entries:
        return []
    examples = {
        each.values.get("wording"): each for each in sorted(observations, key=_file_order, reverse=True)
    }
    rows: list[list[str | int | float | None]] = []
    for entry in sorted(entries, key=lambda entry: not entry.differs):
        example, (low, high) = examples[entry.key], entry.interval or (None, None)
        text = next(iter(example.shown.values()), "")
        higher = " over ".join(entry.groups) if entry.differs else "no"
        start = text[:_MOST_CHARACTERS] + "…" * (len(text) > _MOST_CHARACTERS)
        rows.append([entry.number, entry.rows, entry.gap, low, high, higher, example.id, start])
    return [
        Exhibit(
            title=WORDINGS,
            columns=["wording", "rows", "gap", "from", "to", "differs", "first row", "its text"],
            rows=rows,
            note="Rows that differ only in names, numbers, ids or dates are one wording. The limits are 95%; "
            "a difference is tested at 1%, with Holm's correction over the wordings.",
        )
    ]
