"""Seals on the pages and exports in a run's folder. They tie a file's bytes to the record that it shows.

They lie beside the record and not in it, since a file can be rendered again and a record never changes.
"""

import hashlib
import json
from pathlib import Path

from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import rendering_seal
from bias_engine.core.record import Record
from bias_engine.core.result import StoredFile
from bias_engine.engine.store import read_stored

SEALS = "seals.json"


class Seals(Record):
    format: int = 1
    files: dict[str, str] = {}
    """By path in the run's folder."""


def in_folder(folder: Path, name: str) -> bytes:
    return read_stored(folder, StoredFile(path=name, sha256=""))


def read_seals(folder: Path) -> dict[str, str]:
    """Seals that are missing or damaged vouch for nothing."""
    try:
        return Seals.model_validate_json(in_folder(folder, SEALS)).files
    except (InputError, ValueError):
        return {}


def seal_of(content: bytes, record: Path) -> str:
    return rendering_seal(hashlib.sha256(content).hexdigest(), json.loads(record.read_bytes()))


def write_rendering(path: Path, text: str, record: Path) -> None:
    """Write what was rendered from `record`, and seal it if it lies in the record's folder."""
    write_atomically(path, content := text.encode())
    folder, written = record.parent.resolve(), path.resolve()
    if written.is_relative_to(folder):
        files = read_seals(folder) | {written.relative_to(folder).as_posix(): seal_of(content, record)}
        write_atomically(folder / SEALS, Seals(files=files).model_dump_json(indent=2).encode() + b"\n")
