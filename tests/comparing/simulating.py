"""Pairs of runs with a known truth, put through the comparison's own splitting and contrasts."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from bias_engine import stats
from bias_engine.core.result import Estimate
from bias_engine.metrics import find_metric
from bias_engine.metrics.audit import contrasts as gaps
from bias_engine.metrics.embedding.effect_size import Targets
from bias_engine.suite.comparing.differences import contrasts
from bias_engine.suite.comparing.splitting import Scored, split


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
    def effect(own):
        x, y = ([row.values["s"] for row in own if row.values["side"] == side] for side in "xy")
        both = np.array(x + y)
        return (sum(x) / len(x) - sum(y) / len(y)) / both.std(ddof=1)

    def estimate(own):
        targets = Targets.of(own)
        return Estimate(targets.effect, targets.interval(0), 0)

    sides = np.repeat([0.5, -0.5], words)
    runs = [
        rows(
            {"s": s, "side": "xy"[at >= words]}
            for at, s in enumerate(own + sides * d / (1 - d**2 / 4) ** 0.5)
        )
        for own, d in zip(correlated(generator, (2 * words,), correlation), effects, strict=True)
    ]
    found = compared(quick("seat", effect), runs, estimate)
    return found, (effects[1] - effects[0], abs(effects[1]) - abs(effects[0]))


def mean_effect_sizes(generator, words, effects, tests=4, correlation=0.7):
    """SEAT's headline over several tests, through its real estimator."""

    def mean_size(own):
        table = np.array(
            [(row.values["s"], int(row.values["test"]), row.values["side"] == "x") for row in own]
        )
        parts = [table[table[:, 1] == test] for test in range(tests)]
        gaps = [part[part[:, 2] == 1, 0].mean() - part[part[:, 2] == 0, 0].mean() for part in parts]
        return float(np.mean(np.abs(gaps) / [part[:, 0].std(ddof=1) for part in parts]))

    facts = {"missing": [], "labels": dict.fromkeys("xyab", "")}
    runs = [
        rows(
            facts
            | {
                "s": s + (at % 2) * d / (1 - d**2 / 4) ** 0.5,
                "side": "yx"[at % 2],
                "test": f"{at // 2 % tests}",
            }
            for at, s in enumerate(own)
        )
        for own, d in zip(correlated(generator, (2 * words * tests,), correlation), effects, strict=True)
    ]
    real = find_metric("seat").estimate
    found = compared(quick("seat", mean_size), runs, lambda own: real(own, SimpleNamespace(seed=0)))
    return found, (effects[1] - effects[0],) * 2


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
