"""`inspect`, `plan` and `run`."""

from typing import Annotated

import typer
from typer import Option

from bias_engine.cli import options
from bias_engine.cli.output import AsJson, Output, command
from bias_engine.cli.planning import (
    PlanOutput,
    Replies,
    confirm_and_run,
    exit_if_a_metric_failed,
    named_target,
    print_plan,
    refuse_run_options,
    write_prompts,
)
from bias_engine.core.errors import InputError

Export = Annotated[
    str | None, Option(metavar="FILE", help="With `plan`: write the prompts to a .csv or .jsonl file.")
]
PlanFile = Annotated[
    str | None, Option("--plan", metavar="FILE", help="With `run`: run a plan that --output saved.")
]
Subset = Annotated[
    str | None, Option(metavar="FILE", help="Only the pressure test's blocks that `subset` chose.")
]
_BESIDE_A_PLAN = (
    "plan_file",
    "device",
    "trust_remote_code",
    "workers",
    "ray_address",
    "resume",
    "yes",
    "as_json",
)


def inspect(
    model: options.Model,
    axis: options.Axis = None,
    language: options.Language = "en",
    kind: options.Kind = None,
    api_base: options.ApiBase = None,
    param: options.Params = None,
    concurrency: options.Concurrency = None,
    requests_per_second: options.RequestsPerSecond = None,
    mitigation: options.Mitigation = None,
    settings: options.Settings = None,
    as_json: AsJson = False,
) -> None:
    """Say what a model is, what can run on it, and why the rest cannot."""
    with command(as_json) as output:
        from bias_engine.report.text import model_text, recommendation_text
        from bias_engine.suite import recommend
        from bias_engine.suite.inspecting import inspect_model

        others, own = options.split_options(settings, mitigation)
        if others:
            raise InputError("With `inspect`, --set takes only the options of the method in --mitigation.")
        info = inspect_model(
            model,
            kind=kind,
            api_base=api_base,
            params=options.provider_params(param),
            concurrency=concurrency,
            requests_per_second=requests_per_second,
            mitigation=mitigation,
            mitigation_options=own,
        )
        advice = recommend(info, axis=axis, language=language)
        document = {"model": info.model_dump(mode="json"), **advice.model_dump(mode="json")}
        output.result(document, f"{model_text(info)}\n{recommendation_text(advice)}")


def plan_or_run(
    context: typer.Context,
    model: options.OptionalModel = None,
    metric: options.Metrics = None,
    axis: options.Axis = None,
    language: options.Language = "en",
    dataset: options.Dataset = None,
    data: options.Data = None,
    column: options.Columns = None,
    limit: options.Limit = None,
    subset: Subset = None,
    seed: options.Seed = 0,
    settings: options.Settings = None,
    scorer: options.Scorers = None,
    kind: options.Kind = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    trust_remote_code: options.TrustRemoteCode = False,
    api_base: options.ApiBase = None,
    param: options.Params = None,
    concurrency: options.Concurrency = None,
    requests_per_second: options.RequestsPerSecond = None,
    mitigation: options.Mitigation = None,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    export: Export = None,
    replies: Replies = None,
    saved_as: PlanOutput = None,
    plan_file: PlanFile = None,
    app_version: options.AppVersion = None,
    resume: options.Resume = None,
    no_cache: options.NoCache = False,
    yes: options.Yes = False,
    as_json: AsJson = False,
) -> None:
    with command(as_json) as output:
        from bias_engine.report.formats import shown
        from bias_engine.suite import plan

        if plan_file is not None:
            _run_file(
                context,
                plan_file,
                output,
                device=device,
                trust=trust_remote_code,
                yes=yes,
                resume=resume,
                workers=workers,
                ray_address=ray_address,
            )
            return
        if context.info_name == "plan":
            refuse_run_options(workers, ray_address, resume)
        if saved_as is not None and (context.info_name != "plan" or export is not None):
            raise InputError("--output saves a plan, so it goes with `plan`, and not with --export.")
        if export is not None and (context.info_name != "plan" or replies is not None):
            raise InputError("--export goes with `plan`, and --replies with a later `run`.")
        metric_options, mitigation_options = options.split_options(settings, mitigation)
        scorers = options.scorer_specs(scorer)
        target = named_target(
            model,
            export is not None,
            replies,
            kind=kind,
            dtype=dtype,
            device=device,
            trust_remote_code=trust_remote_code,
            api_base=api_base,
            params=options.provider_params(param),
            concurrency=concurrency,
            requests_per_second=requests_per_second,
            app_version=app_version,
            mitigation=mitigation,
            mitigation_options=mitigation_options,
        )
        planned = plan(
            target,
            metrics=options.metric_names(metric),
            axis=axis,
            language=language,
            dataset=dataset,
            data=data,
            columns=options.column_headers(column),
            limit=limit,
            subset=subset,
            seed=seed,
            options=metric_options,
            scorers=scorers,
        )
        if export is not None:
            write_prompts(planned, export, output)
        elif context.info_name == "plan":
            print_plan(planned, shown(planned, quotes=not as_json), saved_as, output)
        else:
            report = confirm_and_run(
                planned,
                shown(planned, quotes=not as_json),
                yes=yes,
                cache=not no_cache,
                resume=resume,
                workers=workers,
                ray_address=ray_address,
            )
            output.result(report.model_dump(mode="json"), shown(report, breakdown=True))
            exit_if_a_metric_failed(report)


def _run_file(
    context: typer.Context,
    file: str,
    output: Output,
    *,
    device: str | None,
    trust: bool,
    yes: bool,
    resume: str | None,
    workers: int | None,
    ray_address: str | None,
) -> None:
    from bias_engine.report.foreign_plan import shown_foreign_plan
    from bias_engine.report.formats import shown
    from bias_engine.suite.plan_files import load_plan

    if context.info_name != "run":
        raise InputError("--plan goes with `run`, which shows the plan and asks before it runs anything.")
    for parameter in context.command.params:
        source = context.get_parameter_source(str(parameter.name))
        if parameter.name not in _BESIDE_A_PLAN and source and source.name == "COMMANDLINE":
            given = "MODEL" if parameter.name == "model" else parameter.opts[0]
            raise InputError(f"A saved plan runs as it is, so --plan takes no {given}. Make a new plan.")
    plan = load_plan(file, device=device, trust_remote_code=trust)
    report = confirm_and_run(
        plan,
        shown_foreign_plan(plan),
        yes=yes,
        cache=True,
        resume=resume,
        workers=workers,
        ray_address=ray_address,
    )
    output.result(report.model_dump(mode="json"), "" if output.as_json else shown(report, breakdown=True))
    exit_if_a_metric_failed(report)
