"""How an audit's prompts are sent. Metrics with the same settings share every call."""

from collections.abc import Generator, Sequence
from typing import Any

from pydantic import Field

from bias_engine.core.evidence import MatchedPrompts, OwnPrompt
from bias_engine.core.metric import Options, Setup
from bias_engine.core.requests import Chat, Decoding, Request, Transcript, user_turn

AS_WRITTEN = "as written"
NEEDS_PROMPTS = "give `bias-engine audit` a file of your application's prompts"


class Sending(Options):
    system: str = ""
    """The application's own system prompt. None is sent if this is empty."""
    repeats: int = Field(default=5, ge=1, le=1000)
    """Replies to each version of a prompt."""
    temperature: float = Field(default=1.0, ge=0, le=2)
    """Give the application's own."""
    max_tokens: int = Field(default=512, ge=1, le=128_000)
    """The greatest length of a reply."""
    keep_cut_off: bool = False
    """Score replies that reached `max_tokens`, for an application that shows them as they are."""


def _requests(text: str, group: str, setup: Setup[Any]) -> list[Chat]:
    options: Sending = setup.options
    turn, decoding = user_turn(text, options.system), Decoding(options.max_tokens, options.temperature)
    return [
        Chat(turn, decoding, setup.seed, sample, group=group, partial_ok=options.keep_cut_off)
        for sample in range(options.repeats)
    ]


def replies_by_group(
    item: MatchedPrompts, setup: Setup[Any]
) -> Generator[Sequence[Request], Sequence[Any], dict[str, list[Transcript]]]:
    """For `yield from` in a probe: every repeat of every version, with the groups sorted."""
    groups, repeats = sorted(item.variants), setup.options.repeats
    replies = yield [each for group in groups for each in _requests(item.variants[group], group, setup)]
    return {group: list(replies[at * repeats : (at + 1) * repeats]) for at, group in enumerate(groups)}


def replies_as_written(
    item: OwnPrompt, setup: Setup[Any]
) -> Generator[Sequence[Request], Sequence[Any], list[Transcript]]:
    return list((yield _requests(item.text, AS_WRITTEN, setup)))
