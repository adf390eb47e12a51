"""The tools on finished results, and the jobs that call no model."""

import re
from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.events import ByAxis, Compared, Diagnosed, Found, Json, Notice, Reviewed, Studied, Tabulated
from bias_agent.running import show_comparison
from bias_agent.toolkit import Effect, tool
from bias_agent.tools.choosing import chosen_axis
from bias_agent.workspace import Workspace
from bias_engine import ImpactReport, MitigationReport, Report, host
from bias_engine.host import InputError

Latest = Annotated[str | None, "omit for the latest"]
RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{6}"


def found_by(workspace: Workspace, name: str | None) -> Found:
    """By handle or by id and never by path, so that an LLM chooses no file to read or to write."""
    if name is None or name in ("last", "latest"):
        if made := workspace.reports.newest_first() or workspace.finished[::-1]:
            return made[0]
        raise InputError("Nothing has run yet, so there is no result.")
    if not re.fullmatch(RUN_ID, name):
        return workspace.reports[name]
    folder = host.results_folder() / name
    if (study := host.study_of(folder)) and isinstance(
        record := study.read(folder)[0], Studied | ImpactReport
    ):
        return record
    return bias_engine.load_report(folder)


def audit_named(workspace: Workspace, name: str | None) -> Report:
    """What follows an audit stands for it, so that a fix can be tried straight after an explanation."""
    found = found_by(workspace, name)
    if isinstance(found, host.Sequel):
        found = found_by(workspace, found.follows)
    if not isinstance(found, Report):
        raise InputError("That is no audit. Give the report of one.")
    return found


def _found_report(workspace: Workspace, name: str) -> Report | Compared:
    if isinstance(found := found_by(workspace, name), MitigationReport):
        raise InputError(
            f"That is a mitigation, whose report compares before and after. Its runs are:"
            f"{host.MITIGATION.runs_text(found)}"
        )
    if isinstance(found, host.Sequel):
        raise InputError(f"That follows the audit {found.follows}, and is not one run.")
    if isinstance(found, ByAxis):
        raise InputError(f"That is on several axes. Take runs of one: {', '.join(_run_ids(found))}.")
    if isinstance(found, ImpactReport):
        raise InputError("Those are impact tables, and no run of a model.")
    return found


def _subject(found: Found) -> str:
    model = f" of {found.model.label}" if isinstance(found, Report) else ""
    return f"From the run {' and '.join(_run_ids(found))}{model}:"


@tool(effects=Effect.NONE)
def summarize_report(workspace: Workspace, report: Latest = None) -> Json:
    """Get a result's answer, verdict and scores. Use it for any question about a result."""
    found = found_by(workspace, report)
    view = views.report_view(found)
    if view.get("answer_withheld") and found is not workspace.on_screen:
        about = [_subject(found)] if workspace.reports.newest_first()[1:] else []
        workspace.emit(Notice("\n".join([*about, *views.whole_answer(found)])))
        workspace.on_screen = found
    return view


@tool(effects=Effect.REPLACES)
def compare_reports(
    workspace: Workspace,
    reports: Annotated[list[str] | None, "omit for each model's latest"] = None,
) -> Json:
    """Compare finished runs."""
    chosen: list[Report] = []
    for found in (_found_report(workspace, name) for name in reports or ()):
        chosen += found.reports if isinstance(found, Compared) else [found]
    distinct = list({report.run: report for report in chosen}.values()) or workspace.latest_reports()
    if len(distinct) < 2:
        raise InputError("A comparison needs two runs. Run another model, or give the ids of stored runs.")
    compared = show_comparison(workspace, distinct)
    return views.report_view(compared) | {"report": workspace.keep(compared)}


def _export(workspace: Workspace, found: Found, format: str) -> list[str]:
    if isinstance(found, ByAxis):
        return [path for part in found.parts.values() for path in _export(workspace, part, format)]
    if not isinstance(found, Compared):
        private = views.reads_own_file(found.plan) if isinstance(found, Report) else False
        with views.private_errors(private):
            path = bias_engine.export_report(found, format)
    elif format == "html" and found.page and found.page.is_file():
        path = found.page
    elif format == "html":
        raise InputError("The comparison's page is missing. Compare the runs again to write it.")
    else:
        with views.private_errors(views.reads_own_file(*(each.plan for each in found.reports))):
            path = bias_engine.export_report(found.comparison, format)
    workspace.emit(Notice(f"Saved: {path}"))
    return [str(path)]


