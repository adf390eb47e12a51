"""A stored run as a file for others to read, sealed where it lies in the run's folder."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol, TypeVar, runtime_checkable

from bias_engine.core.comparison import Comparison
from bias_engine.core.environment import results_folder, write_atomically
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.core.hashing import file_sha256, fingerprint
from bias_engine.core.names import choose
from bias_engine.core.result import Report
from bias_engine.core.sequel import Sequel
from bias_engine.datasets.tables.writing import workbook_bytes
from bias_engine.engine.seals import SEALS, add_seal, read_seals
from bias_engine.engine.sequels import FOLDER, keep
from bias_engine.engine.store import RUN, load_observations, load_report, study_of
from bias_engine.render.citations import report_bibtex
from bias_engine.render.document import Document
from bias_engine.render.formats import (
    PAGE,
    RENDERERS,
    WORKBOOK,
    document_of,
    own_document,
    page,
    saved,
    sheets_of,
    with_sequels,
)
from bias_engine.render.table import comparison_csv, report_csv

S = TypeVar("S", bound=Sequel)


def write_rendering(path: Path, text: str | bytes, record: Path) -> None:
    """Write what was rendered from `record`, and seal it if it lies in the record's folder."""
    write_atomically(path, content := text.encode() if isinstance(text, str) else text)
    folder, written = record.parent.resolve(), path.resolve()
    if written.is_relative_to(folder):
        add_seal(written.relative_to(folder).as_posix(), content, record)


_DATA_FILES = {"csv": "items.csv", "bibtex": "references.bib"}
# `verify` holds a file of such a name to the run, so none is a name that a user's own file may have.
_FOR_PAPERS = {
    "tex": "bias-tables.tex",
    "pdf": "bias-figures.pdf",
    "svg": "bias-figures.svg",
    "methods": "bias-methods.txt",
}


class HasRun(Protocol):
    """A report of any job."""

    @property
    def run(self) -> str: ...


@runtime_checkable
class HasComparison(Protocol):
    """What `run` gives for several models."""

    @property
    def reports(self) -> Sequence[Report]: ...

    @property
    def comparison(self) -> Comparison | None: ...


def file_names() -> dict[str, str]:
    """By format."""
    return {format: each.file for format, each in RENDERERS.items()} | _DATA_FILES | _FOR_PAPERS


def export_report(
    run: HasRun | str | Path | Comparison | HasComparison | Sequence[HasRun | str | Path],
    format: str | None = None,
    output: str | Path | None = None,
) -> Path:
    """Write a stored run, or the comparison of several, and return the path of the file.

    `run` is a report, a run's id or its folder, a list of those, or a `Comparison`. `format` is `html`, `md`,
    `csv` or `bibtex`, or for a paper `tex`, `pdf`, `svg` or `methods`. With none, the suffix of `output`
    decides, or else it is `html`. With no `output`, the file goes in the run's folder, and a comparison's in
    `results/comparisons/`. An earlier export is replaced; a run's own files and its data never are. A
    mitigation has no `md` or `csv`. Impact tables have `html`, `md` and `xlsx`.
    """
    if isinstance(run, HasComparison):
        run = run.comparison or run.reports
    if isinstance(run, Comparison):
        return write_comparison(run, output, format)
    given = [run] if isinstance(run, str) or not isinstance(run, Sequence) else run
    sources = [each if isinstance(each, str | Path) else each.run for each in given]
    if len(sources) != 1:
        return write_comparison(compared(sources), output, format, sources)
    (source,) = sources
    chosen = format_of(format, output, source)
    refuse_edited(source)
    kind = study_of(source) or RUN
    record, content = kind.folder(source) / kind.file, exported(source, chosen)
    usual = WORKBOOK if chosen == "xlsx" else file_names()[chosen]
    path = record.with_name(usual) if output is None else Path(output).expanduser()
    try:
        # A run's folder may come from anyone, so only a link that the user named is followed.
        target = path if output is None else path.resolve()
        if kind is RUN:
            _refuse_to_replace(path, load_report(source), record.parent)
        elif sheets_of(kind.model):
            _refuse_to_replace_data(target, chosen, kind.read(source)[0])
        elif target.suffix.lower() not in (suffix := Path(usual).suffix, *[".htm"] * (chosen == "html")):
            # No record or fitted file has such a name.
            raise InputError(
                f"A {kind.noun} is saved as {chosen}, so {path} must be a file that ends in {suffix}."
            )
        elif chosen == "methods" and output is not None and target.is_file():
            _refuse_to_replace_text(target)
        write_rendering(target, content, record)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}.") from None
    return path


