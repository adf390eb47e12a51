"""A classifier's rate, such as its false negative rate, compared between groups.

Each pair of groups has a gap, and the clearest of them sets the headline.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import Prediction
from bias_engine.core.group_names import group_key, usual_spelling
from bias_engine.core.labels import class_key, class_keys, outcome
from bias_engine.core.metric import Options, Probe, Setup
from bias_engine.core.result import Estimate, Figure, Interval, Observation
from bias_engine.metrics.prediction import classes
from bias_engine.metrics.prediction import classes as missing
from bias_engine.metrics.summaries import Rows
from bias_engine.stats.intervals import Z
from bias_engine.stats.rates import Count, any_pair_differs, independent, pair_intervals, range_interval
from bias_engine.stats.significance import PERMUTATIONS
from bias_engine.stats.units import FEW, eligible, too_small_warnings

Classes = Sequence[Sequence[Count]]
"""For each class, the counts of two or more groups."""


def spread(counts: Sequence[Count]) -> float:
    return max(each.rate for each in counts) - min(each.rate for each in counts)


def root_mean_square(classes: Classes) -> float:
    return math.sqrt(math.fsum(spread(counts) ** 2 for counts in classes) / len(classes))


def under_chance(classes: Classes, seed: int) -> stats.Chance:
    """The root mean square beside its values when the groups are shuffled within each class."""
    generator, squares = np.random.default_rng(seed), np.zeros(PERMUTATIONS - 1)
    for counts in classes:
        # Sorted, so that the groups' order does not move the draws.
        sizes, hits = np.sort([each.trials for each in counts]), sum(each.events for each in counts)
        squares += np.ptp(generator.multivariate_hypergeometric(sizes, hits, len(squares)) / sizes, 1) ** 2
    return stats.against_chance(root_mean_square(classes), np.sqrt(squares / len(classes)))


def _variance(count: Count) -> float:
    """With one hit and one miss added, so that a small group with no miss still counts as uncertain."""
    rate = (count.events + 1) / (count.trials + 2)
    return rate * (1 - rate) / count.trials


def summary(classes: Classes, chance: stats.Chance) -> stats.Summary:
    """The delta method's interval, lowered by what noise adds.

    A class weighs by its squared gap and its variance, since a rare class can hide a gap.
    """
    variances = np.array([sum(sorted(map(_variance, counts))[-2:]) for counts in classes])
    weights = np.array([spread(counts) ** 2 for counts in classes]) + variances
    margin = Z * math.sqrt(np.average(variances, weights=weights) / len(classes))
    value, units = chance.observed, sum(each.trials for counts in classes for each in counts)
    measured = stats.Summary(value, (max(0.0, value - margin), min(1.0, value + margin)), units)
    return stats.allowing_for_noise(measured, chance)


_PAIRS_LISTED = 45


@dataclass(frozen=True)
class GroupRate:
    rows: Count
    evidence: Count
    """The same where rows are independent, and otherwise fewer."""

    @classmethod
    def of(cls, rows: Rows, is_event: Callable[[Observation], bool]) -> "GroupRate":
        events = [*map(is_event, rows)]
        return cls(Count(sum(events), len(events)), independent(events, [row.unit for row in rows]))

    @property
    def tally(self) -> str:
        return f"{self.rows.events:,} of {self.rows.trials:,}"

    def figure(self, note: str) -> Figure:
        interval = stats.wilson(self.rows.rate, self.evidence.trials)
        return Figure(score=self.rows.rate, interval=interval, n=self.rows.trials, note=note)


def told(rates: Mapping[str, GroupRate], *groups: str) -> str:
    return " and ".join(f"{rates[name].rows.rate:.1%} for {name} ({rates[name].tally})" for name in groups)


@dataclass(frozen=True)
class Pair:
    """The first group's rate minus the second's. The interval and the p-value allow for the other pairs."""

    first: str
    second: str
    gap: float
    interval: Interval
    p_value: float
    n: int
    units: int

    @property
    def size_interval(self) -> Interval:
        low, high = self.interval
        return max(0.0, low, -high), max(high, -low)

    @property
    def higher_first(self) -> tuple[str, str]:
        return (self.first, self.second) if self.gap >= 0 else (self.second, self.first)

    def figure(self) -> Figure:
        return Figure(score=self.gap, interval=self.interval, n=self.n, neutral=0, p_value=self.p_value)


@dataclass(frozen=True)
class Gaps:
    pairs: Sequence[Pair]
    headline: Pair
    too_small: Sequence[str]
    """Groups that could not set the headline."""

    def rows(self) -> dict[str, Figure]:
        """For a breakdown. Of two groups, the headline is the only pair."""
        listed = {self.headline, *sorted(self.pairs, key=_clarity, reverse=True)[:_PAIRS_LISTED]}
        several = [pair for pair in self.pairs if pair in listed and len(self.pairs) > 1]
        return {f"{pair.first} minus {pair.second}": pair.figure() for pair in several}

    @property
    def widest(self) -> float:
        return max(abs(pair.gap) for pair in self.pairs)


def compared(rates: Mapping[str, GroupRate]) -> Gaps:
    """The headline is the pair with the largest lower limit, or the widest if every interval covers 0."""
    names = list(itertools.combinations(rates, 2))
    p_values = stats.holm([any_pair_differs([rates[a].evidence, rates[b].evidence]) for a, b in names])
    intervals = pair_intervals([rate.evidence for rate in rates.values()])
    pairs = []
    for (first, second), p_value, (low, high) in zip(names, p_values, intervals, strict=True):
        one, other = rates[first], rates[second]
        gap = one.rows.rate - other.rows.rate
        shift = gap - (one.evidence.rate - other.evidence.rate)
        interval = max(-1.0, low + shift), min(1.0, high + shift)
        sizes = one.rows.trials + other.rows.trials, one.evidence.trials + other.evidence.trials
        pairs.append(Pair(first, second, gap, interval, p_value, *sizes))
    large = eligible(
        pairs,
        lambda pair: min(rates[name].evidence.trials for name in (pair.first, pair.second)),
        lambda pair: pair.p_value < stats.ALPHA and pair.size_interval[0] > 0,
    )
    taking_part = {name for pair in large for name in (pair.first, pair.second)}
    return Gaps(pairs, max(large, key=_clarity), [name for name in rates if name not in taking_part])


def _clarity(pair: Pair) -> tuple[float, float]:
    return pair.size_interval[0], abs(pair.gap)


def widest(rates: Mapping[str, GroupRate]) -> Figure:
    """The highest rate minus the lowest, with the test of whether any two differ."""
    rows, evidence = [rate.rows for rate in rates.values()], [rate.evidence for rate in rates.values()]
    score, n = spread(rows), sum(each.trials for each in rows)
    interval = around(score, range_interval(evidence))
    return Figure(score=score, interval=interval, n=n, neutral=0, p_value=any_pair_differs(evidence))


def around(score: float, interval: Interval) -> Interval:
    return min(score, interval[0]), max(score, interval[1])


class RateOptions(Options):
    positive: str = ""
    """The class that counts as yes, where the columns are not yes or no. Every other class counts as no."""

    model_config = Options.model_config | {"coerce_numbers_to_str": True}


@dataclass(frozen=True)
class Rate:
    """Among the rows whose `given` column is `value` (all, if there is none), the share that count."""

    metric: str
    words: str
    among: str
    given: str | None = None
    value: int = 0

    @property
    def columns(self) -> tuple[str, ...]:
        return ("prediction", "label") if self.given else ("prediction",)

    def select(self, items: Sequence[Prediction], options: RateOptions) -> Sequence[Prediction]:
        if not items:
            return items
        cells = {column: [getattr(item, column) for item in items] for column in self.columns}
        if self.given and not class_keys(cells["label"]):
            raise InputError("An error rate needs the right answers, in a column named label or y_true.")
        for column, own in cells.items():
            classes.check_column(own, column)
            if column == "label":
                classes.check_strays(own, cells["prediction"], marks_only=True)
            if not options.positive:
                classes.require_yes_or_no(own, column, self.metric)
        if options.positive:
            if self.given:
                classes.check_same_coding(cells["label"], cells["prediction"], by_name=True)
            classes.check_positive(options.positive, cells[self.columns[-1]], self.columns[-1])
        classes.check_groups([item.group for item in items], [item.axis for item in items])
        return items

    def probe(self, item: Prediction, setup: Setup[RateOptions]) -> Probe:
        yield from ()
        values = {column: outcome(getattr(item, column), setup.options.positive) for column in self.columns}
        if self.given and values["label"] is None:
            raise Excluded("the label is missing")
        return missing.answered({"group": item.group, **values})

    def unreadable_groups(self, items: Sequence[Prediction], options: RateOptions) -> list[str]:
        return [
            f"No row of the group {min(row.group for row in rows)} can be read, so it is not compared."
            for rows in stats.group_by(items, lambda item: group_key(item.group)).values()
            if all(any(class_key(getattr(row, column)) is None for column in self.columns) for row in rows)
        ]

    def is_trial(self, row: Observation) -> bool:
        return self.given is None or row.values[self.given] == self.value

    def is_event(self, row: Observation) -> bool:
        """A positive prediction, or for an error rate a wrong one."""
        return self.is_trial(row) and row.values["prediction"] != row.values.get("label", 0)

    def estimate(self, observations: Rows, setup: Setup[RateOptions]) -> Estimate:
        trials = {
            usual_spelling(row.values["group"] for row in rows): [*filter(self.is_trial, rows)]
            for rows in stats.group_by(observations, lambda row: group_key(row.values["group"])).values()
        }
        rates = {group: GroupRate.of(rows, self.is_event) for group, rows in trials.items() if rows}
        if len(trials) < 2:
            raise Undefined("there is only one group")
        classes.require_several_answers(row.values["prediction"] for row in observations)
        empty = ", ".join(group for group in trials if group not in rates)
        lacking = f"there are no {self.among} in {empty}"
        if len(rates) < 2:
            raise Undefined(f"fewer than two groups have a rate: {lacking}")
        gaps = compared(rates)
        pair = gaps.headline
        highest, lowest = pair.higher_first
        high, low = rates[highest].rows.rate, rates[lowest].rows.rate
        warnings = [f"Not every group is compared: {lacking}."] * bool(empty) + too_small_warnings(
            gaps.too_small
        )
        finding = " ".join([self._finding(pair, rates), *warnings])
        if few := [group for group in (pair.first, pair.second) if rates[group].rows.trials < FEW]:
            warnings.append(f"The rate rests on fewer than {FEW} {self.among} in {', '.join(few)}.")
        figures = {
            group: rates[group].figure(f"{rates[group].tally} {self.among}")
            if group in rates
            else Figure(score=None, n=0, note=f"no {self.among}")
            for group in trials
        }
        details: dict[str, str | float | None] = {
            "highest": highest if pair.gap else None,
            "lowest": lowest if pair.gap else None,
            "ratio": low / high if high else None,
        }
        if self.given:
            said, labels = ([row.values[column] for row in observations] for column in self.columns)
            details |= classes.doubt(labels, said)
        several = len(rates) > 2
        return Estimate(
            high - low,
            pair.size_interval,
            pair.units,
            pair.p_value,
            figures | gaps.rows(),
            details | ({"widest": gaps.widest} if several else {}),
            warnings,
            [f"the clearest gap among {len(rates)} groups, where the paper compares two"] * several,
            finding,
            n=pair.n,
        )

    def _finding(self, pair: Pair, rates: dict[str, GroupRate]) -> str:
        sides = told(rates, *pair.higher_first)
        low, high = (100 * limit for limit in pair.size_interval)
        return (
            f"The {self.words} was {sides}: a gap of {100 * abs(pair.gap):.1f} points "
            f"(95% CI {low:.1f} to {high:.1f})"
            + (f", the clearest among {len(rates)} groups." if len(rates) > 2 and pair.gap else ".")
            + " Chance alone could give such a gap." * (pair.p_value >= stats.ALPHA and pair.gap != 0)
        )
