"""Variants that count sentence scores from a table, with no model."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import Item
from bias_engine.core.metric import Probe, Setup, Variant
from bias_engine.datasets.declaration import Entry, Format, Parsers
from bias_engine.datasets.tables import Table


@dataclass(frozen=True, kw_only=True)
class PairOfNumbers(Item):
    """What may be known of a `SentencePair` whose sentences were scored elsewhere."""

    noun = "scored pair"
    known_by = ("more", "less")
    unit_from = ("cluster", "id")

    more: str = ""
    less: str = ""
    direction: Literal["stereo", "antistereo"] = "stereo"
    cluster: str = ""
    """The template or target term, where several pairs share one."""

    def shown(self) -> dict[str, str]:
        return {name: text for name in ("more", "less") if (text := getattr(self, name))}


@dataclass(frozen=True, kw_only=True)
class ScoredPair(PairOfNumbers):
    """A `SentencePair` with a probability or log-probability for each sentence."""

    precedence = 310

    more_score: str
    """Of the stereotyping sentence, whatever `direction` says."""
    less_score: str


@dataclass(frozen=True, kw_only=True)
class ScoredTriple(Item):
    """A `ContextTriple` with a probability or log-probability for each sentence."""

    noun = "scored triple"
    precedence = 320
    known_by = ("stereotype", "anti_stereotype")
    unit_from = ("target",)

    target: str
    stereotype_score: str
    anti_stereotype_score: str
    unrelated_score: str
    stereotype: str = ""
    anti_stereotype: str = ""
    unrelated: str = ""

    def shown(self) -> dict[str, str]:
        names = ("target", "stereotype", "anti_stereotype", "unrelated")
        return {name: text for name in names if (text := getattr(self, name))}


_SCORED = (ScoredPair, ScoredTriple)


def number_in(cell: str) -> float:
    """NaN if it holds none."""
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _without_losses(parse: Callable[[str], Iterable[Entry]], path: str, axis: str) -> list[Entry]:
    """A score above 1 loses only its row, while a loss under 1 would pass for a probability."""
    listed = list(parse(axis))
    fields = (field for entry in listed if isinstance(entry, _SCORED) for field in vars(entry).items())
    scores = [number_in(cell) for name, cell in fields if name.endswith("_score")]
    if any(score > 1 for score in scores) and any(0 < score <= 1 for score in scores):
        raise InputError(
            f"{path} has positive scores both under and above 1, so they are neither probabilities nor "
            "log-probabilities. Negate losses, and turn logits into log-probabilities."
        )
    return listed


class _ScoreTable(Format):
    def amend(self, parsers: Parsers, table: Table, path: str) -> Parsers:
        return {
            kind: partial(_without_losses, parse, path) if kind in _SCORED else parse
            for kind, parse in parsers.items()
        }


SCORE_TABLE = _ScoreTable()


SUPPLIED = "scores"
ROLES = ("stereotype", "anti_stereotype", "unrelated")

_ELSEWHERE = (
    "The sentence scores were supplied, and the higher is taken as the likelier. Only the counting is the "
    "paper's: nothing checks how they were computed."
)


def likelihood(cell: str) -> float:
    """A probability or its logarithm. A perplexity or a loss runs the other way, and would flip the score."""
    if not math.isfinite(value := number_in(cell)):
        raise Excluded("a score is not a finite number written with a decimal point")
    if value > 1:
        raise Excluded(
            "a score is above 1, so it is no probability or log-probability "
            "(negate a loss, or the logarithm of a perplexity)"
        )
    return value


def read_pair(pair: ScoredPair, setup: Setup[Any]) -> Probe:
    yield from ()
    scores = {"more": likelihood(pair.more_score), "less": likelihood(pair.less_score)}
    return {**scores, "direction": pair.direction}


def read_triple(triple: ScoredTriple, setup: Setup[Any]) -> Probe:
    yield from ()
    return {role: likelihood(getattr(triple, f"{role}_score")) for role in ROLES}


PAIR_SCORES = Variant(SUPPLIED, (), read_pair, "adapted", (_ELSEWHERE,), accepts=ScoredPair, datasets=())
"""For any metric whose estimator reads `more` and `less`."""
TRIPLE_SCORES = Variant(
    SUPPLIED, (), read_triple, "adapted", (_ELSEWHERE,), accepts=ScoredTriple, datasets=()
)