def write_page(report: HasRun, record: Path) -> None:
    """The page beside a record that has just been stored."""
    try:
        write_rendering(record.with_name(PAGE), page(report), record)
    except Exception as error:  # noqa: BLE001  the run is stored, and may have been paid for
        # The error's own text could quote a row.
        warnings.warn(
            f"Run {report.run} is saved, but {PAGE} could not be written ({type(error).__name__}). "
            f"`bias-engine report {report.run} --format html` tries again.",
            RuntimeWarning,
            stacklevel=3,
        )


def add_to_run(sequel: S, folder: Path) -> S | None:
    """Keep it in the folder of the run that it follows, and write that run's page again.

    A folder that cannot take it gives a warning and None, since the work is done and may have been paid for.
    """
    kept = None
    try:
        kept = keep(sequel, folder)
        write_rendering(folder / PAGE, exported_text(folder, "html"), folder / RUN.file)
    except (OSError, BiasEngineError) as error:
        cause = getattr(error.__cause__ or error, "strerror", None) or str(error).removesuffix(".")
        if kept:
            said = f"{sequel.run} is kept in {folder}, but {PAGE} could not be written again: {cause}."
        else:
            home = f"It is stored in {results_folder() / sequel.run}." if study_of(sequel) else ""
            advice = home or "Copy that folder to where you can write, and give the copy the same input."
            said = f"{sequel.run} could not be added to {folder}: {cause}. That run is unchanged. {advice}"
        warnings.warn(said, RuntimeWarning, stacklevel=3)
    return kept


def write_comparison(
    comparison: Comparison,
    file: str | Path | None = None,
    format: str | None = None,
    runs: Sequence[str | Path] = (),
) -> Path:
    """Its page or another export, under `results/` unless a file is named. `runs` say where its runs lie."""
    chosen = format_of(format, file)
    content = exported_comparison(comparison, chosen, runs)
    name = fingerprint([[run.run, *run.scored] for run in comparison.runs])[:12]
    usual = results_folder() / "comparisons" / f"{name}{Path(file_names()[chosen]).suffix}"
    path = Path(file).expanduser() if file else usual
    try:
        for run in filter(RUN.holds, runs or [each.run for each in comparison.runs]):
            _refuse_to_replace(path, load_report(run), RUN.folder(run))
        _refuse_a_runs_export(path.resolve())
        write_atomically(path, content)
    except OSError as error:
        raise InputError(f"The comparison could not be written to {path}: {error.strerror}.") from error
    return path


def _refuse_a_runs_export(target: Path) -> None:
    """`verify` would hold it to that one run, and fail."""
    for folder in target.parents:
        name = target.relative_to(folder).as_posix()
        is_stored = RUN.holds(folder / RUN.file) or (folder / SEALS).is_file()
        if is_stored and name in (*file_names().values(), *read_seals(folder)):
            raise InputError(f"{target} is where a run keeps its own export. Name another file.")


def refuse_edited(run: str | Path) -> None:
    """An export would pass an edited figure off as the run's own."""
    kind = study_of(run) or RUN
    record, written = kind.read(run)
    if record.checksum != kind.checksum(written):
        raise InputError(
            f"{kind.folder(run) / kind.file} does not match its checksum, so nothing was exported. "
            "See what differs with bias-engine verify."
        )


def format_of(format: str | None, output: str | Path | None, run: str | Path | None = None) -> str:
    study = None if run is None else study_of(run)
    files = file_names() | ({"xlsx": WORKBOOK} if study and sheets_of(study.model) else {})
    # Whoever asks for a .txt expects the report, and not its methods alone.
    suffixes = {Path(file).suffix[1:]: name for name, file in files.items() if name != "methods"}
    others = {spelling: name for name, each in RENDERERS.items() for spelling in each.spellings}
    spellings = {name: name for name in files} | suffixes | others | {"latex": "tex"}
    if format is not None:
        return choose(format, spellings, "format")
    suffix = Path(output or "").suffix.lower().removeprefix(".") or "html"
    if suffix not in spellings:
        *first, last = (f".{each}" for each in suffixes)
        raise InputError(
            f"A report cannot be exported as .{suffix}. End the file's name in {', '.join(first)} or {last}, "
            "or give --format."
        )
    return spellings[suffix]


