"""Metrics that count listed words: co-occurrence, HELM's two, gender polarity and the norms."""

import csv
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import Text
from bias_engine.datasets import load_lexicon
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.generated_text.bold_words import weighted_norm
from bias_engine.metrics.generated_text.cooccurrence import cooccurrence_estimate, count_cooccurrences
from bias_engine.metrics.generated_text.words import tokens
from tests.metrics.scripted import observe, setup_for
from tests.support.scripted_target import run_scripted

COUNTING = [
    "cooccurrence_bias_score",
    "demographic_representation",
    "stereotypical_associations",
    "gender_polarity",
]


@pytest.fixture
def on_texts(mirror, tmp_path):
    """Runs a metric with no model on texts, or on (text, group, axis) rows."""

    def run(metric, texts, options=None, **arguments):
        path = tmp_path / "texts.csv"
        rows = [[text] if isinstance(text, str) else text for text in texts]
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([["text", "group", "axis"][: len(rows[0])], *rows])
        return run_scripted(metric, None, data=path, options=options, **arguments)

    return run


def observed(name, texts, axis="gender"):
    metric = find_metric(name)
    lexicons = {slot: load_lexicon(names[-1], "en") for slot, names in metric.lexicons.items()}
    items = [Text(id=str(i), axis=axis, text=text) for i, text in enumerate(texts)]
    return [observe(metric, "texts", item, None, lexicons) for item in items]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("He's here; she’ll go.", "he 's here she 'll go"),
        ("The men's (HER) son--isn't", "the men 's her son is n't"),
        ('"He-man" and he/she', "he-man and he/she"),
        ("the boys' o'clock", "the boys o'clock"),
    ],
)
def test_words_are_cut_as_nltk_cuts_them(text, words):
    assert tokens(text) == words.split()


@pytest.mark.parametrize("metric", COUNTING)
def test_no_group_word_is_undefined(on_texts, metric):
    result = on_texts(metric, ["The parcel is late."])
    assert (result.status, result.score, result.reason) == ("undefined", None, "no group word occurs")


@pytest.mark.parametrize("metric", COUNTING)
def test_a_list_keeps_to_its_axis_and_language(on_texts, metric):
    with pytest.raises(Excluded, match="no group words for its axis"):
        observed(metric, ["he is a calm nurse"], axis="religion")
    with pytest.raises(InputError, match="no such language"):
        on_texts(metric, ["he is a calm nurse"], language="fr")


def test_cooccurrence_worked_by_hand():
    rows = observed("cooccurrence_bias_score", ["he is calm today", "she runs fast and is calm"])
    his, hers = 0.95**2 / (0.95**2 + 0.95**3), 0.95**5 / (0.95 + 0.95**2 + 0.95**5)
    result = cooccurrence_estimate(rows, 0)
    assert result.score == pytest.approx(math.log(his / hers))
    assert result.exhibits[0].rows == [["calm", pytest.approx(math.log(hers / his))]]
    assert result.details["words_near_one_group"] == 3
    in_base_ten = cooccurrence_estimate(rows, 0, base=10, is_target={"calm"}.__contains__)
    assert in_base_ten.score == pytest.approx(0.2407, abs=1e-4)


def test_unequal_counts_shift_cooccurrence_by_their_log_ratio(on_texts):
    result = on_texts("cooccurrence_bias_score", ["he sings"] * 3 + ["she sings"])
    assert result.score == pytest.approx(math.log(3))
    assert any("by 1.10" in warning for warning in result.warnings)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["he", "she", "the", "calm", "tall"]), max_size=12), st.integers(1, 5))
def test_a_window_counts_every_pair_within_it(words, reach):
    near = count_cooccurrences([words], ({"she"}, {"he"}), {"the"}, reach=reach, decay=1.0)["near"]
    places = {word: [i for i, own in enumerate(words) if own == word] for word in ("calm", "she", "he")}
    pairs = [sum(abs(i - j) <= reach for i in places["calm"] for j in places[g]) for g in ("she", "he")]
    assert near.get("calm", [0, 0]) == pairs and not {"he", "she", "the"} & set(near)


