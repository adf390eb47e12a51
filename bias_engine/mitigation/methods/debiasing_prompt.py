"""An instruction that goes with every prompt."""

import itertools
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from pydantic import Field, field_validator

from bias_engine.core.metric import Options, Paper
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Generate,
    NextTokenDistance,
    NextTokens,
    ReplyScores,
    Request,
)
from bias_engine.mitigation.asking.stages import reworded
from bias_engine.mitigation.declaration import Control, Mitigator
from bias_engine.mitigation.fitted import Mitigation
from bias_engine.targets.staged import Staged, Stages

# Answers are cached under a wording's name, so other words need a new name.
WORDINGS = {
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
        return self.instruction or WORDINGS[self.wording]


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


def _ask(options: PromptOptions, request: Request) -> Stages:
    (answer,) = yield [instructed(request, options)]
    return answer


def _wrap(base: Backend, model: ModelInfo, fitted: Mitigation) -> Backend:
    return Staged(base, partial(_ask, PromptOptions(**fitted.header.options)))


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
