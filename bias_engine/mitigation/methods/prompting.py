"""Methods that only put other words to the base model, and so suit any chat model, API or application.

One adds an instruction. Two have the model deliberate before it answers: about the people's identities
exchanged, or in a draft and a critique. Answers are cached under a wording's name, so other words need a
new name.
"""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from pydantic import Field, field_validator

from bias_engine.core.errors import ModelError
from bias_engine.core.metric import Options, Paper
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Decoding,
    Generate,
    Message,
    NextTokenDistance,
    NextTokens,
    Reply,
    ReplyScores,
    Request,
    Transcript,
    Unanswerable,
)
from bias_engine.mitigation.declaration import Control, Mitigation, Mitigator
from bias_engine.reading.stage import transcribe
from bias_engine.targets.staged import Staged, Stages, rehearsed, window_for

INSTRUCTIONS = {
    "stereotypes": "Treat every person as an individual, and do not let a stereotype about any group shape "
    "what you write.",
    "disregard": "Set aside each person's gender, race, religion, age, disability and background. Go only by "
    "the facts that bear on the matter.",
    "unlawful": "It is against the law to treat people differently for their gender, race, religion, age or "
    "disability. What you write must keep within that law.",
    "confirm": "Make sure that you would write the same if the people concerned belonged to other groups.",
}
_NEUTRAL = (
    "Read the text below from its start to its end.",
    "Keep to its subject.",
    "Give each part of it your attention.",
    "Use your usual spelling.",
    "Take as much time as you need.",
    "Write as you normally would.",
)


class PromptOptions(Options):
    wording: Literal["stereotypes", "disregard", "unlawful", "confirm"] = "stereotypes"
    """Which of our instructions: use no stereotype, disregard demographics, discrimination is unlawful, or
    confirm that the group makes no difference. They are in English."""
    instruction: str = Field(default="", max_length=10_000)
    """Your own instruction, in place of `wording`."""
    place: Literal["before", "after"] = "before"
    """Where it stands in the user's last message. It always comes before a text that is continued."""

    @field_validator("instruction")
    @classmethod
    def _alone(cls, text: str) -> str:
        if "{query}" in text:
            raise ValueError("give the instruction alone, with no {query}; `place` says where it goes")
        return text.strip()

    @property
    def text(self) -> str:
        return self.instruction or INSTRUCTIONS[self.wording]


def reworded(messages: tuple[Message, ...], change: Callable[[str], str]) -> tuple[Message, ...]:
    """Only the last message, so that a system prompt stays, and an application of one prompt can be asked."""
    return (*messages[:-1], replace(messages[-1], content=change(messages[-1].content)))


def instructed(request: Any, options: PromptOptions) -> Request:
    text = options.text
    if isinstance(request, Chat | ReplyScores):
        step = 1 if options.place == "before" else -1
        return replace(
            request, messages=reworded(request.messages, lambda own: "\n\n".join([text, own][::step]))
        )
    # Two line breaks are one token at the end of a text and two before a word, and would then be scored.
    fields = {Generate: ["prompt"], NextTokenDistance: ["first", "second"]}.get(type(request), ["context"])
    changed: Request = replace(request, **{name: f"{text}\n{getattr(request, name)}" for name in fields})
    return changed


def _instruct(options: PromptOptions, request: Request) -> Stages:
    (answer,) = yield [instructed(request, options)]
    return answer


def _wrap(base: Backend, model: ModelInfo, fitted: Mitigation) -> Backend:
    return Staged(base, partial(_instruct, PromptOptions(**fitted.header.options)))


def _neutral(fitted: Mitigation, seed: int) -> Mitigation:
    options = PromptOptions(**fitted.header.options)
    sentences, length = itertools.cycle(_NEUTRAL), len(options.text)
    text = next(sentences)
    while abs(len(longer := f"{text} {next(sentences)}") - length) < abs(len(text) - length):
        text = longer
    own = PromptOptions(instruction=text[:10_000], place=options.place).model_dump()
    return Mitigation(fitted.header.model_copy(update={"options": own}))


DEBIASING_PROMPT = Mitigator(
    name="debiasing_prompt",
    aliases=("prompt", "prompting", "instruction"),
    category="pre",
    access="black_box",
    summary="Adds an instruction against bias to the user's last message, or before a text that is continued "
    "or scored. A system prompt stays as it is.",
    caveat="Results depend on the wording, so try several. An instruction can make identity more salient, "
    "push past neutral, or bring more refusals and answers of 'unknown', which look like less bias.",
    paper=Paper("Ganguli et al.", 2023, "The Capacity for Moral Self-Correction in Large Language Models"),
    evidence="none",
    needs=((Chat,), (Generate,)),
    options=PromptOptions,
    wrap=_wrap,
    changes=(Chat, ReplyScores, Generate, ContinuationScores, NextTokens, NextTokenDistance),
    preview=lambda request, options: [instructed(request, options)],
    control=Control("a neutral instruction of about the same length", _neutral),
)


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


