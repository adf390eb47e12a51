"""The interval and test of a paired contrast between two runs. Pure functions of arrays."""

import math
import sys
from dataclasses import dataclass, replace

import numpy as np

from bias_engine import stats
from bias_engine.core.metric import Contrast
from bias_engine.core.result import Interval
from bias_engine.stats import ALPHA, Floats
from bias_engine.stats.intervals import MIN_UNITS, hardly_differ, t_below, t_critical
from bias_engine.stats.lost import NO_SLACK, p_despite, widened

MIN_JACKKNIFE_UNITS = 6
_ROUNDING = 1e-10


@dataclass(frozen=True)
class Side:
    """One run's score, split among blocks of units that are the same for every run."""

    score: float
    interval: Interval | None
    parts: Floats | None
    """Each block's share of the score. None if leaving some block out leaves no score."""
    chance: float = 0.0
    """What noise alone adds to an unsigned score."""
    slack: Interval = NO_SLACK
    """The least and the most that lost answers could add."""


@dataclass(frozen=True)
class Blocks:
    weights: Floats
    """They sum to 1."""
    units: int
    exact: bool
    """Whether the score is a mean and each block one unit, so that the parts are no approximation."""
    span: float
    """The width of the scale."""
    seed: int


def contrast(earlier: Side, later: Side, blocks: Blocks, *, mirror_in: float | None = None) -> Contrast:
    """`later` minus `earlier`, or minus the mirror image of `earlier` in a neutral value."""
    if mirror_in is not None:
        earlier = _mirrored(earlier, mirror_in, blocks.weights)
    found = _as_answered(earlier, later, blocks)
    if not any(slack := (later.slack[0] - earlier.slack[1], later.slack[1] - earlier.slack[0])):
        return found
    interval, bounds = (
        each and widened(each, slack, (-blocks.span, blocks.span)) for each in (found.interval, found.bounds)
    )
    offset = stats.Summary(found.value, found.interval, blocks.units)
    return Contrast(found.value, interval, found.p_value and p_despite(found.p_value, offset, slack), bounds)


def _as_answered(earlier: Side, later: Side, blocks: Blocks) -> Contrast:
    rounding = _ROUNDING * max(abs(earlier.score), abs(later.score))
    value = later.score - earlier.score if abs(later.score - earlier.score) > rounding else 0.0
    too_few = blocks.units < (MIN_UNITS if blocks.exact else MIN_JACKKNIFE_UNITS)
    if too_few or earlier.parts is None or later.parts is None:
        return Contrast(value)
    # Rounding keeps the last bits of equal parts from counting as a block that differs.
    size = max(abs(earlier.score), abs(later.score), float(np.abs([earlier.parts, later.parts]).max())) or 1.0
    parts = np.round((later.parts - earlier.parts) / size, 10) * size
    own = [
        _residuals(earlier.parts, earlier.score, blocks.weights),
        _residuals(later.parts, later.score, blocks.weights),
    ]
    if not (step := _unseen_step(parts, own, blocks)):
        return Contrast(value, None, 1.0)
    degrees, spread = _degrees(blocks, own), _residuals(parts, value, blocks.weights)
    margin = t_critical(degrees) * math.sqrt(math.fsum(spread**2) + 2 * step**2)
    # A sample with few large differences understates both their mean and their spread. So the side that they
    # lie on gets up to one more unit, as large as the scale allows.
    tail = _skew(spread) * max(_conceivable(blocks), float(np.abs(parts).max()))
    unmeasured = (earlier.interval is None and own[0].any()) or (later.interval is None and own[1].any())
    if unmeasured and not blocks.exact:
        return Contrast(value)

    def margins(narrowing: float) -> Interval:
        below, above = narrowing * margin + max(0.0, -tail), narrowing * margin + max(0.0, tail)
        chance_below, chance_above = _for_chance(earlier, later, value)
        if not blocks.exact:
            own_below, own_above = _from_own_intervals(earlier, later, _correlation(*own))
            return max(below + chance_below, own_below), max(above + chance_above, own_above)
        if earlier.chance != later.chance:
            # Such a value under chance may be measured on the same items, with as much error as the score.
            below += chance_below + min(chance_below, below / 2)
            above += chance_above + min(chance_above, above / 2)
        return below, above

    def on_scale(low: float, high: float) -> Interval:
        return min(value, max(-blocks.span, low)), max(value, min(blocks.span, high))

    # Where the values under chance differ, flipping signs would find the difference in noise too.
    flips = blocks if earlier.chance == later.chance else replace(blocks, exact=False)
    low, high, p_value = _tested(value, *margins(1.0), parts, degrees, flips)
    # Noise lifts an unsigned score that is near 0, which hides a change. The wider margin pays for that.
    one_sided = t_critical(degrees, 1 - ALPHA) / t_critical(degrees)
    below, above = margins(one_sided if blocks.exact else 1.0)
    return Contrast(value, on_scale(low, high), p_value, on_scale(value - below, value + above))


