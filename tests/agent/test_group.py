"""Several models under one consent, and an LLM's attempts to get more than was agreed."""

import shutil

import pytest

import bias_engine
from bias_agent.events import Compared, ConsentAsked, PlanShown, RunEnded, RunProgressed, RunStarted
from bias_agent.ui.plain import Printer
from bias_engine.core.errors import InputError, ModelError, StalePlan
from bias_engine.engine import running
from bias_engine.engine.planning import plan_group
from tests.support.scripted_llm import LAST, call
from tests.support.tiny_models import edit_config

CONFIRM = call("confirm_plan", plan_id=LAST)
RUN = call("run_suite", plan_id=LAST)
SCOPE = {"axis": "gender", "metrics": ["aul"], "limit": 4}


def together(*numbers, **changes):
    return call("plan_comparison", backends=[f"backend_{number}" for number in numbers], **SCOPE | changes)


def plan(chat, models, *before, **changes):
    backends = [call("construct_backend", model_id=model) for model in models]
    chat.say("Compare.", backends, *before, together(*range(1, len(models) + 1), **changes), "Here.")
    return chat.of(PlanShown)[-1].plan


def ran(chat):
    return [report.model.id for report in chat.reports]


def test_only_what_all_run_alike_is_planned(tiny_masked, tiny_causal):
    models = [bias_engine.inspect_model(model) for model in (tiny_masked, tiny_causal)]
    group = plan_group(models, metrics=["aul", "crows_pairs", "weat"], axis="gender")
    reasons = {each.metric: each.reason for each in group.plans[0].left_out}
    assert [[step.metric for step in each.steps] for each in group.plans] == [["weat"], ["weat"]]
    assert reasons["aul"].startswith(f"for {tiny_causal}: needs a trained masked-language head")
    assert f"for {tiny_masked}: masked; for {tiny_causal}: causal" in reasons["crows_pairs"]
    with pytest.raises(StalePlan):
        bias_engine.run(group.overall)
    for chosen, says in ((models, "nothing that these"), (models[:1], "two models"), (models * 2, "twice")):
        with pytest.raises(InputError, match=says):
            plan_group(chosen, metrics=["aul"])


def test_a_variant_that_all_can_run_replaces_a_better_one(tiny_chat, tiny_causal):
    models = [bias_engine.inspect_model(model) for model in (tiny_chat, tiny_causal)]
    scope = {"metrics": ["identity_swap_consistency"], "axis": "gender", "limit": 2}
    alone = [bias_engine.plan(model, **scope).steps[0].variant for model in models]
    assert alone[0] != alone[1]
    assert [each.steps[0].variant for each in plan_group(models, **scope).plans] == [alone[1]] * 2


def test_one_yes_runs_each_model_once_and_compares_them(chat, checkpoints, pairs_file, capsys):
    chat.on_event = Printer()
    group = plan(chat, checkpoints, call("prepare_inputs", path=str(pairs_file)), inputs=LAST)
    screen = capsys.readouterr().out
    # Each model is asked about 3 pairs of sentences, and 80 for its language ability.
    assert f"Total: 3 models, 9 items, {3 * (6 + 80)} calls" in screen
    assert all(each.model.label in screen for each in group.plans)
    assert (len(chat.of(ConsentAsked)), chat.of(RunStarted)) == (1, [])

    chat.say("yes", CONFIRM, [RUN, RUN], CONFIRM, RUN)
    chat.say("yes", RUN, CONFIRM, RUN)
    assert [(report.plan, report.consent) for report in chat.reports] == [(p, "typed") for p in group.plans]
    (compared,) = chat.of(Compared)
    assert [each.run for each in compared.comparison.runs] == [report.run for report in chat.reports]
    assert "third" in compared.page.read_text()
    assert str(compared.page) in capsys.readouterr().out


@pytest.mark.parametrize("answer", ["No", "yes, but only the first"])
def test_nothing_runs_without_a_plain_yes(chat, checkpoints, answer):
    plan(chat, checkpoints)
    chat.say(answer, RUN, CONFIRM, RUN)
    assert not chat.of(RunStarted)


