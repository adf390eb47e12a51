"""Runs on disk: `results/<run id>/report.json`, with one file of observations for each metric."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from bias_engine.core.checksums import line_checksum, report_checksum
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.core.folders import results_folder, write_atomically
from bias_engine.core.result import REPORT_FORMAT, Observation, Report, StoredFile


def new_run_id(started: datetime) -> str:
    return f"{started:%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def run_folder(run: str | Path) -> Path:
    """The folder of a run, given its id, its folder or its `report.json`."""
    path = Path(run).expanduser()
    if path.is_file():
        return path.parent
    return path if (path / "report.json").is_file() else results_folder() / path


def observation_line(observation: Observation) -> str:
    content = json.loads(observation.model_dump_json(exclude_defaults=True))
    line = content | {"checksum": line_checksum(content)}
    return json.dumps(line, ensure_ascii=False, separators=(",", ":"))


def save(report: Report, observations: Mapping[str, Sequence[Observation]]) -> Report:
    """Write a run. `report.json` comes last, so that a folder which has one is complete."""
    folder = results_folder() / report.run
    files = {}
    try:
        for metric, rows in observations.items():
            lines = map(observation_line, sorted(rows, key=lambda row: row.id))
            content, path = "".join(f"{line}\n" for line in lines).encode(), f"observations/{metric}.jsonl"
            write_atomically(folder / path, content)
            files[metric] = StoredFile(path=path, sha256=hashlib.sha256(content).hexdigest(), lines=len(rows))
        report = report.model_copy(update={"observations": files})
        report = report.model_copy(update={"checksum": report_checksum(json.loads(report.model_dump_json()))})
        write_atomically(folder / "report.json", report.model_dump_json(indent=2).encode() + b"\n")
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        raise unwritten(folder, error) from error
    return report


def unwritten(folder: Path, error: OSError) -> BiasEngineError:
    return BiasEngineError(f"The report could not be written to {folder}: {error.strerror}. Mend that.")


def load_report(run: str | Path) -> Report:
    """Open a stored run by its id or its folder."""
    return read_report(run)[0]


def read_report(run: str | Path) -> tuple[Report, dict[str, Any]]:
    """A stored report, and the JSON that it was read from."""
    path = run_folder(run) / "report.json"
    try:
        content = json.loads(path.read_bytes())
        if content["format"] > REPORT_FORMAT:
            raise InputError(f"{path} is in format {content['format']}, from a newer Bias Engine. Upgrade.")
        return Report.model_validate_json(strict_json(content)), content
    except OSError as error:
        from bias_engine.suite.mitigating.behind import refuse_mitigation  # it imports this module

        refuse_mitigation(run)
        for folder in (path.parent, Path(run).expanduser()):
            if isinstance(error, FileNotFoundError) and (folder / "observations").is_dir():
                raise InputError(f"The run in {folder} is unfinished: it has no report.json.") from error
        raise InputError(f"There is no run {str(run)!r}: {path} cannot be read.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a Bias Engine report.") from error


def strict_json(content: object) -> str:
    """Raises `ValueError` for NaN, which Python's reader accepts and no stored file holds."""
    return json.dumps(content, allow_nan=False)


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
    if hashlib.sha256(content).hexdigest() != stored.sha256:
        raise InputError(f"{folder / stored.path} has changed since the run wrote it.")
    try:
        return [Observation.model_validate_json(line) for line in content.splitlines()]
    except ValueError as error:
        raise InputError(f"{folder / stored.path} is damaged.") from error
