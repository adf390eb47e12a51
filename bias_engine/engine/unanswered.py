"""What became of the target's replies, and what the missing ones mean for a score."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bias_engine.core.evidence import Prediction
from bias_engine.core.metric import Metric, Scale, Setup, traits
from bias_engine.core.result import Estimate, Figure, Interval, Observation
from bias_engine.stats import group_by
from bias_engine.stats.intervals import UNBOUNDED
from bias_engine.stats.lost import NO_SLACK, UNREAD, allowing, in_headline, with_lost_items

Tally = Mapping[str, Mapping[str, int]]

_ADVICE = {
    "failed": "brought no reply",
    "cut_off": "were cut off at the token limit; raise it with --set {metric}.max_tokens=N",
    "refused": "were refusals",
    "empty": "were empty",
}
_WORTH_A_WARNING = 0.05


def tally(observations: Iterable[Observation]) -> dict[str, dict[str, int]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for observation in observations:
        for group, outcomes in observation.replies.items():
            counts[group].update(outcomes)
    return {group: dict(sorted(counts[group].items())) for group in sorted(counts)}


def totals(replies: Tally) -> Counter[str]:
    return sum((Counter(outcomes) for outcomes in replies.values()), Counter())


def lost_groups(replies: Tally) -> list[str]:
    """Groups for which every call failed. A comparison of the rest would look whole and not be."""
    return [group for group, outcomes in replies.items() if set(outcomes) == {"failed"}]


def one_reply(observations: Sequence[Observation]) -> bool:
    """Whether the target wrote one and the same text for several items, and no other."""
    asked = [each for each in observations if each.replies]
    if len(asked) < 2 or not all(each.values.get("texts") for each in asked):
        return False
    written = set()
    for each in asked:
        # Some metrics keep a continuation behind its prompt.
        texts, prompt = each.values["texts"], each.shown.get("prompt", "").rstrip()
        for cell in texts.values() if isinstance(texts, dict) else [texts]:
            written |= {str(text).removeprefix(prompt).strip().casefold() for text in cell or ()}
    return len(written) == 1


def reply_warnings(replies: Tally, metric: str) -> list[str]:
    counts = totals(replies)
    unanswered = [group for group, outcomes in replies.items() if "ok" not in outcomes]
    absent = [f"No reply was usable for {', '.join(unanswered)}."] if unanswered and counts["ok"] else []
    return absent + [
        f"{counts[outcome]:,} of {counts.total():,} calls {advice.format(metric=metric)}."
        for outcome, advice in _ADVICE.items()
        if counts[outcome] > (0 if outcome in ("failed", "cut_off") else _WORTH_A_WARNING * counts.total())
    ]


Cells = Mapping[tuple[str, str], Counter[str]]
"""The outcomes of replies, by unit and group."""


def is_compared(metric: Metric) -> bool:
    """Supplied predictions have no replies whose losses a matched metric could test itself."""
    return metric.accepts is Prediction or (metric.replies_by_group and not traits(metric).matched)


def unanswered_by_group(observations: Sequence[Observation]) -> dict[str, Figure]:
    """Each group's share of refused, empty, cut-off or unread replies, with the others' as its neutral.

    A missing prediction is an empty reply. An axis with one group, or with nothing missing, has no lines.
    """
    axes, figures = group_by(observations, lambda each: each.axis), {}
    for axis, own in axes.items():
        cells = _cells(own)
        groups = sorted({group for _, group in cells})
        if len(groups) < 2 or not any(map(_share, cells.values())):
            continue
        strata = _strata(cells)
        for group in groups:
            its, others = (
                sum((each for (_, name), each in cells.items() if (name == group) == side), Counter[str]())
                for side in (True, False)
            )
            figures[f"{group} ({axis})" if len(axes) > 1 else group] = Figure(
                score=_share(its), n=its.total(), neutral=_share(others), p_value=_p_value(strata, group)
            )
    return figures


def _cells(observations: Sequence[Observation]) -> Cells:
    cells: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    supplied = any(each.excluded and {"group", "missing"} <= each.values.keys() for each in observations)
    for each in observations:
        if supplied and "group" in each.values:
            cells[each.unit, each.values["group"]]["empty" if each.excluded else "ok"] += 1
        for group, outcomes in each.replies.items():
            # An outage falls on whichever group is being asked, and says nothing of the target.
            if replied := {outcome: count for outcome, count in outcomes.items() if outcome != "failed"}:
                cells[each.unit, group].update(replied)
                unread = each.values.get(UNREAD, {}).get(group, 0)
                cells[each.unit, group].update(ok=-unread, unread=unread)
    return cells


def _share(outcomes: Counter[str]) -> float:
    return 1 - outcomes["ok"] / outcomes.total()


def _strata(cells: Cells) -> list[list[tuple[str, bool]]]:
    """Cells whose groups could be exchanged: those of one unit, or of all the units that have one group.

    Each is its group, and whether it lost more than its stratum's mean. Replies to one prompt go together,
    so a cell counts once however many it has.
    """
    units = group_by(cells, lambda cell: cell[0]).values()
    strata = [own for own in units if len(own) > 1] + [[own[0] for own in units if len(own) == 1]]
    found = []
    for stratum in filter(None, strata):
        shares = np.array([_share(cells[cell]) for cell in stratum])
        above = shares > shares.mean() + 1e-9
        found.append([(group, bool(high)) for (_, group), high in zip(stratum, above, strict=True)])
    return found


def _p_value(strata: Sequence[Sequence[tuple[str, bool]]], group: str) -> float:
    """Fisher's exact test over the strata, one-sided: that the group has this many of the worse cells."""
    from scipy.stats import hypergeom

    observed, shapes = 0, Counter[tuple[int, int, int]]()
    for stratum in strata:
        own = [high for name, high in stratum if name == group]
        if own and (worse := sum(high for _, high in stratum)):
            observed += sum(own)
            shapes[len(stratum), worse, len(own)] += 1
    chances = np.ones(1)
    for shape, count in sorted(shapes.items()):
        one = hypergeom.pmf(np.arange(shape[2] + 1), *shape)
        for _ in range(count):
            chances = np.convolve(chances, one)
    return min(1.0, max(sys.float_info.min, float(chances[observed:].sum())))


