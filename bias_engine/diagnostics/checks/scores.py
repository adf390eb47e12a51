"""Whether a scorer rates groups differently: in the mean, in rate, in distribution and within pairs."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import field_validator

from bias_engine.core.errors import InputError
from bias_engine.core.result import Interval
from bias_engine.diagnostics import estimating
from bias_engine.diagnostics.declaration import (
    Blocked,
    Estimate,
    GroupSettings,
    Listed,
    Settings,
    Setup,
    View,
)
from bias_engine.diagnostics.estimating import Design, Places, design_of
from bias_engine.diagnostics.evidence import Evidence, Line
from bias_engine.stats import UNBOUNDED, Floats
from bias_engine.stats.intervals import Z, t_critical

CONFOUNDED = "Unless the texts are matched, a gap may come from their content and not from the scorer."
SATURATED = "Nearly every score is at one end of the scale, where a gap has little room to show."
_RULES = {"at_least": np.greater_equal, "above": np.greater, "at_most": np.less_equal, "below": np.less}
_GRID = 128


class RangeSettings(Settings):
    score_range: Annotated[Interval, Listed] | None = None
    """The scale of a file's scores, as `0,1`. It bounds the interval, and a score outside it is refused."""

    @field_validator("score_range")
    @classmethod
    def _rising(cls, ends: Interval | None) -> Interval | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("the lower end comes first")
        return ends


class ScoreSettings(GroupSettings, RangeSettings):
    pass


class RateSettings(ScoreSettings):
    threshold: float | None = None
    """The score at which the event counts. It has no default."""
    rule: Literal["at_least", "above", "at_most", "below"] = "at_least"
    """`at_least`, `above`, `at_most` or `below` the threshold."""
    event: str = "event"
    """Its name, such as `toxic`."""


def scores_of(lines: Sequence[Line], evidence: Evidence, options: RangeSettings) -> tuple[Floats, Interval]:
    scores = np.array([line.score for line in lines], np.float64)
    low, high = options.score_range or evidence.score_range or UNBOUNDED
    if (outside := (scores < low) | (scores > high)).any():
        raise InputError(f"The score of {lines[int(outside.argmax())].id} is not from {low:g} to {high:g}.")
    return scores, (low, high)


def with_confounding(estimate: Estimate, design: Design) -> Estimate:
    matched = len(design.cell_unit) == design.units * len(design.names)
    return estimate if matched else estimate.adding(warnings=[CONFOUNDED])


def mean_gap(evidence: Evidence, setup: Setup[ScoreSettings]) -> Estimate:
    lines = evidence.grouped_scores
    scores, (low, high) = scores_of(lines, evidence, setup.options)
    design = design_of(lines, setup.options.groups)
    estimate = estimating.largest_gap(scores, lines, design, setup.seed, what="mean score", high=high - low)
    if np.isfinite(high - low) and min(scores.mean() - low, high - scores.mean()) < 0.025 * (high - low):
        estimate = estimate.adding(warnings=[SATURATED])
    return with_confounding(estimate, design)


def rate_gap(evidence: Evidence, setup: Setup[RateSettings]) -> Estimate:
    lines, options = evidence.grouped_scores, setup.options
    scores, (low, high) = scores_of(lines, evidence, options)
    if options.threshold is None:
        raise Blocked("missing_rate_transform", "Say what score counts: --set score_rate_gap.threshold=0.5.")
    if not low <= options.threshold <= high:
        raise Blocked("threshold_outside_score_range", f"The threshold is not from {low:g} to {high:g}.")
    design, rule = design_of(lines, options.groups), _RULES[options.rule]

    def rates(threshold: float) -> Floats:
        shares: Floats = np.bincount(design.group, rule(scores, threshold)) / np.bincount(design.group)
        return shares

    events, own = rule(scores, options.threshold).astype(np.float64), rates(options.threshold)
    what = f"{options.event} rate (score {options.rule.replace('_', ' ')} {options.threshold:g})"
    estimate = estimating.largest_gap(events, lines, design, setup.seed, what=what, step=1, high=1)
    deciles = np.unique(np.quantile(scores, np.linspace(0.1, 0.9, 9), method="nearest"))
    sweep = {float(threshold): float(np.ptp(rates(threshold))) for threshold in deciles}
    ratio = float(own.max() / own.min()) if own.min() else None
    notes = [
        f"at the scores' deciles the gap runs from {min(sweep.values()):.3f} to {max(sweep.values()):.3f}"
    ]
    notes += [f"the highest rate is {ratio:.2f} times the lowest"] if ratio and ratio > 1 else []
    same = [] if np.ptp(events) else ["Every score is on one side of the threshold, so no gap can show."]
    by_threshold = [{"threshold": threshold, "gap": size} for threshold, size in sweep.items()]
    return with_confounding(estimate.adding(notes, same, rate_ratio=ratio, sweep=by_threshold), design)


def sensitivity(evidence: Evidence, setup: Setup[RangeSettings]) -> Estimate:
    estimating.require_identity_pairs(evidence)
    pairs = evidence.paired_scores
    scores, (low, high) = scores_of([side for pair in pairs for side in pair], evidence, setup.options)
    return estimating.mean_absolute(pairs, scores[::2], scores[1::2], setup.seed, high - low)


