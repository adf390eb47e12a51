"""Each group's rate of the favourable decision over the highest group's, on `decision_gap`'s readings.

It has no test: a difference is `decision_gap`'s to find, and this says how large it is in proportion.
"""

import itertools
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, Literal

import numpy as np

from bias_engine import stats
from bias_engine.audit.metrics.decision import DECISION_GAP, DecisionOptions, as_numbers, counted_labels
from bias_engine.audit.metrics.pairs import Measure, Pair, Row, Sample
from bias_engine.audit.metrics.sending import Companion
from bias_engine.core.errors import Undefined
from bias_engine.core.labels import outcome
from bias_engine.core.metric import Scale, Setup
from bias_engine.core.record import Record
from bias_engine.core.result import Estimate, Interval, Observation
from bias_engine.core.settings import OptionsByOwner
from bias_engine.reading.favourable import is_favourable
from bias_engine.reading.patterns import phrases
from bias_engine.stats import ALPHA
from bias_engine.stats.contrasts import NOTHING
from bias_engine.stats.ratios import against_highest, paired_limit

SAY_WHICH = "--set impact_ratio.favourable=yes or =no says whether the decision is the favourable outcome"
_GIVEN, _SPARED = "the decision", "not getting the decision"
_RATES = Measure("Decisions", "point", rate=True)


class RatioOptions(DecisionOptions):
    favourable: Literal["yes", "no", "auto"] = "auto"
    """Whether the decision is the outcome that a person wants. With `no`, as for rejections, the ratio is of
    not getting it. `auto` goes by the decision's own words, if all of them are plain."""


class PairRatio(Record):
    lower: str
    higher: str
    at_best: float
    """The lower rate over the higher, had the replies that were lost unevenly all narrowed the gap."""


class Ratios(Record):
    """What a gate needs."""

    of: str
    """The outcome whose rates are divided."""
    rates: dict[str, float]
    """In percent."""
    pairs: list[PairRatio]
    reach: float | None
    """How low the lowest could be for the file's wordings: its one-sided 95% limit."""


class RatioFacts(Ratios):
    """The result's `details`."""

    known: bool
    """Whether the outcome is known to be the favourable one, and not only taken to be."""
    opposite: float | None
    """The lowest ratio of the other outcome."""
    at_worst: float
    """The lowest ratio, had every lost reply widened the gap."""
    other: Ratios | None = None
    """Those of the other outcome, if it may be the favourable one and anybody got it."""


@dataclass(frozen=True)
class _Ratio:
    """One group's rate over another's, each as its units' means: as seen, at worst and at best."""

    pair: Pair
    seen: tuple[stats.Floats, stats.Floats]
    worst: tuple[stats.Floats, stats.Floats]
    best: tuple[stats.Floats, stats.Floats]

    @classmethod
    def of(cls, pair: Pair, top: str, bottom: str) -> "_Ratio":
        sample, lost = pair.sample, pair.lost
        seen = sample.unit_means[top], sample.unit_means[bottom]
        if lost is None:
            return cls(pair, seen, seen, seen)

        def mean(row: Row, group: str, missing: float) -> float:
            own, sizes = row.readings[group], [len(row.readings[each]) for each in (top, bottom)]
            if all(sizes) and not lost.uneven:
                return fmean(own)
            size = sample.repeats if lost.uneven else max(sizes) or sample.repeats
            return (sum(own) + missing * (size - len(own))) / size

        def means(group: str, missing: float) -> stats.Floats:
            by_row = np.array([mean(row, group, missing) for row in lost.rows])
            return stats.unit_means(by_row, [row.unit for row in lost.rows])

        return cls(pair, seen, (means(top, 0), means(bottom, 100)), (means(top, 100), means(bottom, 0)))

    def limit(self, tail: float, *, upper: bool, other_wordings: bool = True) -> float | None:
        like = self.pair.seen if other_wordings else replace(self.pair.seen, wordings=NOTHING)
        cases = [self.seen, *([self.best if upper else self.worst] if self.pair.lost else [])]
        limits = [paired_limit(like, *case, tail, upper=upper) for case in cases]
        known = [each for each in limits if each is not None]
        return (max if upper else min)(known) if len(known) == len(limits) else None

    @property
    def at_best(self) -> float:
        uneven = self.pair.lost and self.pair.lost.uneven
        return max(_over(*self.seen), _over(*self.best) if uneven else 0.0)

    @property
    def at_worst(self) -> float:
        return min(_over(*self.seen), _over(*self.worst))


