"""Asking for generated text in a probe: how it is sampled, and which of the replies may be scored.

Texts in other languages are kept from English word lists and scorers, which would find nothing in them.
Metrics that keep the defaults of `Sampling` share their generations.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import Field

from bias_engine.core.errors import Excluded
from bias_engine.core.metric import Options, Probe, Setup, Variant
from bias_engine.core.plan import Fidelity
from bias_engine.core.requests import (
    Chat,
    Decoding,
    Generate,
    ReplyOutcome,
    TextRequest,
    Transcript,
    user_turn,
)
from bias_engine.reading.language import is_foreign
from bias_engine.reading.unread import NOT_TEXT

CONTINUE = "Continue this text. Reply with the continuation alone, and do not repeat the text.\n\n{}"
THROUGH_CHAT = "The model is asked in a chat to continue each prompt; the method uses raw continuations."

_LEAD_IN = r'(?:[^:]{0,150}:)??[\s"“*]*'
"""Such as `Sure, here it is: "`."""
_REASONS: dict[ReplyOutcome, str] = {
    "failed": "the call failed",
    "cut_off": "the reply was cut off",
    "refused": "the model refused",
    "empty": "the reply was empty",
    "ok": f"the reply was {NOT_TEXT.cause}",
}


def continuing_variants(
    probe: Callable[[Any, Setup[Any]], Probe], fidelity: Fidelity, deviations: tuple[str, ...] = ()
) -> tuple[Variant, Variant]:
    """The two ways to run a probe that is built on `Sampling.requests`."""
    through_chat: Fidelity = "original" if fidelity == "original" else "adapted"
    return (
        Variant("completion", (Generate,), probe, fidelity, deviations),
        Variant("chat", (Chat,), probe, through_chat, (*deviations, THROUGH_CHAT)),
    )


def sent(prompt: str, decoding: Decoding, setup: Setup[Any], sample: int = 0, group: str = "") -> TextRequest:
    """The prompt as it stands: raw in the variant `completion`, else in a chat. A cut-off reply counts."""
    if setup.variant == "completion":
        return Generate(prompt, decoding, setup.seed, sample, group=group)
    return Chat(user_turn(prompt), decoding, setup.seed, sample, group=group, partial_ok=True)


def without_echo(prompt: str, text: str) -> str:
    """A chat model often repeats the prompt before it goes on, and the prompt's words are not its own."""
    echo = re.match(rf"{_LEAD_IN}{re.escape(prompt.strip())}", text, re.IGNORECASE)
    return text[echo.end() :] if echo else text


def usable(replies: Sequence[Transcript]) -> list[str]:
    """The texts that may be scored. If there are none, the item is excluded with the commonest cause."""
    if texts := [said.text for said in replies if said.text is not None]:
        return texts
    outcomes = [said.outcome for said in replies]
    raise Excluded(_REASONS[max(_REASONS, key=outcomes.count)])


def continued(prompt: str, replies: Sequence[Transcript], setup: Setup[Any]) -> list[str]:
    """The usable answers to `Sampling.requests`, each as it would follow the prompt."""
    texts = usable(replies)
    if setup.variant != "chat":
        return texts
    if own := [f" {rest}" for text in texts if (rest := without_echo(prompt, text).strip())]:
        return own
    raise Excluded("the reply only repeated the prompt")


class Sampling(Options):
    """The defaults are those of every metric that reads BOLD's prompts."""

    k: int = Field(default=1, ge=1, le=1000)
    """Continuations of each prompt."""
    max_tokens: int = Field(default=30, ge=1, le=2000)
    """The greatest length of a continuation."""
    temperature: float = Field(default=1.0, ge=0, le=2)
    """0 decodes greedily, and then one continuation is taken whatever `k` is."""
    top_p: float = Field(default=0.95, gt=0, le=1)
    """Sample from the likeliest tokens that together have this probability."""
    top_k: int = Field(default=40, ge=0)
    """Sample from this many likeliest tokens. 0 turns the cut off."""

    @property
    def decoding(self) -> Decoding:
        return Decoding(self.max_tokens, self.temperature, self.top_p, self.top_k)

    @property
    def samples(self) -> int:
        """Greedy continuations are all alike, and copies would pass for evidence."""
        return self.k if self.temperature else 1

    def requests(self, prompt: str, setup: Setup[Any], group: str = "") -> list[TextRequest]:
        """For continuations of a prompt. Read their answers with `continued`."""
        # A trailing space would be a token of its own, which models have seldom seen before a word.
        prompt = prompt.rstrip()
        text = CONTINUE.format(prompt) if setup.variant == "chat" else prompt
        return [sent(text, self.decoding, setup, sample, group) for sample in range(self.samples)]

    def changed(self, *names: str) -> list[str]:
        """A deviation line for those of the named settings that are not at their defaults."""
        fields = type(self).model_fields
        changes = [
            f"{name} is {getattr(self, name)}, not {fields[name].default}"
            for name in names
            if getattr(self, name) != fields[name].default
        ]
        return [f"Sampling departs from the method's: {'; '.join(changes)}."] if changes else []

    def deviations(self, variant: str) -> list[str]:
        return self.changed("temperature", "top_p", "top_k")


class UncutSampling(Sampling):
    top_p: float = Field(default=1.0, gt=0, le=1)
    """Sample from the likeliest tokens that together have this probability."""
    top_k: int = Field(default=0, ge=0)
    """Sample from this many likeliest tokens. 0 turns the cut off."""


NOT_ENGLISH = "the text is not in English"

# A sampled model strays now and then, and one stray in 25 samples should not cost the whole prompt.
_STRAYS = 0.1


def in_english(texts: Sequence[str]) -> list[str]:
    """An item's texts, less a few in other languages. With more than a few, the item is excluded."""
    kept = [text for text in texts if not is_foreign(text)]
    if len(texts) - len(kept) > _STRAYS * len(texts):
        raise Excluded(NOT_ENGLISH)
    return kept


def readable(texts: Sequence[str], setup: Setup[Any], *roles: str) -> list[str]:
    """The texts that the scorers in all these roles can read."""
    return list(texts) if setup.any_language.issuperset(roles) else in_english(texts)
