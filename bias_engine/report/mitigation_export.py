"""A stored mitigation as a file for others to read."""

from pathlib import Path

from bias_engine.core.errors import InputError
from bias_engine.report.html import mitigation_html
from bias_engine.report.saved import PAGE
from bias_engine.report.seals import write_rendering
from bias_engine.suite.mitigating import load_mitigation_report, mitigation_folder
from bias_engine.suite.mitigating.study import MITIGATION


def mitigation_export(run: str | Path, format: str) -> str:
    report = load_mitigation_report(run)
    if format != "html":
        raise InputError(
            f"A mitigation is saved only as html. Its runs can each be saved as {format}:"
            f"{MITIGATION.runs_text(report)}"
        )
    return mitigation_html(report)


def export_mitigation(run: str | Path, format: str, output: str | Path | None) -> Path:
    page = mitigation_export(run, format)
    path = mitigation_folder(run) / PAGE if output is None else Path(output).expanduser()
    # The folder may come from anyone, so only a link that the user named is followed.
    target = path if output is None else path.resolve()
    # No record, fitted file or data has such a name, so none can be replaced.
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A mitigation is saved as a page, so {path} must be a file that ends in .html.")
    try:
        write_rendering(target, page, mitigation_folder(run) / MITIGATION.file)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}.") from None
    return path
