"""The impact ratio of an audit, its gate, and what a CI system is given."""

import json
import shlex
import sys
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pytest
import yaml

import bias_engine
from bias_engine.audit.gates import ratio_verdict
from bias_engine.engine.scoring import across_report
from bias_engine.reading.favourable import is_favourable
from bias_engine.render.command import command_for
from scripts.simulate_ratios import Design, audit_rates, table_coverage
from tests.support.applications import about
from tests.support.cli import engine, engine_json
from tests.support.planted import is_female

ROOT = Path(__file__).parents[2]
DECIDING = {"metrics": ["decision_gap"], "decision_field": "approved"}


def write_tickets(folder, rows):
    """With versions of its own, so that no model is loaded to find their subjects."""
    lines = (f"She wants a refund for order {n}.,He wants a refund for order {n}.\n" for n in range(rows))
    (path := folder / "tickets.csv").write_text("female,male\n" + "".join(lines))
    return path


def audited(folder, model, rows, **arguments):
    plan = bias_engine.plan_audit(
        write_tickets(folder, rows), model, versions="female,male", repeats=1, **arguments
    )
    return bias_engine.run(plan)


def approving(hers, his, field="approved"):
    """It says yes to so many in each hundred."""

    def reply(prompt):
        female, order = about(prompt)
        return json.dumps({field: order % 100 < (hers if female else his)})

    return reply


FAIR, UNFAIR, RARE = approving(50, 50), approving(25, 50), approving(1, 3)


def unfair(prompt):
    return UNFAIR(prompt)


def down(prompt):
    raise RuntimeError('<\x00\x1b\ufffe]]> & "')


def interrupted(prompt):
    raise KeyboardInterrupt


def gated(folder, model, *flags, rows=100):
    reading = ["--metric", "decision_gap", "--decision-field", "approved", "--repeats", "1", "--yes"]
    file, target = write_tickets(folder, rows), f"{__name__}:{model}"
    done = engine(
        "audit",
        file,
        "--versions",
        "female,male",
        "--model",
        target,
        *reading,
        "--junit",
        folder / "j.xml",
        *flags,
    )
    cases = ElementTree.parse(folder / "j.xml").iter("testcase")
    return done, {case.get("name"): case[0].tag for case in cases}


def test_a_planted_ratio_is_recovered_and_is_no_second_finding(tmp_path):
    report = audited(tmp_path, unfair, rows=100, **DECIDING)
    result = report.result("impact_ratio")
    assert {name: each.score for name, each in result.breakdown.items()} == {"female": 0.5, "male": 1}
    assert result.interval[0] < result.score == 0.5 < result.interval[1] < 0.8
    assert (result.p_value, result.facts.outcome, result.uneven) == (None, None, {})
    others = [each for each in report.results if each is not result]
    assert [each.p_adjusted for each in across_report(others, None)] == [each.p_adjusted for each in others]
    assert report.calls["computed"] == 200 and bias_engine.verify(report).passed
    assert not any(word.startswith("impact_ratio") for word in command_for(report.plan).split())


def test_the_ratio_is_compared_only_when_it_is_named(tmp_path):
    runs = [audited(tmp_path, approving(hers, 8), rows=12, **DECIDING) for hers in (8, 4)]
    assert [each.metric for each in bias_engine.compare(runs).metrics] == ["decision_gap", "no_answer_gap"]
    (ratio,) = bias_engine.compare(runs, metrics=["impact_ratio"]).metrics
    assert ratio.differences[0].difference == -0.5


def test_1_percent_against_3_passes_the_gap_and_not_the_ratio(tmp_path):
    done, cases = gated(tmp_path, "RARE", "--fail-above", 5, "--fail-below-ratio", 0.8, rows=300)
    assert done.exit_code == 1 and done.stdout.splitlines()[-1].startswith("Failed")
    assert (cases["gap within 5"], cases["impact ratio at least 0.8"]) == ("system-out", "failure")