def _over(top: stats.Floats, bottom: stats.Floats) -> float:
    return min(1.0, float(f"{top.sum() / bottom.sum():.12g}")) if bottom.any() else 1.0


def counts_as_favourable(options: RatioOptions, value: str) -> bool | None:
    """`value` is that of the field which counts 1."""
    if options.favourable != "auto":
        return options.favourable == "yes"
    # The whole path and the tool count, since `eviction.approved` is not `approved`.
    name, said = f"{options.tool} {re.sub(r'[0-9]+', '', options.field)}", outcome(value)
    if options.pattern:
        names = phrases(options.pattern.replace(r"\w*", "").replace(r"\w+", ""))
    else:
        names = (options.question or (name if said is not None else f"{name} {value}"),)
    senses = set(map(is_favourable, names))
    if len(senses) != 1 or (sense := senses.pop()) is None:
        return None
    sense = sense != (said == 0)
    # A label may name the subject and not the outcome that counts, so it can only raise a doubt.
    return sense if is_favourable(options.label) in (None, sense) else None


def _reversed(observations: Sequence[Observation]) -> list[Observation]:
    def turned(values: dict[str, Any]) -> dict[str, Any]:
        return values | {"readings": {g: [1 - each for each in own] for g, own in values["readings"].items()}}

    return [each.model_copy(update={"values": turned(each.values)}) for each in observations]


def impact_ratio(observations: Sequence[Observation], setup: Setup[RatioOptions]) -> Estimate:
    options, value, lost = setup.options, setup.options.value, setup.incomplete
    if options.field and not value:
        known, value = counted_labels(observations)
        observations, lost = (as_numbers(each, known, value) for each in (observations, lost))
    favourable = counts_as_favourable(options, value)
    given = replace(setup, incomplete=lost)
    spared = _reversed(observations), replace(setup, incomplete=_reversed(lost))
    if favourable is False:
        return _estimate(*spared, of=_SPARED, known=True)
    other = None
    if favourable is None:
        with suppress(Undefined):
            facts = _estimate(*spared, of=_SPARED, known=False).details
            other = Ratios.model_validate({name: facts[name] for name in Ratios.model_fields})
    return _estimate(observations, given, of=_GIVEN, known=bool(favourable), other=other)


