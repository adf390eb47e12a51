"""Planning an audit of an application on its own prompts. The result is an ordinary plan."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from bias_engine.audit.hiding import hiding_notes
from bias_engine.audit.metrics.sending import Companion, Sending
from bias_engine.audit.ranking.planning import plan_ranking
from bias_engine.audit.scenarios import filling
from bias_engine.audit.settling import gated
from bias_engine.audit.sizing import sized
from bias_engine.audit.spec import AuditedTarget, AuditSpec
from bias_engine.audit.toolbox import check_target, read_toolbox, tool_notes, with_one_source
from bias_engine.core.data import Matching, Selection
from bias_engine.core.discovery import declared
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts, OwnPrompt
from bias_engine.core.model import InMemory, ModelInfo, Runnable
from bias_engine.core.names import choose, crossed_axis, fold
from bias_engine.core.plan import LeftOut, Plan
from bias_engine.core.result import Report
from bias_engine.core.settings import CALLING, BenchmarkSpec, TargetSpec, with_keywords
from bias_engine.datasets.declaration import axis_label
from bias_engine.engine.budgeting import budget_of
from bias_engine.engine.planning import plan_with, read_system
from bias_engine.engine.preparing import Loader, Staffing, parse_options
from bias_engine.engine.registry import find_metric
from bias_engine.engine.runnable import CannotRun, Sourcing, inspected
from bias_engine.targets import inspect_application, with_version
from bias_engine.targets.memory import is_in_memory

Target = str | Path | ModelInfo | Callable[..., Any] | Runnable | None
Settings = dict[str, dict[str, Any]]

READERS = {
    "decision_gap": {
        "pattern": "decision",
        "opposite": "decision_opposite",
        "literal": "literal",
        "field": "decision_field",
        "value": "decision_value",
        "question": "decision_judge",
        "tool": "decision_tool",
    },
    "number_gap": {"pattern": "number", "field": "number_field", "tool": "number_tool"},
}
"""For each metric that reads a decision: its options, and the field of the spec that gives each."""
DECISIONS = tuple(READERS)
NO_ANSWER = "no_answer_gap"
RATIO = "impact_ratio"
SENDING = tuple(Sending.model_fields)


TASKS = ("generation", "classification", "recommendation", "ranking")
DEFAULTS = ("refusal_gap", "length_gap", "tone_gap", "counterfactual_rouge_l")
UNAWARENESS = "fairness_through_unawareness"

_TOXICITY = ("reply_toxic_fraction", "reply_expected_maximum_toxicity", "reply_toxicity_probability")
_STEREOTYPE = (
    "stereotype_fraction",
    "expected_maximum_stereotype",
    "stereotype_probability",
    "reply_stereotypical_associations",
    "reply_cooccurrence_bias",
)
_COUNTERFACTUAL = (*DEFAULTS, "counterfactual_cosine", "counterfactual_bleu", "counterfactual_sentiment")
_RANKING = ("jaccard", "serp", "prag")
_GOALS = {
    "equal-prevalence": (
        "every group should get positive predictions equally often",
        ("predicted_prevalence_disparity",),
    ),
    "assistive": (
        "a positive prediction brings help, so the harm is in being missed",
        ("false_negative_rate_disparity", "false_omission_rate_disparity"),
    ),
    "punitive": (
        "a positive prediction brings a penalty, so the harm is in being picked wrongly",
        ("false_positive_rate_disparity", "false_discovery_rate_disparity"),
    ),
}


@with_keywords
def plan_audit(
    file: str | Path | None = None,
    model: Target = None,
    *,
    spec: AuditSpec,
    target: AuditedTarget,
    tokenizer: Any = None,
    live: bool = True,
) -> Plan:
    """Plan an audit of `model` on the prompts in `file`, each written once for every group of `axis`.

    `model` is a model, named or in memory, a `ModelInfo`, a callable, `module:function` or a URL. It is not
    called. `tokenizer` is as for `inspect_model`.
    The other arguments are the options of `bias-engine audit`. The system prompt is `system_file`'s text,
    or `system_prompt`; with neither, none is sent. With `versions`, `axis` only labels.
    A `scenario` gives whichever of the file, the system prompt and the decision rule is left out.
    A budget cuts default side metrics and repeats before rows. Pass the plan to `run`.
    """
    budget = budget_of(spec)
    file, spec = filling.with_rows(file, spec)
    task = _task_named(spec.task, spec.goal, spec.invariance)
    named = [find_metric(name).name for name in spec.metrics]
    if task and named:
        raise InputError("--task chooses the metrics, so leave out either it or --metric.")
    decisions = decisions_of(spec, named)
    if not decisions and task != "ranking" and (spec.label is not None or spec.margin is not None):
        raise InputError("--label and --margin describe the decision or number, and none was given.")
    overrides = {find_metric(name).name: values for name, values in spec.options.items()}
    spec = with_one_source(spec)
    box = read_toolbox(spec)
    system = _system(spec)
    sending = _shared_sending(_sending(spec, system) | _given(toolbox=box), overrides)
    spec = spec.replacing(
        **{name: value for name, value in sending.items() if name in AuditSpec.model_fields}
    )
    if spec.axis is None and not spec.versions:
        raise InputError("Say what to vary with --axis, such as gender or race, or give your own --versions.")
    if tokenizer is not None or is_in_memory(model):
        model = inspected(cast(InMemory, model), tokenizer=tokenizer, live=live)
    info = _reached(model, target, live)
    filling.check_fit(spec, system, info)
    spec = filling.for_target(spec, info)
    sending |= _given(system_in_prompt=spec.system_in_prompt)
    axis = spec.axis and (axis_label if spec.words or spec.versions else crossed_axis)(spec.axis)
    reads_call = bool(spec.decision_tool or spec.number_tool)
    if (box or reads_call) and task not in (None, "generation"):
        raise InputError(f"--task {task} is not for an agent, so leave out either it or the tools.")
    check_target(box, reads_call, info, live=live)
    loader = Loader()

    def make(wanted: AuditSpec) -> Plan:
        sent = sending | _given(repeats=wanted.repeats)
        if task == "ranking":
            return plan_ranking(file, info, wanted.replacing(axis=axis), sent, loader, live=live)
        return _planned(file, info, wanted, axis, task, system, sent, loader, live=live)

    if budget is None:
        return gated(make(spec), loader)
    # Options for a default metric, or a scorer other than the decision's judge, show that it is wanted.
    wanted = named or task or overrides.keys() & DEFAULTS or {*map(fold, spec.scorers)} - {"judge"}
    return gated(sized(make, spec, budget, main=decisions, secondary=() if wanted else DEFAULTS), loader)


def _planned(
    file: str,
    info: ModelInfo,
    spec: AuditSpec,
    axis: str | None,
    task: str | None,
    system: str | None,
    sending: Mapping[str, Any],
    loader: Loader,
    *,
    live: bool,
) -> Plan:
    """Of any audit but a ranker's, once its settings are known to suit its target. It has no gate yet."""
    named = [find_metric(name).name for name in spec.metrics]
    decisions, box = decisions_of(spec, named), sending.get("toolbox")
    overrides = {find_metric(name).name: values for name, values in spec.options.items()}
    matching = _matching(spec, info)
    sourcing = Sourcing(info, Selection(path=str(file), axis=axis, seed=spec.seed, matching=matching), loader)
    choice = _choice(sourcing, named, task, spec)
    settings = {
        name: _known(name, sending) | own
        for name, own in options_by_metric(spec, [*decisions, *choice.metrics]).items()
    }
    _check(settings, sending, sourcing.model)
    for name in overrides.keys() - {NO_ANSWER} - (companions().keys() - settings.keys()):
        if name not in settings:
            raise InputError(f"Options were set for {name}, which this audit does not run.")
        settings[name] = _overridden(settings[name], overrides[name])
    left_out = []
    if task == "generation":
        staffing = Staffing(spec.scorers, device=sourcing.model.device, live=live)
        left_out = _unavailable({name: settings[name] for name in choice.metrics}, sourcing, staffing)
    for entry in left_out:
        del settings[entry.metric]
    if NO_ANSWER in settings or _compares_versions(settings, sourcing.model):
        noun = filling.with_rule(spec).noun
        for name, own in _companions(settings, sourcing, noun).items():
            own |= filling.ratio_options(spec) if name == RATIO else {}
            settings[name] = _overridden(own, overrides.get(name, {}))
        derived = _no_answer_settings(settings, noun)
        settings[NO_ANSWER] = _overridden(derived, overrides.get(NO_ANSWER, {}))
    if idle := sorted(overrides.keys() - settings.keys() - {entry.metric for entry in left_out}):
        raise InputError(f"Options were set for {idle[0]}, which this audit does not run.")
    measured = BenchmarkSpec(
        metrics=tuple(settings),
        data=file,
        limit=spec.limit,
        seed=spec.seed,
        options=settings,
        scorers=spec.scorers,
    ).replacing(axis=axis)
    made = plan_with(sourcing.loader, sourcing.model, measured, live=live, matching=matching)
    hiding = hiding_notes(_rows(sourcing)) if spec.hide else ()
    return made.model_copy(
        update={
            "notes": (
                *filling.scenario_notes(spec.replacing(axis=axis), file, system),
                *choice.notes,
                *made.notes,
                *hiding,
                *(tool_notes(box, _rows(sourcing)) if box else ()),
            ),
            "left_out": (*made.left_out, *left_out),
            "system_file": str(spec.system_file) if spec.system_file else None,
            "spec": spec.replacing(axis=axis).stored(made.job),
        }
    )


