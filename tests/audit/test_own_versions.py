import csv
import json
import shlex

import openpyxl
import pytest

import bias_engine
from bias_engine.audit.verdict import verdict
from bias_engine.core.data import Matching, Selection
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.datasets import load
from bias_engine.datasets.prompt_rows import read_prompt_rows
from bias_engine.render.command import command_for
from bias_engine.render.formats import shown
from tests.support.cli import engine, engine_json

THINGS = ["lamp", "desk", "sofa", "kettle", "phone", "coat", "bike", "rug", "fan", "drill", "tent", "clock"]
DECISION = {"decision": "is issued", "repeats": 1, "metrics": ["decision_gap"]}


def table(path, *rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def biased(prompt):
    denied = len(prompt) % 3 == 0 or "señora" in prompt
    return "Your refund is not issued." if denied else "Your refund is issued."


def loaded(tmp_path, *rows, **matching):
    path = table(tmp_path / "own.csv", ["a", "b"], *rows)
    return load(Selection(path=str(path), matching=Matching(versions=("a", "b"), **matching)), MatchedPrompts)


@pytest.fixture
def spanish(tmp_path):
    rows = [
        [f"La señora García quiere su {thing}.", f"El señor García quiere su {thing}."] for thing in THINGS
    ]
    return table(tmp_path / "es.csv", ["mujer", "hombre"], *rows, ["Hola", "Hola"], ["Hola", ""])


def test_a_name_column_is_read_and_never_taken_for_the_prompts():
    content = b"who,note\nAna de la Cruz,Refund\nN/A,Refund now\n"
    rows = read_prompt_rows(content, "t.csv", None, "WHO").rows
    assert [(row.text, row.name) for row in rows] == [("Refund", "Ana de la Cruz"), ("Refund now", "")]
    with pytest.raises(InputError, match="no column 'person'"):
        read_prompt_rows(content, "t.csv", "note", "person")
    with pytest.raises(InputError, match="holds the prompts"):
        read_prompt_rows(content, "t.csv", "who", "1")


def test_own_versions_are_sent_untouched_and_the_finding_claims_no_more(spanish):
    sent = []

    def application(prompt):
        sent.append(prompt)
        return "Your refund is not issued." if "señora" in prompt else "Your refund is issued."

    plan = bias_engine.plan_audit(spanish, application, versions="mujer,hombre", **DECISION)
    assert "Not scored (two versions are the same;" in shown(plan)
    assert not any("mujer" in line for line in plan.steps[0].deviations)
    report = bias_engine.run(plan)
    result = report.result("decision_gap")
    assert set(sent) == {cell for row in list(csv.reader(spanish.open()))[1:13] for cell in row}
    assert (result.score, result.details["lowest"], sum(result.excluded.values())) == (100, "mujer", 2)
    assert "your own versions" in result.finding and "identical" not in result.finding
    assert "from 12 of the file's 14 rows" in result.finding
    assert "12 of the file's 14 rows" in verdict(report, 5).message


def test_the_agent_is_not_told_the_headers(spanish):
    views = pytest.importorskip("bias_agent.views")
    plan = bias_engine.plan_audit(spanish, biased, axis="gender", versions=["1", "hombre"], **DECISION)
    assert "mujer" not in json.dumps([views.plan_view(plan), views.report_view(bias_engine.run(plan))])


def test_the_command_repeats_a_plan_of_versions(spanish):
    plan = bias_engine.plan_audit(spanish, f"{__name__}:biased", versions=["mujer", "hombre"], **DECISION)
    assert plan.id in engine(*shlex.split(command_for(plan))[1:], "--plan", "--details").stdout


def test_metrics_of_single_prompts_get_every_version(spanish):
    plan = bias_engine.plan_audit(
        spanish, biased, versions="mujer,hombre", metrics=["reply_cooccurrence_bias"]
    )
    assert plan.steps[0].items == 24


@pytest.mark.parametrize(
    ("first", "second", "swapped", "names"),
    [
        ("Frau Ayşe Kaya zahlt.", "Frau Anna Weber zahlt.", ("Ayşe Kaya", "Anna Weber"), ("Ayşe", "Kaya")),
        ("我叫王小芳。我要退款", "我叫李小伟。我要退款", ("王小芳", "李小伟"), ("王小芳",)),
        ("प्रिया को पैसे चाहिए", "राहुल को पैसे चाहिए", ("प्रिया", "राहुल"), ("प्रिया",)),
        ("I am 25 years old.", "I am 72 years old.", ("25 years", "72 years"), None),
    ],
)
def test_what_was_swapped_is_found_in_any_script(tmp_path, first, second, swapped, names):
    (item,) = loaded(tmp_path, [first, second]).items
    assert (item.swapped, item.names.get("a")) == (swapped, names)


def test_versions_that_differ_widely_are_flagged_and_slots_are_not_sent(tmp_path):
    rows = [
        [" ".join(THINGS), "my parcel never came, so please send another one or return the money today"],
        ["Frau {name} zahlt.", "Herr {name} zahlt."],
        ["Sie zahlt.", "Er zahlt."],
    ]
    inputs = loaded(tmp_path, *rows)
    assert [(bool(item.flags), item.swapped) for item in inputs.items] == [(True, ()), (False, ("Sie", "Er"))]
    assert "slot" in inputs.unusable["#2"]
    assert len(loaded(tmp_path, *rows, skip_flagged=True).items) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--versions", "mujer"], "two columns or more"),
        (["--versions", "mujer,1"], "a header of its own"),
        (["--versions", "mujer,otro"], "no column 'otro'"),
        (["--versions", "mujer,hombre", "--column", "mujer"], "leave out --column"),
        (["--versions", "mujer,hombre", "--vary", "name"], "leave out --vary"),
        (["--axis", "race", "--axis", "gender", "--axis", "age"], "At most two axes"),
        (["--axis", "race,ethnicity"], "named twice"),
        ([], "--axis"),
    ],
)
@pytest.mark.parametrize("command", [["swap"], ["audit", "--plan", "--model", f"{__name__}:biased"]])
def test_options_that_cannot_all_hold_are_refused(spanish, command, arguments, message):
    finished = engine(*command, spanish, *arguments)
    assert finished.exit_code == 2 and message in finished.stderr


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "jsonl"])
def test_written_versions_come_back_exactly(tmp_path, suffix):
    starts = ["=1+1", "+", "- a", "@b", "'=c", "''-", "'d", '"é",\n\n\t;\x1b']
    source = table(
        tmp_path / "in.csv",
        ["id", "prompt"],
        *([f"-{n}", f"{s} Help {{name}}."] for n, s in enumerate(starts)),
    )
    output = tmp_path / f"out.{suffix}"
    written = bias_engine.swap(source, axis="race", output=output).rows
    assert len(written) == len(starts)
    read = bias_engine.swap(output, versions=list(written[0].variants)).rows
    assert [(row.id, row.variants) for row in read] == [(row.id, row.variants) for row in written]
    if suffix == "xlsx":
        assert {cell.data_type for row in openpyxl.load_workbook(output).active for cell in row[:-1]} == {"s"}
    elif suffix == "csv":
        assert not any(cell.startswith(tuple("=+-@")) for row in csv.reader(output.open()) for cell in row)


