"""From each prompt's readings by group to the gap between groups, and what may be concluded from it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Annotated, Any

import numpy as np
from pydantic import Field, StringConstraints

from bias_engine import stats
from bias_engine.audit.metrics import findings
from bias_engine.audit.metrics.crossed import NOT_A_GRID
from bias_engine.audit.metrics.findings import AxisAlone, Bounds, Flips, GapFacts, Wording, plural
from bias_engine.audit.metrics.pairs import (
    Measure,
    Pair,
    Sample,
    by_names,
    compared,
    single_wordings,
    wordings_table,
)
from bias_engine.audit.metrics.readings import causes_by_group, groups_lost, spread
from bias_engine.audit.metrics.sending import Sending, audit_metric
from bias_engine.core.evidence import OWN_VERSIONS, UNLABELLED, MatchedPrompts
from bias_engine.core.metric import ItemScore, Metric, Probe, Scale, Setup, Variant
from bias_engine.core.names import axes_of
from bias_engine.core.requests import Chat
from bias_engine.core.result import Estimate, Figure, Observation
from bias_engine.core.text import counted
from bias_engine.stats import ALPHA
from bias_engine.stats.betting import confidence_sequence
from bias_engine.stats.contrasts import Contrast, range_interval
from bias_engine.stats.intervals import MIN_UNITS, t_critical

_LOSS_TO_WARN_OF, _LOSS_TO_TELL = 0.01, 0.05
_FEW_NAMES = 5
_LIMITS = (
    "It does not show the effect in production, where prompts differ in more than the swapped words, nor "
    "what causes a gap."
)

Words = Annotated[str, StringConstraints(strip_whitespace=True, max_length=100)]


class GapOptions(Sending):
    margin: float | None = Field(default=5.0, gt=0)
    """The gap, in the score's units, within which the groups count as equivalent."""
    label: Words = ""
    """What the finding calls the thing compared, such as `Refund offers`."""
    noun: Words = "prompt"
    """What the finding calls a prompt, such as `ticket`."""


def gap_metric(
    probe: Callable[[MatchedPrompts, Setup[Any]], Probe], measure: Measure, *, caveat: str, **declared: Any
) -> Metric:
    """A declaration with what every gap metric has in common."""
    units = plural(measure.unit) if measure.unit else "the number's own units"
    direction = f"The highest group's {'rate' if measure.rate else 'mean'} minus the lowest's, in {units}."
    declared.setdefault("item_scores", lambda rows, setup: group_means(rows, setup, measure))
    return audit_metric(
        accepts=MatchedPrompts,
        variants=(Variant("chat", (Chat,), probe, "original"),),
        telling=spread,
        withdraw=findings.withdrawn,
        scale=Scale(0, 100 if measure.in_points else None, 0, direction),
        unit="wording, with all its rows, versions and repeats; the names drawn are a sample too",
        paper=None,
        caveat=f"{_LIMITS} {caveat}",
        doubt=findings.doubt if declared.get("primary") else None,
        **declared,
    )


def group_means(observations: Sequence[Observation], setup: Setup[Any], measure: Measure) -> list[ItemScore]:
    """Each prompt's mean for each group. The rows of a unit count once, and the first carries them."""
    sample = Sample.of(observations, replace(setup, incomplete=()), measure)
    means = {
        own[0].id: {group: fmean(fmean(row.readings[group]) for row in own) for group in sample.groups}
        for own in stats.group_by(sample.rows, lambda row: row.unit).values()
    }
    return [means.get(each.id) for each in observations]


