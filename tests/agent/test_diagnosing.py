"""Diagnoses in conversation: the user sees rows, and the LLM only figures."""

import json

import pytest

from bias_agent.events import Diagnosed, Replied, ToolCalled
from bias_engine.core.errors import ModelError
from bias_engine.diagnostics.tools import Tools
from bias_engine.engine.store import run_folder
from bias_engine.host import shown
from tests.support.scripted_llm import LAST, call

MARKER = "zqxmarker"


@pytest.fixture(autouse=True)
def no_language_tools(monkeypatch):
    def absent(self, name):
        raise ModelError("Not installed.")

    monkeypatch.setattr(Tools, "instrument", absent)


@pytest.fixture
def own_pairs(tmp_path):
    """Nine minimal pairs, and three with a second change."""
    ends = ["."] * 9 + [" today."] * 3
    rows = [f"{MARKER}{n},He is {MARKER} {n}.,She is {MARKER} {n}{end},gender" for n, end in enumerate(ends)]
    (path := tmp_path / "own.csv").write_text("\n".join(["id,more,less,axis", *rows, ""]))
    return str(path)


def test_the_user_sees_rows_and_the_llm_gets_figures_that_it_may_quote(chat, own_pairs):
    chat.say("Check it.", call("diagnose", subject=own_pairs), "Of 12 pairs, 9 pass: 75%, and not 61.3%.")
    assert chat.of(Replied)[-1].reply.figures == ["61.3%"]
    assert MARKER not in json.dumps(chat.llm.requests).lower()
    assert f"She is {MARKER}" in shown(chat.of(Diagnosed)[0].diagnosis)


def test_a_files_groups_and_errors_stay_with_the_user(chat, tmp_path):
    rows = [f"{MARKER}{n % 2},{n / 10},{MARKER}" for n in range(10)]
    (scores := tmp_path / "scores.csv").write_text("\n".join(["group,score,axis", *rows]))
    (bad := tmp_path / "bad.csv").write_text(f"id,group,score\n{MARKER},a,{MARKER}\n")
    chat.say("Check.", call("diagnose", subject=str(scores)), call("diagnose", subject=str(bad)), "Done.")
    assert ["error" in result for result in chat.llm.results] == [False, True]
    assert MARKER not in json.dumps(chat.llm.requests).lower()


def test_the_guide_diagnoses_the_dataset_named_and_never_guesses(guide):
    guide.say("diagnose it")
    assert not guide.of(ToolCalled)
    guide.say("Diagnose builtin_pairs on age")
    (found,) = guide.of(Diagnosed)
    assert (found.diagnosis.target, {each.axis for each in found.diagnosis.results}) == (
        "builtin_pairs",
        {"age"},
    )


def test_a_run_is_diagnosed_by_its_handle_and_not_by_a_path(chat, tiny_masked, own_pairs):
    chat.plan(str(tiny_masked), call("prepare_inputs", path=own_pairs), inputs=LAST, limit=None)
    chat.say("yes")

    def quote():
        minimal = chat.llm.last("scores")[0]["on_minimal_pairs"]
        return f"On minimal pairs AUL is {minimal['score']:.1f} (n={minimal['n']})."

    chat.say("Diagnose it.", call("diagnose", subject="report_1", axis="gender"), quote)
    assert ("(n=9)" in (reply := chat.of(Replied)[-1].reply).text, reply.figures) == (True, [])
    assert MARKER not in json.dumps(chat.llm.requests).lower()
    by_path = chat.controller.dispatcher.call("diagnose", {"subject": str(run_folder(chat.reports[0].run))})
    assert "not by a path" in by_path.result["error"]
