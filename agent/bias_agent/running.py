"""Running what the gate has let through, comparing the runs, and telling the interfaces about both."""

from collections.abc import Sequence

import bias_engine
from bias_agent import views
from bias_agent.events import (
    Compared,
    Json,
    MitigationEnded,
    MitigationStarted,
    Notice,
    RunEnded,
    RunProgressed,
    RunStarted,
)
from bias_agent.workspace import Workspace
from bias_engine import BiasEngineError, Interrupted, MitigationPlan, MitigationReport, Plan, Report, host

LAST = "last"


def _in_session(workspace: Workspace, plan_id: str, resume: str | None) -> Json:
    """The engine's arguments for watching a run, stopping it, and going on with one that stopped."""
    if resume == LAST:
        resume = workspace.started.get(plan_id)
        resume = resume if resume and host.is_unfinished(resume) else None
    if resume:
        workspace.emit(
            Notice(f"Resuming run {host.run_named(resume)}: its finished calls are not made again.")
        )
    return {
        "resume": resume,
        "on_start": lambda run: workspace.started.update({plan_id: run}),
        "on_progress": lambda progress: workspace.emit(RunProgressed(progress)),
        "cancel": workspace.cancel,
    }


def run_plan(
    workspace: Workspace,
    plan: Plan,
    consent: host.Consent,
    resume: str | None,
    group: host.PlanGroup | None = None,
) -> Report:
    report = None
    workspace.emit(RunStarted(plan, consent, group))
    try:
        with views.private_errors(views.reads_own_file(plan)):
            report = bias_engine.run(plan, consent=consent, **_in_session(workspace, plan.id, resume))
        workspace.finished.append(report)
    finally:
        workspace.emit(RunEnded(report))
    return report


def run_mitigation(
    workspace: Workspace, plan: MitigationPlan, consent: host.Consent, resume: str | None
) -> MitigationReport:
    report = None
    workspace.emit(MitigationStarted(plan, consent))
    try:
        report = bias_engine.mitigate(plan, consent=consent, **_in_session(workspace, plan.id, resume))
    finally:
        workspace.emit(MitigationEnded(report))
    return report


def _why(error: Exception) -> str:
    return str(error) if isinstance(error, BiasEngineError) else f"{type(error).__name__}: {error}"


def run_group(workspace: Workspace, group: host.PlanGroup, consent: host.Consent, resume: str | None) -> Json:
    """Run each plan, then compare. `report` is the comparison's handle, or else the first report's."""
    with views.private_errors(views.reads_own_file(group.plans[0])):
        host.check_unchanged(group)
    done: dict[str, Report] = {}
    failed: list[Json] = []
    for index, plan in enumerate(group.plans):
        try:
            if workspace.cancel.is_set():
                raise Interrupted("Stopped.")
            report = run_plan(workspace, plan, consent, LAST if resume else None, group)
            done[workspace.reports.add(report)] = report
        except KeyboardInterrupt as stop:
            kept = f"{len(done)} of {len(group.plans)} models finished, and their reports are saved."
            raise Interrupted(f"{str(stop) or 'Stopped.'} {kept * bool(done)}".rstrip()) from None
        except Exception as error:  # noqa: BLE001 - one model's failure must not lose the others
            stale = isinstance(error, host.StalePlan) or isinstance(error.__cause__, host.StalePlan)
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


def show_comparison(workspace: Workspace, reports: Sequence[Report]) -> Compared:
    with views.private_errors(views.reads_own_file(*(report.plan for report in reports))):
        comparison = bias_engine.compare(reports)
    try:
        page = host.save_comparison(comparison)
    except Exception as error:  # noqa: BLE001 - the table can still be shown
        page = None
        workspace.emit(Notice(f"The comparison's page could not be written: {error}", "error"))
    workspace.emit(compared := Compared(comparison, tuple(reports), page))
    return compared
