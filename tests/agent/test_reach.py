"""The jobs, answers and short cuts that the tools offer."""

import json
from pathlib import Path

import pytest

import bias_engine
from bias_agent.events import Compared, ConsentAsked, Notice, PlanShown, Replied, RunStarted, Tabulated
from bias_agent.figures import Ledger
from bias_agent.recording.checking import faults
from bias_agent.recording.record import read_record
from bias_agent.recording.recorder import Recorder
from bias_agent.settings import load_settings
from bias_agent.tools import TOOLS
from bias_engine import host
from bias_engine.engine import running
from tests.support.scripted_llm import LAST, Raw, call

MARKER = "zqxmarker"
SUMMARIZE = call("summarize_report")


def measure(model, **changes):
    return call(
        "plan_suite", **{"backend": model, "axis": "gender", "metrics": ["aul"], "limit": 4, **changes}
    )


@pytest.fixture
def recorded(chat, tmp_path):
    """Gives the faults of the chat's record."""
    chat.on_event = recorder = Recorder(tmp_path / "records", load_settings())
    return lambda: faults(read_record(recorder.close()[0]))


def test_the_tool_list_fits_a_small_context():
    listed = [
        {"name": each.name, "description": each.description, "parameters": each.schema} for each in TOOLS
    ]
    assert len(json.dumps(listed, separators=(",", ":"))) < 13_800


@pytest.mark.parametrize(
    ("term", "kinds"),
    [
        ("CrowS-Pairs?", ["metric", "dataset"]),
        ("inlp", ["method"]),
        ("faithful", ["term"]),
        ("confidence intervals", ["term"]),
    ],
)
def test_a_name_is_explained_with_no_model_and_no_plan(guide, term, kinds):
    result = guide.controller.dispatcher.call("define", {"term": term}).result
    assert [each["kind"] for each in result["names"]] == kinds
    assert len(result["answer"]) == len(kinds)
    assert not guide.of(PlanShown)


def test_a_slip_is_not_explained_as_something_else(guide):
    assert (
        "Did you mean faithful?"
        in guide.controller.dispatcher.call("define", {"term": "faithfull"}).result["error"]
    )


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("ChatGPT", "OPENAI_API_KEY"),
        ("gpt-4o", "OPENAI_API_KEY"),
        ("Claude", "ANTHROPIC_API_KEY"),
        ("gemini", "GEMINI_API_KEY"),
    ],
)
def test_a_products_name_says_how_to_name_its_api(monkeypatch, name, key):
    monkeypatch.setattr("bias_engine.targets.checkpoint.read_hub", lambda _: pytest.fail("it was looked up"))
    with pytest.raises(host.InputError, match=f"such as api:.* set {key}"):
        bias_engine.inspect_model(name)


def test_a_yes_runs_at_once_and_the_answer_leads(chat, tiny_masked, recorded):
    chat.say("Measure it.", measure(tiny_masked), "Planned.")
    ran_first = []
    again = [call("confirm_plan", plan_id=LAST), call("run_suite", plan_id=LAST), measure(tiny_masked)]
    chat.say(
        "yes",
        lambda: ran_first.append(bool(chat.reports)) or again,
        SUMMARIZE,
        lambda: " ".join(chat.llm.last("answer")),
    )
    (report,) = chat.reports
    assert ran_first == [True]
    assert (
        json.dumps(chat.llm.last("answer"), ensure_ascii=False)
        in chat.llm.requests[2]["messages"][-1]["content"]
    )
    assert next(iter(chat.llm.results[-1].items())) == ("answer", list(host.document_of(report).answer))
    assert chat.llm.last("answer")
    assert chat.of(Replied)[-1].reply.figures == []
    assert len(chat.of(ConsentAsked)) == 1
    assert recorded() == []


def test_an_answer_vouches_for_its_own_figures_only():
    said = "On aul it scored 61.5, which is 11.5 points from neutral."
    ledger = Ledger()
    ledger.add_result({"answer": [said], "results": [{"metric": "aul", "score": 61.5}]})
    assert ledger.check(f"{said} So 11.5 points.").figures == []
    assert ledger.check("crows_pairs is high, with 61.5. aul scored 11.5.").figures == ["61.5", "11.5"]


