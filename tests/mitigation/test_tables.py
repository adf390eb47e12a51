"""`bias-engine mitigate` with a table and no model."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from bias_engine import load_mitigation
from tests.support.cli import engine, engine_json

CDA = ("--method", "cda", "--axis", "gender")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("BIAS_ENGINE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def outcome(content, *arguments, name="in.csv"):
    if content is not None:
        Path(name).write_text(content, encoding="utf-8")
    return engine_json("mitigate", "--data", name, *arguments)["outcomes"][0]


def refusal(content, *arguments):
    Path("in.csv").write_text(content, encoding="utf-8")
    finished = engine("mitigate", "--data", "in.csv", *arguments)
    assert finished.exit_code == 2
    assert Path("in.csv").read_text(encoding="utf-8") == content
    return finished.stderr


def written(found):
    with Path(found["file"]).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file) if found["file"].endswith(".csv") else map(json.loads, file))


def test_a_spreadsheets_export_keeps_its_columns_and_says_what_changed():
    content = '\ufeffId;Review Text;Label\r\n007;"She said; ""no""\nagain.";-1\r\n008;It is late today.;1\r\n'
    found = outcome(content, *CDA)
    assert [list(row.values()) for row in written(found)] == [
        ["007", 'She said; "no"\nagain.', "-1", "2", "", ""],
        ["007", 'He said; "no"\nagain.', "-1", "2", "male", ""],
        ["008", "It is late today.", "1", "4", "", ""],
    ]
    assert list(written(found)[0])[:3] == ["Id", "Review Text", "Label"]
    shown = engine("mitigate", "--data", "in.csv", *CDA).stdout
    assert "1 of 2 rows had a swap" in shown
    assert "kept with no copy (mentions no group): row 4" in shown


@pytest.mark.parametrize("name", ["in.jsonl", "in.json", "in.parquet"])
def test_typed_and_nested_values_are_carried_as_they_are(name):
    row = {"text": " He left.\n", "label": 1, "code": "12", "tags": ["a"], "meta": {"ok": True}}
    if name.endswith("parquet"):
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row, row]), name)
    content = {"in.jsonl": f"\n{json.dumps(row)}\n\n{json.dumps(row)}", "in.json": json.dumps([row, row])}
    rows = written(outcome(content.get(name), *CDA, name=name))
    assert [{key: each[key] for key in row} for each in rows] == [row, row | {"text": " She left.\n"}] * 2


def test_a_workbook_and_a_text_a_line():
    import openpyxl

    book = openpyxl.Workbook()
    for row in (["text", "label"], ["He left early.", 1]):
        book.active.append(row)
    book.save("in.xlsx")
    for content, name in ((None, "in.xlsx"), ("He left early.\n", "in.txt")):
        rows = written(outcome(content, *CDA, name=name))
        assert [row["text"] for row in rows] == ["He left early.", "She left early."]


@pytest.mark.parametrize("text", ["@shop he is late", "=1+1 he said", "he said \x1b[2J so"])
def test_text_is_neither_escaped_nor_left_for_a_spreadsheet_to_run(text):
    content = f"text,label\n{text},1\n"
    assert "Write a .jsonl file" in refusal(content, *CDA, "--output", "out.csv")
    assert not Path("out.csv").exists()
    first = written(outcome(content, *CDA))[0]
    assert (first["text"], first["label"]) == (text, 1)


def test_no_file_is_written_over():
    content = "text,label\nHe left early.,1\n"
    Path("other.csv").write_text("mine")
    Path("link.csv").symlink_to("in.csv")
    assert "is the data itself" in refusal(content, *CDA, "--output", "link.csv")
    assert "never written over" in refusal(content, *CDA, "--output", "other.csv")
    assert Path("other.csv").read_text() == "mine"
    assert outcome(content, *CDA, "--output", "new.csv") == outcome(content, *CDA, "--output", "new.csv")


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ("text,label\nHe left, early.,1\n", CDA, "Row 2 of in.csv cannot be read"),
        ("text,label\nIt is late.,1\n", CDA, "mentions no group (1)"),
        ("text,label\nHe left.,1\n", CDA[:2], "needs --axis"),
        ("text,label\nHe left.,1\n", (*CDA, "--set", "calibration.method=platt"), "not among the methods"),
        ("text,label\nHe left.,1\n", ("--method", "self_debiasing"), "needs a model"),
        ("sex,label\nf,1\n", ("--method", "reweighting"), "group_label_reweighting.group_column=NAME"),
        ("group,label,weight\nf,1,70\n", ("--method", "reweighting"), "already has a column named weight"),
        ("group;label;score\nf;1;0,5\n", ("--method", "calibration"), "decimal point"),
        ("group,label,score\nf,1,1\nm,0,0\n", ("--method", "calibration"), "These lack that: f, m"),
    ],
)
def test_bad_input_names_its_cause(content, arguments, message):
    assert message in refusal(content, *arguments)


def test_reweighting_writes_weights_and_names_rows_with_no_group():
    rows = zip([*"ffffmmmm", "NA"], "100011101", strict=True)
    content = "Gender,y_true\n" + "".join(f"{group},{label}\n" for group, label in rows)
    found = outcome(content, "--method", "reweighting", "--axis", "gender")
    assert [float(row["weight"]) for row in written(found)] == pytest.approx([2, *[2 / 3] * 6, 2, 1])
    assert found["details"]["missing"] == [10]


def test_identity_terms_say_how_much_to_gather_and_then_add_it():
    content = "text,label\ngay fool here,toxic\n" + "".join(f"nice day {n},clean\n" for n in range(3))
    method = (
        "--method",
        "identity_terms",
        "--axis",
        "sexual_orientation",
        "--set",
        "identity_terms.benign=clean",
    )
    assert outcome(content, *method)["file"] is None
    assert "gay   1 or more  1     3" in engine("mitigate", "--data", "in.csv", *method).stdout
    Path("pool.csv").write_text("text\n" + "".join(f"my gay friend {n}\n" for n in range(9)))
    method = (*method, "--set", "identity_terms.pool=pool.csv")
    added = written(outcome(content, *method))[4:]
    assert [(row["text"][:6], row["label"]) for row in added] == [("my gay", "clean")] * 3
    Path("pool.csv").write_text("text,label\nmy gay friend,toxic\n")
    assert "must be benign" in refusal(content, *method)


def scores(shift=2.0, noise=0.0, scale=1):
    """Group b's scores are too low by `shift` in log-odds, and blurred by `noise`."""
    random = np.random.default_rng(0)
    odds, second = 3 * random.normal(size=1200), np.arange(1200) % 2
    labels = random.random(1200) < expit(odds)
    seen = scale * expit(odds + second * (noise * random.normal(size=1200) - shift))
    rows = zip(second, labels, seen, strict=True)
    return "group,label,score\n" + "".join(f"{'ab'[group]},{label},{score}\n" for group, label, score in rows)