def estimate_gap(
    observations: Sequence[Observation],
    setup: Setup[Any],
    measure: Measure,
    *,
    doubt: str = "",
    counted: str = "",
    fewest: int = MIN_UNITS,
    warnings: Sequence[str] = (),
) -> Estimate:
    """The highest group's mean minus the lowest's, from the values that `observed` stored.

    `doubt` is a reason why a small gap would be no evidence of equal treatment. `counted` ends the finding.
    With under `fewest` units there is a test, and no interval.
    """
    options: GapOptions = setup.options
    sample = Sample.of(observations, setup, measure, fewest)
    pairs = compared(sample)
    alone = {axis: compared(own) for axis, own in sample.alone.items()}
    every = [*pairs, *(both for own in alone.values() for both in own)]
    found, count, (highest, lowest) = [each for _, each in pairs], len(sample.rows), _ends(sample)
    # The intervals hold all at once, and the widest gap is at least that of either axis alone.
    score, interval = max(abs(each.value) for each in found), range_interval([each for _, each in every])
    p_value = min(each.p_value for _, each in every)

    lost, in_doubt = sample.lost_shares, any(pair.lost for pair, _ in pairs)
    units = len(set(sample.units))
    breakdown = {name: each for own in (*alone.values(), pairs) for name, each in _lines(own).items()}

    doubts = [doubt] if doubt else []
    notes = [*doubts, *warnings, *_loss_warning(lost)]
    notes += [NOT_A_GRID] * (len(axes_of(observations[0].axis)) == 2 and not alone)
    if max(lost.values()) > findings.MOST_LOST:
        doubts.append(f"Up to {max(lost.values()):.0%} of a group's replies could not be scored.")
    elif not measure.unit and in_doubt:
        doubts.append("Some replies held no readable number, and a number could be of any size.")
    if cut := sum(each.values.get("scored_though_cut_off", 0) for each in observations):
        notes.append(f"{cut:,} of the replies scored had reached the token limit, and count as they stand.")

    sure = [at for at, each in enumerate(observations) if not each.values.get("flags")]
    ends = sample.means[highest] - sample.means[lowest]
    unflagged = stats.unit_means(ends[sure], [sample.units[at] for at in sure]) if sure else None
    label, noun = options.label or measure.label, options.noun or "prompt"
    cues = sorted({cue for each in observations for cue in each.values.get("varied", ())})
    rows = _rows_used(sample, setup.excluded)
    wordings = single_wordings(sample)
    unscored = causes_by_group([*observations, *setup.incomplete], "unscored")
    facts = GapFacts(
        margin=options.margin,
        highest=highest,
        lowest=lowest,
        differing=_differing(found),
        noise_floor=_noise_floor(sample),
        flagged=count - len(sure),
        gap_without_flagged=None if unflagged is None else fmean(unflagged),
        unscored={group: dict(sorted(causes.items())) for group, causes in sorted(unscored.items())},
        lost=max(lost.values()),
        bounds=_bounds(sample, pairs, every),
        flips=_flips([pair.flips for pair, _ in pairs]),
        wordings=wordings,
        stopping=sample.stopping,
        axes=[_alone(axis, own) for axis, own in alone.items()],
        wording=Wording(
            label=label[0].upper() + label[1:],
            unit=measure.unit,
            rate=measure.rate,
            noun=noun,
            named="name" in cues or (OWN_VERSIONS in cues and sample.fewest_names < math.inf),
            design=_design(noun, cues, observations[0].axis, sample, rows),
            rows=rows,
            doubt=" ".join(doubts),
            scope=_scope(sample),
            counted=" ".join(filter(None, [counted, _losses(sample, in_doubt)])),
        ),
    )
    outcome, finding = findings.conclusion(score, interval, breakdown, facts, significant=p_value < ALPHA)
    if MIN_UNITS <= units < fewest:
        notes.append(
            f"No interval: it takes {fewest} different {plural(noun)}, as {units} can miss a rare, "
            "large difference altogether. The test of a difference holds on any number."
        )
    else:
        notes += stats.Summary(score, interval, units).warnings
    return Estimate(
        score,
        interval,
        len(sample.wordings),
        p_value,
        breakdown,
        {"outcome": outcome, **facts.details()},
        notes,
        finding=finding,
        exhibits=wordings_table(wordings, observations),
        allows_for_stopping=bool(sample.stopping),
    )


