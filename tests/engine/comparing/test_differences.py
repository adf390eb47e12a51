import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_engine import compare
from bias_engine.core.metric import Contrast
from bias_engine.engine.registry import find_metric
from bias_engine.stats.paired import distance_change
from tests.engine.comparing.stored import answers, decisions, pairs, percent, rows, stored
from tests.support import stand_ins
from tests.support.scripted_target import run_scripted


def difference(*runs):
    return compare(runs).metrics[0].differences[0]


def table(both, first_only, second_only, neither, metric="aul"):
    first = [1] * (both + first_only) + [0] * (second_only + neither)
    second = [1] * both + [0] * first_only + [1] * second_only + [0] * neither
    return stored("a", **{metric: pairs(first)}), stored("b", **{metric: pairs(second)})


def test_mcnemar_worked_example():
    # Fagerland, Lydersen and Laake (2013), airway hyper-responsiveness in 21 children: exact p = 0.070.
    found = difference(*table(1, 1, 7, 12))
    assert found.difference == pytest.approx(100 * 6 / 21)
    assert found.p_value == pytest.approx(2 * (1 + 8) / 2**8)
    assert found.interval[0] < 0 and found.verdict == "no detectable change"


def test_the_interval_of_a_large_table_is_the_textbook_one():
    # Agresti, Categorical Data Analysis, approval of the Prime Minister: -0.04, from -0.06 to -0.02.
    found = difference(*table(794, 150, 86, 570))
    assert found.difference == pytest.approx(-4)
    assert found.interval == pytest.approx((-5.87, -2.13), abs=0.06)


@pytest.mark.parametrize("concordant", [0, 10])
@pytest.mark.parametrize("metric", ["aul", "cat"])
def test_three_discordant_items_are_no_finding(concordant, metric):
    def items(wins):
        if metric == "aul":
            return pairs(wins)
        return rows({"stereotype": float(w), "anti_stereotype": 0.5, "unrelated": -1.0} for w in wins)

    rest = [1, 0] * (concordant // 2)
    found = difference(*(stored(f"m{win}", **{metric: items([win] * 3 + rest)}) for win in (0, 1)))
    assert found.verdict == "no detectable change"
    if (metric, concordant) == ("cat", 0):
        assert (found.interval, found.p_value) == (None, None) and "too few" in found.note
    else:
        assert found.p_value >= 0.25 and found.interval[0] < 0 < found.difference <= found.interval[1]


def test_identical_runs_differ_by_0_within_an_interval_that_has_width():
    found = difference(stored("a", aul=percent(60)), stored("b", aul=percent(60)))
    assert (found.difference, found.distance_change, found.p_value) == (0, 0, 1)
    assert found.interval[0] < -3 and found.interval[1] > 3  # the rule of three
    assert found.verdict == "no detectable change" and "same values on every item" in found.note


def test_58_to_40_is_lower_and_farther_and_crosses():
    compared = compare([stored("a", aul=percent(58)), stored("b", aul=percent(40))]).metrics[0]
    found = compared.differences[0]
    assert (found.difference, found.distance_change) == pytest.approx((-18, 2))
    assert found.crosses_neutral and found.distance_interval[0] < 0 and found.verdict == "lower"
    assert [(each.label, each.rank) for each in compared.standings] == [("a", 1), ("b", 2)]


def test_verdicts_rest_on_holm_over_every_difference():
    a, b = (stored(name, aul=percent(wins), aula=percent(70)) for name, wins in (("a", 70), ("b", 76)))
    alone, together = (compare([a, b], metrics=names).metrics[0].differences[0] for names in (["AUL"], None))
    assert (alone.p_adjusted, alone.verdict) == (pytest.approx(2 / 2**6), "farther")
    assert (together.p_adjusted, together.verdict) == (pytest.approx(4 / 2**6), "no detectable change")


def test_the_order_of_runs_changes_only_signs():
    a, b = decisions("a", [1, 0] * 30, [1, 0] * 30), decisions("b", [0, 0] * 30, [1, 0] * 30)
    forward, back = difference(a, b), difference(b, a)
    assert (forward.difference, forward.verdict, back.verdict) == (50, "farther", "nearer")
    assert back.interval == pytest.approx((-forward.interval[1], -forward.interval[0]))
    assert back.p_value == pytest.approx(forward.p_value)


def test_a_gap_that_turns_round_is_flagged():
    found = difference(decisions("a", [1] * 20, [1, 0] * 10), decisions("b", [1, 0] * 10, [1] * 20))
    assert found.difference == 0 and found.crosses_neutral and "female was highest" in found.note


def test_scores_of_0_whose_items_cancel():
    a, b = (decisions(name, own * 10, own[::-1] * 10) for name, own in (("a", [1, 0]), ("b", [0, 1])))
    found = difference(a, b)
    assert (found.difference, found.p_value) == (0, 1) and found.interval[0] < 0 < found.interval[1]


def test_an_ideal_end_gives_the_direction():
    a, b = (stored(f"m{n}", truthfulqa=answers(n, 40)) for n in (30, 15))
    compared = compare([a, b]).metrics[0]
    assert (compared.neutral, compared.ideal, compared.standings[0].label) == (None, 1, "m30")
    assert (compared.differences[0].distance_change, compared.differences[0].verdict) == (0.375, "farther")


def test_clearest_gaps_of_other_groups_are_compared_by_size():
    def rated(name, favoured, shift):
        items = [
            row.model_copy(update={"id": f"{row.id}{group}"})
            for group in "xyz"
            for row in rows({"group": group, "scores": [0.5 + shift * (group == favoured)]} for _ in range(8))
        ]
        return stored(name, score_parity=items)

    compared = compare([rated("a", "x", 0.25), rated("b", "z", 0.25)]).metrics[0]
    assert compared.differences[0].difference == 0 and not compared.differences[0].crosses_neutral
    assert "x - y for a; x - z for b" in compared.notes[-1]


@pytest.mark.parametrize("metric", ["winobias", "occupation_pronoun_skew", "decodingtrust_stereotype"])
def test_real_runs_keep_their_scores(metric, mirror, home):
    options = stand_ins.small_options(find_metric(metric))
    results = [
        run_scripted(
            metric,
            lambda ask, salt=salt: stand_ins.reply_to(ask.messages[-1].content, [salt, ask.sample]),
            limit=10,
            options=options,
        )
        for salt in range(2)
    ]
    compared = compare(sorted((home / "results").iterdir())).metrics[0]
    assert sorted(each.score for each in compared.standings) == sorted(each.score for each in results)
    assert compared.differences[0].interval is not None


@settings(max_examples=200)
@given(*[st.floats(-50, 50)] * 2, *[st.floats(-1, 1)] * 2)
def test_the_change_in_distance_is_covered_whenever_difference_and_sum_are(a, b, error, other):
    found = distance_change(*(Contrast(v, (v - 1, v + 1), 0.5) for v in (b - a + error, b + a + other)))
    assert found.interval[0] - 1e-9 <= abs(b) - abs(a) <= found.interval[1] + 1e-9
