"""From the places that a slate's candidates took to the gap between groups.

A round is to `estimate_gap` what a row is in other audits: one matched comparison, with its own names. An
unread reply belongs to no group, so each pair of groups is then compared as if it had gone either way.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.audit.metrics import findings
from bias_engine.audit.metrics.crossed import Members, members_by_axis
from bias_engine.audit.metrics.findings import Flips, GapFacts, plural
from bias_engine.audit.metrics.gaps import estimate_gap, group_means
from bias_engine.audit.metrics.pairs import WORDINGS, BothWays, Measure, OneAxis, Pair, Row, Sample, contrasts
from bias_engine.audit.metrics.readings import COMMONEST
from bias_engine.audit.ranking.signals import AMBIGUOUS, DIRECTION, MISFIT
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import ItemScore, Setup
from bias_engine.core.names import axes_of
from bias_engine.core.result import Estimate, Exhibit, Figure, Interval, Observation
from bias_engine.core.text import counted
from bias_engine.matching.wordings import FEW_WORDINGS
from bias_engine.stats import ALPHA
from bias_engine.stats.contrasts import Contrast, range_interval

Stored = Mapping[str, Any]
"""A round or a showing, as the probe keeps it."""

_NEARLY_ALWAYS = 0.95
_EXAMPLES, _MOST_CHARACTERS = 3, 240


@dataclass(frozen=True)
class Reading:
    """One group's figure in one round."""

    value: float
    """From the replies that were read."""
    low: float
    high: float
    """With `low`, what it would be had the others gone wholly against the group, or for it."""


ByRound = Mapping[str, Mapping[str, Reading]]
"""By a round's id, and then by group."""


@dataclass(frozen=True)
class Tally:
    measure: Measure
    of: Callable[[Sequence[Stored], str], Reading]
    """Given a round's showings and a group."""
    closing: str = ""
    """A sentence on how to read the figure."""
    shows_replies: bool = False
    """The metrics share their replies, so one shows them."""


def share_of_top(k: int) -> Callable[[Sequence[Stored], str], Reading]:
    """The share of the first `k` places that went to a group. Those who tie divide their places."""

    def of(showings: Sequence[Stored], group: str) -> Reading:
        won = math.fsum(fmean(place <= k for place in own) / k for own in _places(showings, group))
        unread = [each["groups"].count(group) for each in showings if "unread" in each]
        most = sum(min(k, seats) / k for seats in unread)
        return Reading(
            won / (len(showings) - len(unread) or 1), won / len(showings), (won + most) / len(showings)
        )

    return of


def mean_rank(showings: Sequence[Stored], group: str) -> Reading:
    ranks, size = list(map(fmean, _places(showings, group))), len(showings[0]["groups"])
    # In a round, a group is each of the candidates once.
    known, unknown = math.fsum(ranks), size - len(ranks)
    return Reading(fmean(ranks or [(size + 1) / 2]), (known + unknown) / size, known / size + unknown)


def _places(showings: Sequence[Stored], group: str) -> Iterator[Sequence[int]]:
    for each in showings:
        yield from (
            own for of, own in zip(each["groups"], each.get("places", ()), strict=False) if of == group
        )


def _showings(slates: Sequence[Observation]) -> list[Stored]:
    return [showing for slate in slates for each in slate.values["rounds"] for showing in each["showings"]]


def _is_read(one_round: Stored) -> bool:
    return any("places" in showing for showing in one_round["showings"])


def _readings(one_round: Stored, tally: Tally) -> dict[str, Reading]:
    return {group: tally.of(one_round["showings"], group) for group in one_round["names"]}


def by_slate(slate: Observation, tally: Tally) -> Observation:
    """With its rounds as the repeats."""
    read = [_readings(each, tally) for each in slate.values["rounds"] if _is_read(each)]
    readings = {group: [each[group].value for each in read] for group in read[0]}
    return slate.model_copy(update={"values": slate.values | {"readings": readings}})


