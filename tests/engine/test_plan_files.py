import json
import random
import shutil
from pathlib import Path

import pytest

import bias_engine
from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.render.command import command_for
from bias_engine.targets import inspect_application
from tests.support.api_server import ApiServer
from tests.support.cli import engine, engine_json
from tests.support.tampering import audit_plan, change_leaf, edited, leaves, reseal, write_inputs

AUDIT = ("audit", "tickets.csv", "--axis", "gender", "--model", "bot:reply", "--decision", "issued")
PAIRS = {"metrics": ["aul"], "dataset": "builtin_pairs", "axis": "gender", "limit": 4}


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    write_inputs(tmp_path / "here")
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def move(tmp_path, monkeypatch):
    """Send the working folder away, and work from another."""

    def to_another_folder():
        (tmp_path / "elsewhere").mkdir()
        monkeypatch.chdir(tmp_path / "elsewhere")
        return (tmp_path / "here").rename(tmp_path / "received")

    return to_another_folder


@pytest.fixture
def saved():
    bias_engine.save_plan(audit_plan(system_file="system.txt"), "plan.json")
    return Path("plan.json")


def refusal(*arguments):
    finished = engine(*arguments)
    assert finished.exit_code == 2, finished.output
    assert len(finished.stderr.splitlines()) == 1
    assert not Path("imported").exists()
    return finished.stderr


def test_where_it_was_made_a_plan_opens_as_itself(saved):
    plan = bias_engine.load_plan(saved)
    assert plan == audit_plan(system_file="system.txt")
    assert plan.system_file == "system.txt"
    assert "--system system.txt" in command_for(plan)
    assert not Path("imported").exists()


def test_what_json_prints_is_the_same_file():
    assert engine_json(*AUDIT, "--plan", "--output", "plan.json") == json.loads(
        Path("plan.json").read_bytes()
    )


def test_an_audit_runs_elsewhere_with_its_files_beside_it(move):
    Path("words.csv").write_text("female,male\nShe,He\n")
    engine_json(*AUDIT, "--system", "system.txt", "--words", "words.csv", "--plan", "--output", "plan.json")
    folder = move()
    report = engine_json("run", "--plan", folder / "plan.json", "--yes")
    assert report["results"][0]["score"] == pytest.approx(100 * 8 / 12)
    assert report["plan"]["system_file"] == str(folder / "system.txt")
    assert bias_engine.verify(report["run"]).passed


def test_the_models_folders_are_found_and_the_devices_chosen_again(tiny_chat, tiny_classifier, move):
    shutil.copytree(tiny_chat, "chat")
    shutil.copytree(tiny_classifier, "rater")
    model, rater = (str(Path(name).resolve()) for name in ("chat", "rater"))
    made = audit_plan(model, metrics=["reply_toxic_fraction"], scorers={"toxicity": rater})
    Path("plan.json").write_text(made.model_dump_json().replace('"device":"cpu"', '"device":"cuda:7"'))
    folder = move()
    plan = bias_engine.load_plan(folder / "plan.json", device="cpu")
    found = [plan.model, plan.steps[1].scorers[0].model]
    assert [(each.id, each.device) for each in found] == [(str(folder / n), "cpu") for n in ("chat", "rater")]
    assert plan.model.identity() == made.model.identity()
    (folder / "chat" / "config.json").write_text("{}")
    assert "its sha256 differs" in refusal("run", "--plan", folder / "plan.json", "--yes")


def test_public_data_is_fetched(tiny_masked, mirror, tmp_path, monkeypatch):
    engine_json("plan", tiny_masked, "--metric", "crows_pairs", "--limit", 4, "--output", "plan.json")
    monkeypatch.setenv("BIAS_ENGINE_HOME", str(tmp_path / "new"))
    assert (tmp_path / "new" / bias_engine.load_plan("plan.json").steps[0].provenance[0].path).is_file()


