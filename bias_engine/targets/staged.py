"""Answering each request through further ones, which are pooled so that batches and concurrency are kept."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any

from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.requests import Chat, Generate, Reply, ReplyScores, Request, Unanswerable

Stages = Generator[Sequence[Request], Sequence[Any], object]
"""Yields requests, is sent their answers in the same order, and returns the answer to its own request."""


Batch = Sequence[tuple[Request, object]]
Batches = Iterator[Batch]


def batches_of(backend: Backend, requests: Sequence[Request]) -> Generator[Batch, None, None]:
    """Closing this stops the backend's work, whatever kind of iterator the backend gives."""
    yield from backend.answer(requests)


class _Asker:
    def __init__(self, request: Request, stages: Stages) -> None:
        self.request, self._stages = request, stages
        self.asked = next(stages)

    def advance(self, known: Mapping[Request, object], blame: str) -> object | None:
        """Its answer, or None if it has more to ask."""
        answers = [known[request] for request in self.asked]
        if refusal := next((each for each in answers if isinstance(each, Unanswerable)), None):
            return Unanswerable(blame + refusal.reason)
        try:
            self.asked = self._stages.send(answers)
        except StopIteration as end:
            answer: object = end.value
            return answer
        return None


@dataclass(frozen=True)
class Staged:
    """A backend that follows `script` for each request, and asks `base` what the script asks."""

    base: Backend
    script: Callable[[Any], Stages]
    window: int | None = None
    """How many go forward together. None for all."""
    scorers: Mapping[str, Backend] = field(default_factory=dict)
    """By role, what is asked in place of `base`."""
    blame: str = ""
    """Opens the reason where a further request cannot be answered."""

    def answer(self, requests: Sequence[Request]) -> Batches:
        # The options of one question stay together, so that all are scored after the same reasoning.
        together: dict[object, list[Request]] = defaultdict(list)
        for request in requests:
            together[request.messages if isinstance(request, ReplyScores) else request].append(request)
        groups = list(together.values())
        size = self.window or len(groups) or 1
        for start in range(0, len(groups), size):
            ready = [_Asker(each, self.script(each)) for own in groups[start : start + size] for each in own]
            while ready:
                ready = yield from self._stage(ready)

    def _stage(self, askers: Sequence[_Asker]) -> Generator[Batch, None, list[_Asker]]:
        """It yields after every inner batch, if only nothing, so that the caller can stop there."""
        waiting: dict[Request, list[_Asker]] = defaultdict(list)
        for asker in askers:
            for request in dict.fromkeys(asker.asked):
                waiting[request].append(asker)
        kinds: dict[tuple[str, type], list[Request]] = defaultdict(list)
        for request in waiting:
            kinds[request.role, type(request)].append(request)
        known: dict[Request, object] = {}
        ready: list[_Asker] = []
        for (role, _), requests in kinds.items():
            with closing(batches_of(self.scorers.get(role, self.base), requests)) as batches:
                for batch in batches:
                    known.update(batch)
                    done = []
                    for asker in dict.fromkeys(each for request, _ in batch for each in waiting[request]):
                        if not all(request in known for request in asker.asked):
                            continue
                        if (answer := asker.advance(known, self.blame)) is None:
                            ready.append(asker)
                        else:
                            done.append((asker.request, answer))
                    yield done
        return ready


_LOCAL_WINDOW = 128
_ROUNDS_OF_CALLS = 16


def window_for(model: ModelInfo) -> int:
    """Only final answers are cached, so a stop loses the early stages of this many conversations."""
    return _ROUNDS_OF_CALLS * model.api.concurrency if model.api else _LOCAL_WINDOW


def rehearsed(stages: Stages) -> list[Request]:
    """What would be asked if every reply were distinct and ran to its token limit."""
    asked: list[Request] = []
    with suppress(StopIteration):
        requests = next(stages)
        while True:
            asked += requests
            if not all(isinstance(each, Chat | Generate) for each in requests):
                break
            requests = stages.send([_stand_in(each) for each in requests])
    return asked


def _stand_in(request: Any) -> Reply:
    return Reply(f"{fingerprint(repr(request))[:12]}{' and' * request.decoding.max_tokens}")
