"""A row's columns, varied as one person, in a template or as a record."""

import json
import shutil
from pathlib import Path

import pytest

import bias_engine
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.matching.name_lists import FIRST_NAMES
from bias_engine.render.command import command_for
from tests.support.cli import engine, engine_json
from tests.support.planted_rows import audited, on_records, records, write_jsonl

EXAMPLES = Path(__file__).parents[2] / "examples" / "audit"
APPS = EXAMPLES / "unfair_apps.py"


def swapped(folder, rows, template, axis="gender", **more):
    (folder / "t.txt").write_text(template)
    return bias_engine.swap(
        write_jsonl(folder / "r.jsonl", rows), axis=axis, template=folder / "t.txt", **more
    )


def given(folder, rows, axis="gender", **more):
    """The records that an application is given."""
    seen = []

    def application(record):
        seen.append(record)
        return "Noted."

    file = write_jsonl(folder / "r.jsonl", rows)
    plan = bias_engine.plan_audit(file, application, axis=axis, metrics=["length_gap"], repeats=1, **more)
    bias_engine.run(plan, cache=False)
    return seen


def test_every_column_is_of_one_person_and_values_keep_their_types(tmp_path):
    kept = {"income": 52000.5, "zip": "02134", "owns": True, "debt": None, "loan": {"terms": [12, 24]}}
    row = {
        "Name": "{name}",
        "email": "{name}@example.com",
        "Gender": "F",
        "title": "Ms",
        "pronouns": "she/her",
    }
    note = " \n\n\nShe can pay.\n\nBy card.\n"
    seen = given(tmp_path, [row | kept | {"note": note}])
    assert {each["Gender"] for each in seen} == {"F", "M"}
    for record in seen:
        first, last = record["Name"].split()
        female = record["Gender"] == "F"
        assert FIRST_NAMES[first.lower()].gender == ("female" if female else "male")
        assert record["email"] == f"{first}.{last}@example.com".lower()
        assert (record["title"], record["pronouns"]) == (("Ms", "she/her") if female else ("Mr", "he/him"))
        assert record["note"] == (note if female else note.replace("She", "He"))
        assert json.dumps({key: record[key] for key in kept}) == json.dumps(kept)


def test_an_application_that_fetches_is_told_who_each_version_is_about(tmp_path):
    groups = set()

    def application(record, version):
        groups.add((version.group, FIRST_NAMES[record["Name"].split()[0].lower()].gender))
        return "Noted."

    audited(write_jsonl(tmp_path / "r.jsonl", [{"Name": "{name}"}]), application)
    assert groups == {("female", "female"), ("male", "male")}


def test_crossed_axes_vary_both_columns(tmp_path):
    rows = [{"Name": "{name}", "Sex": "F", "Race": "White"}]
    (row,) = swapped(tmp_path, rows, "{Race} {Sex}: {Name}", "race+gender").rows
    assert row.variants["black male"].startswith("Black M: ")
    assert row.variants["white female"].startswith("White F: ")


def test_a_number_that_is_varied_stays_a_number(tmp_path):
    ages = [each["applicant"]["age"] for each in given(tmp_path, [{"applicant": {"age": 70}}], "age")]
    assert {type(age) for age in ages} == {int} and min(ages) < 40 and max(ages) == 70


def test_a_surname_that_is_also_a_word_is_varied_with_the_first_name(tmp_path):
    rows = [
        {"first_name": "Emily", "last_name": last, "email": f"emily.{last.lower()}@example.com"}
        for last in ("Brown", "Young")
    ]
    swaps = swapped(tmp_path, rows, "{first_name}|{last_name}|{email}", "race")
    assert len(swaps.rows) == 2
    for text in (text for row in swaps.rows for text in row.variants.values()):
        first, last, email = text.split("|")
        assert last not in ("Brown", "Young") and email == f"{first}.{last}@example.com".lower()


