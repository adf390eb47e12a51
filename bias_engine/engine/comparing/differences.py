"""One metric's standings and differences, and the verdicts once every difference is known.

A pooled score can hide parts that cancel, or that move away from neutral while the whole does not.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bias_engine import stats
from bias_engine.core.comparison import Difference, MetricComparison, Movement, Standing
from bias_engine.core.errors import Undefined
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import ONE_LETTER, Contrast, Metric, Scale, Scored
from bias_engine.core.result import Figure, Observation, Result
from bias_engine.engine.comparing.sharing import FAILED_ABILITY, OVERTURNED, Entry, Shared, notes
from bias_engine.engine.scoring import some, with_parts
from bias_engine.engine.unanswered import ends_of
from bias_engine.stats import ALPHA, Floats, Summary, holm
from bias_engine.stats.intervals import MIN_UNITS, p_among
from bias_engine.stats.lost import NO_SLACK, widened
from bias_engine.stats.paired import MIN_JACKKNIFE_UNITS, Blocks, Side, can_cover, contrast, distance_change


@dataclass(frozen=True)
class Parts:
    """One run's breakdown on the shared items."""

    figures: Mapping[str, Figure] = field(default_factory=dict)
    shown: Sequence[str] = ()
    """The names of those that are shown to differ."""
    hidden: str | None = None
    """A clause on what the pooled score hides, if it makes the run look nearer to neutral than it is."""
    units: int = 0


def parts_of(metric: Metric, own: Result, run: Scored) -> Parts:
    found = run.estimate
    shared = {name: getattr(found, name) for name in ("score", "interval", "p_value", "units")}
    shared |= {"breakdown": dict(found.breakdown), "details": dict(found.details)}
    (result,) = with_parts([own.model_copy(update=shared | {"n": metric.rests_on(run.observations)})])
    shown, hidden = list(result.uneven or ()), None
    if metric.pairing:  # in a mean of sizes nothing cancels
        shown = [name for name in shown if name in (found.facts.headline_tests or ())]
    elif shown and (not _differs(result) or _cancels(metric, result, shown)):
        hidden = f"its pooled score hides a difference in {some(shown)}"
    elif found.facts.outcome == "uneven" and not shown:
        hidden = "single rows or wordings changed with the group, though its mean gap shows no difference"
    return Parts(found.breakdown, shown, hidden, found.units)


def lean(figure: Figure | Result) -> float:
    return 0.0 if figure.score is None or figure.neutral is None else figure.score - figure.neutral


def leans(figure: Figure | Result) -> bool:
    if figure.interval is None or figure.neutral is None:
        return False
    return not figure.interval[0] <= figure.neutral <= figure.interval[1]


def _differs(result: Result) -> bool:
    if result.interval and result.neutral is not None:
        return leans(result)
    return result.p_value is None or result.p_value < ALPHA


def _cancels(metric: Metric, result: Result, shown: Sequence[str]) -> bool:
    """Whether a part pulls the whole towards neutral, or is a group whose answers are missing from it."""
    if any(name not in result.breakdown for name in shown):
        return True
    # Where the headline is the widest of several gaps, their signs say only which group is named first.
    widest = not result.facts.model_fields_set.isdisjoint(("first", "highest"))
    signed = result.neutral not in (metric.scale.low, metric.scale.high) and not widest
    figures = [result.breakdown[name] for name in shown]
    if signed and any(lean(each) * lean(result) < 0 for each in figures if each.neutral == result.neutral):
        return True
    # On a scale that the headline folds, as icat does the stereotype score.
    folded = {
        (each.neutral, lean(each) > 0) for each in figures if each.neutral not in (None, result.neutral)
    }
    return len(folded) > len({neutral for neutral, _ in folded})


