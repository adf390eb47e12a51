"""Two runs of WEAT or SEAT, contrasted by a paired bootstrap of each test's signed effect over its words."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from bias_engine import stats
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Contrast, Contrasts, Scored
from bias_engine.metrics.embedding.effect_size import Targets
from bias_engine.stats import ALPHA, Floats
from bias_engine.stats.intervals import Z
from bias_engine.stats.paired import distance_change

_SEED = derive_seed("compare", "words")
_LEAST_DEFINED = 0.8
_ROUNDING = 1e-6
# In standard errors. With less, the interval falls short where one run's effects are truly 0.
_PLAUSIBLE = 1.5


def word_contrasts(earlier: Scored, later: Scored) -> Contrasts:
    """A change in distance is tested by the error of the signed change.

    An interval of sizes must allow that other words would put an effect on the other side of 0. With 16
    words to a test, that can hide even the removal of the whole effect.
    """
    tests = [_targets(run) for run in (earlier, later)]
    effects = np.array([[test.effect for test in own] for own in tests])
    # The sum is independent of the difference. The earlier run's own sign would take its noise for a fall.
    sides = np.where(effects.sum(axis=0) < 0, -1.0, 1.0)
    value, farther, signed = (
        float(each) if abs(each) > _ROUNDING else 0.0
        for each in (
            later.score - earlier.score,
            abs(later.score) - abs(earlier.score),
            np.mean(sides * (effects[1] - effects[0])),
        )
    )
    if (drawn := _drawn(tests)) is None:
        return Contrasts(Contrast(value), Contrast(farther), Contrast(signed), _turned_round(earlier, later))
    centres, errors = drawn
    limits = np.array([[test.limit for test in own] for own in tests])
    before, after = np.moveaxis(limits * np.tanh(centres + errors), 1, 0)
    of_signs = (sides * (after - before)).mean(axis=1)
    # An effect that crosses 0 moves by more than its size does, and only the lesser move counts.
    least = min(farther, signed, key=abs) if farther * signed > 0 else 0.0
    p_value = _contrast(least, [of_signs - signed + least]).p_value
    if len(sides) == 1:
        moved = _contrast(value, [(after - before)[:, 0]])
        distance = distance_change(moved, _contrast(later.score + earlier.score, [(after + before)[:, 0]]))
        distance = _tested(distance, p_value)
    else:
        moved = distance = _tested(_contrast(value, _of_sizes(value, centres, errors, limits)), p_value)
    return Contrasts(moved, distance, _contrast(signed, [of_signs]), _turned_round(earlier, later))


def _tested(of_sizes: Contrast, p_value: float | None) -> Contrast:
    """An interval that would seem to deny the test is not given. A gate still goes by its limits."""
    interval = of_sizes.interval
    denies = interval and interval[0] <= 0 <= interval[1] and p_value is not None and p_value < ALPHA
    return replace(of_sizes, p_value=p_value, interval=None if denies else interval)


def _drawn(tests: Sequence[Sequence[Targets]]) -> tuple[Floats, Floats] | None:
    """The effects on Fisher's scale by run and test, and their errors by draw, run and test.

    The runs have the same words, and so the same draws of them.
    """
    drawn = [found for own in tests for test in own if (found := test.on_fisher_scale(_SEED))]
    if len(drawn) < sum(map(len, tests)):
        return None
    centres = np.array([centre for centre, _ in drawn]).reshape(len(tests), -1)
    errors = np.column_stack([own for _, own in drawn]).reshape(-1, *centres.shape)
    defined = np.isfinite(errors).all(axis=(1, 2))
    return (centres, errors[defined]) if defined.mean() >= _LEAST_DEFINED else None


def _of_sizes(value: float, centres: Floats, errors: Floats, limits: Floats) -> list[Floats]:
    """Draws of the change in mean size, less their bias under each plausible truth."""

    def change(effects: Floats) -> Floats:
        sizes = np.abs(limits * np.tanh(effects)).mean(axis=-1)
        return np.asarray(sizes[..., 1] - sizes[..., 0])

    def corrected(truth: Floats) -> Floats:
        draws = change(truth + errors)
        return np.asarray(value + (draws - draws.mean()) - (draws.mean() - change(truth)))

    return [corrected(truth) for truth in _plausible(centres, errors)]


def _turned_round(earlier: Scored, later: Scored) -> str:
    """A mean of sizes stays as it is when the effects change their signs."""
    names = earlier.estimate.facts.headline_tests or []
    before, after = (
        np.array([run.estimate.breakdown[name].score for name in names]) for run in (earlier, later)
    )
    leaning = all(run.estimate.interval and run.estimate.interval[0] > 0 for run in (earlier, later))
    if len(names) > 1 and leaning and np.sign(before) @ after < 0:
        return "On the whole, the tests' effects now point the other way."
    return ""


def _targets(run: Scored) -> list[Targets]:
    by_test = stats.group_by(run.observations, lambda row: row.values["test"])
    return [Targets.of(by_test[name]) for name in run.estimate.facts.headline_tests or []]


def _plausible(centres: Floats, errors: Floats) -> Iterator[Floats]:
    """True effects that could have given these, by run and test.

    Noise lifts the size of an effect near 0 and leaves a large one alone, so the bias of a change in size
    depends on the truth. Each run's effects are moved towards 0 and away from it, and the other run's follow
    as far as their errors go together. Where they do not, the other run's may lie a little farther out.
    """
    yield centres
    for run in range(2):
        own = errors[:, run]
        variance = np.maximum(np.mean(own**2, axis=0), _ROUNDING**2)
        following = np.mean(errors * own[:, None], axis=0) / variance
        reach = _PLAUSIBLE * np.sqrt(variance)
        shrunk = centres - following * np.clip(centres[run], -reach, reach)
        apart = np.sqrt(np.mean((errors - following * own[:, None]) ** 2, axis=0))
        yield shrunk + np.copysign(apart / 4, shrunk)
        yield centres + following * np.copysign(reach, centres[run])


def _contrast(value: float, draws: list[Floats]) -> Contrast:
    """The interval holds the middle 95% of each set of draws, and leaves out 0 just when p is under 0.05."""
    ends = np.quantile(draws, [0.025, 0.975], axis=1)
    low, high = min(value, float(ends.min())), max(value, float(ends.max()))
    if high - low < _ROUNDING:
        return Contrast(value, None, 1.0)
    reach = max(value - low if value > 0 else high - value, _ROUNDING)
    p_value = 2 * NormalDist().cdf(-Z * abs(value) / reach)
    return Contrast(value, (low, high), max(p_value, sys.float_info.min), (low, high))
