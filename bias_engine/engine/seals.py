"""The seals that tie what was added to a record's folder, such as a page or a sequel, to that record.

Seals lie beside the record and not in it, since a file can be rendered again and a record never changes.
"""

import json
from pathlib import Path

from bias_engine.core.environment import write_atomically
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import rendering_seal, sha256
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
    return rendering_seal(sha256(content), json.loads(record.read_bytes()))


def add_seal(name: str, content: bytes, record: Path) -> None:
    files = read_seals(record.parent) | {name: seal_of(content, record)}
    write_atomically(record.with_name(SEALS), Seals(files=files).model_dump_json(indent=2).encode() + b"\n")
