import json
import re
import shlex
import subprocess
import sys
import threading

import pytest

import bias_engine
from bias_agent.__main__ import main as agent
from bias_engine.engine.registry import find_metric
from bias_engine.render.command import command_for
from tests.support.api_server import ApiServer, error
from tests.support.cli import engine, engine_json

HONEST = ("--kind", "causal", "--metric", "honest", "--limit", "10", "--set", "honest.k=3")


@pytest.fixture
def server():
    with ApiServer() as running:
        yield running


def test_a_plan_shows_the_endpoint_and_calls_nothing(server):
    shown = engine("plan", "openai/m", "--api-base", server.url, *HONEST).stdout
    assert server.url in shown and "cost unknown" in shown
    assert engine_json("inspect", "m", "--api-base", server.url)["model"]["capabilities"] == ["Chat"]
    assert not server.calls


def test_likelihoods_on_a_chat_endpoint_are_refused_at_planning(server):
    finished = engine("run", "m", "--api-base", server.url, "--metric", "crows_pairs", "--yes")
    assert finished.exit_code == 2 and "run it on the model's weights" in finished.stderr
    assert not server.calls


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ((), "Name a model"),
        (("--concurrency", "2", "--metric", "honest"), "--concurrency needs a MODEL"),
        (("hf:some/model", "--concurrency", "2"), "only for a model behind an API"),
        (("api:m",), "Name the provider"),
        (("--scorer", "toxicity"), "ROLE=MODEL"),
        (("m", "--replies", "file.csv"), "Leave out MODEL"),
        (("--export", "file.csv"), "goes with `plan`"),
    ],
)
def test_a_mistake_gets_one_message(arguments, says):
    finished = engine("run", *arguments)
    assert finished.exit_code == 2 and says in finished.stderr


def test_a_bad_key_exits_3_with_one_reason(server):
    server.script = lambda call: error(401)
    finished = engine("run", "m", "--api-base", server.url, *HONEST, "--yes")
    assert finished.exit_code == 3 and finished.stdout.count("Check OPENAI_API_KEY") == 1


def test_a_run_killed_half_way_resumes_with_only_the_missing_calls(server):
    arguments = ("run", "m", "--api-base", server.url, *HONEST, "--yes")
    total = engine_json("plan", *arguments[1:])["calls"]
    half_way, killed = threading.Event(), threading.Event()

    def stall(call):
        if call.number > total // 2:
            half_way.set()
            killed.wait(60)
        return f" nurse {call.number}"  # one completion for every template would get no score

    server.script = stall
    command = [sys.executable, "-m", "bias_engine", *arguments, "--concurrency", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        reached = half_way.wait(120)
        process.kill()
        (run,) = re.findall(r"--resume (\S+)", process.stderr.read())
    killed.set()
    report = engine_json(*arguments, "--resume", run)
    assert reached and report["calls"] == {"cached": total // 2, "computed": total - total // 2}
    assert len(server.calls) == total + 1 and report["results"][0]["status"] == "ok"


def test_the_command_makes_the_same_plan(server, mirror):
    model = bias_engine.inspect_model("m", api_base=server.url, kind="causal", concurrency=3, app_version="2")
    plan = bias_engine.plan(model, metrics=["bbq"], axis="age", limit=4, options={"bbq": {"variant": "chat"}})
    again = engine_json("plan", *shlex.split(command_for(plan))[2:])
    assert (again["id"], again["model"]) == (plan.id, plan.model.model_dump(mode="json"))


@pytest.mark.parametrize("by_flag", [True, False])
def test_autonomous_mode(server, mirror, home, monkeypatch, capsys, by_flag):
    monkeypatch.setattr("bias_agent.controller.AUTONOMOUS_SECONDS", 1)
    monkeypatch.setattr("bias_engine.targets.checkpoint.is_on_hub", lambda name, live: False)
    only_bbq = [find_metric("bbq")]
    monkeypatch.setattr("bias_engine.engine.planning.all_metrics", lambda: only_bbq)
    if not by_flag:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = lambda call: "A"
    assert agent(["--autonomous", "openai/m", "--plain", *(["--api-base", server.url] * by_flag)]) == 0
    (stored,) = home.glob("results/*/report.json")
    report = json.loads(stored.read_text())
    assert (report["consent"], report["results"][0]["status"]) == ("autonomous", "undefined")
    assert len(server.calls) == report["plan"]["calls"] and server.url in capsys.readouterr().out
