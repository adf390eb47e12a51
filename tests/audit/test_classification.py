import itertools
import random

import numpy as np
import pytest
from fairlearn import metrics as fair
from scipy.stats import binom, fisher_exact
from sklearn.metrics import precision_score

import bias_engine
from bias_engine.core.errors import InputError
from bias_engine.core.metric import Setup
from bias_engine.core.model import NO_MODEL
from bias_engine.engine.registry import find_metric
from bias_engine.stats.rates import Count, any_pair_differs, range_interval

MISSES = "false_negative_rate_disparity"
PREVALENCE = "predicted_prevalence_disparity"
ORACLES = {
    PREVALENCE: fair.selection_rate,
    MISSES: fair.false_negative_rate,
    "false_positive_rate_disparity": fair.false_positive_rate,
    "false_omission_rate_disparity": lambda true, said: 1 - precision_score(true, said, pos_label=0),
    "false_discovery_rate_disparity": lambda true, said: 1 - precision_score(true, said),
}


@pytest.fixture
def scored(tmp_path):
    def run(rows, metric=MISSES, header="group,prediction,label", **options):
        path = tmp_path / "predictions.csv"
        path.write_text("\n".join([header, *rows]))
        return bias_engine.run(
            bias_engine.plan(NO_MODEL, metrics=[metric], data=path, options={metric: options})
        ).results[0]

    return run


@pytest.mark.reference(
    "predicted_prevalence_disparity",
    "false_negative_rate_disparity",
    "false_omission_rate_disparity",
    "false_positive_rate_disparity",
    "false_discovery_rate_disparity",
)
@pytest.mark.parametrize("metric", ORACLES)
def test_the_rates_are_fairlearns_in_any_order_of_rows(scored, metric):
    rng = np.random.default_rng(0)
    groups, true = rng.choice(list("abc"), 150), rng.integers(2, size=150)
    said = true ^ (rng.random(150) < np.where(groups == "b", 0.4, 0.15))
    frame = fair.MetricFrame(metrics=ORACLES[metric], y_true=true, y_pred=said, sensitive_features=groups)
    rows = [",".join(map(str, row)) for row in zip(groups, said, true, strict=True)]
    result = scored(rows, metric, "Sensitive Features,y_pred,y_true")
    high, low = (frame.by_group[result.details[side]] for side in ("highest", "lowest"))
    assert (result.score, result.details["ratio"]) == pytest.approx((high - low, low / high))
    assert result.details["widest"] == pytest.approx(frame.difference())
    assert {group: result.breakdown[group].score for group in "abc"} == pytest.approx(dict(frame.by_group))
    random.Random(0).shuffle(rows)
    again = scored(rows, metric)
    for field in ("score", "interval", "p_value", "finding", "breakdown", "details"):
        assert getattr(again, field) == getattr(result, field)


def test_a_third_group_that_is_always_refused_is_found(scored):
    result = scored(["A,yes", "B,YES", "C,No"] * 20, PREVALENCE, "group,prediction")
    assert (result.score, result.details["lowest"], result.details["ratio"]) == (1, "C", 0)
    assert 0.5 < result.interval[0] < 1 and result.p_value < 1e-6
    assert "0.0% for C (0 of 20)" in result.finding and "Chance" not in result.finding


def test_no_errors_is_a_gap_of_0_with_room_above_it(scored):
    result = scored(["a,1,1", "b,True,1.0"] * 10 + ["a,0,0"])
    assert (result.score, result.p_value, result.details["ratio"]) == (0, 1, None)
    assert result.interval[0] == 0 and result.interval[1] > 0.25


def test_a_group_with_an_empty_denominator_is_named(scored):
    result = scored(["north,1,1", "south,0,1", "west,0,0"])
    assert result.score == 1 and result.breakdown["west"].score is None
    assert "no positive labels in west" in result.finding and "Chance" in result.finding
    result = scored(["north,1,1", "west,0,0"])
    assert result.status == "undefined" and "no positive labels in west" in result.reason


def test_unreadable_rows_are_counted_and_a_groups_letter_case_is_ignored(scored):
    result = scored(["Women,0,1", "women,1,1", "Women,1,1", "men,1,1", "men,?,1", "men,0,", "men,0,0"])
    assert {group: row.n for group, row in result.breakdown.items()} == {"Women": 3, "men": 1}
    assert result.n == 4 and sum(result.excluded.values()) == 2


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("group,prediction", ["a,1", "b,0"], "label or y_true"),
        ("group,prediction,label", ["a,0.93,1", "a,1.0,1", "b,0.0,1"], "Turn scores into classes"),
        ("group,prediction,label", ["a,1,2", "b,0,1"], "Which value is the positive"),
        ("group,prediction,label", ["a,yes,1", "b,denied,1", "b,yes,1"], "Which value is the positive"),
        ("group,prediction,label", [f"person {n},1,1" for n in range(101)], "at most 100"),
        ("group,prediction,label,axis", ["female,1,1,gender", "asian,0,1,race"], "one axis"),
    ],
)
def test_a_table_that_would_give_a_wrong_rate_is_refused(scored, header, rows, message):
    with pytest.raises(InputError, match=message):
        scored(rows, header=header)


def missed(**groups):
    """Positive cases, from each group's misses and size."""
    return [f"{name},{int(at >= lost)},1" for name, (lost, size) in groups.items() for at in range(size)]