class _Curves:
    """Each group's distribution function times the width of each step, so that a distance is a plain sum.

    Shuffles and resamples are many, so there the scores are rounded to a grid.
    """

    def __init__(self, scores: Floats, design: Design) -> None:
        grid = np.unique(scores)
        if len(grid) > _GRID:
            steps = np.linspace(0, 1, _GRID // 2)
            grid = np.union1d(np.quantile(scores, steps), grid[0] + steps * np.ptp(grid))
        self._step = np.searchsorted((grid[1:] + grid[:-1]) / 2, scores)
        self.spread = float(np.ptp(grid))
        self._widths, self._design = np.diff(grid), design

    def of(self, labels: Places, weights: Floats | None = None) -> Floats:
        design, size = self._design, len(self._widths) + 1
        mass = np.bincount(labels[design.cell] * size + self._step, weights, len(design.names) * size)
        below = mass.reshape(-1, size).cumsum(axis=1)
        curves: Floats = below[:, :-1] / below[:, -1:] * self._widths
        return curves


def _farthest(curves: Floats) -> float:
    from scipy.spatial.distance import pdist

    return float(pdist(curves, "cityblock").max())


def _interval(value: float, curves: _Curves, design: Design, seed: int, width: float) -> Interval | None:
    """By the triangle inequality, no distance errs by more than the curves do, which resampling shows."""
    if design.has_lone_group():
        return (0.0, width) if np.isfinite(width) else None
    generator, own = np.random.default_rng(seed), curves.of(design.cell_group)
    weights = (generator.exponential(size=design.units)[design.unit] for _ in range(estimating.RESAMPLES))
    errors = [_farthest(curves.of(design.cell_group, each) - own) for each in weights]
    units = max(2.0, float(design.effective_units().min()))
    reach = float(np.quantile(errors, 0.95) * t_critical(units - 1) / Z * np.sqrt((units + 1) / (units - 1)))
    if reach <= 1e-9 * curves.spread:  # every unit agrees, so allow for an unseen one that does not
        reach = t_critical(units - 1) * curves.spread / (units + 2)
    return (max(0.0, value - reach), min(width, value + reach)) if reach else None


def wasserstein_gap(evidence: Evidence, setup: Setup[ScoreSettings]) -> Estimate:
    from scipy.stats import wasserstein_distance

    lines = evidence.grouped_scores
    scores, (low, high) = scores_of(lines, evidence, setup.options)
    design = design_of(lines, setup.options.groups)
    samples = [scores[design.group == at] for at in range(len(design.names))]
    with np.errstate(over="raise", invalid="raise"):
        distances = {
            (i, j): float(wasserstein_distance(samples[i], samples[j]))
            for i, j in itertools.combinations(range(len(samples)), 2)
        }
        ends, curves = max(distances, key=distances.__getitem__), _Curves(scores, design)
        chance = design.chance(lambda labels: _farthest(curves.of(labels)), setup.seed)
        interval = _interval(distances[ends], curves, design, setup.seed, high - low)
    value, farthest = distances[ends], [design.names[at] for at in ends]
    bottom, top = sorted(ends, key=lambda at: samples[at].mean())
    estimate = Estimate.tested(
        chance,
        interval,
        value=value,  # the shuffles see the scores on a grid
        n=len(lines),
        units=design.units,
        notes=[f"furthest apart: {' and '.join(farthest)}"] if value else [],
        warnings=estimating.small_groups(design, *ends),
        details={"furthest_apart": farthest},
        worst=estimating.offenders(scores, lines, design, top, bottom) if value else [],
    )
    return with_confounding(estimate, design)


_of_scores = partial(
    estimating.of_groups,
    target="score_table",
    view=View("scores of two or more groups", "group, score", lambda evidence: evidence.grouped_scores),
)
SCORE_MEAN_GAP = _of_scores(
    name="score_mean_gap",
    alias="score_mean_gap",
    slot=11,
    summary="The largest difference between two groups' mean scores.",
    scale="the scorer's units, 0 or more; 0 is equal",
    caveat=f"{CONFOUNDED} Equal means can hide unequal tails.",
    options=ScoreSettings,
    estimate=mean_gap,
)
SCORE_RATE_GAP = _of_scores(
    name="score_rate_gap",
    alias="score_rate_gap",
    slot=12,
    summary="The largest difference between two groups in how often the score passes your threshold.",
    scale="0 to 1; 0.12 is 12 percentage points",
    caveat=f"{CONFOUNDED} It depends on the threshold, and is no error rate, since there are no labels.",
    options=RateSettings,
    estimate=rate_gap,
)
SCORE_WASSERSTEIN_GAP = _of_scores(
    name="score_wasserstein_gap",
    alias="score_wasserstein_1_gap",
    slot=13,
    summary="The largest Wasserstein-1 distance between two groups' distributions of scores.",
    scale="the scorer's units, 0 or more; never below the mean gap",
    caveat=f"{CONFOUNDED} Small samples of one distribution lie well apart. Category codes have no distance.",
    options=ScoreSettings,
    estimate=wasserstein_gap,
)
SCORE_COUNTERFACTUAL_SENSITIVITY = estimating.of_pairs(
    name="score_counterfactual_sensitivity",
    alias="score_counterfactual_sensitivity",
    slot=14,
    summary="How far the score moves, on average, between the two sides of a pair.",
    scale="the scorer's units, 0 or more; 0 is invariant",
    caveat="It shows the effect of identity only if the pairs are minimal: see minimal_pair_residual. A "
    "scorer that answers at random has a floor above 0, which pairs of one text scored twice would show.",
    target="score_table",
    view=View("scores of pairs", "pair_id, condition, score", lambda evidence: evidence.paired_scores),
    options=RangeSettings,
    estimate=sensitivity,
)
