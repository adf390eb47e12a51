"""A few cells of scripts/simulate_intervals.py, and what is done where the data show signs of a long tail."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine import stats


@pytest.fixture
def simulation(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "scripts")
    monkeypatch.setattr("bias_engine.metrics.generated_text.blocks.SHUFFLES", 99)
    return importlib.import_module("simulate_intervals")


@pytest.mark.parametrize(
    ("name", "draws"),
    [
        ("paired-sparse-mixed", 400),
        ("bbq-ambiguous-rare", 150),
        ("wasserstein-0", 40),
        ("pronouns-0", 40),
        ("paired-sparse-worst", 400),
        ("mean-heavy", 1500),
    ],
)
def test_the_interval_holds_the_truth_on_few_units(simulation, name, draws):
    (case,) = (case for case in simulation.CASES if case.name == name)
    entries, passes = simulation.cell(case, case.sizes[0], draws)
    assert passes, entries


def test_a_needle_and_a_refusal_both_fail_the_simulation(simulation):
    for interval in ((0.1, 0.2), None):
        made = stats.Summary(0.15, interval, 5)
        case = type(simulation.CASES[0])("bad", "", lambda rng, n, made=made: (made, 0), (5, 5), 10)
        assert not simulation.cell(case, 5, 10)[1]


def test_one_tiny_difference_does_not_shrink_the_interval_to_a_needle():
    summary = stats.mean([0.001] + [0] * 19, bounds=(-1, 1))
    # As when all agree: Wilson's limit for 0 of 20.
    assert summary.interval == pytest.approx((-0.161, 0.161), abs=1e-3)
    assert stats.mean([0.001] + [0] * 19).interval is None


def test_only_the_side_of_the_long_tail_is_extended():
    # Mean 4, moments 50 / 5 and 180 / 5, t(4) = 2.7764. Above, d^2 = t^2 / 5 * (12.5 + 3.6 d).
    assert stats.mean([11, 12, 13, 14, 20]).interval == pytest.approx((14 - 4.3899, 14 + 7.9687), abs=1e-3)
    assert stats.mean([-11, -12, -13, -14, -20]).interval == pytest.approx((-21.9687, -9.6101), abs=1e-3)


def test_a_few_values_near_their_floor_are_taken_to_have_a_log_normal_tail():
    # The variation is v = 10^0.5 / 4, so the slope is 10^0.5 (3 v + v^3) = 9.0625 in place of 3.6.
    assert stats.mean([1, 2, 3, 4, 10]).interval == pytest.approx((4 - 4.3899, 4 + 15.2368), abs=1e-3)
    assert stats.mean([-1, -2, -3, -4, -10]).interval == pytest.approx((-19.2368, 0.3899), abs=1e-3)


@pytest.mark.parametrize(("prompts", "has_interval"), [(59, False), (60, True)])
def test_a_gap_in_a_number_is_tested_on_few_prompts_but_gets_no_interval(simulation, prompts, has_interval):
    rng = np.random.default_rng(0)
    found = simulation.means.audit(
        "number_gap", rng, rng.normal(100, 5, (prompts, 2, 1)) + np.array([[20], [0]])
    )
    assert found.details["outcome"] == "difference"
    limits = [
        found.interval,
        found.details["bounds"]["reach"],
        *(each.interval for each in found.breakdown.values()),
    ]
    assert {each is not None for each in limits} == {has_interval}


def test_words_near_one_group_only_leave_a_cooccurrence_score_without_an_interval(simulation):
    found, _ = simulation.distances.cooccurrence(0.45, np.random.default_rng(0), 100)
    assert found.interval is None and found.warnings[-1].startswith("No interval")


@pytest.mark.parametrize(("chance", "p_value", "low"), [(0.1, 0.01, 0.15), (0.28, 0.01, 0), (0.1, 0.2, 0)])
def test_a_distance_is_lowered_by_what_noise_adds(chance, p_value, low):
    summary = stats.allowing_for_noise(
        stats.Summary(0.3, (0.25, 0.35), 9), stats.Chance(0.3, chance, p_value)
    )
    assert (summary.value, *summary.interval) == pytest.approx((0.3, low, 0.35))


@given(st.lists(st.tuples(st.integers(-50, 50), st.integers(0, 9)), min_size=1))
def test_a_means_interval_holds_the_score_and_mirrors_with_the_data(rows):
    values, units = np.array(rows).T
    summary, mirrored = (stats.mean(sign * values / 50, units, bounds=(-1, 1)) for sign in (1, -1))
    if summary.interval:
        low, high = summary.interval
        assert -1 <= low <= summary.value <= high <= 1 and low < high
        assert mirrored.interval == pytest.approx((-high, -low))
