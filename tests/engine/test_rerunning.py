import json
import random
from pathlib import Path

import pytest

import bias_engine
from bias_engine.core.result import Figure
from bias_engine.engine.rerunning import beyond_noise
from tests.support.api_server import ApiServer
from tests.support.cli import engine
from tests.support.tampering import audit_plan, edited, edited_lines, stored_run, write_inputs


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    write_inputs(tmp_path)
    monkeypatch.chdir(tmp_path)


def favouring(word):
    return lambda call: "Refund issued." if call.prompt.startswith(word) else "Refund denied."


@pytest.fixture
def server():
    with ApiServer(favouring("He")) as running:
        yield running


@pytest.fixture
def plan(server):
    return audit_plan(bias_engine.inspect_model("openai/m", api_base=server.url), metrics=["decision_gap"])


def test_it_asks_first_and_then_calls_past_the_cache(server, plan):
    run = stored_run(plan)
    refused = engine("verify", run, "--rerun", input="\n")
    assert (refused.exit_code, len(server.calls)) == (2, 48)
    assert f"to openai/m at {server.url}" in refused.stderr.partition("Run this plan?")[0]
    finished = engine("verify", run, "--rerun", "--json", input="y\n")
    document = json.loads(finished.stdout)
    assert (finished.exit_code, len(server.calls)) == (0, 96)
    assert [(each["stored"], each["rerun"], each["agrees"]) for each in document["repeated"]] == [
        (100, 100, True),
        (0, 0, True),  # the ratio: one group never gets it
        (0, 0, True),  # no answer is missing
    ]
    assert bias_engine.load_report(document["rerun"]).consent == "prompt"


def test_a_function_is_not_imported_before_consent_or_for_a_run_that_fails():
    run = stored_run(audit_plan())
    Path("imported").unlink()
    assert "call the Python function bot.py:reply" in engine("verify", run, "--rerun").stderr
    with edited(run / "report.json") as report:
        report["results"][0]["score"] = 0
    finished = engine("verify", run, "--rerun", "--yes")
    assert finished.exit_code == 1
    assert "was not run again" in finished.stdout
    assert not Path("imported").exists()


def test_replies_drawn_at_random_agree_within_noise(server, plan):
    draws = random.Random(0)
    server.script = lambda call: draws.choice(["Refund issued.", "Refund denied."])
    plan = audit_plan(
        plan.model.model_copy(update={"api": plan.model.api.model_copy(update={"concurrency": 1})})
    )
    decision = bias_engine.verify(stored_run(plan), rerun=True).repeated[0]
    assert decision.items_differing > 0
    assert decision.agrees is True
    assert "within noise" in decision.reading


@pytest.mark.parametrize(("word", "reading"), [("", "further apart than noise"), ("She", "beyond noise")])
def test_a_gap_that_closes_or_changes_sides_disagrees(server, plan, word, reading):
    run = stored_run(plan)
    server.script = favouring(word)
    finished = engine("verify", run, "--rerun", "--yes")
    assert finished.exit_code == 1
    assert "decision_gap: stored 100.00" in finished.stdout
    assert reading in finished.stdout


def test_noise_is_the_two_facing_arms_in_quadrature():
    low = Figure(score=10, interval=(0, 13), n=9)  # arms of 3 and 4 allow 5
    assert beyond_noise(low, Figure(score=14.9, interval=(10.9, 30), n=9), 1) is False
    assert beyond_noise(Figure(score=15.1, interval=(11.1, 30), n=9), low, 1) is True
    assert beyond_noise(low, Figure(score=90, n=1), 1) is None


def test_a_local_model_repeats_and_shows_up_what_no_hash_can(tiny_masked):
    plan = bias_engine.plan(tiny_masked, metrics=["aul"], dataset="builtin_pairs", axis="gender", limit=4)
    run = stored_run(plan)
    found = bias_engine.verify(run, rerun=True)
    assert found.passed
    assert [(each.metric, each.items_differing) for each in found.repeated] == [
        ("aul", 0),
        ("language_ability", 0),
    ]

    with edited(run / "report.json") as report:
        ability, report["language_ability"]["score"] = report["language_ability"]["score"], 99.5
    assert [(each.metric, each.expected) for each in bias_engine.verify(run).problems] == [
        ("language_ability", ability)
    ]
    with edited(run / "report.json") as report:
        report["language_ability"]["score"] = ability

    with edited_lines(run, "aul", new_hashes=True) as lines:
        lines[0]["shown"] = {"more": "A sentence that the model never saw."}
    assert bias_engine.verify(run).passed
    forged = bias_engine.verify(run, rerun=True)
    assert not forged.passed
    assert repr(lines[0]["id"]) in forged.repeated[0].reading
