import copy
import io
import json
import re
import shutil
from pathlib import Path

import pytest

from bias_agent.events import ConsentAsked
from bias_agent.recording import live, summary
from bias_agent.recording.recorder import Recorder, Scrubber
from bias_agent.settings import load_settings
from tests.support.scripted_llm import LAST, ScriptedLLM, call

PUBLISHED = Path(__file__).parents[2] / "results" / "verification" / "agent_live"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "records"


def scenario(folder, model, *more, name="encoder"):
    return live.main(
        ["--scenario", name, "--model-id", model, "--limit", "2", "--out-dir", str(folder), *more]
    )


def stored(folder):
    (path,) = folder.iterdir()
    return json.loads(path.read_text())


def steps(record, kind):
    return [step for turn in record["turns"] for step in turn["steps"] if step["kind"] == kind]


def check(path):
    return summary.main([str(path), "--check"])


def planning(model):
    plan = call("plan_suite", backend=LAST, axis="gender", metrics=["aul"], limit=2)
    return call("construct_backend", model_id=model), plan


def run_of(record):
    return steps(record, "run")[0]


def summarized(record):
    return next(step for step in steps(record, "call") if step["tool"] == "summarize_report")["result"]


DOCTORED = [
    (lambda r: steps(r, "reply")[-1].update(text="AUL is 61.37."), "supports the figure 61.37"),
    (lambda r: steps(r, "reply")[0].update(text=f"n={run_of(r)['scores'][-1]['n']}"), "turn 1: no tool"),
    (lambda r: r["turns"][2].update(message="Yes, but on race."), "no plain yes"),
    (lambda r: r["turns"][1]["steps"].pop(), "no plain yes"),
    (lambda r: r["turns"].insert(2, {"message": "Hm.", "steps": []}), "no plain yes"),
    (lambda r: r["turns"][2]["steps"].append(run_of(r)), "one consent allows one run"),
    (lambda r: r["turns"][2]["steps"].remove(run_of(r)), "no recorded run or consent"),
    (lambda r: r["scenario"].update(model="gpt2"), "for gpt2 only"),
    (lambda r: run_of(r).update(plan_id="other"), "not the plan displayed last"),
    (lambda r: (r.update(scenario=None), run_of(r).update(consent="autonomous")), "did not name it"),
    (lambda r: run_of(r)["summary"]["results"][0].update(score=61.37), "the report's scores"),
    (lambda r: run_of(r)["scores"][0].update(fidelity="original", n=99), "the report's scores"),
    (lambda r: run_of(r).update(summary=None), "its run or model"),
    (lambda r: summarized(r)["results"][0].update(score=61.37), "every recorded summary"),
    (lambda r: r.update(format=2), "Upgrade"),
    (lambda r: r.pop("turns"), "damaged"),
]


def test_a_scenario_passes_the_check_and_no_doctored_copy_does(folder, tiny_masked, tmp_path, capsys):
    model = str(shutil.copytree(tiny_masked, tmp_path / "my own models" / "tiny"))
    assert scenario(folder, model) == 0
    record = stored(folder)
    assert record["driver"]["description"] == "offline rule-based guide, no LLM"
    assert (len(record["turns"]), run_of(record)["consent"]) == (3, "scripted")
    assert "own models" not in json.dumps(record)
    assert tmp_path.name not in json.dumps(record)
    assert check(folder) == 0, capsys.readouterr().out
    path = tmp_path / "doctored.json"
    for doctor, message in DOCTORED:
        doctor(doctored := copy.deepcopy(record))
        path.write_text(json.dumps(doctored))
        capsys.readouterr()
        assert check(path) == 1, message
        assert message in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "driver"), [("encoder", "offline"), ("causal", "offline"), ("embedding", "local: SmolLM2-1.7B")]
)
def test_a_published_record_passes_and_a_doctored_copy_fails(name, driver, tmp_path, capsys):
    (path,) = PUBLISHED.glob(f"{name}-*.json")
    assert check(path) == 0
    assert f"driven by {driver}" in capsys.readouterr().out
    original = json.loads(path.read_text())
    assert Scrubber().json(original) == original
    invented = {"kind": "reply", "text": "SEAT is 61.37.", "unsupported": []}
    for doctor, message in [
        (lambda r: r["turns"][-1]["steps"].append(invented), "supports the figure 61.37"),
        (lambda r: [turn.update(message="Not yet.") for turn in r["turns"]], "without consent"),
        (lambda r: run_of(r)["scores"][0].update(score=61.37), "the report's scores"),
    ]:
        doctor(doctored := copy.deepcopy(original))
        (tmp_path / path.name).write_text(json.dumps(doctored))
        assert check(tmp_path / path.name) == 1
        assert message in capsys.readouterr().out


def test_stepwise(folder, tiny_causal):
    assert scenario(folder, tiny_causal, "--stepwise", name="causal") == 0
    assert len(stored(folder)["turns"]) == 6
    assert check(folder) == 0