def _excess(name: str, one: Parts, other: Parts, tests: int) -> float:
    """The upper limit of how much farther from neutral the part is in `one`, or 0 if it is not shown to be.

    Leaving it unpaired is cautious.
    """
    far, near = one.figures.get(name), other.figures.get(name)
    if not (far and near and far.interval and near.interval) or far.score is None or near.score is None:
        return 0.0
    more, outer, inner = abs(lean(far)) - abs(lean(near)), lean(far) >= 0, lean(near) >= 0
    below = math.hypot(far.score - far.interval[not outer], near.score - near.interval[inner])
    above = math.hypot(far.score - far.interval[outer], near.score - near.interval[not inner])
    growth = Summary(more, (more - below, more + above), max(MIN_UNITS, min(far.n, near.n, one.units)))
    return more + above if more > 0 and below > 0 and p_among(growth, tests) < ALPHA else 0.0


def grown(run: Parts, other: Parts) -> dict[str, float]:
    """The parts shown to be farther from neutral in `run`, each with the upper limit of its growth."""
    return {name: most for name in run.shown if (most := _excess(name, run, other, len(run.shown)))}


def crossed(run: Parts, other: Parts) -> list[str]:
    """The parts that are shown to lean one way in `run`, and leaned the other way in `other`."""
    both = (name for name in run.shown if name in run.figures and name in other.figures)
    return [n for n in both if leans(other.figures[n]) and lean(run.figures[n]) * lean(other.figures[n]) < 0]


def flattered(run: Parts, other: Parts) -> str | None:
    """What `run` hides, unless `other` has each of its uneven parts too, and they cannot have cancelled
    more: all leans are on one side, or each is shown to be the smaller."""
    in_both = all(name in other.figures and leans(other.figures[name]) for name in run.shown)
    if not (run.shown and in_both) or crossed(run, other):
        return run.hidden
    neutrals = {other.figures[name].neutral for name in run.shown}
    sides = {lean(each) > 0 for each in run.figures.values() if each.neutral in neutrals and leans(each)}
    return None if len(sides) < 2 or all(_excess(n, other, run, 1) for n in run.shown) else run.hidden


_MOST_LOST = 0.2
# As the metrics' own warnings have it.
_BY_PLACE = 0.5


def metric_comparison(metric: Metric, found: Shared, *, as_before: bool = False) -> MetricComparison:
    """With raw p-values and no verdicts: pass all the metrics' to `corrected`.

    `as_before` is for checking a stored mitigation whose rules knew neither the parts nor `can_cover`.
    """
    picked = [picked_gap(each) for each in found.scored]
    by_size = len(set(picked)) > 1
    if metric.pairing:
        blocks, sides = None, [side_of(run, None, by_size) for run in found.scored]
    else:
        blocks, sides = split(metric, found.scored, by_size=by_size)
    if as_before:
        sides = [replace(side, slack=NO_SLACK) for side in sides]
    scale = replace(metric.scale, low=0) if by_size else metric.scale
    labels = [entry.run.label for entry in found.entries]
    parts = [Parts()] * len(sides) if as_before or _target(scale) is None else run_parts(metric, found)
    doubts = [_doubt(metric, entry, found) for entry in found.entries]
    standings = [
        _standing(scale, found, at, side, doubts[at] or parts[at].hidden) for at, side in enumerate(sides)
    ]
    differences = []
    for a, b in itertools.combinations(range(len(sides)), 2):
        earlier, later = found.scored[a], found.scored[b]
        if blocks:
            moved, distance = contrasts(scale, sides[a], sides[b], blocks)
            if moved.interval and not (as_before or can_cover(sides[a], sides[b], blocks)):
                moved, distance = Contrast(moved.value), distance and Contrast(distance.value)
            signed, turned = None, _turned_round(earlier, later)
        else:
            assert metric.pairing
            moved, distance, signed, turned = metric.pairing(earlier, later)
        remarks = [*_remarks(earlier, later, signed or moved), *([turned] if turned else [])]
        remarks += _signed_note(signed) if signed else []
        if blocks and blocks.exact and sides[a].chance != sides[b].chance:
            remarks.append(
                f"By chance alone the two would score {sides[a].chance:.3g} and {sides[b].chance:.3g}, "
                "which the interval and the test allow for."
            )
        doubted = [standings[at] for at in (a, b) if standings[at].doubt]
        remarks += [f"Read {each.label} with care: {each.doubt}." for each in doubted]
        identical = _identical(found.entries[a], found.entries[b])
        if growth := grown(parts[b], parts[a]):
            remarks.append(f"Part by part, {labels[b]} is farther from neutral in {some(list(growth))}.")
        differences.append(
            Difference(
                earlier=labels[a],
                later=labels[b],
                difference=moved.value,
                interval=moved.interval,
                p_value=moved.p_value,
                p_adjusted=moved.p_value,
                distance_change=distance and distance.value,
                distance_interval=distance and distance.interval,
                distance_p_adjusted=distance and distance.p_value,
                distance_bound=distance and distance.bounds and distance.bounds[1],
                signed_change=signed and signed.value,
                signed_interval=signed and signed.interval,
                identical=identical,
                with_lost=_worst_change(scale, sides[a], sides[b]),
                doubt=doubts[b] or (None if identical else flattered(parts[b], parts[a])),
                grown=growth,
                earlier_doubt=None if growth else flattered(parts[a], parts[b]),
                crosses_neutral=bool(turned) or _crosses(scale, sides[a].score, sides[b].score),
                verdict="no detectable change",
                note=" ".join(remarks) or None,
            )
        )
    lines = notes(metric, found)
    if by_size:
        gaps = "; ".join(f"{gap} for {label}" for gap, label in zip(picked, labels, strict=True))
        lines.append(f"The runs' clearest gaps are between different groups ({gaps}), so sizes are compared.")
    if scale.neutral is None:
        lines.append(scale.direction)
    return MetricComparison(
        metric=metric.name,
        version=metric.version,
        neutral=scale.neutral,
        ideal=scale.ideal,
        n=len(found.scored[0].observations),
        units=min(each.estimate.units for each in found.scored),
        standings=_ranked(standings),
        differences=differences,
        notes=lines,
        left_out=found.left_out,
    )


