"""What an LLM may see of a mitigation, by the rules of `views`. No tool plans one on a user's file."""

from bias_agent import views
from bias_agent.comparison_view import rounded
from bias_agent.events import Json
from bias_engine.mitigation.records import (
    Change,
    MethodPlan,
    MitigationPlan,
    MitigationReport,
    Outcome,
    Utility,
)


def _tolerance(plan: MitigationPlan) -> str:
    return f"{100 * plan.tolerance:g}%"


def _method_view(method: MethodPlan) -> Json:
    fields = {"method", "experimental", "items", "unaffected", "control"}
    fitted = {"fitted_on": method.selection.label} if method.selection else {}
    return method.model_dump(mode="json", include=fields, exclude_defaults=True) | fitted


def mitigation_plan_view(plan: MitigationPlan) -> Json:
    base = views.plan_view(plan.baseline)["plan"]
    files = [file for each in plan.measured for step in each.steps for file in step.provenance]
    files += [file for method in plan.methods for file in method.provenance]
    return {
        "plan_id": plan.id,
        "plan": base
        | {
            "methods": [_method_view(method) for method in plan.methods],
            "utility": plan.utility,
            "tolerance": _tolerance(plan),
            "side_effects": [each.axis for each in plan.side_effects],
            "calls": plan.calls,
            "cost": plan.cost,
            "seconds": None if base["seconds"] is None else round(plan.seconds),
            "provenance": views.provenance_view(files),
            "downloads": [*base["downloads"], *(line for each in plan.methods for line in each.downloads)],
            "notes": [*base["notes"], *plan.notes],
        },
    }


def _pair_view(each: Change | Utility, difference: float | None) -> Json:
    """The names are those by which the ledger knows a score from a difference."""
    sides = {"before": each.before, "after": each.after}
    return {
        "metric": each.metric,
        **{side: {"score": rounded(f.score), "interval": rounded(f.interval)} for side, f in sides.items()},
        "n": each.after.n,
        "difference": rounded(difference),
        "interval": rounded(each.interval),
        "verdict": each.verdict,
        "fidelity": each.fidelity,
    }


def _change_view(change: Change) -> Json:
    target = {"ideal": change.ideal} if change.neutral is None else {"neutral": change.neutral}
    return _pair_view(change, change.change) | target | {"p_adjusted": rounded(change.p_adjusted)}


def _outcome_view(outcome: Outcome) -> Json:
    view: Json = {"method": outcome.label, "status": outcome.status, "verdict": outcome.verdict}
    if outcome.status == "failed":
        return view | {"reason": views.WITHHELD}
    view |= {
        "reason": outcome.reason,
        "changes": [_change_view(each) for each in outcome.changes],
        "utility": outcome.utility and _pair_view(outcome.utility, outcome.utility.loss),
    }
    extras = {
        "side_effects": [{"axis": each.axis, **_change_view(each)} for each in outcome.side_effects],
        "control": outcome.control and _outcome_view(outcome.control),
        "warnings_shown_to_user": len(outcome.warnings) + sum(len(c.warnings) for c in outcome.changes),
    }
    return view | {name: value for name, value in extras.items() if value}


def mitigation_view(report: MitigationReport) -> Json:
    plan, base = report.plan, report.plan.baseline
    return {
        "run": report.run,
        "model": base.model.id,
        "axis": base.axis,
        "interval_level": "95%",
        "reading": "A change's difference is in distance from neutral: below 0 is nearer. A utility's is the "
        "share lost. Only a method's own verdict says whether it helped.",
        "tolerance": _tolerance(plan),
        "outcomes": [_outcome_view(each) for each in report.outcomes],
        "deviations": {step.metric: list(step.deviations) for step in base.steps if step.deviations},
    }