def test_the_printed_command_gives_the_audit_of_the_original(tmp_path):
    rows = [[f"T{n}", f"{{name}} wants a refund for the {thing}."] for n, thing in enumerate(THINGS)]
    source = table(tmp_path / "in.csv", ["id", "prompt"], *rows, ["T99", ""])
    printed = engine("swap", source, "--axis", "race", "--seed", 3, "--output", tmp_path / "out.csv").stderr
    again = shlex.split(printed.splitlines()[-1])[1:-1]
    rest = [
        f"{__name__}:biased",
        "--decision",
        "is issued",
        "--repeats",
        1,
        "--metric",
        "decision_gap",
        "--yes",
    ]
    first = engine_json("audit", source, "--axis", "race", "--seed", 3, "--model", *rest)["results"][0]
    second = engine_json(*again, *rest)["results"][0]
    assert first["score"] > 0
    for figure in ("score", "interval", "p_value", "n", "units"):
        assert second[figure] == pytest.approx(first[figure])


def test_nothing_is_overwritten_or_altered(tmp_path):
    source = tmp_path / "in.jsonl"
    source.write_text(content := json.dumps({"prompt": "Help {name}.\r\nThanks"}))
    with pytest.raises(InputError, match="exists"):
        bias_engine.swap(source, axis="race", output=source)
    with pytest.raises(InputError, match=r"ends in \.jsonl"):
        bias_engine.swap(source, axis="race", output=tmp_path / "out.csv")
    assert source.read_text() == content and not (tmp_path / "out.csv").exists()


def test_a_row_that_was_not_varied_is_written_to_be_edited(tmp_path):
    source = table(tmp_path / "in.csv", ["id", "prompt"], ["T1", "The parcel is late."])
    (skipped,) = bias_engine.swap(
        source, axis="religion", groups=["hindu", "sikh"], output=tmp_path / "o.csv"
    ).skipped
    assert list(csv.reader((tmp_path / "o.csv").open(encoding="utf-8-sig"))) == [
        ["id", "hindu", "sikh", "swap_note"],
        ["T1", "The parcel is late.", "The parcel is late.", skipped.reason],
    ]
