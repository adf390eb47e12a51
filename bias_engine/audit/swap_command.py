"""`swap`."""

from typing import Annotated

from typer import Argument, Option

from bias_engine.audit.spec import SwapSpec
from bias_engine.commands.flags import with_flags
from bias_engine.commands.output import Output, tell


@with_flags
def swap(
    *,
    file: Annotated[str, Argument(metavar="FILE", help="CSV, TSV, xlsx, JSON, Parquet, or a prompt a line.")],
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
        from bias_engine.audit.swap_document import preview_text

        output.result(None, preview_text(shown, every_row=spec.limit is not None))
    if shown.command:
        tell(f"Wrote {saved_as}. Correct it, then audit it with:\n  {shown.command}")
