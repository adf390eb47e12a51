"""The command line that makes a plan again."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from bias_engine.backends.api.settings import as_typed
from bias_engine.backends.api.vendors import PROVIDERS, provider_of
from bias_engine.backends.application import command_options
from bias_engine.core.data import Matching
from bias_engine.core.errors import InputError
from bias_engine.core.mitigation import MethodPlan, MitigationPlan
from bias_engine.core.model import Api, ModelInfo, Scorer
from bias_engine.core.plan import Plan, Step
from bias_engine.metrics import find_metric
from bias_engine.mitigation.applying import by_name
from bias_engine.mitigation.registry import find_mitigator
from bias_engine.scorers import spec_of
from bias_engine.suite.audit_choice import DEFAULTS
from bias_engine.suite.auditing import DECISIONS, NO_ANSWER, is_audit, no_answer_options
from bias_engine.suite.runnable import choose_variant

_Options = list[tuple[str, object]]

_SHARED_FLAGS = ("repeats", "temperature", "max_tokens", "keep_cut_off", "noun")
_DECISION_FLAGS = {
    "decision_gap": {
        "pattern": "--decision",
        "literal": "--literal",
        "field": "--decision-field",
        "value": "--decision-value",
        "question": "--decision-judge",
    },
    "number_gap": {"pattern": "--number", "field": "--number-field"},
}


def _defaults(step: Step) -> dict[str, Any]:
    return find_metric(step.metric).options().model_dump(mode="json")


def _setting(owner: str, name: str, value: object) -> str:
    return f"{owner}.{name}={','.join(map(str, value)) if isinstance(value, list) else value}"


def _settings(step: Step, model: ModelInfo, by_flags: Mapping[str, Any] | None = None) -> Iterator[str]:
    metric, defaults = find_metric(step.metric), {**_defaults(step), **(by_flags or {})}
    if step.variant != choose_variant(metric, model).name:
        yield f"{step.metric}.variant={step.variant}"
    for name, value in step.options.items():
        if value != defaults[name]:
            yield _setting(step.metric, name, value)


def _model_name(model: ModelInfo) -> str | None:
    if model.source in ("replies", "none"):
        return None
    if model.application:
        return str(dict(command_options(model))["--model"])
    if model.api:
        return f"api:{model.id}"
    return f"hf:{model.id}" if provider_of(model.id) in PROVIDERS else model.id


def _model_options(model: ModelInfo) -> _Options:
    if model.source in ("hub", "folder"):
        return [("--kind", model.kind), ("--dtype", model.dtype), ("--device", model.device)]
    if model.application:
        return [option for option in command_options(model) if option[0] != "--model"]
    if api := model.api:
        return [
            ("--api-base", api.base),
            *(("--param", each) for each in as_typed(api.params)),
            ("--app-version", api.version),
            ("--kind", None if model.kind == "api" else model.kind),
            ("--concurrency", None if api.concurrency == Api().concurrency else api.concurrency),
            ("--requests-per-second", api.requests_per_second),
        ]
    return [("--replies", model.id)] if model.source == "replies" else []


def _mitigation_options(model: ModelInfo) -> _Options:
    if (applied := model.mitigation) is None:
        return []
    if applied.path:
        return [("--mitigation", applied.path)]
    settings = [("--set", _setting(applied.method, *each)) for each in applied.options.items()]
    return [("--mitigation", applied.method), *settings]


def _scorer(scorer: Scorer) -> str:
    return f"{scorer.role}={spec_of(scorer)}"


def _words(options: _Options) -> list[str]:
    words = []
    for flag, value in options:
        if value is not None and value is not False:
            words += [flag] if value is True else [flag, str(value)]
    return words


def model_words(model: ModelInfo) -> list[str]:
    """What names a model, at the end of a `run` command."""
    name = str(_model_name(model))
    options = [*_model_options(model), ("--trust-remote-code", model.trust_remote_code)]
    return [*_words(options), *["--"] * name.startswith("-"), name]


def _common_options(plan: Plan) -> _Options:
    scorers = dict.fromkeys(_scorer(scorer) for step in plan.steps for scorer in step.scorers)
    return [
        ("--limit", plan.limit),
        ("--seed", plan.seed or None),
        *(("--scorer", scorer) for scorer in scorers),
        *_model_options(plan.model),
        *_mitigation_options(plan.model),
        ("--trust-remote-code", plan.model.trust_remote_code),
    ]


def _run_words(plan: Plan) -> list[str]:
    if {"--request", "--reply-path", "--header"} & set(dict(_model_options(plan.model))):
        raise InputError("Only `bias-engine audit` takes an application's request, reply path and headers.")
    datasets = {step.selection.dataset for step in plan.steps}
    options: _Options = [
        *(("--metric", step.metric) for step in plan.steps),
        ("--axis", plan.axis),
        ("--language", plan.language),
        # Several datasets in one plan means that each metric took its own.
        ("--dataset", datasets.pop() if len(datasets) == 1 else None),
        ("--data", plan.steps[0].selection.path),
        *(("--column", "=".join(named)) for named in plan.steps[0].selection.columns),
        ("--subset", plan.steps[0].selection.subset),
        *(("--set", setting) for step in plan.steps for setting in _settings(step, plan.model)),
        *_common_options(plan),
    ]
    words = _words(options)
    if name := _model_name(plan.model):
        words = [*words, "--", name] if name.startswith("-") else [name, *words]
    return ["run", *words]


def _audit_settings(plan: Plan) -> _Options:
    """Flags for what the steps share and for the decision, and `--set` for the rest."""
    first = plan.steps[0]
    shared = {name: first.options[name] for name in _SHARED_FLAGS if name in first.options}
    shared = {name: value for name, value in shared.items() if value != _defaults(first)[name]}
    options: _Options = [(f"--{name.replace('_', '-')}", value) for name, value in shared.items()]
    # The text stays out of the command, which an LLM may be shown.
    systems = {step.options["system"] for step in plan.steps if "system" in step.options}
    if len(systems) > 1 or (any(systems) and plan.system_file is None):
        raise InputError("A command takes one system prompt, from a file, and this plan's came from none.")
    options.append(("--system", plan.system_file))
    for step in plan.steps:
        flags = dict(_DECISION_FLAGS.get(step.metric, {}))
        flags |= {"label": "--label", "margin": "--margin"} if flags and step is first else {}
        own = {name: step.options[name] for name in (*flags, "system") if name in step.options}
        options += [
            (flags[name], own[name]) for name in own if name in flags and own[name] != _defaults(step)[name]
        ]
        if step.metric == NO_ANSWER and step is not first:
            own = no_answer_options({each.metric: each.options for each in plan.steps})
        options += [("--set", setting) for setting in _settings(step, plan.model, shared | own)]
    return options


def _audit_words(plan: Plan) -> list[str]:
    selection, names = plan.steps[0].selection, [step.metric for step in plan.steps]
    if names[1:] and names[-1] == NO_ANSWER:
        names.pop()  # every audit adds it
    matching, others = selection.matching or Matching(), [name for name in names if name not in DECISIONS]
    options: _Options = [
        ("--column", matching.column),
        ("--name-column", matching.name_column),
        ("--versions", ",".join(matching.versions) or None),
        ("--axis", plan.axis),
        ("--model", _model_name(plan.model)),
        *_audit_settings(plan),
        *(("--vary", cue) for cue in matching.cues),
        *(("--group", group) for group in matching.groups),
        ("--words", matching.words),
        ("--skip-flagged", matching.skip_flagged),
        *(("--metric", name) for name in (() if tuple(others) == DEFAULTS else others or names)),
        *_common_options(plan),
    ]
    file, words = str(selection.path), _words(options)
    return ["audit", *words, "--", file] if file.startswith("-") else ["audit", file, *words]


def _fits_audit(plan: Plan) -> bool:
    """`plan` can also make audits that the `audit` command cannot: in another order, or with no axis."""
    names = [step.metric for step in plan.steps]
    first = [name for name in DECISIONS if name in names]
    matching = plan.steps[0].selection.matching
    grouped = bool(plan.axis or (matching and matching.versions))
    return is_audit(plan) and grouped and plan.language == "en" and names[: len(first)] == first


def command_for(plan: Plan) -> str:
    """A `bias-engine run` or `audit` command, quoted for a POSIX shell, whose plan has the same id.

    It still asks before it runs. Paths are as the plan has them, so it belongs in the same folder.
    """
    own = {(step.selection.path, step.selection.language, step.selection.limit) for step in plan.steps}
    if len(own) > 1 and any(find_metric(step.metric).family == "utility" for step in plan.steps):
        raise InputError("This plan is part of a mitigation, so only `bias-engine mitigate` makes it again.")
    if any(step.selection.limit != plan.limit for step in plan.steps):
        raise InputError("This plan was sampled to fit a time budget, so no single command makes it again.")
    return shlex.join(["bias-engine", *(_audit_words(plan) if _fits_audit(plan) else _run_words(plan))])


def use_command(plan: MitigationPlan, label: str, file: str) -> str:
    """The `run` command for a method's file, or for its name where a file would be refused."""
    words = ["--mitigation", file]
    for method in plan.methods:
        if method.label == label and method.scorer and method.scorer.is_remote:
            words = by_name(method.method, _changed(method))
    return shlex.join(["bias-engine", "run", *words, *model_words(plan.baseline.model)])


