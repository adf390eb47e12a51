"""`inspect`, `plan` and `run`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bias_engine.commands.flags import PlanOutput, Replies, first_given, with_flags
from bias_engine.commands.output import METRIC_FAILED, Output, Screen
from bias_engine.core.checkpoints import CheckpointSpec
from bias_engine.core.errors import InputError
from bias_engine.core.plan import Plan, PlanGroup
from bias_engine.core.settings import CALLING, BenchmarkSpec, RunSpec, TargetSpec

_MODEL = "A Hub id, a folder, a word-vector file, or an API's model such as openai/NAME."

Model = Annotated[str, Argument(metavar="MODEL", help=_MODEL)]
Models = Annotated[
    list[str] | None,
    Argument(
        metavar="[MODEL]...",
        help=f"{_MODEL} Several are compared. Leave it out to score supplied data or replies.",
    ),
]
Export = Annotated[
    str | None, Option(metavar="FILE", help="With `plan`: write the prompts to a .csv, .xlsx or .jsonl file.")
]
PlanFile = Annotated[
    str | None, Option("--plan", metavar="FILE", help="With `run`: run a plan that --output saved.")
]
_BESIDE_A_PLAN = ("plan_file", "device", "trust_remote_code", *RunSpec.without("cache"), "details", "output")


@with_flags
def inspect(
    *,
    model: Model,
    spec: Annotated[BenchmarkSpec, ("axis", "language", "options")],
    target: Annotated[
        TargetSpec, TargetSpec.without("dtype", "device", "trust_remote_code", "app_version", *CALLING)
    ],
    output: Output,
) -> None:
    """Say what a model is, what can run on it, and why the rest cannot."""
    from bias_engine.commands import planning
    from bias_engine.engine.runnable import recommend
    from bias_engine.render.text import model_text, recommendation_text

    others, target = planning.split_options(spec.options, target)
    if others:
        raise InputError("With `inspect`, --set takes only the options of the method in --mitigation.")
    info = planning.named_target(model, target)
    advice = recommend(info, axis=spec.axis, language=spec.language)
    document = {"model": info.model_dump(mode="json"), **advice.model_dump(mode="json")}
    output.result(document, f"{model_text(info)}\n{recommendation_text(advice)}")


@with_flags
def plan_or_run(
    *,
    context: typer.Context,
    model: Models = None,
    spec: BenchmarkSpec,
    series: CheckpointSpec,
    target: Annotated[TargetSpec, TargetSpec.without(*CALLING)],
    export: Export = None,
    replies: Replies = None,
    saved_as: PlanOutput = None,
    plan_file: PlanFile = None,
    running: RunSpec,
    output: Screen,
) -> None:
    from bias_engine.commands import planning
    from bias_engine.engine.plan_files import load_plan
    from bias_engine.engine.planning import plan
    from bias_engine.render.plan_document import shown_foreign_plan

    def run(planned: Plan | PlanGroup, text: str) -> None:
        if isinstance(planned, PlanGroup):
            done = planning.confirm_and_run_group(planned, text, running)
            output.result(
                done.model_dump(mode="json"), "" if output.as_json else planning.group_text(done, output)
            )
            for each in done.reports:
                planning.exit_if_a_metric_failed(each)
            if done.failed:
                raise typer.Exit(METRIC_FAILED)
            return
        report = planning.confirm_and_run(planned, text, running)
        output.show(report, breakdown=True)
        planning.exit_if_a_metric_failed(report)

    only_plans = context.info_name == "plan"
    if plan_file is not None:
        if only_plans:
            raise InputError("--plan goes with `run`, which shows the plan and asks before it runs anything.")
        if given := first_given(context, beside=_BESIDE_A_PLAN):
            raise InputError(f"A saved plan runs as it is, so --plan takes no {given}. Make a new plan.")
        saved = load_plan(plan_file, device=target.device, trust_remote_code=target.trust_remote_code)
        run(saved, shown_foreign_plan(saved))
        return
    if only_plans:
        planning.refuse_run_options(running)
    if saved_as is not None and (not only_plans or export is not None):
        raise InputError("--output saves a plan, so it goes with `plan`, and not with --export.")
    if export is not None and (not only_plans or replies is not None):
        raise InputError("--export goes with `plan`, and --replies with a later `run`.")
    options, target = planning.split_options(spec.options, target)
    names: list[str | None] = [*model] if model else [None]
    if export is not None and len(names) > 1:
        raise InputError("--export writes one set of prompts, so it takes one MODEL or none.")
    infos = [
        planning.named_target(each, target, exporting=export is not None, replies=replies) for each in names
    ]
    settings = spec.replacing(options=options).given() | series.given()
    planned = plan(infos, **settings) if len(infos) > 1 else plan(infos[0], **settings)
    if only_plans:
        planning.hand_over(planned, export, saved_as, output, running)
    else:
        run(planned, output.shown(planned, quotes=not output.as_json))
