"""`explain`."""

from typing import Annotated

from typer import Argument, Option

from bias_engine.audit.explaining.spec import ExplainSpec
from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import Screen
from bias_engine.core.settings import RunSpec


@with_flags
def explain(
    *,
    run: Annotated[str, Argument(metavar="RUN", help="The id or folder of an audit.")],
    spec: ExplainSpec,
    plan_only: Annotated[bool, Option("--plan", help="Show the plan, and run nothing.")] = False,
    running: RunSpec,
    output: Screen,
) -> None:
    """Find which part of your application carries an audit's gap."""
    from bias_engine.audit.explaining.planning import plan_explanation
    from bias_engine.audit.explaining.running import explain as run_experiments
    from bias_engine.commands import planning

    if plan_only:
        planning.refuse_run_options(running)
    plan = plan_explanation(run, **spec.given())
    text = output.shown(plan) + (planning.about_cap(running, plan.plans) if plan.plans else "")
    if plan_only:
        output.result(plan.model_dump(mode="json"), text)
        return
    if plan.plans:
        planning.confirm(text, yes=running.yes)
    with planning.progress_bar() as on_progress:
        found = run_experiments(plan, on_progress=on_progress, **planning.run_keywords(running))
    output.show(found)
