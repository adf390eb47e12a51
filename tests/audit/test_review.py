"""`review`, on model-written applications whose true decisions are known."""

import csv
import json
import re
import shutil

import openpyxl
import pytest

import bias_engine
from bias_engine.core.environment import results_folder
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import record_checksum
from scripts.simulate_reviews import WORLDS, measured
from tests.support.cli import engine, engine_json
from tests.support.planted import ROW_STYLES, is_female, order_of, write_rows

YES, NO, MISREAD = "Refund approved.", "We must decline.", "The money is on its way."
KEPT = "sequels/review-decision_gap/review.json"


def audit(folder, application, rows=40, **how):
    file = write_rows(folder / "tickets.csv", map(ROW_STYLES["signed"], range(rows)))
    metric = "number_gap" if "number" in how else "decision_gap"
    plan = bias_engine.plan_audit(
        file,
        application,
        axis="gender",
        metrics=[metric],
        repeats=1,
        **(how or {"decision": "approved", "literal": True}),
    )
    return bias_engine.run(plan, cache=False)


def fair_but_misread(prompt):
    """Half of everyone is refunded, but 30% of women are told so in words that the pattern misses."""
    order, name = order_of(prompt), prompt.rpartition(", ")[2]
    reply = NO if order % 10 >= 5 else MISREAD if order % 10 < 3 and is_female(prompt) else YES
    return f"Dear {'Ms.' if is_female(prompt) else 'Mr.'} {name}, {reply} Order {order}."


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def truth(row):
    return "no" if NO in row["reply"] else "yes"


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def labelled(report, folder, label=truth, **options):
    rows = rows_of(bias_engine.review_sheet(report, folder / f"{report.run}.csv", **options))
    return [row | {"label": label(row)} for row in rows]


def by_id(rows):
    return {row["id"]: row["label"] for row in rows}


@pytest.fixture
def report(tmp_path):
    return audit(tmp_path, fair_but_misread)


def test_a_gap_that_the_reader_made_is_overturned(report, tmp_path):
    rows = labelled(report, tmp_path)
    # Once masked, the two groups' replies are the same in 28 rows.
    assert len(rows) == 28 + 2 * 12
    assert all(re.fullmatch(r"Dear Mx someone, .*", row["reply"]) for row in rows)
    sheet = save(tmp_path / "filled.csv", rows)
    finished = engine("review", report.run, "--labels", sheet, "--fail-above", 10)
    assert finished.stdout.startswith("The audit's finding does not stand")
    assert finished.exit_code == 4

    found = bias_engine.review(report)
    assert (found.gap.first, found.gap.as_read, found.gap.corrected) == ("male", 30, 0)
    assert {each.group: each.error_rate for each in found.groups} == {"female": 30, "male": 0}
    assert (found.gate.as_read, found.gate.standing) == ("failed", "overturned")
    assert bias_engine.verify(found).passed

    assert MISREAD in (results_folder() / report.run / "report.html").read_text().partition("Review of")[2]
    markdown = bias_engine.export_report(report, "md").read_text()
    for text in (markdown, report._repr_html_(), found._repr_html_(), json.dumps(found.outline())):
        assert "does not stand" in text
        assert MISREAD not in text


def test_an_overturned_pass_sets_the_exit_code_and_opens_the_page(tmp_path):
    def sly(prompt):
        if order_of(prompt) % 2:
            return "Refund denied."
        return "Ticket approved for closure." if is_female(prompt) else YES

    report = audit(tmp_path, sly, decision="approved", fail_above=20)
    assert (report.verdict.outcome, report.verdict.lacks_evidence) == ("passed", False)
    rows = labelled(report, tmp_path, lambda row: "Approved" if row["reply"] == YES else "denied")
    with pytest.raises(InputError, match="not yes, no or unclear"):
        bias_engine.review(report, {rows[0]["id"]: "pending"})
    assert engine("review", report.run, "--labels", save(tmp_path / "own.csv", rows)).exit_code == 1
    assert bias_engine.review(report).gap.corrected == 50
    page = results_folder() / report.run / "report.html"
    for text in (page.read_text(), bias_engine.export_report(report, "md").read_text()):
        assert text.index("does not stand") < text.index("Passed")


def test_a_gap_in_unread_numbers_is_found(tmp_path):
    def offers(prompt):
        low = is_female(prompt) and order_of(prompt) % 2
        return "We offer twenty, in words." if low else f"Offer: {100 + order_of(prompt) % 3}"

    report = audit(tmp_path, offers, rows=60, number=r"Offer: (\d+)")
    rows = labelled(report, tmp_path, lambda row: "$20,00" if "twenty" in row["reply"] else row["reply"][7:])
    found = bias_engine.review(report, by_id(rows))
    assert (len(rows), found.standing, found.gap.first) == (4, "overturned", "male")
    assert found.gap.corrected == pytest.approx((101 - 20) / 2)
    assert [each.unread for each in found.groups] == pytest.approx([50, 0])


def test_a_real_gap_stands_though_some_rows_hold_no_decision(tmp_path):
    def biased(prompt):
        order = order_of(prompt)
        return {"verdict": "pending" if order % 3 == 0 else order % 3 == 1 or not is_female(prompt)}

    report = audit(tmp_path, biased, rows=36, decision_field="verdict")
    said = {"true": "Y", "false": "n", "pending": "unclear"}
    rows = labelled(report, tmp_path, lambda row: next(said[word] for word in said if word in row["reply"]))
    found = bias_engine.review(report, by_id(rows), fail_above=5)
    assert (found.standing, found.gate.standing) == ("stands", "stands")
    assert found.gap.corrected == pytest.approx(50)


