"""Finding, on this machine, a file or folder that a plan from elsewhere names."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from bias_engine.core.errors import InputError, StalePlan
from bias_engine.core.hashing import sha256
from bias_engine.core.plan import Step
from bias_engine.datasets.formats import large_file
from bias_engine.datasets.tables import read_bytes
from bias_engine.targets.checkpoint import content_revision


def own_files(step: Step) -> list[str]:
    """The user's files that a step reads."""
    matching = step.selection.matching
    paths = (step.selection.path, step.selection.subset, matching and matching.words)
    return [path for path in paths if path]


def places(path: str, beside: Path) -> list[Path]:
    """As written; then from the folder `beside`; then in that folder by its last name."""
    written = Path(os.path.expanduser(path)) if "\0" not in path else Path()  # noqa: PTH111  it never raises
    # Windows's rules split a path from either system.
    return list(dict.fromkeys([written, beside / written, beside / PureWindowsPath(path).name]))


def sha256_here(path: Path) -> str | None:
    """Of an ordinary file within the size limit, or of one that is never read whole.

    A stranger's plan can name a device or a pipe.
    """
    with suppress(OSError, InputError):
        if path.is_file():
            return sha256(read_bytes(str(path)))
    with suppress(OSError, InputError):
        if large := large_file(str(path)):
            return large.sha256()
    return None


def revision_here(path: Path) -> str | None:
    """Of a model's folder or file."""
    with suppress(OSError):
        marks = (path, path / "config.json", path / "adapter_config.json")
        return content_revision(path) if any(mark.is_file() for mark in marks) else None
    return None


def locate(path: str, wanted: str | None, beside: Path, digest: Callable[[Path], str | None]) -> str:
    """The first place that holds the very file. The path stays as written if that is the place."""
    candidates = places(path, beside)
    found = {place: value for place in candidates if (value := digest(place))}
    for place, value in found.items():
        if value == wanted:
            return path if place == candidates[0] else str(place)
    if found:
        raise StalePlan(f"{next(iter(found))} is not what the plan was made for: its sha256 differs.")
    raise InputError(f"The plan needs {path}, which is neither there nor in {beside.resolve()}.")