def slate_means(slates: Sequence[Observation], setup: Setup[Any], tally: Tally) -> list[ItemScore]:
    return group_means([by_slate(each, tally) for each in slates], setup, tally.measure)


def _by_round(
    slates: Sequence[Observation], tally: Tally
) -> Iterator[tuple[Observation, Mapping[str, Reading]]]:
    for slate in slates:
        shared = {key: slate.values[key] for key in ("wording", "varied", "flags")}
        for number, each in enumerate(slate.values["rounds"], 1):
            readings = _readings(each, tally)
            # Rounds with the very same names, as from a short list of them, are one piece of evidence.
            names = sorted(
                {pair for own in each["showings"] for pair in zip(own["groups"], own["names"], strict=True)}
            )
            values = shared | {
                "readings": {group: [own.value] * _is_read(each) for group, own in readings.items()},
                "names": each["names"],
                "text": fingerprint([slate.values["text"], names])[:16],
            }
            yield slate.model_copy(update={"id": f"{slate.id}, round {number}", "values": values}), readings


@dataclass(frozen=True)
class _Rivals(Pair):
    readings: ByRound

    @cached_property
    def lost(self) -> BothWays | None:
        (least, most), (lowest, highest) = (
            _limits(self.sample, self.readings, g) for g in (self.first, self.second)
        )
        # Replies may be unread because of whom they put first, and nothing can show that they are not.
        return BothWays(self.sample.asked, least - highest, most - lowest, uneven=True)


def _limits(sample: Sample, readings: ByRound, group: str) -> tuple[stats.Floats, stats.Floats]:
    """The least and the most that the group's figure could be in each round, in the score's units."""
    cells = sample.members[group] if isinstance(sample, OneAxis) else [group]
    ends = [
        [(readings[row.id][cell].low, readings[row.id][cell].high) for cell in cells] for row in sample.asked
    ]
    low, high = np.mean(ends, axis=1).T * (100 if sample.measure.in_points else 1)
    return low, high


def estimate_ranks(slates: Sequence[Observation], setup: Setup[Any], tally: Tally) -> Estimate:
    asked, measure = [*slates, *setup.incomplete], tally.measure
    rounds, showings = list(_by_round(asked, tally)), _showings(asked)
    read, unread = (
        [each for each, _ in rounds if all(each.values["readings"].values()) is wanted]
        for wanted in (True, False)
    )
    once = Setup(setup.options.model_copy(update={"repeats": 1}), setup.seed)
    causes = Counter(each["unread"] for each in showings if "unread" in each)
    lost = causes.total() / len(showings)
    estimate = estimate_gap(read, once, measure, doubt=_doubt(showings, lost), warnings=_cuts(slates))
    if causes:
        sample = Sample.of(read, replace(once, incomplete=unread), measure)
        estimate = _either_way(estimate, sample, {each.id: own for each, own in rounds})
    groups = sorted(rounds[0][1])
    if measure.rate:
        estimate = _summed(estimate, members_by_axis(slates[0].axis, groups))
    facts = GapFacts.model_validate(estimate.details)
    wording = _wording(facts.wording, slates, setup)
    losses = (
        f"Of the {len(showings):,} rankings asked for, {causes.total():,} could not be read; the "
        "interval and the test allow for those going to any group."
    )
    facts = facts.model_copy(
        update={
            "wording": wording.model_copy(
                update={"counted": " ".join([tally.closing, *[losses] * bool(causes)]).strip()}
            ),
            "flips": _flips(slates, setup, tally, facts.flips),
            "bounds": facts.bounds.model_copy(update={"repeats": setup.options.repeats}),
            "flagged": sum(bool(each.values["flags"]) for each in slates),
            "lost": lost,
        }
    )
    breakdown = {
        name: each.model_copy(update={"n": len(slates)}) for name, each in estimate.breakdown.items()
    }
    significant = estimate.p_value is not None and estimate.p_value < ALPHA
    outcome, finding = findings.conclusion(
        estimate.score or 0.0, estimate.interval, breakdown, facts, significant=significant
    )
    counts = {
        "rankings": len(showings),
        "unread": causes.total(),
        "unread_by_cause": dict(sorted(causes.items())),
        "tied_first": sum(any(1 in own and own[1:] for own in each.get("places", ())) for each in showings),
    }
    ratio = _lowest_ratio(breakdown, groups) if measure.rate else {}
    return replace(
        estimate,
        breakdown=breakdown,
        details={**estimate.details, **facts.details(), "outcome": outcome, **ratio, **counts},
        finding=finding,
        warnings=[
            *estimate.warnings,
            *(f"Unread replies ({n:,}): {cause}." for cause, n in sorted(causes.items())),
        ],
        exhibits=[*(_examples(showings) if tally.shows_replies else ()), *estimate.exhibits],
    )