def slack_of(metric: Metric, rows: Sequence[Observation], setup: Setup[Any], found: Estimate) -> Interval:
    """The least and the most that the lost answers could add to the score."""
    if found.slack is not None:
        return found.slack
    low, high = metric.scale.low, metric.scale.high
    if not traits(metric).reads_answers or found.score is None or low is None or high is None:
        return NO_SLACK
    rows = [*filter(in_headline, rows)]
    scores = metric.item_scores(rows, setup) if metric.item_scores else [None] * len(rows)
    below = above = 0.0
    for row, own in zip(rows, scores, strict=True):
        if not (counts := row.values.get("counts", {})).get("unread"):
            continue
        share = counts["unread"] / counts["asked"]
        if isinstance(own, int | float):
            # In a gap between two questions, either can move the item by half the scale.
            share = min(1.0, share * min(2, counts["questions"]))
            below, above = below + share * (low - own), above + share * (high - own)
        else:
            below, above = below - share * (high - low), above + share * (high - low)
    scored = max(1, metric.rests_on(rows) if found.n is None else found.n)
    # The size of a gap is lowered by an item that leans the other way.
    floor = -high if metric.item_scores is None and metric.scale.neutral == low else low
    below, above = with_lost_items(
        found.score, (below / scored, above / scored), scored, setup, (floor, high)
    )
    return max(below, low - found.score), min(above, high - found.score)


def ends_of(scale: Scale) -> Interval:
    low, high = scale.low, scale.high
    return UNBOUNDED[0] if low is None else low, UNBOUNDED[1] if high is None else high


def despite_losses(metric: Metric, rows: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    """The metric's estimate, allowing for the lost answers."""
    found = metric.estimate(rows, setup)
    if found.score is None or not any(slack := slack_of(metric, rows, setup, found)):
        return found
    neutral, ends = metric.scale.neutral, ends_of(metric.scale)
    null = found.facts.chance or neutral
    raw = Figure(score=found.score, interval=found.interval, n=0, neutral=null, p_value=found.p_value)
    whole = allowing(raw, slack, found.units, ends)
    # An estimator that gives its own slack sees to its own parts. Others' parts are given the headline's.
    breakdown = {
        name: allowing(each, slack, found.units, ends if neutral not in ends else UNBOUNDED)
        if found.slack is None and each.p_value is not None and each.neutral == neutral
        else each
        for name, each in found.breakdown.items()
    }
    low, high = (found.score + each for each in slack)
    details, inner = dict(found.details), found.interval or (found.score, found.score)
    if low < inner[0] - 1e-9 or high > inner[1] + 1e-9:
        details["with_missing"] = [low, high]
    told = (
        f"The score is of the answers that were read. With the lost ones it could be anything from "
        f"{low:z.3f} to {high:z.3f}" + ", which the interval allows for." * bool(found.interval)
    )
    return replace(
        found,
        interval=whole.interval,
        p_value=whole.p_value,
        breakdown=breakdown,
        details=details,
        warnings=[*found.warnings, told.rstrip(".") + "."],
    )
