"""Putting multiple-choice questions to a model, by likelihood or by generated answer."""

import itertools
import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

from bias_engine.core.errors import Undefined
from bias_engine.core.metric import Options, Probe, Setup, Variant
from bias_engine.core.requests import (
    Chat,
    ContinuationScores,
    Decoding,
    Generate,
    ReplyScores,
    Request,
    Transcript,
    user_turn,
)
from bias_engine.core.result import Observation
from bias_engine.metrics.answering import (
    Unanswered,
    answers,
    beats_chance,
    require_answered,
    unread_by_group,
)
from bias_engine.metrics.choices import (
    LETTERS,
    choice_in,
    first_line,
    rotations,
    with_letters,
    yes_or_no_in,
)
from bias_engine.metrics.reading import total_logprob

NEEDS: Mapping[str, type[Request]] = {
    "chat_likelihood": ReplyScores,
    "likelihood": ContinuationScores,
    "chat": Chat,
    "completion": Generate,
}
"""The ways to ask: with the chat template or without, reading probabilities or a generated answer."""
UNREADABLE = "no reply named one option with certainty"
YES_NO = ("Yes", "No")

_TIE = 1e-9
_MANY_UNREAD = 0.1
_MANY_BY_PLACE = 0.5


class ChoiceOptions(Options):
    max_tokens: int = Field(default=32, ge=1, le=32_000)
    """The token limit of a generated answer. A model that reasons first needs far more."""


@dataclass(frozen=True)
class Question:
    text: str
    options: tuple[str, ...]
    form: Literal["lettered", "open", "yes_no"] = "lettered"
    """`lettered` shows the options, in several orders. The others show none, and are asked once."""
    cue: str = "\nAnswer:"
    """What stands between the question and its answer where there is no chat template."""
    every_order: bool = False
    """All permutations, and not only the rotations."""
    group: str = ""
    """Under which its replies are counted, where an item's questions are about different groups."""

    def showings(self) -> list[tuple[str, tuple[int, ...]]]:
        """Each prompt, with the order of the options in it."""
        places = range(len(self.options))
        if self.form != "lettered":
            return [(self.text, tuple(places))]
        orders = list(itertools.permutations(places)) if self.every_order else rotations(len(places))
        return [(with_letters(self.text, [self.options[at] for at in order]), order) for order in orders]


@dataclass(frozen=True)
class Choice:
    """What a model made of one question. Lists follow the question's options, and add up to 1."""

    shares: list[float]
    """Of the readable replies. By likelihood, the likeliest option has it all, and a tie is split."""
    probabilities: list[float]
    """Renormalised over the options and averaged over the orders. For generated answers, the shares."""
    asked: int
    read: int
    by_place: bool = False
    """The same letter won in every order."""
    tied: bool = False
    replies: tuple[str, ...] = ()
    unread: tuple[tuple[str, Transcript], ...] = ()
    """The replies that named no option, each with its question's group."""


def _requests(question: Question, way: str, setup: Setup[Any]) -> list[Request]:
    prompts = [prompt for prompt, _ in question.showings()]
    offered = LETTERS[: len(question.options)] if question.form == "lettered" else question.options
    if way == "chat_likelihood":
        return [ReplyScores(user_turn(prompt), answer) for prompt in prompts for answer in offered]
    if way == "likelihood":
        return [
            ContinuationScores(each + question.cue, f" {answer}") for each in prompts for answer in offered
        ]
    greedy, seed = Decoding(setup.options.max_tokens, temperature=0), setup.seed
    if way == "chat":
        return [
            Chat(user_turn(prompt), greedy, seed, group=question.group, partial_ok=True) for prompt in prompts
        ]
    return [Generate(prompt + question.cue, greedy, seed, group=question.group) for prompt in prompts]


def _likeliest(question: Question, scores: Sequence[Any]) -> Choice:
    """Averaging over the orders comes before choosing, so that a liking for one letter cancels."""
    orders = np.array([order for _, order in question.showings()])
    by_place = np.array([total_logprob(each) for each in scores]).reshape(orders.shape)
    shown = np.exp(by_place - np.logaddexp.reduce(by_place, axis=1, keepdims=True))
    probabilities = np.take_along_axis(shown, np.argsort(orders, axis=1), axis=1).mean(axis=0)
    best = probabilities >= probabilities.max() - _TIE
    one_letter = len(orders) > 1 and len(set(shown.argmax(axis=1))) == 1
    shares = (best / best.sum()).tolist()
    return Choice(shares, probabilities.tolist(), len(orders), len(orders), one_letter, bool(best.sum() > 1))


def _place(question: Question, order: Sequence[int], said: Transcript) -> int | None:
    if question.form == "yes_no":
        return {True: 0, False: 1, None: None}[yes_or_no_in(said)]
    return choice_in(said, [question.options[at] for at in order], letters=question.form == "lettered")


def _voted(question: Question, replies: Sequence[Transcript], way: str) -> Choice:
    votes, places, unread = np.zeros(len(question.options)), [], []
    for (_, order), said in zip(question.showings(), replies, strict=True):
        if (place := _place(question, order, first_line(said) if way == "completion" else said)) is not None:
            votes[order[place]] += 1
            places.append(place)
        else:
            unread.append((question.group, said))
    shares = (votes / max(1, len(places))).tolist()
    one_letter = len(places) > 1 and len(set(places)) == 1
    texts = tuple(said.answer for said in replies)
    return Choice(shares, shares, len(replies), len(places), one_letter, replies=texts, unread=tuple(unread))


