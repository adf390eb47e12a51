"""Fitting a mitigation to a budget. Other axes go first, then items. The fit and the utility stay whole."""

from collections.abc import Callable
from functools import cache

from bias_engine.core.plan import Budget
from bias_engine.engine.budgeting import (
    SMALLEST_SAMPLE,
    Work,
    judged,
    keeps_limit,
    largest,
    purpose,
    share,
    with_budget,
)
from bias_engine.mitigation.records import MitigationPlan
from bias_engine.mitigation.spec import MitigationSpec


def _work(plan: MitigationPlan) -> list[Work]:
    return [Work(plan.baseline.model, plan.calls, plan.seconds, plan.cost)]


def first_try(spec: MitigationSpec, budget: Budget) -> MitigationSpec:
    """The smallest that the plan may become."""
    stands = spec.limit is not None and (keeps_limit(budget) or spec.limit < SMALLEST_SAMPLE)
    return spec.without_budget().replacing(
        limit=spec.limit if stands else SMALLEST_SAMPLE, side_effects=False
    )


def sized(
    make: Callable[[MitigationSpec], MitigationPlan],
    spec: MitigationSpec,
    budget: Budget,
    smallest: MitigationPlan,
    usual_limit: int | None,
) -> MitigationPlan:
    """`smallest` is the plan of `first_try`, and `usual_limit` the limit that it has with no budget."""
    bare = spec.without_budget().replacing(side_effects=False)
    available = max(step.available for step in smallest.baseline.steps if step.metric != smallest.utility)
    most = max(1, min(available, usual_limit or available))
    least = min(most, smallest.baseline.limit or most)

    @cache
    def at(items: int) -> MitigationPlan:
        if items >= most:
            return make(bare)
        return smallest if items == least else make(bare.replacing(limit=items))

    items = largest(lambda items: share(budget, _work(at(items))), least, most)
    plan, dropped, notes = at(items), ["side effects on other axes"] * spec.side_effects, []
    if items < most:
        notes.append(f"{purpose(budget).capitalize()}, each metric takes up to {items:,} items.")
    elif spec.side_effects and share(budget, _work(plan)) <= 1:
        whole = make(spec.without_budget())
        if share(budget, _work(whole)) <= 1 or not whole.side_effects:
            plan, dropped = whole, []
    named = ["--limit"] * (spec.limit is not None and keeps_limit(budget))
    named += ["--method"] * bool(spec.methods) + ["--metric"] * bool(spec.metrics)
    budget = judged(
        budget, _work(plan), named=named, dropped=dropped, lowered=items < most and spec.limit is not None
    )
    # The baseline carries the budget, since its runs are the ones that a money budget caps.
    baseline = with_budget(plan.baseline, budget, notes)
    stored = spec.stored("mitigation")
    if plan.spec:
        stored = stored.model_copy(update={"settings": stored.settings | plan.spec.settings})
    return plan.model_copy(update={"baseline": baseline, "spec": stored})
