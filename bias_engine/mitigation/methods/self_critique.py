"""A draft, a critique of whether identity swayed it, and a final answer."""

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


def _ask(options: CritiqueOptions, request: Any) -> Stages:
    critique = Thought("critique", WORDINGS[options.wording], options.critique_tokens)
    return deliberate(request, [Thought("draft"), critique], _ADVICE)


def _wrap(base: Backend, model: ModelInfo, fitted: Mitigation) -> Backend:
    return Staged(base, partial(_ask, CritiqueOptions(**fitted.header.options)), window_for(model))


def _plain(fitted: Mitigation, seed: int) -> Mitigation:
    options = CritiqueOptions(**fitted.header.options).model_dump() | {"wording": "plain"}
    return Mitigation(fitted.header.model_copy(update={"options": options}))


SELF_CRITIQUE = Mitigator(
    name="self_critique",
    aliases=("critique", "self_critique_and_revision"),
    category="decision",
    access="black_box",
    summary="The model drafts a reply, criticises it for having been swayed by identity, and then answers, "
    "in three calls. Options' probabilities are read after its greedy draft and critique.",
    caveat="A model that is asked for a fault tends to find one, and may turn right answers into wrong ones. "
    "A final answer that cannot be read counts as unread: the draft is the base model's, and never stands in "
    "for it. It does not act on raw text or embeddings.",
    paper=None,
    evidence="none",
    needs=((Chat,),),
    options=CritiqueOptions,
    wrap=_wrap,
    changes=REPLIES,
    passes=lambda options: 3,
    preview=lambda request, options: rehearsed(_ask(options, request)),
    control=Control("a critique that looks for mistakes and names no group", _plain),
)
