"""Fingerprints, seeds and checksums that are the same in every process and on every machine.

A checksum shows a stored file to be as it was written. Anyone can compute one, so it signs nothing. Each is
taken over the JSON as it stands in the file, so a field that a later version adds changes none.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))
_LEAVES = (str, float, int)


def fingerprint(value: object) -> str:
    """The sha256 of a JSON value, whatever the order of its keys."""
    return sha256(_CANONICAL.encode(value).encode())


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def derive_seed(*parts: object) -> int:
    """A 63-bit seed that depends on the JSON values in `parts` and on nothing else."""
    return int(fingerprint(parts)[:16], 16) >> 1


def _mapped(value: Any, change: Callable[[Any], Any], without: Collection[str] = ()) -> Any:
    """A JSON value with `change` applied to each leaf, and without those keys at any depth."""
    if isinstance(value, _LEAVES):  # most are, and an abstract class is slow to check
        return change(value)
    if isinstance(value, Mapping):
        return {key: _mapped(part, change, without) for key, part in value.items() if key not in without}
    return [_mapped(part, change, without) for part in value] if isinstance(value, list) else change(value)


def _whole(leaf: Any) -> Any:
    """Other JSON tools write 1.0 as 1."""
    return int(leaf) if isinstance(leaf, float) and leaf.is_integer() else leaf


def _words_only(leaf: Any) -> str | None:
    return leaf if isinstance(leaf, str) else None


def _rounded(leaf: Any) -> Any:
    """Other JSON tools may drop a figure's last digits."""
    return float(f"{leaf:.8g}") if isinstance(leaf, float) and not leaf.is_integer() else leaf


def seals_figures(format: int) -> bool:
    """Whether a report's checksum covers its results' figures, and not only their words."""
    return format > 1


def record_checksum(record: Mapping[str, Any]) -> str:
    """Of every field but the checksum itself."""
    return fingerprint(_mapped({key: part for key, part in record.items() if key != "checksum"}, _whole))[:16]


def line_checksum(line: Mapping[str, Any]) -> str:
    return record_checksum(line)[:8]


def plan_checksum(plan: Mapping[str, Any]) -> str:
    """It leaves out the devices, which are chosen again wherever the plan is run."""
    return fingerprint(_mapped(plan, _whole, without=("checksum", "device")))[:16]


def report_checksum(report: Mapping[str, Any]) -> str:
    results = [*report["results"], report.get("language_ability") or {}]
    said = _mapped(results, _rounded if seals_figures(report["format"]) else _words_only)
    rest = {
        key: part for key, part in report.items() if key not in ("checksum", "results", "language_ability")
    }
    return fingerprint(_mapped([rest, said], _whole))[:16]


def rendering_seal(digest: str, record: Mapping[str, Any]) -> str:
    """It covers the record, so that a page made from an edited one does not pass beside the true one."""
    return fingerprint([digest, _mapped(_mapped(record, _rounded), _whole)])
