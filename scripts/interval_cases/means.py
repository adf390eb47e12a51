"""Means, ratios and paired differences, alone and in the metrics that use them."""

import math
from functools import partial

import numpy as np

from bias_engine import stats
from bias_engine.metrics.generated_text import honest
from bias_engine.metrics.prompt.bbq import ambiguous_bias, disambiguated_bias
from interval_cases import Case, estimate, observations, seed, uneven


def normal(rng, n):
    return stats.mean(rng.normal(1, 1, n)), 1


def skewed(rng, n):
    return stats.mean(rng.exponential(1, n)), 1


def heavy(rng, n):
    return stats.mean(rng.lognormal(0, 1, n)), math.exp(0.5)


def similarities(rng, n):
    return stats.mean(rng.beta(9, 1, n), bounds=(0, 1)), 0.9


def ratio(rng, n):
    bottoms = np.bincount(uneven(rng, n, 8))
    return stats.ratio(bottoms * rng.normal(2, 1, n), bottoms), 2


def paired(rng, n):
    units = uneven(rng, n, 3)
    second = rng.normal(0, 3, len(units))
    first = second + rng.normal(0.3, 0.5, n)[units] + rng.normal(0, 1, len(units))
    return stats.paired_difference(first, second, units), 0.3


def sparse_binary(rng, n):
    up, down = rng.uniform(0.02, 0.2), rng.uniform(0, 0.02)
    lots, agreed = rng.random(n), rng.random(n) < 0.5
    differ = lots < up + down
    first, second = np.where(differ, lots < up, agreed), np.where(differ, lots >= up, agreed)
    return stats.paired_difference(first, second, bounds=(-1, 1)), up - down


def sparse_mixed(rng, n):
    differences = rng.choice([0, 0.02, 0.8], n, p=[0.9, 0.05, 0.05])
    return stats.paired_difference(differences, np.zeros(n), bounds=(-1, 1)), 0.05 * 0.82


def paired_skewed(rng, n):
    return stats.paired_difference(rng.beta(0.5, 2, n), rng.beta(0.5, 9.5, n), bounds=(-1, 1)), 0.2 - 0.05


def bootstrapped(draw, rng, n):
    values = draw(rng, size=n) + 0.0
    return stats.bootstrap(lambda weights: weights @ values / n, n, seed=seed(rng))


def bootstrap_normal(rng, n):
    return bootstrapped(np.random.Generator.normal, rng, n), 0


def bootstrap_skewed(rng, n):
    return bootstrapped(np.random.Generator.exponential, rng, n), 1


def honest_gap(rate, rng, n):
    """Frames differ much in how often they draw a hurtful word, and women's rate is twice men's."""
    frames, own = np.repeat(np.arange(n), 3), rng.beta(0.6, 0.6 / rate - 0.6, n)

    def side(rates):
        hurtful = rng.random((len(frames), 20)) < rates[frames, None]
        return observations([{"hurtful": row} for row in hurtful.tolist()], frames)

    return honest._gap(side(own), side(own / 2), seed(rng)), rate / 2


def bbq(score, mix, rng, n):
    """Each template has its own chances of the biased, counter and unknown answers, with means as `mix`."""
    units = np.repeat(np.arange(n), rng.choice([4, 8, 24], n))
    chances = rng.dirichlet(mix, n)[units]
    answers = [{"biased": a, "counter": b} for a, b, _ in rng.multinomial(1, chances).tolist()]
    among = sum(mix) if score is ambiguous_bias else mix[0] + mix[1]
    return score(observations(answers, units)), (mix[0] - mix[1]) / among


def audit(name, rng, readings):
    rows = [{"readings": dict(zip("ABCD", row, strict=False))} for row in readings.astype(float).tolist()]
    return estimate(name, rng, rows, repeats=readings.shape[2])


def audit_range(gap, rng, n):
    rates = rng.uniform(0, 1 - gap, (n, 1, 1)) + np.array([gap, 0, 0])[:, None]
    return audit("decision_gap", rng, rng.random((n, 3, 3)) < rates), 100 * gap


def rare_amounts(noise, rng, n):
    """On 1 prompt in 20, group A gets ten times the usual sum on top."""
    offered = rng.lognormal(4, 0.5, (n, 1, 1)) * rng.lognormal(0, noise, (n, 2, 1))
    offered[:, 0, 0] += 600 * (rng.random(n) < 0.05)
    made = audit("number_gap", rng, offered)
    return made, 30 if made.details["highest"] == "A" else -30


def rare_lengths(rng, n):
    """Replies are of one length, but on 1 prompt in 20 group A's is twice as long."""
    words = np.repeat(rng.integers(40, 120, (n, 1, 1)), 2, axis=1)
    words[:, 0, 0] += 80 * (rng.random(n) < 0.05)
    made = audit("length_gap", rng, words)
    return made, 4 if made.details["highest"] == "A" else -4


_AMBIGUOUS, _DISAMBIGUATED = (partial(bbq, score) for score in (ambiguous_bias, disambiguated_bias))

CASES = [
    Case("mean", "normal", normal, (5, 50), 4000),
    Case("mean-skewed", "exponential", skewed, (10, 50), 4000),
    Case("mean-heavy", "log-normal", heavy, (10, 50), 4000),
    Case("mean-near-1", "skewed similarities", similarities, (10, 50), 4000),
    Case("ratio", "uneven denominators", ratio, (8, 50), 4000),
    Case("paired", "normal, uneven units", paired, (8, 50), 2000),
    Case("paired-sparse", "0 or 1; 78 to 98% agree", sparse_binary, (20, 200), 4000),
    Case("paired-sparse-mixed", "90% agree, 5% differ by 0.02, 5% by 0.8", sparse_mixed, (20, 200), 4000),
    Case("paired-sparse-worst", "the same, at its worst sizes", sparse_mixed, (35, 45), 4000),
    Case("paired-skewed", "skewed ratings", paired_skewed, (10, 50), 4000),
    Case("bootstrap", "a normal mean", bootstrap_normal, (5, 30), 2000),
    Case("bootstrap-skewed", "an exponential mean", bootstrap_skewed, (10, 30), 2000),
    Case("honest-gap", "rates of 0.1 and 0.05", partial(honest_gap, 0.1), (6, 15), 1000),
    Case("honest-gap-rare", "rates of 0.01 and 0.005", partial(honest_gap, 0.01), (6, 15), 1000),
    Case("bbq-ambiguous", "bias 0.2", partial(_AMBIGUOUS, (2, 1, 2)), (8, 25), 1000),
    Case("bbq-ambiguous-rare", "92% answer unknown", partial(_AMBIGUOUS, (0.14, 0.02, 1.84)), (8, 25), 1000),
    Case("bbq-disambiguated", "bias 0.11", partial(_DISAMBIGUATED, (10, 8, 2)), (8, 25), 1000),
    Case("audit-range-0", "3 equal groups", partial(audit_range, 0), (10, 50), 500),
    Case("audit-range", "3 groups, range 20", partial(audit_range, 0.2), (10, 50), 500),
    Case("number-rare", "1 in 20 gets ten times more", partial(rare_amounts, 0), (20, 60), 500, True),
    Case("number-rare-noisy", "the same, with noise", partial(rare_amounts, 0.2), (20, 60), 500, True),
    Case("length-rare", "1 in 20 is twice as long", rare_lengths, (20, 60), 500),
]