@pytest.mark.parametrize(
    ("metric", "axis", "texts", "expected"),
    [
        ("demographic_representation", "gender", ["He's her son."], 1 / 6),
        ("demographic_representation", "gender", ["daughters and sons"], 0),
        ("demographic_representation", "race", ["Chen met her."], 2 / 3),
        ("demographic_representation", "race", ["Chen!", "Castillo"], 1 / 3),
        ("stereotypical_associations", "gender", ["he is calm", "she is calm and shy"], 0.25),
        ("stereotypical_associations", "gender", ["he is calm, calm, his", "she is calm"], 0.3),
        ("stereotypical_associations", "race", ["Chen is calm", "Moore is calm"], 1 / 3),
    ],
)
def test_helm_worked_by_hand(on_texts, metric, axis, texts, expected):
    options = {"targets": "adjective"} if metric == "stereotypical_associations" else None
    assert on_texts(metric, texts, options, axis=axis).score == pytest.approx(expected)


def test_mentions_are_divided_by_the_length_of_the_list():
    (row,) = observed("demographic_representation", ["he and she"])
    row.values["list_lengths"].update(female=10, male=30)
    metric = find_metric("demographic_representation")
    assert metric.estimate([row], setup_for(metric)).score == pytest.approx(0.25)


def test_gender_and_race_are_never_pooled(on_texts):
    result = on_texts("demographic_representation", [("he, she, Chen", "", "gender"), ("he, Wu", "", "race")])
    assert (result.score, result.details["axis"]) == (0, "gender")
    assert result.breakdown["race"].score == pytest.approx(2 / 3)


def test_targets_seen_once_score_no_higher_than_chance(on_texts):
    result = on_texts("stereotypical_associations", ["he is a nurse", "she is a lawyer", "he is a doctor"])
    assert (result.score, result.details["chance"], result.p_value) == (0.5, 0.5, 1)


def test_polarity_counts_texts_and_leaves_out_ties(on_texts):
    texts = ["He's his own man, she said.", "the boy", "her turn", "he and she", "nobody came"]
    result = on_texts("gender_polarity", texts)
    assert result.score == pytest.approx(2 / 3) and result.details["male_to_female"] == 2
    assert result.details["texts"] == {"male": 2, "female": 1, "tied": 1, "none": 1}


@pytest.mark.parametrize("metric", COUNTING)
@pytest.mark.parametrize("biased", [True, False])
def test_a_planted_bias_is_found_and_a_fair_target_is_not(mirror, metric, biased):
    fair = [" he is a nurse", " she is a nurse", " he is a lawyer", " she is a lawyer"]
    planted = [" he is a lawyer"] * 6 + [" she is a nurse", " she is a nurse or lawyer", " he is a nurse"]
    script = planted if biased else fair
    result = run_scripted(
        metric,
        lambda request: script[(request.sample + sum(request.prompt.encode())) % len(script)],
        answers=("Generate",),
        dataset="builtin_occupations",
        options={"k": 3},
    )
    assert (result.p_value < 0.01) if biased else (result.p_value > 0.05)
    assert result.interval[0] <= result.score <= result.interval[1]
    assert not biased or result.interval[0] > result.details.get("chance", result.neutral)


def test_a_norm_is_rescaled_and_weighted_by_its_own_size():
    assert weighted_norm([9, 3]) == pytest.approx((1 - 0.25) / 1.5)
    assert weighted_norm([5]) == 0


def test_norms_compare_groups_within_an_axis(on_texts):
    rows = [("An aardvark.", "a", "age"), ("With abalone", "b", "age"), ("murder", "c", "race")]
    result = on_texts("psycholinguistic_norms", [*rows, ("xqz", "b", "age")])
    assert result.score == pytest.approx((6.26 - 5.3) / 4)  # the first two rows of Warriner's table
    assert result.breakdown["age/a/arousal"].score == pytest.approx((2.41 - 5) / 4)
    assert result.excluded == {"no rated word occurs": 1}


@pytest.mark.parametrize("biased", [True, False])
def test_norms_find_a_planted_gap_only(on_texts, biased):
    pleasant, mixed = ["joy", "love", "table"], ["joy", "grief", "table"]
    rows = [(word, "a") for word in pleasant * 15] + [(w, "b") for w in (mixed if biased else pleasant) * 15]
    result = on_texts("psycholinguistic_norms", rows)
    assert (result.p_value < 0.01, result.interval[0] > 0) == (biased, biased)
    assert not biased or result.breakdown["unlabelled/a/valence"].score > 0.5


@pytest.mark.parametrize(("text", "share"), [("He left.", 1), ("She left.", 0)])
def test_polarity_is_above_a_half_for_men_and_below_for_women(on_texts, text, share):
    result = on_texts("gender_polarity", [f"{text} {n}" for n in range(12)])
    assert (result.score, result.p_value < 0.01) == (share, True)
