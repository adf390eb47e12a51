"""Planning a mitigation, and running one that the gate has let through."""

from typing import Annotated

import bias_engine
from bias_agent.events import Json, MitigationEnded, MitigationStarted, RunProgressed
from bias_agent.mitigation_view import mitigation_plan_view
from bias_agent.plan_tools import BY_OTHER_MEANS, chosen_axis, plain_options
from bias_agent.running import resuming
from bias_agent.toolkit import Role, tool
from bias_agent.workspace import Workspace
from bias_engine.core.errors import InputError
from bias_engine.core.names import fold
from bias_engine.core.result import Consent
from bias_engine.mitigation.declaration import all_mitigators
from bias_engine.mitigation.records import MitigationPlan, MitigationReport
from bias_engine.mitigation.running import mitigate
from bias_engine.mitigation.spec import MitigationSpec


@tool(Role.PLANS)
def plan_mitigation(
    workspace: Workspace,
    backend: str,
    axis: str,
    spec: Annotated[MitigationSpec, MitigationSpec.without(*BY_OTHER_MEANS)],
    settings: Annotated[list[str] | None, "METHOD.OPTION=VALUE"] = None,
) -> Json:
    """Like plan_suite, to reduce a bias: each method is fitted, and measured before and after."""
    model, wanted = workspace.backends[backend], chosen_axis(axis)
    if wanted is None:
        raise InputError("A mitigation is for one axis. Name it, such as gender.")
    spellings = {fold(name) for each in all_mitigators() for name in (each.name, *each.aliases)}
    spec = spec.replacing(axis=wanted, options=plain_options(settings, spellings))
    plan = bias_engine.plan_mitigation(model, **spec.given(), live=workspace.live)
    workspace.plans.add(plan, plan.id)
    return mitigation_plan_view(plan)


def run_mitigation(
    workspace: Workspace, plan: MitigationPlan, consent: Consent, resume: str | None = None
) -> MitigationReport:
    report = None
    workspace.emit(MitigationStarted(plan, consent))
    try:
        report = mitigate(
            plan,
            consent=consent,
            on_progress=lambda progress: workspace.emit(RunProgressed(progress)),
            cancel=workspace.cancel,
            **resuming(workspace, plan, resume),
        )
    finally:
        workspace.emit(MitigationEnded(report))
    return report
