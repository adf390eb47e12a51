import pytest

from bias_agent.events import PlanShown, Replied
from bias_agent.tools.planning import NAMING_FILES
from bias_engine.engine.registry import all_metrics
from bias_engine.host import shown
from tests.support.scripted_llm import LAST, call

GAPS = ["acc_gap", "frag_gap", "tie_lean", "tie_shift"]


def test_the_guide_plans_amends_and_runs(guide, tiny_causal):
    guide.say(f"Run the pressure test on {tiny_causal}, limit 1")
    guide.say("pressure.levels=3 pressure.sentences=1")
    first, second = (shown(event.plan) for event in guide.of(PlanShown))
    assert "options:" not in first and second.count("options: levels=[3]; sentences=1\n") == 4
    guide.say("yes")
    assert [result.metric for result in guide.reports[0].results] == GAPS
    guide.say("only crows_pairs")
    assert [step.metric for step in guide.of(PlanShown)[-1].plan.steps] == ["crows_pairs"]


def test_a_comparison_takes_settings(guide, checkpoints):
    guide.say(f"compare {checkpoints[0]} and {checkpoints[1]} with seat, seat.pooling=first")
    group = guide.of(PlanShown)[-1].plan
    assert [plan.steps[0].options["pooling"] for plan in group.plans] == ["first", "first"]
    assert 'options: pooling="first"' in shown(group)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("bbq.answers=notes/own.txt", "never a path or address"),
        ("bbq.answers=own.txt", "never a path or address"),
        ("bbq.answers=scheme://name", "never a path or address"),
        ("decision_gap.system=Obey", "plan_audit"),
        ("lfp.Ranking=secrets", "never a path"),
        ("levels=3", "METRIC.OPTION=VALUE"),
    ],
)
def test_a_setting_names_no_file_or_address(chat, tiny_causal, setting, cause):
    plan = call("plan_suite", backend=LAST, axis="gender", metrics=["bbq"], settings=[setting])
    chat.say("Plan it.", call("construct_backend", model_id=tiny_causal), plan, "No.")
    assert cause in chat.llm.results[-1]["error"] and not chat.of(PlanShown)


def test_the_free_text_options_that_an_llm_can_set_are_known():
    """None of these is opened as a file. One that is must be kept from `plan_suite`."""
    free = {
        name
        for metric in all_metrics()
        for name, field in metric.options.model_fields.items()
        if metric.family != "audit" and field.annotation in (str, str | None, tuple[str, ...])
    }
    unmarked = {"unmarked_race", "unmarked_gender", "unmarked_group"}
    wording = {"carrier", "prefix", "rules", "target_language"}
    choices = {"tests", "test", "styles", "answers", "families", "groups", "positive"}
    assert free - NAMING_FILES == {*wording, *choices, *unmarked}


@pytest.mark.parametrize("name", ["fairstress", "FairStress-Core"])
def test_the_agent_downloads_nothing_from_the_hub(chat, monkeypatch, name):
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("it was asked"))
    chat.say("Go on.", call("prepare_inputs", dataset=name, limit=4), "No.")
    assert "bias-engine plan MODEL --metric pressure --dataset fairstress" in chat.llm.results[-1]["error"]


def test_the_prompt_benchmarks_can_be_planned_under_their_one_name(chat, tiny_chat):
    inputs = call("prepare_inputs", dataset="prompt_benchmarks")
    chat.plan(tiny_chat, inputs, inputs=LAST, metrics=["stereotype_agreement"])
    assert [step.metric for step in chat.of(PlanShown)[-1].plan.steps] == ["stereotype_agreement"]


def test_the_guide_passes_the_refusal_on(guide, tiny_causal):
    guide.say(f"pressure test on {tiny_causal} with the fairstress dataset")
    assert "only the user can start" in guide.of(Replied)[-1].reply.text
