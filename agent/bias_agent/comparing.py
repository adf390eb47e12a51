"""Showing the engine's comparison of some runs, and keeping its page."""

from collections.abc import Sequence
from pathlib import Path

import bias_engine
from bias_agent import views
from bias_agent.events import Compared, Notice
from bias_agent.workspace import Workspace
from bias_engine.core.comparison import Comparison
from bias_engine.core.environment import results_folder, write_atomically
from bias_engine.core.hashing import fingerprint
from bias_engine.core.result import Report
from bias_engine.render import formats


def _write_page(comparison: Comparison) -> Path:
    # Named by its runs, so it can replace only an earlier page about the same ones.
    name = fingerprint([each.run for each in comparison.runs])[:12]
    path = results_folder() / "comparisons" / f"{name}.html"
    write_atomically(path, formats.page(comparison).encode())
    return path


def show_comparison(workspace: Workspace, reports: Sequence[Report]) -> Compared:
    with views.private_errors(any(views.reads_own_file(report.plan) for report in reports)):
        comparison = bias_engine.compare(reports)
    try:
        page = _write_page(comparison)
    except Exception as error:  # noqa: BLE001 - the table can still be shown
        page = None
        workspace.emit(Notice(f"The comparison's page could not be written: {error}", "error"))
    workspace.emit(compared := Compared(comparison, tuple(reports), page))
    return compared
