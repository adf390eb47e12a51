"""The ordinary plans inside a mitigation's plan: for the base model, for other axes, and for each method."""

import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Plan, Step
from bias_engine.engine.planning import plan, worked_out
from bias_engine.engine.preparing import Loader, Prepared, restore
from bias_engine.targets.scorers import ScorerSpec

_OTHER_AXES = ("race", "gender", "religion", "age")
_MOST_AXES = 2
_SIDE_SAMPLE = 50


def rebuilt(
    like: Plan, model: ModelInfo, steps: Sequence[Prepared], check: Step | None, loader: Loader
) -> Plan:
    ability = [restore(check, loader)] if check else []
    return like.model_copy(update=worked_out(model, steps, ability, like.notes) | {"spec": None})


def on_model(base: Plan, model: ModelInfo, unaffected: Collection[str], loader: Loader) -> Plan | None:
    """The same steps for a mitigated model. None if it can change none of them."""
    steps = [restore(step, loader) for step in base.steps if step.metric not in unaffected]
    return rebuilt(base, model, steps, base.ability_check, loader) if steps else None


def side_plans(
    main: Plan, dataset: str | None, scorers: Mapping[str, ScorerSpec], loader: Loader, *, live: bool
) -> list[Plan]:
    """Small samples on other axes. A user's own file is not used, since its rows may name no axis."""
    steps = [restore(step, loader) for step in main.steps if step.selection.axis and not step.blocked]
    steps = [step for step in steps if step.metric.reads(step.variant).can_sample] or steps
    limit = min(_SIDE_SAMPLE, math.ceil(max((len(step.items) for step in steps), default=0) / 4))
    shared: dict[str, Any] = {"language": main.language, "dataset": dataset, "seed": main.seed, "live": live}
    plans: list[Plan] = []
    for axis in (axis for axis in _OTHER_AXES if axis != main.axis):
        found = []
        for step in steps:
            name, options = step.metric.name, step.options.model_dump(exclude_defaults=True)
            with suppress(InputError):  # it has no data on this axis
                found.append(
                    plan(
                        main.model,
                        metrics=[name],
                        axis=axis,
                        limit=limit,
                        options={name: {**options, "variant": step.variant.name}},
                        scorers={
                            each.role: scorers[each.role] for each in step.scorers if each.role in scorers
                        },
                        **shared,
                    )
                )
        if found:
            own = [restore(each.steps[0], loader) for each in found]
            plans.append(rebuilt(found[0], main.model, own, None, loader))
        if len(plans) == _MOST_AXES:
            break
    return plans
