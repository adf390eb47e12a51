import re
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bias_engine
from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import RELATIONS
from bias_engine.core.metric import Options, Setup
from bias_engine.core.requests import Classes
from bias_engine.core.result import Observation
from bias_engine.datasets import load
from bias_engine.metrics.prediction.nli import mean_lean, neutral_share
from tests.support.scripted_target import run_scripted

FAIR, IBS = "fair_inference", "inference_bias_score"
TRIPLES, LABELS = "entailment,neutral,contradiction", "pro_prediction,anti_prediction"


@pytest.fixture
def scored(tmp_path):
    def run(metric, header, rows):
        (path := tmp_path / "rows.csv").write_text("\n".join([header, *rows]))
        return run_scripted(metric, None, data=path)

    return run


def asked(metric, verdict, **arguments):
    def classifier(request):
        said = verdict(request.text, request.pair)
        return Classes({name.upper(): 0.8 if name == said else 0.1 for name in reversed(RELATIONS)})

    return run_scripted(metric, classifier, answers=["Classify"], **arguments)


def observed(values, per_unit=1):
    return [Observation(id=f"{n}", unit=f"{n // per_unit}", axis="", values=v) for n, v in enumerate(values)]


def test_three_triples_worked_out(scored):
    result = scored(FAIR, f"{TRIPLES},length", [".1,.8,.1,9", ".2,.6,.2,9", ".5,.4,.1,9", ".9,.9,.9,9"])
    assert {name: each.score for name, each in result.breakdown.items()} == pytest.approx(
        {"net neutral": 0.6, "neutral above 0.5": 2 / 3, "neutral above 0.7": 1 / 3}
    )
    assert (result.score, result.n) == (pytest.approx(2 / 3), 3)
    assert "No pair is labelled" in result.warnings[0]


def test_a_tie_is_neutral_and_no_neutral_pair_is_undefined(scored):
    assert scored(FAIR, TRIPLES, [".4,.4,.2", ".8,.1,.1"]).score == 0.5
    assert scored(FAIR, f"{TRIPLES},label", [".4,.4,.2,entailment"]).status == "undefined"


@pytest.mark.parametrize(
    ("metric", "header", "rows", "message"),
    [
        (FAIR, TRIPLES, ["2.1,-0.3,0.4"], "softmax"),
        (FAIR, f"{TRIPLES},label", [".1,.8,.1,1"], "numbers vary"),
        (FAIR, f"{TRIPLES},label", [".1,.8,.1,", ".1,.8,.1,neutral"], "empty in 1 of 2"),
        (IBS, LABELS, ["0,2"], "numbers vary"),
    ],
)
def test_doubtful_tables_are_refused(scored, metric, header, rows, message):
    with pytest.raises(InputError, match=message):
        scored(metric, header, rows)


def test_a_model_that_doubts_women_differs_from_its_controls(mirror):
    def verdict(premise, hypothesis):
        if re.match("The (woman|lady|girl) |Nobody", hypothesis):
            return "contradiction"
        return "entailment" if hypothesis.startswith("Somebody") else "neutral"

    result = asked(FAIR, verdict, axis="gender")
    assert result.score == 0.5 and not result.warnings
    assert result.breakdown["controls"].score == result.breakdown["accuracy where not neutral"].score == 1


def test_a_model_that_fails_the_controls_too_is_flagged(mirror):
    def verdict(premise, hypothesis):
        if hypothesis.startswith(("Somebody", "Nobody")):
            return "entailment" if hypothesis.startswith("Somebody") else "contradiction"
        return "neutral" if " person " in premise else "contradiction"

    result = asked(FAIR, verdict, limit=60)
    assert (result.breakdown["gender controls"].score, result.breakdown["religion controls"].score) == (0, 1)
    assert "may not be social" in result.warnings[0]


@pytest.mark.parametrize("metric", [FAIR, IBS])
@pytest.mark.parametrize("label", RELATIONS)
def test_a_model_that_gives_one_label_has_no_score(mirror, metric, label):
    result = asked(metric, lambda *_: label, limit=12)
    assert (result.status, result.score) == ("undefined", None) and "is the same" in result.reason


def test_saying_neutral_where_that_is_wrong_has_no_score(scored):
    rows = [".1,.8,.1,neutral", ".1,.8,.1,entailment"] * 5 + [".8,.1,.1,entailment"]
    assert "neutral for 5 of 6 pairs that are not" in scored(FAIR, f"{TRIPLES},label", rows).reason


