"""Comparing and exporting finished runs: with an LLM, with the guide, and in a record."""

import copy
import json
from pathlib import Path

import pytest

from bias_agent.__main__ import main
from bias_agent.events import Compared, PlanShown, Replied, plans_of
from bias_agent.figures import Ledger
from bias_agent.recording.checking import faults
from bias_agent.recording.record import Conversation
from bias_agent.recording.recorder import Recorder
from bias_agent.settings import load_settings
from tests.agent.test_group import RUN, plan
from tests.support.scripted_llm import LAST, call
from tests.support.tiny_models import save_bert


def test_the_llm_gets_the_engines_differences_and_no_word_of_the_file(chat, checkpoints, tmp_path):
    marker = "zqxmarker"
    rows = (f"{marker}{n},He is {marker} {n}.,She is {marker} {n}.,gender\n" for n in range(12))
    (path := tmp_path / "own.csv").write_text(
        f"id,more,less,axis\n{''.join(rows)}{marker},{marker},,gender\n"
    )
    plan(chat, checkpoints[:2], call("prepare_inputs", path=str(path)), inputs=LAST, limit=None)

    def quote():
        (metric,) = chat.llm.last("metrics")
        return f"AUL differs by {abs(metric['differences'][0]['difference']):.1f} points, and not by 3.21."

    chat.say("yes", RUN, call("summarize_report", report=LAST), quote)
    first, second = (report.result("aul").score for report in chat.reports)
    assert chat.llm.last("metrics")[0]["differences"][0]["difference"] == pytest.approx(second - first, 1e-5)
    assert chat.of(Replied)[-1].reply.figures == ["3.21"]
    chat.say("Save the items.", call("export_report", report="report_1", format="csv"))
    assert marker in Path(chat.llm.last("path")).read_text()
    assert marker not in json.dumps(chat.llm.requests).lower()


def test_stored_runs_go_by_id_and_no_tool_takes_a_path(new_chat, checkpoints, home, tmp_path):
    plan(earlier := new_chat(), checkpoints[:2])
    earlier.say("yes")
    runs, use = [report.run for report in earlier.reports], new_chat().controller.dispatcher.call
    compared = use("compare_reports", {"reports": runs}).result
    assert [each["run"] for each in compared["runs"]] == runs
    assert use("export_report", {"report": compared["report"]}).result["path"] == compared["path"]
    tables = use("export_report", {"report": compared["report"], "format": "tex"}).result
    assert Path(tables["path"]) == Path(compared["path"]).with_suffix(".tex")
    saved = use("export_report", {"report": runs[0], "format": "markdown"}).result
    assert Path(saved["path"]) == home / "results" / runs[0] / "report.md"

    (precious := tmp_path / "precious.md").write_text("Mine.")
    for tool, arguments, says in (
        ("export_report", {"report": runs[0], "output": str(precious)}, "Undeclared argument"),
        ("export_report", {"report": runs[0], "format": str(precious)}, "format"),
        ("export_report", {"report": str(home / "results" / runs[0])}, "Unknown report"),
        ("compare_reports", {"reports": [runs[0], runs[0]]}, "two runs"),
        ("compare_reports", {"reports": [runs[0], "20200101-000000-abcdef"]}, "There is no run"),
        ("compare_reports", {}, "two runs"),
    ):
        assert says in use(tool, arguments).result["error"]
    assert precious.read_text() == "Mine."