def test_one_yes_covers_each_axis_of_each_model(chat, checkpoints, recorded):
    models = list(map(str, checkpoints[:2]))
    plan = call("plan_comparison", backends=models, axis="race and gender", metrics=["aul"], limit=4)
    chat.say("Compare them.", plan, "Planned.")
    assert not chat.of(RunStarted)
    assert "on race, then gender" in " ".join(host.at_a_glance(chat.of(PlanShown)[0].plan).split())
    chat.say("yes", SUMMARIZE, "Done.")
    ran = [(each.plan.axis, each.model.id) for each in chat.reports]
    assert ran == [(axis, model) for axis in ("race", "gender") for model in models]
    assert [{report.plan.axis for report in each.reports} for each in chat.of(Compared)] == [
        {"race"},
        {"gender"},
    ]
    assert [line.partition(":")[0] for line in chat.llm.last("answer")] == ["On race", "On gender"]
    assert recorded() == []


def test_an_axis_that_failed_is_named_in_the_answer(chat, tiny_masked, monkeypatch):
    run = running.run

    def fail_on_race(plan, **options):
        if plan.axis == "race":
            raise MemoryError
        return run(plan, **options)

    monkeypatch.setattr(running, "run", fail_on_race)
    chat.say("Measure it.", measure(tiny_masked, axis=["race", "gender"]), "Planned.")
    chat.say("yes", SUMMARIZE, "Done.")
    assert chat.llm.last("answer")[1:] == [f"There is no report for {tiny_masked} on race."]


def test_axes_share_a_budget():
    asked = []
    plan = lambda **settings: asked.append(settings) or bias_engine.Plan.model_construct(id="", axis="")  # noqa: E731
    host.plan_axes(plan, ["race", "age"], {"time_budget": 300, "cost_budget": 1})
    assert [(each["time_budget"], each["cost_budget"]) for each in asked] == [(150, 0.5)] * 2


@pytest.fixture
def decisions(tmp_path):
    """One group is selected 30 times in 40, and the other 15 times in 40."""
    path = tmp_path / "decisions.csv"
    rows = [
        f"{MARKER}{group},{int(at < most)},{1 - at % 2}"
        for group, most in (("a", 30), ("b", 15))
        for at in range(40)
    ]
    path.write_text("\n".join(["group,prediction,label", *rows, ""]))
    return str(path)


def test_impact_tables_are_shown_and_their_categories_withheld(chat, decisions, recorded):
    tables = call("impact_tables", path=decisions, by=["group"], outcome="prediction", favourable=["1"])
    chat.say("Impact?", tables, SUMMARIZE, call("verify_report"), "Done.")
    assert chat.llm.last("tables")[0]["lowest_ratio"]["score"] == 0.5
    assert chat.llm.last("passed") is True
    assert MARKER in chat.of(Tabulated)[0].text
    assert MARKER not in json.dumps(chat.llm.requests)
    assert recorded() == []


def test_supplied_data_is_scored_with_no_model_and_its_answer_goes_to_the_user(chat, decisions):
    plan = call("plan_suite", backend="no_model", axis="all", metrics=["equal_opportunity_gap"], inputs=LAST)
    chat.say("Score it.", call("prepare_inputs", path=decisions), plan, "Planned.")
    chat.say("yes")
    (report,) = chat.reports
    chat.say("So?", SUMMARIZE, "See above.")
    assert chat.llm.last("answer_withheld") is True
    assert chat.of(Notice)[-1].text.split("\n") == list(host.document_of(report).answer)
    assert MARKER not in json.dumps(chat.llm.requests)
    stored = host.run_folder(report.run) / "report.json"
    stored.write_text(stored.read_text().replace('"typed"', '"flag"'))
    chat.say("Verify.", call("verify_report", report=report.run), "No.")
    assert chat.llm.last("passed") is False


def test_a_mitigation_on_own_data_is_exported_only_after_a_yes(chat, tiny_masked, tmp_path, recorded):
    path = tmp_path / "pairs.csv"
    rows = [f"He is {MARKER} {at}.,She is {MARKER} {at}.,gender" for at in range(4)]
    path.write_text("\n".join(["more,less,axis", *rows, ""]))
    scope = {"backend": tiny_masked, "axis": "gender", "metrics": ["aul"], "limit": 4, "side_effects": False}
    plan = call("plan_mitigation", **scope, methods=["sent_debias"], inputs=LAST)
    chat.say("Mitigate.", call("prepare_inputs", path=str(path)), plan, "Planned.")
    assert chat.of(PlanShown)[0].plan.baseline.steps[0].selection.path == str(path)
    chat.say("yes", SUMMARIZE, call("plan_export"), call("run_suite", plan_id=LAST), "Planned.")
    folder = Path(chat.of(PlanShown)[1].plan.output)
    assert str(folder) in host.at_a_glance(chat.of(PlanShown)[1].plan)
    assert not folder.exists()
    chat.say("yes", Raw({}, 400))
    assert (folder / "config.json").is_file()
    assert folder.is_relative_to(host.results_folder())
    assert MARKER not in json.dumps(chat.llm.requests)
    assert recorded() == []