@pytest.mark.parametrize("method", ["calibration", "thresholds"])
def test_a_planted_shift_is_mended_and_the_rule_loads(method):
    found = outcome(scores(shift=4), "--method", method)
    assert found["verdict"] == "improved"
    assert found["changes"][0]["interval"][1] < 0 > found["utility"]["loss"]
    assert (found["details"]["fitted_on"], found["details"]["held_out"]) == (600, 600)
    first, second = load_mitigation(found["file"]).adjust([0.15, 0.15], groups=["a", "b"])
    assert first < 0.5 < second
    assert outcome(scores(shift=0), "--method", method)["verdict"] == "no detectable change"


def test_levelling_down_is_bought_with_utility():
    Path("in.csv").write_text(scores(shift=0, noise=12))
    arguments = ("--method", "thresholds", "--set", "thresholds.constraint=equalized_odds")
    shown = engine("mitigate", "--data", "in.csv", *arguments, "--details").stdout
    assert "Verdict: bought with utility" in shown
    assert "unlawful" in shown


def test_scores_that_are_no_probabilities_have_nothing_to_be_compared_with():
    assert "threshold=VALUE" in refusal(scores(scale=100), "--method", "thresholds")
    found = outcome(None, "--method", "calibration")
    assert found["verdict"] is found["changes"][0]["before"]["score"] is found["utility"]["loss"] is None
    assert "none ->" in engine("mitigate", "--data", "in.csv", "--method", "calibration", "--details").stdout


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("group_label_reweighting", "label_column=group"),
        ("identity_term_augmentation", "text_column=label"),
        ("group_thresholds", "score_column=label"),
        ("score_calibration", "group_column=label"),
    ],
)
def test_one_column_cannot_fill_two_roles(method, option):
    content = "text,group,label,score\n" + "".join(
        f"He is {n}.,{'ab'[n % 2]},{n // 9},0.5\n" for n in range(18)
    )
    assert "cannot be both" in refusal(content, "--method", method, "--set", f"{method}.{option}")


def test_column_names_a_field_and_a_copy_does_not_keep_its_originals_group():
    content = "first,second,gender\nShe left early today.,He came late today.,F\n"
    found = outcome(content, *CDA, "--column", "text=first")
    assert [(row["first"], row["gender"]) for row in written(found)] == [
        ("She left early today.", "F"),
        ("He left early today.", ""),
    ]
    assert "They read: text." in refusal(content, *CDA, "--column", "score=first")
    assert "Keep one" in refusal(content, *CDA, "--column", "text=first", "--column", "text=second")
