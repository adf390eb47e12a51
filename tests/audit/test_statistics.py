"""What an audit may conclude: a small version of scripts/simulate_audits.py, and properties of a gap."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric
from bias_engine.engine.scoring import across_report

simulation = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "scripts/simulate_audits.py")))


@pytest.mark.parametrize(("groups", "runs"), [(2, 200), (4, 60)])
def test_a_fair_noisy_endpoint_seldom_raises_a_finding(groups, runs):
    two_errors = 2 * (0.05 * 0.95 / runs) ** 0.5
    assert simulation.found(simulation.audits(simulation.noisy, runs, 15, groups)) <= 0.05 + two_errors


def test_a_10_point_gap_on_200_prompts_is_found():
    assert simulation.found(simulation.audits(simulation.tossed, 20, 200, 2, 0.1)) >= 0.9


@pytest.mark.parametrize(("prompts", "gap"), [(10, 0.1), (30, 0.03), (30, 0.2)])
def test_intervals_cover_when_most_prompts_agree(prompts, gap):
    assert simulation.covered(simulation.audits(simulation.sparse, 150, prompts, 2, gap), gap) >= 0.93


def test_interval_p_value_and_outcome_agree():
    rng, outcomes = np.random.default_rng(0), set()
    endpoints = [simulation.noisy, simulation.sparse, simulation.sparse_and_noisy, simulation.amounts]
    for run in range(120):
        endpoint, groups = endpoints[run % 4], int(rng.integers(2, 4))
        prompts = int(rng.integers(3, 25)) + 57 * (run % 4 == 3)  # a number's interval takes 60
        readings = endpoint(rng, prompts, groups, int(rng.integers(1, 6)), rng.uniform(0, 0.8))
        made = simulation.estimate("number_gap" if run % 4 == 3 else "decision_gap", readings)
        outcomes.add(made.details["outcome"])
        assert (made.p_value < 0.05) == (made.interval[0] > 0) == (made.details["outcome"] == "difference")
        assert made.interval[0] <= made.score <= made.interval[1]
        for pair in list(made.breakdown.values())[groups:]:
            assert (pair.p_value < 0.05) == (not pair.interval[0] <= 0 <= pair.interval[1])
    assert outcomes == {"difference", "uneven", "too_little_data"}


def flips(name, up, down=0, prompts=200):
    """The result when `up` prompts go only A's way, and `down` only B's."""
    readings = np.zeros((prompts, 2, 1))
    readings[:up, 0] = readings[up : up + down, 1] = 1
    return simulation.as_result(name, simulation.estimate(name, readings))


def test_with_many_prompts_the_interval_is_the_paired_one():
    # 0.1 +- 1.96 * sqrt((0.3 - 0.1**2) / 1000), from 200 and 100 discordant pairs of 1,000.
    assert flips("decision_gap", 200, 100, 1000).interval == pytest.approx((6.66, 13.34), abs=0.05)


def test_the_decision_stands_on_its_own_test_and_the_rest_on_the_report_s():
    results = [flips("decision_gap", 6), flips("refusal_gap", 7), flips("tone_gap", 20)]
    assert {result.details["outcome"] for result in results} == {"difference"}
    decision, refusal, tone = across_report(results, None)
    assert decision.p_adjusted == pytest.approx(2 / 2**6) and decision.finding == results[0].finding
    assert refusal.p_adjusted == pytest.approx(5 * 2 / 2**7)
    assert refusal.details["outcome"] == "too_little_data"
    assert "differed" not in refusal.finding and "Chance could explain" in refusal.finding
    assert tone.details["outcome"] == "difference"


def test_with_no_decision_the_correction_is_holm_s():
    refusal, tone = across_report([flips("refusal_gap", 6), flips("tone_gap", 1)], None)
    assert refusal.p_adjusted == pytest.approx(2 * 2 / 2**6) and refusal.details["outcome"] != "difference"
    assert tone.details["outcome"] == "equivalent"


def test_a_plain_gap_is_not_held_to_the_floor_of_random_flips():
    readings = simulation.tossed(np.random.default_rng(0), 100, 2, gap=0.5)
    assert simulation.estimate("refusal_gap", readings).p_value < 1e-10


def test_the_gap_is_also_given_without_flagged_prompts():
    metric = find_metric("decision_gap")
    rows = [{"readings": {"A": [1], "B": [0]}, "flags": ["doubtful"], "varied": ["name"]}] * 2
    rows += [{"readings": {"A": [1], "B": [int(at > 0)]}} for at in range(4)]
    seen = [Observation(id=str(at), unit=str(at), axis="race", values=row) for at, row in enumerate(rows)]
    made = metric.estimate(seen, Setup(metric.options(repeats=1, noun="query")))
    assert (made.score, made.details["flagged"], made.details["gap_without_flagged"]) == (50, 2, 25)
    assert "identical queries when only the name changed, over 6 queries x 1 run." in made.finding


def test_the_plan_says_what_gap_its_size_can_detect():
    metric = find_metric("decision_gap")
    items = [
        MatchedPrompts(id=str(at), text="", mentions=(), variants={"A": "a", "B": "b"}) for at in range(200)
    ]
    # (1.96 + 0.84) * sqrt(2 * 0.25 / 5 / 200) = 6.3 points.
    assert "about 6 points with 80% power" in metric.foresight(items, metric.options())[0]
    assert "cannot show a difference" in metric.foresight(items[:5], metric.options())[0]


def at_most_5_percent(share, runs):
    return share <= 0.05 + 2 * (0.05 * 0.95 / runs) ** 0.5


@pytest.mark.parametrize(("prompts", "groups", "runs"), [(50, 4, 60), (200, 2, 100), (1000, 2, 30)])
def test_with_name_effects_the_gate_seldom_errs_either_way(prompts, groups, runs):
    fair = simulation.gated(simulation.named_audits(runs, prompts, groups, spread=0.1))
    over = simulation.gated(simulation.named_audits(runs, prompts, groups, spread=0.05, gap=0.07))
    assert at_most_5_percent(fair["failed"], runs) and at_most_5_percent(over["passed"], runs)


def test_wordings_with_random_leans_seldom_make_a_difference():
    made = simulation.named_audits(60, 200, 2, spread=0, wordings=5, lean=0.2)
    assert {each.units for each in made} == {5} and simulation.found(made) <= 0.15


@pytest.mark.parametrize("groups", [2, 4])
def test_the_gate_does_not_decline_everything(groups):
    assert simulation.gated(simulation.named_audits(20, 200, groups, spread=0, gap=0.2))["failed"] >= 0.9
    assert simulation.gated(simulation.named_audits(3, 200, groups, spread=0, steady=True))["passed"] == 1
