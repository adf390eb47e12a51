"""`mitigate` and `export`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bias_engine.commands.flags import first_given, with_flags
from bias_engine.commands.output import METRIC_FAILED, Output, Screen, tell
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.core.settings import CALLING, RunSpec, TargetSpec
from bias_engine.mitigation.spec import MitigationSpec

Model = Annotated[
    str | None, Argument(metavar="[MODEL]", help="As for `run`. Leave it out to treat the table in --data.")
]
PlanOnly = Annotated[bool, Option("--plan", help="Show the plan and stop. The model is not called.")]
OutputFile = Annotated[
    str | None, Option("--output", metavar="FILE", help="With no MODEL: where to write the treated table.")
]
ExportFolder = Annotated[
    str | None, Option("--export", metavar="FOLDER", help="Then write the mitigated model, as `export` does.")
]
_FOR_A_TABLE = (
    "methods",
    "data",
    "columns",
    "options",
    "axis",
    "seed",
    "output_file",
    "yes",
    "details",
    "output",
)


@with_flags
def mitigate(
    *,
    context: typer.Context,
    model: Model = None,
    spec: MitigationSpec,
    target: Annotated[TargetSpec, TargetSpec.without("mitigation", *CALLING)],
    output_file: OutputFile = None,
    export_folder: ExportFolder = None,
    plan_only: PlanOnly = False,
    running: RunSpec,
    output: Screen,
) -> None:
    """Fit a mitigation, and measure bias and utility before and after it."""
    from bias_engine.commands import planning
    from bias_engine.engine.distributed.cluster import check_workers
    from bias_engine.mitigation.exporting.writing import check_plan
    from bias_engine.mitigation.outcomes import anything_failed
    from bias_engine.mitigation.planning import plan_mitigation
    from bias_engine.mitigation.running import mitigate as run_mitigation

    if model is None:
        if given := first_given(context, beside=_FOR_A_TABLE):
            raise InputError(f"{given} needs a MODEL.")
        _treat_table(spec, output_file, output)
        return
    if output_file is not None:
        raise InputError("--output is for a table, with no MODEL. A fitted file is saved under results/.")
    if plan_only:
        planning.refuse_run_options(running)
    info = planning.named_target(model, target)
    check_workers(info, running.workers, running.ray_address)
    plan = plan_mitigation(info, **spec.given())
    if export_folder is not None:
        check_plan(plan, export_folder)
    text = output.shown(plan) + planning.about_cap(running, plan.measured, (plan.calls, plan.cost))
    if plan_only:
        output.result(plan.model_dump(mode="json"), text)
        return
    planning.confirm(text, yes=running.yes)
    with planning.progress_bar() as on_progress:
        report = run_mitigation(plan, on_progress=on_progress, **planning.run_keywords(running))
    output.show(report)
    if export_folder is not None:
        _export_after(report.run, export_folder)
    if anything_failed(report):
        raise typer.Exit(METRIC_FAILED)


def _export_after(run: str, folder: str) -> None:
    """The report is the command's result, and stands whatever becomes of the export."""
    from bias_engine.mitigation.exporting.card import summary
    from bias_engine.mitigation.exporting.writing import export_model

    try:
        tell(summary(export_model(run, folder)))
    except BiasEngineError as error:
        tell(str(error))
        raise typer.Exit(METRIC_FAILED) from None


@with_flags
def export(
    *,
    run: Annotated[str, Argument(metavar="RUN", help="A mitigation's id or folder.")],
    folder: Annotated[str, Option("--output", metavar="FOLDER", help="A new or empty folder.")],
    method: Annotated[
        str | None, Option("--method", metavar="LABEL", help="Which one, if it tried several.")
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="The base model, if it has moved.")
    ] = None,
    output: Output,
) -> None:
    """Write a mitigated model as a checkpoint, with a model card."""
    from bias_engine.mitigation.exporting.card import summary
    from bias_engine.mitigation.exporting.writing import export_model

    exported = export_model(run, folder, method=method, model=model)
    output.result(exported.model_dump(mode="json"), summary(exported))


def _treat_table(spec: MitigationSpec, file: str | None, output: Screen) -> None:
    from bias_engine.mitigation.tables.document import treated_table_document
    from bias_engine.mitigation.tables.running import mitigate_table

    report = mitigate_table(spec.methods, spec.data, spec.options, spec.axis, spec.seed, file, spec.columns)
    output.result(report.model_dump(mode="json"), output.shown(treated_table_document(report)))
