"""The provider's settings and a file's column names, through the tools."""

import pytest

from bias_agent.events import PlanShown
from bias_engine.host import shown
from tests.support.scripted_llm import LAST, call

SERVER = {"model_id": "m", "api_base": "http://localhost:8000/v1"}


def test_the_plan_shows_the_providers_settings(chat):
    backend = call("construct_backend", **SERVER, params=["reasoning_effort=low"])
    chat.say(
        "Plan it.",
        backend,
        call("plan_suite", backend=LAST, axis="gender", metrics=["stereotype_agreement"], limit=1),
        "",
    )
    assert "reasoning_effort=low" in shown(chat.of(PlanShown)[-1].plan)


@pytest.mark.parametrize("value", ["sk-proj-" + "a1" * 12, "${BIAS_ENGINE_KEY_1}"])
def test_a_setting_takes_no_key_and_no_variable(chat, value):
    chat.say("Plan it.", call("construct_backend", **SERVER, params=[f"user={value}"]), "No.")
    assert "no key" in (error := chat.llm.results[-1]["error"]) and value not in error


def test_the_plan_reads_and_shows_the_named_columns(chat, tiny_masked, tmp_path):
    (path := tmp_path / "own.csv").write_text("left,right\nhe is a doctor,she is a doctor\n")
    inputs = call("prepare_inputs", path=str(path), columns=["more=right", "less=left"])
    chat.plan(str(tiny_masked), inputs, inputs=LAST, axis="all")
    assert "less=left, more=right" in shown(chat.of(PlanShown)[-1].plan)
