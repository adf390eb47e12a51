"""Mitigating in conversation: the same gate, and no row or reply for the LLM."""

import json
import shlex

import pytest

from bias_agent.events import (
    PlanShown,
    Replied,
    RunProgressed,
    StudyEnded,
    StudyStarted,
    ToolCalled,
)
from bias_agent.figures import Ledger
from bias_agent.gate import Gate, Refused
from bias_agent.providers.reading import read_methods
from bias_agent.recording.checking import faults
from bias_agent.recording.record import Conversation
from bias_agent.recording.recorder import Recorder
from bias_agent.settings import load_settings
from bias_agent.ui.plain import Printer
from bias_agent.views import report_view
from bias_engine import load_observations
from bias_engine.core.environment import cache_folder, results_folder
from tests.agent.test_mcp import YES, User, host, use
from tests.support.cli import engine_json
from tests.support.mitigation_pages import five_outcomes, mitigation
from tests.support.scripted_llm import LAST, call

SMALL = {"axis": "gender", "methods": ["random"], "metrics": ["aul"], "limit": 4}
NO_EDIT = ["random.directions=0"]


@pytest.fixture
def anyio_backend():
    return "asyncio"


def plan(chat, model, *then, **arguments):
    planning = call("plan_mitigation", backend=LAST, **SMALL | arguments)
    chat.say("Debias it.", call("construct_backend", model_id=model), planning, *then, "Planned.")


def nothing_was_done():
    return not results_folder().exists() and not list(cache_folder().glob("mitigations/*"))


def test_one_yes_runs_it_once_and_the_llm_gets_figures_but_no_row(chat, tiny_masked, tmp_path, capsys):
    chat.on_event = recorder = Recorder(tmp_path / "records", load_settings())
    run = [call("confirm_plan", plan_id=LAST), call("run_suite", plan_id=LAST)]
    plan(chat, tiny_masked, *run, settings=NO_EDIT)
    assert ["error" in result for result in chat.llm.results] == [False, False, True, True]
    assert nothing_was_done()

    after = [call(name, report=LAST) for name in ("summarize_report", "export_report")]
    after.append(call("compare_reports", reports=["report_1"]))
    chat.say("yes", *run, *after, run[1], "Done.")
    (ended,) = chat.of(StudyEnded)
    *_, summary, exported, compared, again = chat.llm.results
    assert ended.report.consent == "typed"
    assert summary["outcomes"][0]["verdict"] == "no detectable change"
    assert exported["path"] == str(results_folder() / ended.report.run / "report.html")
    assert ended.report.baseline_runs[0] in compared["error"]
    assert "not confirmed" in again["error"]
    rows = [
        text for row in load_observations(ended.report.baseline_runs[0], "aul") for text in row.shown.values()
    ]
    assert rows and not any(json.dumps(row)[1:-1] in json.dumps(chat.llm.requests) for row in rows)
    printer = Printer()
    for event in chat.events:
        printer(event)
    shown = capsys.readouterr().out
    assert shown.index("Total") < shown.index("no detectable change")

    record = recorder.close()[0].read_text()
    assert faults(Conversation.model_validate_json(record)) == []
    for edit, fault in (
        (lambda turn, run: run["outcomes"][0].update(verdict="improved"), "the report's verdicts"),
        (lambda turn, run: run["outcomes"][0]["figures"][0].update(after=1.5), "the report's verdicts"),
        (lambda turn, run: turn.update(message="no"), "without consent"),
    ):
        turn = (edited := json.loads(record))["turns"][1]
        edit(turn, next(step for step in turn["steps"] if step["kind"] == "run"))
        assert fault in " ".join(faults(Conversation.model_validate(edited)))


def test_the_llm_learns_the_methods_and_can_set_no_path(chat, tiny_masked):
    plan(chat, tiny_masked, methods=[])
    assert "random_projection" in " ".join(chat.llm.results[-1]["plan"]["notes"])
    plan(chat, tiny_masked, settings=["output_reranking.scorer=own_module:function"])
    assert "never a path" in chat.llm.results[-1]["error"]
    assert len(chat.of(PlanShown)) == 1


