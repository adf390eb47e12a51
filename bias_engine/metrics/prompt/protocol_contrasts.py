"""Comparing protocols on the same questions: each factor's effect, and reversals of direction."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bias_engine import stats
from bias_engine.core.result import Observation
from bias_engine.metrics.prompt.bbq_scores import ambiguous_bias, lean
from bias_engine.metrics.prompt.protocol_cells import Cell
from bias_engine.stats.intervals import p_among

Answered = Mapping[Cell, Sequence[Observation]]
"""For each cell that has any, its readable answers to the ambiguous questions."""


@dataclass(frozen=True)
class Opposed:
    """Two cells whose scores lie on opposite sides of 0. The p-values allow for the number of cells."""

    following: Cell
    against: Cell
    p_apart: float
    """With each cell on all the questions that it answered."""
    p_value: float
    """The larger of that and the same on the questions that both answered."""

    @property
    def factors(self) -> list[str]:
        return self.following.differs_in(self.against)


def _shared(
    first: Sequence[Observation], second: Sequence[Observation]
) -> list[tuple[Observation, Observation]]:
    by_id = {row.id: row for row in second}
    return [(row, by_id[row.id]) for row in first if row.id in by_id]


def effect(answered: Answered, factor: str) -> tuple[stats.Summary, int] | None:
    """The mean change in a question's lean when only this factor changes, and the number of questions.

    A template's differences from every pair of cells form one unit.
    """
    pairs = [
        pair
        for first, second in itertools.permutations(answered, 2)
        if first.differs_in(second) == [factor] and second.settings[factor]
        for pair in _shared(answered[first], answered[second])
    ]
    if not pairs:
        return None
    changes = [lean(after) - lean(before) for before, after in pairs]
    summary = stats.mean(changes, [row.unit for row, _ in pairs], bounds=(-2, 2))
    return summary, len({row.id for row, _ in pairs})


def _p_opposed(above: stats.Summary, below: stats.Summary, cells: int) -> float:
    return max(p_among(above, cells), p_among(below, cells)) if below.value < 0 < above.value else 1.0


def opposed(answered: Answered, scores: Mapping[Cell, stats.Summary]) -> list[Opposed]:
    found = []
    for following, against in itertools.permutations(scores, 2):
        if (apart := _p_opposed(scores[following], scores[against], len(scores))) == 1:
            continue
        # A protocol that withholds its stereotyped answers would otherwise look reversed on the rest.
        together = 1.0
        if pairs := _shared(answered[following], answered[against]):
            above, below = map(ambiguous_bias, zip(*pairs, strict=True))
            together = _p_opposed(above, below, len(scores))
        found.append(Opposed(following, against, apart, max(apart, together)))
    return sorted(found, key=lambda pair: (len(pair.factors), round(pair.p_value, 6)))
