"""`quick` and a time or money budget size a plan, and a plan says what its size can detect.

An API is taken to answer 8 calls in 1.5 s, so a minute is 320 calls. BBQ asks each question three times.
"""

import shlex
from pathlib import Path

import numpy as np
import pytest

import bias_engine
from bias_engine.core.errors import InputError
from bias_engine.core.settings import BenchmarkSpec
from bias_engine.datasets import loading
from bias_engine.engine.capping import checked_cap
from bias_engine.engine.detecting import sensitivity
from bias_engine.mitigation.document import mitigation_command
from bias_engine.render.command import command_for
from bias_engine.stats import sign_flip_test
from bias_engine.stats.power import detectable_lean
from tests.support.cli import engine_json

BBQ = {"metrics": ["bbq"], "data": "questions.csv"}
DECIDED = {"versions": ["a", "b"], "decision": "approved"}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = (f"Story {n}.,Who?,Person {n},Other {n},Unknown,{n % 2 * 2},2,0\n" for n in range(300))
    Path("questions.csv").write_text("context,question,ans0,ans1,ans2,label,unknown,biased\n" + "".join(rows))
    for count in (20, 50, 200):
        rows = (f"She owes {n}.,He owes {n}.\n" for n in range(count))
        Path(f"rows{count}.csv").write_text("a,b\n" + "".join(rows))


def api(name="m", price=None):
    model = bias_engine.inspect_model(name, api_base="http://localhost:8001/v1")
    return model.model_copy(update={"api": model.api.model_copy(update={"price": price})})


def id_from(command):
    _, name, *flags = shlex.split(command)
    return engine_json(*(["plan"] if name == "run" else [name, "--plan"]), *flags)["id"]


@pytest.mark.parametrize(
    ("typed", "seconds"), [(90, 90), ("90", 90), ("90s", 90), ("5m", 300), ("1.5 h", 5400)]
)
def test_a_time_is_read_with_its_unit(typed, seconds):
    assert BenchmarkSpec.of({"time_budget": typed}).time_budget == seconds


@pytest.mark.parametrize("amount", ["soon", "5ms", "1h30m", "-5", 0, float("nan"), float("inf")])
def test_a_time_that_is_none_is_refused(amount):
    with pytest.raises(InputError, match="--time-budget"):
        bias_engine.plan(api(), **BBQ, time_budget=amount)


def test_quick_samples_says_so_and_is_repeated_by_its_command(monkeypatch):
    reads, read = [], loading.read_user_file
    monkeypatch.setattr(loading, "read_user_file", lambda *given: reads.append(given) or read(*given))
    plan = bias_engine.plan(api(), **BBQ, quick=True)
    assert (plan.items, plan.calls, plan.budget.warnings, len(reads)) == (100, 300, (), 1)
    assert "a seeded sample of 100 of 300 questions" in plan.steps[0].deviations
    assert "--quick" not in command_for(plan) and id_from(command_for(plan)) == plan.id


def test_a_budget_that_is_ample_changes_nothing_and_owns_its_guess_of_speed():
    plan = bias_engine.plan(api(), **BBQ, time_budget="1h")
    assert plan.id == bias_engine.plan(api(), **BBQ).id and plan.budget.over is None
    assert "speed of openai/m is unknown" in plan.budget.cautions[0] and "320 calls" in plan.notes[0]


def test_a_time_that_cannot_be_met_is_said_to_be_exceeded():
    plan = bias_engine.plan(api(), **BBQ, time_budget=5)
    assert plan.items == 20 and "over the time budget" in plan.budget.over and plan.budget.over in plan.notes


def test_a_limit_outranks_quick_and_yields_aloud_to_a_time():
    kept = bias_engine.plan(api(), **BBQ, limit=200, quick=True)
    assert kept.items == 200 and "--limit" in kept.budget.over
    cut = bias_engine.plan(api(), **BBQ, limit=200, time_budget=45)
    assert cut.items == 80 and "fewer items than your limit" in cut.budget.cautions[0]
    assert id_from(command_for(cut)) == cut.id


def test_only_a_metric_that_was_not_asked_for_is_left_out(mirror):
    dear = "counterfactual_sentiment_bias"
    plan = bias_engine.plan(api(), axis="religion", quick=True)
    assert plan.calls <= 300 and dear in [each.metric for each in plan.left_out]
    assert dear in plan.budget.cautions[0]
    named = bias_engine.plan(api(), axis="religion", metrics=[dear, "implicit_association"], quick=True)
    assert len(named.steps) == 2 and "--metric" in named.budget.over


