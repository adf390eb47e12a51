"""The commands on stored runs: `show`, `report`, `compare`, `verify` and `schema`."""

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
    Screen,
    exit_unless_let_through,
    tell,
)
from bias_engine.core.checkpoints import CheckpointSpec
from bias_engine.core.errors import InputError
from bias_engine.core.plan import Plan
from bias_engine.core.result import Report, schema_text
from bias_engine.core.settings import NAMES, RunSpec, TargetSpec


@with_flags
def show(
    *,
    run: Annotated[str, Argument(metavar="RUN", help="The id or folder of any stored result.")],
    output: Output,
) -> None:
    """Print a stored result in full. No model is called."""
    from bias_engine.render.exporting import stored_document
    from bias_engine.render.formats import shown

    document = stored_document(run)
    text = shown(document, breakdown=True, quotes=not output.as_json)
    output.result({"answer": " ".join(document.answer), "text": text}, text)


@with_flags
def report(
    *,
    runs: Annotated[
        list[str],
        Argument(
            metavar="RUN...",
            help="The id or folder of a run, a mitigation or impact tables. Several runs are compared.",
        ),
    ],
    format: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="html, md, csv or bib; for a paper, tex, pdf, svg or methods; for `impact`, xlsx. Default: "
            "by the suffix of --output, or else html.",
        ),
    ] = None,
    file: Annotated[
        str | None,
        Option(
            "--output", metavar="FILE", help="Default: standard output; on a terminal, all but text is saved."
        ),
    ] = None,
    output: Output,
) -> None:
    """Export stored runs: a page, Markdown, CSV, or a paper's tables, figures, methods and citations."""
    from bias_engine.render import exporting

    chosen = exporting.format_of(format, file, runs[0] if len(runs) == 1 else None)
    unreadable = chosen in ("html", "pdf", "svg") and (output.as_json or output.stream.isatty())
    # A notebook's standard output takes only text.
    no_bytes = chosen == "pdf" and not hasattr(output.stream, "buffer")
    if file is not None or chosen == "xlsx" or unreadable or no_bytes:
        path = str(exporting.export_report(runs, chosen, file))
        output.result({"format": chosen, "path": path, "content": None}, path)
        return
    if len(runs) == 1:
        exporting.refuse_edited(runs[0])
        content = exporting.exported(runs[0], chosen)
    else:
        content = exporting.exported_comparison(exporting.compared(runs), chosen, runs)
    if output.as_json:
        output.result({"format": chosen, "path": None, "content": content.decode()}, "")
    else:
        output.file(content)


Runs = Annotated[list[str], Argument(metavar="RUN RUN...", help="Ids or folders. The first is the baseline.")]
Metrics = Annotated[
    list[str] | None,
    Option("--metric", metavar="NAME", help="Repeatable. Default: all that they have."),
]
Page = Annotated[
    Path | None,
    Option(
        "--output",
        metavar="FILE",
        help="As .html, .md, .csv, .tex, .pdf, .svg or .bib. Default: a page under results/.",
    ),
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
    series: CheckpointSpec,
    page: Page = None,
    fail_above: FailAbove = None,
    undecided: IfUndecided = "fail",
    output: Screen,
) -> None:
    """Compare stored runs on the items that they share. No model is called."""
    from bias_engine.engine.comparing import NothingToCompare
    from bias_engine.engine.comparing.limits import parse_limits, verdict
    from bias_engine.render.exporting import format_of, write_comparison

    limits = parse_limits(fail_above or ())
    if page and page.suffix.lower() in ("", ".json"):
        raise InputError("--output must end in the suffix of a format, such as .html. For JSON, use --json.")
    chosen = format_of(None, page)
    try:
        comparison = bias_engine.compare(runs, metrics=NAMES.read(metric or ()), **series.given())
    except NothingToCompare as why:
        if not limits:
            raise
        output.result({"error": str(why)}, f"Not measured. {why}")
        raise typer.Exit(METRIC_FAILED) from None
    held = verdict(comparison, limits) if limits else None
    written = write_comparison(comparison, page, chosen, runs)
    closing = f"{'Page' if chosen == 'html' else 'Wrote'}: {written}" + (
        f"\n\n{held.message}" if held else ""
    )
    output.result(comparison.model_dump(mode="json"), f"{output.shown(comparison)}\n{closing}")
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
