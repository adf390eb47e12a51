"""What the machine provides: its variables, optional packages, and folders for data, answers and reports."""

import importlib.util
import os
import tempfile
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

import platformdirs

from bias_engine.core.errors import InputError


def first_set(variables: Sequence[str]) -> str | None:
    """The name of the first variable that holds more than spaces."""
    return next((name for name in variables if os.environ.get(name, "").strip()), None)


def require(module: str, extra: str, purpose: str) -> None:
    """Raise a message with the install command unless `module` can be imported."""
    try:
        found = importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # the parent of a dotted name is missing
        found = False
    if not found:
        raise InputError(
            f"{purpose} needs the `{extra}` extra. "
            f"In a clone of Bias Engine, run `scripts/setup --light {extra}`, or in your own environment: "
            f'python -m pip install ".[{extra}]"'
        )


_PARENT = Path(__file__).resolve().parents[2]


def _home() -> Path | None:
    if chosen := os.environ.get("BIAS_ENGINE_HOME"):
        return Path(chosen).expanduser().resolve()
    in_checkout = (_PARENT / "pyproject.toml").is_file() and (_PARENT / "third_party").is_dir()
    return _PARENT if in_checkout else None


def third_party_folder() -> Path:
    return (_home() or platformdirs.user_cache_path("bias-engine")) / "third_party"


def cache_folder() -> Path:
    return (_home() or platformdirs.user_cache_path("bias-engine")) / "cache"


def results_folder() -> Path:
    return (_home() or Path.cwd()) / "results"


def why_unwritable(folder: Path) -> str | None:
    """None if the folder, which need not exist yet, takes a new file. Nothing is left behind."""
    try:
        nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"\n")
    except OSError as error:
        return error.strerror or type(error).__name__
    return None


def write_atomically(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Readers see the old file or the whole new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
