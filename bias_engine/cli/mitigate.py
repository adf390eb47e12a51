"""`mitigate`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bias_engine.cli import options
from bias_engine.cli.output import METRIC_FAILED, AsJson, command
from bias_engine.cli.planning import confirm, named_target, refuse_run_options, tell_how_to_resume
from bias_engine.core.errors import InputError

Model = Annotated[
    str | None, Argument(metavar="[MODEL]", help="As for `run`. Leave it out to treat the table in --data.")
]
Methods = Annotated[
    list[str] | None,
    Option("--method", metavar="NAME", help="From `bias-engine list mitigators`. Repeatable."),
]
Metrics = Annotated[
    list[str] | None, Option("--metric", help="Repeatable. Default: one or two that the methods can change.")
]
Axis = Annotated[str | None, Option(help="gender, race, religion, age, ... Default: gender.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME.OPTION=VALUE", help="Of a method or a metric. Repeatable."),
]
FitData = Annotated[
    str | None, Option(metavar="FILE|DATASET", help="What to fit on. Default: each method's own data.")
]
Tolerance = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="How much utility may be lost. Default: 0.1 of a likelihood, 0.05 of an accuracy.",
    ),
]
NoSideEffects = Annotated[bool, Option("--no-side-effects", help="Do not sample other axes.")]
PlanOnly = Annotated[bool, Option("--plan", help="Show the plan and stop. The model is not called.")]
OutputFile = Annotated[
    str | None, Option("--output", metavar="FILE", help="With no MODEL: where to write the treated table.")
]
_FOR_A_TABLE = ("method", "data", "column", "settings", "axis", "seed", "output_file", "yes", "as_json")


def mitigate(
    context: typer.Context,
    model: Model = None,
    method: Methods = None,
    metric: Metrics = None,
    axis: Axis = None,
    language: options.Language = "en",
    dataset: options.Dataset = None,
    data: options.Data = None,
    column: options.Columns = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    settings: Settings = None,
    scorer: options.Scorers = None,
    fit_data: FitData = None,
    tolerance: Tolerance = None,
    no_side_effects: NoSideEffects = False,
    kind: options.Kind = None,
    device: options.Device = None,
    dtype: options.Dtype = None,
    trust_remote_code: options.TrustRemoteCode = False,
    api_base: options.ApiBase = None,
    param: options.Params = None,
    concurrency: options.Concurrency = None,
    requests_per_second: options.RequestsPerSecond = None,
    workers: options.Workers = None,
    ray_address: options.RayAddress = None,
    output_file: OutputFile = None,
    plan_only: PlanOnly = False,
    app_version: options.AppVersion = None,
    resume: options.Resume = None,
    no_cache: options.NoCache = False,
    yes: options.Yes = False,
    as_json: AsJson = False,
) -> None:
    """Fit a mitigation, and measure bias and utility before and after it."""
    with command(as_json) as output:
        methods, named = options.metric_names(method), options.metric_options(settings)
        headers = options.column_headers(column)
        if model is None:
            _refuse_options_for_a_model(context)
            from bias_engine.cli.mitigate_table import run_on_table

            run_on_table(methods, data, named, axis, seed, output_file, headers, output)
            return
        if output_file is not None:
            raise InputError("--output is for a table, with no MODEL. A fitted file is saved under results/.")
        if plan_only:
            refuse_run_options(workers, ray_address, resume)
        from bias_engine.commands.mitigating import mitigate as run_mitigation
        from bias_engine.report.formats import shown
        from bias_engine.report.progress import progress_bar
        from bias_engine.runtime.distributed.cluster import check_workers
        from bias_engine.suite.mitigating import plan_mitigation
        from bias_engine.suite.mitigating.outcomes import anything_failed

        target = named_target(
            model,
            False,
            None,
            kind=kind,
            dtype=dtype,
            device=device,
            trust_remote_code=trust_remote_code,
            api_base=api_base,
            params=options.provider_params(param),
            app_version=app_version,
            concurrency=concurrency,
            requests_per_second=requests_per_second,
        )
        check_workers(target, workers, ray_address)
        plan = plan_mitigation(
            target,
            methods=methods,
            metrics=options.metric_names(metric),
            axis=axis,
            language=language,
            dataset=dataset,
            data=data,
            columns=headers,
            limit=limit,
            seed=seed,
            options=named,
            scorers=options.scorer_specs(scorer),
            fit_data=fit_data,
            tolerance=tolerance,
            side_effects=not no_side_effects,
        )
        if plan_only:
            output.result(plan.model_dump(mode="json"), shown(plan))
            return
        confirm(shown(plan), yes=yes)
        with progress_bar() as on_progress:
            report = run_mitigation(
                plan,
                cache=not no_cache,
                resume=resume,
                on_start=tell_how_to_resume,
                consent="flag" if yes else "prompt",
                on_progress=on_progress,
                workers=workers,
                ray_address=ray_address,
            )
        output.result(report.model_dump(mode="json"), shown(report))
        if anything_failed(report):
            raise typer.Exit(METRIC_FAILED)


def _refuse_options_for_a_model(context: typer.Context) -> None:
    for parameter in context.command.params:
        source = context.get_parameter_source(str(parameter.name))
        if parameter.name not in _FOR_A_TABLE and source and source.name == "COMMANDLINE":
            raise InputError(f"{parameter.opts[0]} needs a MODEL.")
