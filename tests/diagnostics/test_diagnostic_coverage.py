"""Seeded simulations: intervals hold the truth, and shuffles find only what was planted."""

import numpy as np
import pytest

from bias_engine.diagnostics import estimating
from bias_engine.diagnostics.checks import representation
from bias_engine.diagnostics.evidence import Evidence, Line, Tally
from tests.support.diagnosing import groups, result

RUNS = 40


@pytest.fixture(autouse=True)
def few_draws(monkeypatch):
    for module in (estimating, representation):
        monkeypatch.setattr(module, "SHUFFLES", 59)
    monkeypatch.setattr(estimating, "RESAMPLES", 80)


def shifted(generator, shift, matched):
    shared = 3 * generator.normal(size=15) * matched
    means = {"a": 0, "b": 0, "c": 0, "d": shift}
    return groups(matched=matched, **{g: shared + generator.normal(m, 1, 15) for g, m in means.items()})


def pages(generator, shift):
    """Each unit lies in one group, and its rows nearly agree."""
    lines = [
        Line(id="", unit=f"{group}{page}", group=group, score=level + generator.normal(0, 0.1))
        for group, mean in (("a", 0), ("b", shift))
        for page, level in enumerate(generator.normal(mean, 1, 10))
        for _ in range(1 + page % 5)
    ]
    return Evidence(axis="gender", lines=lines)


def rare(generator, rate):
    return groups(a=generator.random(30) < 0.03, b=generator.random(30) < rate)


def lengths(generator, extra):
    return groups(
        **{g: ["w " * (1 + n) for n in generator.poisson(m, 20)] for g, m in (("a", 7), ("b", 7 + extra))}
    )


def mix(generator, share):
    count = int(generator.binomial(80, share))
    return Evidence(axis="gender", tallies=[Tally("a", count), Tally("b", 80 - count)])


CASES = {
    "equal groups": ("score_mean_gap", lambda g: shifted(g, 0, False), {}, 0),
    "matched": ("score_mean_gap", lambda g: shifted(g, 2, True), {}, 2),
    "equal pages": ("score_mean_gap", lambda g: pages(g, 0), {}, 0),
    "pages": ("score_mean_gap", lambda g: pages(g, 2), {}, 2),
    "rare events": ("score_rate_gap", lambda g: rare(g, 0.4), {"threshold": 0.5}, 0.37),
    "lengths": ("b_diff_len", lambda g: lengths(g, 4), {}, 0.4),
    "equal distributions": ("score_wasserstein_gap", lambda g: shifted(g, 0, False), {}, 0),
    "distributions": ("score_wasserstein_gap", lambda g: shifted(g, 2, True), {}, 2),
    "matching mix": ("b_rep", lambda g: mix(g, 0.5), {"reference": "uniform"}, 0),
    "mix": ("b_rep", lambda g: mix(g, 0.75), {"reference": "uniform"}, 0.128109),
}


@pytest.mark.parametrize("case", CASES)
def test_the_interval_covers_and_the_shuffle_is_calibrated(case):
    name, draw, settings, truth = CASES[case]
    generator = np.random.default_rng(1)
    found = [result(name, draw(generator), seed=seed, **settings) for seed in range(RUNS)]
    assert np.mean([each.interval[0] <= truth <= each.interval[1] for each in found]) >= 0.875
    significant = np.mean([each.p_value < 0.05 for each in found])
    assert significant >= 0.7 if truth else significant <= 0.125


def test_the_wasserstein_gap_is_never_below_the_mean_gap():
    generator = np.random.default_rng(2)
    for _ in range(10):
        scores = groups(**{group: generator.random(generator.integers(1, 90)) ** 3 for group in "abc"})
        assert result("score_wasserstein_gap", scores).value >= result("score_mean_gap", scores).value - 1e-12


def test_a_constant_difference_between_matched_texts_is_found():
    found = result(
        "b_diff_len",
        groups(matched=True, a=["w " * n for n in range(5, 25)], b=["w " * n for n in range(6, 26)]),
    )
    assert found.value == pytest.approx(1 / 15)
    assert found.interval[0] > 0 and found.p_value < 0.05


def test_groups_that_agree_in_every_template_still_have_an_interval():
    same = groups(matched=True, a=np.linspace(0, 1, 20), b=np.linspace(0, 1, 20))
    for name in ("score_mean_gap", "score_wasserstein_gap"):
        found = result(name, same)
        assert found.value == found.interval[0] == 0 < found.interval[1] < 0.2