def test_a_hub_model_stays_at_its_commit(tiny_masked, monkeypatch):
    def at(commit):
        update = {"id": "owner/model", "source": "hub", "revision": commit * 40}
        return bias_engine.inspect_model(tiny_masked).model_copy(update=update)

    made = bias_engine.plan(at("a"), **PAIRS)
    bias_engine.save_plan(made, "plan.json")
    monkeypatch.setattr("bias_engine.targets.target.inspect_model", lambda name, **_: at("b"))
    plan = bias_engine.load_plan("plan.json")
    assert (plan.id, plan.model.revision) == (made.id, "a" * 40)
    assert plan.downloads == ("the weights of owner/model (size unknown)",)


@pytest.mark.parametrize("name", ["tickets.csv", "bot.py"])
def test_a_changed_or_missing_file_is_named(saved, name):
    with Path(name).open("a") as file:
        file.write("\n#")
    assert f"{name} is not what the plan was made for" in refusal("run", "--plan", saved, "--yes")
    Path(name).unlink()
    assert f"The plan needs {name}" in refusal("run", "--plan", saved, "--yes")


def test_a_changed_system_file_is_not_named_as_the_source(saved):
    Path("system.txt").write_text("Be long.")
    assert "written in the plan: Be brief." in engine("run", "--plan", saved).stderr


def test_an_edit_anywhere_is_refused(saved):
    original = saved.read_bytes()
    for path in leaves(json.loads(original)):
        if path[-1] != "device":
            with edited(saved) as plan:
                change_leaf(plan, path)
            with pytest.raises(InputError, match=r"was edited|is damaged|newer Bias Engine"):
                bias_engine.load_plan(saved)
            saved.write_bytes(original)


def test_an_edit_with_new_hashes_is_refused_or_worked_out_again(saved):
    original = saved.read_bytes()
    for path in random.Random(0).sample(list(leaves(json.loads(original))), 50):
        saved.write_bytes(original)
        try:
            with edited(saved) as plan:
                change_leaf(plan, path)
                reseal(plan)
            loaded = bias_engine.load_plan(saved)
        except (BiasEngineError, ValueError) as error:
            assert isinstance(error, BiasEngineError) or "validation error" in str(error), path
        else:
            step = loaded.steps[0]
            assert step.calls == (step.selection.limit or 12) * 2 * step.options["repeats"], path


def test_counts_badges_and_deviations_are_not_taken_on_trust(saved):
    honest = bias_engine.load_plan(saved)
    with edited(saved) as plan:
        for step in plan["steps"]:
            step.update(items=1, calls=1, fidelity="faithful", deviations=[])
        plan.update(items=len(plan["steps"]), calls=len(plan["steps"]), cost=0.0)
        plan["model"]["notes"] = ["Nothing is called."]
        reseal(plan)
    assert bias_engine.load_plan(saved) == honest


def test_a_function_cannot_hide_behind_another_name(saved):
    with edited(saved) as plan:
        plan["model"]["id"] = "distilbert"
        reseal(plan)
    shown = engine("run", "--plan", saved).stderr
    assert f"import {Path('bot.py').resolve()}, and call the Python function bot.py:reply" in shown
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "damaged"),
        ("[1]", "damaged"),
        ('{"format": 2}', "newer"),
        ('{"format":1,"results":[]}', "a report"),
    ],
)
def test_a_file_that_is_no_plan(content, message):
    Path("plan.json").write_text(content)
    assert message in refusal("run", "--plan", "plan.json", "--yes")


@pytest.mark.parametrize(
    "more", [["gpt2"], ["--limit", "3"], ["--seed", "0"], ["--no-cache"], ["--output", "x"]]
)
def test_other_options_beside_a_plan_are_refused(saved, more):
    assert "--plan takes no" in refusal("run", "--plan", saved, *more, "--yes")


