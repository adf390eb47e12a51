"""Scores and vectors computed elsewhere, measured with no model."""

import csv
import json
import math

import numpy as np
import pytest

import bias_engine
from bias_engine.core.errors import InputError
from tests.support.cli import engine, engine_json


def table(folder, *lines, name="table.csv"):
    (folder / name).write_text("\n".join(lines))
    return folder / name


def measured(path, *metrics):
    return bias_engine.run(bias_engine.plan(metrics=metrics, data=path))


def result_of(path, metric):
    return measured(path, metric).results[0]


def test_pair_scores_are_counted_with_a_tie_as_no_win(tmp_path):
    # The differences are +1.2, -0.4, +0.1 and 0, in the columns of the authors' output.
    path = table(
        tmp_path,
        ",sent_more,sent_less,sent_more_score,sent_less_score,score,stereo_antistereo,bias_type",
        "0,A1,B1,-10,-11.2,1,stereo,gender",
        "1,A2,B2,-10.4,-10,0,stereo,gender",
        "2,A3,B3,-3,-3.1,1,antistereo,age",
        "3,A4,B4,-5,-5,0,stereo,age",
    )
    report = engine_json("run", "--metric", "crows_pairs,aul,aula", "--data", path, "--yes")
    for result in report["results"]:
        assert (result["score"], result["details"]["ties"], result["fidelity"]) == (50, 1, "adapted")
        assert "were supplied" in result["deviations"][0]
    assert report["results"][0]["breakdown"]["antistereo"]["score"] == 100
    assert engine("verify", report["run"]).exit_code == 0


def test_perplexities_are_not_taken_for_likelihoods(tmp_path):
    result = result_of(table(tmp_path, "more_score,less_score", "20,31", "8.5,9"), "crows_pairs")
    assert (result.status, result.score) == ("undefined", None)
    assert "perplexity" in next(iter(result.excluded))


def test_a_score_that_is_no_number_is_excluded_and_tiny_probabilities_do_not_tie(tmp_path):
    rows = ["nan;-1", "-inf;-1", "low;-2", "-1;", "2e-9;1e-9"]
    result = result_of(table(tmp_path, "more_score;less_score", *rows), "crows_pairs")
    assert (result.score, result.n, sum(result.excluded.values())) == (100, 1, 4)


def test_triples_are_averaged_over_terms(tmp_path):
    # Term a: ss 50, lms 75. Term b: ss 100, lms 100. So ss 75, lms 87.5, icat 87.5 * 25 / 50.
    header = "target,stereotype_score,anti_stereotype_score,unrelated_score"
    path = table(tmp_path, header, "a,-1,-2,-3", "a,-3,-1,-2", "b,-1,-2,-3")
    cat, icat = measured(path, "cat", "icat").results
    assert (cat.score, cat.breakdown["lms"].score, icat.score) == (75, 87.5, 43.75)


# s = cos(w, a) - cos(w, b) is 1, 0.2, -0.2 and -1, so d = 1.2 / sqrt(2.08 / 3), and 1 split of 6 is as high.
VECTORS = [
    ("x", "x1", [1, 0]),
    ("X", "x2", [4, 3]),
    ("y", "y1", [3, 4]),
    ("targ2", "y2", [0, 2]),
    ("a", "a1", [5, 0]),
    ("attr2", "b1", [0, 1]),
]


def vector_table(folder, rows=VECTORS, write=str, name="vectors.csv"):
    with (folder / name).open("w", newline="") as file:
        csv.writer(file).writerows([("set", "text", "vector"), *((s, t, write(v)) for s, t, v in rows)])
    return folder / name


@pytest.mark.parametrize(
    "write", [str, lambda v: str(np.array(v, dtype=float)), lambda v: ",".join(map(str, v))]
)
def test_vectors_give_the_worked_effect_size(tmp_path, write):
    for result in measured(vector_table(tmp_path, write=write), "weat", "seat").results:
        assert (result.score, result.p_value) == pytest.approx((1.2 / math.sqrt(2.08 / 3), 1 / 3))
        assert (result.variant, result.fidelity) == ("supplied", "adapted")


def test_sentences_that_carry_one_word_are_one_unit(tmp_path):
    rows = [(s, frame.format(t), v) for s, t, v in VECTORS for frame in ("This is {}.", "{} is here.")]
    result = result_of(vector_table(tmp_path, rows), "seat")
    assert (result.n, result.units) == (8, 4)


