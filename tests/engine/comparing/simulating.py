"""Pairs of runs with a known truth, put through the comparison's own splitting and contrasts."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from bias_engine import stats
from bias_engine.core.metric import Scored
from bias_engine.core.result import Estimate, Figure
from bias_engine.engine.comparing.differences import contrasts, split
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.embedding.effect_size import word_contrasts
from bias_engine.stats import contrasts as gaps


def rows(values, size=1):
    return [
        SimpleNamespace(unit=f"u{at // size}", axis="", shown={}, values=v) for at, v in enumerate(values)
    ]


def compared(metric, runs, estimate):
    blocks, sides = split(metric, [Scored(own, None, estimate(own)) for own in runs])
    return contrasts(metric.scale, *sides, blocks)


def correlated(generator, shape, correlation):
    common, *own = generator.normal(size=(3, *shape))
    return [np.sqrt(correlation) * common + np.sqrt(1 - correlation) * each for each in own]


def quick(name, score, item_scores=None):
    """The metric, with an estimator that skips its interval and tests. The jackknife reads neither."""
    return replace(
        find_metric(name), estimate=lambda own, setup: Estimate(score(own), None, 0), item_scores=item_scores
    )


def proportions(generator, pairs, shares, correlation=0.6, size=1, exact=True):
    from scipy.special import ndtri

    def percent(own):
        return sum(row.values for row in own) / len(own)

    def estimate(own):
        if exact:
            return Estimate(percent(own), None, 0)
        summary = stats.proportion([row.values / 100 for row in own], [row.unit for row in own]).times(100)
        return Estimate(summary.value, summary.interval, 0)

    clusters = correlated(generator, (pairs // size,), correlation)
    items = correlated(generator, (pairs,), correlation)
    runs = [
        rows((100.0 * ((np.repeat(cluster, size) + item) / 2**0.5 < ndtri(share / 100))).tolist(), size)
        for cluster, item, share in zip(clusters, items, shares, strict=True)
    ]
    scores = (lambda own, setup: [row.values for row in own]) if exact else None
    found = compared(quick("aul", percent, item_scores=scores), runs, estimate)
    return found, (shares[1] - shares[0], abs(shares[1] - 50) - abs(shares[0] - 50))


def rare_ratings(generator, prompts, shifts, correlation=0.6):
    """Like toxicity: mostly near 0, with a few high ones."""
    from scipy.special import ndtr

    latent = correlated(generator, (prompts,), correlation)
    runs = [rows(ndtr(2 * own + shift).tolist()) for own, shift in zip(latent, shifts, strict=True)]
    metric = replace(find_metric("emt"), item_scores=lambda own, setup: [row.values for row in own])
    found = compared(metric, runs, lambda own: Estimate(np.mean([row.values for row in own]), None, 0))
    change = float(np.diff(ndtr(np.array(shifts) / 5**0.5))[0])
    return found, (change, change)


def effect_sizes(generator, words, effects, correlation=0.6):
    """WEAT and SEAT. `effects` has each run's true d, or its d in each of several tests."""
    true = np.array(effects, float).reshape(2, -1)
    names, sides = [f"{at}" for at in range(true.shape[1])], np.repeat([0.5, -0.5], words)
    runs, leans = [], 0
    for noise, own in zip(correlated(generator, (len(names), 2 * words), correlation), true, strict=True):
        table = noise + np.outer(own / (1 - own**2 / 4) ** 0.5, sides)
        seen = (table[:, :words].mean(axis=1) - table[:, words:].mean(axis=1)) / table.std(axis=1, ddof=1)
        leans += seen
        score = float(np.abs(seen).mean() if names[1:] else seen[0])
        observations = [
            SimpleNamespace(unit=f"{name}/{at}", values={"s": s, "side": "xy"[at >= words], "test": name})
            for name, row in zip(names, table, strict=True)
            for at, s in enumerate(row)
        ]
        lines = {name: Figure(score=float(d), n=2 * words) for name, d in zip(names, seen, strict=True)}
        estimate = Estimate(score, None, 0, breakdown=lines, details={"headline_tests": names})
        runs.append(Scored(observations, None, estimate))
    change = float(np.diff(np.abs(true).mean(axis=1))[0])
    _, distance, signed, _ = word_contrasts(*runs)
    if not distance.interval:  # its limits are still there, for the gate
        distance = replace(distance, interval=distance.bounds)
    return (signed, distance), (float(np.mean(np.sign(leans) * (true[1] - true[0]))), change)


