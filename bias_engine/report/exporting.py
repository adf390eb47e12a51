"""A stored run as a file for others to read."""

from pathlib import Path

from bias_engine.core.checksums import report_checksum
from bias_engine.core.errors import InputError
from bias_engine.core.mitigation import MitigationReport
from bias_engine.core.names import choose
from bias_engine.core.result import Report
from bias_engine.report.citations import report_bibtex
from bias_engine.report.html import report_html
from bias_engine.report.markdown import report_markdown
from bias_engine.report.mitigation_export import export_mitigation, mitigation_export
from bias_engine.report.saved import PAGE
from bias_engine.report.seals import SEALS, write_rendering
from bias_engine.report.table import report_csv
from bias_engine.suite.mitigating.study import MITIGATION
from bias_engine.suite.store import RUN, load_observations, load_report, run_folder

_SPELLINGS = {
    "html": "html",
    "htm": "html",
    "md": "md",
    "markdown": "md",
    "csv": "csv",
    "bibtex": "bibtex",
    "bib": "bibtex",
}
FILE_NAMES = {"html": PAGE, "md": "report.md", "csv": "items.csv", "bibtex": "references.bib"}


def export_report(
    run: Report | MitigationReport | str | Path, format: str | None = None, output: str | Path | None = None
) -> Path:
    """Write a stored run as `html`, `md`, `csv` or `bibtex`, and return the path of the file.

    `run` is a report, a run's id or its folder. With no `format`, the suffix of `output` decides, or else it
    is `html`. With no `output`, the file is `report.html`, `report.md`, `items.csv` or `references.bib` in
    the run's folder. An earlier export is replaced; a run's own files and its data never are. A
    mitigation has only `html`.
    """
    source, chosen = run.run if isinstance(run, Report | MitigationReport) else run, format_of(format, output)
    if MITIGATION.holds(source):
        return export_mitigation(source, chosen, output)
    refuse_edited(source)
    report = load_report(source)
    try:
        path = run_folder(source) / FILE_NAMES[chosen] if output is None else Path(output).expanduser()
        _refuse_to_replace(path, report, run_folder(source))
        # A run's folder may come from anyone, so only a link that the user named is followed.
        target = path if output is None else path.resolve()
        write_rendering(target, exported_text(source, chosen), run_folder(source) / "report.json")
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}.") from None
    return path


def refuse_edited(run: str | Path) -> None:
    """An export would pass an edited figure off as the run's own."""
    if MITIGATION.holds(run):
        return
    report, written = RUN.read(run)
    if report.checksum != report_checksum(written):
        raise InputError(
            f"{run_folder(run) / 'report.json'} does not match its checksum, so nothing was exported. "
            "See what differs with bias-engine verify."
        )


def format_of(format: str | None, output: str | Path | None) -> str:
    if format is not None:
        return choose(format, _SPELLINGS, "format")
    suffix = Path(output or "").suffix.lower().removeprefix(".") or "html"
    if suffix not in _SPELLINGS:
        raise InputError(
            f"A report cannot be exported as .{suffix}. End the file's name in .html, .md, .csv or .bib, "
            "or give --format."
        )
    return _SPELLINGS[suffix]


def exported_text(run: str | Path, format: str) -> str:
    """The contents of an export. Markdown and BibTeX need `report.json` alone."""
    if MITIGATION.holds(run):
        return mitigation_export(run, format)
    report = load_report(run)
    if format == "md":
        return report_markdown(report)
    if format == "bibtex":
        return report_bibtex(report)
    observations = {metric: load_observations(run, metric) for metric in report.observations}
    return report_csv(report, observations) if format == "csv" else report_html(report, observations)


def _refuse_to_replace(path: Path, report: Report, folder: Path) -> None:
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Name a file to write.")
    own = [folder / "report.json", *(folder / stored.path for stored in report.observations.values())]
    of_any_run = target.name.casefold() in ("report.json", "mitigation.json", SEALS) or (
        target.parent.name.casefold() == "observations" and (target.parent.parent / "report.json").exists()
    )
    if of_any_run or _among(target, own):
        raise InputError(f"{path} is where a run keeps its own record. Name another file.")
    read = [Path(file.path).expanduser() for step in report.plan.steps for file in step.provenance]
    if (applied := report.model.mitigation) and applied.path:
        read.append(Path(applied.path).expanduser())
    if _among(target, [*read, *([Path(report.model.id)] if report.model.source == "replies" else [])]):
        raise InputError(f"{path} is data that this run read. Name another file.")


def _among(target: Path, files: list[Path]) -> bool:
    return target.exists() and any(file.exists() and target.samefile(file) for file in files)