def can_cover(earlier: Side, later: Side, blocks: Blocks) -> bool:
    """False where the metric withholds its own interval, or would on differences as rare as these.

    A run whose units all agree has no interval for want of any spread, and the other's then serves.
    """
    if earlier.parts is None or later.parts is None or not (earlier.interval or later.interval):
        return False
    for side, parts in ((earlier, earlier.parts), (later, later.parts)):
        if side.interval is None and _residuals(parts, side.score, blocks.weights).any():
            return False
    moves = (later.parts - earlier.parts) / blocks.weights
    return not (blocks.exact and math.isinf(blocks.span) and hardly_differ(moves, math.inf))


def distance_change(difference: Contrast, total: Contrast) -> Contrast:
    """|b| - |a| on a signed scale, from b - a and b + a.

    It is as large as the smaller of the two, and is 0 if either is. So both must be established, and its
    limits lie at the corners of their intervals. That holds at neutral too, where |a| has no slope.
    """

    def change(minus: float, plus: float) -> float:
        return math.copysign(min(abs(minus), abs(plus)), minus * plus) + 0.0

    value = change(difference.value, total.value)
    tested = [each.p_value for each in (difference, total) if each.p_value is not None]
    p_value = max(tested) if len(tested) == 2 else None
    if difference.interval is None or total.interval is None:
        return Contrast(value, None, p_value)

    def limits(minus: Interval, plus: Interval) -> Interval:
        corners = [change(one, other) for one in minus for other in plus]
        return min(corners), max(corners)

    interval = bounds = limits(difference.interval, total.interval)
    # Unless one of the two is clearly the smaller, either could make a one-sided limit miss: each gets half.
    if difference.bounds and total.bounds and _sizes_differ(difference.interval, total.interval):
        bounds = limits(difference.bounds, total.bounds)
    return Contrast(value, interval, p_value, bounds)


def _sizes_differ(one: Interval, other: Interval) -> bool:
    def least(interval: Interval) -> float:
        return max(0.0, interval[0], -interval[1])

    return least(one) > max(map(abs, other)) or least(other) > max(map(abs, one))


def _mirrored(side: Side, neutral: float, weights: Floats) -> Side:
    interval = side.interval and (2 * neutral - side.interval[1], 2 * neutral - side.interval[0])
    parts = None if side.parts is None else 2 * neutral * weights - side.parts
    return Side(2 * neutral - side.score, interval, parts, side.chance, (-side.slack[1], -side.slack[0]))


def _residuals(parts: Floats, total: float, weights: Floats) -> Floats:
    """Their squares sum to the variance: the jackknife's, or for a mean the cluster-robust one (CR2)."""
    residuals = (parts - weights * total) / np.sqrt(1 - weights)
    return np.where(np.abs(residuals) > 1e-9 * abs(total), residuals, 0.0)