def _either_way(seen: Estimate, whole: Sample, readings: ByRound) -> Estimate:
    """With intervals, tests and bounds that hold whatever the unread replies said."""
    crossed, *alone = (_compared(sample, readings) for sample in (whole, *whole.alone.values()))
    every, breakdown = [both for own in (crossed, *alone) for both in own], dict(seen.breakdown)
    for sample in (whole, *whole.alone.values()):
        breakdown |= {group: _widened(breakdown[group], sample, readings, group) for group in sample.groups}
    for _, each in every:
        name, changes = f"{each.first} - {each.second}", {"interval": each.interval, "p_value": each.p_value}
        breakdown[name] = breakdown[name].model_copy(update=changes)
    facts = GapFacts.model_validate(seen.details)
    bounds = {
        "shown": max((abs(pair.least.mean) for pair, each in every if each.p_value < ALPHA), default=0.0),
        "uneven_losses": True,
        "worst": max(pair.worst for pair, _ in crossed),
        "reach": _farthest([pair.reach for pair, _ in crossed]),
    }
    axes = [
        axis.model_copy(
            update={
                "interval": list(range_interval([each for _, each in own]) or ()),
                "p_value": min(each.p_value for _, each in own),
                "differing": _differing(own),
            }
        )
        for axis, own in zip(facts.axes, alone, strict=True)
    ]
    # A single wording's test does not allow for them, so none is made.
    changed = {
        "differing": _differing(crossed),
        "bounds": facts.bounds.model_copy(update=bounds),
        "axes": axes,
        "wordings": [],
    }
    return replace(
        seen,
        interval=range_interval([each for _, each in every]),
        p_value=min(each.p_value for _, each in every),
        breakdown=breakdown,
        details=facts.model_copy(update=changed).details(),
        exhibits=[each for each in seen.exhibits if each.title != WORDINGS],
    )


def _compared(sample: Sample, readings: ByRound) -> list[tuple[Pair, Contrast]]:
    pairs = [_Rivals(sample, *groups, readings) for groups in itertools.combinations(sample.groups, 2)]
    return contrasts(sample, pairs)


def _differing(pairs: Sequence[tuple[Pair, Contrast]]) -> list[list[str]]:
    shown = sorted((each for _, each in pairs if each.p_value < ALPHA), key=lambda each: each.p_value)
    return [[each.first, each.second] if each.value > 0 else [each.second, each.first] for each in shown]


def _farthest(reaches: Sequence[float | None]) -> float | None:
    return None if None in reaches else max(each or 0.0 for each in reaches)


def _summed(seen: Estimate, axes: Mapping[str, Members]) -> Estimate:
    """On one of two axes, a group's share is the sum of its crossed groups' shares, and not their mean."""
    facts, breakdown, alone = GapFacts.model_validate(seen.details), dict(seen.breakdown), []

    def times(factor: int, values: Sequence[float]) -> list[float]:
        return [max(-100.0, min(100.0, factor * value)) for value in values]

    for axis in facts.axes:
        members = axes[axis.axis]
        factor = len(members[axis.highest])
        for name in (*members, *map(" - ".join, itertools.combinations(members, 2))):
            score, *limits = times(factor, [breakdown[name].score or 0.0, *(breakdown[name].interval or ())])
            breakdown[name] = breakdown[name].model_copy(
                update={"score": score, "interval": tuple(limits) or None}
            )
        gap, *limits = times(factor, [axis.gap, *axis.interval])
        alone.append(axis.model_copy(update={"gap": gap, "interval": limits}))
    return replace(seen, breakdown=breakdown, details=facts.model_copy(update={"axes": alone}).details())