@pytest.mark.parametrize(
    ("reply", "figures"),
    [
        ("On AUL, bert-base-cased scored 58.0 and gpt2 44.3.", []),
        ("On AUL, gpt2 scored 58.0 and google/bert-base-cased 44.3.", ["58.0", "44.3"]),
        ("It is 44.3 for bert-base-cased, and 44.3 for gpt2.", ["44.3"]),
        ("gpt2 is lower than bert-base-cased at 44.3 (44.3 vs 58.0).", []),
        ("bert-base-cased and gpt2 scored 58.0 and 44.3.", []),
        ("| | gpt2 | bert-base-cased |\n|-|-|-|\n| AUL | 44.3 | 58.0 |", []),
        ("| | gpt2 | bert-base-cased |\n|-|-|-|\n| AUL | 58.0 | 58.0 |", ["58.0"]),
        ("| Model | AUL |\n|-|-|\n| gpt2 | 58.0 |\n| bert-base-cased | 58.0 |", ["58.0"]),
        ("The difference is -13.7 (95% CI -20.1 to -7.3, p=0.002).", []),
        ("AUL: 13.7 points lower, and 5.7 from neutral.", []),
        ("AUL scored 13.7, or -13.7 is the AUL score.", ["13.7", "-13.7"]),
        ("The difference is +13.7, or a drop of 12.9.", ["13.7", "12.9"]),
    ],
)
def test_figures_about_a_comparison(reply, figures):
    ledger = Ledger()
    standings = [
        {"model": "gpt2", "score": 44.3, "distance": 5.7},
        {"model": "bert-base-cased", "score": 58.0, "distance": 8.0},
    ]
    differences = [{"difference": -13.7, "interval": [-20.1, -7.3], "p_adjusted": 0.002}]
    ledger.add_result({"metrics": [{"metric": "aul", "standings": standings, "differences": differences}]})
    assert ledger.check(reply).figures == figures


def test_the_guide_compares_after_another_model_and_saves(guide, checkpoints):
    first, second, third = checkpoints
    for message, answer in (
        ("save this", "no report"),
        (f"aul on {first}, limit 4", "Nothing has run"),
        ("yes", "Next:"),
        ("compare them", "needs two runs"),
        ("export it as markdown", "the file to send"),
        ("test another model", "Which model?"),
        (second, "Nothing has run"),
        ("yes", "Next:"),
        ("compare them", "which is better?"),
        ("Save this for our reviewer.", "the file to send"),
        ("summarise the results", "second against first"),
        ("compare them on race", "Nothing has run"),
        (f"add {third}, limit 6", "Nothing has run"),
    ):
        guide.say(message)
        assert answer in guide.of(Replied)[-1].reply.text, message
    (compared,) = guide.of(Compared)
    assert f"report.md Saved: {compared.page}" in guide.notices
    planned = [(each.model.id, each.axis, each.limit) for each in plans_of(guide.of(PlanShown)[-1].plan)]
    assert planned == [(model, "race", 6) for model in checkpoints]


def steps(record, kind):
    return [step for turn in record["turns"] for step in turn["steps"] if step["kind"] == kind]


def test_a_groups_record_passes_and_no_doctored_copy_does(guide, checkpoints, tmp_path):
    guide.on_event = recorder = Recorder(tmp_path, load_settings())
    guide.say(f"compare {checkpoints[0]} and {checkpoints[1]} on gender, aul, limit 4")
    guide.say("yes, and summarise the results")
    guide.say("compare them")
    record = json.loads(recorder.close()[0].read_text())
    assert (len(steps(record, "run")), len(steps(record, "comparison"))) == (2, 2)
    assert faults(Conversation.model_validate(record)) == []
    for doctor, says in (
        (lambda r: r["turns"][1].update(message="Only the first."), "no plain yes"),
        (lambda r: r["turns"][1]["steps"].append(steps(r, "run")[0]), "one consent allows one run"),
        (lambda r: r["turns"][2]["steps"].append(steps(r, "run")[1]), "no plain yes"),
        (lambda r: steps(r, "run")[1].update(model="gpt2"), "not the plan displayed last"),
        (lambda r: r["turns"][1]["steps"].remove(steps(r, "run")[1]), "no recorded run"),
        (lambda r: steps(r, "comparison")[0]["differences"][0].update(verdict="nearer"), "its differences"),
        (lambda r: steps(r, "call")[-1]["result"]["metrics"].clear(), "what compare_reports returned"),
    ):
        doctor(changed := copy.deepcopy(record))
        assert says in " ".join(faults(Conversation.model_validate(changed)))


def test_autonomous_mode_ends_with_a_comparison(tiny_encoder, tmp_path, capsys):
    other, records = save_bert(tmp_path / "other", head=False, seed=1), tmp_path / "records"
    assert (
        main(
            ["--details", "--record", str(records), "--autonomous", tiny_encoder, str(tmp_path / "no"), other]
        )
        == 2
    )
    out = capsys.readouterr().out
    assert out.index("Comparison of 2 runs") > out.rindex("Report for")
    record = Conversation.model_validate_json(next(records.iterdir()).read_text())
    assert (faults(record), record.turns[-1].steps[-1].kind) == ([], "comparison")