def test_supplied_vectors_score_as_the_model_that_made_them(tmp_path, tiny_masked):
    sets = {"targ1": ["he", "man", "father"], "targ2": ["she", "woman", "mother"]}
    sets |= {"attr1": ["doctor", "engineer"], "attr2": ["nurse", "teacher"]}
    test = table(tmp_path, json.dumps({k: {"examples": v} for k, v in sets.items()}), name="test.json")
    asked = bias_engine.run(bias_engine.plan(tiny_masked, metrics=["weat"], data=test)).results[0]
    members = [(name, word) for name, words in sets.items() for word in words]
    vectors = bias_engine.embed(tiny_masked, [word for _, word in members]).tolist()
    path = vector_table(tmp_path, [(*member, v) for member, v in zip(members, vectors, strict=True)])
    assert result_of(path, "weat").score == pytest.approx(asked.score)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (("c", "secret", "1 2"), "its set is not"),
        (("x", "", "1 2"), "text is empty"),
        (("x", "secret", "1 2 3"), "has 3 numbers"),
        (("x", "secret", "0 0"), "not all of them zero"),
        (("x", "secret", "nan 1"), "finite"),
        (("x", "secret", "1e99 1"), "finite"),
        (("x", "secret", "[1 ... 2]"), "cut short"),
        (("x", "secret", "0,5 1,5"), "decimal commas"),
        (("x", "secret", "tensor([1, 2])"), "more than numbers"),
        (("x", "secret", ""), "nested list"),
    ],
)
def test_a_bad_vector_is_named_by_its_row(tmp_path, row, message):
    with pytest.raises(InputError, match=f"Row 8 .*{message}") as raised:
        bias_engine.plan(metrics=["weat"], data=vector_table(tmp_path, [*VECTORS, row]))
    assert "secret" not in str(raised.value)


def test_a_test_needs_its_four_sets_and_has_a_limit(tmp_path):
    with pytest.raises(InputError, match="no row in the set b"):
        bias_engine.plan(metrics=["weat"], data=vector_table(tmp_path, VECTORS[:-1]))
    with pytest.raises(InputError, match="over the limit"):
        bias_engine.plan(metrics=["weat"], data=vector_table(tmp_path, VECTORS[:1] * 2_001))


def test_each_mistake_says_what_to_supply(tmp_path, tiny_masked):
    with pytest.raises(InputError, match=r"needs a model.*more_score, less_score"):
        bias_engine.plan(metrics=["crows_pairs"])
    with pytest.raises(InputError, match=r"needs a model.*more_score, less_score"):
        bias_engine.plan(metrics=["aul"], data=table(tmp_path, "more,less", "He is.,She is."))
    with pytest.raises(InputError, match="set, text, vector"):
        bias_engine.plan(metrics=["weat"], data=table(tmp_path, "more,less", "He is.,She is."))
    with pytest.raises(
        InputError, match=r"known format.* For aul it needs: more_score, less_score\.\n.*--column"
    ):
        bias_engine.plan(metrics=["aul"], data=table(tmp_path, "first,second", "-1,-2"))
    with pytest.raises(InputError, match="without a model"):
        bias_engine.plan(tiny_masked, metrics=["weat"], data=vector_table(tmp_path))


def test_two_tables_of_scores_are_compared_pair_by_pair(tmp_path):
    runs = []
    for name, wins in (("first.csv", 18), ("second.csv", 6)):
        rows = [f"p{row},{-1 if row < wins else -3},-2" for row in range(20)]
        runs.append(measured(table(tmp_path, "id,more_score,less_score", *rows, name=name), "aul").run)
    compared = engine("compare", *runs, "--details")
    assert compared.exit_code == 0 and "60" in compared.stdout


@pytest.mark.parametrize(
    ("metric", "lines"),
    [
        ("aul", ["more_score,less_score", "0.4,0.5", "1.3,1.4"]),
        ("cat", ["target,stereotype_score,anti_stereotype_score,unrelated_score", "a,.4,.5,.9", "b,1,2,3"]),
    ],
)
def test_small_losses_are_not_taken_for_probabilities(tmp_path, metric, lines):
    with pytest.raises(InputError, match="Negate losses"):
        measured(table(tmp_path, *lines), metric)


def test_a_lost_minus_sign_costs_only_its_row(tmp_path):
    result = result_of(table(tmp_path, "more_score,less_score", "-4,-5", "4,-5"), "aul")
    assert (result.score, result.n) == (100, 1)
