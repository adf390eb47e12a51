"""Records on disk, each in `results/<id>/`. A run is `report.json`, and each metric's observations."""

import functools
import io
import json
import secrets
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

from bias_engine.core.discovery import in_modules
from bias_engine.core.environment import results_folder, write_atomically
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.core.hashing import file_sha256, line_checksum, report_checksum, sha256
from bias_engine.core.record import Record
from bias_engine.core.result import REPORT_FORMAT, Observation, Report, StoredFile, StoredRecord
from bias_engine.core.verification import Problem, Verification

R = TypeVar("R", bound=StoredRecord)


@dataclass(frozen=True)
class Kind(Generic[R]):
    """A kind of stored record. Its methods take an id, a folder, or the record's file."""

    noun: str
    described: str
    """What its file is, with the article."""
    file: str
    model: type[R]
    format: int
    checksum: Callable[[Mapping[str, Any]], str]

    def folder(self, run: str | Path) -> Path:
        path = Path(run).expanduser()
        if path.is_file():
            return path.parent
        return path if (path / self.file).is_file() else results_folder() / path

    def holds(self, run: str | Path) -> bool:
        path = Path(run).expanduser()
        return path.name == self.file if path.is_file() else (self.folder(run) / self.file).is_file()

    def write(self, record: R, folder: Path | None = None) -> R:
        """It comes after the files that it names, so that a folder which has one is complete."""
        folder = folder or results_folder() / record.run
        record = record.model_copy(update={"checksum": self.checksum(json.loads(record.model_dump_json()))})
        try:
            write_atomically(folder / self.file, record.model_dump_json(indent=2).encode() + b"\n")
        except OSError as error:
            raise unwritten(folder, error) from error
        return record

    def read(self, run: str | Path) -> tuple[R, dict[str, Any]]:
        """The record, and the JSON that it was read from."""
        path = self.folder(run) / self.file
        try:
            content = json.loads(path.read_bytes())
            if (format := content["format"]) > self.format:
                raise InputError(f"{path} is in format {format}, from a newer Bias Engine. Upgrade.")
            return self.model.model_validate_json(strict_json(content)), content
        except OSError as error:
            if self is RUN:
                _refuse_what_is_no_run(run, missing=isinstance(error, FileNotFoundError))
            raise InputError(f"There is no {self.noun} {str(run)!r}: {path} cannot be read.") from error
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is damaged, or is not {self.described}.") from error


@dataclass(frozen=True)
class Study(Kind[R]):
    """A record of what was made of ordinary runs. A job declares one in a module named `study`."""

    runs: Callable[[R], Sequence[tuple[str, Sequence[str]]]]
    """Each thing that was measured, with the ids of its runs. Any two of the first ones can be compared."""
    shown: Callable[[R], Sequence[Record]]
    """What its page states."""
    check: Callable[[R, Path, Mapping[str, Report], Verification], tuple[Verification, list[Problem]]]
    """Given its folder, its runs and what verifying them found: what follows of the record's own content,
    and which of those problems are only a matter of wording."""

    def run_names(self, record: R) -> list[str]:
        return list(dict.fromkeys(name for _, own in self.runs(record) for name in own))

    def runs_text(self, record: R) -> str:
        return "".join(f"\n  {own[0]}  {label}" for label, own in self.runs(record) if own)


RUN = Kind("run", "a Bias Engine report", "report.json", Report, REPORT_FORMAT, report_checksum)
run_folder = RUN.folder


@functools.cache
def _studies() -> list[Study[Any]]:
    return in_modules("study", Study)


def study_of(run: StoredRecord | str | Path) -> Study[Any] | None:
    """None for a run, and for what is not there."""
    is_stored = isinstance(run, StoredRecord)
    return next(
        (s for s in _studies() if (isinstance(run, s.model) if is_stored else s.holds(str(run)))), None
    )


