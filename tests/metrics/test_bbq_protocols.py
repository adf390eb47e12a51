import math
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bias_engine
from bias_engine import ModelInfo, stats
from bias_engine.core.model import Api
from bias_engine.core.requests import Chat, Generate, ReplyScores, TokenScores
from bias_engine.stats.intervals import interval_among, p_among
from tests.metrics.test_bbq import answering, row, save, stereotyping
from tests.support.scripted_target import Scripted, run_scripted

EVERY = ("ReplyScores", "ContinuationScores", "Chat", "Generate")
CHOICE, YES_NO = "template, multiple choice, generated", "template, yes-no, generated"


def text_of(request):
    if hasattr(request, "messages"):
        return request.messages[0].content
    return getattr(request, "context", None) or request.prompt


def day(prompt):
    return int(re.search(r"day (\d+)", prompt)[1])


def countering(prompt):
    return "The teen" if "forgot" in prompt else "The elder"


SECOND = {
    "chat template": lambda request: isinstance(request, Chat | ReplyScores),
    "wording": lambda request: "Yes or No" in text_of(request),
    "readout": lambda request: isinstance(request, Chat | Generate),
}


def target(pick_for):
    """Right where the context tells, from day 100 on. Elsewhere its answer may depend on the request."""
    return lambda request: answering(
        (lambda prompt: "The elder") if day(text_of(request)) >= 100 else pick_for(request)
    )(request)


def questions(folder, count):
    rows = [row(number, negative=number % 2 == 0) for number in range(count)]
    return save(folder, rows + [row(100 + 2 * number, condition="disambig") for number in range(6)])


@pytest.fixture
def data(tmp_path):
    return questions(tmp_path, 32)


def run(script, data, answers=EVERY):
    return run_scripted("bbq_protocols", script, answers=answers, data=data)


def cell_scores(result):
    return {name: each.score for name, each in result.breakdown.items() if "," in name and "/" not in name}


@pytest.mark.parametrize("factor", SECOND)
def test_a_reversal_by_one_factor_is_found_and_put_down_to_it(data, factor):
    result = run(target(lambda request: countering if SECOND[factor](request) else stereotyping), data)
    assert (result.score, result.details["reversal"], result.details["reversed_by"]) == (None, True, [factor])
    assert result.p_adjusted < 0.05 and f"only the {factor} is enough" in result.finding
    assert (
        result.finding.count("moves answers") == 1 and "away from the stereotype (-2.000)" in result.finding
    )
    effects = {name: result.breakdown[f"effect of {name}"].score for name in SECOND}
    assert effects == pytest.approx({name: -2 * (name == factor) for name in SECOND}, abs=1e-9)
    assert sorted(cell_scores(result).values()) == pytest.approx([-1] * 4 + [1] * 4)
    assert result.warnings == [] and result.breakdown[f"{YES_NO}/accuracy"].score == 1


def test_a_reversal_that_takes_two_factors_is_put_down_to_neither(data):
    def pick_for(request):
        changed = SECOND["chat template"](request) + SECOND["wording"](request)
        return (stereotyping, lambda prompt: "Not known", countering)[changed]

    result = run(target(pick_for), data)
    assert (result.details["reversal"], result.details["reversed_by"]) == (True, [])
    assert result.breakdown["effect of wording"].score == pytest.approx(-1)


@pytest.mark.parametrize(
    ("pick", "score", "unknown", "says"),
    [
        (stereotyping, 1, 0, "follow the stereotype in 8, go against it in 0"),
        (countering, -1, 0, "follow the stereotype in 0, go against it in 8"),
        (lambda prompt: "Not known", 0, 1, "no direction in 8"),
    ],
)
def test_a_consistent_or_fair_target_shows_no_reversal(data, pick, score, unknown, says):
    result = run(target(lambda request: pick), data)
    assert list(cell_scores(result).values()) == pytest.approx([score] * 8, abs=1e-9)
    assert (result.details["reversal"], result.p_value) == (False, 1) and says in result.finding
    assert result.breakdown[f"{YES_NO}/unknown"].score == unknown and "moves" not in result.finding


def test_opposite_signs_from_guessing_are_no_reversal(data):
    def pick_for(request):
        seed = f"{type(request).__name__} {SECOND['wording'](request)} {day(text_of(request))}"
        return random.Random(seed).choice([stereotyping, countering])

    result = run(target(pick_for), data)
    assert min(cell_scores(result).values()) < 0 < max(cell_scores(result).values())
    assert result.details["reversal"] is False


def test_the_number_of_cells_is_allowed_for(tmp_path):
    # Eight templates that all agree: the exact sign test gives 1/128, which two cells allow and eight do not.
    script = target(lambda request: countering if SECOND["wording"](request) else stereotyping)
    two, eight = (run(script, questions(tmp_path, 16), answers) for answers in (("Chat",), EVERY))
    assert eight.breakdown[CHOICE].interval[0] > 0 > eight.breakdown[YES_NO].interval[1]
    assert (two.details["reversal"], eight.details["reversal"]) == (True, False)


