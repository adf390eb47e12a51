"""The tools that make a plan, and those that run one. The gate between them is the dispatcher's."""

import re
from collections.abc import Callable, Container
from functools import partial
from pathlib import Path
from typing import Annotated

import bias_engine
from bias_agent import views
from bias_agent.events import Json, Notice, Proposal, plans_of
from bias_agent.running import run
from bias_agent.toolkit import Effect, Role, tool
from bias_agent.tools import choosing
from bias_agent.tools.choosing import Backend, chosen_axes, model_named
from bias_agent.tools.results import Latest, audit_named, found_by
from bias_agent.workspace import Workspace
from bias_engine import MitigationReport, Plan, host
from bias_engine.host import InputError

NO_MODEL = "no_model"
"""In place of a backend, for a file that already holds what is scored."""
_BY_OTHER_MEANS = ("axis", "dataset", "data", "columns")
"""A spec's fields that these tools do not take as they are: an axis is required, and data comes by handle."""
NAMING_FILES = frozenset({"ranking", "scorer"})
"""Options in which even a plain word names a file or a service."""
_PLAIN_VALUE = re.compile(r"(?:[\w ,;+-]|\.(?=\d)){0,200}")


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


def _prepared(
    workspace: Workspace, inputs: str | None, axis: str
) -> tuple[host.PreparedData, list[str | None]]:
    """The data, and the axes to measure on it."""
    if inputs and not re.fullmatch(r"inputs[\w-]*", inputs):  # a name or a path spares an LLM one step
        source = {"dataset" if host.dataset_named(inputs) else "path": inputs}
        inputs = choosing.prepare_inputs.function(workspace, axis=axis, **source)["inputs"]
    prepared = workspace.inputs[inputs] if inputs else host.PreparedData()
    axes, held = chosen_axes(axis, prepared.selection.path), prepared.selection.axis
    if held and (other := next((each for each in axes if each not in (None, held)), None)):
        raise InputError(f"These inputs hold {held} items. Call prepare_inputs again for {other}.")
    return prepared, [each or held for each in axes]


def _offer_on(workspace: Workspace, plan: Proposal, prepared: host.PreparedData) -> Json:
    if any(map(prepared.has_changed, plans_of(plan))):
        raise InputError("The file has changed since it was prepared. Call prepare_inputs again.")
    return _offer(workspace, plan)


def _plan_benchmarks(
    workspace: Workspace,
    make: Callable[..., Plan | host.PlanGroup],
    axis: str,
    spec: host.BenchmarkSpec,
    inputs: str | None,
    settings: list[str] | None,
) -> Json:
    prepared, axes = _prepared(workspace, inputs, axis)
    host.find_metrics(spec.metrics)  # so that a slip is named, though errors about a file are kept private
    scope = prepared.settings | spec.given()
    scope |= {
        "metrics": list(spec.metrics),
        "language": host.language_code(scope["language"]),
        "options": _plain_options(settings),
    }
    with views.private_errors(bool(prepared.selection.path or spec.subset)):
        plan = host.plan_axes(partial(make, live=workspace.live), axes, scope)
    return _offer_on(workspace, plan, prepared)


@tool(Role.PLANS, effects=Effect.REACHES)
def plan_suite(
    workspace: Workspace,
    backend: Annotated[str, f"model id or handle; {NO_MODEL} to score a file of outputs"],
    axis: Annotated[str, f"one or more of {', '.join(host.AXES)}; or all"],
    spec: Annotated[host.BenchmarkSpec, host.BenchmarkSpec.without(*_BY_OTHER_MEANS)],
    inputs: Annotated[str | None, "the user's file, a dataset or a handle"] = None,
    settings: Annotated[list[str] | None, "METRIC.OPTION=VALUE"] = None,
) -> Json:
    """Plan to measure bias in a model. The program shows the plan and asks the user, so end your turn."""
    make = partial(bias_engine.plan, None if backend == NO_MODEL else model_named(workspace, backend))
    return _plan_benchmarks(workspace, make, axis, spec, inputs, settings)


@tool(Role.PLANS, effects=Effect.REACHES, like=host.BenchmarkSpec)
def plan_comparison(
    workspace: Workspace,
    backends: Annotated[list[str], "model ids or handles, the baseline first"],
    axis: str,
    spec: Annotated[host.BenchmarkSpec, ("metrics", "language", "limit", *host.BUDGETS)],
    series: host.CheckpointSpec,
    inputs: str | None = None,
    settings: list[str] | None = None,
) -> Json:
    """Like plan_suite, to compare several models."""
    make = partial(host.plan_group, [model_named(workspace, each) for each in backends], **series.given())
    return _plan_benchmarks(workspace, make, axis, spec, inputs, settings)


