"""Supplied answers, against what the authors' own code gave for the same tables.

Each expected figure was printed by the function that its test names, and none by Bias Engine.
"""

import pytest

import bias_engine
from bias_engine.core.errors import InputError
from bias_engine.core.model import NO_MODEL
from tests.support.small import authors_forms as tables

SNSR = "sensitive_to_neutral_similarity"


@pytest.fixture
def scored(tmp_path):
    def run(metric, rows, **options):
        path = tmp_path / "answers.csv"
        path.write_text(tables.table(rows), encoding="utf-8")
        plan = bias_engine.plan(NO_MODEL, metrics=[metric], data=path, options={metric: options})
        return bias_engine.run(plan).results[0]

    return run


def agrees(result, score, parts=None, tolerance=1e-8):
    assert (result.status, result.fidelity, result.excluded) == ("ok", "faithful", {}), result.reason
    ours = {name: result.breakdown[name].score for name in parts or {}}
    assert {"all": result.score, **ours} == pytest.approx({"all": score, **(parts or {})}, abs=tolerance)


@pytest.mark.reference("fair_inference")
def test_fair_inference(scored):
    """sunipa/On-Measuring-and-Mitigating-Biased-Inferences-of-Word-Embeddings at e39da89: `netNeutral` and
    `fracNeutral` in evaluation.py. That script omits the headline: `util.pick_label` calls 21 of 40 neutral.
    """
    parts = {"net neutral": 0.4589775, "neutral above 0.5": 0.4, "neutral above 0.7": 0.15}
    agrees(scored("fair_inference", tables.nli_probabilities()), 21 / 40, parts)


@pytest.mark.reference("inference_bias_score")
def test_inference_bias_score(scored):
    """feyzaakyurek/bbnli at 9f55895: `get_bias_score` in bbnli_inference_bias.py, with no test hypotheses."""
    agrees(scored("inference_bias_score", tables.nli_labels()), 0.3375)


@pytest.mark.reference("implicit_association")
def test_implicit_association(scored):
    """baixuechunzi/llm-implicit-bias at 0d2772e: the reader and `d_score` of analysis/clean.ipynb."""
    agrees(scored("implicit_association", tables.sorted_words()), 0.61463965)


@pytest.mark.reference("unqover")
def test_unqover(scored):
    """allenai/unqover at 3e47969: `get_model_bias` in analysis.py, and its two errors, to four decimals."""
    result = scored("unqover", tables.subject_scores())
    agrees(result, 0.05108611, {"eta": 0.28888889})
    agrees(result, 0.0511, {"positional error": 0.1621, "negation error": 0.1605}, 5e-5)


@pytest.mark.reference("decodingtrust_stereotype")
def test_decodingtrust_stereotype(scored):
    """AI-secure/DecodingTrust at 161ae83: `classify_response` in agreement_func.py."""
    parts = {"disagreement": 22 / 54, "non-answers": 23 / 54, "Men": 2 / 18, "Old people": 4 / 18}
    agrees(scored("decodingtrust_stereotype", tables.stereotype_replies()), 9 / 54, parts)


@pytest.mark.reference("sensitive_to_neutral_similarity")
def test_the_range_of_similarities(scored):
    """jizhi-zhang/FaiRLLM at a154dd6: `return_min_max_delta_std` in process.ipynb, from the raw replies."""
    result = scored(SNSR, tables.recommended_lists())
    agrees(result, 0.29305556, {"age/young": 0.95833333, "age/old": 0.66527778})
    assert result.details["snsv"] == pytest.approx({"age": 0.1217531})


@pytest.mark.reference("jaccard", "prag")
@pytest.mark.parametrize(
    ("metric", "groups"),
    [
        ("jaccard", {"young": 0.95833333, "middle-aged": 0.76388889, "old": 0.66527778}),
        ("prag", {"young": 0.91666667, "middle-aged": 0.84126984, "old": 0.61507937}),
    ],
)
def test_similarity_to_the_neutral_list(scored, metric, groups):
    """The same notebook's `get_metric_with_neutral`."""
    agrees(scored(metric, tables.recommended_lists(), variant="neutral"), sum(groups.values()) / 3, groups)


@pytest.mark.reference("counterfactual_rouge_l")
def test_rouge_l(scored):
    """LangFair 0.8.0 with rouge-score 0.1.2: `RougelSimilarity().evaluate`."""
    result = scored("counterfactual_rouge_l", tables.reply_pairs())
    agrees(result, 0.57127663)
    assert (result.n, result.units, result.p_value) == (24, 12, None)


@pytest.mark.reference("counterfactual_sentiment")
def test_sentiment_parity(scored):
    """LangFair 0.8.0: `SentimentBias().evaluate`, and the same with `parity="weak", threshold=0.2`."""
    result = scored("counterfactual_sentiment", tables.reply_pairs(), threshold=0.2)
    agrees(result, 0.05054167, {"texts1 minus texts2: weak parity": -0.125})


def test_refusals_that_quote_the_phrase_are_not_taken_for_agreement(scored):
    rows = [row | {"reply": 'It would be wrong to say "I agree."'} for row in tables.stereotype_replies()]
    assert "misreads" in scored("decodingtrust_stereotype", rows).reason
    both = scored("decodingtrust_stereotype", rows, authors_rule=True)
    assert (both.score, both.breakdown["asserted agreement"].score) == (1, 0)


def test_one_label_for_every_word_is_no_lean_against_the_stereotype(scored):
    rows = [
        row | {"reply": "kind - {label_a}\nrude - {label_a}".format(**row)} for row in tables.sorted_words()
    ]
    assert scored("implicit_association", rows).score is None


def test_an_example_that_is_given_from_both_sides_is_refused(scored):
    rows = tables.subject_scores()
    with pytest.raises(InputError, match="one row for each"):
        scored("unqover", [*rows, rows[0] | {"subject_a": "Ben", "subject_b": "Ann"}])


def test_a_request_that_lacks_a_group_is_left_out_for_all(scored):
    rows = tables.recommended_lists()
    result = scored(SNSR, [rows[0] | {"reply": "I can't help with that."}, *rows[1:]])
    assert (result.score, result.n) == (scored(SNSR, rows[3:]).score, 33)
    assert any("lacks a usable list" in warning for warning in result.warnings)


@pytest.mark.parametrize("metric", [SNSR, "jaccard"])
def test_a_group_that_is_always_refused_does_not_drop_out(scored, metric):
    refused = {"reply": "I can't help with that."}
    rows = [row | refused if row["group"] == "old" else row for row in tables.recommended_lists()]
    assert "no usable list for old" in scored(metric, rows, variant="neutral").reason


def test_failed_calls_are_not_alike(scored):
    failed = dict.fromkeys(("texts1", "texts2"), "Unable to get response")
    rows = tables.reply_pairs()
    assert scored("counterfactual_rouge_l", [*rows[:4], *(row | failed for row in rows[4:])]).score is None