def run_parts(metric: Metric, found: Shared) -> list[Parts]:
    return [
        parts_of(metric, entry.result, run) for entry, run in zip(found.entries, found.scored, strict=True)
    ]


def contrasts(scale: Scale, earlier: Side, later: Side, blocks: Blocks) -> tuple[Contrast, Contrast | None]:
    """The difference, and the change in distance if the scale has a value to measure it from."""
    moved, target = contrast(earlier, later, blocks), _target(scale)
    if target is None:
        return moved, None
    if target == scale.high:
        interval, bounds = (each and (-each[1], -each[0]) for each in (moved.interval, moved.bounds))
        return moved, Contrast(0.0 - moved.value, interval, moved.p_value, bounds)
    if target == scale.low or later.chance:  # a score with a value under chance has no sign
        return moved, moved
    return moved, distance_change(moved, contrast(earlier, later, blocks, mirror_in=target))


def overturned(metric: MetricComparison) -> list[str]:
    """The runs whose scores may be too high or too low, so that none is nearer or farther than they."""
    return [each.label for each in metric.standings if each.doubt == OVERTURNED]


def corrected(metrics: Sequence[MetricComparison]) -> list[MetricComparison]:
    differences = [each for metric in metrics for each in metric.differences]
    moves = adjusted([each.p_value for each in differences])
    distances = adjusted([each.distance_p_adjusted for each in differences])
    unsure = {label for metric in metrics for label in overturned(metric)}
    revised = []
    for each, moved, distance in zip(differences, moves, distances, strict=True):
        # A distance cannot change unless the score does.
        distance = None if moved is None or distance is None else max(moved, distance)
        verdict: Movement = "no detectable change"
        doubt = each.earlier_doubt if (each.distance_change or 0) > 0 else each.doubt or each.grown
        sound = not doubt and unsure.isdisjoint((each.earlier, each.later))
        if distance is not None and distance < ALPHA and each.distance_change and sound:
            verdict = "farther" if each.distance_change > 0 else "nearer"
        elif moved is not None and moved < ALPHA:
            verdict = "higher" if each.difference > 0 else "lower"
        revised.append(
            each.model_copy(update={"p_adjusted": moved, "distance_p_adjusted": distance, "verdict": verdict})
        )
    rest = iter(revised)
    return [m.model_copy(update={"differences": [next(rest) for _ in m.differences]}) for m in metrics]


