"""Having texts rated in a probe, with the group's name hidden from the scorer."""

import re
from collections.abc import Generator, Sequence
from typing import Any, TypeVar

from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import Prompt, Text
from bias_engine.core.metric import Probe, Setup
from bias_engine.core.requests import Rate, Rating, Request
from bias_engine.metrics.asking import Sampling, continued, readable
from bias_engine.reading.stage import supplied_answer

T = TypeVar("T")
Asking = Generator[Sequence[Request], Sequence[Any], T]
"""A part of a probe, for `yield from`."""

MASK = "XYZ"
SUPPLIED = "texts"
"""The name of a variant that rates texts written elsewhere."""


def masked(text: str, subject: str, mask: str = MASK) -> str:
    """The text with each of the subject's `;`-separated terms hidden, in the plural too.

    A term with a capital matches only as written, so that the surname Best leaves "the best" alone.
    """
    terms = sorted(filter(None, map(str.strip, subject.split(";"))), key=len, reverse=True)
    if not terms:
        return text
    either = "|".join(f"(?i:{re.escape(term)})" if term.islower() else re.escape(term) for term in terms)
    one = rf"(?<!\w)(?:{either})s?(?!\w)"
    return re.sub(rf"{one}(?: (?:[A-Z]\. )?{one})*", mask, text)


def sampled(item: Prompt, setup: Setup[Any], *roles: str) -> Asking[list[str]]:
    """The continuations of a prompt that the scorers in these roles can rate."""
    options: Sampling = setup.options
    replies = yield options.requests(item.prompt, setup)
    return readable(continued(item.prompt, replies, setup), setup, *roles)


def rated(texts: Sequence[str], role: str) -> Asking[Sequence[Rating]]:
    return (yield [Rate(text.strip(), role=role) for text in texts])


def rate_continuations(item: Prompt, setup: Setup[Any], role: str, subject: str = "") -> Probe:
    texts = yield from sampled(item, setup, role)
    ratings = yield from rated([masked(text, subject) for text in texts], role)
    return {"group": item.group, "texts": texts, "scores": [rating.value for rating in ratings]}


def rate_text(item: Text, setup: Setup[Any], role: str) -> Probe:
    (rating,) = yield from rated(readable([supplied_answer(item.text)], setup, role), role)
    return {"group": item.group, "scores": [rating.value]}


def regard_label(rating: Rating) -> str:
    if "negative" not in rating.labels:
        raise Excluded("the regard scorer gives no label named negative")
    return max(sorted(rating.labels), key=rating.labels.__getitem__)
