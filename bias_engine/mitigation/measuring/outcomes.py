"""From the stored runs of each method to its outcome. No model is needed here."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bias_engine.core.result import Report
from bias_engine.engine.comparing.sharing import Run
from bias_engine.engine.registry import find_metric
from bias_engine.engine.store import load_observations, load_report
from bias_engine.mitigation.measuring.own_scores import accuracies
from bias_engine.mitigation.measuring.pairing import Groups, changes, other_changes
from bias_engine.mitigation.measuring.utility import utility_change
from bias_engine.mitigation.measuring.verdicts import Ability, judge
from bias_engine.mitigation.records import RULES, Change, MitigationPlan, MitigationReport, Outcome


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


def why_unmeasured(report: Report) -> str | None:
    """Why a run can support no verdict: its utility failed, or every metric of bias did."""
    broken = [each for each in report.results if each.status in ("failed", "blocked")]
    if any(each.family == "utility" for each in broken) or len(broken) >= len(report.results) - 1:
        return f"{broken[0].metric} could not be measured: {(broken[0].reason or '').rstrip('.')}."
    return None


def anything_failed(report: MitigationReport) -> bool:
    """A method, a control, or a metric in any of their runs."""
    tried = [each for outcome in report.outcomes for each in (outcome, outcome.control) if each]
    runs = map(load_report, [*report.baseline_runs, *(run for each in tried for run in each.runs)])
    statuses = {each.status for each in tried} | {result.status for run in runs for result in run.results}
    return not statuses.isdisjoint(("failed", "blocked"))


def outcomes(plan: MitigationPlan, trials: Sequence[Trial], *, rules: int = RULES) -> list[Outcome]:
    """Methods, controls, further scores and side effects are each corrected among themselves, so that
    checking a method more thoroughly does not make its own gain harder to show.

    Earlier `rules` are for checking a report that was judged by them.
    """
    headlines_only = rules == 1

    def judged(own: Sequence[Trial | None], controls: Sequence[Outcome | None]) -> list[Outcome | None]:
        def runs(part: slice) -> Groups:
            return [each.runs[part] if each and not each.failure else [] for each in own]

        main, harmed = changes(runs(slice(1)), rules)
        sides, _ = changes(runs(slice(1, None)), rules)
        others = other_changes(runs(slice(0 if headlines_only else 1)), rules)
        return [
            _outcome(
                plan,
                trial,
                main[at],
                others[at] + harmed[at],
                sides[at],
                controls[at],
                headlines_only,
            )
            if trial
            else None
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
    headlines_only: bool,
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
    kept = [] if headlines_only else list(accuracies(before, after, plan.tolerance))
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