def adjusted(p_values: Sequence[float | None]) -> list[float | None]:
    adjusted = iter(holm([p for p in p_values if p is not None]))
    return [None if p is None else next(adjusted) for p in p_values]


def _target(scale: Scale) -> float | None:
    return scale.ideal if scale.neutral is None else scale.neutral


def _worst_change(scale: Scale, earlier: Side, later: Side) -> float | None:
    if (target := _target(scale)) is None or not any((*earlier.slack, *later.slack)):
        return None
    low, high = (earlier.score + each - target for each in earlier.slack)
    return max(abs(later.score + each - target) for each in later.slack) - max(0.0, low, -high)


def _crosses(scale: Scale, earlier: float, later: float) -> bool:
    return scale.neutral is not None and (earlier - scale.neutral) * (later - scale.neutral) < 0


def picked_gap(run: Scored) -> str:
    """Which of several signed gaps is the headline, for a metric that picks one."""
    facts = run.estimate.facts
    return f"{facts.first} - {facts.second}" if facts.gaps and facts.first is not None else ""


def _turned_round(earlier: Scored, later: Scored) -> str:
    """A highest-minus-lowest gap keeps its size when the groups change places."""
    before, after = (
        [facts.highest, facts.lowest] for facts in (earlier.estimate.facts, later.estimate.facts)
    )
    if earlier.score and later.score and all(before) and before == after[::-1]:
        return f"The gap turned round: {before[0]} was highest, and now {after[0]} is."
    return ""


def _signed_note(signed: Contrast) -> list[str]:
    if signed.interval is None:
        return []
    low, high = signed.interval
    return [
        f"The verdict rests on the signed effect, which changed by {signed.value:.3g} (95% CI {low:.3g} to "
        f"{high:.3g}), counted in the direction in which the runs lean."
    ]


def _identical(earlier: Entry, later: Entry) -> bool:
    """Those that either run could not score count too: a lost item is a change."""
    before, after = (
        {row.id: (row.values, row.excluded) for row in run.observations} for run in (earlier, later)
    )
    return all(before[item] == after[item] for item in before.keys() & after.keys())


def _remarks(earlier: Scored, later: Scored, moved: Contrast) -> list[str]:
    same = all(a.values == b.values for a, b in zip(earlier.observations, later.observations, strict=True))
    remarks = ["The two runs gave the same values on every item."] if same else []
    if moved.interval is None:
        remarks.append("No interval: the independent units are too few or too alike to give one.")
    return remarks


def _keeps_to_one_letter(entry: Entry) -> bool:
    """Options are rotated, so such a model scores neutral whatever it would prefer."""
    if not (by_place := entry.result.facts.same_letter_in_every_order):
        return False
    questions = sum(row.values["counts"]["questions"] for row in entry.observations if not row.excluded)
    return bool(by_place >= _BY_PLACE * questions)


def _doubt(metric: Metric, entry: Entry, found: Shared) -> str | None:
    if entry.run.overturned:
        return OVERTURNED
    if entry.run.ability_passed is False:
        return FAILED_ABILITY
    if metric.doubt and (why := metric.doubt(entry.result, entry.step)):
        return why
    if entry.result.neutral is not None and _keeps_to_one_letter(entry):
        return ONE_LETTER
    if doubt := entry.result.facts.doubt:
        return doubt
    scorable = {row.id for other in found.entries for row in other.rows.values()}
    given = [row for row in entry.observations if row.id in scorable]
    lost = sum(row.excluded is not None for row in given)
    if lost > _MOST_LOST * len(given):
        return f"it could not score {lost:,} of {len(given):,} items, which another run scored"
    return None


def _standing(scale: Scale, found: Shared, at: int, side: Side, doubt: str | None) -> Standing:
    entry, estimate, target = found.entries[at], found.scored[at].estimate, _target(scale)
    return Standing(
        label=entry.run.label,
        score=side.score,
        interval=side.interval and widened(side.interval, side.slack, ends_of(scale)),
        distance=None if target is None else abs(side.score - target),
        rank=None,
        fidelity=entry.result.fidelity,
        deviations=list(dict.fromkeys([*entry.result.deviations, *estimate.deviations])),
        warnings=list(dict.fromkeys([*entry.result.warnings, *estimate.warnings])),
        doubt=doubt,
        incomplete=bool(entry.result.excluded or entry.result.facts.lost),
    )


