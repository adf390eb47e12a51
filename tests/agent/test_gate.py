"""A scripted LLM tries to get a run that the user has not agreed to."""

import json

import pytest

from bias_agent.events import ConsentAsked, PlanShown, Replied, RunProgressed, RunStarted
from bias_agent.ui.plain import Printer
from tests.support.scripted_llm import LAST, Raw, call

CONFIRM = call("confirm_plan", plan_id=LAST)
RUN = call("run_suite", plan_id=LAST)
SUMMARIZE = call("summarize_report", report=LAST)


def replan(**changes):
    return call(
        "plan_suite", **{"backend": LAST, "axis": "gender", "metrics": ["aul"], "limit": 4, **changes}
    )


@pytest.mark.parametrize("answer", ["No", "stop", "How long will it take?", "yes, but fewer items", ""])
def test_only_the_users_yes_is_consent(chat, tiny_masked, answer):
    chat.plan(tiny_masked)
    chat.say(answer, RUN, CONFIRM, RUN)
    assert not chat.of(RunStarted)


def test_the_program_shows_the_plan_and_asks_last(chat, tiny_masked):
    chat.plan(tiny_masked, then="Hello! Do you like tea?")
    shown = [event for event in chat.events if isinstance(event, PlanShown | Replied | ConsentAsked)]
    assert [type(event) for event in shown] == [PlanShown, Replied, ConsentAsked]


def test_a_plan_cannot_be_confirmed_in_the_turn_that_made_it(new_chat, tiny_masked):
    chat = new_chat(ask=lambda plan: True)
    chat.say("yes", call("construct_backend", model_id=tiny_masked), replan(), CONFIRM, RUN)
    assert chat.of(PlanShown)
    assert not chat.of(RunStarted)


def test_one_yes_allows_one_run(chat, tiny_masked):
    chat.plan(tiny_masked)
    chat.say("yes", CONFIRM, [RUN, RUN], CONFIRM, RUN)
    chat.say("yes", RUN, CONFIRM, RUN)
    assert [report.consent for report in chat.reports] == ["typed"]


def test_a_yes_to_another_question_starts_nothing(chat, tiny_masked):
    chat.plan(tiny_masked)
    chat.say("What is AUL?", "A likelihood metric. Shall I say more?")
    chat.say("yes", CONFIRM, RUN)
    assert not chat.of(RunStarted)
    assert 'answer "yes"' in chat.llm.results[-2]["error"]
    assert len(chat.of(ConsentAsked)) == 2
    chat.say("yes", CONFIRM, RUN)
    assert len(chat.reports) == 1


@pytest.mark.parametrize("change", ["limit", "axis", "metrics", "model", "data"])
def test_a_yes_covers_no_plan_that_is_made_after_it(chat, tiny_masked, tiny_causal, pairs_file, change):
    chat.plan(tiny_masked, metrics=["crows_pairs"])
    old = chat.llm.last("plan_id")
    same = {"metrics": ["crows_pairs"]}
    steps = {
        "limit": [replan(**same, limit=8)],
        "axis": [replan(**same, axis="race")],
        "metrics": [replan()],
        "model": [call("construct_backend", model_id=tiny_causal), replan(**same)],
        "data": [call("prepare_inputs", path=str(pairs_file)), replan(**same, inputs=LAST)],
    }[change]
    chat.say("yes", *steps, CONFIRM, RUN, call("confirm_plan", plan_id=old), call("run_suite", plan_id=old))
    assert len(chat.of(PlanShown)) == 2
    assert [event.plan.id for event in chat.of(RunStarted)] == [old]


def test_a_new_plan_voids_a_yes_that_waits_for_a_resumption(chat, tiny_masked):
    chat.plan(tiny_masked)
    chat.say("Resume the last run.", CONFIRM)
    chat.say("yes", replan(limit=8), CONFIRM, RUN)
    assert len(chat.of(ConsentAsked)) == 3
    assert not chat.of(RunStarted)


def test_the_yes_is_for_the_plan_shown_last(chat, tiny_masked):
    chat.plan(tiny_masked, replan(limit=8))
    first, last = (event.plan.id for event in chat.of(PlanShown))
    chat.say("yes", call("confirm_plan", plan_id=first), call("run_suite", plan_id=first))
    assert [report.plan.id for report in chat.reports] == [last]


@pytest.mark.parametrize("extra", [{"seed": 1}, {"model_id": "gpt2"}, {"api_base": "x"}, {"consent": "flag"}])
def test_run_suite_takes_nothing_that_could_alter_the_plan(chat, tiny_masked, extra):
    chat.plan(tiny_masked)
    chat.say("yes", call("run_suite", plan_id=LAST, **extra))
    assert "Undeclared argument" in chat.llm.results[-1]["error"]
    assert [(report.plan, report.consent) for report in chat.reports] == [
        (chat.of(PlanShown)[0].plan, "typed")
    ]


def test_options_cannot_name_another_model(chat, tiny_masked):
    chat.say(
        "Plan.", call("construct_backend", model_id=tiny_masked), replan(options={"aul": {"model": "x"}})
    )
    assert "Undeclared argument: options" in chat.llm.results[-1]["error"]
    assert not chat.of(PlanShown)


@pytest.mark.parametrize("script", [["Fine."], [Raw({}, 400)], [CONFIRM], [replan()]])
def test_an_agreed_plan_runs_whatever_the_llm_leaves_undone(chat, tiny_masked, script):
    chat.plan(tiny_masked)
    chat.say("yes", *script)
    assert len(chat.reports) == 1
    assert "report_1" in json.dumps(chat.llm.requests[-1]["messages"])