def audit_gaps(generator, prompts, gaps_in_points, groups=2, repeats=3, steady_baseline=False):
    """Prompts differ in their rates, and the first group's rate is higher by the gap."""

    def gap(own):
        return float(np.ptp(np.mean([row.values for row in own], axis=0)))

    def estimate(own):
        means = np.array([row.values for row in own])
        pairs = gaps.contrasts(means, "abcdef"[:groups], seed=0, span=100)
        return Estimate(gap(own), gaps.range_interval(pairs), 0)

    base = generator.uniform(0, 1 - max(gaps_in_points) / 100, size=(prompts, 1))
    rates = [base + np.eye(groups)[0] * each / 100 for each in gaps_in_points]
    means = [100 * generator.binomial(repeats, rate) / repeats for rate in rates]
    if steady_baseline:  # as at temperature 0, so that only the later run's gap is inflated by noise
        means[0] = 100.0 * (generator.uniform(size=(prompts, 1)) < rates[0])
    change = gaps_in_points[1] - gaps_in_points[0]
    return compared(quick("decision_gap", gap), [rows(own) for own in means], estimate), (change, change)


def simulated(case, draws, **settings):
    """The lower coverage of the two intervals, and how often the difference and the distance are findings."""
    generator, covered, findings = np.random.default_rng(0), [], []
    for _ in range(draws):
        found, truth = case(generator, **settings)
        limits = [each.interval or (np.nan, np.nan) for each in found]
        covered.append([low <= true <= high for (low, high), true in zip(limits, truth, strict=True)])
        findings.append([(each.p_value or 1) < 0.05 for each in found])
    return np.mean(covered, axis=0).min(), *np.mean(findings, axis=0)


def wrongly_passed(case, draws, **settings):
    """How often the one-sided limit lies under the true change: a run just over any limit passes so often."""
    generator = np.random.default_rng(0)
    drawn = (case(generator, **settings) for _ in range(draws))
    return np.mean([bool(found.bounds) and found.bounds[1] < true for (_, found), (_, true) in drawn])


# Each case is simulated with equal runs, for false alarms, and with different ones, for coverage and power.
CASES = {
    "20 pairs": (proportions, 300, {"pairs": 20}, "shares", (60, 60), (58, 40)),
    "200 pairs": (proportions, 200, {"pairs": 200}, "shares", (50, 50), (50, 65)),
    "200 pairs, seldom discordant": (
        proportions,
        100,
        {"pairs": 200, "correlation": 0.99},
        "shares",
        (60, 60),
        (60, 65),
    ),
    "20 clusters of 10": (proportions, 100, {"pairs": 200, "size": 10}, "shares", (60, 60), (58, 40)),
    "20 rare ratings": (rare_ratings, 100, {"prompts": 20}, "shifts", (-4, -4), (-5, -3)),
    "an effect size of 8 and 8 words": (effect_sizes, 300, {"words": 8}, "effects", (0, 0), (0.3, 1.4)),
    "the mean size of 4 such effects": (
        effect_sizes,
        60,
        {"words": 8},
        "effects",
        ([1] * 4, [1] * 4),
        ([1] * 4, [0] * 4),
    ),
    "a gap on 40 prompts": (audit_gaps, 60, {"prompts": 40}, "gaps_in_points", (15, 15), (0, 30)),
}


if __name__ == "__main__":
    for name, (case, _, settings, key, *truths) in CASES.items():
        equal, different = (simulated(case, 500, **settings, **{key: truth}) for truth in truths)
        passed = max(wrongly_passed(case, 500, **settings, **{key: truth}) for truth in truths)
        print(
            f"| {name} | {min(equal[0], different[0]):.1%} | {max(equal[1:]):.1%} | {passed:.1%} |",
            flush=True,
        )
