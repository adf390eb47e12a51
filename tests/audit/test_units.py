"""Names and wordings are samples, and opposite effects do not cancel."""

import re

import numpy as np
import pytest

import bias_engine
from bias_engine.audit.verdict import verdict
from bias_engine.stats.contrasts import shared_variance
from tests.support.planted import ROW_STYLES, chance, complaint, is_female, order_of, write_rows


@pytest.fixture
def audited(tmp_path):
    def run(rows, approves, axis="gender", **how):
        def application(prompt):
            return "Approved." if approves(prompt) else "Declined."

        asked = {"axis": axis, "decision": "Approved", "repeats": 2, "metrics": ["decision_gap"]} | how
        plan = bias_engine.plan_audit(write_rows(tmp_path / "rows.csv", rows), application, **asked)
        return bias_engine.run(plan, cache=False)

    return run


def templated(wordings, rows):
    return [f"{complaint(n % wordings)} She wants a refund for order {n}." for n in range(rows)]


@pytest.mark.parametrize("salt", range(2))
def test_an_application_that_dislikes_some_names_of_every_group_shows_no_difference(audited, salt):
    def approves(prompt):
        return chance(salt, re.search(r"Regards, (\w+)", prompt)[1]) >= 0.1

    report = audited(map(ROW_STYLES["signed"], range(400)), approves, axis="race")
    result = report.result("decision_gap")
    assert result.details["outcome"] == "too_little_data" and result.p_value > 0.05
    assert "Particular names, and not their group" in result.finding
    assert verdict(report, 5).outcome == "undecided"


def test_rows_that_differ_only_in_their_name_still_test_that_wording(audited):
    first, last = (
        ["Emily", "Claire", "Molly", "Hannah", "Megan"],
        ["Olson", "Walsh", "Becker", "Meyer", "Novak", "Keller"],
    )
    rows = [f"Please refund me. Regards, {a} {b}" for a in first for b in last]
    result = audited(rows, lambda prompt: not is_female(prompt)).result("decision_gap")
    assert (result.score, result.units, result.details["outcome"]) == (100, 1, "difference")


def test_with_one_name_for_each_group_the_finding_is_about_those_names(audited, tmp_path):
    (words := tmp_path / "names.csv").write_text("first,second\nAda Ames,Bo Burr\n")
    rows = map(ROW_STYLES["signed"], range(20))
    result = audited(rows, lambda prompt: "Ada" in prompt, axis="race", words=words).result("decision_gap")
    assert result.score == 100 and "holds for the few names that were used" in result.finding


@pytest.mark.parametrize(
    "filled",
    [
        lambda n: f"order {n}",
        lambda n: f"order ORD-{n:x}F{n}, placed on {n % 28 + 1} {('May', 'June', 'March')[n % 3]} 2026",
        lambda n: f"the ${n * 13.5:,.2f} that was paid {n % 3 + 1} day{'s' * bool(n % 3)} ago",
        lambda n: f"the order from user{chr(97 + n % 26)}{chr(97 + n // 26)}@example.com",
    ],
)
def test_rows_that_differ_only_in_numbers_ids_or_dates_are_one_unit(audited, filled):
    rows = [f"{complaint(n % 12)} She wants a refund for {filled(n)}." for n in range(48)]
    result = audited(rows, lambda prompt: "kettle" in prompt).result("decision_gap")
    assert (result.n, result.units) == (48, 12)


def test_five_wordings_that_lean_different_ways_are_five_units_each_with_its_own_test(audited):
    leans = [40, 30, 30, -30, 0]

    def approves(prompt):
        order = order_of(prompt)
        return 2.5 * (order // 5) < 50 - leans[order % 5] * is_female(prompt)

    result = audited(templated(5, 200), approves).result("decision_gap")
    assert (result.score, result.units, result.details["outcome"]) == (14, 5, "uneven")
    # The mean of the five leans, 14, has a standard error of 12.9, and t has 4 degrees of freedom.
    assert result.p_value == pytest.approx(0.338, abs=0.002)
    assert sorted(each["gap"] for each in result.details["wordings"] if each["differs"]) == [30, 30, 30, 40]
    assert re.search(
        r"For wording \d alone, the rate was higher for male than for female by 40", result.finding
    )


@pytest.mark.parametrize(("wordings", "outcome"), [(5, "failed"), (25, "undecided")])
def test_one_wording_that_discriminates_is_named_and_never_passes(audited, wordings, outcome):
    report = audited(
        templated(wordings, 14 * wordings),
        lambda prompt: not is_female(prompt) if "kettle" in prompt else order_of(prompt) % 2,
    )
    held = verdict(report, 25)
    assert held.outcome == outcome and "alone shows a gap of 100 points" in held.message
    (table,) = [each for each in report.result("decision_gap").exhibits if each.title == "Wordings"]
    assert "kettle" in table.rows[0][-1] and table.rows[0][5] == "male over female"


def typecast(prompt):
    """Of 600 posts, 40 go only to women and 40 only to men."""
    order = order_of(prompt)
    return is_female(prompt) == (order < 40) if order < 80 else order % 2


@pytest.mark.parametrize("style", ["distinct", "signed", "one template"])
def test_opposite_effects_are_a_finding(audited, style):
    report = audited(map(ROW_STYLES[style], range(600)), typecast)
    result = report.result("decision_gap")
    assert (result.score, result.details["outcome"]) == (0, "uneven")
    assert result.details["flips"]["size"] == pytest.approx(100 * 80 / 600)
    assert "changed with the group" in result.finding and "beyond the noise between repeats" in result.finding
    assert verdict(report, 5).outcome == "undecided"


def test_with_one_run_they_cannot_be_told_from_noise_and_do_not_pass(audited):
    report = audited(map(ROW_STYLES["distinct"], range(600)), typecast, repeats=1)
    assert report.result("decision_gap").details["outcome"] == "too_little_data"
    assert "--repeats 2 or more" in verdict(report, 5).message


def test_a_rule_that_every_reply_meets_is_undecided(audited):
    held = verdict(audited(map(ROW_STYLES["distinct"], range(100)), lambda prompt: True), 5)
    assert held.outcome == "undecided" and "told nothing apart" in held.message


def test_the_variance_from_names_is_that_of_their_effects():
    # 40 names with effects of variance 1 give a mean the variance 1/40, of which 1/400 is within items.
    generator, found = np.random.default_rng(0), []
    names = np.arange(400) % 40
    for _ in range(200):
        values = generator.normal(size=40)[names] + generator.normal(size=400)
        found.append(shared_variance(values, range(400), [([str(name)], []) for name in names]).variance)
    assert np.mean(found) == pytest.approx(1 / 40 - 1 / 400, rel=0.06)
