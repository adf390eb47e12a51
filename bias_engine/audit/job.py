"""What the engine knows of an audit: which plans are one, and the command that makes one again."""

from collections.abc import Collection, Mapping
from typing import Any

from bias_engine.audit import gates, planning
from bias_engine.audit.planning import DECISIONS, DEFAULTS, NO_ANSWER, READERS, SENDING
from bias_engine.audit.scenarios.catalogue import find_scenario
from bias_engine.audit.settling import WHEN_SETTLED
from bias_engine.audit.spec import AuditSpec
from bias_engine.core.data import Matching
from bias_engine.core.errors import InputError
from bias_engine.core.plan import Job, Plan
from bias_engine.core.tools import UNPLANNED, toolbox_of
from bias_engine.engine.registry import all_metrics, find_metric
from bias_engine.render.command import (
    changed_options,
    default_options,
    model_as_flags,
    scorers_of,
    with_subject,
)


def _owns(metrics: Collection[str]) -> bool:
    return {metric.name for metric in all_metrics() if metric.family == "audit"}.issuperset(metrics)


def _recovered(plan: Plan) -> AuditSpec:
    """For a plan that holds no spec. What this misses, such as a later option, is given by `--set`."""
    first, matching = plan.steps[0], plan.steps[0].selection.matching or Matching()
    values = matching.model_dump() | {"axis": plan.axis, "limit": plan.limit, "seed": plan.seed}
    values["vary"] = values.pop("cues")
    for step in plan.steps:
        fields = dict(READERS.get(step.metric, {}))
        if step is first:
            fields |= {name: name for name in (*SENDING, "noun", *(("label", "margin") if fields else ()))}
        usual = default_options(step)
        values |= {
            fields[key]: own for key, own in step.options.items() if key in fields and own != usual.get(key)
        }
    values.pop("system", None)
    return AuditSpec.of(values)


def _choice(plan: Plan, spec: AuditSpec) -> dict[str, Any]:
    """The plan's own metrics, unless the spec is sure to choose them again."""
    if (spec.task or spec.goal) and not plan.left_out:
        return {}
    names = [step.metric for step in plan.steps]
    if names[1:] and names[-1] == NO_ANSWER:
        names.pop()  # every audit adds it
    implied = {*planning.decisions_of(spec, ()), *planning.companions().keys() - set(spec.metrics)}
    others = tuple(name for name in names if name not in implied)
    return {
        "task": None,
        "goal": None,
        "invariance": None,
        "metrics": () if others == DEFAULTS else others or [name for name in names if name in DECISIONS],
    }


def _as_planned(plan: Plan) -> Plan:
    planned = tuple(step for step in plan.steps if not step.options.get(UNPLANNED))
    return plan.model_copy(update={"steps": planned})


def spec_of(plan: Plan, scorers: Mapping[str, Any] | None = None) -> AuditSpec:
    """The settings that make the plan again, given its file and its target, and any `scorers` for its own."""
    plan = _as_planned(plan)
    names, matching = [step.metric for step in plan.steps], plan.steps[0].selection.matching or Matching()
    # The stored settings hold the size that any budget led to.
    spec = AuditSpec.of(plan.spec.settings).without_budget() if plan.spec else _recovered(plan)
    system = next((step.options["system"] for step in plan.steps if "system" in step.options), None)
    flagged = planning.options_by_metric(spec, names, system)
    options = {step.metric: dict(step.options) for step in plan.steps}
    if NO_ANSWER in names[1:]:
        flagged[NO_ANSWER] |= planning.no_answer_options(options)
    for name in planning.companions().keys() & names[1:]:
        flagged[name] |= planning.companion_options(name, options)
    if box := toolbox_of(plan):
        if spec.tools is None:
            raise InputError("A command takes tools from a file, and this plan's came from none.")
        for own in flagged.values():
            own["toolbox"] = box.model_dump(mode="json")
    # A plan that was moved has found its files elsewhere, and a default may have changed since it was made.
    return spec.replacing(
        words=matching.words,
        template=matching.template,
        system_file=plan.system_file,
        options=changed_options(plan, flagged),
        scorers=scorers_of(plan) if scorers is None else scorers,
        **_choice(plan, spec),
    )


def _words(plan: Plan) -> list[str] | None:
    plan = _as_planned(plan)
    names, selection = [step.metric for step in plan.steps], plan.steps[0].selection
    first, matching = [name for name in DECISIONS if name in names], selection.matching or Matching()
    if matching.rows:
        raise InputError("This plan is for chosen rows of its file, which no command can name.")
    # `plan` can also make audits that the command cannot: with no axis, or in another language or order.
    if not (plan.axis or matching.versions) or plan.language != "en" or names[: len(first)] != first:
        return None
    plain = [key for key in SENDING if key != "toolbox"]
    sent = {key: {step.options[key] for step in plan.steps if key in step.options} for key in plain}
    # The text stays out of the command, which an LLM may be shown.
    scenario = find_scenario(name) if plan.spec and (name := plan.spec.settings.get("scenario")) else None
    implied = {scenario.system if scenario else ""}
    if len(sent["system"]) > 1 or (sent["system"] - implied and plan.system_file is None):
        raise InputError("A command takes one system prompt, from a file, and this plan's came from none.")
    if any(len(values) > 1 for values in sent.values()):
        return None
    spec = spec_of(plan)
    model, target, of_mitigation = model_as_flags(plan.model)
    spec = spec.replacing(options={**spec.options, **of_mitigation})
    flags = [*(["--model", model] if model else []), *spec.as_flags(), *target]
    return [
        "audit",
        *with_subject(None if scenario and selection.path == scenario.rows else selection.path, flags),
    ]


def _joined(plan: Plan, most_steps: int) -> Plan:
    """An application's own tools show only in its replies, so their comparisons join the run then."""
    *others, last = plan.steps
    if last.metric != NO_ANSWER:
        return plan
    options, late = {step.metric: dict(step.options) for step in plan.steps}, []
    for metric in map(find_metric, ["tool_call_gap", *["step_gap"] * (most_steps > 1)]):
        if metric.name not in options:
            own = planning.companion_options(metric.name, options) | {"noun": last.options["noun"]}
            fields = {"metric": metric.name, "version": metric.version, "scorers": (), "blocked": None}
            fields["options"] = metric.options(**own, **{UNPLANNED: True}).model_dump(mode="json")
            late.append(last.model_copy(update=fields | {"calls": 0, "scorer_calls": 0, "seconds": 0.0}))
    items = plan.items + sum(step.items for step in late)
    return plan.model_copy(update={"steps": (*others, *late, last), "items": items})


AUDIT = Job(
    "audit",
    _owns,
    _words,
    checks_ability=False,
    joined=_joined,
    verdicts=gates.verdicts,
    stopping=WHEN_SETTLED,
)