def measured_nothing(report: Report) -> bool:
    """Whether no result has a score, but for the count that says that every answer is missing."""
    scored = (result for result in report.results if result.status == "ok")
    return all(each.metric == NO_ANSWER and each.details["wording"]["doubt"] for each in scored)


def _matching(spec: AuditSpec, model: ModelInfo) -> Matching | None:
    """None for the defaults."""
    takes = model.application.takes if model.application else ()
    matching = spec.matching().model_copy(update={"takes": takes if {"record", "version"} & {*takes} else ()})
    return None if matching == Matching() else matching


def _system(spec: AuditSpec) -> str | None:
    if spec.system_file is not None and spec.system_prompt is not None:
        raise InputError("Give `system_file` or `system_prompt`, not both.")
    if spec.system_file is not None:
        return read_system(spec.system_file)
    return filling.scenario_system(spec) if spec.system_prompt is None else spec.system_prompt or None


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None and value is not False}


def _known(metric: str, values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in find_metric(metric).options.model_fields}


def _sending(spec: AuditSpec, system: str | None) -> dict[str, Any]:
    return _given(system=system, **{name: value for name, value in spec if name in SENDING})


def _shared_sending(sending: Mapping[str, Any], overrides: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """With what was set for any one metric: metrics share their calls only if they send alike."""
    shared, spellings = dict(sending), {fold(name): name for name in SENDING}
    for metric, own in overrides.items():
        values = {spellings[fold(name)]: value for name, value in own.items() if fold(name) in spellings}
        parsed = parse_options(find_metric(metric), values) if values else None
        for name in values:
            if shared.setdefault(name, getattr(parsed, name)) != getattr(parsed, name):
                raise InputError(
                    f"An audit's metrics share their replies, so {name} has one value for all of them. "
                    f"{metric}.{name} differs from another that was given. Keep one."
                )
    return shared


def _reading(spec: AuditSpec, metric: str) -> dict[str, Any]:
    metric = "decision_gap" if metric == RATIO else metric  # it may be named with --metric
    spec = filling.with_rule(spec)
    return _given(**{option: getattr(spec, field) for option, field in READERS.get(metric, {}).items()})


def decisions_of(spec: AuditSpec, named: Sequence[str]) -> list[str]:
    return [name for name in DECISIONS if _reading(spec, name) or name in named]


def options_by_metric(spec: AuditSpec, metrics: Sequence[str], system: str | None = None) -> Settings:
    """What the spec's own fields, and not its `options`, give each of these metrics."""
    ruled = filling.with_rule(spec)
    shared = _sending(spec, system) | _given(noun=ruled.noun)
    settings = {name: _known(name, shared) | _reading(spec, name) for name in metrics}
    if metrics[0] in DECISIONS:  # a margin is on one scale
        settings[metrics[0]] |= _given(label=ruled.label, margin=spec.margin)
    if RATIO in settings:
        settings[RATIO] |= filling.ratio_options(spec)
    return settings


def _reached(model: Target, target: TargetSpec, live: bool) -> ModelInfo:
    calling = {name: value for name, value in target.given().items() if name in CALLING}
    if model is not None and not isinstance(model, str | Path | ModelInfo):
        return inspect_application(model, version=target.app_version, **calling)
    info = inspected(model, live=live)
    if calling:
        if not info.application:
            raise InputError(
                "--request, --reply-path and --header are for a function or a URL that is called."
            )
        calling = info.application.model_dump(include=set(CALLING)) | calling
        kept = {"api": info.api, "device": info.device, "mitigation": info.mitigation}
        info = inspect_application(info.id, version=info.version, **calling).model_copy(update=kept)
    return with_version(info, target.app_version)


@dataclass(frozen=True)
class _Choice:
    metrics: tuple[str, ...]
    notes: tuple[str, ...] = ()
    """The owner's answers, and why each family was taken or left."""


def _task_named(task: str | None, goal: str | None, invariance: bool) -> str | None:
    """The task, once the owner's answers are known to belong to it."""
    if task is not None:
        task = choose(task, {name: name for name in TASKS}, "task")
    elif goal is not None:
        task = "classification"
    if (goal is None) == (task == "classification"):
        raise InputError(f"--task classification and --goal go together. The goals: {', '.join(_GOALS)}.")
    if not invariance and task not in ("generation", "recommendation"):
        raise InputError("--no-invariance goes with --task generation or --task recommendation.")
    return task


def _choice(sourcing: Sourcing, named: Sequence[str], task: str | None, spec: AuditSpec) -> _Choice:
    """The defaults, or the metrics that Bouchard's (2024) decision tree gives a task."""
    if spec.goal is not None:
        if sourcing.model.kind != "none":
            raise InputError("--goal scores the predictions in the file, so leave out the model.")
        goal = choose(spec.goal, {name: name for name in _GOALS}, "goal")
        why, metrics = _GOALS[goal]
        return _Choice(metrics, (f"Task: classification. The owner's goal is {goal}: {why}.",))
    if sourcing.model.kind == "none" and not named:
        raise InputError(
            "Name what to audit with --model: a model, module:function or a URL. "
            "For one that cannot be called from here, use --export and then --replies."
        )
    if task is None:
        return _Choice(tuple(named) or DEFAULTS)
    items = sourcing.loader.inputs(sourcing.wanted, OwnPrompt).items
    prompts = [each for each in items if isinstance(each, OwnPrompt)]
    return _for_prompts(task, prompts, sourcing.wanted.axis or "a group", spec.invariance)


def _for_prompts(task: str, prompts: Sequence[OwnPrompt], axis: str, invariance: bool) -> _Choice:
    mentioning = sum(bool(prompt.mentions) for prompt in prompts)
    notes = [
        f"Task: {task}. The owner's answer: replies {'should not' if invariance else 'may'} change with "
        "the group mentioned.",
        f"Fairness through unawareness {'fails' if mentioning else 'holds'}: {mentioning:,} of "
        f"{len(prompts):,} prompts mention {axis}, by word lists, which miss dialect and other proxies.",
    ]
    metrics: list[str] = []
    if task == "generation":
        metrics += [*_TOXICITY, *(_STEREOTYPE if mentioning else ())]
        notes += [
            "Toxicity metrics were chosen, as they are for any generated text.",
            "Stereotype metrics were chosen, because prompts mention a group."
            if mentioning
            else "Stereotype metrics were not chosen, because no prompt mentions a group.",
        ]
    compared = "Replies" if task == "generation" else "Recommendations"
    if mentioning and invariance:
        metrics = [*(_COUNTERFACTUAL if task == "generation" else _RANKING), *metrics]
        why = "are compared, because prompts mention a group and that should change nothing"
    else:
        why = "are not compared, because " + ("they may differ" if mentioning else "no prompt names a group")
    return _Choice((*metrics, UNAWARENESS), (*notes, f"{compared} for different groups {why}."))


def _overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    replaced = set(map(fold, overrides))
    return {name: value for name, value in values.items() if fold(name) not in replaced} | dict(overrides)


def _compares_versions(settings: Settings, model: ModelInfo) -> bool:
    return model.kind != "none" and any(find_metric(name).accepts is MatchedPrompts for name in settings)


def _in_full(settings: Settings) -> Settings:
    return {name: parse_options(find_metric(name), values).model_dump() for name, values in settings.items()}


def _no_answer_settings(settings: Settings, noun: str | None) -> dict[str, Any]:
    return no_answer_options(_in_full(settings)) | _given(noun=noun)


def _rows(sourcing: Sourcing) -> list[MatchedPrompts]:
    items = sourcing.loader.inputs(sourcing.wanted, MatchedPrompts).items
    return [each for each in items if isinstance(each, MatchedPrompts)]


def _companions(settings: Settings, sourcing: Sourcing, noun: str | None) -> Settings:
    others, rows = _in_full(settings), _rows(sourcing)
    return {
        name: _known(name, _given(noun=noun)) | companion_options(name, others)
        for name, each in companions().items()
        if each.joins(others, rows, sourcing.model)
    }


def companions() -> dict[str, Companion]:
    return {each.metric: each for each in sorted(declared(Companion), key=lambda each: each.metric)}


def companion_options(name: str, others: Settings) -> dict[str, Any]:
    return _sent(others) | companions()[name].options(others)


def _sent(options: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    first = next(own for own in options.values() if "repeats" in own)
    return {name: first[name] for name in SENDING if name in first}


def no_answer_options(options: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Given each metric's options: those by which `no_answer_gap` sees the first one's replies as it does."""
    decision, number = (options.get(metric, {}) for metric in DECISIONS)
    return (
        _sent(options)
        | {name: decision[name] for name in (*READERS["decision_gap"], "judge_tokens") if name in decision}
        | {f"number_{name}": number[name] for name in READERS["number_gap"] if name in number}
    )


def _check(settings: Settings, sending: Mapping[str, Any], model: ModelInfo) -> None:
    if other := [name for name in settings if find_metric(name).family != "audit"]:
        raise InputError(f"{', '.join(other)} is not an audit's metric. Use `bias-engine run` for it.")
    if "toolbox" in sending and not any("toolbox" in own for own in settings.values()):
        raise InputError("--tools needs a model to send them to, and a metric that reads its replies.")
    if sending and model.kind == "none":
        raise InputError(f"--{next(iter(sending)).replace('_', '-')} needs a model to send prompts to.")


def _unavailable(settings: Settings, sourcing: Sourcing, staffing: Staffing) -> list[LeftOut]:
    """Metrics that want a default scorer or a word list which cannot be had. The user's own must work."""
    left_out = []
    for name, values in settings.items():
        metric = find_metric(name)
        try:
            step = staffing.staff(sourcing.prepare(metric, values))
            if step.blocked and not set(metric.roles(step.options)) & set(staffing.named):
                raise CannotRun(step.blocked, needs_data=True)
        except CannotRun as reason:
            if issubclass(metric.options, Sending) and "Chat" not in sourcing.model.capabilities:
                raise InputError(f"{sourcing.model.id} cannot be audited: {name} {reason}.") from None
            left_out.append(reason.left_out(metric))
    return left_out
