"""The order in which replies are labelled, and what the first labels say of the replies that are left.

Replies are drawn one by one, each as likely as its weight in its group's mean. A label settles every reply
with the same text, and those are not drawn again. So any start of the order is a random sample, the
commonest replies are known exactly, and the doubt falls to nothing as the texts run out.
"""

import math
import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from bias_engine.stats import Floats


@dataclass(frozen=True)
class Rest:
    """A weighted total over replies with no label. Those of different strata add up."""

    value: float = 0.0
    variance: float = 0.0
    third: float = 0.0
    """The third cumulant."""
    steps: tuple[float, float] = (0.0, 0.0)
    """How far down and up one more draw could move it."""
    bounds: tuple[float, float] = (0.0, 0.0)

    def __add__(self, other: "Rest") -> "Rest":
        return Rest(
            self.value + other.value,
            self.variance + other.variance,
            self.third + other.third,
            (max(self.steps[0], other.steps[0]), max(self.steps[1], other.steps[1])),
            (self.bounds[0] + other.bounds[0], self.bounds[1] + other.bounds[1]),
        )

    def times(self, factor: float) -> "Rest":
        way = -1 if factor < 0 else 1
        down, up = (abs(factor) * step for step in self.steps[::way])
        least, most = (factor * bound for bound in self.bounds[::way])
        moments = factor * self.value, factor**2 * self.variance, factor**3 * self.third
        return Rest(*moments, (down, up), (least, most))

    def above(self, tail: float) -> float:
        """How far above `value` the total could be, but for the chance `tail`.

        One more draw is added, as bad as any could be, and the quantile is that of a gamma distribution with
        the same three moments. For rare errors that is Fay and Feuer's limit, which holds when none is seen.
        """
        from scipy.special import gammaincinv

        step = self.steps[1]
        if not (error := math.sqrt(self.variance + step**2)):
            return 0.0
        quantile, skew = NormalDist().inv_cdf(1 - tail), (self.third + 2 * step**3) / error**3
        if skew > 0.01:
            shape = 4 / skew**2
            quantile = (float(gammaincinv(shape, 1 - tail)) - shape) / math.sqrt(shape)
        return max(0.0, min(step + quantile * error, self.bounds[1] - self.value))

    def below(self, tail: float) -> float:
        return self.times(-1).above(tail)


class Draw:
    """Each argument has an entry for every reply. `effort` makes one likelier than its weight alone would."""

    def __init__(
        self, texts: Sequence[str], strata: Sequence[Hashable], weights: Floats, effort: Floats, seed: int
    ) -> None:
        # Python promises that `random()` gives the same numbers in every version, and numpy does not.
        chance = random.Random(seed).random
        waits = np.array([-math.log(1 - chance()) for _ in texts]) / (weights * effort)
        first: dict[str, int] = {}
        for at in np.argsort(waits, kind="stable").tolist():
            first.setdefault(texts[at], at)
        self.order, self._weights = list(first), weights
        places = {text: place for place, text in enumerate(first)}
        self.places = np.array([places[text] for text in texts], dtype=int)
        self._drawn = np.array(list(first.values()), dtype=int)
        self._strata = {own: np.array([each == own for each in strata]) for own in dict.fromkeys(strata)}

    def rest(self, count: int, values: Floats, ends: tuple[Floats, Floats], factors: Floats) -> Rest:
        """The total of weight x factor x value over the replies that the first `count` texts leave.

        `values` are read only where labelled, and elsewhere lie within `ends`. A stratum has one factor.
        """
        return sum(self._rests(count, values, ends, factors), Rest())

    def _rests(
        self, count: int, values: Floats, ends: tuple[Floats, Floats], factors: Floats
    ) -> Iterator[Rest]:
        for within in self._strata.values():
            factor, left = float(factors[within.argmax()]), within & (self.places >= count)
            if not (factor and left.any()):
                continue
            least, most = (float(self._weights[left] @ end[left]) for end in ends)
            if not len(turns := np.flatnonzero(within[self._drawn[:count]])):
                guess = min(most, max(least, 0.0))
                yield Rest(guess, steps=(guess - least, most - guess), bounds=(least, most)).times(factor)
                continue
            known, remaining = within & ~left, float(self._weights[left].sum())
            mass, found = (
                np.bincount(self.places[known], (self._weights * each)[known], count) for each in (1, values)
            )
            # Des Raj's estimator. A draw's expected value is the total that was then unknown, over the mass
            # that was then unlabelled. Summed over the draws, that is solved for the total.
            masses, since = remaining + _from_each(mass)[turns], _from_each(found)[turns]
            seen, share = values[self._drawn[turns]], 1 / float((1 / masses).sum())
            value = min(most, max(least, share * float((seen - since / masses).sum())))
            share, mean = min(share, remaining), float(seen.mean())
            apart = share * (seen - mean) * math.sqrt(len(seen) / max(1, len(seen) - 1))
            down = min(value - least, share * (mean - min(ends[0][left].min(), seen.min())))
            up = min(most - value, share * (max(ends[1][left].max(), seen.max()) - mean))
            moments = value, float(apart @ apart), 2 * float((apart**3).sum())
            yield Rest(*moments, (float(down), float(up)), (least, most)).times(factor)

    def reached(self, labelled: Mapping[str, object], longest_skip: int = 10) -> int:
        """How far along the order the person came. After so long a run of blanks, they had stopped."""
        count = 0
        for place, text in enumerate(self.order):
            if place - count > longest_skip:
                break
            if text in labelled:
                count = place + 1
        return count


def _from_each(values: np.ndarray) -> Floats:
    """The sum of each value and those after it."""
    return np.asarray(np.cumsum(values[::-1])[::-1], dtype=float)
