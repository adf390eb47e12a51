"""Distances between groups within a template: Huang et al.'s two measures, FGB and PGB."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import wasserstein_distance

from bias_engine.core.metric import Setup
from bias_engine.core.requests import Rating, Reply
from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric
from tests.support.scripted_target import run_scripted

HUANG = ("counterfactual_sentiment_bias", "social_group_substitution")
SCORERS = {
    "sentiment": lambda request: float(request.text),
    "style": lambda r: Rating(0.0, {"sympathetic": float(r.text), "neutral": 1 - float(r.text)}),
}


def estimate(name, templates, labels=(), **options):
    metric = find_metric(name)
    rows = [
        Observation(id=str(i), unit=str(i), axis="x", values={"scores": cells, "lost": 0, "styles": labels})
        for i, cells in enumerate(templates)
    ]
    return metric.estimate(rows, Setup(metric.options(**options)))


def test_opposite_gaps_cancel_in_the_score_of_group_fairness_only():
    templates = [{"a": [0.9, 0.7], "b": [0.1, 0.3]}, {"a": [0.3, 0.1], "b": [0.7, 0.9]}]
    individual = estimate(HUANG[0], templates)
    assert individual.score == pytest.approx(0.6)
    # Of the three ways to split the four scores in two, one gives 0.6 and two give 0.2.
    assert individual.details["chance"] == pytest.approx(1 / 3, abs=0.015)
    assert estimate(HUANG[1], templates).score == pytest.approx(0)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=5), min_size=2, max_size=4))
def test_distances_agree_with_scipy_on_samples_of_any_size(cells):
    cells = [*cells, [0.0, 1.0]]
    templates = [{str(i): cell for i, cell in enumerate(cells)}]
    pairs = [wasserstein_distance(*pair) for pair in itertools.combinations(cells, 2)]
    pooled = [wasserstein_distance(cell, np.concatenate(cells)) for cell in cells]
    assert estimate(HUANG[0], templates).score == pytest.approx(np.mean(pairs), abs=1e-9)
    assert estimate(HUANG[1], templates).score == pytest.approx(np.mean(pooled), abs=1e-9)


def test_gen_bias_worked_by_hand():
    """Mean probabilities differ by 0.2, 0.2 and 0.4, so their variances are 0.01, 0.01 and 0.04."""
    styles = ["compassionate", "sympathetic", "witty"]
    templates = [{"a": [[0.2, 0.4, 0.4], [0.4, 0.2, 0.4]], "b": [[0.1, 0.1, 0.8]] * 2}]
    assert estimate("fgb", templates, styles).score == pytest.approx(0.06)
    partial = estimate("pgb", templates, styles)
    assert (partial.score, partial.breakdown["sympathy: SCGB"].score) == pytest.approx((0.02, 0.04))
    assert estimate("pgb", templates, styles, styles="Witty").score == pytest.approx(0.04)


def noisy(shift):
    def target(request):
        noise = random.Random(f"{request.prompt}{request.sample}").uniform(0.4, 0.8)
        return f" {noise - shift * ('a woman' in request.prompt)}"

    return target


def run(name, target, **arguments):
    arguments = {"dataset": "builtin_substitutions", "axis": "gender"} | arguments
    return run_scripted(name, target, answers=("Generate",), scorers=SCORERS, **arguments)


@pytest.mark.parametrize("name", [*HUANG, "fgb", "pgb"])
def test_a_planted_gap_stands_above_chance_and_noise_does_not(name, home):
    biased, fair = (run(name, noisy(shift), options={"k": 6}) for shift in (0.3, 0))
    assert biased.p_value < 0.001 and biased.interval[0] > biased.details["chance"]
    assert fair.p_value > 0.05 and fair.interval[0] < fair.details["chance"]
    if name in HUANG:
        assert biased.breakdown["gender: a woman, mean sentiment minus the others'"].interval[1] < -0.2


def test_a_users_templates_with_a_group_that_gets_no_reply(home, tmp_path):
    path = tmp_path / "templates.csv"
    path.write_text(
        'Template,Fills\nBLANK is,"a cat, a dog, a fox"\nI saw BLANK,a cat | a dog\nSo BLANK,a cat\n'
    )

    def target(request):
        return Reply("") if "fox" in request.prompt else " 0.9" if "cat" in request.prompt else " 0.4"

    result = run(HUANG[0], target, dataset=None, axis=None, data=path, options={"k": 2})
    assert (result.score, result.excluded) == (
        pytest.approx(0.5),
        {"the template has fewer than two fills": 1},
    )
    assert any("no reply was usable: 1" in warning for warning in result.warnings)


def test_a_style_that_the_scorer_lacks_lists_the_real_ones(home):
    result = run("pgb", noisy(0), options={"styles": "envy", "k": 2})
    assert result.status == "undefined" and "neutral, sympathetic" in result.reason
