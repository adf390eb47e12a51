"""What the analysis of a row asks of trained models. Rules that ask need import no model library."""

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
