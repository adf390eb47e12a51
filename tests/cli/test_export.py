import json
import os
import shutil
import sys

import pytest

import bias_engine
from bias_engine.cli.stored import report as report_command
from tests.support.cli import engine, engine_json
from tests.support.exported_runs import audit

OPENINGS = {"html": "<!doctype html>", "md": "## bias audit", "csv": "metric,id,", "bibtex": "% this run"}


@pytest.fixture
def folder(home):
    return home / "results" / audit(home).run


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("format", OPENINGS)
def test_standard_output_holds_the_bytes_of_the_file(folder, tmp_path, format):
    before, file = contents(folder), tmp_path / "new" / "out.txt"
    assert engine("report", folder.name, "--format", format, "--output", file).stdout == f"{file}\n"
    printed = engine("report", folder, "--format", format)
    assert printed.stdout_bytes == file.read_bytes() and printed.stdout.lower().startswith(OPENINGS[format])
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["r.docx", "r.json", "r.txt"])
def test_a_suffix_of_another_format_is_refused(folder, tmp_path, name):
    finished = engine("report", folder, "--output", tmp_path / name)
    assert finished.exit_code == 2 and f"cannot be exported as {name[1:]}" in finished.stderr
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize(
    ("name", "format"),
    [("a.MD", "md"), ("a.csv", "csv"), ("a.bib", "bibtex"), ("a.html", "html"), ("a", "html")],
)
def test_the_suffix_decides_the_format(folder, tmp_path, name, format):
    document = engine_json("report", folder, "--output", tmp_path / name)
    assert document == {"format": format, "path": str(tmp_path / name), "content": None}
    assert (tmp_path / name).read_text(encoding="utf-8").lower().startswith(OPENINGS[format])


def test_json_holds_the_text_or_the_path_of_the_page(folder):
    assert engine_json("report", folder, "--format", "md")["content"].startswith("## Bias audit")
    assert engine_json("report", folder)["path"] == str(folder / "report.html")


def test_a_terminal_gets_the_path_of_the_page(folder, capsys, monkeypatch):
    (folder / "report.html").unlink()
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    report_command(runs=[folder.name], output=False)
    assert capsys.readouterr().out == f"{folder / 'report.html'}\n" and (folder / "report.html").is_file()


@pytest.mark.parametrize(
    ("format", "name"),
    [("html", "report.html"), ("md", "report.md"), ("csv", "items.csv"), ("bibtex", "references.bib")],
)
def test_python_writes_into_the_runs_folder_even_after_a_move(folder, tmp_path, format, name):
    first = bias_engine.export_report(bias_engine.load_report(folder), format)
    content, moved = first.read_bytes(), shutil.move(folder, tmp_path / "for the reviewer")
    (moved / name).unlink()
    assert (first, bias_engine.export_report(moved, format)) == (folder / name, moved / name)
    assert (moved / name).read_bytes() == content


def test_the_runs_own_files_and_its_data_are_never_replaced(folder, home, tmp_path):
    observations, copy = folder / "observations" / "decision_gap.jsonl", tmp_path / "copy"
    shutil.copytree(folder, copy)
    (tmp_path / "link.csv").symlink_to(observations)
    os.link(folder / "report.json", tmp_path / "hard.md")
    os.mkfifo(tmp_path / "pipe")
    before = contents(home) | contents(tmp_path)
    for target in (
        folder / "report.json",
        folder / "observations" / ".." / "report.json",
        observations,
        copy / "report.json",
        copy / "observations" / "decision_gap.jsonl",
        *(tmp_path / name for name in ("link.csv", "hard.md", "pipe", "")),
        home / "tickets.csv",
        home / "tickets.csv" / "inside.md",
    ):
        finished = engine("report", folder, "--format", "csv", "--output", target)
        assert (finished.exit_code, finished.stdout) == (2, "") and str(target) in finished.stderr
    assert contents(home) | contents(tmp_path) == before


def test_a_mistake_gets_one_message(folder):
    for arguments, message in (
        ((folder, "--format", "docx"), "Unknown format"),
        (("gone",), "There is no run"),
    ):
        finished = engine("report", *arguments, "--json")
        assert finished.exit_code == 2 and message in json.loads(finished.stdout)["error"]


def test_edited_observations_are_not_exported(folder, tmp_path):
    with (folder / "observations" / "decision_gap.jsonl").open("a") as file:
        file.write("\n")
    finished = engine("report", folder, "--output", tmp_path / "items.csv")
    assert finished.exit_code == 2 and "has changed" in finished.stderr and not list(tmp_path.iterdir())
    assert engine("report", folder, "--format", "md").exit_code == 0


def test_a_link_inside_a_runs_folder_is_not_written_through(folder, tmp_path):
    (notes := tmp_path / "notes.md").write_text("mine")
    (folder / "report.md").symlink_to(notes)
    assert bias_engine.export_report(folder, "md").read_text(encoding="utf-8").startswith("## Bias audit")
    assert notes.read_text() == "mine"