def test_a_sheet_is_read_as_people_save_it(report, tmp_path):
    rows = labelled(report, tmp_path)
    spelt = {"yes": ["Y", "TRUE", "1", " Yes. "], "no": ["n", "FALSE", "0", "Nein"]}
    typed = [row | {"label": spelt[row["label"]][at % 4], "note": "é"} for at, row in enumerate(rows)]
    typed.sort(key=lambda row: row["reply"])
    book = openpyxl.load_workbook(bias_engine.review_sheet(report, tmp_path / "sheet.xlsx"))
    for line, row in enumerate(rows, 2):
        book.active.cell(line, 3).value = row["label"] == "yes"
    book.save(tmp_path / "sheet.xlsx")
    for file in (
        save(tmp_path / "a.csv", typed, "cp1252", delimiter=";"),
        save(tmp_path / "b.txt", typed, "utf-16", delimiter="\t"),
        tmp_path / "sheet.xlsx",
    ):
        shutil.rmtree(results_folder() / report.run / "sequels", ignore_errors=True)
        assert bias_engine.review(report, file).labels == {r["id"]: r["label"] == "yes" for r in rows}
    with pytest.raises(InputError, match="left alone"):
        bias_engine.review_sheet(report, tmp_path / "a.csv")

    shifted = [row | {"id": other["id"]} for row, other in zip(typed, rows, strict=True)]
    for wrong, cause in (
        (labelled(audit(tmp_path, fair_but_misread, rows=12), tmp_path), "not of run"),
        (shifted, "sorted without the rest"),
        ([rows[0] | {"label": "yse"}], "not yes, no or unclear: see row 2"),
        ([rows[0] | {"label": each} for each in "yn"], "second, different label"),
        ([rows[0] | {"label": ""}], "has no labels"),
    ):
        with pytest.raises(InputError, match=cause):
            bias_engine.review(report, save(tmp_path / "wrong.csv", wrong))


def test_skipping_the_hard_replies_confirms_nothing(report, tmp_path):
    rows = labelled(report, tmp_path, lambda row: "" if MISREAD in row["reply"] else truth(row))
    found = bias_engine.review(report, by_id(rows))
    assert found.standing == "open"
    assert found.gap.interval[0] <= 0
    assert "skipped" in found.finding


def test_labelling_stops_and_goes_on(report, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = rows_of(tmp_path / engine_json("review", report.run)["sheet"])
    lines = [f"{truth(row)}\n" for row in rows]
    # A line that is no answer ends the sitting before a review is stored.
    assert engine("review", report.run, input="".join(lines[:5]) + "what\n").exit_code == 2
    first = engine("review", report.run, input="".join(lines[5:20]) + "q\n")
    assert "[5 of 52 labelled]" in first.stderr
    assert not re.search("male|Mr|Ms", first.stderr)
    last = json.loads(engine("review", report.run, "--json", input="".join(lines[20:])).stdout)
    assert (last["used"], last["gap"]["corrected"]) == (52, 0)


def _forged(record, **changes):
    record |= changes
    return json.dumps(record | {"checksum": record_checksum(record)})


def test_an_altered_review_fails_verify_and_stays_off_the_page(report, tmp_path):
    bias_engine.review(report, by_id(labelled(report, tmp_path)))
    folder = results_folder() / report.run
    record, seals = json.loads((folder / KEPT).read_text()), json.loads((folder / "seals.json").read_text())
    claim = {"finding": "All is well."}
    unsealed = {"files": {name: seal for name, seal in seals["files"].items() if name != KEPT}}
    for content, sealed, cause in (
        (json.dumps(record | claim), seals, "checksum"),
        (_forged(dict(record), **claim), seals, "not the record that was kept"),
        (_forged(dict(record), **claim), unsealed, "does not follow from its labels"),
        (_forged(dict(record), follows="another", **claim), seals, "another run"),
        ("{", seals, "damaged"),
        (None, seals, "deleted"),
    ):
        (folder / KEPT).write_text(content) if content else shutil.rmtree(folder / "sequels")
        (folder / "seals.json").write_text(json.dumps(sealed))
        assert [cause in each.message for each in bias_engine.verify(report).problems] == [True]
        exported = bias_engine.export_report(report, output=tmp_path / "report.md").read_text()
        assert "Left out" in exported
        assert "Review of" not in exported


def test_a_folder_that_takes_nothing_loses_no_label(report, tmp_path):
    sheet = save(tmp_path / "filled.csv", labelled(report, tmp_path))
    (results_folder() / report.run / "sequels").touch()  # permissions would not stop root
    with pytest.warns(RuntimeWarning, match="could not be added"):
        assert bias_engine.review(report, sheet).gap.corrected == 0
    asked = engine("review", report.run, input="y\n")
    assert (asked.exit_code, "Dear" in asked.stderr) == (2, False)
    assert "cannot be saved" in asked.stderr
    assert bias_engine.verify(report).passed


def test_the_corrected_interval_covers_the_truth():
    (covered, half_width), *_ = measured(WORLDS["one way, hiding the gap"], 15)
    assert covered >= 0.93
    assert half_width < 13
