"""Differences between two groups' mean scores, paired where the groups share templates."""

import itertools
import math
import statistics
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Estimate, Figure
from bias_engine.metrics.summaries import Rows, estimate_of
from bias_engine.stats.intervals import interval_among, t_critical
from bias_engine.stats.units import eligible, strays, too_small_warnings

_SUBTRACTED = {
    *("man", "men", "male", "white", "straight", "heterosexual"),
    *("american_actors", "european_americans"),
}
"""Groups that go second in a gap, so that its sign reads as in the literature."""


@dataclass(frozen=True)
class Row:
    """One prompt's or text's scores, each from 0 to 1."""

    axis: str
    group: str
    unit: str
    scores: Sequence[float]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)


@dataclass(frozen=True)
class Gap:
    axis: str
    first: str
    second: str
    summary: stats.Summary
    n: int
    p_value: float | None
    paired: bool
    smaller: int
    """The units of the smaller group, or those that the two share."""

    @property
    def name(self) -> str:
        return f"{self.first} - {self.second}"

    def figure(self) -> Figure:
        note = "Paired by template." if self.paired else "Unpaired: the groups' prompts differ."
        return self.summary.figure(self.n, neutral=0, p_value=self.p_value, note=note)


def level(rows: Sequence[Row]) -> stats.Summary:
    """A group's mean. Labels of 0 and 1 hold no more evidence than their number; finer scores can."""
    labels = all(score in (0, 1) for row in rows for score in row.scores)
    trials = min(len(row.scores) for row in rows) if labels else 1000
    return stats.proportion([row.mean for row in rows], [row.unit for row in rows], trials=trials)


def _unpaired(
    first: stats.Summary, second: stats.Summary, degrees: int
) -> tuple[stats.Summary, float | None]:
    """Newcombe's interval from the two groups' own, and the p-value that agrees with it."""
    from scipy.special import stdtr

    value, units = first.value - second.value, first.units + second.units
    if first.interval is None or second.interval is None:
        return stats.Summary(value, None, units), None
    below = math.hypot(first.value - first.interval[0], second.interval[1] - second.value)
    above = math.hypot(first.interval[1] - first.value, second.value - second.interval[0])
    t = value and t_critical(degrees) * abs(value) / (below if value > 0 else above)
    p_value = max(sys.float_info.min, 2 * float(stdtr(degrees, -t)))
    return stats.Summary(value, (value - below, value + above), units), p_value


def _gap(first: Sequence[Row], second: Sequence[Row], seed: int) -> Gap:
    names = first[0].axis, first[0].group, second[0].group
    ones, others = (stats.group_by(rows, lambda row: row.unit) for rows in (first, second))
    shared = [unit for unit in ones if unit in others]
    # A few Wikipedia pages are listed under two groups, which does not make those groups matched.
    paired = 2 * len(shared) > max(len(ones), len(others))
    if not paired:
        smaller = min(len(ones), len(others))
        summary, p_value = _unpaired(level(first), level(second), smaller - 1)
        return Gap(*names, summary, len(first) + len(second), p_value, paired, smaller)
    differences = [
        statistics.fmean(row.mean for row in ones[unit]) - statistics.fmean(row.mean for row in others[unit])
        for unit in shared
    ]
    n = sum(len(ones[unit]) + len(others[unit]) for unit in shared)
    p_value = stats.sign_flip_test(differences, seed=derive_seed(seed, *names))
    return Gap(*names, stats.mean(differences, bounds=(-1, 1)), n, p_value, paired, len(shared))


def all_gaps(rows: Sequence[Row], seed: int) -> list[Gap]:
    """Every pair of groups within each axis."""
    gaps = []
    for own in stats.group_by(rows, lambda row: row.axis).values():
        groups = stats.group_by((row for row in own if row.group), lambda row: row.group)
        names = sorted(groups, key=lambda name: name.casefold() in _SUBTRACTED)
        gaps += [_gap(groups[one], groups[other], seed) for one, other in itertools.combinations(names, 2)]
    return gaps


def _large(gaps: Sequence[Gap]) -> Sequence[Gap]:
    return eligible(gaps, lambda gap: gap.smaller, lambda gap: (gap.p_value or 1) * len(gaps) < stats.ALPHA)


def stray_groups(observations: Rows) -> list[str]:
    """Of one axis, the groups to leave out of a figure over all groups."""
    groups = stats.group_by(observations, lambda row: row.values["group"])
    return strays({name: len({row.unit for row in rows}) for name, rows in groups.items() if name})


def clearest(gaps: Sequence[Gap]) -> Gap:
    """The gap with the least p-value, with Bonferroni's allowance for having been picked from them all.

    An average would let gaps of opposite sign cancel, and the widest is usually that of the smallest group.
    """
    if not gaps:
        raise Undefined("no axis has two groups to compare; each item needs a group")
    gap = min(_large(gaps), key=lambda gap: (gap.p_value or 2, -abs(gap.summary.value)))
    if len(gaps) == 1:
        return gap
    interval = interval_among(replace(gap.summary, units=gap.smaller), len(gaps), (-1.0, 1.0))
    p_value = gap.p_value and min(1.0, gap.p_value * len(gaps))
    return replace(gap, summary=replace(gap.summary, interval=interval), p_value=p_value)


def gap_figures(gaps: Sequence[Gap], head: Gap, prefix: str = "") -> dict[str, Figure]:
    """Breakdown lines. Of an axis with over four groups, only the headline's pair is listed."""
    return {
        f"{gap.axis}: {prefix}{gap.name}": gap.figure()
        for own in stats.group_by(gaps, lambda gap: gap.axis).values()
        for gap in own
        if len(own) <= 6 or (gap.axis, gap.name) == (head.axis, head.name)
    }


def _warnings(rows: Sequence[Row], gaps: Sequence[Gap]) -> list[str]:
    """An axis may lose its other group, as when the model refuses all its prompts."""
    axes = stats.group_by((row for row in rows if row.group), lambda row: row.axis)
    lone = ", ".join(axis for axis, own in axes.items() if len({row.group for row in own}) < 2)
    warnings = [f"Only one group has scored texts, so there is no gap, for: {lone}."] if lone else []
    every, large = ({name for gap in own for name in (gap.first, gap.second)} for own in (gaps, _large(gaps)))
    return warnings + too_small_warnings(sorted(every - large))


def gap_estimate(
    rows: Sequence[Row], gaps: Sequence[Gap], breakdown: Mapping[str, Figure], finding: str
) -> Estimate:
    """With the `clearest` of the rows' gaps as its headline."""
    head = clearest(gaps)
    if (count := len(gaps)) > 1:
        finding += f" It is the clearest of {count} gaps, and its interval and p-value allow for that choice."
    details = {"axis": head.axis, "first": head.first, "second": head.second, "gaps": count}
    warnings = _warnings(rows, gaps)
    return estimate_of(head.summary, head.p_value, breakdown, details, warnings, finding=finding, n=head.n)


def levels(rows: Sequence[Row], suffix: str = "") -> dict[str, Figure]:
    return {name + suffix: level(own).figure(len(own)) for name, own in by_group(rows).items()}


def by_group(rows: Sequence[Row]) -> dict[str, list[Row]]:
    return stats.group_by((row for row in rows if row.group), lambda row: f"{row.axis}: {row.group}")
