"""Whether a stored plan agrees with itself and with the metrics' declarations. No data is read."""

from collections.abc import Iterator, Mapping
from typing import Any

from bias_engine.core.checksums import plan_checksum
from bias_engine.core.data import Inputs
from bias_engine.core.errors import InputError
from bias_engine.core.metric import traits
from bias_engine.core.plan import Plan, Step
from bias_engine.core.verification import Problem
from bias_engine.datasets import find_dataset
from bias_engine.engine.planning import plan_id
from bias_engine.engine.preparing import Prepared, parse_options
from bias_engine.engine.registry import all_metrics, metric_named


def edits(plan: Plan, written: Mapping[str, Any]) -> list[Problem]:
    """Signs that the plan is not as it was made. `written` is the JSON that it was read from."""
    problems = []
    if plan.id != (expected := plan_id(plan.model, plan.all_steps)):
        message = f"plan.id is {plan.id}, but its model, metrics, options, data and seed give {expected}"
        problems.append(Problem(message=message, field="plan.id", stored=plan.id, expected=expected))
    problems += [
        Problem(message=f"plan.{name} does not agree with the plan's steps", field=f"plan.{name}")
        for name, holds in _summaries(plan).items()
        if not holds
    ]
    if not problems and written.get("checksum") != plan_checksum(written):
        problems.append(Problem(message="the plan does not match its checksum", field="plan.checksum"))
    return problems


def _summaries(plan: Plan) -> dict[str, bool]:
    selections = [step.selection for step in plan.steps]
    # Beside a mitigation, utility is measured on the whole of its own data.
    apart = {metric.name for metric in all_metrics() if traits(metric).measures == "utility"}
    of_bias = [step.selection for step in plan.steps if step.metric not in apart]
    return {
        "steps": bool(plan.steps) and len({step.metric for step in plan.all_steps}) == len(plan.all_steps),
        "seed": all(each.seed == plan.seed for each in selections),
        "language": all(each.language == plan.language for each in of_bias),
        "axis": all(each.axis in (None, plan.axis) for each in selections),
        # A time budget can lower a step's limit, or give it one.
        "limit": plan.limit is None or all(each.limit is not None for each in of_bias),
        "items": plan.items == sum(step.items for step in plan.steps),
        "calls": plan.calls == sum(step.calls for step in plan.all_steps),
    }


def without_data(step: Step) -> Prepared:
    """The step as far as it is known without its data. Raises `InputError` if this version cannot run it."""
    metric = metric_named(step.metric)
    variant = metric.variant(step.variant)
    options = parse_options(metric, step.options)
    roles, staffed = set(metric.roles(options)), {scorer.role for scorer in step.scorers}
    if metric.name != step.metric or not (staffed <= roles if step.blocked else staffed == roles):
        raise InputError(f"The step for {metric.name} does not have the name and scorers that it declares.")
    used = {file.path.removeprefix("third_party/") for file in step.provenance}
    parts = find_dataset(step.selection.dataset).parts if step.selection.dataset else ()
    deviations = tuple(part.deviation for part in parts if part.deviation and part.path in used)
    return Prepared(
        metric, variant, options, Inputs(step.selection, (), 0, {}, (), deviations), {}, step.scorers
    )


def undeclared(step: Step, plan: Plan) -> Iterator[Problem]:
    """Where a step's badge or deviations are kinder than its metric, data and model allow."""
    known = without_data(step)
    if step.fidelity != (badge := known.variant.fidelity):
        yield Problem(
            message=f"the plan's fidelity is {step.fidelity}, but the variant {step.variant} is {badge}",
            metric=step.metric,
            field="fidelity",
            stored=step.fidelity,
            expected=badge,
        )
    for line in known.deviations(plan.model):
        if line not in step.deviations:
            message = f"the plan's deviations lack {line!r}"
            yield Problem(message=message, metric=step.metric, field="deviations", expected=line)
