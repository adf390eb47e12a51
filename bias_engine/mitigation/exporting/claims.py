"""A method's outcome, judged again on only the metrics that its export carries."""

from collections.abc import Sequence

from bias_engine.engine.comparing.sharing import Run
from bias_engine.engine.store import load_report
from bias_engine.mitigation.exporting.eligibility import carried, is_carried
from bias_engine.mitigation.records import Change, MitigationReport, Outcome
from bias_engine.mitigation.verdicts import Ability, judge


def _ability(report: MitigationReport, outcome: Outcome) -> Ability:
    baseline = report.plan.baseline
    if baseline.ability_check is None or not is_carried(baseline.ability_check, baseline.model):
        return "kept"
    runs = map(load_report, (report.baseline_runs[0], outcome.runs[0]))
    had, has = (Run("", each, each).ability_passed for each in runs)
    return "kept" if has is not False else "lost" if had else "never had"


def as_exported(report: MitigationReport, outcome: Outcome) -> Outcome:
    """Each p-value keeps its correction for all that was tried, so leaving a metric out wins nothing."""
    plan = report.plan
    kept = carried(plan.baseline.steps, plan.baseline.model)

    def own(changes: Sequence[Change]) -> list[Change]:
        return [each for each in changes if each.metric in kept]

    changes, others, sides = map(own, (outcome.changes, outcome.other_scores, outcome.side_effects))
    accuracies = [each for each in outcome.accuracies if each.metric in kept]
    control = outcome.control if outcome.control and outcome.control.status == "ok" else None
    placebo = own(control.changes) if control else []
    assert outcome.utility
    found = judge(
        changes,
        outcome.utility,
        plan.tolerance,
        ability=_ability(report, outcome),
        side_effects=sides,
        control=placebo,
        other_scores=others,
        accuracies=accuracies,
    )
    unchecked = ["The control failed, so the method has not been checked against it."]
    return Outcome(
        label=outcome.label,
        method=outcome.method,
        sha256=outcome.sha256,
        verdict=found.verdict,
        reason=found.reason,
        changes=changes,
        other_scores=others,
        utility=outcome.utility,
        accuracies=accuracies,
        side_effects=sides,
        control=control
        and Outcome(label=control.label, method=control.method, verdict=None, reason="", changes=placebo),
        warnings=[*found.warnings, *unchecked * bool(outcome.control and not control)],
    )
