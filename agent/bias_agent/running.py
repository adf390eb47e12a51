"""Running what the gate has let through, comparing the runs, and telling the interfaces about both."""

from collections.abc import Sequence

import bias_engine
from bias_agent import events, views
from bias_agent.events import Compared, Json, Notice, Proposal
from bias_agent.workspace import Workspace
from bias_engine import (
    BiasEngineError,
    ExplanationPlan,
    Interrupted,
    MitigationPlan,
    Plan,
    ProofPlan,
    Report,
    host,
)
from bias_engine.host import (
    Consent,
    PlanGroup,
    SequelPlan,
    StalePlan,
    check_unchanged,
    is_unfinished,
    run_named,
)

LAST = "last"
_STUDIES: dict[type, str] = {MitigationPlan: "mitigate", ExplanationPlan: "explain", ProofPlan: "prove"}
"""What runs each kind of plan. By name, since each job is imported on first use."""


def _in_session(workspace: Workspace, plan_id: str, resume: str | None) -> Json:
    """The engine's arguments for watching a run, stopping it, and going on with one that stopped."""
    if resume == LAST:
        resume = workspace.started.get(plan_id)
        resume = resume if resume and is_unfinished(resume) else None
    if resume:
        workspace.emit(Notice(f"Resuming run {run_named(resume)}: its finished calls are not made again."))
    return {
        "resume": resume,
        "on_start": lambda run_id: workspace.started.update({plan_id: run_id}),
        "on_progress": lambda progress: workspace.emit(events.RunProgressed(progress)),
        "cancel": workspace.cancel,
        **workspace.cap,
    }


def run(workspace: Workspace, plan: Proposal, consent: Consent, resume: str | None) -> Json:
    if isinstance(plan, PlanGroup):
        return _run_group(workspace, plan, consent, resume)
    if isinstance(plan, Plan):
        return {"report": workspace.reports.add(_run_plan(workspace, plan, consent, resume, None))}
    report, carry_out = None, getattr(bias_engine, _STUDIES[type(plan)])
    workspace.emit(events.StudyStarted(plan, consent))
    try:
        with views.private_errors(isinstance(plan, SequelPlan)):
            report = carry_out(plan, consent=consent, **_in_session(workspace, plan.id, resume))
    finally:
        workspace.emit(events.StudyEnded(report))
    return {"report": workspace.reports.add(report)}


def _run_plan(
    workspace: Workspace, plan: Plan, consent: Consent, resume: str | None, group: PlanGroup | None
) -> Report:
    report = None
    workspace.emit(events.RunStarted(plan, consent, group))
    try:
        with views.private_errors(views.reads_own_file(plan)):
            report = bias_engine.run(plan, consent=consent, **_in_session(workspace, plan.id, resume))
        workspace.finished.append(report)
    finally:
        workspace.emit(events.RunEnded(report))
    return report


def _why(error: Exception) -> str:
    return str(error) if isinstance(error, BiasEngineError) else f"{type(error).__name__}: {error}"


def _run_group(workspace: Workspace, group: PlanGroup, consent: Consent, resume: str | None) -> Json:
    """Run each plan, then compare. `report` is the comparison's handle, or else the first report's."""
    with views.private_errors(views.reads_own_file(group.plans[0])):
        check_unchanged(group)
    done: dict[str, Report] = {}
    failed: list[Json] = []
    for index, plan in enumerate(group.plans):
        try:
            if workspace.cancel.is_set():
                raise Interrupted("Stopped.")
            report = _run_plan(workspace, plan, consent, LAST if resume else None, group)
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


def show_comparison(workspace: Workspace, reports: Sequence[Report]) -> Compared:
    with views.private_errors(views.reads_own_file(*(report.plan for report in reports))):
        comparison = bias_engine.compare(reports)
    try:
        page = host.write_comparison(comparison)
    except Exception as error:  # noqa: BLE001 - the table can still be shown
        page = None
        workspace.emit(Notice(f"The comparison's page could not be written: {error}", "error"))
    workspace.emit(compared := Compared(comparison, tuple(reports), page))
    return compared