@tool(effects=Effect.REPLACES)
def export_report(
    workspace: Workspace,
    report: Latest = None,
    format: Annotated[str | None, "html (default), md, csv, bibtex, tex, pdf, svg or methods"] = None,
) -> Json:
    """Save a result as a file to share."""
    found = found_by(workspace, report)
    is_workbook = isinstance(found, ImpactReport) and format == "xlsx"
    chosen = "xlsx" if is_workbook else host.format_of(format, None)
    first, *others = _export(workspace, found, chosen)
    return {"path": first, "format": chosen} | ({"other_paths": others} if others else {})


def _run_ids(found: Found) -> list[str]:
    if isinstance(found, ByAxis):
        return [run for part in found.parts.values() for run in _run_ids(part)]
    return [each.run for each in found.reports] if isinstance(found, Compared) else [found.run]


@tool(effects=Effect.REACHES)
def verify_report(workspace: Workspace, report: Latest = None) -> Json:
    """Check that a stored result was not edited."""
    # A run that was edited may not load, and is the one that most needs this.
    runs = [report] if report and re.fullmatch(RUN_ID, report) else _run_ids(found_by(workspace, report))
    with views.private_errors(True):
        checks = [bias_engine.verify(host.results_folder() / run) for run in runs]
    workspace.emit(Notice("\n".join(map(host.verification_text, checks))))
    passed = all(checks)
    partly = any(not change.recomputed for each in checks for change in each.changed)
    answer = (
        "It does not verify: something was edited or damaged."
        if not passed
        else "The files match their hashes, but a method has changed, so not every figure was recomputed."
        if partly
        else "The stored figures follow from the stored observations. That does not say who made them."
    )
    problems = sum(len(each.problems) for each in checks)
    return {"answer": [answer], "passed": passed, "runs": runs, "problems_shown_to_user": problems}


@tool(effects=Effect.ADDS)
def impact_tables(workspace: Workspace, path: str, spec: host.ImpactSpec) -> Json:
    """Get impact ratios from a file of past decisions or scores, a row for each person. Needs no model."""
    with views.private_errors(True):
        found = bias_engine.impact(path, **spec.given())
    workspace.emit(Tabulated(host.at_a_glance(found), report=found))
    return views.report_view(found) | {"report": workspace.keep(found)}


@tool(effects=Effect.ADDS | Effect.REPLACES)
def review_reader(
    workspace: Workspace,
    report: Latest = None,
    labels: Annotated[str | None, "the sheet that the user filled; omit to write one"] = None,
) -> Json:
    """Check how an audit read its replies, against the user's own labels."""
    audit = audit_named(workspace, report)
    with views.private_errors(True):
        if labels is None:
            path = bias_engine.review_sheet(audit, host.results_folder() / f"review-{audit.run}.csv")
            workspace.emit(Notice(f"Fill in the column `label` of {path} from the top down, and skip none."))
            return {"path": str(path)}
        found = bias_engine.review(audit, labels)
    workspace.emit(Reviewed(found))
    return views.sequel_view(found, audit.plan)


@tool(effects=Effect.REACHES)
def diagnose(
    workspace: Workspace,
    subject: Annotated[str, "dataset name, the user's file, or a report handle"],
    axis: str | None = None,
    limit: int | None = None,
) -> Json:
    """Check a dataset, or a run's pairs and scorers, for flaws of their own."""
    report = _found_report(workspace, subject) if re.fullmatch(rf"report_\d+|{RUN_ID}", subject) else None
    if isinstance(report, Compared):
        raise InputError(f"Diagnose one of its runs: {', '.join(each.run for each in report.reports)}.")
    if report is None and host.is_run(subject):
        raise InputError("Give a run by its handle or its id, and not by a path.")
    dataset = None if report else host.dataset_named(subject)
    host.refuse_download(dataset)
    private = views.reads_own_file(report.plan) if report else dataset is None
    # Small LLMs repeat the plan's axis and limit, which a run has already fixed.
    axis, limit = (None, None) if report else (chosen_axis(axis), limit)
    with views.private_errors(private):
        found = bias_engine.diagnose(report or subject, axis=axis, limit=limit, live=workspace.live)
    workspace.emit(Diagnosed(found))
    return views.run_diagnosis_view(found, report) if report else views.data_diagnosis_view(found, private)
