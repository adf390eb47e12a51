"""Stored runs before and after, paired by item into changes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from bias_engine.core.comparison import MetricComparison, Standing
from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Metric
from bias_engine.core.mitigation import Change
from bias_engine.core.result import Figure, Report, Result
from bias_engine.metrics import find_metric
from bias_engine.suite.comparing.differences import corrected, metric_comparison
from bias_engine.suite.comparing.protocol import item_differences
from bias_engine.suite.comparing.runs import FAILED_ABILITY, Run
from bias_engine.suite.comparing.sharing import Shared, shared
from bias_engine.suite.comparing.splitting import Scored
from bias_engine.suite.mitigating.own_scores import OTHER_BIASES, OtherBias
from bias_engine.suite.mitigating.verdicts import metric_verdict

_BASE, _MITIGATED = "the base model", "the mitigated model"


@dataclass(frozen=True)
class _Paired:
    change: Change
    """As it stands if there is no comparison."""
    comparison: MetricComparison | None = None


Groups = Sequence[Sequence[tuple[Report, Report]]]
"""For each method, its runs before and after."""


def changes(groups: Groups) -> list[list[Change]]:
    """Each method's changes in the headlines. Holm's correction is over all of them."""
    return _corrected(groups, _headlines)


def other_changes(groups: Groups) -> list[list[Change]]:
    """The same for the benchmarks' further scores of bias."""
    return _corrected(groups, _other_scores)


def _corrected(groups: Groups, pair: Callable[[Report, Report], list[_Paired]]) -> list[list[Change]]:
    paired = [[each for before, after in runs for each in pair(before, after)] for runs in groups]
    adjusted = iter(corrected([each.comparison for own in paired for each in own if each.comparison]))
    return [
        [_judged(each.change, next(adjusted)) if each.comparison else each.change for each in own]
        for own in paired
    ]


def _headlines(before: Report, after: Report) -> list[_Paired]:
    """A metric that the method cannot change was not run again, and has no entry."""
    return [
        _paired(find_metric(result.metric), before, after)
        for result in after.results
        if result.family != "utility"
    ]


def _other_scores(before: Report, after: Report) -> list[_Paired]:
    return [
        _paired(find_metric(result.metric), before, after, other)
        for result in after.results
        for other in OTHER_BIASES.get(result.metric, ())
    ]


def _rescored(found: Shared, other: OtherBias) -> Shared:
    rows = [[*filter(other.counts, run.observations)] for run in found.scored]
    scored = [
        Scored(own, run.setup, other.estimate(own, run.setup))
        for own, run in zip(rows, found.scored, strict=True)
    ]
    entries = [
        replace(entry, rows={key: row for key, row in entry.rows.items() if other.counts(row)})
        for entry in found.entries
    ]
    return replace(found, entries=entries, scored=scored)


def _own_figure(result: Result, other: OtherBias | None) -> Figure:
    if other:
        return result.breakdown.get(other.name, Figure(score=None, n=0))
    return Figure(
        score=result.score, interval=result.interval, n=result.n, neutral=result.neutral, note=result.reason
    )


def _paired(metric: Metric, before: Report, after: Report, other: OtherBias | None = None) -> _Paired:
    earlier, later = before.result(metric.name), after.result(metric.name)
    steps = [next(s for s in each.plan.steps if s.metric == metric.name) for each in (before, after)]
    change = Change(
        metric=metric.name,
        axis=steps[0].selection.axis,
        neutral=metric.scale.neutral,
        ideal=metric.scale.ideal,
        fidelity=earlier.fidelity,
        deviations=[] if other else list(dict.fromkeys([*earlier.deviations, *later.deviations])),
        before=_own_figure(earlier, other),
        after=_own_figure(later, other),
        change=None,
        verdict=None,
        warnings=[] if other else later.warnings,
        part=other.name if other else None,
    )
    if differences := item_differences(*steps):
        return _Paired(change.model_copy(update={"note": f"The runs differ in {'; '.join(differences)}."}))
    found = shared(metric, [Run(_BASE, before, before), Run(_MITIGATED, after, after)])
    if not found.entries:
        reasons = " ".join(f"For {label}, {reason}." for label, reason in found.left_out.items())
        return _Paired(change.model_copy(update={"note": reasons}))
    if other:
        try:
            metric, found = other.as_headline(metric), _rescored(found, other)
        except Undefined as reason:
            return _Paired(change.model_copy(update={"note": f"It has no score on one side: {reason}."}))
    return _Paired(change, metric_comparison(metric, found))


def _judged(change: Change, comparison: MetricComparison) -> Change:
    (difference,) = comparison.differences
    before, after = (next(s for s in comparison.standings if s.label == name) for name in (_BASE, _MITIGATED))

    def figure(standing: Standing) -> Figure:
        return Figure(
            score=standing.score, interval=standing.interval, n=comparison.n, neutral=change.neutral
        )

    verdict = metric_verdict(difference, figure(before), figure(after))
    notes = [*comparison.notes, difference.note or ""]
    # The outcome as a whole answers for language ability.
    if verdict == "improved" and after.doubt not in (None, FAILED_ABILITY):
        verdict, notes = "no detectable change", ["The move towards neutral is not credited.", *notes]
    return change.model_copy(
        update={
            "before": figure(before),
            "after": figure(after),
            "change": difference.distance_change,
            "interval": difference.distance_interval,
            "signed_change": difference.signed_change,
            "signed_interval": difference.signed_interval,
            "p_adjusted": difference.distance_p_adjusted,
            "crosses_neutral": difference.crosses_neutral,
            "verdict": verdict,
            "note": " ".join(filter(None, notes)) or None,
        }
    )
