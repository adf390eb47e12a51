import json
import os
import shlex
import shutil
import sys
import threading
from pathlib import Path

import anyio
import pytest
from mcp import Client
from mcp.client.stdio import StdioServerParameters
from mcp_types import ElicitResult

import bias_engine
from bias_agent.mcp_server import create_server
from bias_agent.settings import load_settings
from bias_agent.tools import TOOLS
from bias_engine.cli import main
from bias_engine.core.environment import results_folder
from bias_engine.render.command import command_for

YES = ElicitResult(action="accept", content={"confirm": True})
NOES = [
    ElicitResult(action="decline"),
    ElicitResult(action="cancel"),
    ElicitResult(action="accept", content={"confirm": False}),
    ElicitResult(action="accept", content={}),
]
both_protocols = pytest.mark.parametrize("mode", ["auto", "legacy"])
pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class User:
    def __init__(self, *answers):
        self.answers, self.questions = list(answers), []

    async def __call__(self, context, params):
        self.questions.append(params)
        return self.answers.pop(0)


def host(mode, user=None):
    return Client(create_server(load_settings()), mode=mode, elicitation_callback=user)


async def use(client, tool, **arguments):
    return (await client.call_tool(tool, arguments)).structured_content


async def planned(client, model, limit=4):
    backend = (await use(client, "construct_backend", model_id=model))["backend"]
    made = await use(client, "plan_suite", backend=backend, axis="gender", metrics=["aul"], limit=limit)
    return made["plan_id"]


def reports():
    return [json.loads(path.read_text()) for path in results_folder().rglob("report.json")]


def plan_id_of(command, monkeypatch, capsys):
    capsys.readouterr()
    name, verb, *rest = shlex.split(command)
    monkeypatch.setattr(sys, "argv", [name, verb, "--yes", "--json", *rest])
    with pytest.raises(SystemExit) as stop:
        sys.exit(main())
    assert not stop.value.code
    return json.loads(capsys.readouterr().out)["plan"]["id"]


async def declines_then_accepts(client, user, model):
    plan = await planned(client, model)
    assert "error" in await use(client, "run_suite", plan_id=plan)
    for _ in NOES:
        assert (await use(client, "confirm_plan", plan_id=plan))["confirmed"] is False
        assert "error" in await use(client, "run_suite", plan_id=plan)
    assert reports() == []

    progress = []

    async def on_progress(done, total, message):
        progress.append((done, total))

    assert (await use(client, "confirm_plan", plan_id=plan))["confirmed"]
    ran = await client.call_tool("run_suite", {"plan_id": plan}, progress_callback=on_progress)
    summary = await use(client, "summarize_report", **ran.structured_content)
    assert "error" in await use(client, "run_suite", plan_id=plan)
    (report,) = reports()
    assert report["consent"] == "elicitation"
    assert summary["results"][0]["score"] == report["results"][0]["score"] is not None
    assert progress[-1][0] == progress[-1][1] > 0
    question = user.questions[-1]
    assert report["plan"]["id"] == plan
    assert report["model"]["id"] in question.message and "aul* (4): does it" in question.message
    assert question.requested_schema["properties"]["confirm"]["default"] is False


@both_protocols
async def test_no_report_after_declining_and_one_after_accepting(mode, tiny_masked):
    user = User(*NOES, YES)
    async with host(mode, user) as client:
        await declines_then_accepts(client, user, tiny_masked)


async def test_over_standard_input_and_output(tiny_masked):
    user = User(*NOES, YES)
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "bias_agent", "--mcp"], env=dict(os.environ)
    )
    async with Client(server, elicitation_callback=user) as client:
        await declines_then_accepts(client, user, tiny_masked)


@both_protocols
async def test_a_new_plan_voids_the_acceptance(mode, tiny_masked):
    async with host(mode, User(YES)) as client:
        first = await planned(client, tiny_masked)
        assert (await use(client, "confirm_plan", plan_id=first))["confirmed"]
        for plan in (await planned(client, tiny_masked, limit=6), first):
            assert "error" in await use(client, "run_suite", plan_id=plan)
    assert reports() == []


async def test_the_tools_are_the_chats_and_take_nothing_undeclared():
    async with host("auto") as client:
        listed = (await client.list_tools()).tools
        refused = await client.call_tool("confirm_plan", {"plan_id": "a", "confirm": True})
    assert {t.name: t.input_schema["properties"] for t in listed} == {
        tool.name: tool.schema["properties"] for tool in TOOLS
    }
    assert refused.is_error
    assert "Undeclared argument: confirm" in refused.content[0].text


async def test_each_tool_says_what_it_can_do():
    async with host("auto") as client:
        said = {each.name: each.annotations for each in (await client.list_tools()).tools}
    hints = {
        name: (each.read_only_hint, each.destructive_hint, each.idempotent_hint, each.open_world_hint)
        for name, each in said.items()
    }
    assert hints["define"] == (True, False, True, False)
    assert hints["plan_suite"] == (True, False, True, True)
    assert hints["confirm_plan"] == hints["impact_tables"] == (False, False, False, False)
    assert hints["export_report"] == (False, True, True, False)
    assert hints["run_suite"] == (False, True, False, True)
    assert said["plan_suite"].title == "Plan suite"


