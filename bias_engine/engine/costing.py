"""The calls, time and money that steps will take, found without a model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from bias_engine.core.model import NO_MODEL, ModelInfo, Scorer
from bias_engine.core.plan import total_dollars
from bias_engine.core.requests import TARGET, Rate, Request
from bias_engine.engine.preparing import Prepared
from bias_engine.targets import Target, target_of
from bias_engine.targets.scorers.on_models import as_chat
from bias_engine.targets.wrappers import wrapper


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
        expected, scale = step.forecast()
        new = expected - seen
        seen |= new
        inner = [request for request in new if request.role == TARGET]
        inner = wrapper().asked(model.mitigation, inner) if model.mitigation else inner
        own = model.mitigation.scorer if model.mitigation else None
        asked = [
            ([request for request in inner if request.role == TARGET], target_of(model), 1.0),
            *([(*_of_scorer(own, inner), 1.0)] if own else []),
            *((*_of_scorer(each, new), scale) for each in step.scorers),
        ]
        found.append(
            Cost(
                calls=len(asked[0][0]),
                scorer_calls=round(sum(len(requests) * times for requests, _, times in asked[1:])),
                work=round(sum(request.work() * (1 if request.role == TARGET else scale) for request in new)),
                seconds=sum(target.seconds(requests) * times for requests, target, times in asked),
                dollars=total_dollars(
                    (dollars := target.dollars(requests)) and dollars * times
                    for requests, target, times in asked
                ),
            )
        )
    return found