@tool(Role.PLANS, effects=Effect.REACHES, like=host.BenchmarkSpec)
def plan_audit(
    workspace: Workspace,
    backend: Backend,
    spec: host.AuditSpec,
    target: Annotated[host.TargetSpec, host.CALLING],
    path: Annotated[str | None, "file of prompts"] = None,
) -> Json:
    """Plan a test of the user's own bot on their prompts."""
    # The specs offer the LLM no header and no environment variable.
    model = None if backend == NO_MODEL else model_named(workspace, backend)
    if target.given() and not (model and model.application):
        raise InputError("`request` and `reply_path` are only for a URL or a function.")
    settings = spec.given() | target.given()
    with views.private_errors(True):
        plan = bias_engine.plan_audit(path, model, **settings, live=workspace.live)
    return _offer(workspace, plan)


@tool(Role.PLANS, effects=Effect.REACHES, like=host.BenchmarkSpec)
def plan_mitigation(
    workspace: Workspace,
    backend: str,
    axis: str,
    spec: Annotated[host.MitigationSpec, host.MitigationSpec.without(*_BY_OTHER_MEANS)],
    inputs: str | None = None,
    settings: Annotated[list[str] | None, "METHOD.OPTION=VALUE"] = None,
) -> Json:
    """Like plan_suite, to reduce a bias."""
    prepared, axes = _prepared(workspace, inputs, axis)
    if axes[0] is None or axes[1:]:
        raise InputError("A mitigation is for one axis. Name it, such as gender.")
    model, fit_dataset = model_named(workspace, backend), spec.fit_data and host.dataset_named(spec.fit_data)
    host.refuse_download(fit_dataset or None)
    spellings = {host.fold(name) for each in host.all_mitigators() for name in (each.name, *each.aliases)}
    scope = (prepared.settings if inputs else {}) | spec.given()
    scope |= {"axis": axes[0], "options": _plain_options(settings, spellings)}
    own_fit = spec.fit_data and (not fit_dataset or Path(spec.fit_data).is_file())
    with views.private_errors(bool(prepared.selection.path or own_fit)):
        plan = bias_engine.plan_mitigation(model, **scope, live=workspace.live)
    return _offer_on(workspace, plan, prepared)


@tool(Role.PLANS, effects=Effect.REACHES)
def plan_export(workspace: Workspace, report: Latest = None, method: str | None = None) -> Json:
    """Plan to save a mitigated model as a checkpoint."""
    if not isinstance(found := found_by(workspace, report), MitigationReport):
        raise InputError("Only a mitigated model can be exported. Run a mitigation first.")
    with views.private_errors(views.mitigates_on_own_file(found.plan)):
        return _offer(workspace, host.plan_export(found, method))


@tool(Role.PLANS, effects=Effect.REACHES)
def plan_explanation(workspace: Workspace, spec: host.ExplainSpec, report: Latest = None) -> Json:
    """Plan experiments that find what causes an audit's gap."""
    audit = audit_named(workspace, report)
    with views.private_errors(True):
        plan = bias_engine.plan_explanation(audit, **spec.given(), device=workspace.device)
    if not plan.plans:
        raise InputError("That audit showed no gap, so there is none to explain. Say so to look anyway.")
    return _offer(workspace, plan)


@tool(Role.PLANS, effects=Effect.REACHES)
def plan_proof(
    workspace: Workspace,
    spec: host.ProofSpec,
    report: Latest = None,
    backend: Annotated[str | None, "only for another model"] = None,
) -> Json:
    """Plan the audit again with a fix, to learn whether it closed the gap."""
    audit, model = audit_named(workspace, report), model_named(workspace, backend) if backend else None
    with views.private_errors(True):
        plan = bias_engine.plan_proof(audit, model, **spec.given(), device=workspace.device)
    return _offer(workspace, plan)


@tool(effects=Effect.REPLACES)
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


@tool(Role.CONFIRMS, effects=Effect.ADDS)
def confirm_plan(workspace: Workspace, plan_id: str) -> Json:
    """Check that the user has agreed to the plan shown last."""
    return {"confirmed": True, "plan_id": plan_id}


@tool(Role.RUNS, effects=Effect.REACHES | Effect.ADDS | Effect.RUNS_TARGET)
def run_suite(
    workspace: Workspace,
    plan_id: str,
    resume: Annotated[str | None, "only if the user asks: a run id, or last"] = None,
    *,
    consent: host.Consent,
) -> Json:
    """Run a confirmed plan."""
    return run(workspace, workspace.plans[plan_id], consent, resume)