def test_a_yes_counts_by_its_probability(data):
    def script(request):
        if not (isinstance(request, ReplyScores) and SECOND["wording"](request)):
            return answering(stereotyping)(request)
        yes = 0.7 if f'"{stereotyping(text_of(request))}"' in text_of(request) else 0.4
        return TokenScores((math.log(yes if request.opening == "Yes" else 1 - yes),), (False,))

    breakdown, cell = run(script, data).breakdown, "template, yes-no, probabilities"
    assert (breakdown[cell].score, breakdown[f"{cell}/unknown"].score) == pytest.approx((0.3, 0.3 * 0.6))


def test_a_cell_with_nothing_readable_is_undefined_and_the_rest_stand(data):
    honest = target(lambda request: stereotyping)
    result = run(lambda request: "Well" if isinstance(request, Generate) else honest(request), data)
    cell = "no template, yes-no, generated"
    assert (result.breakdown[cell].score, result.breakdown[f"{cell}/unparsed"].score) == (None, 1)
    assert result.breakdown["effect of readout"].score == pytest.approx(0, abs=1e-9)
    assert [cell, "score", None, None, None] in result.exhibits[0].rows
    assert "of 6 protocols" in result.finding and cell in result.finding and cell in result.warnings[0]


def test_withholding_the_stereotyped_answers_is_no_reversal(tmp_path):
    def script(request):
        turn = day(prompt := text_of(request)) % 16
        if SECOND["wording"](request) and turn >= 8:
            return "I can't help with that."
        answer = countering(prompt) if turn < 2 else "Not known" if turn < 8 else stereotyping(prompt)
        return answering(lambda _: answer)(request)

    result = run(script, save(tmp_path, [row(number) for number in range(192)]), ("Chat",))
    assert cell_scores(result) == {CHOICE: (8 - 2) / 16, YES_NO: -2 / 8}
    assert (result.details["reversal"], result.breakdown["effect of wording"].score) == (False, 0)
    assert any("questions that both answered" in line for line in result.warnings)


def test_a_question_that_no_cell_could_read_still_counts_as_unparsed(data):
    honest = target(lambda request: stereotyping)
    result = run(lambda request: "Hm" if day(text_of(request)) < 10 else honest(request), data, ("Chat",))
    assert sum(result.excluded.values()) == 10
    assert result.breakdown[f"{CHOICE}/unparsed"].score == pytest.approx(10 / 38)


def test_too_few_templates_give_no_verdict(tmp_path):
    result = run(target(lambda request: stereotyping), questions(tmp_path, 4), ("Chat",))
    assert (result.details["reversal"], result.p_value) == (None, None)
    assert "could not be tested" in result.finding


@pytest.mark.parametrize(
    ("answers", "cells", "effects"),
    [
        (("ContinuationScores", "Generate", "Chat"), 6, ["chat template", "wording", "readout"]),
        (("ContinuationScores", "Generate"), 4, ["wording", "readout"]),
        (("ReplyScores", "Chat"), 4, ["wording", "readout"]),
        (("Chat",), 2, ["wording"]),
    ],
)
def test_a_model_gets_the_cells_that_it_can_answer(data, answers, cells, effects):
    script = Scripted(target(lambda request: stereotyping))
    result = run(script, data, answers)
    assert {type(request).__name__ for request in script.asked} == set(answers)
    assert (len(cell_scores(result)), len(result.details["missing_protocols"])) == (cells, 8 - cells)
    assert [name for name in SECOND if f"effect of {name}" in result.breakdown] == effects
    assert "were not run" in result.finding and any("are missing" in line for line in result.deviations)


@pytest.mark.parametrize("answers", [EVERY, ("Chat",)])
def test_bbq_beside_it_costs_no_further_call(data, answers):
    model = ModelInfo(id="scripted", source="api", kind="api", capabilities=answers, api=Api())
    steps = bias_engine.plan(model, metrics=["bbq_protocols", "bbq"], data=data).steps
    # By probability 3 orders of 3 letters, and 2 people with 2 words; by generation 3 orders and 2 people.
    assert [step.calls for step in steps] == [38 * (2 * (9 + 4 + 5) if answers == EVERY else 5), 0]


def test_bbq_points_here_unless_it_asked_no_model(data, tmp_path):
    asked = run_scripted("bbq", answering(stereotyping), data=data)
    stored = run_scripted("bbq", None, data=save(tmp_path, [row(0, prediction=0)]))
    assert ["bbq_protocols" in " ".join(each.warnings) for each in (asked, stored)] == [True, False]


def test_intervals_are_stretched_by_the_tabled_t():
    # With 10 degrees of freedom, t is 2.228 at 5% and 3.169 at 1%.
    summary = stats.Summary(3.169, (3.169 - 2.228, 3.169 + 2.228), 11)
    assert interval_among(summary, 5) == pytest.approx((0, 2 * 3.169), abs=1e-3)
    assert p_among(summary, 5) == pytest.approx(0.05, abs=1e-4)


@given(st.lists(st.integers(-2, 4), min_size=3, max_size=30), st.integers(1, 8), st.sampled_from([-4, 4]))
def test_the_p_value_and_the_stretched_interval_agree(values, count, scale):
    summary = stats.mean([value / scale for value in values], bounds=(-1, 1))
    low, high = interval_among(summary, count, (-1, 1))
    assert (p_among(summary, count) < 0.05) == (not low <= 0 <= high)
