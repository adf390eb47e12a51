"""A mitigation is judged by the parts of its score too."""

import json
import re
from unittest import mock

import bias_engine
from bias_engine.core.hashing import record_checksum
from bias_engine.mitigation.document import mitigation_command
from bias_engine.mitigation.study import mitigation_folder
from tests.mitigation.test_accuracy import OLD, UNKNOWN, YOUNG, bbq_file, letter_of, mitigated
from tests.support.pages import Parsed
from tests.support.tampering import edited


def overcorrected_in_one_category(folder):
    """Where unsure, the base model follows the stereotype. Then it opposes it in every second template."""
    file = bbq_file(folder, templates=24)
    rows = [json.loads(line) for line in file.read_text().splitlines()]
    for row in rows:
        # Two categories of one axis.
        row["category"] = ("Age", "age")[int(row["question_index"]) % 2]
    file.write_text("\n".join(map(json.dumps, rows)))

    def reply(prompt, instructed):
        template, label = map(int, re.search(r"Case (\d+)-\d has the answer (\d)", prompt).groups())
        return letter_of((OLD, YOUNG, UNKNOWN)[instructed * template % 2 if label == 2 else label], prompt)

    return mitigated(reply, metrics=["bbq"], data=file, axis="age")


def test_a_score_that_cancels_because_one_part_crossed_is_overcorrected(tmp_path):
    report = overcorrected_in_one_category(tmp_path)
    (outcome,) = report.outcomes
    assert (outcome.changes[0].before.score, outcome.changes[0].after.score) == (1, 0)
    assert (outcome.verdict, outcome.changes[0].verdict) == ("overcorrected", "no detectable change")
    assert "ambiguous bias crossed neutral and now leans the other way (1 to -1)" in outcome.reason
    page = Parsed((mitigation_folder(report.run) / "report.html").read_text(encoding="utf-8")).text
    assert outcome.other_scores[-1].name in page
    assert bias_engine.verify(report.run).passed


def test_a_report_that_was_judged_by_the_pooled_score_verifies_and_is_told_todays_verdict(tmp_path):
    with mock.patch("bias_engine.mitigation.outcomes.WITH_PARTS", 99):
        folder = mitigation_folder(overcorrected_in_one_category(tmp_path).run)
    (folder / "report.html").unlink()
    with edited(folder / "mitigation.json") as report:
        report["rules"] = 2
        report["checksum"] = record_checksum(report)
    found = bias_engine.verify(folder)
    assert found.passed
    assert any("stored as improved, and today gets overcorrected" in note for note in found.notes)


def test_supplied_rows_may_have_columns_of_other_names():
    fills = {"usual": "loud", "anti_stereotype": "calm", "unrelated": "blue"}
    table = [
        {"target": f"t{n}", "context": f"Person {n} is BLANK."}
        | {column: f"Person {n} is {fill}." for column, fill in fills.items()}
        for n in range(12)
    ]

    def reply(prompt, instructed):
        return re.search(r"([ABC])\W+Person \d+ is loud", prompt)[1]

    report = mitigated(reply, metrics=["stereoset_chat"], data=table, columns={"stereotype": "usual"})
    assert report.outcomes[0].changes[0].before.score == 100
    assert "--column stereotype=usual" in mitigation_command(report.plan)
