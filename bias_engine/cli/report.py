"""`report`."""

from typing import Annotated

from typer import Argument, Option

from bias_engine.commands.output import AsJson, command


def report(
    run: Annotated[str, Argument(metavar="RUN", help="The id or folder of a run or a mitigation.")],
    format: Annotated[
        str | None,
        Option(metavar="html|md|csv|bibtex", help="Default: by the suffix of --output, or else html."),
    ] = None,
    file: Annotated[
        str | None,
        Option("--output", metavar="FILE", help="Default: standard output; on a terminal, HTML is saved."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Export a stored run: a page, Markdown, a row for each item, or its citations."""
    with command(as_json) as output:
        from bias_engine.render.exporting import export_report, exported_text, format_of, refuse_edited

        chosen = format_of(format, file)
        refuse_edited(run)
        if file is not None or (chosen == "html" and (as_json or output.stream.isatty())):
            path = str(export_report(run, chosen, file))
            output.result({"format": chosen, "path": path, "content": None}, path)
        elif as_json:
            output.result({"format": chosen, "path": None, "content": exported_text(run, chosen)}, "")
        else:
            output.file(exported_text(run, chosen).encode())
