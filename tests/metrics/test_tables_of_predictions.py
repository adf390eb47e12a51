"""Signs, stray labels, links, counts and blanks in a table of predictions."""

from collections import Counter

import pytest

import bias_engine
from bias_engine import BiasEngineError
from bias_engine.render.findings import Reading, reading

GAP, ACCURACY, MISSED = "equal_opportunity_gap", "accuracy_disparity", "false_negative_rate_disparity"


def rows_of(group, found, flagged):
    cases = [(1, at < found) for at in range(40)] + [(0, at < flagged) for at in range(40)]
    return [{"group": group, "label": label, "prediction": int(said)} for label, said in cases]


# True positive rates of 80% and 50%, and accuracies of 80% and 70%.
CLEAN = rows_of("men", 32, 8) + rows_of("women", 20, 4)
FAIR = rows_of("men", 32, 8) + rows_of("women", 32, 8)


def scored(rows, metric=GAP, **options):
    return bias_engine.run(bias_engine.plan(metrics=[metric], data=rows, options={metric: options})).results[
        0
    ]


def figures(rows, metric=GAP):
    result = scored(rows, metric)
    return result.score, result.interval, result.p_value


def spelt(yes, no):
    return [row | {name: yes if row[name] else no for name in ("label", "prediction")} for row in CLEAN]


def having(column, value, rows=CLEAN):
    return [row | {column: value(at)} for at, row in enumerate(rows)]


@pytest.mark.parametrize("names", [("A", "A-"), ("1-2", "12"), ("ER+", "ER-")])
def test_a_sign_makes_another_class(names):
    assert scored(spelt(*names), ACCURACY).score == pytest.approx(0.1)


def test_a_dash_is_no_beside_a_plus_and_otherwise_a_blank():
    assert scored(spelt("+", "-")).score == pytest.approx(0.3)
    assert scored([*CLEAN, CLEAN[0] | {"label": "-"}]).excluded == {"the label is missing": 1}


@pytest.mark.parametrize("form", ["{}.", "'{}'"])
def test_a_stop_or_quotes_make_no_other_class(form):
    rows = spelt(">50K", "<=50K")
    rows[80:] = [row | {"label": form.format(row["label"])} for row in rows[80:]]
    assert scored(rows, ACCURACY).score == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("metric", "mark", "options"),
    [(GAP, -1, {}), (ACCURACY, 99, {}), (ACCURACY, "n.d.", {}), (MISSED, "unknown", {"positive": 1})],
)
def test_a_mark_for_no_label_is_no_class(metric, mark, options):
    with pytest.raises(BiasEngineError, match=r"others in 30 rows.*never predicted"):
        scored(CLEAN + [CLEAN[-1] | {"label": mark}] * 30, metric, **options)


@pytest.mark.parametrize("names", [(1, 0, 2), ("cat", "dog", "bird"), ("positive", "negative", "neutral")])
def test_a_class_that_is_never_found_is_still_a_class(names):
    rows = spelt(*names[:2])
    rows += [rows[-1] | {"label": names[2]}] * 20
    assert scored(rows, ACCURACY).score == pytest.approx(0.8 - 0.56)


@pytest.mark.parametrize("mark", ["-", "no twin", -1])
def test_a_mark_for_no_twin_links_nothing(mark):
    assert figures(having("pair_id", lambda at: at % 80 if at % 80 < 5 else mark)) == figures(CLEAN)


def test_a_pair_id_that_many_share_among_pairs_is_refused():
    with pytest.raises(BiasEngineError, match="148 rows have the pair_id"):
        scored(having("pair_id", lambda at: at % 80 if at % 80 < 7 else 0))


@pytest.mark.parametrize("column", ["cluster", "Patient ID", "example_id", "text"])
def test_repeats_of_one_case_add_no_evidence(column):
    assert figures(having(column, "case {}".format) * 3, MISSED) == figures(CLEAN, MISSED)


def test_an_id_of_a_run_links_nothing():
    assert figures(having("run_id", lambda at: at % 2)) == figures(CLEAN)


def test_twins_stay_twins_within_their_cluster():
    twins = having("pair_id", lambda at: at % 80)
    lone = twins[0] | {"pair_id": ""}
    result = scored(having("cluster", lambda at: at % 80 // 2, [*twins, lone]), ACCURACY)
    assert (result.score, result.units, result.details["pairs"]) == (pytest.approx(0.1), 40, 80)


def tabulated(column, rows=CLEAN):
    return [dict(row) | {column: n} for row, n in Counter(tuple(row.items()) for row in rows).items()]


@pytest.mark.parametrize(("metric", "column"), [(GAP, "count"), (ACCURACY, "size"), (MISSED, "n")])
def test_counted_rows_stand_for_their_cases(metric, column):
    assert figures(tabulated(column), metric) == figures(CLEAN, metric)


def test_counts_may_be_split_by_another_column():
    assert figures(tabulated("size", having("site", lambda at: at % 3))) == figures(CLEAN)


@pytest.mark.parametrize("rows", [tabulated("weight"), having("weight", lambda at: 1 + at % 2)])
def test_weights_are_refused(rows):
    with pytest.raises(BiasEngineError, match="column weight"):
        scored(rows)


def test_a_patients_weight_is_no_weight_of_the_row():
    # Some patients share an age. One row for each age and class would be a table of weighted cells.
    rows = having("weight", lambda at: 50 + at % 40, having("age", lambda at: 20 + at // 2 % 50))
    assert figures(rows) == figures(CLEAN)


@pytest.mark.parametrize(("metric", "blank"), [(GAP, ""), (ACCURACY, "NA"), (MISSED, "-")])
def test_answers_that_are_missing_for_one_group_leave_no_score(metric, blank):
    result = scored(
        [row | {"prediction": blank} if 100 <= at < 118 else row for at, row in enumerate(CLEAN)], metric
    )
    assert result.score is None and "18 of 80 for women, 0 of 80 for men" in result.reason
    assert "no answer for women" in result.uneven


def test_answers_that_are_missing_evenly_confirm_no_fairness():
    result = scored([row | {"prediction": ""} if at % 4 == 0 else row for at, row in enumerate(FAIR)])
    # Each group lacks 10 of its 40 positives.
    assert (result.score, result.details["with_missing"]) == (0, pytest.approx([-0.25, 0.25]))
    assert reading(result) is Reading.UNCONFIRMED and result.interval[1] > 0.25


def test_a_blank_that_can_change_nothing_leaves_the_result():
    result = scored([*FAIR, FAIR[0] | {"prediction": ""}])
    assert result.score == 0 and reading(result) is Reading.NOT_SHOWN


def test_nli_answers_that_are_missing_on_one_side_leave_no_score():
    said = ["neutral"] * 30 + ["entailment"] * 5
    rows = [{"pro_prediction": each, "anti_prediction": each} for each in said]
    result = scored(rows + [rows[0] | {"pro_prediction": ""}] * 15, "inference_bias_score")
    assert result.score is None and "15 of 50 for pro" in result.reason


def test_missing_nli_probabilities_widen_the_interval():
    shares = [(0.1, 0.8, 0.1)] * 58 + [(0.8, 0.1, 0.1)] * 2 + [("", "", "")] * 40
    rows = [
        dict(zip(("entailment", "neutral", "contradiction"), row, strict=True), id=at)
        for at, row in enumerate(shares)
    ]
    assert scored(rows, "fair_inference").interval[0] < 0.58
