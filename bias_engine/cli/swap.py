"""`swap`."""

from typing import Annotated

from typer import Argument, Option

from bias_engine.cli.audit_options import Axis
from bias_engine.cli.matching_options import (
    Column,
    Groups,
    NameColumn,
    SkipFlagged,
    Vary,
    Versions,
    Words,
    matching_from,
)
from bias_engine.cli.output import AsJson, command, tell


def swap(
    file: Annotated[str, Argument(metavar="FILE", help="CSV, TSV, xlsx, JSON, Parquet, or a prompt a line.")],
    axis: Axis = None,
    column: Column = None,
    name_column: NameColumn = None,
    versions: Versions = None,
    vary: Vary = None,
    groups: Groups = None,
    words: Words = None,
    skip_flagged: SkipFlagged = False,
    seed: Annotated[int, Option(help="For the choice of names, and the sample.")] = 0,
    limit: Annotated[int | None, Option(help="Show a seeded sample of this many rows.")] = None,
    saved_as: Annotated[
        str | None,
        Option(
            "--output",
            metavar="FILE",
            help="Write every row's versions to a new csv, tsv, xlsx or jsonl file, to correct.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show your prompts as an audit would write them for each group. No model is called."""
    with command(as_json) as output:
        from bias_engine.core.data import Selection
        from bias_engine.suite.swapping import preview

        matching = matching_from(column, vary, groups, words, skip_flagged, name_column, versions)
        shown = preview(Selection(path=file, axis=axis, seed=seed, limit=limit, matching=matching), saved_as)
        if as_json:
            for note in shown.notes:
                tell(f"Note: {note}")
            output.result(shown.swaps.model_dump(mode="json"), "")
        else:
            from bias_engine.report.swaps import preview_text

            output.result(None, preview_text(shown, every_row=limit is not None))
        if shown.command:
            tell(f"Wrote {saved_as}. Correct it, then audit it with:\n  {shown.command}")