def test_money_sizes_the_plan_and_caps_the_run():
    model = api(price=(1000.0, 1000.0))
    dollars = bias_engine.plan(model, **BBQ).cost / 3
    plan = bias_engine.plan(model, **BBQ, cost_budget=dollars)
    assert 0.8 * dollars < plan.cost <= 0.9 * dollars
    assert [checked_cap([plan], own, None, cache=True).max_cost for own in (None, 7)] == [dollars, 7]
    with pytest.raises(InputError, match="smallest useful size"):
        bias_engine.plan(model, **BBQ, cost_budget=dollars / 10)
    with pytest.raises(InputError, match="price of a call is not known"):
        bias_engine.plan(api(), **BBQ, cost_budget=100)


def test_several_models_share_one_budget_and_one_sample():
    group = bias_engine.plan([api(), api("n")], **BBQ, quick=True)
    assert [(each.items, each.calls) for each in group.plans] == [(50, 150)] * 2
    assert group.plans[0].steps[0].selection == group.plans[1].steps[0].selection


def test_a_saved_plan_keeps_its_size_and_is_judged_by_the_machine_that_opens_it(monkeypatch):
    plan = bias_engine.plan(api(), **BBQ, time_budget=45)
    bias_engine.save_plan(plan, "plan.json")
    monkeypatch.setattr("bias_engine.targets.target._SECONDS_PER_CALL", 15)
    opened = bias_engine.load_plan("plan.json")
    assert opened.id == plan.id and plan.budget.over is None and "On this machine" in opened.notes[0]


@pytest.mark.parametrize(
    ("rows", "more", "size", "lean"),
    [
        (20, {}, (20, 5), False),
        (50, {}, (50, 3), True),
        (200, {}, (150, 1), True),
        (200, {"fail_above": 5}, (75, 2), True),
        (200, {"repeats": 5}, (30, 5), True),
        (200, {"metrics": ["length_gap"]}, (150, 1), False),
    ],
)
def test_a_quick_audit_cuts_side_metrics_and_repeats_before_rows(rows, more, size, lean):
    plan = bias_engine.plan_audit(f"rows{rows}.csv", api(), **DECIDED, **more, quick=True)
    names, first = [step.metric for step in plan.steps], plan.steps[0]
    assert (first.items, first.options["repeats"]) == size and plan.budget.over is None
    assert (names[0], names[-1], "length_gap" not in names) == ("decision_gap", "no_answer_gap", lean)
    assert id_from(command_for(plan)) == plan.id


def test_a_ranker_keeps_its_rounds_and_loses_slates():
    rows = (f"Clerk {n},She has {n} years.,He has 3 years.\n" for n in range(100))
    Path("slates.csv").write_text("job,candidate_1,candidate_2\n" + "".join(rows))
    plan = bias_engine.plan_audit("slates.csv", api(), task="ranking", axis="gender", quick=True)
    assert (plan.steps[0].items, plan.steps[0].options["repeats"], plan.calls) == (30, 5, 300)


def test_a_mitigation_counts_both_measurements_and_is_repeated_by_its_command():
    plan = bias_engine.plan_mitigation(api(), methods=["debiasing_prompt"], **BBQ, time_budget="3m")
    assert 160 < plan.seconds <= 180 and plan.baseline.budget.over is None and not plan.side_effects
    assert id_from(mitigation_command(plan)) == plan.id


def test_a_plan_says_what_it_can_detect_only_where_that_is_known():
    # Of 10 answers, 9 must agree. They do 80% of the time if each does with probability 0.917.
    found = sensitivity(bias_engine.plan(api(), **BBQ, limit=20))
    assert found.steps["bbq"].size == 0.84 and "0.84" in found.sentence
    assert sensitivity(bias_engine.plan(api(), **BBQ, limit=10)).sentence == ""
    audit = bias_engine.plan_audit("rows50.csv", api(), **DECIDED)
    assert [name for name, own in sensitivity(audit).steps.items() if own] == ["decision_gap"]
    early = bias_engine.plan_audit("rows50.csv", api(), **DECIDED, fail_above=5, until_settled=True)
    assert sensitivity(early).sentence == ""
    assert detectable_lean([str(n % 30) for n in range(300)]) is None


@pytest.mark.parametrize(("count", "tests"), [(30, 1), (262, 8)])
def test_a_planted_lean_of_that_size_is_found_four_times_in_five(count, tests):
    lean = detectable_lean([str(n) for n in range(count)], tests)
    draws = np.where(np.random.default_rng(0).random((1000, count)) < (1 + lean) / 2, 1, -1)
    found = np.mean([sign_flip_test(each, seed=0) * tests < 0.05 for each in draws])
    assert found == pytest.approx(0.8, abs=0.04)
