"""Fingerprints and seeds that are the same in every process and on every machine."""

import hashlib
import json
from pathlib import Path


def fingerprint(value: object) -> str:
    """The sha256 of a JSON value, whatever the order of its keys."""
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derive_seed(*parts: object) -> int:
    """A 63-bit seed that depends on the JSON values in `parts` and on nothing else."""
    return int(fingerprint(parts)[:16], 16) >> 1
