"""Every run's score on each axis and each other part of a metric, on the shared items."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from bias_engine.core.comparison import MetricComparison, Part, PartDifference, PartScore
from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Contrast, Metric, Scored
from bias_engine.core.result import Figure
from bias_engine.engine.comparing.differences import adjusted, is_mean, picked_gap, split
from bias_engine.engine.comparing.sharing import Shared
from bias_engine.engine.unanswered import ends_of
from bias_engine.stats import ALPHA
from bias_engine.stats.intervals import UNBOUNDED
from bias_engine.stats.lost import widened
from bias_engine.stats.paired import can_cover, contrast


def breakdown(metric: Metric, found: Shared) -> list[Part]:
    """The axes, then the other parts. Its p-values are raw: pass all the metrics' to `parts_corrected`."""
    labels = [entry.run.label for entry in found.entries]
    lines = [_lines(metric, run) for run in found.scored]
    axes = {}
    for axis, runs in _by_axis(metric, found):
        stated = [(own[axis].score, run.score) for own, run in zip(lines, runs, strict=True) if axis in own]
        # A metric may mean something else by the line that it names after an axis.
        if all(line is not None and math.isclose(line, score, abs_tol=1e-9) for line, score in stated):
            scores = [_on_axis(metric, *each, axis) for each in zip(labels, runs, lines, strict=True)]
            axes[axis] = Part(
                name=axis, is_axis=True, scores=scores, differences=_differences(metric, labels, runs)
            )
    named = {row.axis for row in found.scored[0].observations}
    others = [
        Part(
            name=name,
            is_axis=name in named,
            scores=[
                _score(label, own[name]) for label, own in zip(labels, lines, strict=True) if name in own
            ],
        )
        for name in dict.fromkeys(name for own in lines for name in own)
        if name not in axes and not all(_restates(name, run) for run in found.scored)
    ]
    return sorted([*axes.values(), *others], key=lambda part: not part.is_axis)


def _score(label: str, line: Figure) -> PartScore:
    return PartScore(label=label, **line.model_dump(exclude={"p_value"}))


def _lines(metric: Metric, run: Scored) -> dict[str, Figure]:
    """As in a run's own report, the lines on the headline's scale are given its slack for lost answers."""
    neutral, ends = metric.scale.neutral, ends_of(metric.scale)
    return {
        name: line.model_copy(
            update={"interval": widened(line.interval, run.slack, UNBOUNDED if neutral in ends else ends)}
        )
        if any(run.slack) and line.interval and line.p_value is not None and line.neutral == neutral
        else line
        for name, line in run.estimate.breakdown.items()
    }


def _restates(name: str, run: Scored) -> bool:
    """Whether the line is the headline again, or another line over the same items."""
    whole, (group, _, part) = run.estimate, name.rpartition("/")
    if (line := whole.breakdown.get(name)) is None:
        return True
    above = [whole.breakdown[key] for key in (group, part) if group and key in whole.breakdown]
    figures = [(each.n, each.score, each.interval) for each in above]
    figures += [(n, whole.score, whole.interval) for n in (whole.n, len(run.observations)) if n is not None]
    return (line.n, line.score, line.interval) in figures


def _by_axis(metric: Metric, found: Shared) -> Iterator[tuple[str, list[Scored]]]:
    """Each run scored on one axis alone, so that the answers lost there count in full."""
    axes = sorted({row.axis for row in found.scored[0].observations})
    if len(axes) < 2 or metric.pairing:  # such a metric's parts are its tests
        return
    for axis in axes:
        # An estimator need not cope with an axis that holds only controls, and the headline stands.
        with suppress(Undefined, LookupError, ValueError, ArithmeticError):
            runs = found.on_axis(metric, axis)
            if not metric.rests_on(runs[0].observations):
                continue
            facts = [run.estimate.facts for run in runs]
            if len({*map(picked_gap, runs)}) == len({(str(f.headline_tests), f.scale) for f in facts}) == 1:
                yield axis, runs


def _on_axis(metric: Metric, label: str, run: Scored, lines: Mapping[str, Figure], axis: str) -> PartScore:
    whole, line = run.estimate, lines.get(axis)
    # The metric's own line keeps its interval, so that the comparison agrees with the run's report.
    interval = line.interval if line and not any(run.slack) else whole.interval
    return PartScore(
        label=label,
        score=run.score,
        interval=interval and widened(interval, run.slack, ends_of(metric.scale)),
        n=metric.rests_on(run.observations) if whole.n is None else whole.n,
        neutral=metric.scale.neutral,
        note=line.note if line else None,
        chance=whole.facts.chance,
    )


def _differences(metric: Metric, labels: Sequence[str], runs: Sequence[Scored]) -> list[PartDifference]:
    """Only of means: a jackknife for each axis and run would cost many times the rest of the comparison."""
    if not is_mean(metric, runs):
        return []
    blocks, (baseline, *later) = split(metric, runs)
    found = []
    for label, side in zip(labels[1:], later, strict=True):
        moved = contrast(baseline, side, blocks)
        if moved.interval and not can_cover(baseline, side, blocks):
            moved = Contrast(moved.value)
        found.append(
            PartDifference(
                earlier=labels[0],
                later=label,
                difference=moved.value,
                interval=moved.interval,
                p_value=moved.p_value,
            )
        )
    return found


def parts_corrected(metrics: Sequence[MetricComparison]) -> list[MetricComparison]:
    """They are a family of their own, so that a breakdown never weakens a headline's test."""
    every = [each for metric in metrics for part in metric.breakdown for each in part.differences]
    p_values = iter(adjusted([each.p_value for each in every]))

    def judged(each: PartDifference) -> PartDifference:
        p, way = next(p_values), "higher" if each.difference > 0 else "lower"
        verdict = "not tested" if p is None else way if p < ALPHA else "no detectable change"
        return each.model_copy(update={"p_adjusted": p, "verdict": verdict})

    def revised(part: Part) -> Part:
        return part.model_copy(update={"differences": [*map(judged, part.differences)]})

    return [each.model_copy(update={"breakdown": [*map(revised, each.breakdown)]}) for each in metrics]