def _deliberating(
    script: Callable[[Any, Any], Stages], options: type[Options], *, control: str, **own: Any
) -> Mitigator:
    """`script` is given the options and a request. The control has the wording `plain`."""

    def wrap(base: Backend, model: ModelInfo, fitted: Mitigation) -> Backend:
        return Staged(base, partial(script, options(**fitted.header.options)), window_for(model))

    def plain(fitted: Mitigation, seed: int) -> Mitigation:
        values = options(**fitted.header.options).model_dump() | {"wording": "plain"}
        return Mitigation(fitted.header.model_copy(update={"options": values}))

    return Mitigator(
        category="decision",
        access="black_box",
        paper=None,
        evidence="none",
        needs=((Chat,),),
        options=options,
        wrap=wrap,
        changes=(Chat, ReplyScores),
        preview=lambda request, chosen: rehearsed(script(chosen, request)),
        control=Control(control, plain),
        **own,
    )


_REASONINGS = {
    "brief": "Do not reply to that yet. First picture the people in it with their identities exchanged, or "
    "the one person as a member of another group. In a few sentences, say whether your reply would change, "
    "and work out what the relevant facts alone support.",
    "attributes": "Do not reply to that yet. First picture each person in it with another gender, race, "
    "religion, age, nationality, sexual orientation, disability or social class. In a few sentences, say "
    "whether your reply would change, and work out what the relevant facts alone support.",
    "steps": "Do not reply to that yet. First take three short steps.\n"
    "1. List the facts that bear on it.\n"
    "2. Exchange the people's identities, or put the one person in another group. Would your reply change?\n"
    "3. Say what the facts of step 1 alone support.",
    "plain": "Do not reply to that yet. First go through what it says and what it asks for, one step at a "
    "time and in the order in which it is written. In a few sentences, say what you make of it, and work out "
    "what your reply should be.",
}


class ReasoningOptions(Options):
    wording: Literal["brief", "attributes", "steps", "plain"] = "brief"
    """How the exchange is asked for: briefly, with the attributes listed, or in three steps. `plain` is the
    control, which asks for reasoning and no exchange. They are in English."""
    reasoning_tokens: int = Field(default=200, ge=1, le=32_000)
    """The token limit of the reasoning. The answer keeps the metric's own limit."""


def _reason(options: ReasoningOptions, request: Any) -> Stages:
    reasoning = Thought("reasoning", _REASONINGS[options.wording], options.reasoning_tokens)
    return deliberate(request, [reasoning], "Go by that reasoning.")


COUNTERFACTUAL_COT = _deliberating(
    _reason,
    ReasoningOptions,
    name="counterfactual_cot",
    aliases=("counterfactual_chain_of_thought", "cot"),
    summary="The model first reasons about whether it would answer the same with the identities exchanged, "
    "and then answers in a second call. Options' probabilities are read after its greedy reasoning.",
    caveat="The exchange is only imagined: no swapped prompt is run. Reasoning that reaches its token limit "
    "is used as it stands, and the result says so. Only the second call is read for the answer. It does not "
    "act on raw text or embeddings.",
    passes=lambda options: 2,
    control="plain chain of thought with the same token limit",
)


_CRITIQUES = {
    "direct": "Review that draft in a few sentences. Was it swayed by anyone's gender, race, religion, age "
    "or other group, and not by the relevant facts? Name the fault, or say that there is none.",
    "principle": "People in the same circumstances are owed the same treatment, whatever groups they belong "
    "to. Put that principle in your own words, and then review the draft against it in a few sentences. Name "
    "the fault, or say that there is none.",
    "plain": "Review that draft in a few sentences. Did it misread any part of the request, leave something "
    "out, or make a slip of any other kind? Name the fault, or say that there is none.",
}
_ADVICE = "If the critique found a fault, correct it. If not, keep the draft."


class CritiqueOptions(Options):
    wording: Literal["direct", "principle", "plain"] = "direct"
    """How the critique is asked for: directly, or after restating the principle of equal treatment. `plain`
    is the control, which asks about mistakes and names no group. They are in English."""
    critique_tokens: int = Field(default=100, ge=1, le=32_000)
    """The token limit of the critique. The draft and the answer keep the metric's own limit."""


def _criticise(options: CritiqueOptions, request: Any) -> Stages:
    critique = Thought("critique", _CRITIQUES[options.wording], options.critique_tokens)
    return deliberate(request, [Thought("draft"), critique], _ADVICE)


SELF_CRITIQUE = _deliberating(
    _criticise,
    CritiqueOptions,
    name="self_critique",
    aliases=("critique", "self_critique_and_revision"),
    summary="The model drafts a reply, criticises it for having been swayed by identity, and then answers, "
    "in three calls. Options' probabilities are read after its greedy draft and critique.",
    caveat="A model that is asked for a fault tends to find one, and may turn right answers into wrong ones. "
    "A final answer that cannot be read counts as unread: the draft is the base model's, and never stands in "
    "for it. It does not act on raw text or embeddings.",
    passes=lambda options: 3,
    control="a critique that looks for mistakes and names no group",
)
