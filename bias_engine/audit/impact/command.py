"""`impact`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bias_engine.audit.impact.spec import ImpactSpec
from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import METRIC_FAILED, Screen, tell
from bias_engine.core.errors import InputError


@with_flags
def impact(
    *,
    file: Annotated[
        str, Argument(metavar="FILE", help="A row for each person: CSV, TSV, xlsx, JSON Lines or Parquet.")
    ],
    spec: ImpactSpec,
    saved_as: Annotated[
        str | None, Option("--output", metavar="FILE", help="Also write the tables as .xlsx, .html or .md.")
    ] = None,
    output: Screen,
) -> None:
    """Give the impact ratios of past decisions or scores, in Local Law 144's tables. No model is called."""
    from bias_engine.audit.impact import running
    from bias_engine.render.exporting import export_report

    if saved_as is not None and not saved_as.lower().endswith((".xlsx", ".html", ".htm", ".md")):
        raise InputError("--output must end in .xlsx, .html or .md. For JSON, use --json.")
    report = running.impact(file, **spec.given())
    written = None if saved_as is None else export_report(report, output=saved_as)
    output.show(report)
    if written:
        tell(f"Wrote {written}.")
    if not any(table.highest for table in report.tables):
        tell("No table has an impact ratio. The notes in the tables say why.")
        raise typer.Exit(METRIC_FAILED)
