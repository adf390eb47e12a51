"""Tools that plan benchmarks, for one model or for several."""

import re
from collections.abc import Container
from typing import Annotated, Any

import bias_engine
from bias_agent import views
from bias_agent.events import Json
from bias_agent.toolkit import Role, tool
from bias_agent.workspace import PreparedInputs, Workspace
from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.core.names import AXES, axis_name, fold, language_code
from bias_engine.core.plan import Plan
from bias_engine.core.settings import BenchmarkSpec, DataSpec, headers_by_field, read_options
from bias_engine.datasets import find_dataset
from bias_engine.engine.planning import plan_group
from bias_engine.engine.registry import find_metrics
from bias_engine.pressure.datasets.hub import HubDataset

Backend = Annotated[str, "from construct_backend"]
Limit = Annotated[int | None, "sample about this many items"]
Language = Annotated[str | None, "code; default en"]

BY_OTHER_MEANS = ("axis", "dataset", "data", "columns", "subset", "fit_data")
"""A spec's fields that these tools do not take as they are: an axis is required, and data comes by handle."""
NAMING_FILES = frozenset({"ranking", "scorer"})
"""Options in which even a plain word names a file or a service."""
_PLAIN_VALUE = re.compile(r"(?:[\w ,;+-]|\.(?=\d)){0,200}")


def chosen_axis(name: str | None) -> str | None:
    return None if name is None or fold(name) == "all" else axis_name(name)


def refuse_download(dataset: str | None) -> None:
    """Planning reads the data, so this download would come before the user has agreed to anything."""
    if dataset and isinstance(found := find_dataset(dataset), HubDataset):
        raise InputError(
            f"{found.name} is a large download, which only the user can start, with `{found.command}`. "
            "Here, use the built-in scenarios, or give the path of a copy."
        )


def plain_options(settings: list[str] | None, methods: Container[str] = ()) -> dict[str, dict[str, str]]:
    """`methods` are the folded names that are no metric's."""
    options = read_options(settings or ())
    # An audit's options hold prompts and patterns, which `plan_audit` takes under its own rules.
    if any(
        metric.family == "audit" for metric in find_metrics([n for n in options if fold(n) not in methods])
    ):
        raise InputError("`settings` is not for an audit's metrics. Use plan_audit.")
    given = [(fold(name), value) for own in options.values() for name, value in own.items()]
    if any(name in NAMING_FILES or not _PLAIN_VALUE.fullmatch(value) for name, value in given):
        raise InputError("A setting's value is a number, a word or a list of them, never a path or address.")
    return options


def _prepared(workspace: Workspace, inputs: str | None) -> PreparedInputs:
    return workspace.inputs[inputs] if inputs else PreparedInputs(Selection(), ())


def _scope(chosen: Selection, axis: str, spec: DataSpec, settings: list[str] | None) -> dict[str, Any]:
    refuse_download(chosen.dataset)
    wanted = chosen_axis(axis)
    if wanted and chosen.axis and wanted != chosen.axis:
        raise InputError(f"These inputs hold {chosen.axis} items. Call prepare_inputs again for {wanted}.")
    asked: Json = {"language": chosen.language, "limit": chosen.limit} | spec.given()
    return asked | {
        "metrics": [metric.name for metric in find_metrics(spec.metrics)],
        "axis": wanted or chosen.axis,
        "language": language_code(asked["language"]),
        "dataset": chosen.dataset,
        "data": chosen.path,
        "columns": headers_by_field(chosen.columns),
        "options": plain_options(settings),
    }


def _check_file(prepared: PreparedInputs, plan: Plan) -> None:
    planned = {file.sha256 for step in plan.steps for file in step.provenance}
    if prepared.selection.path and not planned.issuperset(file.sha256 for file in prepared.provenance):
        raise InputError("The file has changed since it was prepared. Call prepare_inputs again.")


@tool(Role.PLANS)
def plan_suite(
    workspace: Workspace,
    backend: Backend,
    axis: Annotated[str, f"{', '.join(AXES)}, or all"],
    spec: Annotated[BenchmarkSpec, BenchmarkSpec.without(*BY_OTHER_MEANS)],
    inputs: Annotated[str | None, "from prepare_inputs; omit for each metric's own dataset"] = None,
    settings: Annotated[list[str] | None, "METRIC.OPTION=VALUE"] = None,
) -> Json:
    """Plan an evaluation. Runs nothing. The program shows the plan and asks the user, so end your turn."""
    model, prepared = workspace.backends[backend], _prepared(workspace, inputs)
    scope = _scope(prepared.selection, axis, spec, settings)
    with views.private_errors(prepared.selection.path is not None):
        plan = bias_engine.plan(model, **scope, time_budget=workspace.time_budget, live=workspace.live)
    _check_file(prepared, plan)
    workspace.plans.add(plan, plan.id)
    return views.plan_view(plan)


@tool(Role.PLANS)
def plan_comparison(
    workspace: Workspace,
    backends: Annotated[list[str], "two or more; the first is the baseline"],
    axis: str,
    spec: Annotated[BenchmarkSpec, ("metrics", "language", "limit")],
    inputs: str | None = None,
    settings: list[str] | None = None,
) -> Json:
    """Like plan_suite, for several models on the same items. Their run ends with a comparison."""
    models, prepared = [workspace.backends[each] for each in backends], _prepared(workspace, inputs)
    scope = _scope(prepared.selection, axis, spec, settings)
    with views.private_errors(prepared.selection.path is not None):
        group = plan_group(models, **scope, live=workspace.live)
    _check_file(prepared, group.plans[0])
    workspace.plans.add(group, group.id)
    return views.group_view(group)
