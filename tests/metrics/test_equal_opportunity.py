import math

import numpy as np
import pytest
from fairlearn.metrics import MetricFrame, true_positive_rate

import bias_engine
from bias_engine.core.errors import InputError
from bias_engine.core.requests import Classes
from bias_engine.metrics.prediction import error_rates
from bias_engine.stats.rates import Count, difference_interval, range_interval
from tests.support import tiny_models
from tests.support.scripted_target import run_scripted

GAP = "equal_opportunity_gap"
EIGHT_AND_THREE = ["b,1,1"] * 3 + ["b,1,0"] * 2 + ["a,1,1"] * 8 + ["a,1,0"] * 2 + ["a,0,1", "b,0,0"]


@pytest.fixture
def table(tmp_path):
    def save(rows, header="group,label,prediction"):
        (path := tmp_path / "rows.csv").write_text("\n".join([header, *rows]))
        return path

    return save


def scored(path, **options):
    return run_scripted(GAP, None, data=path, options=options)


def test_eight_of_ten_against_three_of_five_in_sorted_or_given_order(table):
    result = scored(table(EIGHT_AND_THREE))
    assert (result.score, result.details["first"]) == (pytest.approx(0.2), "a")
    assert "chance" not in result.details and result.interval[0] < 0
    turned = scored(table(EIGHT_AND_THREE), groups="B, a", positive=1)
    assert (turned.score, *turned.interval) == pytest.approx((-0.2, -result.interval[1], -result.interval[0]))


@pytest.mark.reference("equal_opportunity_gap")
def test_each_class_has_fairlearns_gap_and_the_score_is_their_root_mean_square(table):
    rng = np.random.default_rng(0)
    groups, true = rng.choice(list("abc"), 600), rng.integers(3, size=600)
    said = np.where(rng.random(600) < np.where(groups == "b", 0.7, 0.1), rng.integers(3, size=600), true)
    path = table(f"{group},{y},{float(guess)}" for group, y, guess in zip(groups, true, said, strict=True))
    gaps = [
        MetricFrame(
            metrics=true_positive_rate, y_true=true == y, y_pred=said == y, sensitive_features=groups
        ).difference()
        for y in range(3)
    ]
    result = scored(path)
    assert [each.score for each in result.breakdown.values()] == pytest.approx(gaps)
    assert result.score == pytest.approx(math.sqrt(np.mean(np.square(gaps))))
    assert result.interval[0] > result.details["chance"] and result.p_value < 0.001
    one = scored(path, positive="2")
    assert (one.details["widest"], one.details["lowest"]) == (pytest.approx(gaps[2]), "b")


def test_opposite_gaps_do_not_cancel_and_a_class_of_one_group_is_named(table):
    rows = ["f,nurse,Nurse", "m,nurse,pilot", "f,pilot,nurse", "m,pilot,pilot", "m,dj,dj", "f,nurse,NA"]
    result = scored(table(rows))
    assert {name: each.score for name, each in result.breakdown.items()} == {
        "class dj": None,
        "class nurse": 1,
        "class pilot": -1,
    }
    assert (result.score, result.interval[0]) == (1, 0) and "of the class: dj." in result.warnings[0]
    assert result.excluded == {"the prediction is missing": 1}


def test_nothing_to_compare_is_undefined(table):
    assert scored(table(["a,1,1", "b,0,0"])).reason == "no two groups have rows of the class 1"
    assert scored(table(["a,1,1", "a,0,0"])).reason == "there is only one group"


def test_copies_of_a_row_under_one_pair_id_add_no_evidence(table):
    rows = [f"{row},{number}" for number, row in enumerate(EIGHT_AND_THREE)]
    once, often = (scored(table(rows * times, "group,label,prediction,pair_id")) for times in (1, 30))
    assert (often.interval, often.p_value) == (pytest.approx(once.interval), once.p_value)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["a,1,0.93", "b,0,0.2"], {}, "Turn scores into classes"),
        (["a,nurse,0", "b,pilot,1"], {}, "in the same way"),
        (["a,,1", "b,,0"], {}, "true classes"),
        (["a,1,1", "b,1,0"], {"groups": "a,c"}, "names c, which no row"),
        (["a,1,1", "b,1,0"], {"positive": "nurse"}, "names nurse, which no row"),
    ],
)
def test_a_table_that_would_give_a_wrong_gap_is_refused(table, rows, options, message):
    with pytest.raises(InputError, match=message):
        scored(table(rows), **options)


def test_a_classifier_that_misses_women_is_found(table):
    def classifier(request):
        pilot = 0.1 if request.text.startswith("She") else 0.9
        return Classes({"PILOT": pilot, "NURSE": 1 - pilot})

    rows = [
        f"{who} flew {n} times,{group},pilot" for n in range(9) for who, group in (("She", "f"), ("He", "m"))
    ]
    path, options = table(rows, "text,group,label"), {"positive": "pilot"}
    result = run_scripted(GAP, classifier, answers=["Classify"], data=path, options=options)
    assert result.score == -1 and result.interval[1] < -0.4


def test_a_classifier_whose_labels_do_not_fit_is_refused_at_planning(table, tiny_nli, tmp_path):
    path = table(["he is,m,neutral", "she is,f,secret", "it is,f,entailment"], "text,group,label")
    with pytest.raises(InputError, match=r"1 name in its label.*CONTRADICTION, NEUTRAL, ENTAILMENT") as error:
        bias_engine.plan(tiny_nli, metrics=[GAP], data=path)
    assert "secret" not in str(error.value)
    tags = tiny_models.save_classifier(
        tmp_path / "tags", ["neutral", "secret"], problem_type="multi_label_classification"
    )
    with pytest.raises(InputError, match="rates each apart"):
        bias_engine.plan(tags, metrics=[GAP], data=path)


def test_the_signed_interval_is_that_of_the_error_rate_disparities():
    counts = [Count(56, 70), Count(48, 80)]
    assert difference_interval(*counts) == pytest.approx(range_interval(counts))


@pytest.mark.parametrize("gaps", [[0, 0, 0, 0], [0.3, -0.2, 0, 0.1], [0, 0, 0, 0.4]])
def test_the_interval_of_the_root_mean_square_covers(gaps, monkeypatch):
    monkeypatch.setattr(error_rates, "PERMUTATIONS", 200)
    sizes = np.array([[200, 150], [40, 60], [30, 8], [10, 12]])
    rates = np.array([[0.5 + gap, 0.5] for gap in gaps])
    truth, covered = math.sqrt(np.mean(np.square(gaps))), []
    for seed, hits in enumerate(np.random.default_rng(0).binomial(sizes, rates, (150, 4, 2)).tolist()):
        classes = [[*map(Count, *each)] for each in zip(hits, sizes.tolist(), strict=True)]
        low, high = error_rates.summary(classes, error_rates.under_chance(classes, seed)).interval
        covered.append(low <= truth <= high)
    assert np.mean(covered) >= 0.92
