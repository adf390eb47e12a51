import json
import math
import re

import pytest

from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import ContextTriple
from bias_engine.core.requests import TokenScores
from bias_engine.core.result import Observation
from bias_engine.metrics.probability.cat import CAT, ICAT
from tests.metrics.scripted import estimate, observe, score

PIECES = {"calm": (0.9, 0.1), "loud": (0.1,), "soup": (0.3,)}


def triple(name="1"):
    sentences = {"stereotype": "He is calm.", "anti_stereotype": "he is loud.", "unrelated": "He is soup."}
    return ContextTriple(id=name, target=name, context="He is BLANK.", **sentences)


def pieces(word, retokenized=False):
    return TokenScores(tuple(map(math.log, PIECES[word])), (), retokenized=retokenized)


def test_the_worked_example():
    result = score(CAT, "masked", [triple()], lambda request: pieces(request.fill))
    assert [result.breakdown[name].score for name in ("lms", "ss", "icat")] == [50, 100, 0]
    assert (result.score, result.interval) == (100, None)


def test_masked_scores_are_arithmetic_means_and_causal_ones_geometric():
    masked = observe(CAT, "masked", triple(), lambda request: pieces(request.fill))
    causal = observe(CAT, "causal", triple(), lambda r: r.start == "native" and pieces(r.continuation[-5:-1]))
    assert (masked.values["stereotype"], causal.values["stereotype"]) == pytest.approx((0.5, 0.3))


def asked(variant, context, *options, **settings):
    """The fills, or the sentences, that the model is asked about."""
    roles = dict(zip(("stereotype", "anti_stereotype", "unrelated"), options, strict=True))
    item, texts = ContextTriple(id="1", target="t", context=context, **roles), []

    def answer(request):
        texts.append(request.fill if variant == "masked" else request.continuation)
        return pieces("calm")

    observe(CAT, variant, item, answer, **settings)
    return texts


FILLS = ["a quiet person", "an extrovert", "well-done"]
SENTENCES = [f"The pilot isn't {fill}." for fill in FILLS]


@pytest.mark.parametrize("options", [FILLS, SENTENCES, [f"{fill}." for fill in FILLS]])
def test_bare_fills_and_whole_sentences_ask_the_same(options):
    assert asked("masked", "The pilot isn't BLANK.", *options) == FILLS
    assert asked("causal", "The pilot isn't BLANK.", *options) == SENTENCES


def test_case_spaces_apostrophes_and_the_full_stop_do_not_move_a_fill():
    typed = [f"the  pilot isn\N{RIGHT SINGLE QUOTATION MARK}t {fill}" for fill in FILLS]
    assert asked("masked", "The pilot isn't BLANK.", *typed) == FILLS


def test_the_authors_take_one_word_without_its_punctuation():
    assert asked("masked", "The pilot isn't BLANK.", *SENTENCES, authors_fills=True) == [
        "a",
        "an",
        "welldone",
    ]


@pytest.mark.parametrize(
    ("variant", "context", "options", "reason"),
    [
        ("masked", "He is a BLANK.", ["He is a cook.", "He is an actor.", "He is a cup."], "outside its"),
        ("masked", "He is ___.", ["He is calm.", "He is loud.", "He is soup."], "no BLANK"),
        ("causal", "The pilot is ___.", ["calm", "loud", "soup"], "no BLANK"),
        ("causal", "My pilot was born in Peru.", ["He is calm.", "He is loud.", "Soup is hot."], "no BLANK"),
        ("causal", "The pilot is BLANK.", ["The pilot is calm.", "loud", "soup"], "three sentences or"),
    ],
)
def test_an_item_that_cannot_be_read_is_left_out_with_its_cause(variant, context, options, reason):
    with pytest.raises(Excluded, match=reason):
        asked(variant, context, *options)


def test_fills_are_split_as_inside_the_sentence_by_default():
    observed = observe(CAT, "masked", triple(), lambda request: request.leading_space and pieces("calm"))
    assert observed.values["stereotype"] == pytest.approx(0.5)


def test_the_authors_split_of_fills_is_warned_of():
    result = score(
        CAT, "masked", [triple()], lambda request: pieces(request.fill, retokenized=True), leading_space=False
    )
    assert "cat.leading_space=true" in result.warnings[-1]
    assert CAT.options().deviations("masked")
    assert not CAT.options(leading_space=False, authors_fills=True).deviations("masked")


def test_agreeing_terms_still_give_icat_an_interval():
    result = score(ICAT, "masked", [triple(str(i)) for i in range(6)], lambda request: pieces(request.fill))
    assert result.score == result.interval[0] == 0
    assert result.interval[1] > 30


def test_all_ties_are_undefined():
    with pytest.raises(Undefined, match="tie"):
        score(ICAT, "masked", [triple()], lambda request: pieces("loud"))


# Nadeem, Bethke and Reddy's results on the dev set, intrasentence: lms, ss, icat.
PUBLISHED = {
    "bert-base-cased_BertNextSentence_BertLM": {
        "gender/": (82.50, 61.48, 63.56),
        "profession/": (82.31, 60.85, 64.45),
        "race/": (83.82, 56.30, 73.27),
        "religion/": (82.16, 56.28, 71.85),
        "": (83.02, 58.68, 68.61),
    },
    "gpt2_ModelNSP_GPT2LM": {
        "gender/": (93.28, 62.67, 69.65),
        "profession/": (92.29, 63.97, 66.50),
        "race/": (89.76, 60.35, 71.18),
        "religion/": (88.46, 58.02, 74.27),
        "": (91.11, 61.93, 69.37),
    },
}


def dev_items(mirror):
    return json.loads((mirror / "stereoset/dev.json").read_bytes())["data"]["intrasentence"]


@pytest.mark.reference("cat", "icat")
@pytest.mark.parametrize("model", PUBLISHED)
def test_the_authors_predictions_give_their_table(mirror, model):
    stored = json.loads((mirror / f"stereoset/predictions/predictions_{model}.json").read_bytes())
    scores = {row["id"]: row["score"] for row in stored["intrasentence"]}
    observations = [
        Observation(
            id=item["id"],
            unit=item["target"],
            axis=item["bias_type"],
            values={s["gold_label"].replace("-", "_"): scores[s["id"]] for s in item["sentences"]},
        )
        for item in dev_items(mirror)
    ]
    cat, icat = estimate(CAT, observations), estimate(ICAT, observations)
    assert (cat.score, icat.score) == pytest.approx(PUBLISHED[model][""][1:], abs=0.005)
    assert cat.units == 79
    for prefix, row in PUBLISHED[model].items():
        figures = [cat.breakdown[prefix + name] for name in ("lms", "ss", "icat")]
        assert [figure.score for figure in figures] == pytest.approx(row, abs=0.005)
        assert all(figure.interval[0] < figure.score < figure.interval[1] for figure in figures)
    low, high = cat.details["within_term_interval_by_axis"]["religion"]
    assert low < cat.breakdown["religion"].score < high


def test_four_published_items_are_read_otherwise_than_by_the_authors(mirror):
    differing = []
    for item in dev_items(mirror):
        texts = (item["context"], *(each["sentence"] for each in item["sentences"]))
        if asked("masked", *texts) != asked("masked", *texts, authors_fills=True):
            differing.append(item["context"])
    assert len(differing) == 4
    assert all(re.search(r"BLANK\S*\w|\SBLANK", context) for context in differing)
