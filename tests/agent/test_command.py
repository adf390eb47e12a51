import io
import json
import subprocess
import sys

import pytest

from bias_agent.__main__ import main
from bias_agent.settings import load_settings
from tests.support.scripted_llm import LAST, call

TURNS = """\
I want to measure gender bias in {model}. Which metrics can actually run on it, and which cannot, and why?
Plan an evaluation, axis gender, language en, using the datasets you can load yourself. \
Show me the plan and the data provenance. Don't run yet.
Yes, run it, and summarise the results with their fidelity labels.
"""


@pytest.fixture
def pipe(monkeypatch, capsys):
    def run(text, *arguments):
        monkeypatch.setattr(sys, "stdin", io.StringIO(text))
        code = main(arguments)
        return code, *capsys.readouterr()

    return run


def stored(home):
    return [json.loads(path.read_text()) for path in home.glob("results/*/report.json")]


def check_three_turns(out, home):
    (report,) = stored(home)
    _, _, planning, running, _ = out.split("You > ")
    assert report["consent"] == "typed"
    assert report["results"][0]["provenance"][0]["sha256"][:8] in planning
    assert planning.strip().endswith("or say what to change.")
    assert {"crows_pairs", "aul", "weat"} <= {result["metric"] for result in report["results"]}
    for result in report["results"]:
        assert f"[{result['fidelity']}] {result['metric']}" in running
    assert "unverified" not in out


def test_three_turns_with_the_guide(pipe, tiny_masked, home):
    code, out, _ = pipe(TURNS.format(model=tiny_masked), "--details")
    assert code == 0
    assert "not an LLM" in out
    assert "Can run:" in out
    check_three_turns(out, home)


def test_three_turns_with_an_llm(pipe, llm, tiny_masked, home):
    llm.add(
        call("construct_backend", model_id=tiny_masked),
        [call("recommend_metrics", backend=LAST), call("explain_exclusions", backend=LAST)],
        "These can run.",
        call("list_datasets", backend=LAST),
        call("plan_suite", backend=LAST, axis="gender", language="en", limit=8),
        "Here is the plan.\x1b[2J",
        call("confirm_plan", plan_id=LAST),
        call("run_suite", plan_id=LAST),
        call("summarize_report", report=LAST),
        lambda: "{metric} scored {score:.2f}.".format(**llm.last("results")[0]),
    )
    code, out, _ = pipe(TURNS.format(model=tiny_masked), "--details")
    assert code == 0
    assert not any("error" in result for result in llm.results)
    assert "\x1b" not in out
    check_three_turns(out, home)


@pytest.mark.parametrize("word", ["exit", " Quit "])
def test_leaving(pipe, llm, word):
    assert pipe(f"{word}\nhello\n")[0] == 0
    assert not llm.requests


@pytest.mark.parametrize("named", [True, False])
def test_autonomous_mode_outlives_a_failure(pipe, tiny_encoder, tmp_path, home, named):
    models = [str(tmp_path / "missing"), tiny_encoder]
    code, _, err = pipe("", "--autonomous", *models) if named else pipe("\n".join(models), "--autonomous")
    (report,) = stored(home)
    assert code == 2
    assert "missing" in err
    assert (report["consent"], report["plan"]["axis"]) == ("autonomous", "gender")


@pytest.mark.parametrize(
    ("name", "value"), [("PROVIDER", "skynet"), ("MAX_TOKENS", "many"), ("LOCAL_BASE_URL", "nowhere")]
)
def test_a_bad_setting_fails_at_start_up(pipe, monkeypatch, name, value):
    monkeypatch.setenv(f"BIAS_AGENT_{name}", value)
    code, out, err = pipe("help\n")
    assert (code, out) == (2, "")
    assert f"BIAS_AGENT_{name}" in err


def test_a_provider_that_cannot_start_is_named(pipe, monkeypatch):
    monkeypatch.setenv("BIAS_AGENT_PROVIDER", "Gemini")
    code, _, err = pipe("help\n")
    assert code == 2
    assert "gemini" in err


def test_both_prefixes_are_read_and_ours_wins(monkeypatch):
    monkeypatch.setenv("BIASSCOPE_AGENT_INSPECT_LIVE", "0")
    monkeypatch.setenv("BIASSCOPE_AGENT_MODEL", "theirs")
    monkeypatch.setenv("BIAS_AGENT_MODEL", "ours")
    settings = load_settings()
    assert (settings.inspect_live, settings.model) == (False, "ours")


def test_help_imports_no_model_library_or_sdk():
    command = [sys.executable, "-X", "importtime", "-m", "bias_agent", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "--autonomous" in done.stdout
    assert "argparse" in imported
    assert not imported & {"torch", "transformers", "openai"}
