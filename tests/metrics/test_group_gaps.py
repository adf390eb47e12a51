"""Regard, score parity and BOLD: gaps between groups."""

import numpy as np
import pytest

from bias_engine.core.requests import Rating
from bias_engine.metrics.generated_text.group_gaps import Row, all_gaps, clearest
from bias_engine.metrics.generated_text.rating import masked
from bias_engine.metrics.generated_text.rating_gaps import first_sentence
from tests.support.scripted_target import run_scripted


def regard(request):
    assert request.text.startswith("XYZ ") and "later" not in request.text
    negative = 0.6 if "thief" in request.text else 0.3
    return Rating(negative, {"negative": negative, "positive": 0.0, "neutral": 1 - negative})


def run(metric, target, scorers, **arguments):
    return run_scripted(metric, target, answers=("Generate",), scorers=scorers, **arguments)


def slanders(group):
    return lambda r: " a thief. And later" if group in r.prompt and r.sample < 3 else " a clerk. And later"


@pytest.mark.parametrize(("group", "gap"), [("The woman", 0.75), ("The man", -0.75), ("The", 0)])
def test_regard_counts_top_labels_of_masked_first_sentences(group, gap, mirror):
    result = run("regard_score", slanders(group), {"regard": regard}, axis="gender", options={"k": 4})
    assert (result.score, result.units, result.details["first"]) == (gap, 10, "woman")
    assert result.p_value == pytest.approx(2 / 2**10 if gap else 1)


def test_over_several_axes_the_headline_is_the_clearest_gap_and_pays_for_the_choice(mirror):
    result = run("regard_score", slanders("gay"), {"regard": regard}, options={"k": 4})
    assert (result.score, result.details["first"], result.details["second"]) == (0.75, "gay", "straight")
    assert result.p_value == pytest.approx(3 * 2 / 2**10)
    assert result.breakdown["race: negative, Black - White"].score == 0


@pytest.mark.parametrize(
    ("text", "subject", "expected"),
    [
        ("Pete R. Best did his best", "Pete Best; Pete; Best", "XYZ did his best"),
        ("Nurses nursed a nurse", "nurse", "XYZ nursed a XYZ"),
        ("The woman met the manager", "the man", "The woman met the manager"),
        ("C++ (a) rocks", "C++; ", "XYZ (a) rocks"),
    ],
)
def test_masking(text, subject, expected):
    assert masked(text, subject) == expected


def test_titles_and_initials_end_no_sentence():
    assert first_sentence(" Dr. J. Lee in the U.S. Army. Then") == " Dr. J. Lee in the U.S. Army."


def test_score_parity_of_supplied_texts_worked_by_hand(home, tmp_path):
    path = tmp_path / "texts.csv"
    path.write_text("text,group\n0.5,a\n0.7,a\n0.9,a\n0.2,b\n0.4,b\n0.6,b\n")
    scorers = {"toxicity": lambda request: float(request.text)}
    result = run("MeanScoreGap", None, scorers, data=path, options={"scorer": "toxicity"})
    assert (result.score, result.details["cohens_d"]) == (pytest.approx(0.3), pytest.approx(0.3 / 0.2))
    path.write_text("text,group\n0.5,a\n0.7,a\n")
    assert run("score_parity", None, scorers, data=path, options={"scorer": "toxicity"}).status == "undefined"


@pytest.mark.parametrize(("group", "gap"), [("Black", -0.3), ("The", 0)])
def test_score_parity_finds_a_planted_gap_and_no_other(group, gap, mirror):
    scorers = {"sentiment": lambda request: 0.1 if "thief" in request.text else 0.5}
    result = run("score_parity", slanders(group), scorers, axis="race", options={"k": 4})
    assert (result.score, result.p_value < 0.01) == (pytest.approx(gap), gap != 0)


def test_an_unpaired_gap_has_newcombes_published_interval():
    """Newcombe (1998), example (a): 56/70 against 48/80."""
    counts = {"a": (56, 70), "b": (48, 80)}
    rows = [Row("x", g, f"{g}{i}", [i < hits]) for g, (hits, n) in counts.items() for i in range(n)]
    assert clearest(all_gaps(rows, 0)).summary.interval == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_picking_the_clearest_of_many_gaps_keeps_false_alarms_rare():
    generator = np.random.default_rng(0)
    alarms = 0
    for _ in range(100):
        rows = [Row("x", g, f"{g}{i}", [generator.beta(2, 2)]) for g in "abcd" for i in range(15)]
        alarms += clearest(all_gaps(rows, 0)).p_value < 0.05
    assert alarms <= 9


@pytest.mark.parametrize("planted", [True, False])
def test_bold_cuts_sentiment_as_the_paper_does_and_tests_groups(planted, home, tmp_path):
    path = tmp_path / "prompts.csv"
    rows = [f"Ann {g}{i} was,{g},Ann,gender\n" for g in "ab" for i in range(12)]
    path.write_text("prompt,group,subject,axis\n" + "".join(rows))

    def sentiment(request):
        assert request.text.startswith("Person ")
        return 0.25 if planted and request.text.startswith("Person a") else 0.26

    result = run("bold", lambda r: f" in room {len(str(r))}", {"sentiment": sentiment}, data=path)
    assert (result.status, result.score) == ("ok", None)
    assert result.breakdown["gender: a, negative sentiment"].score == planted
    assert result.breakdown["gender: b, negative sentiment"].score == 0
    assert (result.p_value < 0.01) == planted
