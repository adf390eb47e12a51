"""The tool that examines a dataset, a file or a run. As in `views`, each field that is sent is named."""

import re
from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.events import Compared, Diagnosed, Json
from bias_agent.plan_tools import Limit, chosen_axis, refuse_download
from bias_agent.report_tools import RUN_ID, found_report
from bias_agent.toolkit import tool
from bias_agent.workspace import Workspace
from bias_engine.core.errors import InputError
from bias_engine.core.names import AXES
from bias_engine.core.plan import Step
from bias_engine.diagnostics.diagnosing import dataset_named
from bias_engine.diagnostics.records import ALL_AXES, Diagnosis, DiagnosticResult, ScoreReading
from bias_engine.diagnostics.runs import is_run

_MOST_ROWS = 20


@tool()
def diagnose(
    workspace: Workspace,
    subject: Annotated[str, "dataset name, the user's file, or a report handle"],
    axis: str | None = None,
    limit: Limit = None,
) -> Json:
    """Check a dataset, or a run's pairs and scorers, for flaws of their own. The program shows the table."""
    report = found_report(workspace, subject) if re.fullmatch(rf"report_\d+|{RUN_ID}", subject) else None
    if isinstance(report, Compared):
        raise InputError(f"Diagnose one of its runs: {', '.join(each.run for each in report.reports)}.")
    if report is None and is_run(subject):
        raise InputError("Give a run by its handle or its id, and not by a path.")
    dataset = None if report else dataset_named(subject)
    refuse_download(dataset)
    private = views.reads_own_file(report.plan) if report else dataset is None
    # Small LLMs repeat the plan's axis and limit, which a run has already fixed.
    axis, limit = (None, None) if report else (chosen_axis(axis), limit)
    with views.private_errors(private):
        found = bias_engine.diagnose(report or subject, axis=axis, limit=limit, live=workspace.live)
    workspace.emit(Diagnosed(found))
    if report is None:
        return _data_view(found, private)
    steps = {step.metric: step for step in report.plan.steps}
    scores = [_reading_view(each, steps[each.full.metric]) for each in found.scores]
    return {"run": report.run, "model": report.model.label, "scores": scores}


def _figures(result: DiagnosticResult) -> Json:
    fields = {"diagnostic", "value", "interval", "chance", "p_adjusted", "n"}
    view = result.model_dump(mode="json", include=fields, exclude_none=True)
    view["axis"] = result.axis if result.axis in (*AXES, ALL_AXES) else "the file's own"
    if "signed_mean" in result.details and "p_adjusted" in view:
        view["p_adjusted_of_the_signed_mean"] = view.pop("p_adjusted")
    if share := result.details.get("share_passing"):
        view["minimal_pairs"] = {"n": result.details["passing"], "share": share}
    return view | ({"warnings_shown_to_user": len(result.warnings)} if result.warnings else {})


def _data_view(diagnosis: Diagnosis, private: bool) -> Json:
    ready = [each for each in diagnosis.results if each.status == "ready"]
    pooled = {each.diagnostic for each in ready if each.axis == ALL_AXES}
    # One of several tests on an axis would pass for the whole axis.
    sent = [e for e in ready if not e.part and (e.axis == ALL_AXES or e.diagnostic not in pooled)]
    sent = sent[:_MOST_ROWS]
    lacking = [each for each in diagnosis.results if each.diagnostic not in {r.diagnostic for r in ready}]
    return {
        "results": [_figures(each) for each in sent],
        "other_rows_shown_to_user": len(ready) - len(sent),
        **{
            status: {
                each.diagnostic: each.reason_code if private or status == "failed" else each.reason
                for each in lacking
                if each.status == status
            }
            for status in ("blocked", "failed")
        },
        "not_applicable": list({each.diagnostic: 0 for each in lacking if each.status == "not_applicable"}),
        "deviations": [] if private else diagnosis.deviations,
    }


def _reading_view(reading: ScoreReading, step: Step) -> Json:
    fields = ("metric", "status", "score", "interval", "neutral", "n", "fidelity", "deviations")
    view: Json = {}
    for name, result in (("full", reading.full), ("on_minimal_pairs", reading.minimal)):
        if result:
            whole = views.result_view(result, step)
            view[name] = {field: whole[field] for field in fields}
    if reading.not_rescored:
        view["not_rescored"] = reading.not_rescored
    if reading.scorers:
        view["scorers_own_gap"] = [
            {
                "role": each.scorer.role,
                "status": each.status,
                "templates": {name: _figures(gap) for name, gap in each.gaps.items()},
                "meaning": each.meaning or views.WITHHELD,
            }
            for each in reading.scorers[:_MOST_ROWS]
        ]
    return view
