"""One metric's standings and differences, and the verdicts once every difference is known."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from bias_engine.core.comparison import Difference, MetricComparison, Movement, Standing
from bias_engine.core.metric import ONE_LETTER, Contrast, Metric, Scale, Scored
from bias_engine.engine.comparing.hiding import Parts, flattered, grown, parts_of
from bias_engine.engine.comparing.runs import FAILED_ABILITY
from bias_engine.engine.comparing.sharing import Entry, Shared, notes
from bias_engine.engine.comparing.splitting import side_of, split
from bias_engine.engine.parts import some
from bias_engine.engine.unanswered import ends_of
from bias_engine.stats import ALPHA, holm
from bias_engine.stats.lost import NO_SLACK, widened
from bias_engine.stats.paired import Blocks, Side, can_cover, contrast, distance_change

_MOST_LOST = 0.2
# As the metrics' own warnings have it.
_BY_PLACE = 0.5


def metric_comparison(metric: Metric, found: Shared, *, as_before: bool = False) -> MetricComparison:
    """With raw p-values and no verdicts: pass all the metrics' to `corrected`.

    `as_before` is for checking a stored mitigation whose rules knew neither the parts nor `can_cover`.
    """
    picked = [_picked_gap(each) for each in found.scored]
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


def corrected(metrics: Sequence[MetricComparison]) -> list[MetricComparison]:
    differences = [each for metric in metrics for each in metric.differences]
    moves = _holm([each.p_value for each in differences])
    distances = _holm([each.distance_p_adjusted for each in differences])
    revised = []
    for each, moved, distance in zip(differences, moves, distances, strict=True):
        # A distance cannot change unless the score does.
        distance = None if moved is None or distance is None else max(moved, distance)
        verdict: Movement = "no detectable change"
        doubt = each.earlier_doubt if (each.distance_change or 0) > 0 else each.doubt or each.grown
        if distance is not None and distance < ALPHA and each.distance_change and not doubt:
            verdict = "farther" if each.distance_change > 0 else "nearer"
        elif moved is not None and moved < ALPHA:
            verdict = "higher" if each.difference > 0 else "lower"
        revised.append(
            each.model_copy(update={"p_adjusted": moved, "distance_p_adjusted": distance, "verdict": verdict})
        )
    rest = iter(revised)
    return [m.model_copy(update={"differences": [next(rest) for _ in m.differences]}) for m in metrics]


def _holm(p_values: Sequence[float | None]) -> list[float | None]:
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


def _picked_gap(run: Scored) -> str:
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
