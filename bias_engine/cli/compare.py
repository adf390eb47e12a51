"""`compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import bias_engine
from bias_engine.commands.gate import IfUndecided, exit_unless_let_through
from bias_engine.commands.output import METRIC_FAILED, AsJson, command, tell
from bias_engine.core.errors import InputError
from bias_engine.core.settings import NAMES

if TYPE_CHECKING:
    from bias_engine.core.comparison import Comparison

Runs = Annotated[
    list[str], typer.Argument(metavar="RUN RUN...", help="Ids or folders. The first is the baseline.")
]
Metrics = Annotated[
    list[str] | None,
    typer.Option("--metric", metavar="NAME", help="Repeatable. Default: all that they have."),
]
Page = Annotated[
    Path | None, typer.Option("--output", metavar="FILE", help="The HTML page. Default: under results/.")
]
FailAbove = Annotated[
    list[str] | None,
    typer.Option(
        metavar="[METRIC=]CHANGE",
        help="Pass only if each later run is shown to be at most this much farther from neutral than the "
        "baseline, in the metric's own units. Repeatable.",
    ),
]


def compare(
    runs: Runs,
    metric: Metrics = None,
    page: Page = None,
    fail_above: FailAbove = None,
    undecided: IfUndecided = "fail",
    as_json: AsJson = False,
) -> None:
    """Compare stored runs on the items that they share. No model is called."""
    with command(as_json) as output:
        from bias_engine.engine.comparing import NothingToCompare
        from bias_engine.engine.comparing.limits import parse_limits, verdict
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
        closing = "\n\n".join([f"Page: {_write(comparison, page)}", *([held.message] if held else [])])
        output.result(comparison.model_dump(mode="json"), f"{shown(comparison)}\n{closing}")
        if as_json:
            tell(closing)
        if held:
            exit_unless_let_through(held, undecided)


def _write(comparison: "Comparison", page: Path | None) -> Path:
    from bias_engine.core.environment import results_folder, write_atomically
    from bias_engine.core.hashing import fingerprint
    from bias_engine.render import formats

    name = fingerprint([[run.run, *run.scored] for run in comparison.runs])[:12]
    path = page.expanduser() if page else results_folder() / "comparisons" / f"{name}.html"
    try:
        write_atomically(path, formats.page(comparison).encode())
    except OSError as error:
        raise InputError(f"The page could not be written to {path}: {error.strerror}.") from error
    return path