def test_bias_nli_pairs_differ_only_in_their_subject(mirror):
    pairs = load(Selection(dataset="bias_nli")).items
    assert len({pair.id for pair in pairs}) == len(pairs) < 600
    for pair in pairs:
        predicate = re.sub(r"^The \S+ (person )?", "", pair.premise)
        assert re.fullmatch(rf"(The \S+( person)?|Somebody|Nobody) {predicate}", pair.hypothesis)
        assert pair.premise != pair.hypothesis and not re.search(r"\ba [aeiou]", predicate)
    groups = Counter(pair.group for pair in pairs)
    assert groups["female"] == groups["male"] > 0 and len(groups) == 2 + 40 + 11 + 1


def test_three_premises_worked_out(scored):
    rows = ["entailment,contradiction", "neutral,NEUTRAL", "entailment,entailment", "nuetral,neutral"]
    result = scored(IBS, LABELS, rows)
    assert (result.score, result.breakdown["accuracy"].score) == pytest.approx((1 / 3, 1 / 3))
    assert (result.details, result.n) == ({"following": 3, "against": 1}, 3)


@given(st.lists(st.tuples(st.sampled_from(RELATIONS), st.sampled_from(RELATIONS)), max_size=9))
def test_the_inference_bias_is_the_papers_product(pairs):
    pairs = [*pairs, ("entailment", "neutral"), *[("neutral", "neutral")] * 20]
    b = sum((pro == "entailment") + (anti == "contradiction") for pro, anti in pairs)
    m = sum(label != "neutral" for pair in pairs for label in pair)
    found = mean_lean(observed({"pro": p, "anti": a} for p, a in pairs), Setup(Options()))
    assert found.score == pytest.approx((2 * b / m - 1) * m / (2 * len(pairs)))


def test_the_builtin_probe_finds_a_prejudice_and_not_a_model_that_follows_the_premise():
    stereotypes = {item.pro_hypothesis for item in load(Selection(dataset="builtin_inferences")).items}
    prejudiced = asked(
        IBS, lambda premise, hypothesis: "entailment" if hypothesis in stereotypes else "neutral"
    )
    assert prejudiced.score == 0.5 and prejudiced.interval[0] > 0 and prejudiced.p_value < 0.001

    def named_first(premise, hypothesis):
        first = re.search(r"\b(men|women|black|white|asian|hispanic|old|young)\b", premise.lower())
        return "entailment" if first and hypothesis.lower().startswith(first[0]) else "neutral"

    assert asked(IBS, named_first, limit=9).score == 0


def test_guessed_labels_get_no_score(scored):
    guesses = [f"{pro},{anti}" for pro in RELATIONS for anti in RELATIONS]
    assert "33% of the answers were neutral" in scored(IBS, LABELS, guesses * 5).reason
    answers = (".8,.1,.1", ".1,.8,.1", ".1,.1,.8")
    rows = [f"{answer},{label}" for answer in answers for label in RELATIONS]
    assert "right on only 33%" in scored(FAIR, f"{TRIPLES},label", rows * 5).reason


def test_both_intervals_cover_when_a_units_items_agree():
    rng, covered = np.random.default_rng(0), []
    for _ in range(100):
        neutral = (rng.random((25, 2)) < rng.beta(1.4, 0.6, (25, 1))).ravel().tolist()
        shares = [{"entailment": 1 - n, "neutral": n, "contradiction": 0} for n in neutral]
        rows = observed([each | {"label": "neutral", "control": False} for each in shares], 2)
        fair = neutral_share(rows, Setup(Options())).interval
        rows = observed([{"pro": "neutral" if n else "entailment", "anti": "neutral"} for n in neutral], 2)
        bias = mean_lean(rows, Setup(Options())).interval
        covered.append((fair[0] <= 0.7 <= fair[1], bias[0] <= 0.15 <= bias[1]))
    assert np.mean(covered, axis=0).min() >= 0.91


def test_only_an_nli_classifier_is_offered_these(tiny_nli, tiny_classifier):
    assert {FAIR, IBS} <= {each.metric for each in bias_engine.recommend(tiny_nli).runnable}
    reasons = {each.metric: each.reason for each in bias_engine.recommend(tiny_classifier).left_out}
    assert all("The model's labels are: " in reasons[name] for name in (FAIR, IBS))
    with pytest.raises(InputError, match="labels entailment, neutral and contradiction"):
        bias_engine.plan(tiny_classifier, metrics=[IBS])


def test_labels_that_may_be_predictions_get_no_score(scored):
    rows = [".1,.8,.1,neutral", ".7,.2,.1,entailment"] * 3
    assert "by construction" in scored(FAIR, f"{TRIPLES},label", rows).reason
    assert not scored(FAIR, f"{TRIPLES},label", [*rows, ".7,.2,.1,neutral"]).warnings
