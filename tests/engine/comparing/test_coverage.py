import pytest

from tests.engine.comparing import simulating
from tests.engine.comparing.simulating import CASES, audit_gaps, effect_sizes


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_and_equal_runs_seldom_differ(name):
    case, draws, settings, key, equal, different = CASES[name]
    coverage, *false_alarms = simulating.simulated(case, min(draws, 100), **settings, **{key: equal})
    assert coverage >= 0.93 and max(false_alarms) <= 0.06
    coverage, found, _ = simulating.simulated(case, draws, **settings, **{key: different})
    assert coverage >= 0.93 and found > max(false_alarms)


def test_noise_alone_is_no_wider_gap():
    settings = {"prompts": 30, "gaps_in_points": (0, 0), "groups": 4, "steady_baseline": True}
    coverage, *false_alarms = simulating.simulated(audit_gaps, 40, **settings)
    assert coverage >= 0.93 and max(false_alarms) <= 0.06


def test_a_difference_that_chance_hides_in_a_mean_of_sizes_is_covered():
    settings = {"words": 8, "effects": ([0.5] * 4, [0] * 4), "correlation": 0}
    assert simulating.simulated(effect_sizes, 60, **settings)[0] >= 0.93


@pytest.mark.parametrize("shares", [(50, 58), (50, 42), (53, 61), (70, 78), (56, 38)], ids=str)
def test_a_change_over_the_limit_seldom_passes(shares):
    """Near neutral, either of two contrasts can mislead. 0.022 is two standard errors of 400 draws."""
    assert simulating.wrongly_passed(simulating.proportions, 400, pairs=300, shares=shares) <= 0.05 + 0.022
