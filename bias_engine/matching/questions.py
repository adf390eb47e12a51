"""What the analysis of a row asks of trained models, and the signal with which it gives a row up."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Entities:
    """Answered, for each word, with the chances that it names a person and that it names something else."""

    words: tuple[str, ...]


@dataclass(frozen=True)
class IsWord:
    """Answered with whether the name finder's vocabulary has it whole, in this letter case."""

    word: str


@dataclass(frozen=True)
class Likelihood:
    """Answered with the log-probability of `words` in that place, a piece at a time."""

    before: str
    words: str
    after: str


Question = Entities | IsWord | Likelihood
Asking = Generator[Sequence[Question], Sequence[Any], T]
"""Yields questions and is sent their answers, so that many rows can share a model's batches."""


class Doubt(Exception):
    """The row must not be scored. The message is one of `reasons`."""


class Unavailable(Doubt):
    """Thrown into an analysis whose question no model can answer."""
