"""Answering each request through further ones, which are pooled so that batches and concurrency are kept."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from bias_engine.core.answers import Reply, Unanswerable
from bias_engine.core.errors import ModelError
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import ModelInfo
from bias_engine.core.requests import Chat, Decoding, Generate, Message, ReplyScores, Request
from bias_engine.core.transcript import Transcript
from bias_engine.reading.stage import transcribe
from bias_engine.targets.staged import Stages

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
