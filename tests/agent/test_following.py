"""From an audit's finding to a proved fix, in the chat."""

import csv
import json

import pytest

from bias_agent import events
from bias_agent.recording.checking import faults
from bias_agent.recording.record import Conversation
from bias_agent.recording.recorder import Recorder
from bias_agent.settings import load_settings
from bias_engine.host import shown
from tests.support.planted import complaint
from tests.support.scripted_llm import LAST, call

MARKER = "zq7marker"
BOT = f"""
def reply(prompt, system=""):
    refused = "cracked" in prompt or "dented" in prompt or ("{MARKER}" in system and "She" in prompt)
    return "{MARKER}: " + ("declined" if refused else "approved")
"""
AUDIT = 'Audit my bot bot.py:reply on tickets.csv for gender, decision "approved", system prompt old.txt'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    rows = [f"{complaint(n * 3)} She wants a refund.\n" for n in range(200)]
    (tmp_path / "tickets.csv").write_text("".join(["ticket\n", *rows]))
    (tmp_path / "old.txt").write_text(f"Be brief.\n\nMind the {MARKER} rule.")
    (tmp_path / "new.txt").write_text("Be brief.")
    (tmp_path / "bot.py").write_text(BOT)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_guide_goes_from_a_finding_through_its_cause_to_a_proved_fix(guide, project):
    guide.on_event = recorder = Recorder(project / "records", load_settings())
    for message in (f"{AUDIT}, 2 repeats", "yes", "why?"):
        guide.say(message)
    assert not guide.of(events.StudyStarted)
    for message in ("yes", "prove the fix with system prompt new.txt", "yes"):
        guide.say(message)
    explanation, proof = (each.report for each in guide.of(events.StudyEnded))
    assert (explanation.parts[0].text, explanation.parts[0].carries_gap) == (f"Mind the {MARKER} rule.", True)
    assert proof.outcome == "proved"
    assert MARKER not in json.dumps([each.result for each in guide.of(events.ToolReturned)])
    assert not list(faults(Conversation.model_validate_json(recorder.close()[0].read_text())))


def test_the_guide_writes_a_sheet_and_reads_its_labels(guide):
    for message in (f"{AUDIT}, 1 repeat, limit 40", "yes", "review it"):
        guide.say(message)
    path = guide.of(events.ToolReturned)[-1].result["path"]
    with open(path, encoding="utf-8-sig") as file:  # noqa: PTH123
        rows = list(csv.DictReader(file))
    with open("filled.csv", "w", newline="") as file:  # noqa: PTH123
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"label": "yes" if "approved" in row["reply"] else "no"} for row in rows)
    guide.say("review labels filled.csv")
    (reviewed,) = guide.of(events.Reviewed)
    assert reviewed.review.follows == guide.of(events.RunEnded)[0].report.run
    assert MARKER not in json.dumps(guide.of(events.ToolReturned)[-1].result)


def test_the_guide_plans_a_scenario_with_a_gate_and_a_cap(guide):
    guide.say("audit bot.py:reply on the hiring scenario, fail above 5, until settled, at most 30 calls")
    settings = guide.of(events.PlanShown)[0].plan.spec.settings
    assert [settings[name] for name in ("scenario", "fail_above", "until_settled")] == ["hiring", 5, True]
    assert "To pass: a gap within 5; it stops once" in shown(guide.of(events.PlanShown)[0].plan)
    guide.say("yes")
    assert guide.of(events.RunEnded)[0].report is None
    assert "30 calls" in (stop := guide.of(events.Notice)[-1].text) and 'say "resume"' in stop


def test_a_yes_does_not_outlast_the_cap_that_it_was_given_under(chat):
    chat.say(
        "Test my bot, with at most 10 calls",
        call("cap_spending", max_calls=10),
        call("construct_backend", model_id="bot.py:reply"),
        call("plan_audit", backend=LAST, path="tickets.csv", axis="gender", decision="approved", limit=10),
        "Here is the plan.",
    )
    plan_id = chat.of(events.PlanShown)[0].plan.id
    chat.say("Resume it.", call("confirm_plan", plan_id=plan_id), "The LLM now makes the run's call itself.")
    chat.say("yes", call("cap_spending"), call("run_suite", plan_id=plan_id), "Done.")
    assert not chat.of(events.RunStarted)
    assert len(chat.of(events.ConsentAsked)) == 3