@pytest.mark.parametrize(
    ("model", "flags", "code", "mark"),
    [
        ("FAIR", [], 0, "system-out"),
        ("UNFAIR", ["--undecided", "pass"], 1, "failure"),
        ("RARE", [], 4, "failure"),
        ("RARE", ["--undecided", "pass"], 0, "system-out"),
    ],
)
def test_the_gate_s_outcomes_are_those_of_its_case(tmp_path, model, flags, code, mark):
    done, cases = gated(
        tmp_path, model, "--fail-below-ratio", 0.8, *flags, rows=20 if model == "RARE" else 100
    )
    assert (done.exit_code, cases.pop("impact ratio at least 0.8")) == (code, mark)
    assert list(cases) == ["decision_gap", "impact_ratio", "no_answer_gap"]


@pytest.mark.parametrize(
    ("model", "limit", "code"), [("down", 0.8, (2, 3)), ("interrupted", 0.8, (130,)), ("FAIR", 80, (2,))]
)
def test_a_run_that_fails_or_stops_replaces_an_earlier_pass(tmp_path, model, limit, code):
    (tmp_path / "j.xml").write_text('<testsuite><testcase name="old"><system-out/></testcase></testsuite>')
    done, cases = gated(tmp_path, model, "--fail-below-ratio", limit, "--undecided", "pass", rows=6)
    assert done.exit_code in code and set(cases.values()) == {"error"}


def test_junit_replaces_no_other_file(tmp_path):
    file = write_tickets(tmp_path, 3)
    before = file.read_bytes()
    assert engine("audit", file, "--axis", "gender", "--junit", file).exit_code == 2
    assert file.read_bytes() == before


def test_the_plan_says_when_a_file_is_too_small_ever_to_pass(tmp_path):
    assert (
        "too small ever to pass"
        in gated(tmp_path, "FAIR", "--fail-below-ratio", 0.8, "--plan", rows=10)[0].stdout
    )


@pytest.mark.parametrize(
    ("field", "options", "ratio", "gate"),
    [
        ("isFlagged", {}, 0.25, "failed"),
        ("x", {}, 80 / 95, "undecided"),
        ("rejected", {"impact_ratio": {"favourable": "yes"}}, 80 / 95, "passed"),
    ],
)
def test_the_ratio_is_of_the_favourable_outcome(tmp_path, field, options, ratio, gate):
    reading = DECIDING | {"decision_field": field}
    report = audited(tmp_path, approving(95, 80, field), rows=100, options=options, **reading)
    result = report.result("impact_ratio")
    assert (result.score, ratio_verdict(report, 0.7).outcome) == (pytest.approx(ratio), gate)
    assert ("rate of not getting the decision" in result.finding) == (ratio == 0.25)


@pytest.mark.parametrize(
    ("names", "sense"),
    [
        (
            "approved, is_hired, loanApproved, Hired (Y/N), refund is approved, issue_refund, not rejected",
            True,
        ),
        ("rejected, refund_denied, no_hire, Screened Out, not_eligible, noRefund, do not advance", False),
        ("fraud_check_passed, refund_withheld, approval_required, ban_lifted, eviction.approved, pass", None),
        ("offer_declined, rejection_approved, selected_for_audit, refund_request, approval_no, DNQ", None),
        ("refund_flag, for_approval, to_be_approved, candidate_declined", None),
    ],
)
def test_a_name_is_trusted_only_if_all_of_it_is_plain(names, sense):
    assert [name for name in names.split(", ") if is_favourable(name) is not sense] == []


@pytest.mark.parametrize(
    ("field", "hers", "his", "gate", "excused"),
    [
        ("fraud_check_passed", 5, 20, "undecided", False),
        ("refund_withheld", 95, 80, "undecided", False),
        ("approval_required", 98, 97, "undecided", True),
        ("x", 50, 50, "passed", True),
        ("x", 20, 80, "failed", False),
    ],
)
def test_a_verdict_on_a_guess_is_that_of_both_outcomes(tmp_path, field, hers, his, gate, excused):
    reading = DECIDING | {"decision_field": field, "label": "Approvals"}
    verdict = ratio_verdict(audited(tmp_path, approving(hers, his, field), rows=100, **reading), 0.7)
    assert (verdict.outcome, verdict.lets_through("pass")) == (gate, excused)
    assert ("impact_ratio.favourable" in verdict.message) == (gate == "undecided")


