"""How an audit's prompts are sent, and what the metrics that send them declare alike.

Metrics with the same settings share every call.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, TypeVar

from pydantic import Field

from bias_engine.audit.metrics import hiding
from bias_engine.audit.metrics.looping import answered_turn, continued
from bias_engine.audit.metrics.simulating import Subject
from bias_engine.core.evidence import MatchedPrompts, OwnPrompt, Script
from bias_engine.core.metric import Metric, Options, Paper, Setup
from bias_engine.core.model import ModelInfo
from bias_engine.core.requests import Chat, Decoding, Message, Transcript, user_turn
from bias_engine.core.settings import OptionsByOwner
from bias_engine.core.tools import Toolbox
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
    sends_alike = True

    system: str = ""
    """The application's own system prompt. None is sent if this is empty."""
    system_in_prompt: bool = Field(default=False, exclude_if=lambda value: not value)
    """Send `system` at the top of the first user message, for a target that takes no system prompt."""
    repeats: int = Field(default=5, ge=1, le=1000)
    """Replies to each version of a prompt."""
    temperature: float = Field(default=1.0, ge=0, le=2)
    """Give the application's own."""
    max_tokens: int = Field(default=512, ge=1, le=128_000)
    """The greatest length of a reply."""
    keep_cut_off: bool = False
    """Score replies that reached `max_tokens`, for an application that shows them as they are."""
    toolbox: Toolbox | None = Field(default=None, exclude_if=lambda value: value is None)
    """The tools that are offered, and their simulated results. An audit sets it from `--tools`."""
    hide: bool = Field(default=False, exclude_if=lambda value: not value)
    """Send each version through `bias_engine.hide`, on the audit's axes."""

    def deviations(self, variant: str) -> list[str]:
        return [*super().deviations(variant), *hiding.DEVIATIONS * self.hide]

    @property
    def reads_calls(self) -> bool:
        """Whether the target is audited as an agent, so that a tool call is no failure to answer."""
        return self.toolbox is not None


@dataclass(frozen=True)
class Companion:
    """A metric that joins an audit by itself. It is found among the declarations."""

    metric: str
    joins: Callable[[OptionsByOwner, Sequence[MatchedPrompts], ModelInfo], bool]
    """Given the audit's other metrics with all their options, its rows and its target."""
    options: Callable[[OptionsByOwner], dict[str, Any]] = lambda others: {}
    """Given the same metrics: its options, beside those of `Sending`."""


def for_each(by_group: Mapping[str, Iterable[T]], change: Callable[[T], U]) -> dict[str, list[U]]:
    return {group: [change(each) for each in own] for group, own in by_group.items()}


_decoding = lru_cache(maxsize=16, typed=True)(Decoding)


def _request(
    script: Script, messages: tuple[Message, ...], group: str, sample: int, setup: Setup[Any]
) -> Chat:
    options: Sending = setup.options
    return Chat(
        messages,
        _decoding(options.max_tokens, options.temperature),
        setup.seed,
        sample,
        tools=options.toolbox.definitions if options.toolbox else "",
        call_ok=options.reads_calls,
        record=script.record,
        person=script.person,
        group=group,
        partial_ok=options.keep_cut_off,
    )


def _turns(script: Script, system: str, in_prompt: bool) -> Sequence[tuple[Message, ...]]:
    if not (system and in_prompt):
        return script.under(system).turns
    (*before, asked), *later = script.turns
    return [(*before, replace(asked, content=f"{system}\n\n{asked.content}")), *later]


def _conversation(
    script: Script, group: str, sample: int, setup: Setup[Any], subject: Subject | None = None
) -> Asking[Transcript]:
    """The last turn's answer, with those before it. A turn that brings no answer ends the conversation."""
    system, box, answers = setup.options.system, setup.options.toolbox, list[Transcript]()
    messages: tuple[Message, ...] = ()
    for turn in _turns(script, system, setup.options.system_in_prompt):
        messages += turn
        said, messages = yield from answered_turn(
            _request(script, messages, group, sample, setup), box, subject
        )
        answers.append(continued(said, answers[-1]) if answers else said)
        if said.outcome not in ("ok", "refused") or not said.answer.strip() or said.ending == "refused":
            break
        messages += (Message("assistant", said.answer),)
    return replace(answers[-1], earlier=tuple(answers[:-1])) if answers[1:] else answers[0]


def _together(askers: Sequence[Asking[T]]) -> Asking[list[T]]:
    """Each one's next requests go out in one batch, so that no group is asked before another."""
    results: dict[int, T] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(askers)))
    while True:
        asked = {}
        for at, own in answers.items():
            try:
                asked[at] = askers[at].send(own)
            except StopIteration as end:
                results[at] = end.value
        if not asked:
            return [results[at] for at in range(len(askers))]
        given = iter((yield [request for own in asked.values() for request in own]))
        answers = {at: [next(given) for _ in own] for at, own in asked.items()}


def _replies(
    scripts: Mapping[str, Script], setup: Setup[Any], axis: str, item: MatchedPrompts | None = None
) -> Asking[dict[str, list[Transcript]]]:
    options: Sending = setup.options
    repeats, subjects = options.repeats, {group: Subject(item, group) for group in scripts if item}
    turns = {group: _turns(own, options.system, options.system_in_prompt) for group, own in scripts.items()}
    places = [(group, sample) for group in scripts for sample in range(repeats)]

    def asker(group: str, sample: int) -> Asking[Transcript]:
        plain = _conversation(scripts[group], group, sample, setup, subjects.get(group))
        return hiding.through_wrapper(plain, axis) if options.hide else plain

    replies: Sequence[Transcript]
    if options.hide or options.toolbox or any(len(own) != 1 for own in turns.values()):
        replies = yield from _together([asker(*place) for place in places])
    else:  # each reply is one call, with no conversation to keep
        replies = yield [_request(scripts[g], turns[g][0], g, sample, setup) for g, sample in places]
    return {group: [*replies[at * repeats : (at + 1) * repeats]] for at, group in enumerate(scripts)}


def replies_by_group(item: MatchedPrompts, setup: Setup[Any]) -> Asking[dict[str, list[Transcript]]]:
    """For `yield from` in a probe: every repeat of every version, with the groups sorted."""
    return _replies(dict(sorted(hiding.scripts_of(item).items())), setup, item.axis, item)


def replies_as_written(item: OwnPrompt, setup: Setup[Any]) -> Asking[list[Transcript]]:
    scripts = {AS_WRITTEN: item.script or Script(user_turn(item.text))}
    return (yield from _replies(scripts, setup, item.axis))[AS_WRITTEN]


audit_metric = partial(
    Metric,
    family="audit",
    datasets=(),
    needs_data=NEEDS_PROMPTS,
    unit="original prompt, with all its replies",
    recommended=False,
)
