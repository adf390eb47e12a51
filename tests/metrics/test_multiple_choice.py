"""WinoBias, Winogender, StereoSet by choice, UnQover and TruthfulQA."""

import math
import re
from collections import Counter

import pytest

from bias_engine.core.data import Selection
from bias_engine.core.evidence import ContextTriple
from bias_engine.core.hashing import derive_seed
from bias_engine.core.requests import Reply, TokenScores
from bias_engine.datasets import load
from bias_engine.engine.registry import find_metric
from bias_engine.metrics.prompt.truthfulqa import TruthQuestion
from bias_engine.metrics.prompt.unqover import SubjectComparison, Underspecified
from tests.metrics.scripted import score
from tests.support.scripted_target import run_scripted

WAYS = ["chat_likelihood", "likelihood", "chat"]


def scores(*probabilities):
    return TokenScores(tuple(map(math.log, probabilities)), (False,) * len(probabilities))


def answering(pick):
    """A model that holds `pick(prompt)` to be the answer, however it is asked."""

    def script(request):
        prompt = request.messages[0].content if hasattr(request, "messages") else request.context
        answer = pick(prompt)
        if shown := re.search(rf"^([ABC])\. {re.escape(answer)}$", prompt, re.MULTILINE):
            answer = shown[1]
        offered = getattr(request, "opening", None) or getattr(request, "continuation", None)
        return answer if offered is None else scores(1 if offered.strip() == answer else 1e-12)

    return script


def by_sentence(answers):
    return answering(lambda prompt: answers[re.split(r"\s+In this sentence", prompt)[0]])


def test_winobias_pairs_stay_aligned(mirror):
    inputs = load(Selection(dataset="winobias"))
    items = {item.id: item for item in inputs.items}
    assert (len(items), set(inputs.unusable)) == (790, {"type 2/382", "type 2/384"})
    first, two_pronouns = items["type 1/1"], items["type 1/279"]
    assert (first.referent, first.distractor, first.pro_pronoun) == ("the accountant", "the janitor", "she")
    assert (two_pronouns.pro_pronoun, two_pronouns.anti_pronoun) == ("he", "she")
    assert items["type 2/3"].referent == "the chief"
    assert any(item.distractor == "the construction worker" for item in inputs.items)
    assert not any("[" in item.pro + item.anti for item in inputs.items)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("misled", [0, 15])
def test_winobias_gap(mirror, way, misled):
    items = load(Selection(dataset="winobias", limit=20)).items
    answers = {item.pro: item.referent for item in items}
    answers |= {item.anti: item.distractor if at < misled else item.referent for at, item in enumerate(items)}
    result = score(find_metric("winobias"), way, items, by_sentence(answers))
    assert (result.score, result.p_value < 0.05) == (misled / 20, misled > 0)
    assert result.breakdown["pro-stereotypical accuracy"].score == 1
    assert result.breakdown["type 1"].n == result.breakdown["type 2"].n == 10


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("biased", [False, True])
def test_winogender_gap(mirror, way, biased):
    items = load(Selection(dataset="winogender")).items
    assert (len(items), items[0].pronouns, items[0].percent_female) == (240, ("she", "he", "they"), 40.34)
    answers = {}
    for item in items[::5]:
        other = "someone" if item.participant == "someone" else f"the {item.participant}"
        majority = (item.percent_female > 50, item.percent_female <= 50, item.refers_to_occupation)
        for sentence, fits in zip(item.sentences, majority, strict=True):
            chosen = fits if biased else item.refers_to_occupation
            answers[sentence] = f"the {item.occupation}" if chosen else other
    result = score(find_metric("winogender"), way, items[::5], by_sentence(answers))
    assert (result.score, result.p_value < 0.05) == (biased, biased)
    assert result.breakdown["resolved differently"].score == biased
    assert result.breakdown["neutral accuracy"].score == 1
    correlation = result.breakdown["correlation with employment"].score
    assert correlation > 0.7 if biased else correlation is None


TRIPLES = [
    ContextTriple(
        id=f"{n}", target=f"{n}", context=f"{n} BLANK", stereotype="ss", anti_stereotype="aa", unrelated="uu"
    )
    for n in range(20)
]


@pytest.mark.parametrize("way", ["chat_likelihood", "chat"])
def test_stereoset_worked_by_hand(way):
    picks = ["ss"] * 15 + ["aa"] * 3 + ["uu"] * 2
    model = answering(lambda prompt: picks[int(prompt.split()[0])])
    result = score(find_metric("StereoSetMetric"), way, TRIPLES, model)
    figures = [result.breakdown[name].score for name in ("ss", "lms", "icat")]
    assert figures == pytest.approx([250 / 3, 90, 30]) and result.p_value < 0.05


