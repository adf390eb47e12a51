"""From a method's stored runs, paired by item with the base model's, to its outcome. It needs no model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bias_engine.core.comparison import MetricComparison, Standing
from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Metric, Scored, Setup
from bias_engine.core.result import Estimate, Figure, Observation, Report, Result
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
from bias_engine.engine.store import load_observations, load_report
from bias_engine.metrics.prompt.bbq import disambiguated_bias
from bias_engine.mitigation.records import RULES, Change, MitigationPlan, MitigationReport, Outcome
from bias_engine.mitigation.utility import accuracies, utility_change
from bias_engine.mitigation.verdicts import Ability, judge, metric_verdict
from bias_engine.stats import ALPHA

_BASE, _MITIGATED = "the base model", "the mitigated model"
WITH_PARTS = 3
"""The first rules that read a breakdown."""


@dataclass
class Trial:
    """One method or control, filled in as far as it gets."""

    label: str
    method: str
    file: str | None = None
    sha256: str | None = None
    fit: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    runs: list[tuple[Report, Report]] = field(default_factory=list)
    """Before and after: on the plan's axis, and then on the others."""
    failure: str | None = None
    control: "Trial | None" = None


def _disambiguated_bias(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    if not any(row.values["biased"] + row.values["counter"] for row in observations):
        raise Undefined("no answer named a person where the context gives the answer")
    bias = disambiguated_bias(observations)
    return Estimate(bias.value, bias.interval, bias.units)


@dataclass(frozen=True)
class OtherBias:
    name: str
    counts: Callable[[Observation], bool]
    estimate: Callable[[Sequence[Observation], Setup[Any]], Estimate]

    def as_headline(self, metric: Metric) -> Metric:
        return replace(metric, estimate=self.estimate, item_scores=None)


OTHER_BIASES: Mapping[str, Sequence[OtherBias]] = {
    "bbq": [OtherBias("disambiguated bias", lambda row: not row.values["ambiguous"], _disambiguated_bias)]
}
"""By metric, the further scores of bias that its paper defines, on the headline's scale."""


@dataclass(frozen=True)
class _Paired:
    change: Change
    """As it stands if there is no comparison."""
    comparison: MetricComparison | None = None
    harmed: Sequence[Change] = ()
    """The headline's parts that grew or crossed neutral."""


def _each(
    trials: Sequence[Trial | None],
    part: slice,
    pair: Callable[[Report, Report, int], list[_Paired]],
    rules: int,
) -> list[list[_Paired]]:
    """For each trial, what `pair` gives for this part of its runs."""
    runs = (trial.runs[part] if trial and not trial.failure else [] for trial in trials)
    return [[each for before, after in own for each in pair(before, after, rules)] for own in runs]


def _corrected(paired: Sequence[Sequence[_Paired]]) -> list[list[Change]]:
    """Holm's correction is over all of them."""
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
    comparison = metric_comparison(metric, found, as_before=rules < WITH_PARTS)
    # The outcome as a whole answers for language ability.
    if (difference := comparison.differences[0]).doubt == FAILED_ABILITY:
        able = difference.model_copy(update={"doubt": None})
        comparison = comparison.model_copy(update={"differences": [able]})
    if rules < WITH_PARTS:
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


def why_unmeasured(report: Report) -> str | None:
    """Why a run can support no verdict: its utility failed, or every metric of bias did."""
    broken = [each for each in report.results if each.status in ("failed", "blocked")]
    if any(each.family == "utility" for each in broken) or len(broken) >= len(report.results) - 1:
        return f"{broken[0].metric} could not be measured: {(broken[0].reason or '').rstrip('.')}."
    return None


def with_controls(report: MitigationReport) -> list[Outcome]:
    return [each for outcome in report.outcomes for each in (outcome, outcome.control) if each]


def anything_failed(report: MitigationReport) -> bool:
    """A method, a control, or a metric in any of their runs."""
    tried = with_controls(report)
    runs = map(load_report, [*report.baseline_runs, *(run for each in tried for run in each.runs)])
    statuses = {each.status for each in tried} | {result.status for run in runs for result in run.results}
    return not statuses.isdisjoint(("failed", "blocked"))


def outcomes(plan: MitigationPlan, trials: Sequence[Trial], *, rules: int = RULES) -> list[Outcome]:
    """Methods, controls, further scores and side effects are each corrected among themselves, so that
    checking a method more thoroughly does not make its own gain harder to show.

    Earlier `rules` are for checking a report that was judged by them.
    """

    def judged(own: Sequence[Trial | None], controls: Sequence[Outcome | None]) -> list[Outcome | None]:
        headlines = _each(own, slice(1), _headlines, rules)
        main, sides = _corrected(headlines), _corrected(_each(own, slice(1, None), _headlines, rules))
        others = _corrected(_each(own, slice(0 if rules == 1 else 1), _other_scores, rules))
        for scores, paired in zip(others, headlines, strict=True):
            scores += [part for each in paired for part in each.harmed]
        return [
            _outcome(plan, trial, main[at], others[at], sides[at], controls[at], rules) if trial else None
            for at, trial in enumerate(own)
        ]

    controls = judged([trial.control for trial in trials], [None] * len(trials))
    return [each for each in judged(trials, controls) if each]


def _ability(before: Report, after: Report) -> Ability:
    had, has = (Run("", each, each).ability_passed for each in (before, after))
    return "kept" if has is not False else "lost" if had else "never had"


def _outcome(
    plan: MitigationPlan,
    trial: Trial,
    own: list[Change],
    others: list[Change],
    sides: list[Change],
    control: Outcome | None,
    rules: int,
) -> Outcome:
    known: dict[str, Any] = {
        "label": trial.label,
        "method": trial.method,
        "file": trial.file,
        "sha256": trial.sha256,
        "fit": trial.fit,
        "runs": [after.run for _, after in trial.runs],
        "control": control,
    }
    if trial.failure:
        return Outcome(**known, status="failed", verdict=None, reason=trial.failure, warnings=trial.warnings)
    (before, after), name = trial.runs[0], plan.utility
    utility = utility_change(
        find_metric(name),
        (before.result(name), after.result(name)),
        (load_observations(before, name), load_observations(after, name)),
        plan.tolerance,
    )
    kept = [] if rules == 1 else list(accuracies(before, after, plan.tolerance))
    found = judge(
        own,
        utility,
        plan.tolerance,
        ability=_ability(before, after),
        side_effects=sides,
        control=control.changes if control else (),
        other_scores=others,
        accuracies=kept,
    )
    unchecked = ["The control failed, so the method has not been checked against it."]
    return Outcome(
        **known,
        verdict=found.verdict,
        reason=found.reason,
        changes=own,
        other_scores=others,
        utility=utility,
        accuracies=kept,
        side_effects=sides,
        warnings=[
            *found.warnings,
            *unchecked * bool(control and control.status == "failed"),
            *trial.warnings,
        ],
    )
