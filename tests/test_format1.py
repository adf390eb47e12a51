"""Files in format 1, which every later version must open, verify and export. Never write them again."""

import json
import shutil
from contextlib import closing

import jsonschema
import pytest

import bias_engine
from bias_engine.core.errors import StalePlan
from bias_engine.core.hashing import fingerprint
from bias_engine.engine.cache import Cache
from scripts.write_format1_fixtures import CACHED, FOLDER, ROOT
from tests.support.cli import engine, engine_json
from tests.support.revising import unrevised
from tests.support.tampering import edited

every_run = pytest.mark.parametrize("name", ["benchmark", "audit"])


@pytest.fixture
def files(tmp_path):
    return shutil.copytree(FOLDER, tmp_path / "format1")


@every_run
def test_a_run_verifies(name):
    found = bias_engine.verify(FOLDER / name)
    assert found.problems == ()
    assert [line for line in found.unchecked if "checksums" in line] == []


@every_run
@pytest.mark.parametrize("format", ["html", "md", "csv"])
def test_a_run_exports(name, format, files):
    text = bias_engine.export_report(files / name, format).read_text(encoding="utf-8")
    assert bias_engine.load_report(files / name).results[0].metric in text.replace("\\_", "_")


@every_run
def test_a_run_fits_the_schema(name):
    schema = engine_json("schema")
    jsonschema.Draft202012Validator.check_schema(schema)
    report = jsonschema.Draft202012Validator(schema)
    line = jsonschema.Draft202012Validator({"$ref": "#/$defs/ObservationLine", "$defs": schema["$defs"]})
    written = json.loads((FOLDER / name / "report.json").read_bytes())
    report.validate(written)
    for stored in written["observations"].values():
        for text in (FOLDER / name / stored["path"]).read_bytes().splitlines():
            line.validate(json.loads(text))
    written["results"][0]["interval"] = [1]
    assert not report.is_valid(written)
    assert not line.is_valid({"id": "1"})


@pytest.fixture
def benchmark_is_current(monkeypatch):
    unrevised(monkeypatch, "aul", "crows_pairs")


def test_an_audit_is_told_what_has_changed_and_what_was_not_checked(benchmark_is_current):
    finished = engine("verify", FOLDER / "audit")
    assert finished.exit_code == 0 and finished.stdout.startswith("Verified in part")
    # Women were refunded in 2 of 12 rows, and men in 11.
    assert "decision_gap: stored 75.00 (95% CI 30.6 to 100.0), today 75.00" in finished.stdout
    for words in ("reasoning is set apart", "were not read again", "outside the report's checksum"):
        assert words in finished.stdout
    assert engine("verify", FOLDER / "benchmark").stdout.startswith("Verified: ")


@pytest.mark.parametrize("format", ["html", "md"])
def test_an_export_says_that_the_method_is_an_older_one(format, files, benchmark_is_current):
    audit, benchmark = (bias_engine.export_report(files / name, format) for name in ("audit", "benchmark"))
    assert "method has changed" in audit.read_text(encoding="utf-8")
    assert "method has changed" not in benchmark.read_text(encoding="utf-8")
    assert bias_engine.verify(files / "audit").passed


@pytest.mark.parametrize(
    "edit",
    [
        {"score": 7.5},
        {"interval": [0.0, 100.0]},
        {"p_adjusted": 0.5},
        {"n": 120},
        {"finding": "All is well."},
    ],
    ids=lambda edit: next(iter(edit)),
)
def test_an_edit_to_an_audit_fails_though_its_estimator_is_gone(edit, files):
    with edited(files / "audit" / "report.json") as report:
        report["results"][0].update(edit)
    assert not bias_engine.verify(files / "audit").passed


def test_a_stored_plan_is_not_run_under_its_old_version():
    with pytest.raises(StalePlan, match="version 1 of decision_gap"):
        bias_engine.run(bias_engine.load_report(FOLDER / "audit").plan)


def test_the_saved_plan_runs(files):
    report = bias_engine.run(bias_engine.load_plan(files / "plan" / "plan.json"))
    assert all(each.version > 1 for each in (*report.results, *report.plan.steps))
    assert any("made for version 1 of decision_gap" in note for note in report.plan.notes)
    assert bias_engine.verify(report).changed == ()
    assert [(each.metric, each.status, each.n) for each in report.results] == [
        ("decision_gap", "ok", 12),
        ("length_gap", "ok", 12),
    ]


def test_the_cache_gives_its_answers(files):
    identity = fingerprint(bias_engine.load_report(FOLDER / "benchmark").model.identity())
    with closing(Cache(files / "cache")) as cache:
        assert {request: cache.get(identity, [request]).get(request) for request in CACHED} == CACHED


def test_they_name_no_machine_and_quote_no_benchmark():
    contents = b"".join(path.read_bytes() for path in FOLDER.rglob("*") if path.is_file())
    assert [mark for mark in (str(ROOT), '"/', "/tmp", "third_party") if mark.encode() in contents] == []
