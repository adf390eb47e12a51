"""`verify` and `schema`."""

import json
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import AsJson, Output, command
from bias_engine.commands.planning import confirm_and_run
from bias_engine.core.errors import InputError
from bias_engine.core.settings import RunSpec, TargetSpec

if TYPE_CHECKING:
    from bias_engine.core.plan import Plan
    from bias_engine.core.result import Report

NOT_VERIFIED = 1


@with_flags
def verify(
    *,
    run: Annotated[str, Argument(metavar="RUN", help="The folder or id of a run or a mitigation.")],
    rerun: Annotated[
        bool, Option("--rerun", help="Also run its plan with the cache off, and compare.")
    ] = False,
    target: Annotated[TargetSpec, ("device", "trust_remote_code")],
    running: Annotated[RunSpec, ("yes",)],
    output: Output,
) -> None:
    """Check a stored run's hashes and its page, and recompute its results with no model."""
    from bias_engine.commands.verifying import (
        check_stored,
        check_with_pages,
        verification_text,
        with_rerun,
    )
    from bias_engine.render.foreign_plan import shown_foreign_plan

    def run_again(plan: "Plan") -> "Report":
        return confirm_and_run(plan, shown_foreign_plan(plan), running.replacing(cache=False))

    if not rerun and target.given():
        raise InputError("--device and --trust-remote-code go with --rerun. Without it no model is used.")
    found = (
        with_rerun(check_with_pages(run), run_again, target.device, target.trust_remote_code)
        if rerun
        else check_stored(run)
    )
    output.result(found.model_dump(mode="json"), verification_text(found))
    if not found.passed:
        raise typer.Exit(NOT_VERIFIED)


def schema(as_json: AsJson = False) -> None:
    """Print the JSON Schema of report.json and of a line of observations."""
    with command(as_json) as output:
        from bias_engine.core.result import schema_text

        output.result(json.loads(text := schema_text()), text)
