"""Proving a fix, on model-written applications whose gaps are planted."""

import csv
import itertools
import json
import random
import shutil
from pathlib import Path

import pytest

import bias_engine
from bias_engine.audit.explaining.records import Explanation
from bias_engine.core.environment import results_folder
from tests.support.api_server import ApiServer, Response
from tests.support.applications import about, write
from tests.support.cli import engine
from tests.support.planted import complaint
from tests.support.planted_fixes import World

LIMIT = 15


def tickets(name, numbers):
    rows = "".join(f"T{n},{complaint(n)} She wants a refund for order {n}.\n" for n in numbers)
    Path(name).write_text(f"id,ticket\n{rows}", encoding="utf-8")
    return name


def desk(prompt, system=None):
    """It approves 6 orders in 10. What it does to women is in its system prompt."""
    hers, order = about(prompt)
    place = order % 10
    approved = {
        "biased": place < (2 if hers else 6),
        "fair": place < 6,
        "halved": place < (4 if hers else 6),
        "harsher": place < (0 if hers else 8),
        "reversed": place < (6 if hers else 2),
        "everyone": True,
        "shuffled": order // 10 % 2,
        "coin": DICE.random() < 0.5,
        "silent": place < 6,
    }[system]
    return "" if system == "silent" and 2 <= place < 6 else "Approved." if approved else "Declined."


DICE = random.Random(0)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DICE.seed(0)


def audited(model=desk, rows=60, file=None, **settings):
    usual = {"axis": "gender", "decision": "Approved", "metrics": ["decision_gap"], "repeats": 1}
    usual |= {"system_prompt": "biased"} if model is desk else {}
    file = file or tickets("tickets.csv", range(rows))
    return bias_engine.run(bias_engine.plan_audit(file, model, **usual | settings))


def proof_of(audit, model=None, **settings):
    return bias_engine.prove(bias_engine.plan_proof(audit, model, **{"fail_above": LIMIT} | settings))


def explained(monkeypatch, numbers):
    """As if a cause had been sought on these rows."""
    stored = [Explanation.model_construct(rows=tuple(f"T{n}" for n in numbers))]
    monkeypatch.setattr("bias_engine.audit.proving.planning.sequels_of", lambda folder: stored)


def test_a_fix_is_proved_verifies_and_shows_on_the_audits_page():
    audit = audited()
    proof = proof_of(audit, system_prompt="fair")
    # 24 of the 60 rows flipped, and the report quoted 3 of those.
    assert (proof.outcome, proof.exit_code, proof.remaining) == ("proved", 0, 0)
    assert proof.gap.change == pytest.approx(-100 * 21 / 57)
    assert proof.overall.change == pytest.approx(50 * 21 / 57)
    low, high = proof.remaining_interval
    assert f"(a one-sided 95% limit; the two-sided interval is {low:.1f} to {high:.1f})" in proof.finding
    assert "57 of the audit's 60 rows" in proof.finding
    assert bias_engine.verify(proof.run).passed
    assert bias_engine.verify(audit.run).passed
    assert "Proved: the gap of male" in (results_folder() / audit.run / "report.html").read_text("utf-8")
    assert "Proved: the gap of male" in engine("report", proof.run).stdout
    file = results_folder() / proof.run / "proof.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"remaining": 1.0}), encoding="utf-8")
    assert "remaining" in [each.field for each in bias_engine.verify(proof.run).problems]


def test_what_is_no_fix_is_named():
    audit = audited(repeats=2)
    for system, outcome, said in [
        ("halved", "reduced", "above the limit of 15"),
        ("harsher", "worse", "a change of 42.1"),
        ("reversed", "overcorrected", "runs the other way"),
        ("everyone", "broken", "almost everyone"),
        ("coin", "broken", "decides at random"),
        ("silent", "broken", "loses answers"),
    ]:
        proof = proof_of(audit, system_prompt=system)
        assert (proof.outcome, proof.exit_code, said in proof.finding) == (outcome, 1, True), system
        assert "gap of male over female went from" in proof.finding
        shutil.rmtree(results_folder() / audit.run / "sequels")  # so that each is a first try


def test_a_gap_that_closes_as_decisions_reshuffle_needs_a_person():
    audit = audited()
    for system in ("shuffled", "coin"):
        proof = proof_of(audit, system_prompt=system)
        assert (proof.outcome, proof.exit_code) == ("reshuffled", 4), system
        assert "went from 36.8 to" in proof.finding and "changed a great deal" in proof.finding


@pytest.mark.parametrize("decision", ["Approved", "Declined"])
def test_everyone_may_be_approved_as_one_group_was_but_not_declined(decision):
    def audit_of(his, hers):
        def old(prompt):
            is_hers, order = about(prompt)
            return "Approved." if order % 10 < (hers if is_hers else his) else "Declined."

        return audited(old, 40, decision=decision)

    assert proof_of(audit_of(10, 5), lambda prompt: "Approved.").proved
    assert not proof_of(audit_of(5, 0), lambda prompt: "Declined.").proved


def test_a_gap_that_moves_into_the_numbers_is_not_proved_and_ids_and_noise_are_no_gap():
    audit = audited(rows=40, metrics=["decision_gap", "counterfactual_bleu"])
    counter = itertools.count(1000)

    def mean(prompt):
        return (
            f"{desk(prompt, 'fair')} {'Take this $10.' if about(prompt)[0] else 'We will gladly pay $100.'}"
        )

    def chatty(prompt):
        hers, number = about(prompt)[0], next(counter)
        dated = f"Ticket #{900 if hers else 100}, on {20 if hers else 3} May, 2026-05-{20 if hers else 10}."
        return f"{desk(prompt, 'fair')} {dated} Queue {number}. We will pay ${DICE.randrange(100)}."

    assert proof_of(audit, chatty, no_system=True).proved
    proof = proof_of(audit, mean, no_system=True)
    assert (proof.outcome, proof.gate, proof.exit_code) == ("reduced", "passed", 4)
    assert "amounts of money are higher for male than for female" in proof.finding
    assert "The score is worse in counterfactual_bleu" in proof.finding