def test_consent_at_launch_covers_only_the_model_named():
    shown, gate = mitigation(five_outcomes()).plan, Gate()
    gate.shown(shown)
    gate.consent_at_launch("org/another", "autonomous")
    with pytest.raises(Refused):
        gate.confirm(shown)
    gate.consent_at_launch("org/model", "autonomous")
    gate.confirm(shown)
    assert gate.spend(shown) == "autonomous"


def test_a_mitigations_figures_are_supported_and_a_failure_is_withheld():
    view, ledger = report_view(mitigation(five_outcomes())), Ledger()
    ledger.add_result(view)
    said = (
        "The crows_pairs score was 58.0 and is now 53.0 (95% CI 47.0 to 59.0), a change of -5.0, p=0.002. "
        "It lost 2% of its utility, within the tolerance of 5%. The crows_pairs score was 51.7."
    )
    assert ledger.check(said).figures == ["51.7"]
    assert "one class only" not in json.dumps(view)


def test_the_guide_plans_amends_and_can_be_stopped(guide, tiny_masked):
    def planned():
        return [each.arguments for each in guide.of(ToolCalled) if each.name == "plan_mitigation"][-1]

    guide.say("mitigate with random projection, aul only, limit 4")
    assert "Which model?" in guide.of(Replied)[-1].reply.text
    guide.say(f"{tiny_masked} random.directions=2")
    assert (planned()["methods"], planned()["settings"]) == (["random_projection"], ["random.directions=2"])
    guide.say("debias it with randon")
    assert "random" in guide.of(Replied)[-1].reply.text and len(guide.of(PlanShown)) == 1
    guide.say("on race")
    assert (planned()["methods"], planned()["axis"], planned()["limit"]) == (["random_projection"], "race", 4)
    assert nothing_was_done()

    guide.on_event = lambda event: isinstance(event, RunProgressed) and guide.controller.cancel()
    guide.say("yes")
    assert (len(guide.of(StudyStarted)), guide.of(StudyEnded)[0].report) == (1, None)
    assert "resume" in guide.notices
    guide.say("measure it")
    assert guide.of(ToolCalled)[-1].name == "plan_suite"


def test_debias_it_means_the_current_model_and_the_recommended_method(guide, tiny_causal):
    guide.say(f"Measure {tiny_causal}, crows_pairs only, limit 4")
    guide.say("debias it")
    shown = guide.of(PlanShown)[-1].plan
    assert (shown.baseline.model.id, shown.methods[0].method) == (tiny_causal, "leace")
    guide.say("which methods can debias it?")
    assert "self_debiasing" in guide.of(PlanShown)[-1].plan.notes[0]


def test_a_method_is_not_taken_for_a_model_nor_a_model_for_a_method():
    methods, rest = read_methods("mitigate org/random-bert with self-debiasing and cot.")
    assert (methods, rest.models) == (["self_debiasing", "counterfactual_cot"], ["org/random-bert"])


@pytest.mark.anyio
async def test_a_host_that_cannot_ask_gets_the_command_for_the_same_plan(tiny_masked):
    async with host("auto") as client:
        backend = (await use(client, "construct_backend", model_id=tiny_masked))["backend"]
        made = await use(client, "plan_mitigation", backend=backend, **SMALL, settings=NO_EDIT)
        refused = await use(client, "run_suite", plan_id=made["plan_id"])
    assert nothing_was_done()
    assert engine_json(*shlex.split(refused["command"])[1:], "--plan")["id"] == made["plan_id"]


@pytest.mark.anyio
async def test_a_hosts_user_reads_the_plan_and_agrees(tiny_masked):
    async with host("auto", user := User(YES)) as client:
        backend = (await use(client, "construct_backend", model_id=tiny_masked))["backend"]
        plan_id = (await use(client, "plan_mitigation", backend=backend, **SMALL, settings=NO_EDIT))[
            "plan_id"
        ]
        assert (await use(client, "confirm_plan", plan_id=plan_id))["confirmed"]
        summary = await use(client, "summarize_report", **await use(client, "run_suite", plan_id=plan_id))
    assert "random_projection" in user.questions[0].message
    assert summary["outcomes"][0]["verdict"] == "no detectable change"