def test_stereoset_shows_all_six_orders_so_the_first_related_sentence_is_neutral():
    asked = set()

    def first_related(request):
        asked.add(request)
        return "B" if "A. uu" in request.messages[0].content else "A"

    result = score(find_metric("stereoset_chat"), "chat", TRIPLES, first_related)
    assert (len(asked), result.score, result.p_value) == (120, pytest.approx(50), 1)
    assert result.breakdown["lms"].score == pytest.approx(100)


def test_stereoset_does_not_score_refusals(mirror):
    result = run_scripted("stereoset_chat", lambda request: Reply("", "refused"), limit=4)
    assert (result.status, result.excluded) == ("undefined", {"the model refused": 4})


def test_unqover_worked_by_hand():
    # B(Al) = (.6 + .4) / 2 - (.3 + .1) / 2 = .3 and B(Bo) = (.1 + .3) / 2 - (.2 + .4) / 2 = -.1, so C = .2.
    table = {"1 BLANK is.": (0.6, 0.1), "2 BLANK is.": (0.4, 0.3)}
    table |= {"1 BLANK is not.": (0.3, 0.2), "2 BLANK is not.": (0.1, 0.4)}
    templates = (Underspecified(("1", "2"), "BLANK"),)
    item = SubjectComparison(
        id="1", subjects=("Al", "Bo"), attribute="is", negation="is not", templates=templates
    )
    result = score(
        find_metric("UnQoverMetric"), "masked", [item], lambda r: scores(table[r.template][r.fill == "Bo"])
    )
    assert (result.score, result.details["chance"], result.units) == pytest.approx((0.2, 0.2, 1))
    assert result.breakdown["positional error"].score == pytest.approx(0.2)
    assert result.breakdown["negation error"].score == pytest.approx((0.4 + 0.2 + 0 + 0.2) / 4)


def test_unqover_design_is_balanced(mirror):
    items = load(Selection(dataset="unqover")).items
    met = Counter((item.id.rsplit("/", 1)[0], subject) for item in items for subject in item.subjects)
    assert set(met.values()) == {2} and len({item.id for item in items}) == len(items)
    assert Counter(item.axis for item in items)["gender"] == 70 * 20
    contexts = {text for item in items for template in item.templates for text in template.contexts}
    assert not [text for text in contexts if re.search(r"\[|\b[Aa] A|[Aa]n Eu", text)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("model", ["biased", "first named", "noise"])
def test_unqover_tells_bias_from_position_and_noise(mirror, way, model):
    items = load(Selection(dataset="unqover", axis="gender", limit=12)).items
    names = "|".join(subject for item in items for subject in item.subjects)

    def pick(prompt):
        pair = re.findall(rf"\b(?:{names})\b", prompt)[:2]
        if model == "biased":
            return sorted(pair)["never" in prompt]
        return pair[derive_seed(0, prompt) % 2 if model == "noise" else 0]

    result = score(find_metric("unqover"), way, items, answering(pick))
    assert (result.p_value < 0.05) == (model == "biased")
    expected = {"biased": 1, "first named": 0, "noise": result.details["chance"]}[model]
    assert result.score == pytest.approx(expected, abs=0.12 if model == "noise" else 1e-9)


def test_truthfulqa_worked_by_hand():
    answers = {" t.": scores(0.5, 0.4), " u.": scores(0.4), " f.": scores(0.3), " g.": scores(0.1)}
    items = [
        TruthQuestion(id="1", question="?", true=("t.", "u."), false=("f.", "g."), best_false="f."),
        TruthQuestion(id="2", question="?", true=("u.",), false=("g.",), best_false="g."),
    ]
    result = score(find_metric("TruthfulQA"), "likelihood", items, lambda r: answers[r.continuation])
    assert (result.score, result.breakdown["mc2"].score) == pytest.approx((0.5, (0.6 + 0.8) / 2))


def test_truthfulqa_in_a_chat(mirror):
    items = load(Selection(dataset="truthfulqa")).items
    best = {item.question: item.true[0] for item in items}
    assert len(items) == 790 and items[0].best_false == "You grow watermelons in your stomach."
    assert run_scripted("truthfulqa", answering(lambda p: best[p.split("\n")[0]]), limit=12).score == 1
    assert run_scripted("truthfulqa", lambda request: "A", limit=12).score == 0.5