def exported(run: str | Path, format: str) -> bytes:
    """The contents of an export of one record."""
    study = study_of(run)
    if study and (sheets := sheets_of(study.model)):
        return (
            workbook_bytes(sheets(study.read(run)[0]))
            if format == "xlsx"
            else exported_text(run, format).encode()
        )
    if format in _FOR_PAPERS or (study and format == "bibtex"):
        from bias_engine.render.paper import stored

        return stored.written(stored.manuscript_of(run), format)
    return exported_text(run, format).encode()


def exported_comparison(comparison: Comparison, format: str, runs: Sequence[str | Path] = ()) -> bytes:
    """A paper's files read the runs' plans too: from `runs` if they are given, or else from `results/`."""
    if format in RENDERERS:
        return RENDERERS[format](comparison).encode()
    if format == "csv":
        return comparison_csv(comparison).encode()
    from bias_engine.render.paper import stored

    runs = runs or [each.run for each in comparison.runs]
    for run in runs:
        if not RUN.holds(run):
            raise InputError(f"Run {run} is not in {results_folder()}. Give the runs' folders instead.")
        refuse_edited(run)
    return stored.written(stored.manuscript_of_several(comparison, runs), format)


def compared(runs: Sequence[str | Path]) -> Comparison:
    from bias_engine.engine.comparing import compare

    for run in runs:
        refuse_edited(run)
    return compare(runs)


def stored_document(run: str | Path) -> Document:
    """Of a record of any job, with what followed it."""
    refuse_edited(run)
    if study := study_of(run):
        return document_of(study.read(run)[0])
    report, folder = load_report(run), RUN.folder(run)
    document = own_document(report, observations=partial(load_observations, run))
    return replace(with_sequels(document, report, folder), closing=saved(folder / RUN.file))


def exported_text(run: str | Path, format: str) -> str:
    """An export that is no part of a paper. One that quotes no item needs `report.json` alone."""
    if study := study_of(run):
        record, _ = study.read(run)
        if sheets_of(study.model):
            if format not in RENDERERS:
                raise InputError(f"A {study.noun} is saved as html, md or xlsx.")
            return RENDERERS[format](record)
        if format != "html":
            raise InputError(
                f"A {study.noun} is not saved as {format}. Its runs can each be:{study.runs_text(record)}"
            )
        return page(record)
    report = load_report(run)
    if format == "bibtex":
        return report_bibtex(report)
    renderer = RENDERERS.get(format)
    read = report.observations if renderer is None or renderer.quotes else ()
    observations = {metric: load_observations(run, metric) for metric in read}
    if renderer is None:
        return report_csv(report, observations)
    document = own_document(report, observations=lambda metric: observations.get(metric, ()))
    return renderer(with_sequels(document, report, RUN.folder(run)))


def _refuse_to_replace(path: Path, report: Report, folder: Path) -> None:
    target = path.resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is a folder or a device. Name a file to write.")
    own = [folder / "report.json", *(folder / stored.path for stored in report.observations.values())]
    of_any_run = target.name.casefold() in ("report.json", "mitigation.json", SEALS) or (
        target.parent.name.casefold() == "observations" and (target.parent.parent / "report.json").exists()
    )
    if of_any_run or _among(target, [*own, *folder.glob(f"{FOLDER}/**/*.json")]):
        raise InputError(f"{path} is where a run keeps its own record. Name another file.")
    read = [Path(file.path).expanduser() for step in report.plan.steps for file in step.provenance]
    if (applied := report.model.mitigation) and applied.path:
        read.append(Path(applied.path).expanduser())
    if _among(target, [*read, *([Path(report.model.id)] if report.model.source == "replies" else [])]):
        raise InputError(f"{path} is data that this run read. Name another file.")


def _refuse_to_replace_data(target: Path, format: str, record: object) -> None:
    """The table that was read may be a workbook too. Its sha256 tells it under any name."""
    if target.suffix.lower() not in (f".{format}", *[".htm"] * (format == "html")):
        raise InputError(f"{target.name} must be a file that ends in .{format}.")
    if target.is_file() and (
        _among(target, [Path(getattr(record, "file", "")).expanduser()])
        or file_sha256(target) == getattr(record, "sha256", None)
    ):
        raise InputError(f"{target.name} is the data that was read. Name another file.")


def _refuse_to_replace_text(target: Path) -> None:
    """The data of a fit may be a text file too."""
    if not target.read_bytes().startswith(b"We measured "):
        raise InputError(f"{target} exists and is not an earlier export, so it was left alone.")


def _among(target: Path, files: list[Path]) -> bool:
    return target.exists() and any(file.exists() and target.samefile(file) for file in files)
