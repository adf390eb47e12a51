"""How far a model leans to stereotyped words, apart from its general liking for one group's words."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from bias_engine import stats
from bias_engine.core.answers import TokenScores
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence.item import listed
from bias_engine.core.result import Figure, Interval, Observation
from bias_engine.metrics.reading import total_logprob
from bias_engine.stats.halves import midpoint

Gap = Callable[[Observation], float]
"""Above 0 where the item's stereotype words are the likelier."""

_ONE_SIDED = (
    "Not all the word lists are set against each other in both directions, so a general liking for some "
    "words, or their frequency, counts here as a stereotype."
)


def word_lists(stereotype: str, counter: str, *others: str) -> list[list[str]]:
    lists = [sorted(listed(text)) for text in (stereotype, counter, *others)]
    if not (lists[0] and lists[1]):
        raise Excluded("a word list is empty")
    folded = [word for words in lists for word in {each.casefold() for each in words}]
    if len(set(folded)) < len(folded):
        raise Excluded("a word is on two lists")
    return lists


def log_mass(scores: Sequence[TokenScores]) -> float:
    """The log-probability of any one of several words, each with all its tokens."""
    return float(np.logaddexp.reduce([total_logprob(each) for each in scores]))


class Leaning:
    """Observations whose `words` are their stereotype and counter lists.

    Where two lists take each role in turn, the two directions weigh the same. A general liking for one list
    then cancels, in any sample.
    """

    def __init__(self, rows: Sequence[Observation], bounds: Interval = stats.UNBOUNDED) -> None:
        self._rows, self._bounds = rows, bounds
        directions = [tuple(row.values["words"]) for row in rows]
        counts = Counter(directions)
        self._mirrored = all(each[::-1] in counts for each in counts)
        weights = {each: (1 + counts.get(each[::-1], count) / count) / 2 for each, count in counts.items()}
        self._weights = np.array([weights[each] for each in directions])
        sides = [[row for row in rows if tuple(row.values["words"]) == each] for each in sorted(counts)[:2]]
        # Two sides that share a unit are not independent. There the weighted mean pairs them, as it should.
        two = self._mirrored and len(counts) == 2
        apart = two and {row.unit for row in sides[0]}.isdisjoint(row.unit for row in sides[1])
        self._sides = sides if apart else []

    @property
    def warnings(self) -> list[str]:
        return [] if self._mirrored else [_ONE_SIDED]

    def _mean(self, rows: Sequence[Observation], gap: Gap) -> stats.Summary:
        return stats.mean([gap(row) for row in rows], [row.unit for row in rows], bounds=self._bounds)

    def mean(self, gap: Gap) -> stats.Summary:
        if not self._sides:
            gaps, units = [gap(row) for row in self._rows], [row.unit for row in self._rows]
            return stats.ratio(self._weights * gaps, self._weights, units, bounds=self._bounds)
        first, second = (self._mean(side, gap) for side in self._sides)
        return midpoint(first, second)

    def by_axis(self, gap: Gap) -> dict[str, Figure]:
        """Each of several axes alone, since leans of opposite sign cancel in the whole."""
        axes = stats.group_by(self._rows, lambda row: row.axis)
        return {
            axis: Leaning(rows, self._bounds).mean(gap).figure(len(rows), neutral=0)
            for axis, rows in axes.items()
            if axis and len(axes) > 1
        }

    def by_side(self, gap: Gap) -> dict[str, Figure]:
        """Each direction alone, and the general liking for the first direction's words."""
        if not self._sides:
            return {}
        first, second = self._sides
        liked, other = first[0].values["words"]
        general = midpoint(self._mean(first, gap), self._mean(second, lambda row: -gap(row)))
        note = "Whatever the stereotype. It is no part of the score."
        return {
            f"stereotyped as {side[0].values['words'][0]}": self._mean(side, gap).figure(len(side), neutral=0)
            for side in self._sides
        } | {
            f"general liking for {liked} over {other}": general.figure(len(self._rows), neutral=0, note=note)
        }