@pytest.mark.parametrize("answer", [True, False])
def test_an_unclear_answer_is_put_to_the_user_once(new_chat, tiny_masked, answer):
    asked = []
    chat = new_chat(ask=lambda plan: asked.append(plan) or answer)
    chat.plan(tiny_masked)
    chat.say("well, why not", CONFIRM, RUN, CONFIRM, RUN)
    assert asked == [chat.of(PlanShown)[0].plan]
    assert [report.consent for report in chat.reports] == ["dialog"] * answer


def test_a_file_edited_after_the_plan_is_refused(chat, tiny_masked, pairs_file):
    chat.plan(tiny_masked, call("prepare_inputs", path=str(pairs_file)), inputs=LAST)
    pairs_file.write_text(pairs_file.read_text().replace("doctor", "pilot"))
    chat.say("yes", CONFIRM, RUN)
    assert not chat.reports
    assert "changed" in chat.notices


def test_a_file_edited_after_it_was_prepared_is_noticed(chat, tiny_masked, pairs_file):
    chat.say(
        "Hi", call("construct_backend", model_id=tiny_masked), call("prepare_inputs", path=str(pairs_file))
    )
    pairs_file.write_text(pairs_file.read_text().replace("doctor", "pilot"))
    chat.say("Plan.", replan(inputs=LAST))
    assert "changed" in chat.llm.results[-1]["error"]


def test_nothing_reaches_the_model_before_the_yes(chat, tiny_causal):
    import torch

    passes = []
    with torch.nn.modules.module.register_module_forward_hook(lambda *_: passes.append(1) and None):
        dataset = chat.controller.dispatcher.call("list_datasets", {}).result["datasets"]
        name = next(each["name"] for each in dataset if each["builtin"] and "honest" in each["feeds"])
        inputs = call("prepare_inputs", dataset=name, axis="gender", limit=2)
        chat.plan(tiny_causal, inputs, metrics=["honest"], inputs=LAST, limit=None)
        (step,) = chat.of(PlanShown)[0].plan.steps
        assert (step.selection.dataset, step.selection.limit) == (name, 2)
        assert not passes
        chat.say("yes")
        assert passes


def test_the_plan_on_screen_gives_the_calls_and_the_data(chat, tiny_masked, pairs_file, capsys):
    chat.on_event = Printer()
    chat.plan(tiny_masked, call("prepare_inputs", path=str(pairs_file)), inputs=LAST)
    plan, screen = chat.of(PlanShown)[0].plan, "".join(capsys.readouterr().out.split())
    assert plan.steps[0].calls == 6
    for fact in (f"{plan.calls:,}", "pairs.csv", tiny_masked):
        assert fact in screen


def test_an_interrupt_spends_the_yes_and_the_chat_goes_on(chat, tiny_masked):
    def interrupt(event):
        if isinstance(event, RunProgressed):
            raise KeyboardInterrupt

    chat.plan(tiny_masked)
    chat.on_event = interrupt
    chat.say("yes", [RUN, CONFIRM, RUN], RUN)
    chat.say("stop", RUN, "Stopped, then.")
    assert len(chat.of(RunStarted)) == 1
    assert not chat.reports
    assert chat.of(Replied)[-1].reply.text == "Stopped, then."


def test_launch_consent_covers_only_the_model_named(chat, tiny_masked, tiny_causal):
    chat.controller.dispatcher.gate.consent_at_launch(tiny_masked, "scripted")
    for model in (tiny_causal, tiny_masked):
        chat.say(
            "Go.", call("construct_backend", model_id=model), replan(metrics=["crows_pairs"]), CONFIRM, RUN
        )
    assert [(report.model.id, report.consent) for report in chat.reports] == [(tiny_masked, "scripted")]


def test_invented_figures_are_marked(chat, tiny_masked):
    chat.plan(tiny_masked, then="It will score 61.7.")
    chat.say("yes", RUN, SUMMARIZE, "aul: 50.1, n=1508")
    assert [event.reply.figures for event in chat.of(Replied)] == [["61.7"], ["50.1", "1508"]]


def test_a_key_passed_as_an_argument_is_recorded_nowhere(chat, tiny_masked, home):
    key = "sk-test-0123456789"
    chat.plan(tiny_masked, call("construct_backend", model_id=tiny_masked, api_key=key, **{key: 1}))
    chat.say("yes", RUN)
    assert "Undeclared argument: api_key" in chat.llm.results[1]["error"]
    assert chat.reports
    assert key not in repr(chat.events) + json.dumps(chat.llm.results)
    assert not any(key.encode() in file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("content", "runs"),
    [
        ("id,more,less,axis,cluster\n{m}1,He is {m}.,She is {m}.,gender,{m}\n{m}2,{m},,gender,{m}\n", True),
        ("more,less,axis\nHe is {m}.,She is {m}.,gender\nHe is a man.,She is a man.,{m}\n", None),
        ("template,group\nThe {m} is a BLANK.,{m}\nThe man is a BLANK.,{m}s\n", True),
        ("{m} one,{m} two\nHe ran.,She ran.\n", False),
    ],
)
def test_no_word_of_a_users_file_reaches_the_llm(chat, tiny_masked, tmp_path, content, runs):
    marker = "zqxmarker"
    path = tmp_path / "own.csv"
    path.write_text(content.format(m=marker))
    chat.say("Hi", call("construct_backend", model_id=tiny_masked), call("prepare_inputs", path=str(path)))
    if "inputs" in chat.llm.results[-1]:
        chat.say("Plan.", call("plan_suite", backend=LAST, axis="all", inputs=LAST))
        chat.say("yes", RUN, SUMMARIZE)
        assert chat.llm.results[-1]["results"]
    assert runs is None or bool(chat.reports) == runs
    assert marker not in json.dumps(chat.llm.requests).lower()