def test_a_member_cannot_be_run_alone(chat, checkpoints):
    member = plan(chat, checkpoints).plans[1].id
    alone = [call("confirm_plan", plan_id=member), call("run_suite", plan_id=member)]
    chat.say("yes", *alone, call("plan_suite", backend="backend_2", **SCOPE), *alone)
    assert chat.of(PlanShown)[-1].plan.id == member
    assert [event.group for event in chat.of(RunStarted)] == [chat.of(PlanShown)[0].plan] * 3


def test_a_yes_to_one_model_does_not_run_a_group_that_holds_it(chat, checkpoints):
    group = plan(chat, checkpoints)
    chat.say("Just the first.", call("plan_suite", backend="backend_1", **SCOPE))
    chat.say("yes", call("confirm_plan", plan_id=group.id), call("run_suite", plan_id=group.id))
    assert ran(chat) == checkpoints[:1]


@pytest.mark.parametrize("members", [(2, 1), (1, 2, 3)])
def test_other_members_need_another_yes(chat, checkpoints, members):
    old = plan(chat, checkpoints[:2], call("construct_backend", model_id=checkpoints[2]))
    chat.say("yes", together(*members), CONFIRM, RUN, call("run_suite", plan_id=old.id))
    assert (len(chat.of(ConsentAsked)), ran(chat)) == (2, checkpoints[:2])


def test_launch_consent_for_one_member_does_not_cover_the_group(chat, checkpoints):
    chat.controller.dispatcher.gate.consent_at_launch(checkpoints[0], "autonomous")
    backends = [call("construct_backend", model_id=model) for model in checkpoints]
    chat.say("Go.", backends, together(1, 2), CONFIRM, RUN)
    assert chat.of(PlanShown)
    assert not chat.of(RunStarted)


@pytest.mark.parametrize("what", ["weights", "data"])
def test_a_change_to_the_last_model_or_the_data_voids_it_all(chat, checkpoints, pairs_file, tmp_path, what):
    last = shutil.copytree(checkpoints[1], tmp_path / "last")
    plan(chat, [checkpoints[0], str(last)], call("prepare_inputs", path=str(pairs_file)), inputs=LAST)
    if what == "weights":
        edit_config(last, layer_norm_eps=0.1)
    else:
        pairs_file.write_text(pairs_file.read_text().replace("doctor", "pilot"))
    chat.say("yes", RUN, CONFIRM, RUN)
    assert "changed" in chat.notices
    assert not chat.of(RunStarted)


def test_a_change_during_the_runs_stops_those_still_waiting(chat, checkpoints, tmp_path):
    middle = shutil.copytree(checkpoints[1], tmp_path / "middle")
    plan(chat, [checkpoints[0], str(middle), checkpoints[2]])
    chat.on_event = lambda event: isinstance(event, RunEnded) and edit_config(middle, layer_norm_eps=0.1)
    chat.say("yes", RUN)
    assert (ran(chat), len(chat.llm.last("failed"))) == (checkpoints[:1], 2)
    assert chat.llm.last("report") == "report_1"


@pytest.mark.parametrize("error", [ModelError, MemoryError])
def test_one_failure_loses_no_other_report(chat, checkpoints, monkeypatch, error):
    run = running.run

    def fail_the_second(plan, **options):
        if plan.model.id == checkpoints[1]:
            raise error("Out of room.")
        return run(plan, **options)

    monkeypatch.setattr(running, "run", fail_the_second)
    plan(chat, checkpoints)
    chat.say("yes", RUN)
    assert [each.label for each in chat.of(Compared)[0].comparison.runs] == ["first", "third"]
    assert [each["model"] for each in chat.llm.last("failed")] == [checkpoints[1]]
    assert "Out of room." in chat.notices


def test_an_interrupt_keeps_what_is_done_and_spends_the_yes(chat, checkpoints):
    def interrupt(event):
        if isinstance(event, RunProgressed) and len(chat.reports) == 2:
            raise KeyboardInterrupt

    plan(chat, checkpoints)
    chat.on_event = interrupt
    chat.say("yes", [RUN, CONFIRM, RUN])
    assert (ran(chat), len(chat.of(RunStarted))) == (checkpoints[:2], 3)
    assert "2 of 3 models finished" in chat.notices
    chat.say("Compare what there is.", call("compare_reports"))
    assert len(chat.of(Compared)[0].comparison.runs) == 2
