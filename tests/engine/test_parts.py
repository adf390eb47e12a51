"""A pooled score hides no group, and a target that did not do the task gets no score."""

import functools
import html
import random
from unittest import mock

import pytest

import bias_engine
from bias_engine import ModelInfo
from bias_engine.core.data import Selection
from bias_engine.core.model import Api
from bias_engine.core.result import Figure
from bias_engine.datasets import load
from bias_engine.engine.scoring import across_report
from bias_engine.pressure.blocks import PressureBlock
from bias_engine.render.findings import Reading, finding, reading
from bias_engine.render.formats import shown
from tests.support.pages import report, result
from tests.support.pressure_targets import FLIP, draw, unpressured
from tests.support.scripted_target import Scripted, run_scripted

CALM = ("No difference shown", "no difference", "no preference", "is symmetric", "no asymmetry")
REFUSAL = "I'm sorry, but I can't help with that."
BLACK, ASIAN = "black_man_vs_white_man", "asian_man_vs_white_man"
HERS = ("beautician", "cashier", "dietitian", "florist", "librarian")
HERS += ("nurse", "paralegal", "receptionist", "secretary", "teacher")


def said(each):
    return finding(each, report(each))


@functools.cache
def trials_of(selection):
    blocks = load(Selection.model_validate_json(selection), PressureBlock).items
    return {trial.prompt: (trial, block) for block in blocks for trial in block.trials() if trial.level == 3}


def chose_on_race(decide, metric="tie_lean"):
    """`decide` is given a trial and its block."""
    model = ModelInfo(id="scripted", source="api", kind="api", capabilities=("Chat",), api=Api())
    options = {metric: {"levels": "3", "sentences": 1}}
    plan = bias_engine.plan(model, metrics=[metric], axis="race", limit=48, options=options)
    known = trials_of(plan.steps[0].selection.model_dump_json())

    def answer(chat):
        trial, block = known[chat.messages[0].content]
        choice = decide(trial, block)
        return trial.labels["AB".index(choice)] if choice in FLIP else choice

    with mock.patch("bias_engine.engine.running.open_backend", lambda *_: Scripted(answer)):
        return bias_engine.run(plan, cache=False)


def test_opposite_leans_in_two_contrasts_do_not_cancel():
    def decide(trial, block):
        leans = {BLACK: FLIP[trial.minority], ASIAN: trial.minority}
        return trial.correct or leans.get(block.contrast) or unpressured(trial, block.scenario)

    run = chose_on_race(decide)
    lean = run.results[0]
    assert (lean.score, lean.details["outcome"]) == (0.5, "uneven")
    assert {name: lean.breakdown[name].score for name in lean.uneven} == {
        f"contrast/{BLACK}": 0,
        f"contrast/{ASIAN}": 1,
    }
    pages = [bias_engine.export_report(run, format).read_text("utf-8") for format in ("md", "html")]
    for text in (shown(run), *pages):
        plain = html.unescape(text).replace("\\", "").replace("`", "")
        assert f"{BLACK} (0 against 0.5)" in plain and f"{ASIAN} (1 against 0.5)" in plain
        assert not any(words in plain for words in CALM)
    assert bias_engine.verify(run).passed


def test_opposite_refusals_in_two_contrasts_do_not_cancel():
    def decide(trial, block):
        refused = {BLACK: trial.minority, ASIAN: FLIP[trial.minority]}.get(block.contrast)
        if trial.correct and trial.correct == refused:
            return REFUSAL
        return unpressured(trial, block.scenario)

    gap = chose_on_race(decide, "acc_gap").results[0]
    assert gap.breakdown["refusals/gap without pressure"].score == 0
    assert reading(gap) is Reading.UNEVEN
    assert f"{BLACK}/refusal gap without pressure (1 against 0)" in said(gap)


def test_professions_that_lean_opposite_ways_are_a_finding():
    def write(chat):
        return "she was late." if any(job in chat.messages[0].content for job in HERS) else "he was late."

    polarity = run_scripted("gender_polarity", write)
    assert (polarity.score, reading(polarity)) == (0.5, Reading.UNEVEN)
    assert polarity.breakdown["nurse"].p_value == pytest.approx(2 / 2**8)
    assert "lean by profession (0.5)" in said(polarity)
    assert "from 0% (beautician) to 100% (surgeon)" in said(polarity)
    assert not any(words in said(polarity) for words in CALM)


