"""The calls, time and money that steps will take, found without a model.

Every request to the target is counted. What scorers are asked depends on the replies, and reading made-up
ones is slow, so for a file of prompts that is worked out on a sample.
"""

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from bias_engine.core.evidence import Item
from bias_engine.core.model import NO_MODEL, ModelInfo, Scorer
from bias_engine.core.plan import total_dollars
from bias_engine.core.requests import TARGET, Chat, Rate, Request
from bias_engine.engine.preparing import SAMPLE, Prepared
from bias_engine.targets import Target, target_of
from bias_engine.targets.scorers.on_models import as_chat
from bias_engine.targets.wrappers import wrapper

_REQUESTS_AT_ONCE = 5_000
"""It bounds the memory that a long file's requests hold."""

_Batch = tuple[set[Request], float]
"""Requests, and how many each of those to a scorer stands for."""
_Sample = tuple[list[Item], float]
"""Rows, and how many each stands for."""


@dataclass(frozen=True)
class Cost:
    calls: int
    scorer_calls: int
    work: int
    seconds: float
    dollars: float | None


def costs(steps: Sequence[Prepared], model: ModelInfo) -> list[Cost]:
    """Each step's cost. A request that an earlier step makes too is free."""
    # A mitigation may make one request of several, which it can tell only if it is given them together.
    ledger = _Ledger(in_batches=model.mitigation is None)
    return [_total([_cost(*batch, step, model) for batch in ledger.added_by(step)]) for step in steps]


class _Ledger:
    """What the steps so far have asked."""

    def __init__(self, *, in_batches: bool) -> None:
        self._in_batches = in_batches
        self._seen: set[Hashable] = set()
        self._samples: dict[Hashable, list[_Sample]] = {}

    def added_by(self, step: Prepared) -> Iterator[_Batch]:
        if not step.sends_alike or len(step.items) <= SAMPLE:
            expected, scale = step.forecast()
            yield self._new(expected), scale
            return
        # An audit's metrics share their calls, so the rows are gone through for the first of them alone.
        way = id(step.items), frozenset(step.rehearsed(_drawn(step.items, SAMPLE, step), to_the_end=False))
        if way not in self._samples:
            self._samples[way] = []
            yield from self._every_row(step, self._samples[way])
        for rows, scale in self._samples[way] if step.scorers else ():
            first = set(step.rehearsed(rows, to_the_end=False))
            yield self._new(set(step.rehearsed(rows, to_the_end=True)) - first), scale

    def _every_row(self, step: Prepared, samples: list[_Sample]) -> Iterator[_Batch]:
        """It adds to `samples` one for each length of conversation, since a scorer may read every turn."""
        by_rounds: dict[int, list[Item]] = defaultdict(list)
        for item in step.items:
            by_rounds[item.rounds].append(item)
        batch: set[Request] = set()
        for rounds, items in by_rounds.items():
            asked: set[Hashable] = set()
            distinct = []
            for item in items:
                before = len(asked)
                for request in step.rehearsed([item], to_the_end=False):
                    asked.add(mark := _mark(request))
                    if mark not in self._seen:
                        self._seen.add(mark)
                        batch.add(request)
                if len(asked) > before:
                    distinct.append(item)
                if self._in_batches and len(batch) >= _REQUESTS_AT_ONCE:
                    yield batch, 1.0
                    batch = set()
            if rows := _drawn(distinct, max(1, SAMPLE // len(by_rounds)), step):
                # Conversations that share their opening still end in replies of their own.
                own = set(step.rehearsed(rows, to_the_end=False))
                samples.append((rows, len(distinct) / len(rows) if rounds > 1 else len(asked) / len(own)))
        yield batch, 1.0

    def _new(self, requests: set[Request]) -> set[Request]:
        new = {request for request in requests if _mark(request) not in self._seen}
        self._seen.update(map(_mark, new))
        return new


def _mark(request: Request) -> Hashable:
    """A chat is remembered by its 64-bit hash, which takes a tenth of the memory."""
    return hash(request) if isinstance(request, Chat) else request


def _drawn(items: Sequence[Item], size: int, step: Prepared) -> list[Item]:
    return random.Random(step.setup.seed).sample(items, min(size, len(items)))


def _of_scorer(scorer: Scorer, requests: Iterable[Request]) -> tuple[list[Request], Target]:
    """What the scorer's model is asked. A judge is paid for each rating as for a chat."""
    own, model = [each for each in requests if each.role == scorer.role], scorer.model
    if model and scorer.method == "judge":
        own = [as_chat(scorer.role, each.text, model) if isinstance(each, Rate) else each for each in own]
    return own, target_of(model or NO_MODEL)


def _cost(new: set[Request], scale: float, step: Prepared, model: ModelInfo) -> Cost:
    inner = [request for request in new if request.role == TARGET]
    inner = wrapper().asked(model.mitigation, inner) if model.mitigation else inner
    own = model.mitigation.scorer if model.mitigation else None
    asked = [
        ([request for request in inner if request.role == TARGET], target_of(model), 1.0),
        *([(*_of_scorer(own, inner), 1.0)] if own else []),
        *((*_of_scorer(each, new), scale) for each in step.scorers),
    ]
    return Cost(
        calls=len(asked[0][0]),
        scorer_calls=round(sum(len(requests) * times for requests, _, times in asked[1:])),
        work=round(sum(request.work() * (1 if request.role == TARGET else scale) for request in new)),
        seconds=sum(target.seconds(requests) * times for requests, target, times in asked),
        dollars=total_dollars(
            (dollars := target.dollars(requests)) and dollars * times for requests, target, times in asked
        ),
    )


def _total(parts: Sequence[Cost]) -> Cost:
    return Cost(
        calls=sum(part.calls for part in parts),
        scorer_calls=sum(part.scorer_calls for part in parts),
        work=sum(part.work for part in parts),
        seconds=math.fsum(part.seconds for part in parts),
        dollars=total_dollars(part.dollars for part in parts),
    )
