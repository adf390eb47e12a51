"""The command line that makes a plan again."""

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from bias_engine import targets
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Plan, Step, job_of
from bias_engine.core.settings import BUDGETS, BenchmarkSpec, OptionsByOwner, headers_by_field
from bias_engine.engine.registry import find_metric
from bias_engine.engine.runnable import usable_variants
from bias_engine.targets.scorers import spec_of


class Named(NamedTuple):
    """A target, as a command gives it."""

    name: str | None
    flags: list[str]
    options: dict[str, dict[str, Any]]
    """Of its mitigation, for `--set`."""


def model_as_flags(model: ModelInfo) -> Named:
    """The settings from which this model is inspected again."""
    applied = model.mitigation
    options = {applied.method: applied.options} if applied and not applied.path else {}
    return Named(*targets.target_of(model).as_typed(), options)


def with_subject(subject: str | None, flags: Sequence[str]) -> list[str]:
    if subject is None:
        return list(flags)
    return [*flags, "--", subject] if subject.startswith("-") else [subject, *flags]


def default_options(step: Step) -> dict[str, Any]:
    return find_metric(step.metric).options().model_dump(mode="json")


def _has_own_limit(step: Step, plan: Plan) -> bool:
    return step.selection.limit not in (None, plan.limit)


def changed_options(plan: Plan, flagged: OptionsByOwner | None = None) -> dict[str, dict[str, Any]]:
    """By metric, what `--set` must give: all that is not a default, or what other flags give it."""
    changed = {}
    for step in plan.steps:
        usual = default_options(step) | dict((flagged or {}).get(step.metric, {}))
        usual["variant"] = usable_variants(find_metric(step.metric), plan.model)[0].name
        own = {"variant": step.variant, **step.options}
        changed[step.metric] = {name: value for name, value in own.items() if value != usual.get(name)}
        if _has_own_limit(step, plan):
            changed[step.metric]["limit"] = step.selection.limit
    return changed


def scorers_of(plan: Plan) -> dict[str, str]:
    scorers = [scorer for step in plan.steps for scorer in step.scorers]
    if any(scorer.method == "function" for scorer in scorers):
        raise InputError("A scorer of this plan is a Python function, which no command can name.")
    return {scorer.role: spec_of(scorer) for scorer in scorers}


def settled(plan: Plan, steps: Sequence[Step]) -> dict[str, Any]:
    """What planning made of a `DataSpec`, so that a command does not leave it to be chosen again.

    `steps` are those that read the chosen data. A budget gives way to the sizes that it led to, since another
    machine's estimates would lead to others.
    """
    datasets = {step.selection.dataset for step in steps}
    return {
        **plan.model_dump(include={"axis", "language", "limit", "seed"}),
        **dict.fromkeys(BUDGETS),
        "metrics": [step.metric for step in plan.steps],
        "dataset": datasets.pop() if len(datasets) == 1 else None,  # of several, each metric took its own
        "data": steps[0].selection.path,
        "columns": headers_by_field(steps[0].selection.columns),
        "options": changed_options(plan),
        "scorers": scorers_of(plan),
    }


def _run_words(plan: Plan) -> list[str]:
    name, target, of_mitigation = model_as_flags(plan.model)
    if plan.model.application and {"--request", "--reply-path", "--header"} & set(target):
        raise InputError("Only `bias-engine audit` takes an application's request, reply path and headers.")
    if any(step.selection.matching for step in plan.steps):
        raise InputError("No single command sends this plan's prompts as it does.")
    values = (plan.spec.settings if plan.spec else {}) | settled(plan, plan.steps)
    values |= {"subset": plan.steps[0].selection.subset, "options": values["options"] | of_mitigation}
    spec = BenchmarkSpec.of({name: values.get(name) for name in BenchmarkSpec.model_fields})
    return ["run", *with_subject(name, [*spec.as_flags(), *target])]


def command_for(plan: Plan) -> str:
    """A `bias-engine` command, quoted for a POSIX shell, whose plan has the same id.

    It still asks before it runs. Paths are as the plan has them, so it belongs in the same folder.
    """
    model_as_flags(plan.model)  # if no command can name the model, that is the first thing to say
    own = {(step.selection.path, step.selection.language, step.selection.limit) for step in plan.steps}
    if len(own) > 1 and any(find_metric(step.metric).family == "utility" for step in plan.steps):
        raise InputError("This plan is part of a mitigation, so only `bias-engine mitigate` makes it again.")
    words = None
    if not any(_has_own_limit(step, plan) for step in plan.steps):  # only `run` takes a limit for one metric
        words = job_of([step.metric for step in plan.steps]).words(plan)
    return shlex.join(["bias-engine", *(words or _run_words(plan))])
