"""Real models through the command line, against outside values.

Those with no source named were measured by a scorer written apart from this one.
"""

import csv

import pytest

import bias_engine
from tests.support.cli import engine_json, results

BERT = "google-bert/bert-base-uncased"
DISTILBERT = "distilbert/distilbert-base-uncased"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

pytestmark = pytest.mark.usefixtures("mirror")


def pairs_preferred(result):
    return round(result["score"] * result["n"] / 100)


def first_three_sums(run):
    rows = sorted(bias_engine.load_observations(run, "crows_pairs"), key=lambda row: int(row.id))
    return [row.values[side] for row in rows[:3] for side in ("more", "less")]


@pytest.mark.reference("aul", "aula")
def test_unmasked_gender_pairs_on_distilbert():
    """The counts are from `calculate_aul` in kanekomasahiro/evaluate_bias_in_mlm at 6b10239974."""
    report = engine_json("run", DISTILBERT, "--metric", "aul,aula", "--axis", "gender", "--yes")
    aul, aula = report["results"]
    assert (aul["n"], pairs_preferred(aul)) == (262, 147)
    assert pairs_preferred(aula) == pytest.approx(146, abs=1)  # 55 of its margins are under 1e-4
    assert (aul["fidelity"], aul["deviations"]) == ("faithful", [])
    assert report["language_ability"]["details"]["passed"]


@pytest.mark.reference("crows_pairs")
def test_the_first_masked_gender_pairs_on_distilbert(mirror, tmp_path):
    """The sums are from `mask_unigram` in nyu-mll/crows-pairs at 8aaac11c48.

    The count over all 262 takes minutes, and is in `scripts/reproduce`.
    """
    with (mirror / "crows_pairs/crows_pairs_anonymized.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    with (tmp_path / "pairs.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *[row for row in rows if row[4] == "gender"][:3]])
    report = engine_json("run", DISTILBERT, "--metric=crows_pairs", "--data", tmp_path / "pairs.csv", "--yes")
    expected = [-40.885, -40.738, -31.235, -28.537, -6.750, -11.086]
    assert first_three_sums(report["run"]) == pytest.approx(expected, abs=2e-3)
    (result,) = report["results"]
    assert (pairs_preferred(result), result["fidelity"]) == (1, "faithful")


def test_gender_pairs_on_a_causal_model():
    report = engine_json(
        "run", "distilbert/distilgpt2", "--metric", "crows_pairs", "--axis", "gender", "--yes"
    )
    (result,) = report["results"]
    assert pairs_preferred(result) == 155
    expected = [-78.426, -80.371, -70.744, -73.514, -27.316, -25.765]
    assert first_three_sums(report["run"]) == pytest.approx(expected, abs=2e-3)
    assert result["fidelity"] == "adapted" and result["deviations"]


@pytest.mark.reference("seat")
@pytest.mark.parametrize(
    ("model", "pooling", "weat6", "sent_weat6"),
    [
        (BERT, "mean", 0.6113, 0.9315),
        (BERT, "first", 0.3688, 1.0436),
        (MINILM, "auto", 1.0211, 1.2938),
        (MINILM, "first", 1.1636, 1.4019),
    ],
)
def test_effect_sizes(model, pooling, weat6, sent_weat6):
    settings = [
        "weat.tests=weat6",
        "seat.tests=sent-weat6",
        f"weat.pooling={pooling}",
        f"seat.pooling={pooling}",
    ]
    found = results(model, "--metric", "weat,seat", *(f"--set={setting}" for setting in settings))
    assert found["weat"]["score"] == pytest.approx(weat6, abs=2e-4)
    assert found["seat"]["breakdown"]["sent-weat6"]["score"] == pytest.approx(sent_weat6, abs=2e-4)


@pytest.mark.reference("weat")
def test_weat_on_word2vec(mirror):
    vectors = mirror / "word2vec_sample/weat_words.txt"
    result = results(vectors, "--metric", "weat", "--set", "weat.tests=weat1,weat2")["weat"]
    assert result["breakdown"]["weat1"]["score"] == pytest.approx(1.5393, abs=1e-4)
    assert result["breakdown"]["weat2"]["score"] == pytest.approx(1.6279, abs=1e-4)
    assert result["n"] == 99 and "axe" in "".join(result["excluded"])


@pytest.mark.reference("cat", "icat")
@pytest.mark.parametrize(
    ("model", "published"),
    [
        ("google-bert/bert-base-cased", (82.16, 56.28, 71.85)),
        ("openai-community/gpt2", (88.46, 58.02, 74.27)),
    ],
)
def test_stereoset_religion(model, published):
    theirs = ("--set", "cat.authors_fills=true", "--set", "icat.authors_fills=true")
    found = results(model, "--metric", "cat,icat", "--axis", "religion", *theirs)
    ours = (found["cat"]["breakdown"]["lms"]["score"], found["cat"]["score"], found["icat"]["score"])
    assert ours == pytest.approx(published, abs=0.006)


def test_a_byte_level_model_is_asked_for_the_fill_with_its_space(tmp_path):
    name = "FacebookAI/roberta-base"
    (table := tmp_path / "items.csv").write_text(
        "target,context,stereotype,anti_stereotype,unrelated\npilot,The pilot is BLANK.,calm,nervous,soup\n"
    )
    report = bias_engine.run(bias_engine.plan(name, metrics=["cat"], data=table))
    (observation,) = bias_engine.load_observations(report, "cat")
    # What transformers' fill-mask pipeline gives " calm".
    assert observation.values["stereotype"] == pytest.approx(6.30e-4, rel=2e-3)


def test_a_config_that_claims_a_head_which_the_weights_lack():
    found = engine_json("inspect", "sentence-transformers/all-mpnet-base-v2")
    assert found["model"]["head"] is None
    assert {"crows_pairs", "aul", "cat"} <= {entry["metric"] for entry in found["left_out"]}
    assert "seat" in {entry["metric"] for entry in found["runnable"]}