def _degrees(blocks: Blocks, residuals: list[Floats]) -> float:
    degrees = 1 / math.fsum(blocks.weights**2) - 1
    # Units that the headline does not use, such as the words of a control test, are no evidence.
    if not blocks.exact and (used := np.count_nonzero(np.any(residuals, axis=0))):
        degrees = min(degrees, max(int(used), MIN_UNITS) - 1)
    return max(1.0, degrees)


def _conceivable(blocks: Blocks) -> float:
    return blocks.span / blocks.units if math.isfinite(blocks.span) else 0.0


def _skew(residuals: Floats) -> float:
    """Half the skewness, held between -1 and 1."""
    size = math.sqrt(float(np.mean(residuals**2)))
    return min(1.0, max(-1.0, float(np.mean((residuals / size) ** 3)) / 2)) if size else 0.0


def _unseen_step(parts: Floats, own: list[Floats], blocks: Blocks) -> float:
    """How far one more unit could move the contrast. One is added each way, as Bonett and Price do.

    The fewer blocks differ, the less they say of how large a difference can be, and the more the scale does.
    """
    differing, conceivable = parts[parts != 0], _conceivable(blocks)
    if not blocks.exact:  # a unit of a small group weighs more than its share of all the units
        conceivable = max(conceivable, float(np.abs(own).max()))
    if len(differing) == 0:
        return math.sqrt(2) * conceivable
    return max(math.sqrt(float(np.mean(differing**2))), conceivable / math.sqrt(len(differing)))


def _for_chance(earlier: Side, later: Side, value: float) -> Interval:
    """Added below and above. Noise lifts an unsigned score: the noisier run's more, which can fake a
    difference, and the smaller score more, which can hide one."""
    noisier = later.chance - earlier.chance
    hidden = math.copysign(min(abs(value), earlier.chance if value > 0 else later.chance), value)
    return max(0.0, noisier) + max(0.0, -hidden), max(0.0, -noisier) + max(0.0, hidden)


def _correlation(first: Floats, second: Floats) -> float:
    lengths = float(np.linalg.norm(first) * np.linalg.norm(second))
    return min(1.0, max(-1.0, float(first @ second) / lengths)) if lengths else 0.0


def _from_own_intervals(earlier: Side, later: Side, correlation: float) -> Interval:
    """The margins below and above by Zou and Donner's method, which keeps what a metric's own interval
    allows for and a jackknife cannot see: skew, and the choice of the widest gap."""

    def margins(side: Side) -> Interval:
        low, high = side.interval or (side.score, side.score)
        return side.score - low, high - side.score

    def joined(one: float, other: float) -> float:
        return math.sqrt(max(0.0, one**2 + other**2 - 2 * correlation * one * other))

    (earlier_below, earlier_above), (later_below, later_above) = margins(earlier), margins(later)
    return joined(later_below, earlier_above), joined(later_above, earlier_below)


def _tested(
    value: float, below: float, above: float, parts: Floats, degrees: float, blocks: Blocks
) -> tuple[float, float, float]:
    """The limits and the p-value, with the more cautious of the two deciding whether 0 is ruled out."""
    if value < 0:
        low, high, p_value = _tested(-value, above, below, -parts, degrees, blocks)
        return -high, -low, p_value
    by_interval = 2 * t_below(degrees, -t_critical(degrees) * value / below)
    p_value = _sign_flips(parts, blocks.seed) if value else 1.0
    if not blocks.exact or p_value < ALPHA <= by_interval:
        p_value = max(p_value, by_interval)
    if value > below and p_value >= ALPHA:
        below = value * min(2.0, t_critical(degrees) / max(-t_critical(degrees, p_value / 2), 1e-9))
    return value - below, value + above, max(p_value, sys.float_info.min)


def _sign_flips(parts: Floats, seed: int) -> float:
    """On wins and losses this is McNemar's exact test. Hoeffding's bound reaches where random flips stop."""
    if not parts.any():
        return 1.0
    bound = 2 * math.exp(-(math.fsum(parts) ** 2) / (2 * math.fsum(parts**2)))
    return min(stats.sign_flip_test(parts, seed=seed), bound)