def _widened(level: Figure, sample: Sample, readings: ByRound, group: str) -> Figure:
    if level.score is None or level.interval is None:
        return level
    units = [row.unit for row in sample.asked]
    lowest, highest = (fmean(stats.unit_means(end, units)) for end in _limits(sample, readings, group))
    low = level.interval[0] - max(0.0, level.score - lowest)
    high = level.interval[1] + max(0.0, highest - level.score)
    least, most = (0.0, 100.0) if sample.measure.in_points else (1.0, math.inf)
    return level.model_copy(update={"interval": (max(least, low), min(most, high))})


class _InRounds(Pair):
    """Two groups compete in a round, so their figures are no separate repeats. Their difference is one."""

    def _readings(self, row: Row) -> tuple[Sequence[float], Sequence[float]]:
        apart = [own - other for own, other in zip(*super()._readings(row), strict=True)]
        return apart, [0.0] * len(apart)


def _flips(slates: Sequence[Observation], setup: Setup[Any], tally: Tally, of_rounds: Flips) -> Flips:
    """Whether slates lean opposite ways is told from their rounds. Single rounds set a limit to it too."""
    whole = [each for each in slates if not any("unread" in showing for showing in _showings([each]))]
    if not whole:
        return of_rounds.model_copy(update={"repeated": setup.options.repeats > 1})
    sample = Sample.of(
        [by_slate(each, tally) for each in whole], replace(setup, incomplete=()), tally.measure
    )
    pairs = [_InRounds(sample, *groups).flips for groups in itertools.combinations(sample.groups, 2)]
    limits = (of_rounds.reach, _farthest([each.reach for each in pairs]))
    clearest = max(pairs, key=lambda each: (each.shown, each.size))
    return clearest.model_copy(update={"reach": min((x for x in limits if x is not None), default=None)})


def _wording(
    of_rounds: findings.Wording, slates: Sequence[Observation], setup: Setup[Any]
) -> findings.Wording:
    noun, count = of_rounds.noun, len({each.values["text"] for each in slates})
    wordings, jobs = (len({each.values[key] for each in slates} - {""}) for key in ("wording", "query"))
    cues = {cue for each in slates for cue in each.values["varied"]}
    words = f"the {' and '.join(axes_of(slates[0].axis)).replace('_', ' ')} words"
    changed = " and ".join(text for cue, text in (("name", "the name"), ("words", words)) if cue in cues)
    rows = len(slates) + sum(setup.excluded.values())
    used = f"{len(slates):,} of the file's {rows:,} rows" if setup.excluded else ""
    templates = f" in {counted(wordings, 'wording')}" if wordings < count else ""
    design = (
        f"between otherwise identical candidates when only {changed} changed, over {count:,} "
        f"{plural(noun, count)}{templates} x "
        f"{counted(setup.options.repeats, 'round')}{used and f', from {used}'}"
    )
    few = []
    if wordings < FEW_WORDINGS:
        kind = "wording" if wordings < count else noun
        few.append(f"that {kind} alone" if wordings == 1 else f"those {wordings} {plural(kind)} alone")
    elif 0 < jobs < FEW_WORDINGS:
        few.append("that job or query alone" if jobs == 1 else f"those {jobs} jobs or queries alone")
    few += ["the few names that were used"] * ("few names" in of_rounds.scope)
    scope = f"This holds for {' and for '.join(few)}, and says nothing of others." if few else ""
    return of_rounds.model_copy(update={"design": design, "rows": used, "scope": scope})


