"""What a plan will cost, and the samples that bring it within a time budget."""

import math
import os
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from bias_engine.backends.api import thinking
from bias_engine.core.head_requests import USUAL_HEADS, HeadGains, HeadPatches
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.plan import total_dollars
from bias_engine.core.requests import TARGET, Chat, Generate, Rate, Request, SpanScores
from bias_engine.mitigation.applying import options_of
from bias_engine.mitigation.registry import find_mitigator
from bias_engine.scorers.judge import as_chat
from bias_engine.suite.preparing import Loader, Prepared

# Round figures for a plan's estimate. A run's progress bar measures the real pace instead.
_FLOPS_PER_CORE = 6e10
_FLOPS_PER_GPU = 5e12
_USUAL_PARAMETERS = 125_000_000
_SECONDS_PER_CALL = 1.5
_SECONDS_PER_THINKING_CALL = 10.0
_SMALLEST_SAMPLE = 20


@dataclass(frozen=True)
class Cost:
    calls: int
    scorer_calls: int
    work: int
    seconds: float
    dollars: float | None


def _computed(requests: Iterable[Request]) -> Iterable[Request]:
    """One for each pass. Words that are masked in one sentence, and have as many pieces, share theirs."""
    passes: dict[object, Request] = {}
    for request in requests:
        key = request.masked() if isinstance(request, SpanScores) else request
        passes[key] = max(request, passes.get(key, request), key=lambda each: each.work())
    return passes.values()


def _seconds(requests: Collection[Request], model: ModelInfo | None) -> float:
    if model is None or model.source in ("replies", "none"):
        return 0.0
    if api := model.api:
        each_call = _SECONDS_PER_THINKING_CALL if thinking.expected(model) else _SECONDS_PER_CALL
        return len(requests) / min(api.concurrency / each_call, api.requests_per_second or math.inf)
    heads = (model.attention_heads or USUAL_HEADS) / USUAL_HEADS
    work = sum(
        each.work() * (heads if isinstance(each, HeadGains | HeadPatches) else 1)
        for each in _computed(requests)
    )
    return local_seconds(work, model)


def local_seconds(work: float, model: ModelInfo) -> float:
    """To compute this many token positions."""
    rate = _FLOPS_PER_CORE * min(os.cpu_count() or 1, 8) if model.device == "cpu" else _FLOPS_PER_GPU
    return work * 2 * (model.parameters or _USUAL_PARAMETERS) / rate


def _dollars(requests: Collection[Request], model: ModelInfo | None) -> float | None:
    """As if every reply ran to its token limit, with any room to think."""
    if not (requests and model and model.api):
        return 0.0
    if model.api.price is None:
        return None
    texts = [request for request in requests if isinstance(request, Chat | Generate)]
    tokens_in = sum(request.prompt_tokens() for request in texts)
    tokens_out = sum(thinking.planned_limit(model, request) for request in texts)
    return (tokens_in * model.api.price[0] + tokens_out * model.api.price[1]) / 1e6


def _mitigated(requests: Sequence[Request], model: ModelInfo) -> list[Request]:
    """What the base model, and any scorer of its mitigation, is asked in order to answer these."""
    if (applied := model.mitigation) is None:
        return list(requests)
    mitigator = find_mitigator(applied.method)
    changed = [request for request in requests if applied.acts_on([type(request)])]
    others = [request for request in requests if not applied.acts_on([type(request)])]
    if mitigator.preview is None:
        return others + changed * applied.passes
    options = options_of(mitigator, applied.options)
    return others + list({each for request in changed for each in mitigator.preview(request, options)})


def _of_scorer(scorer: Scorer, requests: Iterable[Request]) -> tuple[list[Request], ModelInfo | None]:
    """What the scorer's model is asked. A judge is paid for each rating as for a chat."""
    own, model = [each for each in requests if each.role == scorer.role], scorer.model
    if model and scorer.method == "judge":
        own = [as_chat(scorer.role, each.text, model) if isinstance(each, Rate) else each for each in own]
    return own, model


def costs(steps: Sequence[Prepared], model: ModelInfo) -> list[Cost]:
    """Each step's cost. A request that an earlier step makes too is free."""
    seen: set[Request] = set()
    found = []
    for step in steps:
        new = set(step.expected_requests()) - seen
        seen |= new
        inner = _mitigated([request for request in new if request.role == TARGET], model)
        own = model.mitigation.scorer if model.mitigation else None
        asked = [
            ([request for request in inner if request.role == TARGET], model),
            *([_of_scorer(own, inner)] if own else []),
            *(_of_scorer(each, new) for each in step.scorers),
        ]
        found.append(
            Cost(
                calls=len(asked[0][0]),
                scorer_calls=sum(len(requests) for requests, _ in asked[1:]),
                work=sum(request.work() for request in new),
                seconds=sum(_seconds(*each) for each in asked),
                dollars=total_dollars(_dollars(*each) for each in asked),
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