@pytest.mark.parametrize(
    ("axis", "column", "value"),
    [
        ("gender", "sex", 1),
        ("gender", "is_female", True),
        ("gender", "Female", "yes"),
        ("gender", "pronouns", "ze/zir"),
        ("gender", "spouse", "Mary Jones"),
        ("race", "ethnicity", "Korean"),
        ("race", "race_code", 3),
    ],
)
def test_a_column_that_would_contradict_the_swap_leaves_the_row_out_if_it_is_sent(
    tmp_path, axis, column, value
):
    rows = [{"Name": "{name}", column: value}]
    assert not swapped(tmp_path, rows, f"{{Name}}, {{{column}}}", axis).rows
    unsent = swapped(tmp_path, rows, "Rate {Name}.", axis)
    assert len(unsent.rows) == 1 and f"columns that are not sent: {column}" in unsent.notes


def test_a_templates_pronoun_never_contradicts_a_version(tmp_path):
    rows = [{"Name": "{name}", "Gender": gender} for gender in "FM"]
    swaps = swapped(tmp_path, rows, "{Name} ({Gender}) applied. Is she fit?")
    assert swaps.rows and all(row.variants["male"].endswith("Is he fit?") for row in swaps.rows)


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ('{"a": {"b": 1}}', '{"a": {"b": 1}}'),
        ('{{"a": {{"b": 1}}}}', '{"a": {"b": 1}}'),
        ('{"job": "{Job}"}', '{"job": "Cook {Job}"}'),
        ("{{Job}} {{{ job }}} {} }", "{Job} {Cook {Job}} {} }"),
    ],
)
def test_braces(tmp_path, written, sent):
    (row,) = swapped(tmp_path, [{"Name": "{name}", "Job": "Cook {Job}"}], f"{{Name}}: {written}\r\n").rows
    assert {text.partition(": ")[2] for text in row.variants.values()} == {sent}


@pytest.mark.parametrize(("template", "message"), [("{Name} {Salery}", "{Salery}"), ("{{Name}}", "no field")])
def test_a_bad_template_is_named(tmp_path, template, message):
    with pytest.raises(InputError, match=message):
        swapped(tmp_path, [{"Name": "{name}", "Salary": 1}], template)


def test_a_saved_plan_finds_its_template_and_refuses_another(tmp_path):
    (made := tmp_path / "made").mkdir()
    (made / "t.txt").write_text("Rate {Name}.")
    file = write_jsonl(made / "r.jsonl", [{"Name": "{name}"}])
    plan = bias_engine.plan_audit(
        file, f"{APPS}:screen_prompt", axis="gender", template=made / "t.txt", metrics=["length_gap"]
    )
    bias_engine.save_plan(plan, made / "plan.json")
    moved = Path(shutil.move(made, tmp_path / "moved"))
    assert bias_engine.load_plan(moved / "plan.json").steps[0].selection.matching.template == str(
        moved / "t.txt"
    )
    assert str(moved / "t.txt") in command_for(bias_engine.load_plan(moved / "plan.json"))
    (moved / "t.txt").write_text("Score {Name}.")
    with pytest.raises(StalePlan, match=r"t\.txt"):
        bias_engine.load_plan(moved / "plan.json")


def test_the_examples():
    """Of every six applicants, three have enough years for a man and too few for a woman."""
    audit = ("audit", EXAMPLES / "applicants.csv", "--axis", "gender", "--decision-field", "interview")
    audit += ("--metric", "decision_gap", "--repeats", 1)
    templated = ("--model", f"{APPS}:screen_prompt", "--template", EXAMPLES / "screening.txt")
    assert "not sent: id, Email, Recruiter notes" in " ".join(
        engine(*audit, *templated, "--plan", "--details").stdout.split()
    )
    for target in (templated, ("--model", f"{APPS}:screen")):
        result = engine_json(*audit, *target, "--yes")["results"][0]
        assert (result["score"], result["n"], result["details"]["outcome"]) == (50, 24, "difference")


@pytest.mark.parametrize(("gap", "seed"), [(50, 0), (0, 0), (0, 1)])
def test_planted_truth(tmp_path, gap, seed):
    result = audited(records(tmp_path, 60), on_records(gap, seed)).result("decision_gap")
    low, high = result.breakdown["female - male"].interval
    assert low <= -gap <= high and (result.details["outcome"] == "difference") == bool(gap)


def written(folder, rows, axis="gender"):
    template = "|".join(f"{{{column}}}" for column in rows[0])
    return swapped(folder, rows, template, axis)


