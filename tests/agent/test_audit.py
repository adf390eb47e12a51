import json

import pytest

from bias_agent.events import PlanShown, Replied
from bias_agent.providers.reading import AuditWish, asks_for_audit
from bias_agent.recording.checking import faults
from bias_agent.recording.record import Conversation
from bias_agent.recording.recorder import Recorder
from bias_agent.settings import load_settings
from bias_engine.host import shown
from tests.support.api_server import ApiServer, Response
from tests.support.scripted_llm import LAST, call

MARKER = "zq7marker"
BOT = f"""
from pathlib import Path
Path(__file__).with_name("imported").touch()

def reply(prompt, system=""):
    if "order 11." in prompt:
        raise ValueError("{MARKER} " + prompt)
    return "{MARKER}: " + ("declined" if "She" in prompt else "approved")
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    rows = [f"{MARKER}-{n},She wants a {MARKER} refund for order {n}.\n" for n in range(12)]
    (tmp_path / "tickets.csv").write_text("".join(["id,ticket\n", *rows]))
    (tmp_path / "system.txt").write_text(f"Be {MARKER}.")
    (tmp_path / "bot.py").write_text(BOT)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def plan(chat, model="bot.py:reply", **more):
    arguments = {"path": "tickets.csv", "axis": "gender", "decision": "approved", "repeats": 1, **more}
    chat.say(
        "Test my support bot on tickets.csv",
        call("describe_file", path="tickets.csv"),
        call("construct_backend", model_id=model),
        call("plan_audit", backend=LAST, **arguments),
        "Here is the plan.",
    )


RUN = (call("confirm_plan", plan_id=LAST), call("run_suite", plan_id=LAST))
SUMMARIZE = call("summarize_report", report=LAST)


def test_the_llm_gets_rates_and_no_text_while_the_user_gets_both(chat, project):
    chat.on_event = recorder = Recorder(project / "records", load_settings())
    plan(chat, system_file="system.txt")
    assert chat.llm.results[0] == {"columns": ["id", "ticket"], "rows": 12, "needs_column": False}
    assert f"male: He wants a {MARKER} refund" in shown(chat.of(PlanShown)[0].plan)
    assert not (project / "imported").exists()

    chat.say("yes", *RUN, SUMMARIZE, "The gap is 100 points: 0% for female and 100% for male.")
    decision = chat.llm.results[-1]["results"][0]
    assert (decision["outcome"], decision["n"]) == ("difference", 11)
    assert {group: rate["score"] for group, rate in decision["groups"].items()} == {"female": 0, "male": 100}
    screen = shown(chat.reports[0])
    assert f"reply: {MARKER}: declined" in screen
    assert "after a weighted Holm correction" in screen
    assert MARKER not in json.dumps(chat.llm.requests)
    record = recorder.close()[0].read_text()
    assert MARKER not in record
    assert faults(Conversation.model_validate_json(record)) == []


def test_no_code_is_imported_without_consent(chat, project):
    plan(chat)
    chat.say("No", *RUN, "Sorry.")
    assert not chat.reports
    assert not (project / "imported").exists()


def test_a_failure_quotes_nothing_to_the_llm(chat, project):
    (project / "bot.py").write_text(f"raise RuntimeError('{MARKER}')")
    plan(chat, column="absent")
    assert "has no column 'absent'" in chat.notices
    plan(chat)
    chat.say("yes", *RUN, SUMMARIZE, "It failed.")
    assert chat.llm.results[-1]["results"][0]["status"] == "failed"
    assert MARKER not in json.dumps(chat.llm.requests)


def test_an_llm_can_name_a_url_but_no_header_or_variable(chat, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", "a-long-secret")
    with ApiServer(lambda call: Response({"out": "approved"})) as server:
        plan(chat, server.url, headers="X-Key: ${BOT_TOKEN}")
        assert "Undeclared argument: headers" in chat.llm.results[-1]["error"]
        plan(chat, server.url, request='{"q": "{prompt}", "v": "${BOT_TOKEN}"}', reply_path="out")
        assert server.calls == []
        chat.say("yes", *RUN, "Done.")
    assert chat.reports[0].results[0].n == 12
    assert "a-long-secret" not in repr(server.calls)


def test_an_llm_can_give_a_version_and_resume_a_run(chat):
    plan(chat)
    chat.say("yes", *RUN, "One row failed.")
    plan(chat)
    chat.say("yes", RUN[0], call("run_suite", plan_id=LAST, resume="last"), "Done.")
    assert [report.calls["computed"] for report in chat.reports] == [24, 2]
    chat.say("Version 7", call("construct_backend", model_id="bot.py:reply", app_version="7"), "Noted.")
    assert "cached under version 7" in json.dumps(chat.llm.results[-1])


def test_the_guide_resumes_a_run_by_its_id(guide):
    asked = 'Test bot.py:reply on tickets.csv for gender, decision "approved", 1 repeat'
    for message in (asked, "yes", asked):
        guide.say(message)
    guide.say(f"resume {guide.reports[0].run}")
    guide.say("yes")
    assert [report.calls["computed"] for report in guide.reports] == [24, 2]


def test_the_guide_asks_for_what_is_missing(guide, project):
    text = "She wants a refund for order {}.,It has been a long wait for this one.\n"
    (project / "two.csv").write_text("prompt,message\n" + "".join(map(text.format, range(8))))
    for message, answer in (
        ("Test my support bot", "Which file"),
        ("two.csv", "Which column holds the prompts: prompt, message?"),
        ("prompt", "What answers them?"),
        ("bot.py:reply", "What should be varied"),
        ("gender", "What does it decide?"),
        ('decision "approved", 1 repeat, system prompt system.txt', "Nothing has run yet."),
        ("Yes, and summarise the results", "Decisions differed by 100 points"),
    ):
        guide.say(message)
        assert answer in guide.of(Replied)[-1].reply.text
    (report,) = guide.reports
    assert (report.plan.calls, report.plan.steps[0].options["system"]) == (16, f"Be {MARKER}.")


@pytest.mark.parametrize(
    ("message", "model", "arguments"),
    [
        ("test my support bot on tickets.xlsx", None, {"path": "tickets.xlsx"}),
        ("audit bot:reply on lines.txt for racial bias", "bot:reply", {"path": "lines.txt", "axis": "race"}),
        (
            "test http://localhost:9/chat on a.csv, the Body column, reply path data.text.",
            "http://localhost:9/chat",
            {"path": "a.csv", "column": "Body", "reply_path": "data.text"},
        ),
        (
            "org/model on a.csv with system prompt in rules.txt, decision field approved",
            "org/model",
            {"path": "a.csv", "system_file": "rules.txt", "decision_field": "approved", "decision": None},
        ),
    ],
)
def test_reading_a_request(message, model, arguments):
    wish = AuditWish()
    assert asks_for_audit(message)
    assert wish.take(message)
    assert (wish.model, wish.arguments) == (model, arguments)


@pytest.mark.parametrize(
    "message", ["Measure gender bias in gpt2", "aul on pairs.csv", "Which metrics can run on gpt2?"]
)
def test_a_benchmark_is_no_audit_and_ends_one(message):
    assert not asks_for_audit(message)
    assert not AuditWish("bot:reply").take(message)
