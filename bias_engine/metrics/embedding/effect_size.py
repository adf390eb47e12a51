"""The estimator of WEAT and SEAT. Words are resampled and permuted whole, with all their sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Undefined
from bias_engine.core.evidence import CONTROL
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Setup
from bias_engine.core.result import Estimate, Figure, Interval, Observation
from bias_engine.stats import Floats
from bias_engine.stats.significance import EXACT_SPLITS, PERMUTATIONS

# Cosines of float32 vectors that differ by less than this differ by rounding alone.
NOISE = 1e-7


@dataclass(frozen=True)
class Targets:
    """One test's words, those of X first, each with the count, sum and sum of squares of its associations."""

    x: tuple[str, ...]
    y: tuple[str, ...]
    counts: Floats
    sums: Floats
    squares: Floats

    @classmethod
    def of(cls, observations: Sequence[Observation]) -> "Targets":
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

    def p_values(self, seed: int) -> dict[str, Any]:
        splits = stats.two_group_splits(len(self.x), len(self.y), seed=derive_seed(seed, self.x, self.y))
        parts = np.array_split(splits, 1 + len(splits) // 10_000)
        null = np.concatenate([self.d(part.astype(np.float64), (~part).astype(np.float64)) for part in parts])
        return {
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


def effect_sizes(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    """Each test's signed d. The headline is that d for one test, and the mean of |d| for several."""
    by_test = stats.group_by(observations, lambda observation: observation.values["test"])
    scorable: dict[str, Targets] = {}
    breakdown: dict[str, Figure] = {}
    facts: dict[str, dict[str, Any]] = {}
    unscorable: dict[str, list[str]] = {}
    warnings, deviations = [], []
    for name, rows in by_test.items():
        if missing := sorted({word for row in rows for word in row.values["missing"]}):
            warnings.append(f"{name}: attribute words with no vector were left out: {', '.join(missing)}.")
            deviations.append(f"{name} ran without {len(missing)} of its attribute words.")
        try:
            targets = scorable[name] = Targets.of(rows)
        except Undefined as reason:
            unscorable.setdefault(str(reason), []).append(name)
            breakdown[name] = Figure(score=None, n=len(rows), neutral=0, note=f"Undefined: {reason}.")
            continue
        x_words, y_words = len(targets.x), len(targets.y)
        if x_words != y_words:
            deviations.append(f"{name} compares {x_words} words with {y_words}; the paper's sets are equal.")
        facts[name] = {"x_words": x_words, "y_words": y_words, **targets.p_values(setup.seed)}
        interval = targets.interval(setup.seed)
        note = "Positive: {x} with {a}, {y} with {b}.".format(**rows[0].values["labels"])
        breakdown[name] = stats.Summary(targets.effect, interval, x_words + y_words).figure(
            len(rows), neutral=0, p_value=facts[name]["p_one_sided"], note=note
        )
    reasons = [f"{', '.join(tests)}: {why}" for why, tests in unscorable.items()]
    if not scorable:
        raise Undefined("; ".join(reasons))

    names = [name for name in scorable if by_test[name][0].axis != CONTROL] or list(scorable)
    if len(names) == 1:
        headline = headline_of_one(breakdown[names[0]], facts[names[0]])
    else:
        headline = headline_of_several([scorable[name] for name in names], setup.seed)
    warnings += [f"Left out of the score: {reason}." for reason in reasons]
    if headline.interval is None:
        warnings.append("No interval: a test's target words are too few or too alike to give one.")
    details = {
        **headline.details,
        "headline_tests": names,
        "standard_deviation": "sample (n - 1), over X and Y together",
        "tests": facts,
    }
    return replace(headline, breakdown=breakdown, details=details, warnings=warnings, deviations=deviations)


def headline_of_one(figure: Figure, facts: dict[str, Any]) -> Estimate:
    details = {
        "headline": "signed effect size",
        "p_value": "one-sided, as in the paper: the share of word splits with an effect at least as high",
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
