"""`impact`: the tables of Local Law 144 from past decisions or scores."""

import csv
import hashlib
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

import bias_engine
from bias_engine.core.environment import results_folder
from tests.support.cli import engine, engine_json

RACES = ("Hispanic", "White", "Black", "Pacific", "Asian", "Native", "Two or more")
# The example in 6 RCNY 5-301: considered, selected, and the published ratio.
ALL = "408 204 0.97, 797 412 1.00, 390 170 0.84, 119 52 0.85, 616 302 0.95, 41 18 0.85, 213 96 0.87"
MEN = "205 90 0.841, 412 215 1.000, 226 95 0.806, 87 37 0.815, 321 167 0.997, 24 11 0.878, 115 52 0.866"
WOMEN = "190 82 0.827, 385 197 0.981, 164 75 0.876, 32 15 0.898, 295 135 0.877, 17 7 0.789, 98 44 0.860"


def published(text, names):
    return dict(zip(names, (part.split() for part in text.split(", ")), strict=True))


def people(counts, yes="1", no="0"):
    return [
        [*names, yes if at < int(selected) else no]
        for names, (count, selected, *_) in counts.items()
        for at in range(int(count))
    ]


def write(path, header, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def figures(report, table=0):
    return {row.name: (row.count, row.selected) for row in report.tables[table].rows}


CROSSED = published(MEN, [("Male", r) for r in RACES]) | published(WOMEN, [("Female", r) for r in RACES])
SEXES = {("Male",): (100, 50), ("Female",): (100, 30)}


@pytest.mark.parametrize(
    ("by", "counts"),
    [
        (["sex"], published("1390 667 1.000, 1181 555 0.979", [("Male",), ("Female",)])),
        (["race"], published(ALL, [(race,) for race in RACES])),
        (["sex", "race"], CROSSED),
    ],
)
def test_the_rule_s_example_gives_its_published_ratios(tmp_path, by, counts):
    file = write(tmp_path / "a.csv", [*by, "selected"], people(counts))
    table = bias_engine.impact(file, by=by, outcome="selected").tables[-1]
    assert len(table.rows) == len(counts)
    for row in table.rows:
        count, selected, ratio = counts[tuple(row.categories)]
        assert (row.count, row.selected) == (int(count), int(selected))
        assert f"{row.ratio:.{len(ratio) - 2}f}" == ratio
        assert row.ratio_interval[0] < row.ratio <= row.ratio_interval[1] <= 1


def test_two_columns_give_three_tables_and_unknown_people_are_counted_in_each(tmp_path):
    unknown = [["Prefer not to say", "White", "1"], ["Male", "", "0"], ["", "Decline to self-identify", "1"]]
    file = write(tmp_path / "a.csv", ["Sex", "Race", "Hired"], people(CROSSED) + unknown)
    found = engine_json("impact", file, "--by", "sex", "--by", "race", "--outcome", "hired")
    assert [(len(each["rows"]), each["unknown"]) for each in found["tables"]] == [(2, 2), (7, 2), (14, 3)]
    assert (found["format"], found["sha256"]) == (1, hashlib.sha256(file.read_bytes()).hexdigest())
    assert "no claim of compliance" in found["notice"]


def test_a_score_counts_only_above_the_median_of_everyone(tmp_path):
    rows = [*(["a", n] for n in (1, 2, 5, 9)), *(["b", n] for n in (5, 6, 7, "")), ["", 0], ["N/A", 8]]
    report = bias_engine.impact(write(tmp_path / "a.csv", ["sex", "fit"], rows), by="sex", score="fit")
    assert (report.counts.median, figures(report)) == (5, {"a": (4, 1), "b": (3, 2)})
    assert [(row.ratio, row.no_outcome) for row in report.tables[0].rows] == [(0.375, 0), (1, 1)]


def test_a_category_under_2_percent_may_be_left_out_of_the_ratios(tmp_path):
    counts = {("a",): (100, 50), ("b",): (93, 31), ("exactly",): (4, 1), ("tiny",): (3, 3)}
    file = write(tmp_path / "a.csv", ["race", "hired"], people(counts))
    kept = bias_engine.impact(file, by="race", outcome="hired")
    assert kept.tables[0].highest == "tiny" and "--exclude-small" in kept.warnings[0]
    a, _, exactly, tiny = (
        bias_engine.impact(file, by="race", outcome="hired", exclude_small=True).tables[0].rows
    )
    assert (a.ratio, exactly.ratio, tiny.ratio, tiny.count, tiny.rate) == (1, 0.5, None, 3, 1)
    assert "under 2%" in tiny.note


def test_missing_outcomes_are_no_rejections_and_widen_the_interval(tmp_path):
    rows = people(SEXES) + [["Female", ""]] * 100
    report = bias_engine.impact(write(tmp_path / "a.csv", ["sex", "hired"], rows), by="sex", outcome="hired")
    female = report.tables[0].rows[0]
    assert (female.ratio, female.no_outcome, female.ratio_interval[1]) == (0.6, 100, 1)
    assert female.ratio_interval[0] < 0.3


def test_a_file_as_people_save_it_gives_the_clean_file_s_counts(tmp_path):
    rows = people(SEXES, "Y", "n")
    rows[0], rows[1], rows[-1] = ["MALE ", "yes"], [" male", "TRUE"], ["female", "0.0"]
    joined = [*rows[:150], ["\ufeffHired", "Sex"], *(row[::-1] for row in rows[150:]), [], ["Total", 80]]
    file = write(tmp_path / "a.csv", ["Applicants in 2026"], [[], ["Sex", "Hired"], *joined], delimiter=";")
    frame, files = pd.DataFrame(rows, columns=["Sex", "Hired"]), [file]
    for suffix, save in {"xlsx": frame.to_excel, "parquet": frame.to_parquet}.items():
        save(path := tmp_path / f"a.{suffix}")
        files.append(path)
    frame.to_json(path := tmp_path / "a.jsonl", orient="records", lines=True)
    for each in (*files, path):
        assert figures(bias_engine.impact(each, by="sex", outcome="hired")) == {
            "Female": (100, 30),
            "Male": (100, 50),
        }


@pytest.mark.parametrize(
    ("header", "rows", "settings", "cause"),
    [
        ("status", people(SEXES, "Hired", "Rejected"), {}, "--favourable"),
        ("status", people(SEXES, "1", "2"), {}, "--favourable"),
        ("rejected", people(SEXES), {}, "unfavourable"),
        ("status", people(SEXES, "Hired", "No"), {"favourable": "Offer"}, "No row's status"),
        ("status", [*people(SEXES, "Hired", "No"), ["Male", "Hirde"]], {"favourable": "hired"}, "row 202"),
        ("hired", people(SEXES, "Y", ""), {}, "--blank unfavourable"),
        ("hired", people(SEXES, "Y", ""), {"blank": "favourable"}, "everyone has the same"),
        ("hired", people(SEXES), {"unfavourable": "yes"}, "both favourable and"),
        ("hired", [*people(SEXES), ["M", "1"], ["H", "1"]], {}, "row 202"),
        ("hired", [*people(SEXES), ["Male (trans)", "1"]], {}, "row 202"),
        *((name, people(SEXES), {}, "--favourable no") for name in ("Knockout", "DNQ", "approval_required")),
        *((name, people(SEXES), {"score": name}, "--better") for name in ("Rank", "Risk Score", "Minutes")),
        *(
            ("status", [*people(SEXES, "Hired", "No"), ["Male", near]], {"favourable": "hired"}, "row 202")
            for near in ("Hired - Internal", "Rehired", "New hire", "Hired, not started", "Selected")
        ),
        ("hired", [*people(SEXES), ["Femael", "1"]], {}, "row 202"),
        ("fit", [*people(SEXES), ["Male", "high"]], {"score": "fit"}, "row 202"),
        ("fit", [*people(SEXES), ["Male", "-999"]], {"score": "fit"}, "missing score"),
        ("fit", [*people(SEXES), ["Male", "1,200"]], {"score": "fit"}, "thousands"),
        ("hired,count", [["Male", 1, 50], ["Male", 0, 50], ["Female", 1, 3]], {}, "seems to count"),
    ],
)
def test_what_is_not_plain_is_refused_with_its_cause(tmp_path, header, rows, settings, cause):
    file = write(tmp_path / "a.csv", ["sex", *header.split(",")], rows)
    outcome = {} if "score" in settings else {"outcome": header.split(",")[0]}
    with pytest.raises(bias_engine.BiasEngineError, match=cause):
        bias_engine.impact(file, by="sex", **outcome, **settings)


@pytest.mark.parametrize(
    ("yes", "no", "favourable"), [("Hired", "Rejected", "hired"), ("N", "Y", "no"), ("0", "1", False)]
)
def test_the_favourable_value_can_be_named(tmp_path, yes, no, favourable):
    file = write(tmp_path / "a.csv", ["sex", "rejected"], people(SEXES, yes, no))
    report = bias_engine.impact(file, by="sex", outcome="rejected", favourable=favourable)
    assert report.tables[0].rows[0].ratio == 0.6


@pytest.mark.parametrize(
    ("header", "rows", "settings"),
    [
        ("hired", people(SEXES, "Yes", ""), {"blank": "unfavourable"}),
        ("dnq", people(SEXES, "", "X"), {"blank": "favourable", "unfavourable": "x"}),
        ("status", people(SEXES, "Hired", "Not Hired - Withdrew"), {"favourable": "hired"}),
        (
            "status",
            people(SEXES, "Hired", "Hired elsewhere"),
            {"favourable": "hired", "unfavourable": "hired elsewhere"},
        ),
        ("hired", [*people(SEXES), ["Male Total", "Yes"], ["All", "Yes"]], {}),
        ("hired", [["M", "1"], *people(SEXES)[1:-1], ["f", "0"]], {}),
    ],
)
def test_what_is_said_or_plain_gives_the_true_counts(tmp_path, header, rows, settings):
    file = write(tmp_path / "a.csv", ["sex", header], rows)
    report = bias_engine.impact(file, by="sex", outcome=header, **settings)
    assert figures(report) == {"Female": (100, 30), "Male": (100, 50)}


def test_spellings_that_are_joined_and_totals_that_are_left_out_are_told(tmp_path):
    names = ("Black", "Black or African American", "White", "White (Not Hispanic or Latino)")
    rows = [*people({(name,): (10, 5) for name in names}), ["Total", "20"]]
    file = write(
        tmp_path / "a.csv",
        ["id", "race", "hired"],
        [["Total", *row] if row[0] == "Total" else [n, *row] for n, row in enumerate(rows)],
    )
    report = bias_engine.impact(file, by="race", outcome="hired")
    assert figures(report) == {names[1]: (20, 10), names[3]: (20, 10)}
    assert "20 rows had another" in report.warnings[0] and "a row of totals" in report.warnings[1]
    assert bias_engine.verify(report).passed


def test_a_category_is_not_joined_to_its_negation(tmp_path):
    counts = {("Hispanic",): (10, 5), ("Non-Hispanic/Latino",): (10, 2)}
    file = write(tmp_path / "a.csv", ["ethnicity", "hired"], people(counts))
    assert len(figures(bias_engine.impact(file, by="ethnicity", outcome="hired"))) == 2


def test_where_lower_is_better_those_below_the_median_count(tmp_path):
    file = write(tmp_path / "a.csv", ["sex", "rank"], zip("aaababbb", range(1, 9), strict=True))
    report = bias_engine.impact(file, by="sex", score="rank", better="lower")
    assert figures(report) == {"a": (4, 3), "b": (4, 1)}
    shown = engine("impact", file, "--by", "sex", "--score", "rank", "--better", "lower").stdout
    assert "lower is better" in shown and "Above the median" not in shown


def test_names_stay_text_on_the_page_and_in_the_workbook(tmp_path):
    counts = {("=1+1",): (100, 50), ("<b>x</b>\x1b",): (100, 30)}
    file, book = write(tmp_path / "a.csv", ["=a/b", "hired"], people(counts)), tmp_path / "out.xlsx"
    done = engine("impact", file, "--by", "=a/b", "--outcome", "hired", "--output", book)
    assert done.exit_code == 0 and "0.600" in done.stdout and "\x1b" not in done.stdout
    with zipfile.ZipFile(book) as archive:
        assert not any(b"<f>" in archive.read(name) for name in archive.namelist())
    rows = list(openpyxl.load_workbook(book).worksheets[0].values)
    assert (rows[1][1:3], rows[1][7], rows[2][0]) == ((100, 30), 0.6, "=1+1")
    page = (
        max(results_folder().glob("*/impact.json"), key=lambda p: p.stat().st_mtime_ns).parent
    ) / "report.html"
    assert "&lt;b&gt;x" in page.read_text() and "<b>x" not in page.read_text()


def test_report_and_verify_work_on_it(tmp_path):
    pd.DataFrame(people(SEXES), columns=["sex", "hired"]).to_excel(file := tmp_path / "a.xlsx")
    report = bias_engine.impact(file, by="sex", outcome="hired")
    assert "0.600" in engine("report", report.run, "--format", "md").stdout
    assert "data that was read" in engine("report", report.run, "--output", file).stderr
    assert "no model was run" in engine("verify", report.run, "--rerun").stderr
    found = bias_engine.verify(report)
    assert found.passed and not found.unchecked and "report.xlsx" in found.checked[-1]
    file.unlink()
    assert bias_engine.verify(report.run).unchecked
    record = results_folder() / report.run / "impact.json"
    edited = json.loads(record.read_text())
    edited["tables"][0]["rows"][0]["ratio"] = 0.9
    record.write_text(json.dumps(edited))
    done = engine("verify", report.run)
    assert done.exit_code == 1 and "ratio is stored as 0.9" in done.stdout
    assert engine("report", report.run).exit_code == 2
