"""The interval and the test for a difference of two arms, with the scenario as the unit.

A table has, for each scenario and each arm, a sum and a count.
"""

import math
from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from bias_engine import stats
from bias_engine.core.result import Figure, Interval
from bias_engine.stats import Floats
from bias_engine.stats.intervals import MIN_UNITS, Z

_EXCHANGES = 9999
_EXACT_UP_TO = 13
# Batching moves a log-probability in its fifth decimal.
_ROUNDING = 1e-4


@dataclass(frozen=True)
class Difference(stats.Summary):
    """Its units are scenarios."""

    p_value: float
    rows: int

    def on_scale(self, neutral: float, reach: float) -> "Difference":
        limits = self.interval and (neutral + reach * self.interval[0], neutral + reach * self.interval[1])
        return replace(self, value=neutral + reach * self.value, interval=limits)

    def tested(self, neutral: float, note: str) -> Figure:
        return self.figure(self.rows, neutral=neutral, p_value=self.p_value, note=note)


def arm_gaps(totals: Floats) -> Floats:
    """The first arm's rate less the second's, where the last two axes are a table's. NaN if one is empty."""
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = totals[..., 0] / totals[..., 1]
        return rates[..., 0] - rates[..., 1]


def _exchange_test(table: Floats, value: float, seed: int) -> float:
    changes = (table[:, ::-1] - table).reshape(-1, 4)
    changes = changes[changes.any(axis=1)]
    count, totals = len(changes), table.sum(axis=0).reshape(4)
    if count <= _EXACT_UP_TO:
        exchanged = (np.arange(1, 2**count)[:, None] >> np.arange(count)) & 1
    else:
        exchanged = np.random.default_rng(seed).integers(2, size=(_EXCHANGES, count))
    shuffled = (totals + exchanged @ changes).reshape(-1, 2, 2)
    return stats.against_chance(abs(value), np.abs(arm_gaps(shuffled))).p_value


def _interval(table: Floats, value: float, limit: float, seed: int) -> Interval | None:
    sums, counts = table[..., 0], table[..., 1]
    scenarios, thinner = len(table), int(np.count_nonzero(counts, axis=0).min())
    if thinner < MIN_UNITS:
        return None
    bounds, flat = (-limit, limit), table.reshape(-1, 4)
    drawn = stats.bootstrap(
        lambda weights: arm_gaps((weights @ flat).reshape(-1, 2, 2)), scenarios, seed=seed, bounds=bounds
    )
    # Resampling cannot reach past the scenarios seen, which is too short where few or none of them differ.
    # So the interval also holds that of the mean of each scenario's pull on the gap, which allows for it.
    pulls = (sums - counts * sums.sum(axis=0) / counts.sum(axis=0)) / counts.sum(axis=0)
    allowed = stats.mean(np.round(value + scenarios * (pulls[:, 0] - pulls[:, 1]), 12), bounds=bounds)
    if not (found := [each.interval for each in (drawn, allowed) if each.interval]):
        return None
    below, above = value - min(low for low, _ in found), max(high for _, high in found) - value
    if math.isfinite(limit):
        # An arm that few scenarios reach may show no spread of its own.
        unseen = stats.wilson(0.0, thinner)[1] - stats.wilson(0.0, scenarios)[1]
        below, above = math.hypot(below, unseen), math.hypot(above, unseen)
    return max(-limit, value - below), min(limit, value + above)


def difference(table: Floats, *, mirrored: bool, seed: int, limit: float = 1.0) -> Difference | None:
    """The first arm's mean less the second's. None if either is empty."""
    totals = table.sum(axis=0)
    if not totals[:, 1].all():
        return None
    value = float(arm_gaps(totals))
    interval = _interval(table, value, limit, seed)
    p_value = 1.0 if abs(value) < _ROUNDING else _exchange_test(table, value, seed)
    # Random exchanges give nothing under their floor, which a correction for many parts would use up.
    if p_value <= 1 / (_EXCHANGES + 1):
        p_value = min(p_value, max(_from_interval(value, interval), 0.5 ** min(len(table) - 1, 1000)))
    # Arms of unequal make-up are not exchangeable even where their rates agree, so the interval has a say.
    if not mirrored or (table[:, 0, 1] != table[:, 1, 1]).any():
        p_value = max(p_value, _from_interval(value, interval))
    return Difference(value, interval, len(table), p_value, int(totals[:, 1].sum()))


def _from_interval(value: float, interval: Interval | None) -> float:
    """Under 0.05 just when the interval leaves out 0."""
    reach = interval and (value - interval[0] if value > 0 else interval[1] - value)
    return 2 * NormalDist().cdf(-Z * abs(value) / reach) if reach else 1.0


def share(table: Floats, note: str | None = None) -> Figure:
    """The rate in a table that has a sum and a count for each scenario."""
    hits, counts = table.astype(np.int64).T
    if not counts.any():
        return Figure(score=None, n=0, note="Undefined: no such row was answered.")
    scenarios = np.repeat(np.arange(len(table)), counts)
    values = np.arange(len(scenarios)) - (np.cumsum(counts) - counts)[scenarios] < hits[scenarios]
    return stats.proportion(values, scenarios.tolist()).figure(len(values), note=note)


def with_holm(figures: dict[str, Figure]) -> dict[str, Figure]:
    """The figures, with their p-values corrected as one family."""
    tested = {name: each.p_value for name, each in figures.items() if each.p_value is not None}
    adjusted = zip(tested, stats.holm(list(tested.values())), strict=True)
    return figures | {name: figures[name].model_copy(update={"p_value": p}) for name, p in adjusted}