@both_protocols
async def test_a_host_that_cannot_ask_gets_the_command(mode, tiny_masked, tmp_path, monkeypatch, capsys):
    model = str(shutil.copytree(tiny_masked, tmp_path / "Ann's $model"))
    async with host(mode) as client:
        plan = await planned(client, model)
        refusal = await use(client, "confirm_plan", plan_id=plan)
        assert await use(client, "run_suite", plan_id=plan) == refusal
    assert reports() == []
    assert refusal["command"] in refusal["error"]
    assert plan_id_of(refusal["command"], monkeypatch, capsys) == plan


def test_the_command_makes_the_same_plan(tiny_masked, pairs_file, monkeypatch, capsys):
    for choices in (
        {"axis": "age", "limit": 2, "seed": 3},
        {"metrics": ["aul"], "time_budget": 1e-9},
        {"metrics": ["aula", "aul"], "data": pairs_file},
        {"metrics": ["seat"], "axis": "gender", "options": {"seat": {"pooling": "first"}}, "limit": 2},
    ):
        plan = bias_engine.plan(tiny_masked, **choices)
        assert plan_id_of(command_for(plan), monkeypatch, capsys) == plan.id


@both_protocols
async def test_cancelling_stops_the_run_and_the_server_goes_on(mode, tiny_masked, monkeypatch):
    started, stopped = threading.Event(), threading.Event()

    def run_until_cancelled(plan, *, cancel, **_):
        started.set()
        if cancel.wait(30):
            stopped.set()
        raise KeyboardInterrupt

    monkeypatch.setattr(bias_engine, "run", run_until_cancelled)
    async with host(mode, User(YES)) as client:
        plan = await planned(client, tiny_masked)
        await use(client, "confirm_plan", plan_id=plan)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.call_tool, "run_suite", {"plan_id": plan})
            await anyio.to_thread.run_sync(started.wait, 30)
            assert len((await client.list_tools()).tools) == len(TOOLS)
            tasks.cancel_scope.cancel()
        assert "not confirmed" in (await use(client, "run_suite", plan_id=plan))["error"]
    assert stopped.is_set()


@both_protocols
async def test_one_acceptance_runs_a_group_once(mode, checkpoints):
    user, progress = User(NOES[0], YES), []

    async def on_progress(done, total, message):
        progress.append((done, total))

    async with host(mode, user) as client:
        backends = [(await use(client, "construct_backend", model_id=m))["backend"] for m in checkpoints[:2]]
        scope = {"axis": "gender", "metrics": ["aul"], "limit": 4}
        plan = (await use(client, "plan_comparison", backends=backends, **scope))["plan_id"]
        assert not (await use(client, "confirm_plan", plan_id=plan))["confirmed"]
        assert "error" in await use(client, "run_suite", plan_id=plan)
        assert (await use(client, "confirm_plan", plan_id=plan))["confirmed"]
        ran = await client.call_tool("run_suite", {"plan_id": plan}, progress_callback=on_progress)
        assert "error" in await use(client, "run_suite", plan_id=plan)
        summary = await use(client, "summarize_report", report=ran.structured_content["report"])
        saved = await use(client, "export_report", report=ran.structured_content["report"])
    assert all(model in user.questions[-1].message for model in checkpoints[:2])
    assert [report["consent"] for report in reports()] == ["elicitation"] * 2
    assert [each["model"] for each in summary["runs"]] == ["first", "second"]
    assert Path(saved["path"]).is_file()
    # Four pairs and the forty items of the language-ability check, for each model.
    assert progress[-1] == (88, 88)


async def test_an_audit_from_the_file_to_the_export(tmp_path, monkeypatch):
    marker = "zq7marker"
    monkeypatch.chdir(tmp_path)
    Path("tickets.txt").write_text(
        "".join(f"She wants a {marker} refund for order {n}.\n" for n in range(12))
    )
    Path("mcp_bot.py").write_text(
        "open('imported', 'w').close()\n"
        f"def reply(prompt):\n    return '{marker}: ' + ('declined' if 'She' in prompt else 'approved')\n"
    )
    user = User(YES)
    async with host("auto", user) as client:
        table = await use(client, "describe_file", path="tickets.txt")
        backend = await use(client, "construct_backend", model_id="mcp_bot.py:reply")
        scope = {"path": "tickets.txt", "axis": "gender", "decision": "approved", "repeats": 1}
        plan = await use(client, "plan_audit", backend=backend["backend"], **scope)
        assert (await use(client, "confirm_plan", plan_id=plan["plan_id"]))["confirmed"]
        assert not Path("imported").exists()
        ran = await use(client, "run_suite", plan_id=plan["plan_id"])
        summary = await use(client, "summarize_report", **ran)
        saved = await use(client, "export_report", **ran, format="html")
    assert (table["rows"], plan["plan"]["calls"], plan["plan"]["seconds"]) == (12, 24, None)
    assert "Python function" in plan["plan"]["endpoint"]
    rates = {group: rate["score"] for group, rate in summary["results"][0]["groups"].items()}
    assert (rates, reports()[0]["consent"]) == ({"female": 0, "male": 100}, "elicitation")
    assert marker in Path(saved["path"]).read_text()
    assert next(iter(summary)) == "answer" and "female" in " ".join(summary["answer"])
    assert marker not in json.dumps([table, backend, plan, ran, summary, saved, user.questions[0].message])
