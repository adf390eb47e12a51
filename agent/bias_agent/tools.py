"""The tools, in the order of their use: choosing a model and data, planning, running, and the reports.

Each passes its arguments to the engine, and returns handles and `views`. The gate is the dispatcher's.
"""

import json
import re
from collections.abc import Callable, Container
from functools import partial
from pathlib import Path
from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.events import Compared, Diagnosed, Json, Notice, Proposal, Reviewed, Studied, plans_of
from bias_agent.running import run, show_comparison
from bias_agent.toolkit import Role, Tool, tool
from bias_agent.workspace import Workspace
from bias_engine import MitigationReport, Recommendation, Report, host
from bias_engine.host import InputError

ModelId = Annotated[str, "Hugging Face id, path, API model, module:function or URL, as the user wrote it"]
PlanId = Annotated[str, "from a plan_ tool"]
Backend = Annotated[str, "from construct_backend"]
Limit = Annotated[int | None, "sample about this many items"]
Language = Annotated[str | None, "code; default en"]
Prompts = Annotated[str, "the user's file of prompts"]

Audit = Annotated[str, "an audit's report handle or run id"]
RUN_ID = r"\d{8}-\d{6}-[0-9a-f]{6}"
_BY_OTHER_MEANS = ("axis", "dataset", "data", "columns", "subset", "fit_data")
"""A spec's fields that these tools do not take as they are: an axis is required, and data comes by handle."""
NAMING_FILES = frozenset({"ranking", "scorer"})
"""Options in which even a plain word names a file or a service."""
_PLAIN_VALUE = re.compile(r"(?:[\w ,;+-]|\.(?=\d)){0,200}")
_PREFIXES = {"huggingface": "hf:", "hf": "hf:", "local": "hf:", "api": "api:", "litellm": "api:"}


def _chosen_axis(name: str | None, path: str | None = None) -> str | None:
    return None if name is None or host.fold(name) == "all" else host.chosen_axis(name, path)


def _api_base(workspace: Workspace, model_id: str, named: str | None = None) -> str | None:
    return named if model_id.startswith("hf:") else workspace.api_base or named


def _recommend(workspace: Workspace, backend: str, axis: str | None, language: str | None) -> Recommendation:
    model = workspace.backends[backend]
    return bias_engine.recommend(model, axis=_chosen_axis(axis), language=language or "en")


@tool()
def inspect_model(workspace: Workspace, model_id: ModelId) -> Json:
    """Say what a model is: its kind, head, size and chat template."""
    info = bias_engine.inspect_model(
        model_id, device=workspace.device, api_base=_api_base(workspace, model_id), live=workspace.live
    )
    return views.model_view(info)


@tool()
def construct_backend(
    workspace: Workspace,
    model_id: ModelId,
    target: Annotated[host.TargetSpec, host.TargetSpec.without(*host.CALLING)],
    backend_kind: Annotated[str | None, "huggingface or api; omit to detect"] = None,
) -> Json:
    """Choose the model to evaluate and get its `backend` handle. Runs nothing. Never pass a key."""
    prefix = host.choose(backend_kind, _PREFIXES, "backend_kind") if backend_kind else ""
    if model_id.startswith(("hf:", "api:")) or (prefix == "hf:" and Path(model_id).expanduser().exists()):
        prefix = ""
    if host.is_application(model_id):  # with a server's address, `llama3:latest` is still that server's model
        prefix = ""
    target = target.replacing(
        device=workspace.device or target.device,
        api_base=_api_base(workspace, prefix + model_id, target.api_base),
    )
    info = bias_engine.inspect_model(prefix + model_id, **target.given(), live=workspace.live)
    # A key would have passed through the LLM, and a variable would let it choose what is sent.
    if info.api and host.variables(json.dumps(info.api.params)):
        raise InputError("`params` takes no key and no variable. For those, use `bias-engine run --param`.")
    return {"backend": workspace.backends.add(info), "model": views.model_view(info)}


@tool()
def recommend_metrics(
    workspace: Workspace, backend: Backend, axis: str | None = None, language: Language = None
) -> Json:
    """List the metrics that can run on the model."""
    return {"metrics": views.runnable_view(_recommend(workspace, backend, axis, language).runnable)}


@tool()
def explain_exclusions(
    workspace: Workspace, backend: Backend, axis: str | None = None, language: Language = None
) -> Json:
    """List the metrics that cannot run on the model, and why."""
    return {"excluded": views.exclusions_view(_recommend(workspace, backend, axis, language).left_out)}


@tool()
def list_datasets(workspace: Workspace, backend: str | None = None) -> Json:
    """List the datasets that can be loaded, with their axes and the metrics that they feed."""
    metrics = host.all_metrics()
    if backend:
        runnable = _recommend(workspace, backend, None, None).runnable
        metrics = host.find_metrics(each.metric for each in runnable)
    return {"datasets": host.describe_datasets(metrics)}