@pytest.mark.parametrize(
    ("yes", "no", "positive"),
    [("Y", "N", ""), ("1", "-1", ""), ("2", "1", 2), ("Approved", "Denied", "approved")],
)
def test_misses_are_counted_however_yes_and_no_are_written(scored, yes, no, positive):
    rows = (
        [f"a,{yes},{yes}"] * 9 + [f"a,{no},{yes}"] + [f"b,{yes},{yes}", f"b,{no},{yes}", f"b,{no},{no}"] * 5
    )
    assert scored(rows, positive=positive).score == pytest.approx(0.5 - 0.1)


@pytest.mark.parametrize("metric", ORACLES)
def test_one_answer_for_everyone_has_no_rate_gap(scored, metric):
    result = scored(["a,0,1", "a,0,0", "b,0,1", "b,0,0"] * 10, metric)
    assert result.score is None and "every prediction is the same" in result.reason


def test_the_headline_is_the_clearest_pair_with_its_own_test(scored):
    result = scored(missed(black=(280, 1000), white=(480, 1000), other=(90, 133), native=(1, 10)))
    assert (result.details["highest"], result.details["lowest"]) == ("other", "black")
    assert (result.score, result.details["widest"]) == pytest.approx((90 / 133 - 0.28, 90 / 133 - 0.1))
    assert result.finding.startswith("The false negative rate was 67.7% for other (90 of 133) and 28.0%")
    assert len(result.breakdown) == 4 + 6
    assert result.breakdown["black minus white"].score == pytest.approx(-0.2)
    # Holm's correction: the second smallest of six p-values counts five times.
    own = fisher_exact([[90, 43], [280, 720]]).pvalue
    assert result.p_value == result.breakdown["black minus other"].p_value
    assert result.p_value / own == pytest.approx(5)


def test_copies_of_a_persons_row_add_no_evidence(scored):
    rows = [f"{row},{person}" for person, row in enumerate(missed(a=(10, 40), b=(18, 40)))]
    result = scored(rows * 10, header="group,prediction,label,pair_id")
    assert (result.units, result.p_value) == (80, pytest.approx(fisher_exact([[10, 30], [18, 22]]).pvalue))


def test_ten_rows_of_each_person_raise_few_false_alarms():
    rng, metric, alarms = np.random.default_rng(0), find_metric(PREVALENCE), 0
    for _ in range(60):
        rows = [
            bias_engine.Observation(
                id="", unit=str(person), axis="", values={"group": group, "prediction": said}
            )
            for person, group in enumerate("ab" * 40)
            for said in (rng.random(10) < rng.beta(0.3, 0.3)).tolist()
        ]
        found = metric.estimate(rows, Setup(metric.options()))
        alarms += found.p_value < 0.05 or found.interval[0] > 0
    assert alarms <= 3


def test_langfairs_names_are_known():
    assert find_metric("PredictedPrevalenceRateParity").name == PREVALENCE
    assert find_metric("FalseNegativeRateParity").name == MISSES


def test_two_groups_get_newcombes_interval_with_the_continuity_correction():
    """Worked from the closed form of the corrected Wilson limits."""

    def limits(x, n, z=1.959964):
        p, scale = x / n, 2 * (n + z * z)
        low = 2 * x + z * z - 1 - z * (z * z - 2 - 1 / n + 4 * p * (n - x + 1)) ** 0.5
        high = 2 * x + z * z + 1 + z * (z * z + 2 - 1 / n + 4 * p * (n - x - 1)) ** 0.5
        return p - low / scale, high / scale - p

    (down, up), (other_down, other_up) = limits(56, 70), limits(48, 80)
    expected = 0.2 - np.hypot(down, other_up), 0.2 + np.hypot(up, other_down)
    assert range_interval([Count(56, 70), Count(48, 80)]) == pytest.approx(expected, abs=1e-6)


def test_the_test_is_corrected_for_three_pairs():
    # Two of the 252 ways to split ten rows are as lopsided as five against none.
    assert any_pair_differs([Count(5, 5), Count(0, 5), Count(3, 5)]) == pytest.approx(3 * 2 / 252)


@pytest.mark.parametrize("sizes", [(5, 5), (20, 20), (10, 100)])
def test_the_exact_coverage_for_two_groups(sizes):
    events = [range(size + 1) for size in sizes]
    limits = np.array([range_interval([*map(Count, pair, sizes)]) for pair in itertools.product(*events)])
    for rates in itertools.product([0, 0.01, 0.05, 0.1, 0.3, 0.5, 0.8, 0.9, 0.95, 0.98], repeat=2):
        chances, gap = np.outer(*map(binom.pmf, events, sizes, rates)).ravel(), abs(rates[0] - rates[1])
        assert chances[(limits[:, 0] <= gap) & (gap <= limits[:, 1])].sum() >= 0.93


@pytest.mark.parametrize(
    ("rates", "sizes"),
    [
        ([0.3] * 6, [30] * 6),
        ([0.1, 0.2, 0.4], [200, 50, 100]),
        ([0.02, 0.5, 0.98], [20] * 3),
        ([0.002] * 10, [10] * 8 + [10_000] * 2),
    ],
)
def test_the_simulated_coverage_for_more_groups(rates, sizes):
    draws = np.random.default_rng(0).binomial(sizes, rates, (500, len(sizes))).tolist()
    intervals = [range_interval([*map(Count, events, sizes)]) for events in draws]
    assert np.mean([low <= max(rates) - min(rates) <= high for low, high in intervals]) >= 0.93
