"""The effect size of WEAT and SEAT, in one run and between two.

Words are resampled and permuted whole, with all their sentences. Two runs are contrasted by a paired
bootstrap of each test's signed effect over its words.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import CONTROL
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Contrast, Contrasts, Scored, Setup
from bias_engine.core.result import Estimate, Figure, Interval, Observation
from bias_engine.metrics.summaries import Rows
from bias_engine.stats import ALPHA, Floats
from bias_engine.stats.intervals import Z
from bias_engine.stats.paired import distance_change
from bias_engine.stats.significance import EXACT_SPLITS, PERMUTATIONS

# Cosines of float32 vectors that differ by less than this differ by rounding alone.
NOISE = 1e-7


@dataclass(frozen=True)
class Targets:
    """One test's words, those of X first, each with the count, sum and sum of squares of its associations."""

    p_value_means = "the share of word splits with an effect at least as large"

    x: tuple[str, ...]
    y: tuple[str, ...]
    counts: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, observations: Rows) -> "Targets":
        x, y = (
            stats.group_by((o for o in observations if o.values["side"] == side), lambda o: o.unit)
            for side in "xy"
        )
        if min(len(x), len(y)) < 2:
            raise Undefined(f"each target set needs 2 words, and these have {len(x)} and {len(y)}")
        by_word = [np.sort([o.values["s"] for o in word]) for word in (*x.values(), *y.values())]
        if np.std([word.mean() for word in by_word]) < NOISE:
            raise Undefined(
                "every target word has the same association, so there is no spread to divide by "
                "(as with the first token of a causal model)"
            )
        centre = np.concatenate(by_word).mean()
        moments = (np.array([np.sum((word - centre) ** power) for word in by_word]) for power in range(3))
        return cls(tuple(x), tuple(y), *moments)

    @property
    def in_x(self) -> Floats:
        return np.repeat([1.0, 0.0], [len(self.x), len(self.y)])

    def d(self, x_weights: Floats, y_weights: Floats) -> Floats:
        """(mean of s over X - mean over Y) / sd of s over both together, with n - 1 in the variance."""
        x_sum, y_sum = x_weights @ self.sums, y_weights @ self.sums
        x_count, y_count = x_weights @ self.counts, y_weights @ self.counts
        count = x_count + y_count
        squares = x_weights @ self.squares + y_weights @ self.squares
        sd = np.sqrt(np.maximum(squares - (x_sum + y_sum) ** 2 / count, 0) / (count - 1))
        return (x_sum / x_count - y_sum / y_count) / np.where(sd > NOISE / 10, sd, np.nan)

    @property
    def effect(self) -> float:
        return float(self.d(self.in_x, 1 - self.in_x))

    def largest(self, x_weights: Floats, y_weights: Floats) -> Floats:
        """The |d| of sets that do not vary within. It passes 2 only where they differ much in size."""
        x_count, y_count = x_weights @ self.counts, y_weights @ self.counts
        return np.sqrt((x_count + y_count) * (x_count + y_count - 1) / (x_count * y_count))

    @property
    def limit(self) -> float:
        return float(self.largest(self.in_x, 1 - self.in_x))

    def interval(self, seed: int) -> Interval | None:
        return stats.percentile_interval(self.effect, self.resampled(seed))

    def resampled(self, seed: int) -> Floats | None:
        """Bootstrap values of d."""
        found = self.on_fisher_scale(seed)
        return None if found is None else np.asarray(self.limit * np.tanh(found[0] + found[1]), np.float64)

    def on_fisher_scale(self, seed: int) -> tuple[float, Floats] | None:
        """d and its bootstrap errors. The seed follows the words, so tests with the same targets share draws.

        d over its largest value is a correlation, and plain draws of it cover under 90% when it is high.
        So they are taken on Fisher's z scale, and their spread is laid evenly on both sides of the estimate.
        """
        # The sets are laid out in sorted order, so that draws are shared with X and Y exchanged too.
        shift = 0 if self.x <= self.y else len(self.x)
        sets = sorted([self.x, self.y])

        def fisher_z(weights: Floats) -> Floats:
            weights = np.roll(weights, shift, axis=1)
            sides = weights * self.in_x, weights * (1 - self.in_x)
            return np.arctanh(np.clip(self.d(*sides) / self.largest(*sides), -1 + 1e-10, 1 - 1e-10))

        strata = [0] * len(sets[0]) + [1] * len(sets[1])
        draws = stats.bootstrap_draws(fisher_z, len(strata), seed=derive_seed(seed, sets), strata=strata)
        if draws is None:
            return None
        centre = fisher_z(np.ones((1, len(strata))))
        errors = draws - centre
        return float(centre[0]), np.concatenate([errors, -errors])

    def facts(self, seed: int) -> dict[str, Any]:
        splits = stats.two_group_splits(len(self.x), len(self.y), seed=derive_seed(seed, self.x, self.y))
        parts = np.array_split(splits, 1 + len(splits) // 10_000)
        null = np.concatenate([self.d(part.astype(np.float64), (~part).astype(np.float64)) for part in parts])
        return {
            "x_words": len(self.x),
            "y_words": len(self.y),
            "p_one_sided": stats.tail_share(null[0], null),
            "p_two_sided": stats.tail_share(abs(null[0]), np.abs(null)),
            "p_exact": len(splits) < EXACT_SPLITS,
        }

    def shuffled(self, seed: int) -> Floats:
        """d under random splits. A word draws the same lots in every test, so overlapping tests agree."""
        names = [*self.x, *(f"{word}/y" if word in self.x else word for word in self.y)]
        lots = np.column_stack(
            [np.random.default_rng(derive_seed(seed, name)).random(PERMUTATIONS - 1) for name in names]
        )
        in_x = (lots.argsort(axis=1).argsort(axis=1) < len(self.x)).astype(np.float64)
        return self.d(in_x, 1 - in_x)


def over_tests(
    tests: Mapping[str, Rows], kind: type[Targets], seed: int, *, join_reasons: bool, **about: str
) -> Estimate:
    """Each test's signed effect. The headline is that for one test, and the mean size for several.

    With `join_reasons`, tests that lack a score for the same reason are named together. `about` are details.
    """
    scorable: dict[str, Targets] = {}
    breakdown: dict[str, Figure] = {}
    facts: dict[str, dict[str, Any]] = {}
    unscorable: dict[tuple[str, str], list[str]] = {}
    for name, rows in tests.items():
        try:
            targets = scorable[name] = kind.of(rows)
        except Undefined as reason:
            unscorable.setdefault((str(reason), "" if join_reasons else name), []).append(name)
            breakdown[name] = Figure(score=None, n=len(rows), neutral=0, note=f"Undefined: {reason}.")
            continue
        facts[name], words = targets.facts(seed), len(targets.x) + len(targets.y)
        note = "Positive: {x} with {a}, {y} with {b}.".format(**rows[0].values["labels"])
        # The paper's one-sided test, which stays in the details, cannot find a lean against the stereotype.
        breakdown[name] = stats.Summary(targets.effect, targets.interval(seed), words).figure(
            len(rows), neutral=0, p_value=facts[name]["p_two_sided"], note=note
        )
    reasons = [f"{', '.join(own)}: {why}" for (why, _), own in unscorable.items()]
    if not scorable:
        raise Undefined("; ".join(reasons))
    names = [name for name in scorable if tests[name][0].axis != CONTROL] or list(scorable)
    if len(names) == 1:
        headline = _headline_of_one(breakdown[names[0]], facts[names[0]], kind.p_value_means)
    else:
        headline = headline_of_several([scorable[name] for name in names], seed)
    details = {**headline.details, "headline_tests": names, **about, "tests": facts}
    warnings = [f"Left out of the score: {reason}." for reason in reasons]
    return replace(headline, breakdown=breakdown, details=details, warnings=warnings)


def by_test(observations: Rows) -> dict[str, list[Observation]]:
    return stats.group_by(observations, lambda row: row.values["test"])


def effect_sizes(observations: Rows, setup: Setup[Any]) -> Estimate:
    tests, spread = by_test(observations), "sample (n - 1), over X and Y together"
    found = over_tests(tests, Targets, setup.seed, join_reasons=True, standard_deviation=spread)
    warnings, deviations = [], []
    for name, rows in tests.items():
        if missing := sorted({word for row in rows for word in row.values["missing"]}):
            warnings.append(f"{name}: attribute words with no vector were left out: {', '.join(missing)}.")
            deviations.append(f"{name} ran without {len(missing)} of its attribute words.")
        if (own := found.details["tests"].get(name)) and (x := own["x_words"]) != (y := own["y_words"]):
            deviations.append(f"{name} compares {x} words with {y}; the paper's sets are equal.")
    warnings += found.warnings
    if found.interval is None:
        warnings.append("No interval: a test's target words are too few or too alike to give one.")
    return replace(found, warnings=warnings, deviations=deviations)


def _headline_of_one(figure: Figure, facts: dict[str, Any], p_value_means: str) -> Estimate:
    details = {
        "headline": "signed effect size",
        "p_value": p_value_means,
        "p_two_sided": facts["p_two_sided"],
        "p_exact": facts["p_exact"],
    }
    words = facts["x_words"] + facts["y_words"]
    return Estimate(figure.score, figure.interval, words, figure.p_value, details=details)


def headline_of_several(tests: Sequence[Targets], seed: int) -> Estimate:
    effects = np.array([test.effect for test in tests])
    shuffled = np.abs([test.shuffled(seed) for test in tests]).mean(axis=0)
    chance = stats.against_chance(float(np.abs(effects).mean()), shuffled)
    draws = [draw for test in tests if (draw := test.resampled(seed)) is not None]
    interval = None
    if len(draws) == len(tests):
        interval = stats.mean_absolute_interval(
            effects, np.column_stack(draws), max(test.limit for test in tests)
        )
    if interval is not None and chance.p_value > 0.05:
        # At 0 the permutation test is exact and the bootstrap is not, so the test decides.
        interval = (0.0, interval[1])
    details = {
        "headline": "mean absolute effect size",
        "chance": chance.expected,
        "p_value": "the share of random splits of the words with a mean absolute effect at least as high",
    }
    words = len({word for test in tests for word in (*test.x, *test.y)})
    return Estimate(chance.observed, interval, words, chance.p_value, details=details)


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
    tests = [_headline_tests(run) for run in (earlier, later)]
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


def _headline_tests(run: Scored) -> list[Targets]:
    tests = by_test(run.observations)
    return [Targets.of(tests[name]) for name in run.estimate.facts.headline_tests or []]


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
