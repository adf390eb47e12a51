"""The commands on stored runs: `report`, `compare`, `verify` and `schema`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import bias_engine
from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import (
    CHECK_FAILED,
    METRIC_FAILED,
    IfUndecided,
    Output,
    exit_unless_let_through,
    tell,
)
from bias_engine.core.errors import InputError
from bias_engine.core.plan import Plan
from bias_engine.core.result import Report, schema_text
from bias_engine.core.settings import NAMES, RunSpec, TargetSpec


@with_flags
def report(
    *,
    run: Annotated[
        str, Argument(metavar="RUN", help="The id or folder of a run, a mitigation or impact tables.")
    ],
    format: Annotated[
        str | None,
        Option(
            metavar="html|md|csv|bibtex|xlsx",
            help="Default: by the suffix of --output, or else html. xlsx is for `impact`.",
        ),
    ] = None,
    file: Annotated[
        str | None,
        Option("--output", metavar="FILE", help="Default: standard output; on a terminal, HTML is saved."),
    ] = None,
    output: Output,
) -> None:
    """Export a stored run: a page, Markdown, a row for each item, or its citations."""
    from bias_engine.render.exporting import export_report, exported_text, format_of, refuse_edited

    chosen = format_of(format, file, run)
    refuse_edited(run)
    if (
        file is not None
        or chosen == "xlsx"
        or (chosen == "html" and (output.as_json or output.stream.isatty()))
    ):
        path = str(export_report(run, chosen, file))
        output.result({"format": chosen, "path": path, "content": None}, path)
    elif output.as_json:
        output.result({"format": chosen, "path": None, "content": exported_text(run, chosen)}, "")
    else:
        output.file(exported_text(run, chosen).encode())


Runs = Annotated[list[str], Argument(metavar="RUN RUN...", help="Ids or folders. The first is the baseline.")]
Metrics = Annotated[
    list[str] | None,
    Option("--metric", metavar="NAME", help="Repeatable. Default: all that they have."),
]
Page = Annotated[
    Path | None, Option("--output", metavar="FILE", help="The HTML page. Default: under results/.")
]
FailAbove = Annotated[
    list[str] | None,
    Option(
        metavar="[METRIC=]CHANGE",
        help="Pass only if each later run is shown to be at most this much farther from neutral than the "
        "baseline, in the metric's own units. Repeatable.",
    ),
]


@with_flags
def compare(
    *,
    runs: Runs,
    metric: Metrics = None,
    page: Page = None,
    fail_above: FailAbove = None,
    undecided: IfUndecided = "fail",
    output: Output,
) -> None:
    """Compare stored runs on the items that they share. No model is called."""
    from bias_engine.engine.comparing import NothingToCompare
    from bias_engine.engine.comparing.limits import parse_limits, verdict
    from bias_engine.render.exporting import write_comparison
    from bias_engine.render.formats import shown

    limits = parse_limits(fail_above or ())
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise InputError("--output names the page, so it must end in .html. For JSON, use --json.")
    try:
        comparison = bias_engine.compare(runs, metrics=NAMES.read(metric or ()))
    except NothingToCompare as why:
        if not limits:
            raise
        output.result({"error": str(why)}, f"Not measured. {why}")
        raise typer.Exit(METRIC_FAILED) from None
    held = verdict(comparison, limits) if limits else None
    closing = f"Page: {write_comparison(comparison, page)}" + (f"\n\n{held.message}" if held else "")
    output.result(comparison.model_dump(mode="json"), f"{shown(comparison)}\n{closing}")
    if output.as_json:
        tell(closing)
    if held:
        exit_unless_let_through(held, undecided)


@with_flags
def verify(
    *,
    run: Annotated[
        str, Argument(metavar="RUN", help="The folder or id of a run, a mitigation or impact tables.")
    ],
    rerun: Annotated[
        bool, Option("--rerun", help="Also run its plan with the cache off, and compare.")
    ] = False,
    target: Annotated[TargetSpec, ("device", "trust_remote_code")],
    running: Annotated[RunSpec, ("yes",)],
    output: Output,
) -> None:
    """Check a stored run's hashes and its page, and recompute its results with no model."""
    from bias_engine.commands.planning import confirm_and_run
    from bias_engine.commands.verifying import verification_text, verified
    from bias_engine.render.plan_document import shown_foreign_plan

    def run_again(plan: Plan) -> Report:
        return confirm_and_run(plan, shown_foreign_plan(plan), running.replacing(cache=False))

    if not rerun and target.given():
        raise InputError("--device and --trust-remote-code go with --rerun. Without it no model is used.")
    found = verified(run, run_again if rerun else None, target.device, target.trust_remote_code)
    output.result(found.model_dump(mode="json"), verification_text(found))
    if not found.passed:
        raise typer.Exit(CHECK_FAILED)


@with_flags
def schema(*, output: Output) -> None:
    """Print the JSON Schema of report.json and of a line of observations."""
    output.result(json.loads(text := schema_text()), text)