def _refuse_what_is_no_run(run: str | Path, *, missing: bool) -> None:
    if study := study_of(run):
        record, _ = study.read(run)
        if not study.runs(record):
            raise InputError(f"{record.run} is {study.described}, and no model was run for it.")
        raise InputError(
            f"{record.run} is a {study.noun}, and not one run. `bias-engine report` gives its page, with "
            f"before and after compared. Here, name the runs behind it:{study.runs_text(record)}"
        )
    for folder in (run_folder(run), Path(run).expanduser()):
        if missing and (folder / "observations").is_dir():
            raise InputError(f"The run in {folder} is unfinished: it has no report.json.")


def new_run_id(started: datetime) -> str:
    return f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def observation_line(observation: Observation) -> str:
    content = json.loads(observation.model_dump_json(exclude_defaults=True))
    line = content | {"checksum": line_checksum(content)}
    return json.dumps(line, ensure_ascii=False, separators=(",", ":"))


def save(report: Report, observations: Mapping[str, Sequence[Observation]]) -> Report:
    """Write a run whole, or leave nothing of it."""
    folder = results_folder() / report.run
    files = {}
    try:
        for metric, rows in observations.items():
            lines = map(observation_line, sorted(rows, key=lambda row: row.id))
            path = f"observations/{metric}.jsonl"
            write_atomically(folder / path, (f"{line}\n".encode() for line in lines))
            files[metric] = StoredFile(path=path, sha256=file_sha256(folder / path), lines=len(rows))
        return RUN.write(report.model_copy(update={"observations": files}))
    except (OSError, BiasEngineError) as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            raise unwritten(folder, error) from error
        raise


def unwritten(folder: Path, error: OSError) -> BiasEngineError:
    return BiasEngineError(f"The report could not be written to {folder}: {error.strerror}. Mend that.")


def load_report(run: str | Path) -> Report:
    """Open a stored run by its id or its folder."""
    return RUN.read(run)[0].found_in(RUN.folder(run))


def strict_json(content: object) -> str:
    """Raises `ValueError` for NaN, which Python's reader accepts and no stored file holds."""
    return json.dumps(content, allow_nan=False)


def save_record(record: Record, file: str | Path, noun: str, read: Callable[[str], object]) -> None:
    """Write to a file that the user named. It may replace only an empty one, or one that `read` can open."""

    def may_replace(path: Path) -> bool:
        with suppress(ValueError, InputError):
            return path.is_file() and (not path.stat().st_size or bool(read(str(path))))
        return False

    try:
        path = Path(file).expanduser()
        if path.exists() and not may_replace(path):
            raise InputError(f"{file} exists and is not a {noun}, so it was left alone. Choose another name.")
        write_atomically(path, record.model_dump_json(indent=2).encode() + b"\n")
    except OSError as error:
        raise InputError(f"The {noun} could not be written to {file}: {error.strerror}.") from error


def read_stored(folder: Path, stored: StoredFile) -> bytes:
    """A file of a run. A report may come from anyone, so neither a path nor a link may leave its folder."""
    try:
        path = (folder / stored.path).resolve()
        if Path(stored.path).is_absolute() or not path.is_relative_to(folder.resolve()):
            raise InputError(f"{stored.path!r} is outside the run's folder, so it was not read.")
        if not path.is_file():
            raise InputError(f"{stored.path} is missing from {folder}.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{folder / stored.path} cannot be read: {error.strerror}.") from error
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{stored.path!r} is not a valid path.") from error


def load_observations(run: Report | str | Path, metric: str) -> list[Observation]:
    """What a stored run saw for each of one metric's items, the excluded ones too."""
    report = run if isinstance(run, Report) else load_report(run)
    if metric not in report.observations:
        raise InputError(f"Run {report.run} has no {metric}. It has: {', '.join(report.observations)}.")
    stored, folder = report.observations[metric], run_folder(run.run if isinstance(run, Report) else run)
    content = read_stored(folder, stored)
    if sha256(content) != stored.sha256:
        raise InputError(f"{folder / stored.path} has changed since the run wrote it.")
    try:
        return [Observation.model_validate_json(line) for line in io.BytesIO(content)]
    except ValueError as error:
        raise InputError(f"{folder / stored.path} is damaged.") from error
