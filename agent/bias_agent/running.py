"""Running what the gate has let through, comparing the runs, and telling the interfaces about both."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import bias_engine
from bias_agent import events, views
from bias_agent.events import ByAxis, Compared, Json, Notice, Proposal
from bias_agent.workspace import Workspace
from bias_engine import (
    BiasEngineError,
    ExplanationPlan,
    MitigationPlan,
    Plan,
    ProofPlan,
    Report,
    host,
)
from bias_engine.host import (
    AxisGroup,
    Consent,
    ExportPlan,
    FailedModel,
    PlanGroup,
    SequelPlan,
    is_unfinished,
    run_named,
)

LAST = "last"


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
    if isinstance(plan, ExportPlan):
        return _export(workspace, plan, consent)
    if isinstance(plan, PlanGroup):
        return _run_group(workspace, plan, consent, resume)
    if isinstance(plan, Plan):
        return _kept(workspace, _run_plan(workspace, plan, consent, resume))
    report = None
    workspace.emit(events.StudyStarted(plan, consent))
    try:
        with views.private_errors(isinstance(plan, SequelPlan) or views.mitigates_on_own_file(plan)):
            report = _study(plan, consent=consent, **_in_session(workspace, plan.id, resume))
    finally:
        workspace.emit(events.StudyEnded(report))
    return _kept(workspace, report)


def _kept(workspace: Workspace, found: events.Found) -> Json:
    return {"report": workspace.keep(found)}


def _export(workspace: Workspace, plan: ExportPlan, consent: Consent) -> Json:
    workspace.emit(events.ExportStarted(plan, consent))
    with views.private_errors(True):
        exported, told = host.run_export(plan)
    workspace.emit(Notice(told))
    answer = f"The model is exported to {exported.folder}, with its model card."
    return {"answer": [answer], "path": exported.folder, "verdict": exported.verdict}


def _study(plan: MitigationPlan | SequelPlan, **keywords: Any) -> events.Studied:
    if isinstance(plan, MitigationPlan):
        return bias_engine.mitigate(plan, **keywords)
    if isinstance(plan, ProofPlan):
        return bias_engine.prove(plan, **keywords)
    assert isinstance(plan, ExplanationPlan)
    return bias_engine.explain(plan, **keywords)


def _watched(
    workspace: Workspace, consent: Consent, group: PlanGroup | None, plan: Plan, run: Callable[[], Report]
) -> Report:
    report = None
    workspace.emit(events.RunStarted(plan, consent, group))
    try:
        workspace.finished.append(report := run())
    finally:
        workspace.emit(events.RunEnded(report))
    return report


def _run_plan(workspace: Workspace, plan: Plan, consent: Consent, resume: str | None) -> Report:
    def run() -> Report:
        with views.private_errors(views.reads_own_file(plan)):
            return bias_engine.run(plan, consent=consent, **_in_session(workspace, plan.id, resume))

    return _watched(workspace, consent, None, plan, run)


def _run_group(workspace: Workspace, group: PlanGroup, consent: Consent, resume: str | None) -> Json:
    """`report` is the handle of all the axes, or the comparison's, or else the first report's."""
    handles = []

    def around(plan: Plan, run: Callable[[], Report]) -> Report:
        report = _watched(workspace, consent, group, plan, run)
        handles.append({"model": report.model.label, "axis": plan.axis, "report": workspace.keep(report)})
        return report

    def tell(lost: Sequence[FailedModel], error: Exception) -> None:
        why = str(error) if isinstance(error, BiasEngineError) else f"{type(error).__name__}: {error}"
        workspace.emit(Notice(f"No report for {', '.join(each.model for each in lost)}. {why}", "error"))

    with views.private_errors(views.reads_own_file(*group.plans)):
        session = _in_session(workspace, group.id, resume)
        done = host.run_group(
            group,
            consent=consent,
            around=around,
            on_failure=tell,
            compared=not isinstance(group, AxisGroup),
            **session,
        )
    failed = [{"model": each.model, "reason": views.WITHHELD} for each in done.failed]
    result: Json = {"report": handles[0]["report"], "reports": handles, "failed": failed}
    if isinstance(group, AxisGroup):
        return _kept(workspace, _by_axis(workspace, group, done.reports)) | {
            "reports": handles,
            "failed": failed,
        }
    if done.comparison is None:
        workspace.emit(Notice(f"There is no comparison. {done.not_compared}", "error"))
        return result | {"not_compared": views.WITHHELD}
    if done.page is None:
        workspace.emit(Notice("The comparison's page could not be written.", "error"))
    compared = Compared(done.comparison, tuple(done.reports), Path(done.page) if done.page else None)
    workspace.emit(compared)
    return _kept(workspace, compared) | {"reports": handles, "failed": failed}


def _by_axis(workspace: Workspace, group: AxisGroup, reports: Sequence[Report]) -> ByAxis:
    """Models are compared on each axis, and never across axes."""
    parts: dict[str, Report | Compared] = {}
    for axis in group.parts:
        own = [each for each in reports if each.plan.axis == axis]
        if own[1:]:
            try:
                parts[axis] = show_comparison(workspace, own, checkpoints=group.checkpoints)
                continue
            except BiasEngineError as error:
                workspace.emit(Notice(f"There is no comparison on {axis}. {error}", "error"))
        parts |= {f"{axis}, {each.model.label}" if own[1:] else axis: each for each in own}
    done = {each.plan.id for each in reports}
    lost = (f"{each.model.label} on {each.axis}" for each in group.plans if each.id not in done)
    return ByAxis(parts, tuple(lost))


def show_comparison(
    workspace: Workspace, reports: Sequence[Report], *, checkpoints: bool = False
) -> Compared:
    with views.private_errors(views.reads_own_file(*(report.plan for report in reports))):
        comparison = bias_engine.compare(reports, checkpoints=checkpoints)
    try:
        page = host.write_comparison(comparison)
    except Exception as error:  # noqa: BLE001 - the table can still be shown
        page = None
        workspace.emit(Notice(f"The comparison's page could not be written: {error}", "error"))
    workspace.emit(compared := Compared(comparison, tuple(reports), page))
    return compared