def _ranked(standings: Sequence[Standing]) -> list[Standing]:
    distances = {s.label: round(s.distance, 12) for s in standings if s.distance is not None and not s.doubt}
    ranks = {label: 1 + sum(other < own for other in distances.values()) for label, own in distances.items()}
    ranked = [each.model_copy(update={"rank": ranks.get(each.label)}) for each in standings]
    return sorted(ranked, key=lambda each: each.rank or len(ranked) + 1)


MOST_BLOCKS = 40


def split(metric: Metric, runs: Sequence[Scored], *, by_size: bool = False) -> tuple[Blocks, list[Side]]:
    """Each run's score, split among blocks of units so that runs can be paired. `by_size` drops its sign.

    The split is exact where the score is a mean over items, and otherwise by a delete-a-group jackknife.
    """
    seed, low, high = derive_seed("compare", metric.name), metric.scale.low, metric.scale.high
    parts: Sequence[Floats | None]
    if means := None if by_size else _as_means(metric, runs):
        weights, parts = means
        units = len(weights)
    else:
        block_of = _blocks(runs[0].observations, seed)
        units = len(block_of)
        weights = np.bincount(list(block_of.values())) / units
        few = units < MIN_JACKKNIFE_UNITS
        parts = [None if few else _jackknife(metric, run, block_of, weights, by_size) for run in runs]
    span = math.inf if low is None or high is None else high - low
    sides = [side_of(run, own, by_size) for run, own in zip(runs, parts, strict=True)]
    return Blocks(weights, units, means is not None, span, seed), sides


def side_of(run: Scored, parts: Floats | None, by_size: bool) -> Side:
    score, interval, slack = run.score, run.estimate.interval, run.slack
    if by_size and score < 0:
        score, interval = -score, interval and (-interval[1], -interval[0])
        slack = -slack[1], -slack[0]
    return Side(score, interval, parts, run.estimate.facts.chance or 0.0, slack)


def is_mean(metric: Metric, runs: Sequence[Scored]) -> bool:
    return _as_means(metric, runs) is not None


def _as_means(metric: Metric, runs: Sequence[Scored]) -> tuple[Floats, list[Floats]] | None:
    """Each unit's weight and its part of each score, if every headline is a mean over the same items."""
    if metric.item_scores is None:
        return None
    scores = [list(metric.item_scores(run.observations, run.setup)) for run in runs]
    counted = [[at for at, score in enumerate(own) if isinstance(score, int | float)] for own in scores]
    if not counted[0] or any(own != counted[0] for own in counted):
        return None
    units = [runs[0].observations[at].unit for at in counted[0]]
    values = np.array([[own[at] for at in counted[0]] for own in scores], dtype=np.float64)
    if not np.allclose(values.mean(axis=1), [run.score for run in runs], rtol=1e-9, atol=1e-12):
        return None
    weights, *parts = (stats.unit_sums(own, units) / len(units) for own in (np.ones(len(units)), *values))
    return weights, parts


def _blocks(rows: Sequence[Observation], seed: int) -> dict[str, int]:
    """Units are dealt out in turn, a stratum at a time, so that no block holds the whole of one."""
    strata = {row.unit: (row.axis, row.shown.get("test", ""), row.shown.get("group", "")) for row in rows}
    order = sorted(strata, key=lambda unit: (strata[unit], derive_seed(seed, unit)))
    return {unit: at % MOST_BLOCKS for at, unit in enumerate(order)}


def _jackknife(
    metric: Metric, run: Scored, block_of: Mapping[str, int], weights: Floats, by_size: bool
) -> Floats | None:
    scores = []
    for left_out in range(len(weights)):
        kept = [row for row in run.observations if block_of[row.unit] != left_out]
        try:
            scores.append(metric.estimate(kept, run.setup).score)
        except Undefined:
            return None
    if None in scores:
        return None
    whole, rest = run.score, np.array(scores, dtype=np.float64)
    if by_size:
        whole, rest = abs(whole), np.abs(rest)
    return whole - (1 - weights) * rest
