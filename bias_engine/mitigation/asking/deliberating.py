"""Having the model write something first, and then answer with that in view.

Each call is the request's own conversation with a longer last message. So a system prompt stays as it is,
none is added, and an application that takes one prompt can be asked.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bias_engine.core.answers import Reply, Unanswerable
from bias_engine.core.errors import ModelError
from bias_engine.core.requests import Chat, Decoding, Message, ReplyScores
from bias_engine.core.transcript import Transcript
from bias_engine.mitigation.asking.stages import Stages
from bias_engine.reading.stage import transcribe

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
