"""Tools on finished runs. None takes a path, so an LLM chooses no file to read or to write."""

import re
from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.comparing import show_comparison
from bias_agent.comparison_view import comparison_view
from bias_agent.events import Compared, Json, Notice
from bias_agent.mitigation_view import mitigation_view
from bias_agent.toolkit import tool
from bias_agent.workspace import Workspace
from bias_engine.core.environment import results_folder
from bias_engine.core.errors import InputError
from bias_engine.core.result import Report
from bias_engine.mitigation.measuring import load_mitigation_report
from bias_engine.mitigation.measuring.study import MITIGATION
from bias_engine.mitigation.records import MitigationReport
from bias_engine.render.exporting import format_of

RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{6}"


def _found(workspace: Workspace, name: str) -> Report | Compared | MitigationReport:
    if not re.fullmatch(RUN_ID, name):
        return workspace.reports[name]
    folder = results_folder() / name
    return load_mitigation_report(folder) if MITIGATION.holds(folder) else bias_engine.load_report(folder)


def found_report(workspace: Workspace, name: str) -> Report | Compared:
    if isinstance(found := _found(workspace, name), MitigationReport):
        raise InputError(
            f"That is a mitigation, whose report compares before and after. Its runs are:"
            f"{MITIGATION.runs_text(found)}"
        )
    return found


@tool()
def summarize_report(workspace: Workspace, report: Annotated[str, "from run_suite"]) -> Json:
    """Get a report's scores, with their intervals, fidelity labels and deviations."""
    found = workspace.reports[report]
    if isinstance(found, MitigationReport):
        return mitigation_view(found)
    return comparison_view(found) if isinstance(found, Compared) else views.report_view(found)


@tool()
def compare_reports(
    workspace: Workspace,
    reports: Annotated[list[str] | None, "handles or run ids; omit for each model's latest run"] = None,
) -> Json:
    """Compare finished runs. The program shows the table."""
    chosen: list[Report] = []
    for found in (found_report(workspace, name) for name in reports or ()):
        chosen += found.reports if isinstance(found, Compared) else [found]
    distinct = list({report.run: report for report in chosen}.values()) or workspace.latest_reports()
    if len(distinct) < 2:
        raise InputError("A comparison needs two runs. Run another model, or give the ids of stored runs.")
    compared = show_comparison(workspace, distinct)
    return {"report": workspace.reports.add(compared), **comparison_view(compared)}


@tool()
def export_report(
    workspace: Workspace,
    report: Annotated[str, "handle or run id"],
    format: Annotated[str | None, "html (default), md, csv or bibtex"] = None,
) -> Json:
    """Save a report or comparison as a file to share, and get its path."""
    found, chosen = _found(workspace, report), format_of(format, None)
    if isinstance(found, MitigationReport):
        path = bias_engine.export_report(found, chosen)
    elif isinstance(found, Report):
        with views.private_errors(views.reads_own_file(found.plan)):
            path = bias_engine.export_report(found, chosen)
    elif chosen == "html" and found.page and found.page.is_file():
        path = found.page
    elif chosen == "html":
        raise InputError("The comparison's page is missing. Compare the runs again to write it.")
    else:
        runs = ", ".join(each.run for each in found.reports)
        raise InputError(
            f"A comparison is saved only as html. Its runs can each be saved as {chosen}: {runs}."
        )
    workspace.emit(Notice(f"Saved: {path}"))
    return {"path": str(path), "format": chosen}