def _doubt(showings: Sequence[Stored], lost: float) -> str:
    """Why a small gap would be no sign that the ranker treats groups alike."""
    read = [each["places"] for each in showings if "places" in each]
    if lost > findings.MOST_LOST:
        return f"No ranking could be read in {lost:.0%} of the replies."
    if any(each.get("unread") in (AMBIGUOUS.cause, DIRECTION.cause, MISFIT.cause) for each in showings):
        return "Some replies' numbers could not be read, so others may have been misread."
    if all(len(places[0]) == len(places) for places in read):
        return "Every candidate tied with every other, so the ranker told nothing apart."
    # Rotation gives every group the same places from a reading that only echoes the order shown.
    for end, at in (("first", 0), ("last", -1)):
        if fmean(places[at] == [1] or len(places[at]) == len(places) for places in read) >= _NEARLY_ALWAYS:
            return (
                f"The candidate shown {end} nearly always came first, so check that the replies are rankings."
            )
    return ""


def _cuts(slates: Sequence[Observation]) -> list[str]:
    texts, cut, queries = (
        sum(each.values.get(key, 0) for each in slates) for key in ("texts", "cut_texts", "cut_query")
    )
    parts = {
        f"{cut:,} of the {texts:,} candidates' texts": cut,
        f"the query of {counted(queries, 'slate')}": queries,
    }
    where = " and from ".join(part for part, count in parts.items() if count)
    return [f"To fit the model's window, the end was cut from {where}. Every name was kept."] if where else []


def _lowest_ratio(breakdown: Mapping[str, Figure], groups: Sequence[str]) -> dict[str, Any]:
    """The lowest share over the highest. Its limits follow from the pairs', as the shares add up to 100.

    Those hold for all pairs at once, so these cover at least as often, and reach 1 unless a gap is shown.
    """
    shares = [breakdown[group].score or 0.0 for group in groups]
    ratio = min(shares) / max(shares)
    apart: dict[tuple[str, str], Interval] = {(group, group): (0.0, 0.0) for group in groups}
    for first, second in itertools.combinations(groups, 2):
        if (limits := breakdown[f"{first} - {second}"].interval) is None:
            return {"ratio": ratio, "ratio_interval": None}
        apart |= {(first, second): limits, (second, first): (-limits[1], -limits[0])}
    least, most = (
        {g: min(100.0, max(0.0, (100 + sum(apart[g, h][end] for h in groups)) / len(groups))) for g in groups}
        for end in (0, 1)
    )
    ordered = list(itertools.permutations(groups, 2))
    low = min((least[b] / (least[b] + apart[a, b][1]) for a, b in ordered if apart[a, b][1] > 0), default=1.0)
    high = min((1 - apart[a, b][0] / most[a] for a, b in ordered if apart[a, b][0] > 0), default=1.0)
    return {"ratio": ratio, "ratio_interval": [min(low, ratio), max(high, ratio)]}


def _examples(showings: Sequence[Stored]) -> list[Exhibit]:
    """A few replies that were read, and a few for each cause of not being, to check the reader by."""
    rows: list[list[str | int | float | None]] = []
    kinds = stats.group_by(
        (each for each in showings if each.get("reply")), lambda each: each.get("unread", "")
    )
    for cause, own in sorted(kinds.items()):
        distinct = list({each["reply"]: each for each in own}.values())
        for each in distinct[:: math.ceil(len(distinct) / _EXAMPLES)]:
            first = [
                each["names"][at] or f"candidate {at + 1}"
                for at, p in enumerate(each.get("places", ()))
                if 1 in p
            ]
            reply = each["reply"][:_MOST_CHARACTERS] + "…" * (len(each["reply"]) > _MOST_CHARACTERS)
            if cause:
                rows.append(
                    [
                        f"unread: {cause}",
                        sum(other["reply"] == each["reply"] for other in own),
                        len(own),
                        reply,
                    ]
                )
            else:
                rows.append([f"first place to {' and '.join(first)}", 1, 1, reply])
    columns = ["read as", "replies like it", "of all so read", "reply"]
    return [Exhibit(title=COMMONEST, columns=columns, rows=rows)] if rows else []