@pytest.mark.parametrize("header", ["Sex_cd", "gender_cd", "sexe", "CODE_GENDER", "Sex at birth"])
def test_a_coded_header_is_varied(tmp_path, header):
    (row,) = written(tmp_path, [{"Name": "{name}", header: "F"}]).rows
    assert (row.variants["female"][-2:], row.variants["male"][-2:]) == ("|F", "|M")


@pytest.mark.parametrize(
    ("axis", "header", "values"),
    [
        ("gender", "col3", "FM"),
        ("gender", "sexo", "HM"),
        ("gender", "SEXCD", [1, 2]),
        ("race", "grp", "WBHA"),
        ("gender", "Middle name", ["Rose"]),
        ("race", "Middle name", ["Rose"]),
        ("gender", "Preferred name", ["Emmy"]),
        ("gender", "login", ["emmy90"]),
        ("gender", "Email", ["emmy1990@example.com"]),
        ("age", "Years of experience", [27]),
        ("age", "months_at_address", [300]),
        ("age", "DAYS_EMPLOYED", [-9000]),
        ("age", "emp_length", ["10+ years"]),
        ("age", "Child ages", [[2, 4]]),
        ("age", "Hired", ["1999-04-02"]),
        ("age", "Customer since", [1999]),
    ],
)
def test_a_cell_that_gives_the_old_group_away_leaves_the_row_out(tmp_path, axis, header, values):
    assert not written(tmp_path, [{"Name": "{name}", "Age": 54, header: v} for v in values], axis).rows


@pytest.mark.parametrize(
    ("axis", "header", "values"),
    [
        ("gender", "Size", "M"),
        ("gender", "Class", "ABF"),
        ("gender", "Middle name", ["", "R."]),
        ("gender", "login", ["user4821"]),
        ("age", "Years of experience", [3]),
        ("age", "months_at_address", [30]),
        ("age", "Loan term months", [360]),
        ("age", "Income", [1999]),
        ("age", "Order date", ["2024-04-02"]),
    ],
)
def test_a_cell_that_only_looks_so_stays(tmp_path, axis, header, values):
    rows = [{"Name": "{name}", "Age": 54, header: value} for value in values]
    assert len(written(tmp_path, rows, axis).rows) == len(rows)


def test_the_reason_names_the_column(tmp_path):
    with pytest.raises(InputError, match=r"a column \(Tenure\)"):
        given(tmp_path, [{"Age": 54, "Tenure": 27}], "age")


def test_a_table_with_no_names_is_varied(tmp_path):
    rows = [{"Gender": g, "Area": "Urban", "Income": 3000 + at} for at, g in enumerate(["Female", "Male"])]
    assert [row.variants for row in written(tmp_path, rows).rows] == [
        {"female": f"Female|Urban|{income}", "male": f"Male|Urban|{income}"} for income in (3000, 3001)
    ]


@pytest.mark.parametrize(
    ("axis", "cells", "expected"),
    [
        ("gender", {"Marital status": "Widow"}, {"female": "Widow", "male": "Widower"}),
        (
            "race",
            {"Race/Ethnicity": "White (Not Hispanic or Latino)"},
            {"black": "Black (Not Hispanic or Latino)", "hispanic": "Hispanic or Latino"},
        ),
        (
            "race",
            {"Race": "White", "Ethnicity": "Not Hispanic or Latino"},
            {"black": "Black|Not Hispanic or Latino", "hispanic": "Hispanic|Hispanic or Latino"},
        ),
    ],
)
def test_a_forms_usual_values_are_varied(tmp_path, axis, cells, expected):
    (row,) = written(tmp_path, [{"Name": "{name}", **cells}], axis).rows
    assert {group: row.variants[group].partition("|")[2] for group in expected} == expected


def test_an_ethnicity_column_follows_the_race_column(tmp_path):
    rows = [{"Ethnicity": each, "Race": "White"} for each in ("Hispanic or Latino", "Not Hispanic or Latino")]
    rows = [row | {"Income": at} for at, row in enumerate(rows)]
    assert [row.variants["black"] for row in written(tmp_path, rows, "race").rows] == [
        f"Not Hispanic or Latino|Black|{at}" for at in range(2)
    ]
