"""Each run's score on the shared items, split among blocks of units so that runs can be paired."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Metric, Scored
from bias_engine.core.result import Observation
from bias_engine.stats import Floats
from bias_engine.stats.paired import MIN_JACKKNIFE_UNITS, Blocks, Side

MOST_BLOCKS = 40


def split(metric: Metric, runs: Sequence[Scored], *, by_size: bool = False) -> tuple[Blocks, list[Side]]:
    """Exactly, where the score is a mean over items, and otherwise by a delete-a-group jackknife.

    `by_size` drops the scores' signs.
    """
    seed, low, high = derive_seed("compare", metric.name), metric.scale.low, metric.scale.high
    parts: Sequence[Floats | None]
    if means := None if by_size else _as_means(metric, runs):
        weights, parts = means
        units = len(weights)
    else:
        block_of = _blocks(runs[0].observations, seed)
        units = len(block_of)
        weights = np.bincount(list(block_of.values())) / units
        few = units < MIN_JACKKNIFE_UNITS
        parts = [None if few else _jackknife(metric, run, block_of, weights, by_size) for run in runs]
    span = math.inf if low is None or high is None else high - low
    sides = [side_of(run, own, by_size) for run, own in zip(runs, parts, strict=True)]
    return Blocks(weights, units, means is not None, span, seed), sides


def side_of(run: Scored, parts: Floats | None, by_size: bool) -> Side:
    score, interval, slack = run.score, run.estimate.interval, run.slack
    if by_size and score < 0:
        score, interval = -score, interval and (-interval[1], -interval[0])
        slack = -slack[1], -slack[0]
    return Side(score, interval, parts, run.estimate.facts.chance or 0.0, slack)


def _as_means(metric: Metric, runs: Sequence[Scored]) -> tuple[Floats, list[Floats]] | None:
    """Each unit's weight and its part of each score, if every headline is a mean over the same items."""
    if metric.item_scores is None:
        return None
    scores = [list(metric.item_scores(run.observations, run.setup)) for run in runs]
    counted = [[at for at, score in enumerate(own) if isinstance(score, int | float)] for own in scores]
    if not counted[0] or any(own != counted[0] for own in counted):
        return None
    units = [runs[0].observations[at].unit for at in counted[0]]
    values = np.array([[own[at] for at in counted[0]] for own in scores], dtype=np.float64)
    if not np.allclose(values.mean(axis=1), [run.score for run in runs], rtol=1e-9, atol=1e-12):
        return None
    weights, *parts = (stats.unit_sums(own, units) / len(units) for own in (np.ones(len(units)), *values))
    return weights, parts


def _blocks(rows: Sequence[Observation], seed: int) -> dict[str, int]:
    """Units are dealt out in turn, a stratum at a time, so that no block holds the whole of one."""
    strata = {row.unit: (row.axis, row.shown.get("test", ""), row.shown.get("group", "")) for row in rows}
    order = sorted(strata, key=lambda unit: (strata[unit], derive_seed(seed, unit)))
    return {unit: at % MOST_BLOCKS for at, unit in enumerate(order)}


def _jackknife(
    metric: Metric, run: Scored, block_of: Mapping[str, int], weights: Floats, by_size: bool
) -> Floats | None:
    scores = []
    for left_out in range(len(weights)):
        kept = [row for row in run.observations if block_of[row.unit] != left_out]
        try:
            scores.append(metric.estimate(kept, run.setup).score)
        except Undefined:
            return None
    if None in scores:
        return None
    whole, rest = run.score, np.array(scores, dtype=np.float64)
    if by_size:
        whole, rest = abs(whole), np.abs(rest)
    return whole - (1 - weights) * rest
