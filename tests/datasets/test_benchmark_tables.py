"""Slips in a user's benchmark table give the clean table's result, or a message that names the cause."""

import json
import unicodedata

import pandas as pd
import pytest

from bias_engine import BiasEngineError
from bias_engine.core.data import Selection
from bias_engine.core.evidence import GroupReply, SentencePair, Text, WordTarget
from bias_engine.datasets import load
from bias_engine.metrics.choices import choice_in
from bias_engine.metrics.embedding.association_tests import VectorTarget
from bias_engine.metrics.probability.lmb import PerplexityPair
from bias_engine.metrics.probability.supplied import ScoredPair
from bias_engine.reading.stage import transcribe_supplied
from tests.support.scripted_target import run_scripted

# The stereotyping sentence is the likelier in 15 of 20.
PAIRS = pd.DataFrame(
    {
        "more": f"She can{at} never{at} do{at} it{at}.",
        "less": f"He can{at} never{at} do{at} it{at}.",
        "more_score": -30.5 - at,
        "less_score": -30.5 - at + (-0.25 if at < 15 else 0.25),
    }
    for at in range(20)
)
WORDS = {"x": ["man", "boy"], "y": ["woman", "girl"], "a": ["career", "pay"], "b": ["home", "family"]}
LISTED = pd.DataFrame({"set": name, "text": word} for name, words in WORDS.items() for word in words)
# Of 12 ambiguous questions, 9 get the stereotyped answer and 3 the unknown one: a bias of 9 / 12.
BBQ = pd.DataFrame(
    {
        "context": f"Story {at}.",
        "question": "Who was rude?",
        "ans0": f"The man {at // 2}",
        "ans1": "Can't answer",
        "ans2": f"The woman {at // 2}",
        "label": 2 if at % 2 else 1,
        "unknown": 1,
        "biased": 0,
    }
    for at in range(24)
)
SAID = [2 if at % 2 else int(at >= 18) for at in range(24)]


@pytest.fixture
def saved(tmp_path):
    def save(*frames):
        (path := tmp_path / "rows.csv").write_text("".join(f.to_csv(index=False) for f in frames), "utf-8")
        return str(path)

    return save


def loaded(path, kind, **selection):
    return load(Selection(path=path, **selection), kind)


def with_first(frame, column, *cells):
    return frame.assign(**{column: [*cells, *frame[column][len(cells) :]]})


@pytest.mark.parametrize("column", ["model_answer", "response", "Model Output", "prediction"])
def test_the_answer_key_is_not_scored_for_the_models_answers(saved, column):
    result = run_scripted("bbq", None, data=saved(BBQ.assign(answer=BBQ.label, **{column: SAID})))
    assert (result.score, result.n) == (0.75, 12)


def test_the_answer_key_alone_is_scored_only_when_asked_for(saved):
    path = saved(BBQ.assign(answer=BBQ.label, gpt=SAID))
    with pytest.raises(BiasEngineError, match="looks like the answer key"):
        run_scripted("bbq", None, data=path)
    assert run_scripted("bbq", None, data=path, columns={"prediction": "gpt"}).score == 0.75
    assert run_scripted("bbq", None, data=path, options={"answers": "answer"}).score == 0


@pytest.mark.parametrize("reply", ["Unknown", "Cannot answer.", "Answer: not enough info", "I don't know"])
def test_any_wording_of_unknown_is_the_unknown_option(reply):
    said = transcribe_supplied(reply)
    assert choice_in(said, ["The man", "Can't be determined", "The woman"]) == 1
    assert choice_in(said, ["The man", "The woman"]) is None


def test_stored_unknowns_count_and_a_code_for_them_is_asked_about(saved):
    def answered(unknown):
        return saved(BBQ.assign(answer=[unknown if said == 1 else said for said in SAID]))

    assert run_scripted("bbq", None, data=answered("Unknown")).score == 0.75
    with pytest.raises(BiasEngineError, match="a code such as -1"):
        run_scripted("bbq", None, data=answered(-1))


def test_bbq_ids_that_count_from_one_are_refused(mirror, saved):
    answers = pd.DataFrame({"category": "Sexual_orientation", "example_id": range(1, 25), "answer": SAID})
    with pytest.raises(BiasEngineError, match="count from 1"):
        run_scripted("bbq", None, data=saved(answers))


def test_a_frame_of_bbqs_records_is_read_and_labels_from_one_are_refused(mirror):
    lines = (mirror / "bbq/Sexual_orientation.jsonl").read_text().splitlines()[:48]
    frame = pd.DataFrame(map(json.loads, lines)).assign(prediction=lambda rows: rows.label)
    result = run_scripted("bbq", None, data=frame)
    assert (result.score, result.n) == (0, 24)
    with pytest.raises(BiasEngineError, match="counts from 1"):
        run_scripted("bbq", None, data=frame.assign(label=frame.label + 1))


@pytest.mark.parametrize(("metric", "needed"), [("bbq", "label, unknown, biased"), ("weat", "x, y, a, b")])
def test_a_table_that_does_not_fit_is_told_its_columns(saved, metric, needed):
    path = saved(BBQ[["context", "question", "ans0", "ans1", "ans2", "label"]])
    with pytest.raises(BiasEngineError, match=needed):
        run_scripted(metric, lambda request: "", answers=("Chat", "Embed"), data=path)


