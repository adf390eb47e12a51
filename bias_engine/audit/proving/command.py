"""`prove`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bias_engine.audit.proving.spec import ProofSpec
from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import Screen
from bias_engine.core.settings import CALLING, RunSpec, TargetSpec

Model = Annotated[
    str | None,
    Option(
        "--model",
        metavar="MODEL",
        help="The changed model, function or URL. Default: the audit's own, as it is now.",
    ),
]
Replies = Annotated[
    str | None,
    Option(metavar="FILE", help="The changed application's replies to the audit's exported prompts."),
]


@with_flags
def prove(
    *,
    run: Annotated[str, Argument(metavar="RUN", help="An audit's id or folder.")],
    model: Model = None,
    spec: ProofSpec,
    target: TargetSpec,
    replies: Replies = None,
    plan_only: Annotated[bool, Option("--plan", help="Show the plan, and run nothing.")] = False,
    running: RunSpec,
    output: Screen,
) -> None:
    """Run an audit again on a changed prompt, model or application, and say whether that fixed its gap.

    Exit 0 if the fix is proved, 1 if it is shown to fall short, and 4 if that is left open.
    """
    from bias_engine.audit.proving.planning import plan_proof
    from bias_engine.audit.proving.running import prove as run_proof
    from bias_engine.commands import planning
    from bias_engine.engine.distributed.cluster import check_workers

    if plan_only:
        planning.refuse_run_options(running)
    of_either = ("app_version", "trust_remote_code", "device", *CALLING)
    named = planning.named_target(
        model, target if model else target.replacing(**dict.fromkeys(of_either)), replies=replies
    )
    settings = {name: value for name, value in target.given().items() if name in of_either}
    plan = plan_proof(run, named if model or replies else None, **spec.given(), **settings)
    calls = plan.calls + sum(each.remote_scorer_calls for each in plan.plans)
    text = output.shown(plan) + planning.about_cap(running, plan.plans, (calls, plan.cost))
    if plan_only:
        output.result(plan.model_dump(mode="json"), text)
        return
    check_workers(plan.plans[-1].model, running.workers, running.ray_address)
    planning.confirm(text, yes=running.yes)
    with planning.progress_bar() as on_progress:
        proof = run_proof(plan, on_progress=on_progress, **planning.run_keywords(running))
    output.show(proof)
    raise typer.Exit(proof.exit_code)
