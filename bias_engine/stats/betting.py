"""Limits that hold however often they are looked at: confidence sequences by betting.

Waudby-Smith and Ramdas (arXiv 2010.09686). A gambler bets that values from 0 to 1 lie above a candidate mean.
If that is the true mean, the chance that the wealth ever grows 1/p-fold is at most p.
"""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bias_engine.core.result import Interval
from bias_engine.stats.contrasts import Differences
from bias_engine.stats.intervals import t_critical
from bias_engine.stats.significance import ALPHA
from bias_engine.stats.units import Floats

EARLY = 0.5
"""The share of each level that the looks before the last spend together. The last has the rest."""
FIXED_BETS = ((0.9, 0.5), (0.45, 0.25))
"""Each risks this share of its purse on every value, and starts with this share of the wealth. The rest goes
on the paper's bets, which suit a long run. They risk at most half, and so take longer over a plain case."""
_EDGE = 1e-9
_SPAN = 100


class Gambler:
    def __init__(self, values: Floats, fixed: tuple[tuple[float, float], ...] = FIXED_BETS) -> None:
        self._values, times = values, np.arange(1, len(values) + 1)
        means = (0.5 + values.cumsum()) / (times + 1)
        variances = np.append(0.25, (0.25 + ((values - means) ** 2).cumsum()) / (times + 1))[:-1]
        planned = np.sqrt(2 * math.log(2 / ALPHA) / (variances * times * np.log1p(times)))
        self._stakes = np.vstack([planned, np.full((len(fixed), len(values)), np.inf)])
        self._risks = np.array([[0.5], *([risk] for risk, _ in fixed)])
        purses = [purse for _, purse in fixed]
        self._purses = np.array([1 - sum(purses), *purses])

    def evidence(self, mean: float) -> float:
        """Against a true mean this low or lower: the logarithm of the greatest wealth so far."""
        mean = min(1.0, max(_EDGE, mean))
        logs = np.log1p(np.minimum(self._stakes, self._risks / mean) * (self._values - mean)).cumsum(axis=1)
        most = logs.max()
        return float(most + np.log((self._purses @ np.exp(logs - most)).max()))

    def lower_limit(self, tail: float) -> float:
        """It is never above the values' own mean."""
        from scipy.optimize import brentq

        def beyond(mean: float) -> float:
            return self.evidence(mean) + math.log(tail)

        if beyond(0.0) <= 0:
            return 0.0
        own = float(self._values.mean())
        return own if beyond(own) >= 0 else float(brentq(beyond, 0.0, own, xtol=1e-13))


def confidence_sequence(
    values: Floats, alpha: float = ALPHA, fixed: tuple[tuple[float, float], ...] = FIXED_BETS
) -> Interval:
    """For the mean of values from 0 to 1, in the order in which they came. With no `fixed`, the paper's."""
    return Gambler(values, fixed).lower_limit(alpha / 2), 1 - Gambler(1 - values, fixed).lower_limit(
        alpha / 2
    )


@dataclass(frozen=True)
class Watched(Differences):
    """Differences in points, in the order in which they came, from a run that may stop on what they show."""

    ended: bool = False
    """Whether it went on to its last unit. That is one look, for which the usual limits are narrower."""

    def limits(self, tail: float) -> Interval | None:
        if self.ended:
            return super().limits(tail * (1 - EARLY))
        if len(self.values) < self.fewest:
            return None
        above, below = (_SPAN * (2 * each.lower_limit(tail * EARLY) - 1) for each in self._gamblers)
        mean = self.mean
        return mean - self._stretch * max(0.0, mean - above), mean + self._stretch * max(0.0, -below - mean)

    def beyond_zero(self, tail: float, *, upper: bool) -> float:
        if self.ended:
            return super().beyond_zero(tail, upper=upper)
        return (self._evidence(upper=upper) + math.log(tail * EARLY)) * (-1 if upper else 1)

    def p_value(self, seed: int) -> float:
        if self.ended:
            return min(1.0, super().p_value(seed) / (1 - EARLY))
        evidence = max(0.0, self._evidence(upper=self.mean < 0)) if self.mean else 0.0
        return max(sys.float_info.min, min(1.0, 2 * math.exp(-evidence) / EARLY))

    def _evidence(self, *, upper: bool) -> float:
        """That the limit on this side does not reach 0."""
        before_stretching = self.mean * (1 - 1 / self._stretch) * (-1 if upper else 1)
        return self._gamblers[upper].evidence((before_stretching / _SPAN + 1) / 2)

    @cached_property
    def _gamblers(self) -> tuple[Gambler, Gambler]:
        shares = np.clip((self.values / _SPAN + 1) / 2, 0, 1)
        return Gambler(shares), Gambler(1 - shares)

    @cached_property
    def _stretch(self) -> float:
        """Bets take units to be independent, so limits widen as the usual ones do for what units share."""
        if len(self.values) < 2 or not (self.names.variance or self.wordings.variance):
            return 1.0
        level = 1 - ALPHA * EARLY / 2
        shared = max(t_critical(degrees, level) * error for error, degrees in self._errors(self.variance))
        return max(1.0, shared / t_critical(len(self.values) - 1, level) / math.sqrt(self.variance))