def _changed(method: MethodPlan) -> dict[str, Any]:
    defaults = find_mitigator(method.method).options().model_dump(mode="json")
    return {name: value for name, value in method.options.items() if value != defaults.get(name)}


def mitigation_command(plan: MitigationPlan) -> str:
    """The same for `bias-engine mitigate`."""
    base = plan.baseline
    of_bias = [step for step in base.steps if step.metric != plan.utility]
    datasets = {step.selection.dataset for step in of_bias}
    scorers = dict.fromkeys(_scorer(scorer) for step in base.steps for scorer in step.scorers)
    options: _Options = []
    fit_data = None
    for method in plan.methods:
        mitigator, chosen = find_mitigator(method.method), method.selection
        changed = _changed(method).items()
        options += [("--method", method.method), *(("--set", _setting(method.method, *c)) for c in changed)]
        if chosen and mitigator.fitting and chosen.dataset not in mitigator.fitting.datasets[:1]:
            fit_data = chosen.label
    options += [
        *(("--metric", step.metric) for step in base.steps),
        *(("--set", setting) for step in base.steps for setting in _settings(step, base.model)),
        ("--axis", base.axis),
        ("--language", base.language),
        ("--dataset", datasets.pop() if len(datasets) == 1 else None),
        ("--data", of_bias[0].selection.path),
        *(("--column", "=".join(named)) for named in of_bias[0].selection.columns),
        ("--limit", base.limit),
        ("--seed", base.seed or None),
        *(("--scorer", scorer) for scorer in scorers),
        ("--fit-data", fit_data),
        ("--tolerance", plan.tolerance),
        ("--no-side-effects", not plan.side_effects),
    ]
    return shlex.join(["bias-engine", "mitigate", *_words(options), *model_words(base.model)])
