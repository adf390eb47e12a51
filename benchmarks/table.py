"""What a row found, and the table that shows it."""

import os
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks.processes import PEERS, Result

_HEADS = ("Work", "Against", "Ours", "Theirs", "Result", "Target", "Met", "Peak MB", "Scores")


@dataclass
class Line:
    work: str
    against: str
    ours: str
    theirs: str
    result: str
    target: str = ""
    met: bool | None = None
    memory: str = ""
    agreement: str = ""
    agrees: bool | None = None


@dataclass
class Row:
    lines: list[Line]
    method: str
    processes: list[Result] = field(default_factory=list)


def seconds(result: Result) -> str:
    return f"{result['seconds']:.{1 if result['seconds'] >= 10 else 2}f} s"


def megabytes(*results: Result) -> str:
    return " / ".join(f"{result['peak_mb']:,.0f}" for result in results)


def race(
    work: str, against: str, ours: Result, theirs: Result, target: float | None, agreement: tuple[str, bool]
) -> Line:
    ratio = theirs["seconds"] / ours["seconds"]
    goal = (f"{target:g}x", ratio >= target) if target else ("", None)
    times = (seconds(ours), seconds(theirs))
    return Line(work, against, *times, f"{ratio:.2f}x", *goal, megabytes(ours, theirs), *agreement)


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def machine(threads: int, quick: bool) -> dict[str, Any]:
    versions = {name: version(name) for name in ("bias-engine", "torch", "transformers")}
    return {
        "processor": _processor(),
        "cores": os.cpu_count(),
        "memory_gb": os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9,
        "system": platform.system(),
        "load_before": os.getloadavg()[0],
        "threads": threads,
        "quick": quick,
        "versions": {"Python": platform.python_version(), **versions, **PEERS},
    }


def _cells(line: Line) -> tuple[str, ...]:
    met = {True: "yes", False: "**no**", None: ""}[line.met]
    scores = f"**differ:** {line.agreement}" if line.agrees is False else line.agreement
    return (
        line.work,
        line.against,
        line.ours,
        line.theirs,
        line.result,
        line.target,
        met,
        line.memory,
        scores,
    )


def markdown(about: Mapping[str, Any], rows: Mapping[str, Row]) -> str:
    table = [_HEADS, ("---",) * len(_HEADS), *(_cells(line) for row in rows.values() for line in row.lines)]
    return "\n".join(
        [
            f"{about['processor']}, {about['cores']} cores, {about['memory_gb']:.0f} GB, {about['system']}; "
            f"threads: {about['threads']}; load average beforehand: {about['load_before']:.1f}; "
            f"{'quick' if about['quick'] else 'full'} sizes, {about['minutes']:.1f} minutes.",
            *(["Fixed costs weigh heavily at quick sizes, so a miss there says little."] * about["quick"]),
            ", ".join(f"{name} {number}" for name, number in about["versions"].items()) + ".",
            "",
            *(f"| {' | '.join(cells)} |" for cells in table),
            "",
            "Each side runs once, in float32 on the CPU, in a fresh process. Peak memory is ours / theirs. "
            "Except in `again`, `start_up` and `impact`, "
            "imports, loading and one small warm-up call are left out on "
            "every side, and our time is that of `plan` and `run` with the cache off: it includes a local "
            "model's language-ability check, the intervals, the stored report and its page.",
            "",
            *(f"- `{name}`: {row.method}" for name, row in rows.items()),
        ]
    )
