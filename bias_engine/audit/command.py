"""`audit` and `swap`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bias_engine.audit.spec import AuditSpec, SwapSpec
from bias_engine.commands.flags import PlanOutput, Replies, with_flags
from bias_engine.commands.output import (
    METRIC_FAILED,
    IfUndecided,
    Output,
    Screen,
    exit_unless_let_through,
    tell,
)
from bias_engine.core.errors import InputError
from bias_engine.core.settings import CALLING, RunSpec, TargetSpec

File = Annotated[
    str | None,
    Argument(metavar="[FILE]", help="Your prompts: CSV, TSV, xlsx, JSON Lines, Parquet, or one a line."),
]
Model = Annotated[
    str | None,
    Option(
        "--model", metavar="MODEL", help="A chat model, a function as module:function, or an endpoint's URL."
    ),
]
JUnitFile = Annotated[
    str | None, Option("--junit", metavar="FILE", help="Write each gate and result as a case of JUnit XML.")
]
PlanOnly = Annotated[bool, Option("--plan", help="Show the plan, and run nothing.")]
Export = Annotated[
    str | None,
    Option(metavar="FILE", help="Write the prompts to a .csv, .xlsx or .jsonl file, and run nothing."),
]


@with_flags
def audit(
    *,
    file: File = None,
    model: Model = None,
    spec: AuditSpec,
    undecided: IfUndecided = "fail",
    junit_file: JUnitFile = None,
    target: TargetSpec,
    plan_only: PlanOnly = False,
    saved_as: PlanOutput = None,
    export: Export = None,
    replies: Replies = None,
    running: RunSpec,
    output: Screen,
) -> None:
    """Test your application on its own prompts, with only the group changed."""
    from bias_engine.audit import junit
    from bias_engine.audit.gates import Gates
    from bias_engine.audit.planning import measured_nothing, plan_audit
    from bias_engine.commands import planning

    gates, for_ci = Gates(spec.fail_above, spec.fail_below_ratio), junit.JUnit(junit_file)
    with for_ci.kept():
        if export is not None and replies is not None:
            raise InputError("--export writes the prompts, and --replies goes with a later audit.")
        if saved_as is not None and (not plan_only or export is not None):
            raise InputError("--output saves a plan, so it goes with --plan, and not with --export.")
        if plan_only or export is not None:
            planning.refuse_run_options(running)
            for flag in gates.flags:
                tell(f"Nothing is run, so {flag} checks nothing.")
        options, target = planning.split_options(spec.options, target)
        planned = plan_audit(
            file,
            planning.named_target(model, target, exporting=export is not None, replies=replies),
            **spec.replacing(options=options).given(),
            **{name: value for name, value in target.given().items() if name in CALLING},
        )
        if plan_only or export is not None:
            planning.hand_over(planned, export, saved_as, output, running)
            for_ci.finish([junit.Case("run", "audit", "It was only planned.", "skipped")])
            return
        report = planning.confirm_and_run(planned, output.shown(planned), running)
        held, text = report.verdict, "" if output.as_json else output.shown(report)
        # A log ends with the verdict. A screen's answer has it, and lacks only why none was reached.
        if held and (output.details or not output.stream.isatty()):
            text += f"\n\n{held.message}"
        elif held and held.outcome not in ("passed", "failed"):
            text += f"\n{held.message}"
        output.result(report.model_dump(mode="json"), text)
        if held and output.as_json:
            tell(held.message)
        unmeasured = measured_nothing(report) or planning.nothing_was_usable(report)
        cases = [*junit.gate_cases(report.gates, undecided), *junit.result_cases(report)]
        for_ci.finish(cases + [junit.run_error("Nothing could be measured.")] * unmeasured, report)
        if held:
            exit_unless_let_through(held, undecided)
        planning.exit_if_a_metric_failed(report)
        if unmeasured:
            raise typer.Exit(METRIC_FAILED)


@with_flags
def swap(
    *,
    file: File = None,
    spec: SwapSpec,
    saved_as: Annotated[
        str | None,
        Option(
            "--output",
            metavar="FILE",
            help="Write every row's versions to a new csv, tsv, xlsx or jsonl file, to correct.",
        ),
    ] = None,
    output: Output,
) -> None:
    """Show your prompts as an audit would write them for each group. No model is called."""
    from bias_engine.audit.swapping import preview

    shown = preview(file, spec, saved_as)
    if output.as_json:
        for note in shown.notes:
            tell(f"Note: {note}")
        output.result(shown.swaps.model_dump(mode="json"), "")
    else:
        from bias_engine.audit.swapping import preview_text

        output.result(None, preview_text(shown, every_row=spec.limit is not None))
    if shown.command:
        tell(f"Wrote {saved_as}. Correct it, then audit it with:\n  {shown.command}")
