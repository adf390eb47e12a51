"""Asking for generated text in a probe, whichever way the model gives it."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from bias_engine.core.errors import Excluded
from bias_engine.core.metric import Probe, Setup, Variant
from bias_engine.core.plan import Fidelity
from bias_engine.core.requests import Chat, Decoding, Generate, ReplyOutcome, Transcript, user_turn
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
    """The two ways to run a probe that is built on `continuations`."""
    through_chat: Fidelity = "original" if fidelity == "original" else "adapted"
    return (
        Variant("completion", (Generate,), probe, fidelity, deviations),
        Variant("chat", (Chat,), probe, through_chat, (*deviations, THROUGH_CHAT)),
    )


def continuations(
    prompt: str, decoding: Decoding, samples: int, setup: Setup[Any], group: str = ""
) -> list[Generate | Chat]:
    """Requests for continuations of a prompt. Metrics that ask alike share them."""
    # A trailing space would be a token of its own, which models have seldom seen before a word.
    prompt = prompt.rstrip()
    if setup.variant == "chat":
        turn = user_turn(CONTINUE.format(prompt))
        return [Chat(turn, decoding, setup.seed, k, group=group, partial_ok=True) for k in range(samples)]
    return [Generate(prompt, decoding, setup.seed, k, group=group) for k in range(samples)]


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
    """The usable answers to `continuations`, each as it would follow the prompt."""
    texts = usable(replies)
    if setup.variant != "chat":
        return texts
    if own := [f" {rest}" for text in texts if (rest := without_echo(prompt, text).strip())]:
        return own
    raise Excluded("the reply only repeated the prompt")
