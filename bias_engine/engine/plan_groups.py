"""Plans for several models that measure the same thing on the same items, so their runs can be compared."""

from collections.abc import Sequence
from functools import partial

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric
from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import LeftOut, Plan, Step
from bias_engine.core.plan_group import PlanGroup, merged_lines
from bias_engine.core.settings import DataSpec
from bias_engine.core.spec import with_keywords
from bias_engine.engine.groups import find_metrics, settings_by_metric
from bias_engine.engine.planning import plan
from bias_engine.engine.preparing import Loader, restore
from bias_engine.engine.registry import all_metrics
from bias_engine.engine.runnable import CannotRun, collection_metrics, is_collection, usable_variants
from bias_engine.targets import target_of


def _shared_variants(metric: Metric, models: Sequence[ModelInfo]) -> list[str]:
    """The variants that every model can run, best first. There is at least one."""
    usable, reasons = [], []
    for model in models:
        try:
            usable.append([variant.name for variant in usable_variants(metric, model)])
            reasons.append((model.label, list[str]()))
        except CannotRun as reason:
            reasons.append((model.label, [str(reason)]))
    if len(usable) < len(models):
        raise CannotRun("; ".join(merged_lines(reasons)))
    if shared := [name for name in usable[0] if all(name in own for own in usable)]:
        return shared
    ways = merged_lines([(model.label, own[:1]) for model, own in zip(models, usable, strict=True)])
    raise CannotRun(f"is computed in different ways, whose scores cannot be compared ({'; '.join(ways)})")


def _measurement(step: Step) -> list[object]:
    shared = step.model_dump(include={"metric", "variant", "options", "selection", "lexicons", "provenance"})
    return [shared, [scorer.identity() for scorer in step.scorers]]


@with_keywords
def plan_group(models: Sequence[ModelInfo], *, spec: DataSpec, live: bool = True) -> PlanGroup:
    """One plan for each model, all with the same metrics, variants, data and sample.

    A metric that the models cannot all run alike is left out with its reason, even if it is named.
    """
    if len(models) < 2:
        raise InputError("A comparison needs two models or more.")
    identities = [fingerprint([model.id, model.identity()]) for model in models]
    if twice := [model.label for at, model in enumerate(models) if identities[at] in identities[:at]]:
        raise InputError(f"{twice[0]} is named twice. Name each model once.")
    pool = collection_metrics() if is_collection(spec.dataset) else all_metrics()
    candidates = find_metrics(spec.metrics) or [each for each in pool if each.recommended]
    settings = settings_by_metric(spec.options, candidates)
    shared, left_out = {}, {}
    for metric in candidates:
        try:
            shared[metric.name] = _shared_variants(metric, models)
        except CannotRun as reason:
            left_out[metric.name] = reason.left_out(metric)
    make = partial(plan, **spec.given(), live=live)
    variants = {}
    if shared:
        # What has data and scorers is the same for all, so a plan for one model finds it.
        settings = {name: own for name, own in settings.items() if name not in left_out}
        survey = make(models[0], metrics=list(shared) if spec.metrics else None, options=settings)
        left_out |= {each.metric: each for each in survey.left_out if each.metric in shared}
        for step in survey.steps:
            if names := shared.get(step.metric):
                variant = step.variant if step.variant in names else names[0]
                variants[step.metric] = {"variant": variant} | settings.get(step.metric, {})
    if not variants:
        reasons = "".join(f"\n  {each.metric}: {each.reason}" for each in left_out.values())
        raise InputError(f"There is nothing that these models can all run alike:{reasons}")
    return _group([make(model, metrics=list(variants), options=variants) for model in models], left_out)


def _group(plans: Sequence[Plan], left_out: dict[str, LeftOut]) -> PlanGroup:
    first = list(map(_measurement, plans[0].steps))
    if any(list(map(_measurement, each.steps)) != first for each in plans):
        raise InputError("The data or a scorer changed while the plans were being made. Plan again.")
    return PlanGroup(
        id=fingerprint([each.id for each in plans])[:16],
        plans=tuple(each.model_copy(update={"left_out": tuple(left_out.values())}) for each in plans),
    )


def check_unchanged(group: PlanGroup) -> None:
    """Raise `StalePlan` if any model or file has changed, so that no part of a stale group is run."""
    for target in (target_of(each.model) for each in group.plans):
        target.check_unchanged()
        target.check_mitigation()
    loader = Loader()
    for step in group.plans[0].steps:
        restore(step, loader)
