"""`audit`."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bias_engine.audit.spec import AuditSpec
from bias_engine.commands.flags import with_flags
from bias_engine.commands.gate import IfUndecided, exit_unless_let_through
from bias_engine.commands.output import METRIC_FAILED, Output, tell
from bias_engine.commands.planning import (
    PlanOutput,
    Replies,
    confirm_and_run,
    exit_if_a_metric_failed,
    named_target,
    print_plan,
    refuse_run_options,
    split_options,
    write_prompts,
)
from bias_engine.core.errors import InputError
from bias_engine.core.gate import Undecided
from bias_engine.core.settings import CALLING, RunSpec, TargetSpec

if TYPE_CHECKING:
    from bias_engine.core.result import Report

File = Annotated[
    str, Argument(metavar="FILE", help="Your prompts: CSV, TSV, xlsx, JSON Lines, Parquet, or one a line.")
]
Model = Annotated[
    str | None,
    Option(
        "--model", metavar="MODEL", help="A chat model, a function as module:function, or an endpoint's URL."
    ),
]
FailAbove = Annotated[
    float | None,
    Option(
        metavar="GAP",
        help="Exit 0 if the gap is shown to be within GAP (percentage points, or the number's unit), "
        "1 if a larger one is found, and 4 if that is undecided.",
    ),
]
PlanOnly = Annotated[bool, Option("--plan", help="Show the plan, and run nothing.")]
Export = Annotated[
    str | None, Option(metavar="FILE", help="Write the prompts to a .csv or .jsonl file, and run nothing.")
]


@with_flags
def audit(
    *,
    file: File,
    model: Model = None,
    spec: AuditSpec,
    fail_above: FailAbove = None,
    undecided: IfUndecided = "fail",
    target: TargetSpec,
    plan_only: PlanOnly = False,
    saved_as: PlanOutput = None,
    export: Export = None,
    replies: Replies = None,
    running: RunSpec,
    output: Output,
) -> None:
    """Test your application on its own prompts, with only the group changed."""
    from bias_engine.audit.planning import plan_audit
    from bias_engine.audit.verdict import with_limit
    from bias_engine.render.formats import shown

    if export is not None and replies is not None:
        raise InputError("--export writes the prompts, and --replies goes with a later audit.")
    if saved_as is not None and (not plan_only or export is not None):
        raise InputError("--output saves a plan, so it goes with --plan, and not with --export.")
    if plan_only or export is not None:
        refuse_run_options(running)
        if fail_above is not None:
            tell("Nothing is run, so --fail-above checks nothing.")
    options, target = split_options(spec.options, target)
    planned = plan_audit(
        file,
        named_target(model, target, exporting=export is not None, replies=replies),
        **spec.replacing(options=options).given(),
        **{name: value for name, value in target.given().items() if name in CALLING},
    )
    if fail_above is not None:
        planned = with_limit(planned, fail_above)
    if export is not None:
        write_prompts(planned, export, output)
    elif plan_only:
        print_plan(planned, shown(planned, quotes=not output.as_json), saved_as, output)
    else:
        _conclude(confirm_and_run(planned, shown(planned), running), output, fail_above, undecided)


def _conclude(report: "Report", output: Output, fail_above: float | None, undecided: Undecided) -> None:
    from bias_engine.audit.planning import measured_nothing
    from bias_engine.audit.verdict import verdict
    from bias_engine.render.formats import shown

    held = None if fail_above is None else verdict(report, fail_above)
    text = "" if output.as_json else shown(report)
    output.result(report.model_dump(mode="json"), f"{text}\n\n{held.message}" if held else text)
    if held and output.as_json:
        tell(held.message)
    if held:
        exit_unless_let_through(held, undecided)
    exit_if_a_metric_failed(report)
    if measured_nothing(report):
        raise typer.Exit(METRIC_FAILED)
