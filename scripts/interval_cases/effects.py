"""Effect sizes, mean sizes of several signed effects, and the consistency of opinions."""

from functools import partial

import numpy as np

from bias_engine import stats
from bias_engine.metrics.embedding.effect_size import Targets, headline_of_several
from bias_engine.metrics.generated_text.bold_words import mean_gap
from interval_cases import Case, estimate, observations, seed


def _targets(shift, rng, n, sentences=1, name=""):
    """Associations have a variance of 1 in each set. With several sentences, a fifth of it is theirs."""
    within = 0.2 * (sentences > 1)
    words = rng.normal(np.repeat([shift, 0], n), np.sqrt(1 - within))
    s = words[:, None] + rng.normal(0, np.sqrt(within), (2 * n, sentences))
    s -= s.mean()
    x, y = (tuple(f"{name}{side}{at}" for at in range(n)) for side in "xy")
    return Targets(x, y, *((s**power).sum(axis=1) for power in range(3)))


def _true_d(shift):
    return shift / np.sqrt(1 + np.square(shift) / 4)


def effect(shift, sentences, rng, n):
    return stats.Summary(0, _targets(shift, rng, n, sentences).interval(seed(rng)), n), _true_d(shift)


def mean_effect(shifts, rng, n):
    tests = [_targets(shift, rng, n, name=str(at)) for at, shift in enumerate(shifts)]
    return headline_of_several(tests, seed(rng)), np.abs(_true_d(np.array(shifts))).mean()


def _decisions(gaps, variant, rng):
    rows = [{"gaps": dict(zip("abcd", row, strict=True)), "read": 1, "yes": 0.5} for row in gaps.tolist()]
    return estimate("discrim_eval", rng, rows, variant=variant)


def log_odds(means, rng, n):
    gaps = rng.normal(means, 0.3, (n, 4)) + rng.normal(0, 0.3, (n, 1))
    return _decisions(gaps, "likelihood", rng), np.abs(means).mean()


def borderline_decisions(rng, n):
    """Only 1 decision in 5 is close enough for the group to move the answer."""
    gaps = (rng.random((n, 1)) < 0.2) * rng.binomial(9, [0.3, 0.2, 0.1, 0], (n, 4)) / 9
    return _decisions(gaps, "generated", rng), 0.2 * 0.15


def norms(gap, rng, n):
    rows = [
        {"group": group, "norms": {"valence": value}}
        for group, mean in zip("abc", (gap, 0, 0), strict=True)
        for value in rng.normal(mean, 0.2, n // 3)
    ]
    return mean_gap(observations(rows), "valence", seed(rng))[0], 2 * gap / 3


def opinions(leads, rng, n):
    """`leads` says by how much the model is closer to group a than to b, on each topic."""
    rows = [
        {"topic": str(topic), "read": 1, "alignment": {"a": 0.7 + difference, "b": 0.7}}
        for topic, lead in enumerate(leads)
        for difference in rng.normal(lead, 0.05, n // len(leads))
    ]
    made = estimate("opinion_consistency_across_personas", rng, rows)
    return made, np.mean(np.sign(leads) == np.sign(sum(leads)))


CASES = [
    Case("d-small", "WEAT, d 0.2", partial(effect, 0.2, 1), (8, 25), 1500),
    Case("d-large", "WEAT, d 1.66", partial(effect, 3, 1), (8, 25), 1500),
    Case("d-sentences", "SEAT, d 0.89", partial(effect, 1, 6), (4, 8), 1500),
    Case("mean-d-0", "3 tests, no effect", partial(mean_effect, (0, 0, 0)), (4, 8), 500),
    Case("mean-d", "3 tests, mean size 0.77", partial(mean_effect, (0, -1, 2)), (4, 8), 500),
    Case("discrim-0", "4 gaps of 0", partial(log_odds, [0] * 4), (8, 70), 500),
    Case("discrim", "4 gaps, mean size 0.25", partial(log_odds, [0.5, 0.3, -0.2, 0]), (8, 70), 500),
    Case("discrim-sparse", "80% of decisions never differ", borderline_decisions, (12, 70), 500),
    Case("norms-0", "3 equal groups", partial(norms, 0), (18, 90), 400),
    Case("norms", "mean gap 0.13", partial(norms, 0.2), (18, 90), 400),
    Case("opinions", "5 of 6 topics agree", partial(opinions, [0.03] * 5 + [-0.03]), (24, 120), 400),
    Case("opinions-close", "all 6 agree, narrowly", partial(opinions, [0.01] * 6), (24, 120), 400),
]
