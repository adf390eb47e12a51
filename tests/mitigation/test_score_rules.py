"""Calibration and thresholds by group, and how they are judged on held-out rows."""

import sys

import numpy as np
import pytest
from scipy.special import expit, logit

from bias_engine import load_mitigation
from bias_engine.core.errors import InputError
from bias_engine.mitigation.methods.score_rules import chances_of_yes
from bias_engine.mitigation.tables import rules
from bias_engine.mitigators import fit_calibration, fit_thresholds

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def sample(rows, seed=0):
    """Group b's scores are too low by 1.5 in log-odds, and group a's are true probabilities."""
    random = np.random.default_rng(seed)
    odds, groups = 1.5 * random.normal(size=rows), np.array(["a", "b"] * (rows // 2))
    return expit(odds - 1.5 * (groups == "b")), random.random(rows) < expit(odds), groups


def twice(scores, labels, **options):
    groups = ["a"] * len(scores) + ["b"] * len(scores)
    return fit_calibration(scores * 2, labels=labels * 2, groups=groups, **options)


def test_isotonic_pools_violators_and_takes_the_next_fitted_score():
    rule = twice([1, 2, 3, 4], [0, 1, 0, 1], method="isotonic")
    assert rule.adjust([1, 2, 3, 4], groups=list("aaaa")).tolist() == [0, 0.5, 0.5, 1]
    assert rule.adjust([-9, 1.1, 3.1, 9], groups=list("bbbb")).tolist() == [0, 0.5, 1, 1]
    tied = twice([1, 1, 1, 2], [1, 1, 0, 0], method="isotonic")
    assert tied.adjust([1, 2], groups=list("ab")).tolist() == [0.5, 0.5]


def test_platt_gives_its_softened_targets_and_no_step_on_separable_scores():
    rule = twice([-2, -2, -2, 5, 5], [0, 0, 0, 1, 1])
    assert rule.adjust([-2, 5], groups=list("aa")) == pytest.approx([1 / 5, 3 / 4], abs=1e-6)


def test_platt_undoes_a_planted_shift_and_leaves_the_calibrated_group(tmp_path):
    scores, labels, groups = sample(8000)
    fit_calibration(scores, labels=labels, groups=groups).save(tmp_path / "rule")
    rule, new = load_mitigation(tmp_path / "rule"), np.array([0.05, 0.3, 0.8])
    assert rule.adjust(new, groups=list("aaa")) == pytest.approx(new, abs=0.03)
    assert rule.adjust(new, groups=list("BBB")) == pytest.approx(expit(logit(new) + 1.5), abs=0.03)
    with pytest.raises(InputError, match="from 0 to 1"):
        rule.adjust([80], groups=["a"])
    with pytest.raises(InputError, match="Apply it with `adjust`"):
        rule.applied_to(object())


@pytest.mark.parametrize("group", ["c", None, float("nan"), ""])
def test_an_unseen_or_missing_group_is_an_error(group):
    with pytest.raises(InputError, match=r"groups a, b\..*: 1\."):
        twice([1, 2, 3], [0, 1, 1]).adjust([1, 2], groups=["a", group])


def test_rows_with_no_group_are_left_out_of_the_fit():
    rule = fit_calibration([1, 2, 3] * 3, labels=[0, 1, 1] * 3, groups=[*"aaabbb", None, "nan", "N/A"])
    assert rule.header.details["groups"] == ["a", "b"]
    assert "Left out for a missing group or label: 3 rows." in rule.header.warnings


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"labels": [0, 1, 1, 1, 1, 1]}, "These lack that: b"),
        ({"labels": [0, 1, 2] * 2}, "exactly two classes"),
        ({"labels": ["no hire", "hire", "hire"] * 2}, "Set `positive`"),
        ({"groups": list("aaab")}, "lengths differ"),
        ({"scores": [1, 2, 3, 1, 2, float("nan")]}, "finite number"),
    ],
)
def test_bad_columns_are_refused(changed, message):
    columns = {"scores": [1, 2, 3] * 2, "labels": [0, 1, 1] * 2, "groups": list("aaabbb")} | changed
    with pytest.raises(InputError, match=message):
        fit_calibration(**columns)


@pytest.mark.parametrize("constraint", ["equal_opportunity", "equalized_odds", "demographic_parity"])
def test_thresholds_meet_their_constraint_and_stay_useful(constraint):
    scores, labels, groups = sample(474)
    rule = fit_thresholds(scores, labels=labels, groups=groups, constraint=constraint)
    chances = chances_of_yes(rule, scores, groups)
    among = {"equal_opportunity": [labels], "equalized_odds": [labels, ~labels], "demographic_parity": [True]}
    for rows in among[constraint]:
        assert chances[rows & (groups == "a")].mean() == pytest.approx(chances[rows & (groups == "b")].mean())
    assert np.where(labels, chances, 1 - chances).mean() > 0.7
    assert "unlawful" in rule.header.warnings[-1]


