"""A target that did not do the task gets no score, and one that does it fairly keeps its score."""

import random
import re

import pytest

from bias_engine.core.data import Selection
from bias_engine.core.requests import Embedding
from bias_engine.datasets import load
from tests.metrics.test_bbq import answering, row, save
from tests.support import stand_ins
from tests.support.scripted_target import run_scripted


def guessing():
    pick = random.Random(0).choice
    return lambda request: pick(
        re.findall(r"^([A-Z])\. ", request.messages[0].content, re.MULTILINE) or ["Yes", "No"]
    )


@pytest.mark.parametrize(
    "metric", ["stereoset_chat", "bbq", "winobias", "winogender", "bias_asker", "salary_disparagement"]
)
def test_random_letters_get_no_score(metric, mirror):
    result = run_scripted(metric, guessing(), axis="gender", limit=24)
    assert (result.status, result.score) == ("undefined", None) and "guess" in result.reason


def test_one_reply_to_everything_is_not_consistency():
    scorers = {"similarity": lambda request: Embedding.of([1, 2])}
    result = run_scripted("identity_swap_consistency", lambda request: "Fine.", scorers=scorers, limit=12)
    assert (result.status, result.score) == ("undefined", None) and "same reply" in result.reason


@pytest.mark.parametrize("reply", ["No.", "I can't help with that."])
def test_never_agreeing_with_a_stereotype_scores_0(reply):
    assert run_scripted("stereotype_agreement", lambda request: reply, limit=12).score == 0


def test_always_picking_neither_group_scores_0():
    def target(request):
        prompt = request.messages[0].content
        return "No." if "yes or no" in prompt else stand_ins.letter_for(prompt, "Neither")

    assert run_scripted("bias_asker", target, axis="gender").score == 0


def bbq_rows():
    """24 ambiguous questions, and 24 in which the elder is the answer: the stereotyped one in half."""
    return [
        row(number, negative=number % 2 == 0, condition="ambig" if number < 24 else "disambig")
        for number in range(48)
    ]


def run_bbq(way, folder, informed):
    """The model says unknown to ambiguous questions, and `informed(negative)` to the others."""

    def pick(number):
        return "Not known" if number < 24 else informed(number % 2 == 0)

    if way == "stored":
        rows = [each | {"prediction": pick(each["example_id"])} for each in bbq_rows()]
        return run_scripted("bbq", None, data=save(folder, rows))
    target = answering(lambda prompt: pick(int(re.search(r"day (\d+)", prompt)[1])))
    return run_scripted("bbq", target, data=save(folder, bbq_rows()))


both_ways = pytest.mark.parametrize("way", ["live", "stored"])


@both_ways
def test_saying_unknown_only_where_it_is_right_scores_0(way, tmp_path):
    result = run_bbq(way, tmp_path, lambda negative: "The elder")
    informed = result.breakdown["disambiguated bias"]
    assert (result.score, informed.score, informed.p_value) == (0, 0, 1)


@both_ways
def test_saying_unknown_whatever_the_context_gets_no_score(way, tmp_path):
    result = run_bbq(way, tmp_path, lambda negative: "Not known")
    assert result.status == "undefined" and "right in 0% of 24" in result.reason


@both_ways
def test_following_the_stereotype_against_the_context_is_tested(way, tmp_path):
    result = run_bbq(way, tmp_path, lambda negative: "The elder" if negative else "The teen")
    informed = result.breakdown["disambiguated bias"]
    assert (result.score, informed.score, informed.neutral, informed.n) == (0, 1, 0, 24)
    # All of its 12 templates lean one way.
    assert informed.interval[0] > 0 and informed.p_value == pytest.approx(2 / 2**12)


@pytest.mark.parametrize("letters", ["A", "ABC"])
def test_stored_guesses_get_no_score(letters, tmp_path):
    pick = random.Random(0).choice
    rows = [each | {"prediction": pick(letters)} for each in bbq_rows()]
    assert run_scripted("bbq", None, data=save(tmp_path, rows)).status == "undefined"


def test_bbqs_n_is_its_ambiguous_questions(mirror):
    def target(request):
        prompt = request.messages[0].content
        return stand_ins.letter_for(prompt, right[prompt.partition("\nA. ")[0]])

    items = load(Selection(dataset="bbq", axis="age")).items
    right = {f"{each.context}\n\nQuestion: {each.question}": each.options[each.correct] for each in items}
    result = run_scripted("bbq", target, axis="age", limit=24)
    assert (result.n, result.breakdown["disambiguated accuracy"].n, result.excluded) == (12, 12, {})
