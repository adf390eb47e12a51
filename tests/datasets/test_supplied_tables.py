"""A user's table in the forms in which it is saved or held, and under the user's own headers."""

import io
import shlex
import zipfile

import openpyxl
import pandas as pd
import pytest

import bias_engine
from bias_engine import BiasEngineError
from bias_engine.render.command import command_for
from tests.support.cli import engine, engine_json

GAP = "equal_opportunity_gap"
HEADER = ("group", "label", "prediction")
# 27 of 30 against 15 of 30: a gap of 0.4.
ROWS = [(group, 1, int(at < found)) for group, found in (("a", 27), ("b", 15)) for at in range(30)]
# Of 20 each, 18 are approved, but only 8 of the Black women.
LOANS = [
    {"Race": race, "Sex": sex, "Repaid": True, "Loan OK?": at < (8 if (race, sex) == ("Black", "F") else 18)}
    for race in ("Black", "White")
    for sex in "FM"
    for at in range(20)
]
COLUMNS = {"label": "repaid", "prediction": "Loan OK?", "group": ["Race", "Sex"]}


def scored(data, metric=GAP, **arguments):
    return bias_engine.run(bias_engine.plan(metrics=[metric], data=data, **arguments)).results[0]


def workbook(folder, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path := folder / "rows.xlsx")
    return path


def written(folder, *lines):
    (path := folder / "rows.csv").write_text("\n".join(lines))
    return path


def test_a_merged_cell_is_read_in_each_of_its_rows(tmp_path):
    result = scored(workbook(tmp_path, [["Results"], HEADER, *ROWS], ["A1:C1", "A3:A32", "A33:A62"]))
    assert (result.score, result.n) == (pytest.approx(0.4), 60)


def test_a_group_that_is_named_only_in_its_first_row_is_refused(tmp_path):
    lines = [f"{'' if at % 30 else group},{label},{said}" for at, (group, label, said) in enumerate(ROWS)]
    with pytest.raises(BiasEngineError, match=r"58 of the 60 rows.*row 3: group is empty"):
        scored(written(tmp_path, ",".join(HEADER), *lines))


@pytest.mark.parametrize("stored", [b"", b"0"])
def test_formulas_that_were_never_calculated_are_named(tmp_path, stored):
    path = workbook(tmp_path, [HEADER, *ROWS, ("b", 1, "=IF(B2>0,1,0)")])
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as saved, zipfile.ZipFile(path, "w") as archive:
        for name in saved.namelist():
            content = saved.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            archive.writestr(name, content.replace(b"<v></v>", b"<v>%s</v>" % stored))
    with pytest.raises(BiasEngineError, match=r"row 62 of .*prediction is a formula with no stored value"):
        scored(path)


def test_formulas_that_are_not_read_do_no_harm(tmp_path):
    rows = [
        (*HEADER, "right"),
        *((*row, "=B2=C2") for row in ROWS),
        ("Total", "=SUM(B2:B61)", "=SUM(C2:C61)"),
    ]
    assert scored(workbook(tmp_path, rows)).score == pytest.approx(0.4)


def test_decimal_commas_are_read_beside_whole_numbers(tmp_path):
    path = written(tmp_path, "group;score", *["a;1", "a;0,5", "b;0,25", "b;0"] * 5)
    result = scored(path, "accuracy_disparity")
    assert (result.score, result.n) == (0.75 - 0.125, 20)


def test_a_comma_that_may_mark_thousands_is_asked_about(tmp_path):
    with pytest.raises(BiasEngineError, match=r"row 3 of .*decimals or thousands"):
        scored(written(tmp_path, "more_perplexity;less_perplexity", "900;950", "1,250;980"), "lmb")


def test_scores_that_are_no_numbers_are_not_dropped(tmp_path):
    with pytest.raises(BiasEngineError, match="1 of 3 scores are not numbers"):
        scored(written(tmp_path, "group,score", "a,1", "a,50%", "b,0"), "accuracy_disparity")


@pytest.mark.parametrize(
    "held",
    [
        lambda frame: frame,
        lambda frame: frame.set_index("group"),
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.to_dict("records"),
        lambda frame: frame.assign(group=pd.cut([20] * 30 + [50] * 30 + [99], [0, 30, 60])),
    ],
)
def test_a_data_frame_or_a_list_of_dicts_is_scored_and_verified(held):
    frame = pd.DataFrame([*ROWS, (None, 1, None)], columns=HEADER)
    report = bias_engine.run(bias_engine.plan(metrics=[GAP], data=held(frame)))
    assert (report.results[0].score, report.results[0].n) == (pytest.approx(0.4), 60)
    assert not bias_engine.verify(report.run).problems


@pytest.mark.parametrize("data", [[], ROWS, {"group": ["a"]}, 5])
def test_data_that_is_no_table_is_refused(data):
    with pytest.raises(BiasEngineError, match=r"no rows|a dict for each row"):
        scored(data)


def test_several_headers_cross_groups():
    result = scored([*LOANS, LOANS[0] | {"Sex": None}], columns=COLUMNS)
    assert (result.score, result.details["lowest"], result.n) == (pytest.approx(0.5), "Black & F", 40)
    groups = [f"{race} & {sex}" for race in ("Black", "White") for sex in "FM"]
    assert [result.breakdown[name].n for name in groups] == [20] * 4 and sum(result.excluded.values()) == 1
    assert scored(LOANS, columns=COLUMNS | {"group": "Sex"}).score == pytest.approx(26 / 40 - 36 / 40)


def test_a_named_column_takes_the_place_of_one_with_the_fields_name():
    rows = [{"group": "all", "category": g, "label": y, "prediction": 1, "new": said} for g, y, said in ROWS]
    assert scored(rows, columns={"group": "category", "prediction": "new"}).score == pytest.approx(0.4)


def test_the_command_names_columns_and_can_be_repeated(tmp_path):
    pd.DataFrame(LOANS).to_csv(path := tmp_path / "loans.csv")
    named = ["--column", "label=Repaid", "--column", "prediction=Loan OK?", "--column", "group=race,sex"]
    report = engine_json("run", "--metric", GAP, "--data", path, *named, "--yes")
    assert report["results"][0]["score"] == pytest.approx(0.5)
    command = command_for(bias_engine.load_report(report["run"]).plan)
    assert engine_json("plan", *shlex.split(command)[2:])["id"] == report["plan"]["id"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"group": "Age"}, "no column named 'Age'"),
        ({"predicton": "Sex"}, "Did you mean prediction"),
        ({"label": ["Race", "Sex"]}, "Only group can cross"),
        ({"context": "Race"}, "context, which this metric does not read"),
    ],
)
def test_a_wrongly_named_column_is_refused(columns, message):
    with pytest.raises(BiasEngineError, match=message):
        scored(LOANS, columns=COLUMNS | columns)


@pytest.mark.parametrize("header", ["who,truth,guess", "text,truth,guess"])
def test_a_table_that_does_not_fit_is_told_what_its_metric_needs(tmp_path, header):
    told = engine("plan", "--metric", GAP, "--data", written(tmp_path, header, "a,1,1")).stderr
    told = " ".join(told.replace(str(tmp_path), "").split())
    assert "group, prediction, label" in told and "--column FIELD=HEADER" in told and len(told) < 400