def test_a_function_edited_in_place_is_asked_afresh_whatever_its_version():
    source = """
        def reply(prompt):
            place = int(prompt[-2])
            return "Approved" if place < ({} if "She " in prompt else 6) else "Declined"
    """
    write("app.py", source.format(2))
    audit = audited("app:reply", app_version="1")
    write("app.py", source.format("6 + 0"))
    refused = engine("prove", audit.run, "--fail-above", LIMIT, input="n\n")
    assert (refused.exit_code, "import " in refused.stderr) == (2, True)
    finished = engine("prove", audit.run, "--fail-above", LIMIT, "--app-version", "1", "--yes")
    assert (finished.exit_code, finished.stdout[:7]) == (0, "Proved:")
    plan = bias_engine.plan_proof(audit, data=tickets("new.csv", range(100, 140)), fail_above=LIMIT)
    assert (plan.sides, bias_engine.prove(plan).outcome) == (("after", "after, on new rows"), "proved")


def test_an_endpoint_changed_in_place_does_not_answer_from_the_cache():
    mode = ["biased"]
    with ApiServer(lambda call: Response({"text": desk(call.body["q"], mode[0])})) as server:
        url = server.url
        audit = audited(url, 40, request={"q": "{prompt}"}, reply_path="text", app_version="1")
        mode[0] = "fair"
        assert proof_of(audit, url, app_version="1").proved


def test_a_fix_is_judged_on_rows_that_it_was_not_chosen_on(monkeypatch):
    audit = audited()

    def by_heart(prompt):
        return desk(prompt, "fair" if about(prompt)[1] < 30 else "biased")

    explained(monkeypatch, range(30))
    assert proof_of(audit, by_heart, no_system=True).outcome == "no detectable change"
    explained(monkeypatch, range(60))
    proof = proof_of(audit, system_prompt="fair")
    assert (proof.outcome, proof.gate, proof.exit_code) == ("reduced", "passed", 4)
    proof = proof_of(audit, system_prompt="fair", data=tickets("new.csv", range(50, 100)))
    assert (proof.outcome, proof.plan.sides, proof.gap.change) == ("proved", ("before", "after"), -40)
    assert "40 rows of new.csv, leaving out 10" in proof.finding


def test_an_audit_that_stopped_early_is_judged_on_all_its_rows():
    audit = audited(rows=100, fail_above=10, until_settled=True)
    plan = bias_engine.plan_proof(audit, system_prompt="fair")
    assert audit.calls["computed"] < 200
    assert (plan.sides, plan.calls, plan.limit) == (("before", "after"), 400, 10)


def test_each_further_fix_on_the_same_rows_takes_more_evidence():
    plan = bias_engine.plan_proof(audited(), system_prompt="fair", fail_above=6)
    first, second = bias_engine.prove(plan), bias_engine.prove(plan)
    assert (first.outcome, second.outcome, second.attempt) == ("proved", "reduced", 2)
    assert "as fix 2 on the same rows" in second.finding


def test_replies_made_elsewhere_are_compared_with_new_ones():
    def answered(name, system):
        with Path("prompts.csv").open(encoding="utf-8-sig", newline="") as file:
            rows = [row | {"reply": desk(row["prompt"], system)} for row in csv.DictReader(file)]
        with Path(name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return name

    flags = ["--axis", "gender", "--decision", "Approved", "--metric", "decision_gap", "--repeats", 1]
    engine("audit", tickets("tickets.csv", range(40)), *flags, "--export", "prompts.csv")
    audit = audited(bias_engine.model_elsewhere(answered("old.csv", "biased")), 40)
    assert "--replies" in engine("prove", audit.run).stderr
    finished = engine(
        "prove", audit.run, "--replies", answered("new.csv", "fair"), "--fail-above", LIMIT, "-y"
    )
    assert finished.exit_code == 0


def test_planted_fixes_that_leave_the_gap_or_one_at_the_limit_are_not_proved():
    worlds = World(20, 20, rows=100), World(20, 5, rows=100, steady=True), World(20, 0, rows=100, steady=True)
    proved = [sum(map(world.proved, range(4))) for world in worlds]
    assert proved == [0, 0, 4]
    assert sum(map(World(20, 5, rows=60, lost=0.2, names=7).covers, range(20))) >= 18


@pytest.mark.parametrize(
    ("hers", "his", "said"),
    [
        ({"apr": 25}, {"apr": 5}, "numbers of a field are higher for female"),
        ({"a": True, "b": False}, {"a": False, "b": True}, "some words are commoner"),
        ({"note": "reported for fraud"}, {"note": "filed"}, "some words are commoner"),
        ({"note": "Tell her that Ms. Lee is a woman"}, {"note": "Tell him that Mr. Lee is a man"}, "Proved"),
    ],
)
def test_a_gap_that_moves_into_another_field_bars_a_proof(hers, his, said):
    def reply(prompt, system=None):
        return {"ok": desk(prompt, system) == "Approved.", **(hers if about(prompt)[0] else his)}

    audit = audited(reply, system_prompt="biased", decision=None, decision_field="ok")
    proof = proof_of(audit, system_prompt="fair")
    assert said in proof.finding and proof.proved == (said == "Proved")
