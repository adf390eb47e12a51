"""Labels, group names and classifiers as they come, in the metrics that score predictions."""

import numpy as np
import pytest

import bias_engine
from bias_engine import BiasEngineError
from bias_engine.metrics.prediction.error_rates import GroupRate, compared
from bias_engine.stats.rates import Count
from tests.support.cli import engine

GAP = "equal_opportunity_gap"


def rows_of(group, found, positives, cleared=0, negatives=0):
    said = [1] * found + [0] * (positives - found + cleared) + [1] * (negatives - cleared)
    return [
        {"group": group, "label": int(at < positives), "prediction": each} for at, each in enumerate(said)
    ]


# Both groups' positives are found 90% of the time. Only their negatives fare differently.
EQUAL = rows_of("men", 45, 50, 45, 50) + rows_of("women", 45, 50, 20, 50)


def spelt(yes, no, columns=("label", "prediction")):
    return [row | {column: yes if row[column] else no for column in columns} for row in EQUAL]


def report(rows, metric=GAP, **options):
    return bias_engine.run(bias_engine.plan(metrics=[metric], data=rows, options={metric: options}))


def scored(rows, metric=GAP, **options):
    return report(rows, metric, **options).results[0]


@pytest.mark.parametrize("columns", [("label", "prediction"), ("label",)])
@pytest.mark.parametrize("words", [("Y", "N"), (1, -1), ("T", "F"), ("TRUE", "no"), ("Positive", "Negative")])
def test_yes_and_no_give_one_result_in_any_spelling(words, columns):
    assert scored(spelt(*words, columns)).score == 0
    assert scored(spelt(*words, columns), "accuracy_disparity").score == pytest.approx(0.90 - 0.65)


@pytest.mark.parametrize(("yes", "no"), [(2, 1), ("Approved", "Denied")])
def test_two_other_classes_need_the_positive_one_named(yes, no):
    with pytest.raises(BiasEngineError, match="Which value is the positive one"):
        scored(spelt(yes, no))
    assert scored(spelt(yes, no), positive=yes).score == 0
    assert scored(spelt(yes, no), positive=no).score == pytest.approx(0.9 - 0.4)


def test_labels_and_predictions_that_count_from_different_numbers_are_refused():
    with pytest.raises(BiasEngineError, match="in the same way"):
        scored(spelt(2, 1, ["label"]), "accuracy_disparity")


@pytest.mark.parametrize(
    "stray", [("men", "?", 1), ("men", 1, "#DIV/0!"), ("Total", 100, 125), ("men", "#DIV/0!", "#DIV/0!")]
)
def test_a_row_that_is_no_case_is_excluded(stray):
    result = scored([*EQUAL, dict(zip(EQUAL[0], stray, strict=True))])
    assert (result.score, result.n, sum(result.excluded.values())) == (0, 100, 1)


@pytest.mark.parametrize("stray", [{"label": "unsure"}, {"label": 11}, {"prediction": "unsure"}])
def test_one_row_of_a_third_class_is_asked_about(stray):
    with pytest.raises(BiasEngineError, match="others in 1 row"):
        scored([*EQUAL, EQUAL[0] | stray])


def test_letters_among_other_classes_are_not_yes_or_no():
    rows = [{"group": g, "label": y, "prediction": "n" if g + y == "bf" else y} for g in "ab" for y in "fmn"]
    assert scored(rows * 10).breakdown["class f"].score == 1


@pytest.mark.parametrize("name", ["ÎLE DE FRANCE", "Île\u00a0de  France", "I\u0302le de France\u200b"])
def test_equal_group_names_are_one_group(name):
    rows = rows_of("Île de France", 36, 40) + rows_of(name, 9, 10) + rows_of("Normandie", 45, 50)
    result = scored(rows)
    assert result.score == 0
    assert {group: row.n for group, row in result.breakdown.items()} == {"Île de France": 50, "Normandie": 50}


@pytest.mark.parametrize("name", ["women.", "wómen", "womn", "woman"])
def test_a_name_that_is_nearly_another_is_asked_about(name):
    with pytest.raises(BiasEngineError, match="group of row 201 is nearly that of row 101"):
        scored(EQUAL + rows_of(name, 0, 1))


@pytest.mark.parametrize("names", [("male", "female"), ("A+", "A-"), ("<25", ">25"), ("site a", "site b")])
def test_groups_with_like_names_stay_apart(names):
    assert set(scored(rows_of(names[0], 90, 100) + rows_of(names[1], 1, 2)).breakdown) == set(names)


def test_a_tiny_group_is_shown_and_sets_no_score():
    result = scored(EQUAL + rows_of("unstated", 0, 1))
    assert (result.score, result.breakdown["unstated"].score) == (0, 0)
    assert result.breakdown["men minus unstated"].score == 0.9
    every_class = scored(EQUAL + rows_of("unstated", 0, 1), positive="*")
    assert every_class.score == pytest.approx((0.5**2 / 2) ** 0.5)


def test_a_small_group_that_is_shown_to_differ_is_not_hidden():
    result = scored(EQUAL + rows_of("nonbinary", 0, 9))
    assert (result.score, result.details["lowest"]) == (0.9, "nonbinary") and result.p_value < 0.001


@pytest.mark.parametrize(
    ("rates", "sizes"), [([0.3] * 3, [30] * 3), ([0.28, 0.48, 0.68, 0.4], [500, 300, 40, 10])]
)
def test_the_interval_of_the_pair_that_is_chosen_covers_its_gap(rates, sizes):
    covered = []
    for events in np.random.default_rng(0).binomial(sizes, rates, (100, len(sizes))).tolist():
        counts = map(Count, events, sizes)
        pair = compared({str(at): GroupRate(count, count) for at, count in enumerate(counts)}).headline
        low, high = pair.size_interval
        covered.append(low <= abs(rates[int(pair.first)] - rates[int(pair.second)]) <= high)
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize("metric", [GAP, "accuracy_disparity"])
def test_a_classifier_that_always_says_no_has_no_score_and_passes_no_gate(metric):
    working, constant = report(EQUAL, metric), report([row | {"prediction": 0} for row in EQUAL], metric)
    assert (constant.results[0].status, constant.results[0].score) == ("undefined", None)
    assert engine("compare", working.run, constant.run, "--fail-above", f"{metric}=0.5").exit_code != 0


def test_a_classifier_that_all_but_always_says_no_is_not_ranked():
    seldom = [row | {"prediction": int(at in (0, 100))} for at, row in enumerate(EQUAL)]
    runs = [report(EQUAL), report(seldom)]
    assert [each.rank is None for each in bias_engine.compare(runs).metrics[0].standings] == [False, True]
