"""Where downloaded data, cached answers and reports live, and how files are written there."""

import os
import tempfile
import uuid
from pathlib import Path

import platformdirs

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


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