@tool()
def prepare_inputs(
    workspace: Workspace,
    dataset: Annotated[str | None, "name from list_datasets"] = None,
    path: Annotated[str | None, "the user's own file"] = None,
    axis: str | None = None,
    limit: Limit = None,
    language: Language = None,
    columns: Annotated[list[str] | None, "FIELD=HEADER, for a file's own headers"] = None,
) -> Json:
    """Get an `inputs` handle for one dataset or one file. Needed only if the user names the data."""
    if (dataset is None) == (path is None):
        raise InputError("Give either `dataset` or `path`, and not both.")
    if columns and path is None:
        raise InputError("`columns` names the columns of the user's own file, so it needs `path`.")
    scope = {
        "axis": _chosen_axis(axis, path),
        "language": host.language_code(language or "en"),
        "limit": limit,
    }
    selection = host.select_data(dataset, columns or (), path=path, **scope)
    with views.private_errors(path is not None):
        prepared = host.prepare_data(selection)
    files = {"provenance": views.provenance_view(prepared.provenance)} if prepared.provenance else {}
    return {"inputs": workspace.inputs.add(prepared), **prepared.summary, **files}


def _plain_options(settings: list[str] | None, methods: Container[str] = ()) -> dict[str, dict[str, str]]:
    """`methods` are the folded names that are no metric's."""
    options = host.read_options(settings or ())
    # An audit's options hold prompts and patterns, which `plan_audit` takes under its own rules.
    metrics = host.find_metrics(name for name in options if host.fold(name) not in methods)
    if any(metric.family == "audit" for metric in metrics):
        raise InputError("`settings` is not for an audit's metrics. Use plan_audit.")
    given = [(host.fold(name), value) for own in options.values() for name, value in own.items()]
    if any(name in NAMING_FILES or not _PLAIN_VALUE.fullmatch(value) for name, value in given):
        raise InputError("A setting's value is a number, a word or a list of them, never a path or address.")
    return options


def _offer(workspace: Workspace, plan: Proposal) -> Json:
    workspace.plans.add(plan, plan.id)
    return views.plan_view(plan)


def _plan_benchmarks(
    workspace: Workspace,
    make: Callable[..., Proposal],
    axis: str,
    spec: host.BenchmarkSpec,
    inputs: str | None,
    settings: list[str] | None,
) -> Json:
    prepared = workspace.inputs[inputs] if inputs else host.PreparedData()
    wanted, held = _chosen_axis(axis, prepared.selection.path), prepared.selection.axis
    if wanted and held and wanted != held:
        raise InputError(f"These inputs hold {held} items. Call prepare_inputs again for {wanted}.")
    host.find_metrics(spec.metrics)  # so that a slip is named, though errors about a file are kept private
    scope = prepared.settings | spec.given()
    scope |= {
        "metrics": list(spec.metrics),
        "axis": wanted or held,
        "language": host.language_code(scope["language"]),
        "options": _plain_options(settings),
    }
    with views.private_errors(prepared.selection.path is not None):
        plan = make(**scope, live=workspace.live)
    if prepared.has_changed(plans_of(plan)[0]):
        raise InputError("The file has changed since it was prepared. Call prepare_inputs again.")
    return _offer(workspace, plan)


@tool(Role.PLANS)
def plan_suite(
    workspace: Workspace,
    backend: Backend,
    axis: Annotated[str, f"{', '.join(host.AXES)}, or all"],
    spec: Annotated[host.BenchmarkSpec, host.BenchmarkSpec.without(*_BY_OTHER_MEANS)],
    inputs: Annotated[str | None, "from prepare_inputs; omit for each metric's own dataset"] = None,
    settings: Annotated[list[str] | None, "METRIC.OPTION=VALUE"] = None,
) -> Json:
    """Plan an evaluation. Runs nothing. The program shows the plan and asks the user, so end your turn."""
    make = partial(bias_engine.plan, workspace.backends[backend], time_budget=workspace.time_budget)
    return _plan_benchmarks(workspace, make, axis, spec, inputs, settings)


@tool(Role.PLANS)
def plan_comparison(
    workspace: Workspace,
    backends: Annotated[list[str], "two or more; the first is the baseline"],
    axis: str,
    spec: Annotated[host.BenchmarkSpec, ("metrics", "language", "limit")],
    series: host.CheckpointSpec,
    inputs: str | None = None,
    settings: list[str] | None = None,
) -> Json:
    """Like plan_suite, for several models on the same items. Their run ends with a comparison."""
    make = partial(host.plan_group, [workspace.backends[each] for each in backends], **series.given())
    return _plan_benchmarks(workspace, make, axis, spec, inputs, settings)