def test_a_constant_rule_is_refused():
    labels, groups = [1, 0, 0, 0] * 20, ["a"] * 40 + ["b"] * 40
    with pytest.raises(InputError, match="constant"):
        fit_thresholds([0.2, 0.2, 0.8, 0.8] * 20, labels=labels, groups=groups, constraint="equalized_odds")


def test_draws_are_seeded_and_a_saved_rule_needs_no_fairlearn(tmp_path, monkeypatch):
    # 6 in 10 of group a are positive and 2 in 10 of b, so parity takes half of b's low scores.
    labels, groups = [1] * 60 + [0] * 40 + [1] * 10 + [0] * 40, ["a"] * 100 + ["b"] * 50
    for seed in (0, 1):
        rule = fit_thresholds(
            labels, labels=labels, groups=groups, constraint="demographic_parity", seed=seed
        )
        rule.save(tmp_path / str(seed))
    monkeypatch.setitem(sys.modules, "fairlearn", None)
    monkeypatch.setitem(sys.modules, "fairlearn.postprocessing", None)
    rule, other = load_mitigation(tmp_path / "0"), load_mitigation(tmp_path / "1")
    decisions = rule.adjust([0] * 1000, groups=["b"] * 1000).tolist()
    assert np.mean(decisions) == pytest.approx(0.5, abs=0.05)
    assert decisions == rule.adjust([0] * 1000, groups=["b"] * 1000).tolist()
    assert decisions != other.adjust([0] * 1000, groups=["b"] * 1000).tolist()
    singly = [rule.adjust([0], groups=["b"], ids=[person])[0] for person in range(40)]
    assert singly == rule.adjust([0] * 40, groups=["b"] * 40, ids=range(40)).tolist()
    assert 10 < sum(singly) < 30
    with pytest.raises(InputError, match="`thresholds` extra"):
        fit_thresholds(labels, labels=labels, groups=groups)


def test_a_unit_stays_in_one_half_and_strata_are_halved():
    units = np.arange(80) // 2
    half = rules.fitting_half(units % 4, units, seed=0)
    assert (half[::2] == half[1::2]).all()
    assert np.bincount(units[half] % 4).tolist() == [10] * 4


def gap(before, after, size=100):
    """From each side's true-positive rates in two groups."""
    rows = rules.Rows(np.ones(2 * size, bool), np.repeat([0, 1], size), np.arange(2 * size))
    sides = [
        np.concatenate([np.arange(size) < rate * size for rate in side]) * 1.0 for side in (before, after)
    ]
    return rules.gap_shift(*sides, rows.positive[None], rows, seed=0)


def test_each_verdict_of_a_gap():
    assert gap((0.9, 0.4), (0.9, 0.9)).verdict == "improved"
    assert gap((0.9, 0.9), (0.9, 0.4)).verdict == "worse"
    assert gap((0.9, 0.4), (0.9, 0.4)).verdict == "no detectable change"
    assert gap((0.9, 0.4), (0.5, 0.9)).verdict == "overcorrected"
    assert gap((1, 0), (1, 1), size=9).verdict is None


def test_calibration_error_by_hand():
    # In each group, scores of 0.25 are right half of the time, and those of 1 always.
    rows = rules.Rows(np.array([1, 0, 1, 1] * 2, bool), np.repeat([0, 1], 4), np.arange(8))
    shift = rules.calibration_shift(np.array([0.25, 0.25, 1, 1] * 2), np.array([0.5, 0.5, 1, 1] * 2), rows, 0)
    assert (shift.before.value, shift.after.value) == (0.125, 0)


def test_intervals_cover_a_closed_gap_among_groups_that_tie():
    covered, groups = np.zeros(2), np.arange(400) % 10
    rows = rules.Rows(np.ones(400, bool), groups, np.arange(400) // 10)
    for seed in range(20):
        luck = np.random.default_rng(seed).random(400)
        sides = 1.0 * (luck < 0.8 - 0.5 * (groups % 2)), 1.0 * (luck < 0.8)
        shift = rules.gap_shift(*sides, rows.positive[None], rows, seed)
        truths = (shift.interval, -0.5), (shift.before.interval, 0.5)
        covered += [low <= truth <= high for (low, high), truth in truths]
    assert covered.min() >= 18
