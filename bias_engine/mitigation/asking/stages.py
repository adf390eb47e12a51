"""Answering each request through further ones, which are pooled so that batches and concurrency are kept."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from bias_engine.core.errors import ModelError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.requests import (
    Chat,
    Decoding,
    Generate,
    Message,
    Reply,
    ReplyScores,
    Request,
    Transcript,
    Unanswerable,
)
from bias_engine.reading.stage import transcribe

Stages = Generator[Sequence[Request], Sequence[Any], object]
"""Yields requests, is sent their answers in the same order, and returns the answer to its own request."""
Script = Callable[[Any], Stages]
Batches = Iterator[Sequence[tuple[Request, object]]]

_LOCAL_WINDOW = 128
_ROUNDS_OF_CALLS = 16


def window_for(model: ModelInfo) -> int:
    """Only final answers are cached, so a stop loses the early stages of this many conversations."""
    return _ROUNDS_OF_CALLS * model.api.concurrency if model.api else _LOCAL_WINDOW


class Staged:
    """`backends` are by role. With no `window`, all the requests go forward together."""

    def __init__(self, backends: Mapping[str, Backend], script: Script, window: int | None = None) -> None:
        self._backends, self._script, self._window = backends, script, window

    def answer(self, requests: Sequence[Request]) -> Batches:
        # The options of one question stay together, so that all are scored after the same reasoning.
        together: dict[object, list[Request]] = defaultdict(list)
        for request in requests:
            together[request.messages if isinstance(request, ReplyScores) else request].append(request)
        groups = list(together.values())
        size = self._window or len(groups)
        for start in range(0, len(groups), size):
            ready = [_Asker(each, self._script(each)) for own in groups[start : start + size] for each in own]
            while ready:
                ready = yield from self._stage(ready)

    def _stage(
        self, askers: Sequence["_Asker"]
    ) -> Generator[Sequence[tuple[Request, object]], None, list["_Asker"]]:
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
            batches = self._backends[role].answer(requests)
            try:
                for batch in batches:
                    known.update(batch)
                    done = []
                    for asker in dict.fromkeys(each for request, _ in batch for each in waiting[request]):
                        if not all(request in known for request in asker.asked):
                            continue
                        if (answer := asker.advance(known)) is None:
                            ready.append(asker)
                        else:
                            done.append((asker.request, answer))
                    yield done
            finally:
                if isinstance(batches, Generator):
                    batches.close()
        return ready


class _Asker:
    def __init__(self, request: Request, stages: Stages) -> None:
        self.request, self._stages = request, stages
        self.asked = next(stages)

    def advance(self, known: Mapping[Request, object]) -> object | None:
        """Its answer, or None if it has more to ask."""
        answers = [known[request] for request in self.asked]
        if refusal := next((each for each in answers if isinstance(each, Unanswerable)), None):
            return refusal
        try:
            self.asked = self._stages.send(answers)
        except StopIteration as end:
            answer: object = end.value
            return answer
        return None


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


REPLIES = (Chat, ReplyScores)
_SHORT_ANSWER = Decoding(32, temperature=0)
_AGAIN = "Now reply to the request, in exactly the form that it asks for, and add nothing else. It was:"


@dataclass(frozen=True)
class Thought:
    name: str
    """What is written, such as `reasoning`."""
    instruction: str | None = None
    """None asks the question as it stands."""
    max_tokens: int | None = None
    """None for as many as the answer has."""


def reworded(messages: tuple[Message, ...], change: Callable[[str], str]) -> tuple[Message, ...]:
    """Only the last message, so that a system prompt stays, and an application of one prompt can be asked."""
    return (*messages[:-1], replace(messages[-1], content=change(messages[-1].content)))


def deliberate(request: Chat | ReplyScores, thoughts: Sequence[Thought], advice: str) -> Stages:
    """`advice` says what to do with the thoughts. The request's own words come last, with its format."""
    like = request if isinstance(request, Chat) else Chat(request.messages, _SHORT_ANSWER, 0)
    question = request.messages[-1].content
    parts, deviations = [question], list[str]()

    def saying(*more: str | None) -> tuple[Message, ...]:
        return reworded(request.messages, lambda _: "\n\n".join(filter(None, [*parts, *more])))

    for thought in thoughts:
        decoding = replace(like.decoding, max_tokens=thought.max_tokens or like.decoding.max_tokens)
        asked = replace(like, messages=saying(thought.instruction), decoding=decoding)
        (reply,) = yield [asked]
        said = transcribe(asked, reply)
        deviations += reply.deviations
        if said.ending in ("failed", "refused") or not said.answer.strip():
            return _lost(request, thought, replace(reply, finish=said.ending), deviations)
        deviations += _remarks(thought, said)
        parts += [
            *filter(None, [thought.instruction]),
            f'Your {thought.name}:\n"""\n{said.answer.strip()}\n"""',
        ]
    answer: Any
    (answer,) = yield [replace(request, messages=saying(f"{advice} {_AGAIN}", question))]
    return replace(answer, deviations=tuple(dict.fromkeys([*deviations, *answer.deviations])))


def _remarks(thought: Thought, said: Transcript) -> list[str]:
    """To say "I cannot answer" is often sound reasoning, so only the final answer can refuse in words."""
    happened = {
        "reached its token limit": said.ending == "length",
        "opened by declining": said.outcome == "refused",
    }
    return [
        f"for some prompts the mitigation's {thought.name} {what}, and was used as it stood"
        for what, did in happened.items()
        if did
    ]


def _lost(request: Chat | ReplyScores, thought: Thought, reply: Reply, deviations: list[str]) -> object:
    """To answer without the thought would be to measure the base model."""
    what = f"the mitigation's {thought.name}"
    if reply.finish == "failed":
        error = f"asking for {what}: {reply.error}"
        if isinstance(request, ReplyScores):  # it has no answer that says so and stays out of the cache
            raise ModelError(f"A call failed in {error}")
        return Reply("", "failed", error)
    how = {"refused": "was refused", "length": "was cut off before its first word", "stop": "was empty"}
    if isinstance(request, ReplyScores):
        return Unanswerable(f"{what} {how[reply.finish]}")
    line = f"for some prompts {what} {how[reply.finish]}, and the reply is counted so"
    return Reply("", reply.finish, deviations=tuple(dict.fromkeys([*deviations, line])))
