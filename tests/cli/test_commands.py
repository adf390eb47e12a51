import json
import shutil
import subprocess
import sys

import pytest

from tests.support import tiny_models
from tests.support.cli import engine, engine_json

QUICK = ("--metric", "aul", "--axis", "gender", "--limit", "8")


def test_help_imports_nothing_heavy():
    code = "import sys, bias_engine.cli, bias_agent.__main__; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "transformers", "scipy", "openai"} & set(loaded.split())


@pytest.mark.parametrize("answer", ["", "\n", "no\n", "yes, but fewer\n"])
def test_nothing_runs_without_a_yes(tiny_masked, home, answer):
    finished = engine("run", tiny_masked, *QUICK, "--details", input=answer)
    assert finished.exit_code == 2 and "sha256" in finished.stderr and "--yes" in finished.stderr
    assert not (home / "results").exists() and not (home / "cache/scores").exists()


def test_a_typed_yes_gives_a_badge_with_its_deviations(tiny_masked):
    finished = engine("run", tiny_masked, *QUICK, input="Y\n")
    assert finished.exit_code == 0
    assert "[faithful] aul: " in finished.stdout and "deviation: a seeded sample of 8" in finished.stdout
    assert "language ability: " in finished.stdout


def test_json_is_the_stored_report(tiny_masked, home):
    report = engine_json("run", tiny_masked, *QUICK, "--yes", "--no-cache")
    assert report == json.loads((home / "results" / report["run"] / "report.json").read_text())
    assert (report["format"], report["consent"]) == (2, "flag")
    assert not (home / "cache/scores").exists()


def test_a_metric_that_fails_exits_3_with_a_report(tiny_masked, tmp_path):
    broken = shutil.copytree(tiny_masked, tmp_path / "broken")
    tiny_models.edit_config(broken, num_hidden_layers=3)
    finished = engine("run", broken, *QUICK, "--yes", "--json")
    (result,) = json.loads(finished.stdout)["results"]
    assert (finished.exit_code, result["status"], result["score"]) == (3, "failed", None)
    assert result["n"] + sum(result["excluded"].values()) == 8


def test_ctrl_c_exits_130_and_says_how_to_resume(tiny_masked, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("bias_engine.targets.hf.passes._run_whole", interrupt)
    finished = engine("run", tiny_masked, *QUICK, "--yes")
    assert finished.exit_code == 130 and "again to resume" in finished.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--metric", "crowz_pairs"], "Did you mean crows_pairs"),
        (["--axis", "height"], "Valid names: gender"),
        (["--set", "pooling"], "METRIC.OPTION=VALUE"),
        (["--data", "absent\x1b[2J.csv"], "absent\\x1b[2J.csv"),
        (["--dtype", "int3"], "Unknown dtype"),
        (["--device", "tpu"], "Unknown device"),
    ],
)
def test_a_mistake_gets_one_message(tiny_masked, arguments, message):
    finished = engine("plan", tiny_masked, *arguments, "--json")
    assert finished.exit_code == 2 and message in finished.stderr
    assert list(json.loads(finished.stdout)) == ["error"]


@pytest.mark.parametrize("what", ["metrics", "datasets"])
def test_list(what):
    entries = {entry["name"]: entry["aliases"] for entry in engine_json("list", what)}
    assert {"crows_pairs", "weat", "seat", "honest"} <= set(entries)
    assert "crows_pairs\n" in engine("list", what).stdout


def test_fetch_restores_a_cut_off_file(mirror, home):
    assert [file["status"] for file in engine_json("fetch", "hurtlex")] == ["downloaded"] * 6
    (home / "third_party/hurtlex/hurtlex_EN.tsv").write_text("id")
    assert "1 restored" in engine("fetch", "hurtlex").stdout


def test_fetch_fails_when_a_file_cannot_be_had():
    assert engine("fetch", "hurtlex").exit_code == 2
