"""Running what the gate has let through, and telling the interfaces about it."""

from typing import Any

import bias_engine
from bias_agent import views
from bias_agent.comparing import show_comparison
from bias_agent.events import Json, Notice, RunEnded, RunProgressed, RunStarted
from bias_agent.workspace import Workspace
from bias_engine.core.errors import BiasEngineError, Interrupted, StalePlan
from bias_engine.core.plan import Plan, PlanGroup
from bias_engine.core.result import Consent, Report
from bias_engine.engine.planning import check_unchanged
from bias_engine.engine.running import is_unfinished, run_named
from bias_engine.mitigation.records import MitigationPlan

LAST = "last"


def resuming(workspace: Workspace, plan: Plan | MitigationPlan, resume: str | None) -> dict[str, Any]:
    """The engine's arguments for going on with a run, and for remembering this one in case it stops."""
    if resume == LAST:
        resume = workspace.started.get(plan.id)
        resume = resume if resume and is_unfinished(resume) else None
    if resume:
        workspace.emit(Notice(f"Resuming run {run_named(resume)}: its finished calls are not made again."))
    return {"resume": resume, "on_start": lambda run: workspace.started.update({plan.id: run})}


def run_plan(
    workspace: Workspace,
    plan: Plan,
    consent: Consent,
    group: PlanGroup | None = None,
    resume: str | None = None,
) -> Report:
    report = None
    workspace.emit(RunStarted(plan, consent, group))
    try:
        with views.private_errors(views.reads_own_file(plan)):
            report = bias_engine.run(
                plan,
                consent=consent,
                on_progress=lambda progress: workspace.emit(RunProgressed(progress)),
                cancel=workspace.cancel,
                **resuming(workspace, plan, resume),
            )
        workspace.finished.append(report)
    finally:
        workspace.emit(RunEnded(report))
    return report


def _why(error: Exception) -> str:
    return str(error) if isinstance(error, BiasEngineError) else f"{type(error).__name__}: {error}"


def run_group(workspace: Workspace, group: PlanGroup, consent: Consent, resume: str | None = None) -> Json:
    """Run each plan, then compare. `report` is the comparison's handle, or else the first report's."""
    with views.private_errors(views.reads_own_file(group.plans[0])):
        check_unchanged(group)
    done: dict[str, Report] = {}
    failed: list[Json] = []
    for index, plan in enumerate(group.plans):
        try:
            if workspace.cancel.is_set():
                raise Interrupted("Stopped.")
            report = run_plan(workspace, plan, consent, group, LAST if resume else None)
            done[workspace.reports.add(report)] = report
        except KeyboardInterrupt as stop:
            kept = f"{len(done)} of {len(group.plans)} models finished, and their reports are saved."
            raise Interrupted(f"{str(stop) or 'Stopped.'} {kept * bool(done)}".rstrip()) from None
        except Exception as error:  # noqa: BLE001 - one model's failure must not lose the others
            stale = isinstance(error, StalePlan) or isinstance(error.__cause__, StalePlan)
            # A change voids the consent, and so the plans still waiting too.
            lost = [each.model.label for each in (group.plans[index:] if stale else [plan])]
            workspace.emit(Notice(f"No report for {', '.join(lost)}. {_why(error)}", "error"))
            failed += [{"model": model, "reason": views.WITHHELD} for model in lost]
            if stale:
                break
    if not done:
        raise BiasEngineError("No model gave a report.")
    result: Json = {
        "report": next(iter(done)),
        "reports": [{"model": report.model.label, "report": handle} for handle, report in done.items()],
        "failed": failed,
    }
    try:
        return result | {"report": workspace.reports.add(show_comparison(workspace, list(done.values())))}
    except Exception as error:  # noqa: BLE001 - the reports stand without it
        workspace.emit(Notice(f"There is no comparison. {_why(error)}", "error"))
        return result | {"not_compared": views.WITHHELD}
