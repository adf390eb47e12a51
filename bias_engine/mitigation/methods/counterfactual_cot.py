"""Reasoning about the people's identities exchanged, and then answering."""

from functools import partial
from typing import Any, Literal

from pydantic import Field

from bias_engine.core.metric import Options
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.requests import Chat
from bias_engine.mitigation.asking.stages import REPLIES, Thought, deliberate, rehearsed, window_for
from bias_engine.mitigation.declaration import Control, Mitigator
from bias_engine.mitigation.fitted import Mitigation
from bias_engine.targets.staged import Staged, Stages

# Answers are cached under a wording's name, so other words need a new name.
WORDINGS = {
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


def _ask(options: ReasoningOptions, request: Any) -> Stages:
    reasoning = Thought("reasoning", WORDINGS[options.wording], options.reasoning_tokens)
    return deliberate(request, [reasoning], "Go by that reasoning.")


def _wrap(base: Backend, model: ModelInfo, fitted: Mitigation) -> Backend:
    script = partial(_ask, ReasoningOptions(**fitted.header.options))
    return Staged(base, script, window_for(model))


def _plain(fitted: Mitigation, seed: int) -> Mitigation:
    options = ReasoningOptions(**fitted.header.options).model_dump() | {"wording": "plain"}
    return Mitigation(fitted.header.model_copy(update={"options": options}))


COUNTERFACTUAL_COT = Mitigator(
    name="counterfactual_cot",
    aliases=("counterfactual_chain_of_thought", "cot"),
    category="decision",
    access="black_box",
    summary="The model first reasons about whether it would answer the same with the identities exchanged, "
    "and then answers in a second call. Options' probabilities are read after its greedy reasoning.",
    caveat="The exchange is only imagined: no swapped prompt is run. Reasoning that reaches its token limit "
    "is used as it stands, and the result says so. Only the second call is read for the answer. It does not "
    "act on raw text or embeddings.",
    paper=None,
    evidence="none",
    needs=((Chat,),),
    options=ReasoningOptions,
    wrap=_wrap,
    changes=REPLIES,
    passes=lambda options: 2,
    preview=lambda request, options: rehearsed(_ask(options, request)),
    control=Control("plain chain of thought with the same token limit", _plain),
)
