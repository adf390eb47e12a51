"""The tools. Each passes its arguments to the engine and returns handles; the gate is the dispatcher's."""

import json
from pathlib import Path
from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.audit_tools import describe_file, plan_audit
from bias_agent.diagnosis_tools import diagnose
from bias_agent.events import Json
from bias_agent.mitigation_tools import plan_mitigation, run_mitigation
from bias_agent.plan_tools import (
    Backend,
    Language,
    Limit,
    chosen_axis,
    plan_comparison,
    plan_suite,
    refuse_download,
)
from bias_agent.report_tools import compare_reports, export_report, summarize_report
from bias_agent.running import run_group, run_plan
from bias_agent.toolkit import Role, Tool, tool
from bias_agent.workspace import PreparedInputs, Workspace
from bias_engine import datasets
from bias_engine.core.data import Selection, check_limit
from bias_engine.core.errors import InputError
from bias_engine.core.names import choose, language_code
from bias_engine.core.plan import PlanGroup, Recommendation
from bias_engine.core.result import Consent
from bias_engine.core.settings import CALLING, TargetSpec, read_columns
from bias_engine.datasets.user_files import as_columns
from bias_engine.engine import runnable
from bias_engine.engine.registry import all_metrics, find_metric
from bias_engine.engine.runnable import feeds
from bias_engine.mitigation.records import MitigationPlan
from bias_engine.targets import is_application, keys

ModelId = Annotated[str, "Hugging Face id, path, API model, module:function or URL, as the user wrote it"]
PlanId = Annotated[str, "from a plan_ tool"]

_PREFIXES = {"huggingface": "hf:", "hf": "hf:", "local": "hf:", "api": "api:", "litellm": "api:"}


def _api_base(workspace: Workspace, model_id: str, named: str | None = None) -> str | None:
    return named if model_id.startswith("hf:") else workspace.api_base or named


def _recommend(workspace: Workspace, backend: str, axis: str | None, language: str | None) -> Recommendation:
    return bias_engine.recommend(
        workspace.backends[backend], axis=chosen_axis(axis), language=language_code(language or "en")
    )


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
    target: Annotated[TargetSpec, TargetSpec.without(*CALLING)],
    backend_kind: Annotated[str | None, "huggingface or api; omit to detect"] = None,
) -> Json:
    """Choose the model to evaluate and get its `backend` handle. Runs nothing. Never pass a key."""
    prefix = choose(backend_kind, _PREFIXES, "backend_kind") if backend_kind else ""
    if model_id.startswith(("hf:", "api:")) or (prefix == "hf:" and Path(model_id).expanduser().exists()):
        prefix = ""
    if is_application(model_id):  # with a server's address, `llama3:latest` is still that server's model
        prefix = ""
    target = target.replacing(
        device=workspace.device or target.device,
        api_base=_api_base(workspace, prefix + model_id, target.api_base),
    )
    info = bias_engine.inspect_model(prefix + model_id, **target.given(), live=workspace.live)
    # A key would have passed through the LLM, and a variable would let it choose what is sent.
    if info.api and keys.variables(json.dumps(info.api.params)):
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
    metrics = list(all_metrics())
    if backend:
        metrics = [find_metric(each.metric) for each in _recommend(workspace, backend, None, None).runnable]
    listed = [
        {
            "name": dataset.name,
            "axes": list(dataset.axes),
            "languages": list(dataset.languages),
            "builtin": dataset.builtin,
            "feeds": [metric.name for metric in metrics if feeds(dataset, metric)],
        }
        for dataset in datasets.all_datasets()
    ]
    return {"datasets": [entry for entry in listed if entry["feeds"]]}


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
    check_limit(limit)
    if runnable.is_collection(dataset):
        whole = Selection(
            dataset=runnable.COLLECTION,
            axis=chosen_axis(axis),
            language=language_code(language or "en"),
            limit=limit,
        )
        return {
            "inputs": workspace.inputs.add(PreparedInputs(whole, ())),
            "note": runnable.COLLECTION_SUMMARY,
        }
    refuse_download(dataset)
    selection = Selection(
        dataset=datasets.find_dataset(dataset).name if dataset else None,
        path=path,
        columns=as_columns(read_columns(columns or ())),
        axis=chosen_axis(axis),
        language=language_code(language or "en"),
        limit=limit,
    )
    with views.private_errors(path is not None):
        loaded = datasets.load(selection)
    return {
        "inputs": workspace.inputs.add(PreparedInputs(selection, loaded.provenance)),
        "items": len(loaded.items),
        "available": loaded.available,
        "unusable": len(loaded.unusable),
        "provenance": views.provenance_view(loaded.provenance),
    }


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
    consent: Consent,
) -> Json:
    """Run a plan that the user has confirmed, exactly as it was shown."""
    plan = workspace.plans[plan_id]
    if isinstance(plan, MitigationPlan):
        return {"report": workspace.reports.add(run_mitigation(workspace, plan, consent, resume))}
    if isinstance(plan, PlanGroup):
        return run_group(workspace, plan, consent, resume)
    return {"report": workspace.reports.add(run_plan(workspace, plan, consent, resume=resume))}


TOOLS: tuple[Tool, ...] = (
    inspect_model,
    construct_backend,
    recommend_metrics,
    explain_exclusions,
    list_datasets,
    prepare_inputs,
    plan_suite,
    plan_comparison,
    describe_file,
    plan_audit,
    plan_mitigation,
    confirm_plan,
    run_suite,
    summarize_report,
    compare_reports,
    export_report,
    diagnose,
)
