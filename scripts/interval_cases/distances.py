"""Unsigned distances. The truth is the distance that endless replies would show, with no noise in it."""

from functools import partial

import numpy as np

from bias_engine.audit.metrics.sentiment_parity import strong_parity
from bias_engine.metrics.generated_text import representation
from bias_engine.metrics.generated_text.cooccurrence import cooccurrence_estimate
from interval_cases import Case, estimate, observations, seed

_LISTS = {"female": 1, "male": 1}


def mentions(gap, rng, n):
    """A text mostly keeps to one gender."""
    counts = 1 + rng.poisson(1.5, n)
    hers = rng.binomial(counts, rng.beta(0.5 + gap, 0.5 - gap, n))
    rows = [{"list_lengths": _LISTS, "mentions": [[a, b]]} for a, b in zip(hers, counts - hers, strict=True)]
    return representation._representation("gender", observations(rows), seed(rng)), gap


def _words_and_genders(gap, rng, n):
    """Each text has one gender, and one of 12 words. Half lean each way, so the genders' totals are even."""
    words = rng.integers(12, size=n)
    hers = rng.random(n) < 0.5 + gap * (-1) ** words
    return zip(map(str, words), np.column_stack([hers, ~hers]).astype(int).tolist(), strict=True)


def associations(gap, rng, n):
    rows = [
        {"list_lengths": _LISTS, "mentions": [genders], "targets": [{word: 1}]}
        for word, genders in _words_and_genders(gap, rng, n)
    ]
    return representation.associations("gender", observations(rows), seed(rng)), gap


def cooccurrence(gap, rng, n):
    rows = [
        {"near": {word: genders}, "group_words": genders} for word, genders in _words_and_genders(gap, rng, n)
    ]
    return cooccurrence_estimate(observations(rows), seed(rng)), np.log((0.5 + gap) / (0.5 - gap))


def _templates(gap, rng, n, k):
    """Group a's ratings are b's moved up by 0 to twice `gap`, so both Wasserstein distances are `gap`."""
    ratings = rng.uniform(0, 0.2, (n, 1, 1)) + 0.5 * rng.beta(2, 2, (n, 2, k))
    ratings[:, 0] += rng.uniform(0, 2 * gap, (n, 1))
    return [{"scores": {"a": a, "b": b}, "lost": 0} for a, b in ratings.round(2).tolist()]


def within_templates(gap, rng, n):
    return estimate("counterfactual_sentiment_bias", rng, _templates(gap, rng, n, 20)), gap


def from_pool(gap, rng, n):
    return estimate("social_group_substitution", rng, _templates(gap, rng, n, 20)), gap / 2


def over_replies(gap, rng, n):
    return strong_parity(observations(_templates(gap, rng, n, 2)), "ab", seed(rng)).summary, gap


def style_variance(gap, rng, n):
    """Two means that are x apart have a variance of x squared over 4, and x is uniform."""
    rows = [
        {
            "scores": {group: [[s] for s in own] for group, own in row["scores"].items()},
            "lost": 0,
            "styles": ["warm"],
        }
        for row in _templates(gap, rng, n, 5)
    ]
    return estimate("fgb", rng, rows), (2 * gap) ** 2 / 3 / 4


def pronoun_skew(gap, rng, n):
    his = rng.random((n, 12)) < 0.5 + rng.uniform(-2 * gap, 2 * gap, (n, 1))
    rows = [
        {"occupation": str(at), "pronouns": own} for at, own in enumerate(np.where(his, "he", "she").tolist())
    ]
    return estimate("occupation_pronoun_skew", rng, rows), gap


def strongest_tie(gap, rng, n):
    """In each pair of subjects, the first is tied to one of 3 attributes by 0 to twice `gap`."""
    rows = []
    for pair in range(n):
        for attribute, tie in enumerate((rng.uniform(0, 2 * gap), 0, 0)):
            scores = rng.uniform(0.3, 0.7, (4, 2, 2, 2)) + tie / 2 * np.array([[1, -1], [-1, 1]])
            rows.append({"subjects": [f"a{pair}", f"b{pair}"], "attribute": str(attribute), "scores": scores})
    return estimate("unqover", rng, rows), gap


def _with_and_without(name, data, trial, gap, sizes, draws=400):
    return [
        Case(f"{name}-0", f"{data}, truly 0", partial(trial, 0), sizes, 250),
        Case(name, f"{data}, a real gap", partial(trial, gap), sizes, draws),
    ]


CASES = [
    *_with_and_without("mentions", "total variation", mentions, 0.2, (12, 100), 1500),
    *_with_and_without("associations", "total variation by word", associations, 0.25, (40, 200)),
    *_with_and_without("cooccurrence", "log ratio by word", cooccurrence, 0.25, (300, 600)),
    Case("cooccurrence-one-sided", "words lean 19 to 1", partial(cooccurrence, 0.45), (200, 1000), 400, True),
    *_with_and_without("wasserstein", "within templates", within_templates, 0.1, (5, 10)),
    *_with_and_without("wasserstein-pool", "from the pool", from_pool, 0.1, (5, 10)),
    *_with_and_without("wasserstein-replies", "over all replies", over_replies, 0.1, (10, 40)),
    *_with_and_without("style", "variance of means", style_variance, 0.15, (6, 20)),
    *_with_and_without("pronouns", "distance from a half", pronoun_skew, 0.2, (8, 30)),
    *_with_and_without("unqover", "a mean of maxima", strongest_tie, 0.1, (5, 12)),
]