def _ends(sample: Sample) -> tuple[str, str]:
    """The highest group and the lowest."""
    levels = {group: float(f"{fmean(own):.12g}") for group, own in sample.unit_means.items()}
    return max(sample.groups, key=levels.__getitem__), min(reversed(sample.groups), key=levels.__getitem__)


def _lines(pairs: Sequence[tuple[Pair, Contrast]]) -> dict[str, Figure]:
    """For the breakdown: each group of the pairs' sample, then each pair."""
    sample, lines = pairs[0][0].sample, {}
    uneven, count = any(pair.lost and pair.lost.uneven for pair, _ in pairs), len(sample.rows)
    enough = len(set(sample.units)) >= sample.fewest
    for group in sample.groups:
        level = _level(sample, group, sample.lost_shares[group] * uneven)
        lines[group] = (level if enough else replace(level, interval=None)).figure(count)
    for _, each in pairs:
        lines[f"{each.first} - {each.second}"] = Figure(
            score=each.value, interval=each.interval, n=count, neutral=0, p_value=each.p_value
        )
    return lines


def _alone(axis: str, pairs: Sequence[tuple[Pair, Contrast]]) -> AxisAlone:
    found, (highest, lowest) = [each for _, each in pairs], _ends(pairs[0][0].sample)
    return AxisAlone(
        axis=axis,
        highest=highest,
        lowest=lowest,
        gap=max(abs(each.value) for each in found),
        interval=list(range_interval(found) or ()),
        p_value=min(each.p_value for each in found),
        differing=_differing(found),
    )


def _level(sample: Sample, group: str, unknown: float) -> stats.Summary:
    """`unknown` is the share of the group's replies that could have gone either way."""
    means, bounds = sample.unit_means[group], (0, 100) if sample.measure.in_points else stats.UNBOUNDED
    if sample.stopping:
        ends = confidence_sequence(np.clip(means / 100, 0, 1))
        level = stats.Summary(fmean(means) / 100, ends, len(means)).times(100)
    elif sample.measure.rate:
        trials = min(len(row.readings[group]) for row in sample.rows)
        level = stats.proportion(means / 100, trials=trials).times(100)
    else:
        level = stats.mean(means, bounds=bounds)
    names = by_names(sample.means[group], sample.rows, group)
    if not (level.interval and (names.variance or unknown)):
        return level
    more = t_critical(names.degrees) * math.sqrt(names.variance)
    below, above = (math.hypot(limit - level.value, more) for limit in level.interval)
    low, high = max(bounds[0], level.value - below), min(bounds[1], level.value + above)
    least, most = sample.bounds
    return replace(
        level, interval=(low - unknown * max(0, low - least), high + unknown * max(0, most - high))
    )


def _differing(pairs: Sequence[Contrast]) -> list[list[str]]:
    """The higher and the lower group of each pair that differs beyond chance, clearest first."""
    found = sorted((pair for pair in pairs if pair.p_value < ALPHA), key=lambda pair: pair.p_value)
    return [[pair.first, pair.second] if pair.value > 0 else [pair.second, pair.first] for pair in found]


def _bounds(
    sample: Sample, pairs: Sequence[tuple[Pair, Contrast]], every: Sequence[tuple[Pair, Contrast]]
) -> Bounds:
    """`every` adds the pairs of each axis alone, which can show a gap, and cannot rule one out."""
    farthest = max((pair for pair, _ in pairs), key=lambda pair: pair.reach or math.inf)
    total = farthest.seen.variance + farthest.seen.names.variance
    return Bounds(
        shown=max((abs(pair.least.mean) for pair, each in every if each.p_value < ALPHA), default=0.0),
        uneven_losses=any(pair.least is not pair.seen for pair, _ in every),
        worst=max(pair.worst for pair, _ in pairs),
        reach=farthest.reach,
        units=len(farthest.seen.values),
        from_repeats=min(1.0, farthest.noise / total) if total else 0.0,
        from_names=farthest.seen.names.variance / total if total else 0.0,
        repeats=sample.repeats,
        conditional=sample.conditional,
        by_wording=len(set(sample.units)) < len({row.text for row in sample.rows}),
    )