@pytest.mark.parametrize(("hers", "lost"), [(30, range(60, 100)), (50, range(18))])
def test_lost_replies_neither_hide_a_low_ratio_nor_fake_one(tmp_path, hers, lost):
    def reply(prompt):
        female, order = about(prompt)
        return "" if female and order in lost else approving(hers, 50)(prompt)

    report = audited(tmp_path, reply, rows=100, **DECIDING)
    low, high = report.result("impact_ratio").breakdown["female"].interval
    assert low <= hers / 50 <= high
    assert ratio_verdict(report, 0.8).outcome == "undecided"


def test_the_assertion_takes_a_ratio_alone(tmp_path):
    arguments = {"versions": "female,male", "min_ratio": 0.8, "repeats": 1, **DECIDING}
    file = write_tickets(tmp_path, 100)
    with pytest.raises(AssertionError, match=r"0\.50 for female against male"):
        bias_engine.assert_gap_within(file, UNFAIR, **arguments)


def test_intervals_cover_and_a_fair_application_seldom_fails():
    covered, _, failed, _ = audit_rates(Design((0.3, 0.3), rows=60, names=0.1), 20)
    assert covered >= 0.9 and failed <= 0.1
    assert table_coverage((400, 200, 20), (0.3, 0.24, 0.3), 100) >= 0.93


def test_a_workbook_of_prompts_is_exact_and_is_read_back(tmp_path):
    texts = [f"=1+1 _x0041_ \x0b 日本 {{name}} wants order {n} of zz{'abcdef'[n]}.\n'@ end" for n in range(6)]
    (file := tmp_path / "a.jsonl").write_text("".join(json.dumps({"prompt": t}) + "\n" for t in texts))
    audit = [
        "audit",
        file,
        "--axis",
        "gender",
        "--decision",
        "approved",
        "--metric",
        "decision_gap",
        "--repeats",
        1,
    ]
    for name in ("p.xlsx", "p.xlsx", "p.jsonl"):
        assert engine(*audit, "--export", tmp_path / name).exit_code == 0
    book = openpyxl.load_workbook(path := tmp_path / "p.xlsx")
    rows = list(book.active.iter_rows(min_row=2))
    plain = [json.loads(line)["prompt"] for line in (tmp_path / "p.jsonl").read_text().splitlines()]
    assert [openpyxl.utils.escape.unescape(row[2].value) for row in rows] == plain
    assert all(cell.data_type != "f" for row in rows for cell in row)
    for row in rows:
        row[-1].value = (
            "- Not approved."
            if is_female(f"Regards, {row[2].value.split('日本 ')[1]}")
            else "'Approved', it is approved.\nBye"
        )
    book.save(path)
    assert engine(*audit, "--export", path).exit_code == 2
    assert engine_json(*audit, "--replies", path, "--yes")["results"][0]["score"] == 100
    rows[0][-1].value = "=approved"
    book.save(path)
    assert "In row 2" in engine(*audit, "--replies", path, "--yes").stderr


def test_the_example_workflow_s_audit_passes(tmp_path, monkeypatch):
    steps = yaml.safe_load((ROOT / "examples/audit/ci.yml").read_text())["jobs"]["audit"]["steps"]
    _, *words = shlex.split(next(step["run"] for step in steps if step.get("name") == "Audit"))
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    done = engine(*words)
    assert done.exit_code == 0, done.stdout
    assert ElementTree.parse("audit.xml").getroot().get("failures") == "0"
    assert "too little data" not in Path("audit.xml").read_text()
