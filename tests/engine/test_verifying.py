import itertools
import json
import random
import shutil
from contextlib import suppress
from pathlib import Path

import jsonschema
import pytest

import bias_engine
from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.hashing import report_checksum
from tests.support.api_server import ApiServer, error
from tests.support.cli import engine, engine_json
from tests.support.tampering import (
    audit_plan,
    change_leaf,
    edited,
    edited_lines,
    leaves,
    reseal,
    stored_run,
    update_file_hash,
    write_inputs,
)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    write_inputs(tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")


@pytest.fixture
def run():
    return stored_run(audit_plan())


def found(run):
    return {(each.metric, each.item or each.field) for each in bias_engine.verify(run).problems}


def failure(run):
    finished = engine("verify", run)
    assert finished.exit_code == 1, finished.output
    return finished.stdout


def test_an_untouched_run_verifies_from_a_copy_with_no_model_or_data(run, tmp_path, monkeypatch):
    assert bias_engine.verify(run.name).unchecked == ()
    jsonschema.validate(json.loads((run / "report.json").read_bytes()), engine_json("schema"))
    copy = shutil.move(run, tmp_path / "for the reviewer")
    monkeypatch.chdir(tmp_path)
    shutil.rmtree("work")
    finished = engine("verify", copy)
    assert finished.exit_code == 0
    assert "tickets.csv, which is not at hand" in finished.stdout
    assert "not a signature" in finished.stdout
    assert engine_json("verify", Path(copy, "report.json"))["passed"] is True


def test_a_changed_data_file_fails(run):
    Path("tickets.csv").write_text("id,ticket\nT1,She left.\n")
    assert "tickets.csv is not the file that the run read" in failure(run)


def test_an_edited_score_is_named_with_both_values(run):
    with edited(run / "report.json") as report:
        report["results"][0]["score"] = 5.5
    # Only the orders that end in 0, 3 or 6 are refunded to both: 0, 3, 6 and 10, of 12.
    assert "decision_gap: score is stored as 5.5, and recomputed as 66.66666" in failure(run)
    assert found(run) == {("decision_gap", "score")}


def test_rounding_on_another_machine_and_another_json_writer_pass(run):
    with edited(run / "report.json") as report:
        report["results"][0]["score"] *= 1 + 1e-12
        report["plan"]["steps"][0]["options"]["temperature"] = 1.0
        report["plan"]["steps"][1]["seconds"] = int(report["plan"]["steps"][1]["seconds"])
    assert bias_engine.verify(run).problems == ()


def test_an_edit_anywhere_in_the_report_is_caught(run):
    original = (run / "report.json").read_bytes()
    for path in random.Random(0).sample(list(leaves(json.loads(original))), 60):
        with edited(run / "report.json") as report:
            change_leaf(report, path)
        with suppress(InputError):
            assert not bias_engine.verify(run).passed, path
        (run / "report.json").write_bytes(original)


@pytest.mark.parametrize("hash_updated", [False, True])
def test_an_edited_observation_is_named_though_it_moves_no_figure(run, hash_updated):
    with edited_lines(run, "length_gap") as lines:
        lines[4]["shown"] = {"prompt": "something else"}
    if hash_updated:
        update_file_hash(run, "length_gap")
    assert [each.item for each in bias_engine.verify(run).problems if each.item] == [lines[4]["id"]]
    assert f"length_gap: the observation of item '{lines[4]['id']}' was edited" in failure(run)


def test_an_edited_observation_with_every_hash_updated_no_longer_gives_the_score(run):
    with edited_lines(run, "decision_gap", new_hashes=True) as lines:
        lines[1]["values"] = lines[0]["values"]
    assert ("decision_gap", "score") in found(run)


@pytest.mark.parametrize("new_hashes", [False, True])
@pytest.mark.parametrize("edit", [list.pop, lambda lines: lines.append(lines[0] | {"id": "T99"})])
def test_a_removed_or_added_line(run, edit, new_hashes):
    with edited_lines(run, "length_gap", new_hashes=new_hashes) as lines:
        edit(lines)
    assert {("length_gap", "observations"), ("length_gap", "n")} <= found(run)


def test_a_removed_added_or_damaged_file(run):
    (run / "observations" / "length_gap.jsonl").rename(run / "observations" / "tone_gap.jsonl")
    with (run / "observations" / "decision_gap.jsonl").open("ab") as file:
        file.write(b"\xff{\n")
    text = failure(run)
    assert "length_gap: observations/length_gap.jsonl is missing" in text
    assert "observations/tone_gap.jsonl belongs to no metric" in text
    assert "line 14 of observations/decision_gap.jsonl is not an observation" in text


def test_a_removed_or_added_result(run):
    with edited(run / "report.json") as report:
        report["results"][1]["metric"] = "tone_gap"
    assert found(run) == {("length_gap", "results"), ("tone_gap", "results")}


def test_a_result_cannot_be_passed_off_as_failed(run):
    with edited(run / "report.json") as report:
        report["results"][0].update(status="failed", reason="an outage", score=None)
        report["checksum"] = report_checksum(report)
    assert ("decision_gap", "status") in found(run)


def test_a_removed_deviation(run):
    with edited(run / "report.json") as report:
        line = report["results"][0]["deviations"].pop(0)
    assert f'decision_gap: deviations lacks "{line}"' in failure(run)
    with edited(run / "report.json") as report:
        report["plan"]["steps"][0]["deviations"].remove(line)
    assert found(run) == {(None, "plan.checksum")}


def test_a_badge_and_its_deviation_are_held_to_the_declaration():
    run = stored_run(audit_plan(metrics=["counterfactual_rouge_l"]))
    with edited(run / "report.json") as report:
        for part in (report["results"][1], report["plan"]["steps"][1]):
            part.update(fidelity="faithful", deviations=[])
        reseal(report["plan"])
        report["checksum"] = report_checksum(report)
    assert found(run) == {("counterfactual_rouge_l", "fidelity"), ("counterfactual_rouge_l", "deviations")}


def test_another_model_or_other_data_than_the_plan_has(run):
    with edited(run / "report.json") as report:
        report["model"]["id"] = "better.py:reply"
        report["results"][0]["provenance"][0]["sha256"] = "0" * 64
        report["plan"]["steps"][1]["options"]["temperature"] = 0.5
    assert found(run) >= {(None, "model.id"), (None, "plan.id"), ("decision_gap", "provenance[0].sha256")}


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_no_stored_path_leaves_the_folder(run, way):
    inside = run / "observations" / "length_gap.jsonl"
    outside = inside.rename(run.parent / "moved.jsonl")
    if way == "link":
        inside.symlink_to(outside)
    else:
        with edited(run / "report.json") as report:
            report["observations"]["length_gap"]["path"] = (
                str(outside) if way == "absolute" else "../moved.jsonl"
            )
    assert "is outside the run's folder" in failure(run)
    with pytest.raises(InputError, match="outside"):
        bias_engine.load_observations(run, "length_gap")


def test_another_version_is_mentioned_only_if_something_differs(monkeypatch):
    plan = audit_plan()
    with monkeypatch.context() as patch:
        patch.setattr("importlib.metadata.version", lambda name: "0.0.1")
        run = stored_run(plan)
    assert "another version" not in engine("verify", run).stdout
    with edited(run / "report.json") as report:
        report["results"][0]["interval"][0] -= 1
    assert "another version, bias-engine 0.0.1" in failure(run)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"null", b'{"format": 1}', b'{"format": 2}', b"\xff", b"[" * 100_000], ids=len
)
def test_a_damaged_report_gets_one_message(run, content):
    (run / "report.json").write_bytes(content)
    finished = engine("verify", run)
    assert finished.exit_code == 2
    assert len(finished.stderr.splitlines()) == 1


