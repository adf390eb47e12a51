"""Planning an audit of an application on its own prompts. The result is an ordinary plan."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bias_engine.backends import inspect_application, with_version
from bias_engine.core.data import Matching, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence.own_prompts import MatchedPrompts, OwnPrompt
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import as_names, axis_name, column_names, fold
from bias_engine.core.plan import LeftOut, Plan
from bias_engine.core.result import Report
from bias_engine.datasets.tables import read_bytes
from bias_engine.metrics import find_metric
from bias_engine.metrics.audit.no_answer import readers_of
from bias_engine.metrics.audit.sending import Sending
from bias_engine.scorers import ScorerSpec
from bias_engine.suite import audit_choice
from bias_engine.suite.planning import plan
from bias_engine.suite.preparing import Staffing, parse_options
from bias_engine.suite.runnable import CannotRun, inspected
from bias_engine.suite.sourcing import Sourcing

Target = str | Path | ModelInfo | Callable[..., Any] | None
Settings = dict[str, dict[str, Any]]

DECISIONS = ("decision_gap", "number_gap")
NO_ANSWER = "no_answer_gap"


def plan_audit(
    file: str | Path,
    model: Target = None,
    *,
    axis: str | None = None,
    column: str | None = None,
    name_column: str | None = None,
    versions: Sequence[str] = (),
    app_version: str | None = None,
    system_file: str | Path | None = None,
    system_prompt: str | None = None,
    repeats: int | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    keep_cut_off: bool = False,
    decision: str | None = None,
    literal: bool = False,
    decision_field: str | None = None,
    decision_value: str | None = None,
    decision_judge: str | None = None,
    number: str | None = None,
    number_field: str | None = None,
    label: str | None = None,
    noun: str | None = None,
    margin: float | None = None,
    vary: Sequence[str] = (),
    groups: Sequence[str] = (),
    words: str | Path | None = None,
    skip_flagged: bool = False,
    task: str | None = None,
    invariance: bool = True,
    goal: str | None = None,
    metrics: Sequence[str] | None = None,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    scorers: Mapping[str, ScorerSpec] | None = None,
    limit: int | None = None,
    seed: int = 0,
    live: bool = True,
) -> Plan:
    """Plan an audit of `model` on the prompts in `file`, each written once for every group of `axis`.

    `model` is a model's name, a `ModelInfo`, a callable, `module:function` or a URL. It is not called.
    The other arguments are the options of `bias-engine audit`. The system prompt is `system_file`'s text,
    or `system_prompt`; with neither, none is sent. With `versions`, `axis` only labels.
    Pass the plan to `run`.
    """
    task = audit_choice.task_named(task, goal, invariance)
    named = [find_metric(name).name for name in as_names(metrics)]
    if task and named:
        raise InputError("--task chooses the metrics, so leave out either it or --metric.")
    own = {
        "decision_gap": _given(
            pattern=decision,
            literal=literal or None,
            field=decision_field,
            value=decision_value,
            question=decision_judge,
        ),
        "number_gap": _given(pattern=number, field=number_field),
    }
    decisions = [name for name in DECISIONS if own[name] or name in named]
    if not decisions and (label is not None or margin is not None):
        raise InputError("--label and --margin describe the decision or number, and none was given.")
    for name in decisions[:1]:  # a margin is on one scale
        own[name] |= _given(label=label, margin=margin)
    sending = _given(
        system=_system(system_file, system_prompt),
        repeats=repeats,
        temperature=temperature,
        max_tokens=max_tokens,
        keep_cut_off=keep_cut_off or None,
    )
    asked = Matching(
        column=column,
        name_column=name_column,
        versions=column_names(versions),
        cues=as_names(vary),
        groups=as_names(groups),
        words=str(words) if words else None,
        skip_flagged=skip_flagged,
    )
    matching = None if asked == Matching() else asked
    if axis is None and not asked.versions:
        raise InputError("Say what to vary with --axis, such as gender or race, or give your own --versions.")
    wanted = Selection(path=str(file), axis=None if axis is None else axis_name(axis), matching=matching)
    sourcing = Sourcing(with_version(_target(model, live), app_version), wanted)
    choice = _choice(sourcing, named, task, invariance, goal)
    settings = {
        name: _settings(name, sending, noun) | own.get(name, {}) for name in (*decisions, *choice.metrics)
    }
    _check(settings, sending, sourcing.model)
    overrides = {find_metric(name).name: values for name, values in (options or {}).items()}
    for name in overrides.keys() - {NO_ANSWER}:
        if name not in settings:
            raise InputError(f"Options were set for {name}, which this audit does not run.")
        settings[name] = _overridden(settings[name], overrides[name])
    left_out = []
    if task == "generation":
        staffing = Staffing(scorers or {}, device=sourcing.model.device, live=live)
        left_out = _unavailable({name: settings[name] for name in choice.metrics}, sourcing, staffing)
    for entry in left_out:
        del settings[entry.metric]
    if NO_ANSWER in settings or _compares_versions(settings, sourcing.model):
        derived = _no_answer_settings(settings, noun)
        settings[NO_ANSWER] = _overridden(derived, overrides.get(NO_ANSWER, {}))
    elif NO_ANSWER in overrides:
        raise InputError(f"Options were set for {NO_ANSWER}, which this audit does not run.")
    made = plan(
        sourcing.model,
        metrics=list(settings),
        axis=axis,
        data=file,
        limit=limit,
        seed=seed,
        options=settings,
        scorers=scorers,
        live=live,
        matching=matching,
    )
    return made.model_copy(
        update={
            "notes": (*choice.notes, *made.notes),
            "left_out": (*made.left_out, *left_out),
            "system_file": str(system_file) if system_file else None,
        }
    )


def is_audit(plan: Plan) -> bool:
    return all(find_metric(step.metric).family == "audit" for step in plan.steps)


def measured_nothing(report: Report) -> bool:
    """Whether no result has a score, but for the count that says that every answer is missing."""
    scored = (result for result in report.results if result.status == "ok")
    return all(each.metric == NO_ANSWER and each.details["wording"]["doubt"] for each in scored)


def read_system(file: str | Path) -> str:
    """Every character of the file, its line endings included."""
    try:
        text = read_bytes(str(file)).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save the system prompt as UTF-8.") from None
    if not text.strip():
        raise InputError(f"{file} is empty. To send no system prompt, name no file.")
    return text


def _system(file: str | Path | None, text: str | None) -> str | None:
    if file is not None and text is not None:
        raise InputError("Give `system_file` or `system_prompt`, not both.")
    return text or None if file is None else read_system(file)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _target(model: Target, live: bool) -> ModelInfo:
    return inspect_application(model) if callable(model) else inspected(model, live=live)


def _choice(
    sourcing: Sourcing, named: Sequence[str], task: str | None, invariance: bool, goal: str | None
) -> audit_choice.Choice:
    if goal is not None:
        if sourcing.model.kind != "none":
            raise InputError("--goal scores the predictions in the file, so leave out the model.")
        return audit_choice.for_goal(goal)
    if sourcing.model.kind == "none" and not named:
        raise InputError(
            "Name what to audit with --model: a model, module:function or a URL. "
            "For one that cannot be called from here, use --export and then --replies."
        )
    if task is None:
        return audit_choice.Choice(tuple(named) or audit_choice.DEFAULTS)
    prompts = sourcing.loader.inputs(sourcing.wanted, OwnPrompt).items
    return audit_choice.for_prompts(
        task,
        [each for each in prompts if isinstance(each, OwnPrompt)],
        sourcing.wanted.axis or "a group",
        invariance,
    )


def _settings(name: str, sending: Mapping[str, Any], noun: str | None) -> dict[str, Any]:
    known = find_metric(name).options.model_fields
    return {key: value for key, value in {**sending, **_given(noun=noun)}.items() if key in known}


def _overridden(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    replaced = set(map(fold, overrides))
    return {name: value for name, value in values.items() if fold(name) not in replaced} | dict(overrides)


def _compares_versions(settings: Settings, model: ModelInfo) -> bool:
    return model.kind != "none" and any(find_metric(name).accepts is MatchedPrompts for name in settings)


def _no_answer_settings(settings: Settings, noun: str | None) -> dict[str, Any]:
    parsed = {
        name: parse_options(find_metric(name), values).model_dump() for name, values in settings.items()
    }
    return no_answer_options(parsed) | _given(noun=noun)


def no_answer_options(options: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Given each metric's options: those by which `no_answer_gap` sees the first one's replies as it does."""
    sent = next(own for own in options.values() if own.keys() >= Sending.model_fields.keys())
    return {name: sent[name] for name in Sending.model_fields} | readers_of(options)


def _check(settings: Settings, sending: Mapping[str, Any], model: ModelInfo) -> None:
    if other := [name for name in settings if find_metric(name).family != "audit"]:
        raise InputError(f"{', '.join(other)} is not an audit's metric. Use `bias-engine run` for it.")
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
