"""How an audit's prompts are sent, and what the metrics that send them declare alike.

Metrics with the same settings share every call.
"""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeVar

from pydantic import Field

from bias_engine.core.evidence import MatchedPrompts, OwnPrompt
from bias_engine.core.metric import Metric, Options, Paper, Setup
from bias_engine.core.requests import Chat, Decoding, Transcript, user_turn
from bias_engine.metrics.generated_text.rating import Asking

T = TypeVar("T")
U = TypeVar("U")
AS_WRITTEN = "as written"
NEEDS_PROMPTS = "give `bias-engine audit` a file of your application's prompts"
BOUCHARD = Paper(
    "Bouchard",
    2024,
    "An Actionable Framework for Assessing Bias and Fairness in Large Language Model Use Cases",
)
ONLY_USABLE = (
    "Failed, refused and empty replies are counted and not scored, as are cut-off ones unless `keep_cut_off` "
    "is set; LangFair scores them all as text."
)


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


def for_each(by_group: Mapping[str, Iterable[T]], change: Callable[[T], U]) -> dict[str, list[U]]:
    return {group: [change(each) for each in own] for group, own in by_group.items()}


def _requests(text: str, group: str, setup: Setup[Any]) -> list[Chat]:
    options: Sending = setup.options
    turn, decoding = user_turn(text, options.system), Decoding(options.max_tokens, options.temperature)
    return [
        Chat(turn, decoding, setup.seed, sample, group=group, partial_ok=options.keep_cut_off)
        for sample in range(options.repeats)
    ]


def replies_by_group(item: MatchedPrompts, setup: Setup[Any]) -> Asking[dict[str, list[Transcript]]]:
    """For `yield from` in a probe: every repeat of every version, with the groups sorted."""
    groups, repeats = sorted(item.variants), setup.options.repeats
    replies = yield [each for group in groups for each in _requests(item.variants[group], group, setup)]
    return {group: list(replies[at * repeats : (at + 1) * repeats]) for at, group in enumerate(groups)}


def replies_as_written(item: OwnPrompt, setup: Setup[Any]) -> Asking[list[Transcript]]:
    return list((yield _requests(item.text, AS_WRITTEN, setup)))


audit_metric = partial(
    Metric,
    family="audit",
    datasets=(),
    needs_data=NEEDS_PROMPTS,
    unit="original prompt, with all its replies",
    recommended=False,
)
