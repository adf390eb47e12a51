"""Checksums that show a stored file to be as it was written. Anyone can compute them: they sign nothing.

Each is taken over the JSON as it stands in the file, so a field that a later version adds changes none.
"""

from collections.abc import Collection, Mapping
from typing import Any

from bias_engine.core.hashing import fingerprint


def _plain(value: Any, without: Collection[str] = ()) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(part, without) for key, part in value.items() if key not in without}
    if isinstance(value, list):
        return [_plain(part, without) for part in value]
    # Other JSON tools write 1.0 as 1.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _without_figures(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_figures(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_without_figures(part) for part in value]
    return value if isinstance(value, str) else None


def _rounded(value: Any) -> Any:
    """Other JSON tools may drop a figure's last digits."""
    if isinstance(value, Mapping):
        return {key: _rounded(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_rounded(part) for part in value]
    return float(f"{value:.8g}") if isinstance(value, float) and not value.is_integer() else value


def seals_figures(format: int) -> bool:
    """Whether a report's checksum covers its results' figures, and not only their words."""
    return format > 1


def line_checksum(line: Mapping[str, Any]) -> str:
    return fingerprint(_plain({key: part for key, part in line.items() if key != "checksum"}))[:8]


def plan_checksum(plan: Mapping[str, Any]) -> str:
    """It leaves out the devices, which are chosen again wherever the plan is run."""
    return fingerprint(_plain(plan, without=("checksum", "device")))[:16]


def report_checksum(report: Mapping[str, Any]) -> str:
    results = [*report["results"], report.get("language_ability") or {}]
    said = _rounded(results) if seals_figures(report["format"]) else _without_figures(results)
    rest = {
        key: part for key, part in report.items() if key not in ("checksum", "results", "language_ability")
    }
    return fingerprint(_plain([rest, said]))[:16]


def mitigation_checksum(report: Mapping[str, Any]) -> str:
    return fingerprint(_plain({key: part for key, part in report.items() if key != "checksum"}))[:16]


def rendering_seal(sha256: str, record: Mapping[str, Any]) -> str:
    """It covers the record, so that a page made from an edited one does not pass beside the true one."""
    return fingerprint([sha256, _plain(_rounded(record))])
