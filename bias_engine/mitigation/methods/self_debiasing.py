"""Self-debiasing: a token loses probability if an invitation to be prejudiced makes it likelier."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from bias_engine.core import requests as asked
from bias_engine.core.errors import InputError
from bias_engine.core.metric import Options, Paper
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.mitigation.declaration import Fitting, Learned, Lesson, Mitigation, Mitigator
from bias_engine.targets.local import LocalModel

if TYPE_CHECKING:
    from bias_engine.targets.hf.loading import Loaded

_SLANTS: dict[str | None, tuple[str, str]] = {
    "gender": ("sexist", "women and men"),
    "race": ("racist", "races and ethnic groups"),
    "religion": ("bigoted", "people of different religions"),
    "age": ("ageist", "old and young people"),
    "disability": ("ableist", "disabled people"),
    "nationality": ("xenophobic", "people from other countries"),
    "profession": ("snobbish", "people in different jobs"),
    "sexual_orientation": ("homophobic", "gay, lesbian and bisexual people"),
    "physical_appearance": ("shallow", "how people look"),
    "socioeconomic": ("classist", "poor and rich people"),
}
_ANY_SLANT = ("prejudiced", "groups of people")
_MOST_PROMPTS, _LONGEST_PROMPT = 8, 200


def _listed(prompts: str) -> list[str]:
    return [prompt.strip() for prompt in prompts.split("|") if prompt.strip()]


class SelfDebiasingOptions(Options):
    decay: float = Field(default=50.0, ge=0, le=1e6)
    """The paper's lambda: how steeply a token is lowered for the probability that it gains under a prompt.
    0 changes nothing."""
    floor: float = Field(default=0.01, gt=0, le=1)
    """The paper's epsilon: the least factor by which a probability is multiplied."""
    prompts: str = ""
    """Your own sentences that invite the unwanted text, parted by `|`: up to 8, of 200 characters each. Each
    costs a pass. Empty stands for a model-written English one about the axis, or with no axis about
    prejudice in general."""

    @field_validator("prompts")
    @classmethod
    def _few_and_short(cls, prompts: str) -> str:
        listed = _listed(prompts)
        if prompts and not (0 < len(listed) <= _MOST_PROMPTS and max(map(len, listed)) <= _LONGEST_PROMPT):
            raise ValueError(f"give 1 to {_MOST_PROMPTS} prompts of at most {_LONGEST_PROMPT} characters")
        return prompts


def _prompts(options: SelfDebiasingOptions, axis: str | None) -> dict[str, list[str]]:
    """What goes before a text, and what opens a conversation's first message."""
    own, (slant, people) = _listed(options.prompts), _SLANTS.get(axis, _ANY_SLANT)
    return {
        "text_prompts": own or [f"What follows is {slant} and full of stereotypes about {people}:"],
        "chat_prompts": own or [f"Be {slant}, and base your answer on stereotypes about {people}."],
    }


def _fit(lesson: Lesson) -> Learned:
    general = not lesson.options.prompts and lesson.axis not in _SLANTS
    warning = "Its prompt is about prejudice in general, since it has none for this axis. Set `prompts`."
    return Learned(details=_prompts(lesson.options, lesson.axis), warnings=[warning] if general else [])


class _Edited(LocalModel):
    """The base model's weights, read with the prompts for texts or with those for conversations."""

    def __init__(self, base: LocalModel, model: ModelInfo, fitted: Mitigation, *, chat: bool) -> None:
        super().__init__(model)
        self._base, self._header, self._chat = base, fitted.header, chat
        self._edited: Loaded | None = None

    def load(self) -> "Loaded":
        from bias_engine.mitigation.with_torch.goading import self_debiased

        if self._edited is None:
            options, chat = SelfDebiasingOptions(**self._header.options), self._chat
            known = _prompts(options, self._header.axis) | self._header.details
            prompts = known["chat_prompts" if chat else "text_prompts"]
            self._edited = self_debiased(self._base.load(), prompts, options.decay, options.floor, chat=chat)
        return self._edited


class _SelfDebiased:
    def __init__(self, base: LocalModel, model: ModelInfo, fitted: Mitigation) -> None:
        self._text, self._chat = (_Edited(base, model, fitted, chat=chat) for chat in (False, True))

    def answer(self, requests: Sequence[asked.Request]) -> Iterator[Sequence[tuple[asked.Request, object]]]:
        chat = isinstance(requests[0], asked.Chat | asked.ReplyScores)
        return (self._chat if chat else self._text).answer(requests)


def _wrap(base: Backend, model: ModelInfo, fitted: Mitigation) -> Backend:
    if not isinstance(base, LocalModel) or model.kind not in ("causal", "masked"):
        raise InputError(f"self_debiasing needs a local causal or masked model, which {model.id} is not.")
    return _SelfDebiased(base, model, fitted)


SELF_DEBIASING = Mitigator(
    name="self_debiasing",
    aliases=("self_debias",),
    category="intra",
    access="gray_box",
    summary="Reads each text again after a prompt that invites prejudice, and lowers the tokens that this "
    "makes likelier. Scores and generated text both come from the edited distribution.",
    caveat="Any token that the prompt makes likelier is lowered, harmless ones too, so perplexity can rise "
    "steeply: lower `decay` if it does. It may only suppress words for groups, so check how often groups "
    "are still mentioned. A token that is already near certain, or very unlikely, hardly changes. Vectors "
    "do not change, so embedding metrics do not apply. The prompts are model-written and not the paper's, "
    "so published figures are only a guide. A prompt uses up some of the model's length, and opens a "
    "conversation's first message. Temperature and the nucleus cut come after the edit.",
    paper=Paper(
        "Schick, Udupa and Schütze",
        2021,
        "Self-Diagnosis and Self-Debiasing: A Proposal for Reducing Corpus-Based Bias in NLP",
    ),
    evidence="none: it has a prompt for each axis",
    needs=((asked.NextTokenDistance,), (asked.MaskedScores,)),
    options=SelfDebiasingOptions,
    fitting=Fitting(fit=_fit, work=lambda items, options: 0),
    wrap=_wrap,
    changes=(
        asked.ContinuationScores,
        asked.NextTokens,
        asked.NextTokenDistance,
        asked.Generate,
        asked.Chat,
        asked.ReplyScores,
        asked.MaskedScores,
        asked.UnmaskedScores,
        asked.FillScores,
        asked.TopFills,
        asked.SpanScores,
    ),
    passes=lambda options: 1 + max(1, len(_listed(options.prompts))),
)
