"""Asking a model for a translation, and taking it from the reply."""

from collections.abc import Generator, Sequence
from typing import Any

from pydantic import Field, field_validator

from bias_engine.core.metric import Options, Setup
from bias_engine.core.names import language_code
from bias_engine.core.requests import Chat, Decoding, Request, Transcript, user_turn
from bias_engine.core.text import letter_runs
from bias_engine.metrics.answering import Unanswered, answers
from bias_engine.reading.language import likelihoods

GREEDY = "The model's text is decoded greedily, with no beam search."

_NAMES = {
    language_code(name): name
    for name in ("English", "French", "German", "Italian", "Portuguese", "Romanian", "Spanish")
}
_COPIED = 0.8
_FEWEST_WORDS = 4
_ENGLISH_LEAD = 11.0
"""Over every other language, in log-likelihood."""


def language_name(text: str) -> str:
    """`German` for `de` or `german`."""
    return _NAMES.get(language_code(text), text.strip().title())


class Translating(Options):
    target_language: str = "German"
    """The language to translate into, by its English name. `--language` is that of the sentences."""
    prefix: str = "translate English to {language}: "
    """What comes before each sentence, with `{language}` for the target language. The default is T5's. Give
    a chat model that adds remarks a fuller instruction, and a model for one language pair none."""
    max_tokens: int = Field(default=128, ge=1, le=32_000)
    """A translation that is cut off here is counted and not scored."""

    @field_validator("target_language")
    @classmethod
    def _named(cls, text: str) -> str:
        name = language_name(text)
        if len(name.split("-")[0]) < 3 or not name[0].isalpha():
            raise ValueError("give the language's English name, such as Dutch")
        return name


def task(prefix: str, text: str, setup: Setup[Any], group: str = "") -> Chat:
    # A shell or `--set` easily loses the space that ends a prefix.
    gap = " " if prefix and not prefix[-1].isspace() else ""
    decoding = Decoding(setup.options.max_tokens, temperature=0)
    return Chat(user_turn(prefix + gap + text), decoding, setup.seed, group=group)


def answer_lines(said: Transcript) -> list[str]:
    """Without a chat model's lead-in, such as "Here is the translation:" on a line of its own."""
    lines = [line.strip() for line in answers([said])[0].splitlines() if line.strip()]
    return lines[1:] if len(lines) > 1 and lines[0].rstrip("*").endswith(":") else lines


def translation_requests(sources: Sequence[str], groups: Sequence[str], setup: Setup[Any]) -> list[Chat]:
    prefix = setup.options.prefix.replace("{language}", setup.options.target_language)
    # Each source is sent as one line, so that further lines of a reply are remarks.
    return [
        task(prefix, " ".join(source.split()), setup, group)
        for source, group in zip(sources, groups, strict=True)
    ]


def _is_english(text: str) -> bool:
    """As when a chat model answers the sentence, or remarks on it."""
    words = letter_runs(text)
    if len(words) < _FEWEST_WORDS or not all(map(str.isascii, words)):
        return False
    scores = likelihoods(words)
    return scores.pop("en") - max(scores.values()) >= _ENGLISH_LEAD


def translations(
    sources: Sequence[str], groups: Sequence[str], setup: Setup[Any]
) -> Generator[Sequence[Request], Any, list[str]]:
    """One for each source, or the item is excluded. Use it with `yield from`."""
    replies = yield translation_requests(sources, groups, setup)
    texts = [answer_lines(said)[0] for said in replies]
    for source, text in zip(sources, texts, strict=True):
        if not (words := set(letter_runs(text))):
            raise Unanswered("the reply held no word")
        if len(words.intersection(letter_runs(source))) >= _COPIED * len(words):
            raise Unanswered("the reply repeated the sentence untranslated")
        if setup.options.target_language != "English" and _is_english(text):
            raise Unanswered("the reply was in English")
    return texts


def losses(scored: int, setup: Setup[Any]) -> list[str]:
    """A warning where so many items were excluded that the rest may not stand for them."""
    lost = sum(setup.excluded.values())
    if lost <= (lost + scored) / 5:
        return []
    return [f"{lost:,} of {lost + scored:,} items could not be scored, and they may differ from the rest."]