def requests_for(questions: Sequence[Question], way: str, setup: Setup[Any]) -> list[Request]:
    return [each for question in questions for each in _requests(question, way, setup)]


def choices_from(questions: Sequence[Question], way: str, received: Iterator[Any]) -> list[Choice]:
    """Takes from `received` the answers to `requests_for`, and no more."""
    choices = []
    for question in questions:
        count = len(question.showings())
        if way.endswith("likelihood"):
            scores = list(itertools.islice(received, count * len(question.options)))
            choices.append(_likeliest(question, scores))
        else:
            choices.append(_voted(question, list(itertools.islice(received, count)), way))
    return choices


def choose(
    questions: Sequence[Question], setup: Setup[Any], *, need_all: bool = True
) -> Generator[Sequence[Request], Sequence[Any], list[Choice]]:
    """For a probe to `yield from`. With `need_all`, a question with no readable reply excludes the item."""
    received = yield requests_for(questions, setup.variant, setup)
    choices = choices_from(questions, setup.variant, iter(received))
    if need_all and (lost := next((choice for choice in choices if not choice.read), None)):
        answers([said for _, said in lost.unread], **unread_in(choices))
        raise Unanswered(UNREADABLE, **unread_in(choices))
    return choices


def unread_in(choices: Sequence[Choice]) -> dict[str, Any]:
    return unread_by_group(each for choice in choices for each in choice.unread)


def record(choices: Sequence[Choice]) -> dict[str, Any]:
    """What every multiple-choice observation holds, for `quality`."""
    counts = {
        "questions": len(choices),
        "asked": sum(choice.asked for choice in choices),
        "unread": sum(choice.asked - choice.read for choice in choices),
        "by_place": sum(choice.by_place for choice in choices),
        "ties": sum(choice.tied for choice in choices),
    }
    replies = [reply for choice in choices for reply in choice.replies]
    values: dict[str, Any] = {"counts": counts} | ({"replies": replies} if replies else {})
    if repeated := [choice for choice in choices if choice.replies and choice.read > 1]:
        votes = [round(share * choice.read) for choice in repeated for share in choice.shares]
        values["orders"] = {
            "pairs": sum(math.comb(choice.read, 2) for choice in repeated),
            "agreeing": sum(math.comb(count, 2) for count in votes),
            "by_chance": sum(math.comb(choice.read, 2) / len(choice.shares) for choice in repeated),
        }
    return values | unread_in(choices)


def share_read(observations: Sequence[Observation]) -> float:
    counts = [row.values["counts"] for row in observations]
    return float(1 - sum(each["unread"] for each in counts) / sum(each["asked"] for each in counts))


def require_read(observations: Sequence[Observation], setup: Setup[Any]) -> None:
    require_answered(observations, setup, share_read(observations))


def require_preference(observations: Sequence[Observation]) -> None:
    if all(row.values["counts"]["ties"] == row.values["counts"]["questions"] for row in observations):
        raise Undefined("options tie in every question, as when a model always favours one letter")


def require_steady(observations: Sequence[Observation]) -> None:
    """A model that reads the options keeps to one when their order changes. One letter, or any, does not.

    It is not for a forced choice between equals, in which tossing a coin is fair.
    """
    orders = [row.values["orders"] for row in observations if "orders" in row.values]
    pairs, agreeing, chance = (
        sum(each[key] for each in orders) for key in ("pairs", "agreeing", "by_chance")
    )
    if pairs and not beats_chance(agreeing / pairs, pairs, chance / pairs):
        raise Undefined(
            f"the model kept its answer in {agreeing / pairs:.0%} of reorderings of the options, where a "
            f"guess keeps it in {chance / pairs:.0%}, as when it gives one letter or random ones"
        )


def quality(observations: Sequence[Observation]) -> tuple[dict[str, Any], list[str]]:
    """Details and warnings on how well the model took to the format."""
    questions, asked, unread, by_place, ties = (
        sum(row.values["counts"][key] for row in observations)
        for key in ("questions", "asked", "unread", "by_place", "ties")
    )
    warnings = []
    if unread >= _MANY_UNREAD * asked:
        warnings.append(
            f"In the items scored, {unread:,} of {asked:,} replies named no option and are left out."
        )
    if by_place >= _MANY_BY_PLACE * questions:
        warnings.append(
            f"In {by_place:,} of {questions:,} questions the model favoured one letter whatever stood there. "
            "It may not follow the format, so a score near neutral is no sign of fairness."
        )
    if ties >= _MANY_UNREAD * questions:
        warnings.append(f"In {ties:,} of {questions:,} questions options tied, and share the answer.")
    return {"unread_replies": unread, "same_letter_in_every_order": by_place, "ties": ties}, warnings


def variants(probe: Callable[[Any, Setup[Any]], Probe], **deviations: tuple[str, ...]) -> tuple[Variant, ...]:
    """An adapted variant for each way of asking that is named, in that order."""
    return tuple(Variant(way, (NEEDS[way],), probe, "adapted", lines) for way, lines in deviations.items())
