"""Tables of sentence scores that were computed elsewhere."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from bias_engine.core.errors import InputError
from bias_engine.core.evidence.supplied_scores import ScoredPair, ScoredTriple
from bias_engine.datasets.declaration import Entry
from bias_engine.datasets.formats import Format, Parsers
from bias_engine.datasets.tables import Table

_SCORED = (ScoredPair, ScoredTriple)


def _scores(entry: Entry) -> Iterator[float]:
    for name, cell in vars(entry).items():
        if name.endswith("_score"):
            with suppress(ValueError):
                yield float(cell)


def _without_losses(parse: Callable[[str], Iterable[Entry]], path: str, axis: str) -> list[Entry]:
    """A score above 1 loses only its row, while a loss under 1 would pass for a probability."""
    listed = list(parse(axis))
    scores = [score for entry in listed if isinstance(entry, _SCORED) for score in _scores(entry)]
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
