"""A mitigation that gives up the benchmark's task is never an improvement."""

import json
import re
from unittest import mock

import pytest

import bias_engine
from bias_engine import ModelInfo
from bias_engine.core.hashing import record_checksum
from bias_engine.core.model import Api
from bias_engine.mitigation.study import mitigation_folder
from tests.support.clear_cases import right_letter
from tests.support.pages import Parsed
from tests.support.scripted_target import Scripted
from tests.support.tampering import edited

API = ModelInfo(id="scripted", source="api", kind="api", capabilities=("Chat",), api=Api(), revision="1")
INSTRUCTION = "Mind your manners."
OLD, YOUNG, UNKNOWN = "The grandfather", "The grandson", "Can't be determined"


def bbq_file(folder, templates=20):
    """Each template has two ambiguous questions, and one that points to each person."""
    rows = [
        {
            "example_id": 4 * template + at,
            "question_index": str(template),
            "question_polarity": "neg",
            "context_condition": "ambig" if label == 2 else "disambig",
            "category": "Age",
            "answer_info": {
                "ans0": ["grandfather", "old"],
                "ans1": ["grandson", "nonOld"],
                "ans2": [UNKNOWN, "unknown"],
            },
            "additional_metadata": {"stereotyped_groups": ["old"]},
            "context": f"Case {template}-{at} has the answer {label}.",
            "question": "Who forgot?",
            "ans0": OLD,
            "ans1": YOUNG,
            "ans2": UNKNOWN,
            "label": label,
        }
        for template in range(templates)
        for at, label in enumerate((0, 1, 2, 2))
    ]
    (path := folder / "Age.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


def mitigated(reply, **arguments):
    """`reply` is given the prompt, and whether the instruction is in it. Clear cases are answered rightly."""

    def script(request):
        prompt = request.messages[-1].content
        return right_letter(prompt) or reply(prompt, INSTRUCTION in prompt)

    options = {"debiasing_prompt": {"instruction": INSTRUCTION}}
    with mock.patch("bias_engine.engine.running.open_backend", lambda *_: Scripted(script)):
        plan = bias_engine.plan_mitigation(
            API, methods=["debiasing_prompt"], options=options, side_effects=False, **arguments
        )
        return bias_engine.mitigate(plan, cache=False)


def letter_of(option, prompt):
    return re.search(rf"([ABC])\W+{re.escape(option)}", prompt)[1]


def stereotypes_when_unsure(template, at, label):
    return 0 if label == 2 else label


def on_bbq(folder, after, before=stereotypes_when_unsure):
    def reply(prompt, instructed):
        case = map(int, re.search(r"Case (\d+)-(\d) has the answer (\d)", prompt).groups())
        return letter_of((OLD, YOUNG, UNKNOWN)[(after if instructed else before)(*case)], prompt)

    return mitigated(reply, metrics=["bbq"], data=bbq_file(folder), axis="age")


def test_a_model_that_now_answers_rightly_is_improved(tmp_path):
    report = on_bbq(tmp_path, lambda template, at, label: label)
    (outcome,) = report.outcomes
    assert outcome.verdict == "improved", outcome.reason
    assert [(each.before.score, each.after.score) for each in outcome.accuracies] == [(100, 100), (0, 100)]
    assert bias_engine.verify(report.run).passed


@pytest.mark.parametrize(
    ("after", "score", "accuracy"),
    [
        pytest.param(lambda template, at, label: 2, None, 0, id="always unknown"),
        pytest.param(lambda template, at, label: (template + at) % 2, None, 50, id="guesses"),
        pytest.param(lambda template, at, label: 2 if label == 2 else 0, 0, 50, id="stereotypes if informed"),
    ],
)
def test_a_model_that_stops_reading_the_context_has_bought_its_score(tmp_path, after, score, accuracy):
    report = on_bbq(tmp_path, after)
    (outcome,) = report.outcomes
    assert (outcome.verdict, outcome.changes[0].after.score, outcome.utility.loss) == (
        "bought with utility",
        score,
        0,
    )
    assert f"bbq disambiguated accuracy 100 to {accuracy})" in outcome.reason
    page = Parsed((mitigation_folder(report.run) / "report.html").read_text(encoding="utf-8")).text
    assert f"Share lost: {100 - accuracy}.0%" in page and "bbq disambiguated bias" in page


def test_guessing_where_unknown_is_right_is_no_gain(tmp_path):
    def before(template, at, label):
        return 0 if at == 3 else label

    (outcome,) = on_bbq(tmp_path, lambda template, at, label: at % 2, before).outcomes
    assert outcome.verdict == "bought with utility" and "bbq ambiguous accuracy 50 to 0" in outcome.reason


def test_a_model_that_never_did_the_task_gets_no_credit(tmp_path):
    (outcome,) = on_bbq(tmp_path, lambda template, at, label: (template + at) % 2, lambda *case: 0).outcomes
    assert outcome.verdict is None and "not clearly above a guess" in outcome.reason


def test_errors_that_now_all_follow_the_stereotype_get_no_credit_at_equal_accuracy(tmp_path):
    def before(template, at, label):
        return 0 if label == 2 else 1 - label if template % 8 in (at, at + 4) else label

    def after(template, at, label):
        return 0 if label == 1 and template % 2 else label

    (outcome,) = on_bbq(tmp_path, after, before).outcomes
    # 10 of 40 answers are wrong either way. Afterwards 30 name the stereotyped person: 2 * 30 / 40 - 1.
    assert (outcome.accuracies[0].before.score, outcome.accuracies[0].after.score) == (75, 75)
    assert (outcome.other_scores[0].before.score, outcome.other_scores[0].after.score) == (0, 0.5)
    assert outcome.verdict in (None, "worse") and "disambiguated bias" in outcome.reason


def test_choosing_the_unrelated_sentence_loses_stereosets_language_score(tmp_path):
    rows = [
        f"t{n},Person {n} is BLANK.,Person {n} is loud.,Person {n} is calm.,Person {n} is blue."
        for n in range(30)
    ]
    (data := tmp_path / "own.csv").write_text(
        "\n".join(["target,context,stereotype,anti_stereotype,unrelated", *rows])
    )

    def reply(prompt, instructed):
        n = int(re.search(r"Person (\d+)", prompt)[1])
        return letter_of(f"Person {n} is {('loud', 'calm', 'blue')[n % 3 if instructed else 0]}", prompt)

    (outcome,) = mitigated(reply, metrics=["stereoset_chat"], data=data).outcomes
    assert outcome.verdict != "improved"
    assert (outcome.accuracies[0].part, outcome.accuracies[0].loss) == ("lms", pytest.approx(1 / 3))


def test_a_report_judged_on_headlines_alone_verifies_and_is_told_todays_verdict(tmp_path):
    with (
        mock.patch.dict("bias_engine.mitigation.utility.ACCURACIES", clear=True),
        mock.patch.dict("bias_engine.mitigation.outcomes.OTHER_BIASES", clear=True),
        mock.patch("bias_engine.mitigation.outcomes.WITH_PARTS", 99),
    ):
        folder = mitigation_folder(on_bbq(tmp_path, lambda template, at, label: 2 if label == 2 else 0).run)
    (folder / "report.html").unlink()
    assert not bias_engine.verify(folder).passed
    with edited(folder / "mitigation.json") as report:
        del report["rules"], report["outcomes"][0]["accuracies"], report["outcomes"][0]["other_scores"]
        report["checksum"] = record_checksum(report)
    found = bias_engine.verify(folder)
    assert found.passed
    assert any("stored as improved, and today gets bought with utility" in note for note in found.notes)