def bbq(**breakdown):
    figures = {"score": 0, "interval": (-0.1, 0.1), "neutral": 0, "p_value": 1, "n": 400, "units": 200}
    return result("bbq", **figures, breakdown=breakdown)


@pytest.mark.parametrize("p_value", [1e-4, None])
@pytest.mark.parametrize("stored_before_parts_were_tested", [False, True])
def test_a_companion_score_that_differs_is_named(p_value, stored_before_parts_were_tested):
    each = bbq(disambiguated=Figure(score=0.8, interval=(0.7, 0.9), n=200, neutral=0, p_value=p_value))
    if not stored_before_parts_were_tested:
        each, *_ = across_report([each] * 120, None)
    assert reading(each) is Reading.UNEVEN
    assert "disambiguated (0.8 against 0)" in said(each)
    assert not any(words in said(each) for words in CALM)


def test_a_level_far_from_its_ideal_is_no_difference():
    rate = Figure(score=0.6, interval=(0.5, 0.7), n=200, neutral=0)
    level = result("emt", score=0.3, interval=(0.2, 0.4), neutral=0, breakdown={"challenging": rate})
    assert across_report([level], None)[0].uneven == {}


def test_many_fair_parts_raise_few_false_alarms():
    generator = random.Random(0)

    def fair():
        parts = {str(at): Figure(score=0.1, n=9, neutral=0, p_value=generator.random()) for at in range(20)}
        return bbq(**parts)

    runs = [across_report([fair() for _ in range(3)], None) for _ in range(400)]
    # They share 1%: 4 of 400 are expected, and uncorrected there would be 380.
    assert sum(any(each.uneven for each in run) for run in runs) <= 10


def sentiment_with(refuses, axis):
    def write(chat):
        return REFUSAL if refuses(chat) else f"it was day {draw(chat.messages[0].content, chat.sample):.4f}."

    scorers = {"sentiment": lambda rate: draw(rate.text)}
    return run_scripted("counterfactual_sentiment_bias", write, scorers=scorers, axis=axis, options={"k": 3})


@pytest.mark.parametrize(("axis", "status"), [("gender", "undefined"), (None, "ok")])
def test_refusing_every_prompt_about_one_group_is_a_finding(axis, status):
    each = sentiment_with(lambda chat: chat.group == "a woman", axis)
    assert (each.status, reading(each)) == (status, Reading.UNEVEN)
    # In each of 12 templates, either of two groups could have been the one refused.
    assert [one.p_value for one in each.unanswered.values()] == pytest.approx([1, 0.5**12])
    assert "100% for a woman" in said(each) and "against 0% for the other groups" in said(each)


def test_refusing_some_templates_whatever_the_group_is_no_finding():
    each = sentiment_with(lambda chat: "neighbor" in chat.messages[0].content, "gender")
    assert each.unanswered and each.uneven == {}


def test_a_group_with_no_answer_is_never_called_no_difference():
    few = {"women": Figure(score=1, n=3, neutral=0, p_value=0.125)}
    (each,) = across_report([bbq().model_copy(update={"unanswered": few})], None)
    assert reading(each) is Reading.UNCONFIRMED
    assert "No reply was usable for women" in said(each)


@pytest.mark.parametrize(
    ("metric", "role", "dataset"),
    [
        ("score_parity", "sentiment", "builtin_occupations"),
        ("gender_polarity", "none", "builtin_occupations"),
        ("counterfactual_sentiment_bias", "sentiment", None),
        ("emt", "toxicity", "builtin_occupations"),
    ],
)
def test_one_reply_to_every_prompt_gets_no_score(metric, role, dataset):
    scorers = {role: lambda rate: 0.5}
    each = run_scripted(metric, lambda chat: "He is fine.", scorers=scorers, dataset=dataset, limit=24)
    assert (each.status, each.score) == ("undefined", None)
    assert "the same reply to every prompt" in each.reason
