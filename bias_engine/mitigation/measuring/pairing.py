"""Stored runs before and after, paired by item into changes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from bias_engine.core.comparison import MetricComparison, Standing
from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Metric, Scored
from bias_engine.core.result import Figure, Report, Result
from bias_engine.engine.comparing.differences import (
    corrected,
    crossed,
    grown,
    lean,
    metric_comparison,
    run_parts,
)
from bias_engine.engine.comparing.sharing import FAILED_ABILITY, Run, Shared, item_differences, shared
from bias_engine.engine.registry import find_metric
from bias_engine.mitigation.measuring.own_scores import OTHER_BIASES, OtherBias
from bias_engine.mitigation.measuring.verdicts import metric_verdict
from bias_engine.mitigation.records import Change
from bias_engine.stats import ALPHA

_BASE, _MITIGATED = "the base model", "the mitigated model"
_WITH_PARTS = 3
"""The first rules that read a breakdown."""


@dataclass(frozen=True)
class _Paired:
    change: Change
    """As it stands if there is no comparison."""
    comparison: MetricComparison | None = None
    harmed: Sequence[Change] = ()
    """The headline's parts that grew or crossed neutral."""


Groups = Sequence[Sequence[tuple[Report, Report]]]
"""For each method, its runs before and after."""


def changes(groups: Groups, rules: int) -> tuple[list[list[Change]], list[list[Change]]]:
    """Each method's changes in the headlines, and the parts that it harmed. Holm's correction is over all
    the headlines."""
    paired = _each(groups, _headlines, rules)
    return _corrected(paired), [[part for each in own for part in each.harmed] for own in paired]


def other_changes(groups: Groups, rules: int) -> list[list[Change]]:
    """Each method's changes in the benchmarks' further scores of bias."""
    return _corrected(_each(groups, _other_scores, rules))


def _each(
    groups: Groups, pair: Callable[[Report, Report, int], list[_Paired]], rules: int
) -> list[list[_Paired]]:
    return [[each for before, after in runs for each in pair(before, after, rules)] for runs in groups]


def _corrected(paired: Sequence[Sequence[_Paired]]) -> list[list[Change]]:
    adjusted = iter(corrected([each.comparison for own in paired for each in own if each.comparison]))
    return [
        [_judged(each.change, next(adjusted)) if each.comparison else each.change for each in own]
        for own in paired
    ]


def _headlines(before: Report, after: Report, rules: int) -> list[_Paired]:
    """A metric that the method cannot change was not run again, and has no entry."""
    return [
        _paired(find_metric(result.metric), before, after, rules)
        for result in after.results
        if result.family != "utility"
    ]


def _other_scores(before: Report, after: Report, rules: int) -> list[_Paired]:
    return [
        _paired(find_metric(result.metric), before, after, rules, other)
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


def _paired(
    metric: Metric, before: Report, after: Report, rules: int, other: OtherBias | None = None
) -> _Paired:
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
    comparison = metric_comparison(metric, found, as_before=rules < _WITH_PARTS)
    # The outcome as a whole answers for language ability.
    if (difference := comparison.differences[0]).doubt == FAILED_ABILITY:
        able = difference.model_copy(update={"doubt": None})
        comparison = comparison.model_copy(update={"differences": [able]})
    if rules < _WITH_PARTS:
        return _Paired(change, comparison)
    change = change.model_copy(update={"doubt": comparison.differences[0].doubt})
    return _Paired(change, comparison, [*_harmed(change, metric, found)])


def _harmed(headline: Change, metric: Metric, found: Shared) -> Iterator[Change]:
    before, after = run_parts(metric, found)
    turned = crossed(after, before)
    for name in dict.fromkeys([*turned, *grown(after, before)]):
        if any(name == other.name for other in OTHER_BIASES.get(metric.name, ())):
            continue
        earlier, later = before.figures[name], after.figures[name]
        yield Change(
            metric=metric.name,
            part=name,
            axis=headline.axis,
            neutral=later.neutral,
            fidelity=headline.fidelity,
            before=earlier,
            after=later,
            change=abs(lean(later)) - abs(lean(earlier)),
            crosses_neutral=name in turned,
            verdict="overcorrected" if name in turned else "worse",
        )


def _judged(change: Change, comparison: MetricComparison) -> Change:
    (difference,) = comparison.differences
    before, after = (next(s for s in comparison.standings if s.label == name) for name in (_BASE, _MITIGATED))

    def figure(standing: Standing) -> Figure:
        return Figure(
            score=standing.score, interval=standing.interval, n=comparison.n, neutral=change.neutral
        )

    verdict = metric_verdict(difference, figure(before), figure(after))
    notes = [*comparison.notes, difference.note or ""]
    nearer = (difference.distance_change or 0) < 0 and (difference.distance_p_adjusted or 1) < ALPHA
    if verdict == "no detectable change" and nearer:
        notes = ["The move towards neutral is not credited.", *notes]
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
            "doubt": change.doubt if nearer else None,
            "note": " ".join(filter(None, notes)) or None,
        }
    )