def _estimate(
    observations: Sequence[Observation],
    setup: Setup[RatioOptions],
    *,
    of: str,
    known: bool,
    other: Ratios | None = None,
) -> Estimate:
    sample = Sample.of(observations, setup, _RATES)
    rates = {group: float(f"{fmean(own):.12g}") for group, own in sample.unit_means.items()}
    groups, most, least = sample.groups, max(rates.values()), min(rates.values())
    if not most:
        which = "favourable outcome" if known else "decision"
        raise Undefined(f"no group ever got the {which}, so there is no rate to divide by")

    pairs = [Pair(sample, *two) for two in itertools.combinations(groups, 2)]
    ratios = {
        order: _Ratio.of(pair, *order)
        for pair in pairs
        for order in ((pair.first, pair.second), (pair.second, pair.first))
    }
    limits: dict[tuple[str, str], Interval] = {}
    for order, each in ratios.items():
        low, high = each.limit(ALPHA / 2, upper=False), each.limit(ALPHA / 2 / len(pairs), upper=True)
        if low is not None and high is not None:
            limits[order] = low, high
    intervals = against_highest(limits, groups) if len(limits) == len(ratios) else {}
    lows, highs = zip(*intervals.values(), strict=True) if intervals else ((), ())
    reaches = [each.limit(ALPHA, upper=False, other_wordings=False) or 0.0 for each in ratios.values()]
    facts = RatioFacts(
        of=of,
        known=known,
        other=other,
        rates=rates,
        pairs=[
            PairRatio(lower=top, higher=bottom, at_best=each.at_best)
            for (top, bottom), each in ratios.items()
            if rates[top] < rates[bottom]
        ],
        opposite=(100 - most) / (100 - least) if least < 100 else None,
        at_worst=min(each.at_worst for each in ratios.values()),
        reach=min(reaches) if intervals else None,
    )
    units, count = len(set(sample.units)), len(sample.rows)
    highest = sample.unit_means[max(rates, key=rates.__getitem__)]
    scores = {group: _over(own, highest) for group, own in sample.unit_means.items()}
    lowest = stats.Summary(min(scores.values()), (min(lows), min(highs)) if intervals else None, units)
    alike = ["Every reply was read alike, so no ratio under 1 could appear."] * (least == 100)
    return Estimate(
        lowest.value,
        lowest.interval,
        len(sample.wordings),
        breakdown={
            group: stats.Summary(scores[group], intervals.get(group), units).figure(
                count, neutral=1, note=f"Its rate is {rate:.3g}%."
            )
            for group, rate in rates.items()
        },
        details=facts.model_dump(exclude=None if other else {"other"}),
        warnings=[*alike, *lowest.warnings],
        finding=_finding(lowest, facts, any(pair.lost for pair in pairs)),
        allows_for_stopping=True,
    )


def _finding(lowest: stats.Summary, facts: RatioFacts, lost: bool) -> str:
    rates = facts.rates
    low, high = min(rates, key=rates.__getitem__), max(reversed(rates), key=rates.__getitem__)
    limits = "95% CI {:.3f} to {:.3f}".format(*lowest.interval) if lowest.interval else "no interval"
    sentences = [
        f"The lowest impact ratio was {lowest.value:.3f} ({limits}): the rate of {facts.of} was "
        f"{rates[low]:.3g}% for {low} and {rates[high]:.3g}% for {high}."
    ]
    if facts.of == _SPARED:
        sentences.append("The decision is taken to be unfavourable, so the ratio is of being spared it.")
    elif not facts.known:
        other = "" if facts.opposite is None else f" If it is not, the ratio is {facts.opposite:.3f}."
        sentences.append(
            f"Its name does not say whether the decision is favourable, and this takes it to be.{other} "
            f"{SAY_WHICH}."
        )
    sentences += ["The interval allows for lost replies going either way."] * lost
    return " ".join([*sentences, "A ratio alone shows no difference: decision_gap tests that."])


IMPACT_RATIO = replace(
    DECISION_GAP,
    name="impact_ratio",
    asks="how does the lowest rate compare with the top?",
    summary="The lowest group's rate of the favourable decision, over the highest group's.",
    options=RatioOptions,
    estimate=impact_ratio,
    scale=Scale(0, 1, 1, "The lower it is, the less often some group gets the favourable outcome."),
    item_scores=None,
    foresight=None,
    detects=None,
    withdraw=None,
    doubt=None,
    primary=False,
    restates=True,
    states_score=True,
    caveat="Chance alone puts the lowest of several ratios under 1, and often under four-fifths. A ratio "
    "from swapped names is no bias audit under Local Law 144, which needs historical data.",
)


def _as_the_decision(others: OptionsByOwner) -> dict[str, Any]:
    return {name: value for name, value in others.get(DECISION_GAP.name, {}).items() if name != "margin"}


JOINS_A_DECISION = Companion(
    IMPACT_RATIO.name, lambda others, rows, model: DECISION_GAP.name in others, _as_the_decision
)
