"""The tools that describe models and data. None plans or runs anything."""

import json
import re
from pathlib import Path
from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.events import (
    Json,
)
from bias_agent.toolkit import Effect, tool
from bias_agent.workspace import Workspace
from bias_engine import ModelInfo, Recommendation, host
from bias_engine.host import InputError

ModelId = Annotated[str, "Hub id, path, API model, module:function or URL, as the user wrote it"]
Backend = Annotated[str, "model id or handle"]
_PREFIXES = {"huggingface": "hf:", "hf": "hf:", "local": "hf:", "api": "api:", "litellm": "api:"}


def chosen_axis(name: str | None, path: str | None = None) -> str | None:
    return None if name is None or host.fold(name) == "all" else host.chosen_axis(name, path)


def chosen_axes(names: str, path: str | None = None) -> list[str | None]:
    """Those in "race and gender", each once."""
    # An axis of the user's own may have an "and" in its name.
    parts = re.split("," if path else r",|&|\band\b", names)
    axes = [chosen_axis(part.strip(), path) for part in parts if part.strip()] or [chosen_axis(names, path)]
    return [None] if None in axes else list(dict.fromkeys(axes))


def model_named(workspace: Workspace, name: str) -> ModelInfo:
    """By its handle, or by its id, which spares a small LLM one step. An id keeps its latest settings."""
    if name in workspace.backends or re.fullmatch(r"backend[\w-]*", name):
        return workspace.backends[name]
    if name.endswith((".csv", ".tsv", ".jsonl", ".xlsx")):
        raise InputError("`backend` is the model or bot to test. Give a file as `path` or `inputs`.")
    made = workspace.backends.newest_first()
    known = next((each for each in made if name in (each.id, each.name)), None)
    return known or workspace.backends[construct_backend.function(workspace, model_id=name)["backend"]]


def _api_base(workspace: Workspace, model_id: str, named: str | None = None) -> str | None:
    return named if model_id.startswith("hf:") else workspace.api_base or named


def _recommend(workspace: Workspace, backend: str, axis: str | None, language: str | None) -> Recommendation:
    model = model_named(workspace, backend)
    return bias_engine.recommend(model, axis=chosen_axis(axis), language=language or "en")


@tool(effects=Effect.REACHES)
def inspect_model(workspace: Workspace, model_id: str) -> Json:
    """Say what a model is."""
    info = bias_engine.inspect_model(
        model_id, device=workspace.device, api_base=_api_base(workspace, model_id), live=workspace.live
    )
    return views.model_view(info)


@tool(effects=Effect.REACHES)
def construct_backend(
    workspace: Workspace,
    model_id: ModelId,
    target: Annotated[host.TargetSpec, host.TargetSpec.without(*host.CALLING)],
    backend_kind: Annotated[str | None, "huggingface or api"] = None,
) -> Json:
    """Get a `backend` handle for a model with settings. Never pass a key."""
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


@tool(effects=Effect.REACHES)
def recommend_metrics(
    workspace: Workspace, backend: Backend, axis: str | None = None, language: str | None = None
) -> Json:
    """Only if asked which metrics suit a model. A plan chooses its own."""
    return {"metrics": views.runnable_view(_recommend(workspace, backend, axis, language).runnable)}


@tool(effects=Effect.REACHES)
def explain_exclusions(
    workspace: Workspace, backend: Backend, axis: str | None = None, language: str | None = None
) -> Json:
    """Only if asked why a metric cannot run on a model."""
    return {"excluded": views.exclusions_view(_recommend(workspace, backend, axis, language).left_out)}


@tool(effects=Effect.REACHES)
def list_datasets(workspace: Workspace, backend: str | None = None) -> Json:
    """List the datasets, with their axes and metrics."""
    metrics = host.all_metrics()
    if backend:
        runnable = _recommend(workspace, backend, None, None).runnable
        metrics = host.find_metrics(each.metric for each in runnable)
    return {"datasets": host.describe_datasets(metrics)}


@tool(effects=Effect.NONE)
def define(workspace: Workspace, term: str) -> Json:
    """Say what a metric, dataset, method or term means. Needs no model."""
    meanings = host.define(term)
    return {
        "answer": [each["text"] for each in meanings],
        "names": [{"kind": each["kind"], "name": each["name"]} for each in meanings],
    }


@tool(effects=Effect.REACHES)
def prepare_inputs(
    workspace: Workspace,
    dataset: str | None = None,
    path: Annotated[str | None, "the user's own file"] = None,
    axis: str | None = None,
    limit: int | None = None,
    language: str | None = None,
    columns: Annotated[list[str] | None, "FIELD=HEADER, for a file's own headers"] = None,
) -> Json:
    """Get an `inputs` handle for a dataset or file."""
    if (dataset is None) == (path is None):
        raise InputError("Give either `dataset` or `path`, and not both.")
    if columns and path is None:
        raise InputError("`columns` names the columns of the user's own file, so it needs `path`.")
    scope = {
        "axis": axes[0] if len(axes := chosen_axes(axis or "all", path)) == 1 else None,
        "language": host.language_code(language or "en"),
        "limit": limit,
    }
    selection = host.select_data(dataset, columns or (), path=path, **scope)
    with views.private_errors(path is not None):
        prepared = host.prepare_data(selection)
    files = {"provenance": views.provenance_view(prepared.provenance)} if prepared.provenance else {}
    return {"inputs": workspace.inputs.add(prepared), **prepared.summary, **files}


@tool(effects=Effect.NONE)
def describe_file(workspace: Workspace, path: str) -> Json:
    """Get a file's column names and row count."""
    with views.private_errors(True):
        return host.describe_prompts(path)
