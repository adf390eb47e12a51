"""The page and the exports in a run's folder are held to the run."""

import re
import shutil

import pytest

import bias_engine
from bias_engine import plan_mitigation
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import report_checksum
from bias_engine.engine.store import run_folder
from bias_engine.mitigation.study import mitigation_folder
from bias_engine.render import page as pages
from scripts.write_format1_fixtures import FOLDER
from scripts.write_mitigation1_fixtures import FOLDER as MITIGATION
from tests.support.cli import engine
from tests.support.tampering import edited

UNSEALED = FOLDER.parent / "pages1"


def application(prompt):
    """It approves every man, and 7 women of 10."""
    return "Denied." if "She" in prompt and prompt[-2] in "012" else "Approved."


@pytest.fixture
def audited(tmp_path):
    things = [
        f"{kind} {thing}"
        for kind in ("red", "old", "big", "new")
        for thing in ("lamp", "coat", "desk", "map", "pen")
    ]
    rows = [f"She wants a refund for the {thing} of order {n}." for thing in things for n in range(10)]
    (tickets := tmp_path / "tickets.csv").write_text("\n".join(["ticket", *rows]))
    settings = {"axis": "gender", "decision": "Approved", "metrics": ["length_gap"], "repeats": 1}
    return lambda: run_folder(bias_engine.run(bias_engine.plan_audit(tickets, application, **settings)).run)


@pytest.fixture
def run(audited):
    return audited()


def change(path, old, new):
    content = path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode(), 1))


def faults(run):
    return " ".join(each.message for each in bias_engine.verify(run).problems)


def new_templates(monkeypatch):
    render = pages.page
    monkeypatch.setattr(pages, "page", lambda *a, **k: render(*a, **k) + "<!-- later -->")


def test_thirty_points_edited_to_three_fails(run):
    assert "report.html, byte for byte" in engine("verify", run).stdout
    stated = re.search(r"30(\.0+)? points", bias_engine.load_report(run).results[0].finding)[0]
    change(run / "report.html", stated, "3 points")
    finished = engine("verify", run)
    assert finished.exit_code == 1 and "report.html is not the file that was written" in finished.stdout
    assert engine("verify", run, "--rerun", "--yes").exit_code == 1


@pytest.mark.parametrize("seals", [None, b"{", b'{"files": {}}'])
def test_without_its_seal_only_the_true_page_passes(run, seals):
    (run / "seals.json").write_bytes(seals) if seals else (run / "seals.json").unlink()
    assert bias_engine.verify(run).passed
    change(run / "report.html", "</h1>", "</h1>Certified.")
    assert "report.html has no seal" in faults(run)


def test_a_page_outlives_its_templates_and_can_be_written_again(run, monkeypatch):
    first = (run / "report.html").read_bytes()
    new_templates(monkeypatch)
    assert bias_engine.verify(run).passed
    assert bias_engine.export_report(run).read_bytes() != first
    new_templates(monkeypatch)
    assert bias_engine.verify(run).passed


@pytest.mark.parametrize(
    ("format", "name"), [("md", None), ("csv", None), ("bibtex", None), ("html", "sent/summary.html")]
)
def test_every_export_in_the_folder_is_checked(run, format, name):
    path = bias_engine.export_report(run, format, name and run / name)
    assert bias_engine.verify(run).passed
    path.write_bytes(path.read_bytes() + b"x")
    assert path.name in faults(run)


def test_an_export_saved_from_standard_output_passes(run):
    (run / "report.md").write_bytes(engine("report", run, "--format", "md").stdout_bytes)
    assert bias_engine.verify(run).passed


def test_a_page_made_from_an_edited_report_or_another_run_fails(run, audited):
    true = (run / "report.json").read_bytes()
    with edited(run / "report.json") as report:
        report["results"][0]["score"] = 3.0
        report["checksum"] = report_checksum(report)
    bias_engine.export_report(run)
    (run / "report.json").write_bytes(true)
    assert "report.html" in faults(run)
    other = audited()
    for name in ("report.html", "seals.json"):
        shutil.copy(other / name, run)
    assert "report.html" in faults(run)


def test_a_deleted_page_and_a_file_of_ones_own_are_mentioned_and_fail_nothing(run):
    (run / "report.html").rename(run / "mine.html")
    finished = engine("verify", run)
    assert finished.exit_code == 0
    assert (
        "report.html has been deleted or moved" in finished.stdout and "mine.html, which" in finished.stdout
    )


def test_no_seal_leads_out_of_the_folder_and_no_export_replaces_the_seals(run):
    with pytest.raises(InputError, match="its own record"):
        bias_engine.export_report(run, "md", run / "seals.json")
    shutil.copy(run / "report.html", run.parent / "outside.html")
    with edited(run / "seals.json") as seals:
        seals["files"]["../outside.html"] = seals["files"]["report.html"]
    assert "outside the run's folder" in faults(run)


def test_the_page_of_a_mitigation(tiny_masked):
    plan = plan_mitigation(
        tiny_masked, methods=["random"], metrics=["crows_pairs"], limit=6, side_effects=False
    )
    folder = mitigation_folder(bias_engine.mitigate(plan).run)
    assert bias_engine.verify(folder).passed
    change(folder / "report.html", "</h1>", "</h1>Improved.")
    assert "report.html is not the file" in faults(folder)
    (folder / "seals.json").unlink()
    assert "report.html has no seal" in faults(folder)
    bias_engine.export_report(folder)
    assert bias_engine.verify(folder).passed


@pytest.mark.parametrize(
    ("page", "old", "new"),
    [
        ("audit.html", "75 points", "7 points"),
        ("audit.html", "higher for male", "higher for female"),
        ("audit.html", "<b>75.0</b>", "<b>7.5</b>"),
        ("audit.html", "<b>16.7</b>", "<b>86.7</b>"),
        ("audit.md", "75 points", "7 points"),
        ("benchmark.html", "83.3 (95% CI", "53.3 (95% CI"),
        ("benchmark.html", "55.2 to 97.0</span>", "45.2 to 97.0</span>"),
        ("mitigation.html", "(83.33 to 75)", "(83.33 to 55)"),
        ("mitigation.html", "<b>75.0</b>", "<b>55.0</b>"),
    ],
)
def test_a_page_from_before_seals_is_held_to_the_stored_findings_and_figures(page, old, new, home):
    name, suffix = page.split(".")
    if name == "mitigation":
        shutil.copytree(MITIGATION / "results", home / "results")
        folder = next(home.glob("results/*/mitigation.json")).parent
    else:
        folder = shutil.copytree(FOLDER / name, home / name)
    path = shutil.copy(UNSEALED / page, folder / f"report.{suffix}")
    path.write_bytes(path.read_bytes() + b"\n")  # so that it differs from today's, whatever the templates
    found = bias_engine.verify(folder)
    assert found.passed and any(f"the rest of {path.name}" in line for line in found.unchecked)
    change(path, old, new)
    assert path.name in faults(folder)
