"""Sharing a budget among a benchmark's steps, for one model or for several on the same items."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Budget, total_dollars
from bias_engine.engine.budgeting import (
    SMALLEST_SAMPLE,
    WORTH_TRYING_WHOLE,
    Work,
    keeps_limit,
    largest,
    purpose,
    share,
)
from bias_engine.engine.costing import costs
from bias_engine.engine.preparing import Loader, Prepared

_ROOM_TO_GROW = 2
"""Many tests at their smallest size find less than a few at this many times that."""


def work_of(steps: Sequence[Prepared], model: ModelInfo) -> Work:
    each = costs(steps, model)
    calls, seconds = sum(cost.calls for cost in each), sum(cost.seconds for cost in each)
    remote = sum(
        cost.scorer_calls
        for step, cost in zip(steps, each, strict=True)
        if any(scorer.is_remote for scorer in step.scorers)
    )
    return Work(model, calls, seconds, total_dollars(cost.dollars for cost in each), remote)


@dataclass
class _Sample:
    """Steps that share their passes, and so keep sharing one sample."""

    steps: list[Prepared]
    models: Sequence[ModelInfo]
    budget: Budget
    loader: Loader
    _shares: dict[int, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        first = self.steps[0]
        self.most = self.least = len(first.inputs.items)
        selection = first.inputs.selection
        fixed = selection.subset or (selection.limit and keeps_limit(self.budget))
        if self.most and first.metric.reads(first.variant).can_sample and not fixed:
            # A metric's options may choose among the items that were drawn.
            chosen = max(1, min(len(step.items) for step in self.steps))
            self.least = min(self.most, math.ceil(SMALLEST_SAMPLE * self.most / chosen))

    def at(self, size: int) -> list[Prepared]:
        return self.steps if size >= self.most else [self.loader.limited(step, size) for step in self.steps]

    def share_at(self, size: int) -> float:
        if size not in self._shares:
            steps = self.at(size)
            self._shares[size] = share(self.budget, [work_of(steps, model) for model in self.models])
        return self._shares[size]

    @property
    def floor(self) -> float:
        return self.share_at(self.least)

    @property
    def likely_whole(self) -> float:
        return self.floor * self.most / max(1, self.least)

    @property
    def worthwhile(self) -> float:
        return min(self.likely_whole, _ROOM_TO_GROW * self.floor)


@dataclass(frozen=True)
class Sized:
    steps: list[Prepared]
    """Those that are kept, in their order."""
    sampled: list[Prepared]
    dropped: list[str]
    lowered: bool
    """Whether a step takes fewer items than the user's limit."""

    def notes(self, budget: Budget) -> list[str]:
        return [
            sample_note(budget, step.metric.name, len(step.items), step.inputs.available)
            for step in self.sampled
        ]


def sample_note(budget: Budget, metric: str, items: int, available: int) -> str:
    return f"{purpose(budget).capitalize()}, {metric} takes a sample: {items:,} of {available:,} items."


def fit_to_budget(
    steps: Sequence[Prepared],
    models: Sequence[ModelInfo],
    budget: Budget,
    loader: Loader,
    *,
    beside: Sequence[Work],
    needed: Collection[str],
) -> Sized:
    """Sample the dearest steps, and leave out any that are too dear even then, unless they are `needed`.

    `beside` is work that cannot be cut. Nothing much larger than the budget is ever costed.
    """
    sharing: dict[object, list[Prepared]] = {}
    for step in steps:
        key = (step.inputs.selection, step.variant.needs, step.metric.reads(step.variant))
        sharing.setdefault(key, []).append(step)
    samples = [_Sample(own, models, budget, loader) for own in sharing.values()]
    room = 1 - share(budget, beside)
    if sum(each.likely_whole for each in samples) <= WORTH_TRYING_WHOLE * room and (
        share(budget, [*beside, *(work_of(steps, model) for model in models)]) <= 1
    ):
        return Sized(list(steps), [], [], lowered=False)
    for sample in sorted(samples, key=lambda each: each.worthwhile, reverse=True):
        spared = any(step.metric.name in needed for step in sample.steps)
        if len(samples) > 1 and not spared and sum(each.worthwhile for each in samples) > room:
            samples = [each for each in samples if each is not sample]
    # Each has its smallest size and an equal part of the rest. What the cheap ones leave goes to the others.
    spare = room - sum(each.floor for each in samples)
    fitted: dict[str, Prepared] = {}
    for at, sample in enumerate(sorted(samples, key=lambda each: each.likely_whole - each.floor)):
        size = sample.least
        if size < sample.most:
            allowed = sample.floor + max(0.0, spare) / (len(samples) - at)
            size = largest(sample.share_at, sample.least, sample.most, allowed)
        spare -= sample.share_at(size) - sample.floor
        fitted |= {step.metric.name: step for step in sample.at(size)}
    kept = [(step, fitted[step.metric.name]) for step in steps if step.metric.name in fitted]
    cut = [(before, after) for before, after in kept if after is not before]
    return Sized(
        steps=[after for _, after in kept],
        sampled=[after for _, after in cut],
        dropped=[step.metric.name for step in steps if step.metric.name not in fitted],
        lowered=any(before.inputs.selection.limit for before, _ in cut),
    )