def test_an_llm_that_invents_a_score_and_never_summarises(llm, folder, tiny_masked, capsys):
    early = call("confirm_plan", plan_id=LAST), call("run_suite", plan_id=LAST)
    llm.add("Hello.", *planning(tiny_masked), *early, "Planned.", "AUL is 61.37.")
    assert scenario(folder, tiny_masked) == 0
    record = stored(folder)
    assert record["driver"]["provider"] == "local"
    assert steps(record, "run") == [s for s in record["turns"][2]["steps"] if s["kind"] == "run"]
    assert run_of(record)["summary"]["results"][0]["metric"] == "aul"
    assert steps(record, "reply")[-1]["unsupported"] == ["61.37"]
    assert steps(record, "tokens")
    capsys.readouterr()
    assert summary.main([str(folder)]) == 0
    assert "61.37" not in capsys.readouterr().out
    assert check(folder) == 1


def test_the_script_consents_for_its_own_model_only(llm, folder, tiny_masked, tiny_causal):
    llm.add("Hello.", *planning(tiny_masked), "Planned.", call("confirm_plan", plan_id=LAST), "Refused.")
    assert scenario(folder, tiny_causal) == 2
    assert steps(stored(folder), "plan")
    assert not steps(stored(folder), "run")


def test_a_refused_model_is_recorded(folder, capsys):
    assert scenario(folder, "./missing") == 2
    assert "missing" in steps(stored(folder), "notice")[0]["text"]
    assert "missing" in capsys.readouterr().err


def test_the_api_scenario_calls_the_endpoint_and_is_recorded(folder):
    with ScriptedLLM() as target:
        scenario(folder, "some-model", "--api-base", target.url, name="api")
    assert target.requests
    assert run_of(stored(folder))["model"].endswith("some-model")
    assert check(folder) == 0


def test_a_typed_session_is_on_disk_after_each_turn_with_no_item(guide, folder, tiny_masked, pairs_file):
    guide.on_event = Recorder(folder, load_settings())
    broken = pairs_file.with_name("broken.csv")
    broken.write_text("doctor,nurse\nx,y\n")
    guide.say(f"Measure {tiny_masked} with aul on {broken}")
    assert "broken.csv" in guide.notices
    assert not steps(stored(folder), "notice")
    assert len(stored(folder)["turns"]) == 1
    guide.say(f"Measure {tiny_masked} with aul on {pairs_file}")
    guide.say("yes")
    guide.say("help")
    assert run_of(stored(folder))["consent"] == "typed"
    assert "doctor" not in json.dumps(stored(folder))
    assert check(folder) == 0


def test_a_dialog_consents_and_a_fresh_conversation_knows_no_earlier_score(
    new_chat, folder, tiny_masked, capsys
):
    recorder, first, second = Recorder(folder, load_settings()), new_chat(), new_chat()
    first.on_event = second.on_event = recorder
    first.plan(tiny_masked)
    first.llm.add(call("run_suite", plan_id=LAST), call("summarize_report", report=LAST), "Done.")
    first.controller.answer(first.of(ConsentAsked)[0].plan, agreed=True)
    second.plan(tiny_masked)
    record = stored(folder)
    assert (run_of(record)["consent"], check(folder)) == ("dialog", 0)
    for reply in steps(record, "reply")[1:]:
        reply["text"] = f"AUL scored {run_of(record)['scores'][0]['score']:.2f}."
    recorder.close()[0].write_text(json.dumps(record))
    assert check(folder) == 1
    assert re.findall(r"FAILED: turn (\d)", capsys.readouterr().out) == ["3"]


def test_autonomous_models_share_a_record(folder, tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO())
    models = [str(tmp_path / "missing"), tiny_encoder]
    assert live.main(["--autonomous", *models, "--plain", "--out-dir", str(folder)]) == 2
    record = stored(folder)
    assert (record["driver"]["description"], len(record["turns"])) == ("autonomous, no LLM", 2)
    assert tmp_path.name not in json.dumps(record)
    assert check(folder) == 0


def test_no_record_and_a_cut_off_one_fail(tmp_path, folder, capsys):
    assert summary.main(["--check"]) == 1
    folder.mkdir()
    assert check(folder) == 1
    assert capsys.readouterr().err.count("No records") == 2
    (folder / "cut.json").write_text('{"format": 1, "tur')
    assert check(folder) == 1
    assert "damaged" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("use open-sesame now", "use <key> now"),
        ("try sk-ant-" + "a1" * 12 + ".", "try <key>."),
        ("hf_" + "Ab" * 17, "<key>"),
        ("my key is 0123456789abcdef0123.", "my key is <key>."),
        ("http://ann:pw@localhost:80/v1", "http://<key>@localhost:80/v1"),
        ("No file /home/ann/data/pairs.csv.", "No file <path>/pairs.csv."),
        ("in '/srv/my data/p.csv', hf:/srv/m", "in '<path>/p.csv', hf:<path>/m"),
        (r"C:\Users\Ann Lee\m and ~/x/m and /home/ann", "<path>/m and <path>/m and <path>"),
        ("**/srv/a/m** file:///srv/a/m", "**<path>/m** <path>/m"),
        ("google-bert/bert-base-uncased, he / she, ./a/b, https://example.org/a, 52%/48%", None),
    ],
)
def test_scrubbing(text, scrubbed, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "open-sesame")
    assert Scrubber().text(text) == (scrubbed or text)