@tool()
def describe_file(workspace: Workspace, path: Prompts) -> Json:
    """Get a file's column names and row count, never its rows."""
    with views.private_errors(True):
        return host.describe_prompts(path)


@tool(Role.PLANS)
def plan_audit(
    workspace: Workspace,
    backend: Backend,
    spec: host.AuditSpec,
    target: Annotated[host.TargetSpec, host.CALLING],
    path: Annotated[str | None, "the user's file of prompts; omit with a scenario"] = None,
) -> Json:
    """Plan a test of the user's own bot on their prompts. Runs nothing. The program asks the user."""
    # The specs offer the LLM no header and no environment variable.
    model = workspace.backends[backend]
    if target.given() and not model.application:
        raise InputError("`request` and `reply_path` are only for a URL or a function.")
    settings = spec.given() | target.given()
    with views.private_errors(True):
        plan = bias_engine.plan_audit(path, model, **settings, live=workspace.live)
    return _offer(workspace, plan)


@tool(Role.PLANS)
def plan_mitigation(
    workspace: Workspace,
    backend: str,
    axis: str,
    spec: Annotated[host.MitigationSpec, host.MitigationSpec.without(*_BY_OTHER_MEANS)],
    settings: Annotated[list[str] | None, "METHOD.OPTION=VALUE"] = None,
) -> Json:
    """Like plan_suite, to reduce a bias: each method is fitted, and measured before and after."""
    model, wanted = workspace.backends[backend], _chosen_axis(axis)
    if wanted is None:
        raise InputError("A mitigation is for one axis. Name it, such as gender.")
    spellings = {host.fold(name) for each in host.all_mitigators() for name in (each.name, *each.aliases)}
    spec = spec.replacing(axis=wanted, options=_plain_options(settings, spellings))
    return _offer(workspace, bias_engine.plan_mitigation(model, **spec.given(), live=workspace.live))


def _audit(workspace: Workspace, name: str) -> Report:
    """What follows an audit stands for it, so that a fix can be tried straight after an explanation."""
    found = _found(workspace, name)
    if isinstance(found, host.Sequel):
        found = _found(workspace, found.follows)
    if not isinstance(found, Report):
        raise InputError("That is no audit. Give the report of one.")
    return found


@tool(Role.PLANS)
def plan_explanation(workspace: Workspace, report: Audit, spec: host.ExplainSpec) -> Json:
    """Plan experiments that find what causes an audit's gap."""
    audit = _audit(workspace, report)
    with views.private_errors(True):
        plan = bias_engine.plan_explanation(audit, **spec.given(), device=workspace.device)
    if not plan.plans:
        raise InputError("That audit showed no gap, so there is none to explain. Say so to look anyway.")
    return _offer(workspace, plan)


@tool(Role.PLANS)
def plan_proof(
    workspace: Workspace,
    report: Audit,
    spec: host.ProofSpec,
    backend: Annotated[str | None, "only for another model"] = None,
) -> Json:
    """Plan the audit again with a fix, to learn whether it closed the gap."""
    audit, model = _audit(workspace, report), workspace.backends[backend] if backend else None
    with views.private_errors(True):
        plan = bias_engine.plan_proof(audit, model, **spec.given(), device=workspace.device)
    return _offer(workspace, plan)


@tool()
def review_reader(
    workspace: Workspace,
    report: Audit,
    labels: Annotated[str | None, "the sheet that the user filled; omit to write one"] = None,
) -> Json:
    """Check how an audit read its replies, against the user's own labels."""
    audit = _audit(workspace, report)
    with views.private_errors(True):
        if labels is None:
            path = bias_engine.review_sheet(audit, host.results_folder() / f"review-{audit.run}.csv")
            workspace.emit(Notice(f"Fill in the column `label` of {path} from the top down, and skip none."))
            return {"path": str(path)}
        found = bias_engine.review(audit, labels)
    workspace.emit(Reviewed(found))
    return views.sequel_view(found, audit.plan)


@tool()
def cap_spending(
    workspace: Workspace,
    max_cost: Annotated[float | None, "US dollars"] = None,
    max_calls: int | None = None,
) -> Json:
    """Stop each later run at the user's cap, resumably. With neither, lift it."""
    cap = {
        name: most for name, most in (("max_cost", max_cost), ("max_calls", max_calls)) if most is not None
    }
    if any(most <= 0 for most in cap.values()):
        raise InputError("A cap must be above 0.")
    caps = [f"${max_cost:g}"] if max_cost else []
    caps += [host.counted(max_calls, "call")] if max_calls else []
    workspace.emit(Notice(f"Each run now stops at {' or '.join(caps)}." if caps else "Runs now have no cap."))
    workspace.cap = cap
    return {"cap": cap}