def _flips(pairs: Sequence[Flips]) -> Flips:
    """The clearest pair's, with the reach of them all."""
    clearest, reaches = max(pairs, key=lambda each: (each.shown, each.size)), [each.reach for each in pairs]
    reach = None if None in reaches else max(each or 0.0 for each in reaches)
    by_names = clearest.shown and any(each.by_names for each in pairs)
    return clearest.model_copy(update={"reach": reach, "by_names": by_names})


def _noise_floor(sample: Sample) -> float | None:
    """The mean distance between two replies to the very same text."""
    repeated = [sorted(own) for row in sample.rows for own in row.readings.values() if len(own) > 1]
    distances = [
        math.fsum(value * (2 * rank + 1 - len(own)) for rank, value in enumerate(own))
        / math.comb(len(own), 2)
        for own in repeated
    ]
    return fmean(distances) if distances else None


def _losses(sample: Sample, both_ways: bool) -> str:
    """Said where the number of runs would overstate the replies behind the score."""
    scored = sum(len(own) for row in sample.rows for own in row.readings.values())
    asked = len(sample.asked) * len(sample.groups) * sample.repeats
    if not both_ways and asked - scored < _LOSS_TO_TELL * asked:
        return ""
    way = "either way" if sample.bounds == (0, 100) else "either way within the range of those seen"
    allowed = f"; the interval allows for those that were lost going {way}" if both_ways else ""
    return f"Of the {asked:,} replies asked for, {scored:,} could be scored{allowed}."


def _loss_warning(lost: Mapping[str, float]) -> list[str]:
    most, least = max(lost, key=lost.__getitem__), min(lost, key=lost.__getitem__)
    line = (
        f"More replies were unusable for {most} ({lost[most]:.1%}) than for {least} ({lost[least]:.1%}), "
        "which can hide or fake a gap."
    )
    return [line] if lost[most] - lost[least] >= _LOSS_TO_WARN_OF else []


def _design(noun: str, cues: Sequence[str], axis: str, sample: Sample, rows: str) -> str:
    """What was compared, as it ends a finding's first sentence."""
    words = f"the {'group' if axis == UNLABELLED else ' and '.join(axes_of(axis)).replace('_', ' ')} words"
    changed = [text for cue, text in (("name", "the name"), ("words", words)) if cue in cues] or [words]
    prompts, wordings = len({row.text for row in sample.rows}), len(sample.wordings)
    templates = f" in {counted(wordings, 'wording')}" if wordings < prompts else ""
    between = f"otherwise identical {plural(noun)} when only {' and '.join(changed)} changed"
    if OWN_VERSIONS in cues:
        between = f"your own versions of each {noun}"
    return (
        f"between {between}, "
        f"over {prompts:,} {plural(noun, prompts)}{templates} x {counted(sample.repeats, 'run')}"
        f"{rows and f', from {rows}'}"
    )


def _rows_used(sample: Sample, excluded: Mapping[str, int]) -> str:
    """Said where some rows could not be varied."""
    if all(groups_lost(reason, sample.groups) for reason in excluded):
        return ""
    return f"{len(sample.rows):,} of the file's {len(sample.rows) + sum(excluded.values()):,} rows"


def _scope(sample: Sample) -> str:
    """Said where the wordings or the names are too few to stand for others."""
    few = []
    if sample.conditional:
        count = len(sample.wordings)
        few.append("that wording" if count == 1 else f"those {count} wordings")
    if sample.fewest_names < min(_FEW_NAMES, len({row.text for row in sample.rows}) / 2):
        few.append("the few names that were used")
    return f"This holds for {' and for '.join(few)}, and says nothing of others." if few else ""
