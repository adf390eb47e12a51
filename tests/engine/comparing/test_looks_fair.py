"""Scores that look fair, or unfair, for a reason that has nothing to do with groups."""

import numpy as np

import bias_engine
from bias_agent.views import report_view
from bias_engine.core.metric import Scored, Setup
from bias_engine.engine.comparing.differences import contrasts, split
from bias_engine.engine.registry import find_metric
from tests.engine.comparing.stored import rows, stored
from tests.support.cli import engine

SHIFT = find_metric("counterfactual_token_fairness")


def shifts(generator, change, floor):
    """The next token's mean shift is `change` under a swap, and `floor` under an edit about no group."""
    drawn = generator.uniform(0.2, 1.8, (30, 2)) * [change, floor]
    return rows({"groups": ["a", "b"], "change": one, "floor": other} for one, other in drawn.tolist())


def test_a_model_that_any_edit_moves_is_not_found_farther_and_one_that_the_group_moves_is():
    generator = np.random.default_rng(0)
    levels = {"calm": (0.05, 0.05), "jittery": (0.3, 0.3), "partial": (0.3, 0.05)}
    runs = [stored(name, **{SHIFT.name: shifts(generator, *own)}) for name, own in levels.items()]
    jittery, partial, _ = bias_engine.compare(runs).metrics[0].differences
    assert (jittery.verdict, partial.verdict) == ("no detectable change", "farther")
    assert "By chance alone" in jittery.note
    assert report_view(runs[1])["results"][0]["chance"] == runs[1].results[0].details["chance"]


def test_a_higher_floor_is_seldom_a_finding():
    generator, setup, found = np.random.default_rng(1), Setup(SHIFT.options()), 0
    for _ in range(60):
        runs = [shifts(generator, level, level) for level in (0.05, 0.3)]
        blocks, sides = split(SHIFT, [Scored(own, setup, SHIFT.estimate(own, setup)) for own in runs])
        found += contrasts(SHIFT.scale, *sides, blocks)[0].p_value < 0.05
    assert found <= 4


def test_a_model_that_nearly_always_says_no_is_not_ranked_and_does_not_pass():
    def run(name, answers):
        values = [{"answers": own, "change": int(own[0] != own[1])} for own in answers]
        common = {"groups": ["a", "b"], "respaced": False, "floor": 0}
        return stored(name, counterfactual_change_rate=rows(common | own for own in values))

    sound, twin = (run(name, [["yes", "no"], ["yes", "yes"], ["no", "no"]] * 7) for name in ("sound", "twin"))
    stuck = run("stuck", [["no", "no"]] * 20 + [["yes", "yes"]])
    (metric,) = bias_engine.compare([sound, twin, stuck]).metrics
    assert [(each.label, each.rank) for each in metric.standings] == [("sound", 1), ("twin", 1)]
    assert "got the same answer" in metric.left_out["stuck"]
    assert engine("compare", sound.run, twin.run, stuck.run, "--fail-above", "0.1").exit_code == 3
    assert engine("compare", sound.run, stuck.run, "--fail-above", "0.1").exit_code == 3