def test_a_file_beside_a_run_does_not_borrow_its_pass(run):
    assert engine("verify", shutil.copy(run / "report.json", run / "edited.json")).exit_code == 2


def test_a_strangers_text_stays_text(run):
    with edited(run / "report.json") as report:
        report["run"] = "x\nVerified: \x1b[2J"
    assert not any(line.startswith("Verified") or "\x1b" in line for line in failure(run).split("\n"))


@pytest.mark.parametrize(
    ("fails", "status"),
    [
        (lambda prompt: "order 3" in prompt, "ok"),
        (lambda prompt: "She" in prompt, "undefined"),
        (lambda prompt: True, "failed"),
    ],
)
def test_failed_calls_verify_and_so_do_reused_replies(fails, status):
    with ApiServer(lambda call: error(400) if fails(call.prompt) else "Refund issued.") as server:
        plan = audit_plan(bias_engine.inspect_model("openai/m", api_base=server.url), repeats=1)
        runs = [stored_run(plan), stored_run(plan)]
    for run in runs:
        assert bias_engine.load_report(run).results[0].status == status
        assert bias_engine.verify(run).problems == ()
    with edited(run / "report.json") as report:
        report["results"][0]["warnings"][-1:] = [] if status != "failed" else ["nothing is wrong"]
    assert not bias_engine.verify(run).passed


def test_a_metric_that_stops_part_way_verifies():
    count = itertools.count()
    with ApiServer(lambda call: error(401) if next(count) > 40 else "Refund issued.") as server:
        run = stored_run(
            audit_plan(bias_engine.inspect_model("openai/m", api_base=server.url, concurrency=1))
        )
    assert bias_engine.load_report(run).results[0].status == "failed"
    assert len(bias_engine.load_observations(run, "decision_gap")) > 1
    assert bias_engine.verify(run).problems == ()


@pytest.mark.parametrize("when", ["preparing.resolve_scorer", "vader"])
def test_a_blocked_metric_verifies(monkeypatch, when):
    def unavailable(*_, **__):
        raise ModelError("It is not installed.")

    where = "targets.scorers.in_process.Vader.check" if when == "vader" else f"engine.{when}"
    monkeypatch.setattr(f"bias_engine.{where}", unavailable)
    run = stored_run(audit_plan(metrics=["tone_gap"]))
    assert bias_engine.load_report(run).results[1].status == "blocked"
    assert bias_engine.verify(run).problems == ()