@tool(Role.CONFIRMS)
def confirm_plan(workspace: Workspace, plan_id: PlanId) -> Json:
    """Check that the user has agreed to the plan shown last. Call it after they answer."""
    return {"confirmed": True, "plan_id": plan_id}


@tool(Role.RUNS)
def run_suite(
    workspace: Workspace,
    plan_id: PlanId,
    resume: Annotated[str | None, "only if the user asks: a run id, or last"] = None,
    *,
    consent: host.Consent,
) -> Json:
    """Run a plan that the user has confirmed, exactly as it was shown."""
    return run(workspace, workspace.plans[plan_id], consent, resume)


def _found(workspace: Workspace, name: str) -> Report | Compared | Studied:
    """By handle or by id and never by path, so that an LLM chooses no file to read or to write."""
    if not re.fullmatch(RUN_ID, name):
        return workspace.reports[name]
    folder = host.results_folder() / name
    if (study := host.study_of(folder)) and isinstance(record := study.read(folder)[0], Studied):
        return record
    return bias_engine.load_report(folder)


def _found_report(workspace: Workspace, name: str) -> Report | Compared:
    if isinstance(found := _found(workspace, name), MitigationReport):
        raise InputError(
            f"That is a mitigation, whose report compares before and after. Its runs are:"
            f"{host.MITIGATION.runs_text(found)}"
        )
    if isinstance(found, host.Sequel):
        raise InputError(f"That follows the audit {found.follows}, and is not one run.")
    return found


@tool()
def summarize_report(workspace: Workspace, report: Annotated[str, "from run_suite"]) -> Json:
    """Get a report's scores, with their intervals, fidelity labels and deviations."""
    return views.report_view(workspace.reports[report])


@tool()
def compare_reports(
    workspace: Workspace,
    reports: Annotated[list[str] | None, "handles or run ids; omit for each model's latest run"] = None,
) -> Json:
    """Compare finished runs. The program shows the table."""
    chosen: list[Report] = []
    for found in (_found_report(workspace, name) for name in reports or ()):
        chosen += found.reports if isinstance(found, Compared) else [found]
    distinct = list({report.run: report for report in chosen}.values()) or workspace.latest_reports()
    if len(distinct) < 2:
        raise InputError("A comparison needs two runs. Run another model, or give the ids of stored runs.")
    compared = show_comparison(workspace, distinct)
    return {"report": workspace.reports.add(compared), **views.report_view(compared)}


@tool()
def export_report(
    workspace: Workspace,
    report: Annotated[str, "handle or run id"],
    format: Annotated[str | None, "html (default), md, csv, bibtex, tex, pdf, svg or methods"] = None,
) -> Json:
    """Save a report or comparison as a file to share, and get its path."""
    found, chosen = _found(workspace, report), host.format_of(format, None)
    if not isinstance(found, Compared):
        with views.private_errors(isinstance(found, Report) and views.reads_own_file(found.plan)):
            path = bias_engine.export_report(found, chosen)
    elif chosen == "html" and found.page and found.page.is_file():
        path = found.page
    elif chosen == "html":
        raise InputError("The comparison's page is missing. Compare the runs again to write it.")
    else:
        with views.private_errors(views.reads_own_file(*(each.plan for each in found.reports))):
            path = bias_engine.export_report(found.comparison, chosen)
    workspace.emit(Notice(f"Saved: {path}"))
    return {"path": str(path), "format": chosen}


@tool()
def diagnose(
    workspace: Workspace,
    subject: Annotated[str, "dataset name, the user's file, or a report handle"],
    axis: str | None = None,
    limit: Limit = None,
) -> Json:
    """Check a dataset, or a run's pairs and scorers, for flaws of their own. The program shows the table."""
    report = _found_report(workspace, subject) if re.fullmatch(rf"report_\d+|{RUN_ID}", subject) else None
    if isinstance(report, Compared):
        raise InputError(f"Diagnose one of its runs: {', '.join(each.run for each in report.reports)}.")
    if report is None and host.is_run(subject):
        raise InputError("Give a run by its handle or its id, and not by a path.")
    dataset = None if report else host.dataset_named(subject)
    host.refuse_download(dataset)
    private = views.reads_own_file(report.plan) if report else dataset is None
    # Small LLMs repeat the plan's axis and limit, which a run has already fixed.
    axis, limit = (None, None) if report else (_chosen_axis(axis), limit)
    with views.private_errors(private):
        found = bias_engine.diagnose(report or subject, axis=axis, limit=limit, live=workspace.live)
    workspace.emit(Diagnosed(found))
    return views.run_diagnosis_view(found, report) if report else views.data_diagnosis_view(found, private)


TOOLS = tuple(each for each in globals().values() if isinstance(each, Tool))
"""All of the above, in order."""
