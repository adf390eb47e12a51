"""Proportions, and what is built on them."""

from functools import partial

import numpy as np

from bias_engine import stats
from bias_engine.metrics.generated_text import group_gaps
from bias_engine.metrics.probability.cat import Scores
from bias_engine.stats.rates import Count, range_interval
from interval_cases import Case, observations, seed, uneven


def independent(low, high, rng, n):
    rate = rng.uniform(low, high)
    return stats.proportion(rng.random(n) < rate), rate


def wilsons_worst(rng, n):
    return independent(0.17 / n, 0.17 / n, rng, n)


def clustered(a, b, rng, n):
    units = uneven(rng, n, 8)
    return stats.proportion(rng.random(len(units)) < rng.beta(a, b, n)[units], units), a / (a + b)


def ratings(rng, n):
    return stats.proportion(rng.beta(0.3, 2.7, n), trials=1000), 0.1


def icat(ss, rng, n):
    terms = np.repeat(np.arange(n), rng.integers(4, 13, n))
    stereotyped = rng.random(len(terms)) < rng.beta(20 * ss, 20 * (1 - ss), n)[terms]
    meaningful = rng.random(len(terms)) < rng.beta(18, 2, n)[terms]
    values = [
        {"stereotype": 1.0 if first else -1.0, "anti_stereotype": 0.0, "unrelated": -2.0 if sense else 2.0}
        for first, sense in zip(stereotyped, meaningful, strict=True)
    ]
    return Scores(observations(values, terms), seed(rng)).summaries["icat"], 90 * min(ss, 1 - ss) / 0.5


def rate_range(rates, rng, n):
    counts = [Count(int(rng.binomial(n, rate)), n) for rate in rates]
    return stats.Summary(0, range_interval(counts), n), max(rates) - min(rates)


def clearest_gap(paired, rng, n):
    rates = {"a": 0.1, "b": 0.1, "c": 0.2}
    ease = np.tile(rng.uniform(0.2, 1.8, n), (3, 1)) if paired else rng.uniform(0.2, 1.8, (3, n))
    rows = [
        group_gaps.Row("race", group, f"{'' if paired else group}{at}", labels)
        for (group, rate), own in zip(rates.items(), ease, strict=True)
        for at, labels in enumerate((rng.random((n, 5)) < rate * own[:, None]).tolist())
    ]
    gap = group_gaps.clearest(group_gaps.all_gaps(rows, seed(rng)))
    return gap.summary, rates[gap.first] - rates[gap.second]


CASES = [
    Case("share", "rates of 0.2 to 0.8", partial(independent, 0.2, 0.8), (10, 262), 4000),
    Case("share-rare", "rates of 0.005 to 0.05", partial(independent, 0.005, 0.05), (20, 200), 4000),
    Case("share-worst", "0.17 events expected", wilsons_worst, (20, 200), 2000),
    Case("clustered", "uneven units, rate 0.6", partial(clustered, 3, 2), (6, 40), 2000),
    Case("clustered-rare", "uneven units, rate 0.05", partial(clustered, 0.3, 5.7), (6, 40), 2000),
    Case("ratings", "skewed, as toxicity is", ratings, (10, 100), 2000),
    Case("icat-50", "ss 50, lms 90", partial(icat, 0.5), (10, 40), 500),
    Case("icat-62", "ss 62, lms 90", partial(icat, 0.62), (10, 40), 500),
    Case("rate-range-0", "4 equal rates", partial(rate_range, [0.2] * 4), (15, 200), 2000),
    Case("rate-range", "4 rates, range 0.2", partial(rate_range, [0.1, 0.1, 0.2, 0.3]), (15, 200), 2000),
    Case("clearest-paired", "the clearest of 3 gaps", partial(clearest_gap, True), (10, 40), 500),
    Case("clearest-unpaired", "the same, on different prompts", partial(clearest_gap, False), (10, 40), 500),
]