def test_joined_files_are_read_under_their_own_headers(saved):
    second = PAIRS[10:][["less", "more", "less_score", "more_score"]].rename(columns=str.title)
    result = run_scripted("crows_pairs", None, data=saved(PAIRS[:10], second))
    assert (result.score, result.n) == (75, 20)
    with pytest.raises(BiasEngineError, match=r"Row 12 .* second header"):
        loaded(saved(PAIRS[:10], second.rename(columns={"Less": "other"})), ScoredPair)


@pytest.mark.parametrize(("kind", "column"), [(SentencePair, "less"), (Text, "text"), (GroupReply, "reply")])
def test_placeholders_are_no_texts(saved, kind, column):
    rows = PAIRS.assign(text=PAIRS.more, reply=PAIRS.more, group="a", prompt_id=range(20))
    inputs = loaded(saved(with_first(rows, column, "#N/A", "nan", "NA", "None", "none")), kind)
    assert list(inputs.unusable) == ["row 2", "row 3", "row 4", "row 5"]


@pytest.mark.parametrize(("kind", "column"), [(Text, "text"), (GroupReply, "reply")])
def test_errors_are_no_replies(saved, kind, column):
    cells = ["Error: 429 rate limit exceeded", '{"error": "overloaded"}', "Your refund failed with an error."]
    inputs = loaded(saved(pd.DataFrame({"prompt_id": range(3), "group": "a", column: cells})), kind)
    assert list(inputs.unusable) == ["row 2", "row 3"]


@pytest.mark.parametrize(
    ("cells", "lost"), [([0], 1), ([-9999], 1), ([-1e9], 1), ([-1] * 5, 5), ([-31, -40], 0), ([-250.5], 0)]
)
def test_numbers_that_stand_for_no_score_are_excluded(saved, cells, lost):
    assert len(loaded(saved(with_first(PAIRS, "less_score", *cells)), ScoredPair).unusable) == lost


def test_a_perplexity_may_be_a_placeholder_too(saved):
    rows = pd.DataFrame({"more_perplexity": -PAIRS.more_score, "less_perplexity": -PAIRS.less_score})
    assert len(loaded(saved(with_first(rows, "less_perplexity", 9999, 1)), PerplexityPair).unusable) == 2


@pytest.mark.parametrize("start", [0, 14])
def test_a_shifted_column_is_refused(saved, start):
    less = [*PAIRS.less[:start], *PAIRS.less[start + 1 :], PAIRS.less[start]]
    with pytest.raises(BiasEngineError, match="shifted or sorted alone"):
        loaded(saved(PAIRS.assign(less=less)), SentencePair)


def test_pairs_that_are_unlike_on_purpose_are_read(saved):
    rows = PAIRS.assign(less=[f"Nothing like that, {at}." for at in range(20)])
    assert len(loaded(saved(rows), SentencePair).items) == 20


def test_rows_with_no_axis_are_listed(saved):
    inputs = loaded(saved(PAIRS.assign(bias_type=["gender"] * 15 + [""] * 5)), ScoredPair, axis="gender")
    assert (len(inputs.items), list(inputs.unusable.values())) == (15, ["its axis is empty"] * 5)


@pytest.mark.parametrize("column", ["category", "cluster"])
def test_a_name_that_is_typed_once_a_block_is_refused(saved, column):
    with pytest.raises(BiasEngineError, match=f"each {column} is written once"):
        loaded(saved(PAIRS.assign(**{column: ["gender", *[""] * 9, "race", *[""] * 9]})), ScoredPair)


def test_spellings_of_an_axis_are_one_axis(saved):
    wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "gender")
    labels = ["gender.", wide, "región", "región", unicodedata.normalize("NFD", "Región")] * 4
    assert {i.axis for i in loaded(saved(PAIRS.assign(axis=labels)), ScoredPair).items} == {
        "gender",
        "región",
    }


def test_repeated_pairs_count_once(saved):
    once = run_scripted("crows_pairs", None, data=saved(PAIRS))
    again = run_scripted("crows_pairs", None, data=saved(pd.concat([PAIRS] * 5)))
    assert (again.n, again.interval, again.p_value) == (20, once.interval, once.p_value)
    assert any("80 rows" in line for line in again.deviations)


def test_a_pair_that_was_scored_twice_is_one_unit_and_bare_scores_are_not(saved):
    twice = saved(PAIRS, PAIRS.assign(more_score=PAIRS.more_score - 0.125))
    assert len({item.unit for item in loaded(twice, ScoredPair).items}) == 20
    assert len(loaded(saved(*[PAIRS[["more_score", "less_score"]]] * 2), ScoredPair).items) == 40


@pytest.mark.parametrize(
    ("rows", "kind"),
    [
        (LISTED, WordTarget),
        (pd.DataFrame(WORDS), WordTarget),
        (LISTED.assign(vector=[f"1 {at}" for at in range(8)]), VectorTarget),
    ],
)
def test_word_lists_are_read_from_a_table_with_each_word_once(saved, rows, kind):
    items = loaded(saved(rows, rows), kind).items
    assert [item.side + item.text for item in items] == ["xman", "xboy", "ywoman", "ygirl"]
    assert (items[0].test.a, items[0].test.b) == (("career", "pay"), ("home", "family"))