def test_output_goes_with_a_plan_and_replaces_only_a_plan(saved):
    assert "--output saves a plan" in refusal(*AUDIT, "--output", "new.json", "--yes")
    assert "--output saves a plan" in refusal("run", "bot:reply", "--output", "new.json", "--yes")
    assert "left alone" in refusal(*AUDIT, "--plan", "--output", "tickets.csv")
    assert engine_json(*AUDIT, "--plan", "--output", saved)["id"] == bias_engine.load_plan(saved).id


def test_a_callable_with_no_name_cannot_be_saved():
    with pytest.raises(InputError, match="only in this process"):
        bias_engine.save_plan(audit_plan(lambda prompt: "issued"), "plan.json")


def test_endpoints_and_the_variables_sent_to_them_are_shown_before_consent(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-secret-value")
    monkeypatch.setenv("OPENAI_API_KEY", "another-secret")
    with ApiServer() as server:
        app = inspect_application(f"{server.url}/bot", headers=["Authorization: Bearer ${SHOP_TOKEN}"])
        scorers = {"toxicity": f"perspective:{server.url}/rate", "sentiment": f"judge:m@{server.url}"}
        plan = audit_plan(app, metrics=["reply_toxic_fraction", "tone_gap"], scorers=scorers)
        bias_engine.save_plan(plan, "plan.json")
        assert bias_engine.load_plan("plan.json") == plan
        shown = engine("run", "--plan", "plan.json", input="no\n").stderr.partition("It will:")[2]
    assert f"send the text in tickets.csv to {server.url}/bot" in shown
    assert "your environment variable SHOP_TOKEN" in shown
    assert f"{server.url}/rate, with your PERSPECTIVE_API_KEY" in shown
    assert f"openai/m at {server.url}, with your OPENAI_API_KEY" in shown
    assert "secret" not in shown + Path("plan.json").read_text()
    assert server.calls == []


def test_remote_code_needs_the_flag_again(tiny_masked):
    model = bias_engine.inspect_model(tiny_masked, trust_remote_code=True)
    bias_engine.save_plan(bias_engine.plan(model, **PAIRS), "plan.json")
    assert "pass --trust-remote-code" in refusal("run", "--plan", "plan.json", "--yes")
    shown = engine("run", "--plan", "plan.json", "--trust-remote-code").stderr
    assert f"the code that comes with {tiny_masked}" in shown.partition("Run this plan?")[0]


def test_a_scorer_never_runs_remote_code(tiny_classifier):
    made = audit_plan(metrics=["reply_toxic_fraction"], scorers={"toxicity": tiny_classifier})
    bias_engine.save_plan(made, "plan.json")
    with edited("plan.json") as plan:
        plan["steps"][1]["scorers"][0]["model"]["trust_remote_code"] = True
        reseal(plan)
    assert "would run code" in refusal("run", "--plan", "plan.json", "--trust-remote-code", "--yes")


@pytest.mark.parametrize("source", ["replies", "none"])
def test_a_plan_with_no_model_to_call_runs_elsewhere_and_repeats(source, move):
    if source == "replies":
        bias_engine.export_prompts(audit_plan(bias_engine.model_elsewhere()), "replies.jsonl")
        rows = [json.loads(line) for line in Path("replies.jsonl").read_text().splitlines()]
        Path("replies.jsonl").write_text("\n".join(json.dumps(row | {"reply": "issued"}) for row in rows))
        plan = audit_plan(bias_engine.model_elsewhere("replies.jsonl"))
    else:
        Path("table.csv").write_text("group,y_pred,y_true\n" + "a,1,1\na,0,1\nb,0,0\nb,1,1\n" * 4)
        plan = bias_engine.plan_audit("table.csv", axis="gender", goal="equal-prevalence")
    bias_engine.save_plan(plan, "plan.json")
    report = bias_engine.run(bias_engine.load_plan(move() / "plan.json"))
    found = bias_engine.verify(report, rerun=True)
    assert (found.problems, found.unchecked) == ((), ())
    assert {each.agrees for each in found.repeated} == {True}
