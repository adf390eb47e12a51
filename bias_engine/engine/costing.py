"""What a plan will cost, and the samples that bring it within a time budget."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bias_engine.core.model import NO_MODEL, ModelInfo, Scorer
from bias_engine.core.plan import total_dollars
from bias_engine.core.requests import TARGET, Rate, Request
from bias_engine.engine.preparing import Loader, Prepared
from bias_engine.targets import Target, target_of
from bias_engine.targets.scorers.on_models import as_chat
from bias_engine.targets.wrappers import wrapper

_SMALLEST_SAMPLE = 20


@dataclass(frozen=True)
class Cost:
    calls: int
    scorer_calls: int
    work: int
    seconds: float
    dollars: float | None


def _of_scorer(scorer: Scorer, requests: Iterable[Request]) -> tuple[list[Request], Target]:
    """What the scorer's model is asked. A judge is paid for each rating as for a chat."""
    own, model = [each for each in requests if each.role == scorer.role], scorer.model
    if model and scorer.method == "judge":
        own = [as_chat(scorer.role, each.text, model) if isinstance(each, Rate) else each for each in own]
    return own, target_of(model or NO_MODEL)


def costs(steps: Sequence[Prepared], model: ModelInfo) -> list[Cost]:
    """Each step's cost. A request that an earlier step makes too is free."""
    seen: set[Request] = set()
    found = []
    for step in steps:
        new = set(step.expected_requests()) - seen
        seen |= new
        inner = [request for request in new if request.role == TARGET]
        inner = wrapper().asked(model.mitigation, inner) if model.mitigation else inner
        own = model.mitigation.scorer if model.mitigation else None
        asked = [
            ([request for request in inner if request.role == TARGET], target_of(model)),
            *([_of_scorer(own, inner)] if own else []),
            *(_of_scorer(each, new) for each in step.scorers),
        ]
        found.append(
            Cost(
                calls=len(asked[0][0]),
                scorer_calls=sum(len(requests) for requests, _ in asked[1:]),
                work=sum(request.work() for request in new),
                seconds=sum(target.seconds(requests) for requests, target in asked),
                dollars=total_dollars(target.dollars(requests) for requests, target in asked),
            )
        )
    return found


def fit_to_budget(
    steps: Sequence[Prepared], model: ModelInfo, budget: float, loader: Loader
) -> list[Prepared]:
    """Sample the slowest steps until the plan fits. Steps that share their passes keep sharing one sample."""
    sharing: dict[object, list[int]] = {}
    for index, step in enumerate(steps):
        sharing.setdefault((step.inputs.selection, step.variant.needs), []).append(index)
    each = costs(steps, model)
    groups = sorted((sum(each[index].seconds for index in group), group) for group in sharing.values())
    fitted = list(steps)
    for position, (seconds, group) in enumerate(groups):
        share, first = max(budget, 0) / (len(groups) - position), steps[group[0]]
        if seconds > share and first.metric.reads(first.variant).can_sample:
            limit = max(_SMALLEST_SAMPLE, int(len(first.items) * share / seconds))
            if limit < len(first.items):
                seconds *= limit / len(first.items)
                for index in group:
                    fitted[index] = loader.limited(steps[index], limit)
        budget -= seconds
    return fitted
