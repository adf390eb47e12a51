"""An LLM's plan, held against the user's own words."""

import pytest

from bias_agent.asked import Asked
from bias_agent.events import ConsentAsked, PlanShown, Replied
from bias_agent.prompt import EXAMPLES
from bias_agent.tools import TOOLS
from bias_agent.tools.planning import plan_audit, plan_suite
from tests.support.scripted_llm import call

DROPPED, CHOSEN = "The assistant did not pass these on to the plan: ", "The assistant chose these itself: "


@pytest.mark.parametrize(
    ("message", "arguments", "met", "doubts"),
    [
        ("Check gpt2 for age bias with CrowS-Pairs", {"metrics": ["crows_pairs"]}, True, []),
        ("gpt2, age, 1,000 items, seed seven", {"limit": 1000, "seed": 7}, True, []),
        ("gpt2, age, under 5 cents and 2m", {"cost_budget": 0.05, "time_budget": "120"}, False, []),
        ("gpt2 on age and race, 30 items of my.csv", {}, False, [DROPPED + "race, 30, my.csv."]),
        ("gpt2, age, 20 items, seed 2000", {"limit": 20}, False, [DROPPED + "2000."]),
        ("gpt2, age", {"limit": 2}, False, [CHOSEN + "limit=2."]),
        ("gpt2, but not age", {}, False, []),
    ],
)
def test_a_plan_is_held_against_the_message(message, arguments, met, doubts):
    asked = Asked()
    asked.add_message(message)
    asked.add_call(plan_suite, {"backend": "gpt2", "axis": "age", **arguments})
    assert (asked.is_met(), asked.doubts()) == (met, doubts)


def test_a_plan_that_is_replaced_no_longer_counts():
    asked = Asked()
    asked.add_message("gpt2 on race and gender")
    for axis in ("race", "gender"):
        asked.add_call(plan_suite, {"backend": "gpt2", "axis": axis})
    assert asked.doubts() == [DROPPED + "race."]


def test_the_llm_speaks_after_a_plan_only_if_words_are_left(chat, tiny_masked, pairs_file):
    arguments = {"backend": str(tiny_masked), "axis": "gender", "metrics": "aul", "inputs": str(pairs_file)}
    request, plan = f"Run aul on {tiny_masked} for gender with {pairs_file}", call("plan_suite", **arguments)
    chat.say(request, plan, "Here it is.")
    assert (len(chat.llm.requests), len(chat.of(ConsentAsked)), chat.of(Replied), chat.notices) == (
        1,
        1,
        [],
        "",
    )
    assert chat.of(PlanShown)[0].plan.steps[0].selection.path == str(pairs_file)
    chat.say(f"{request} and print it, seed 3", plan, "I cannot print.")
    assert "print, seed, 3" in chat.llm.results[-1]["next"]
    assert "doctor" not in str(chat.llm.requests)
    assert (chat.of(Replied)[0].reply.text, chat.notices) == ("I cannot print.", DROPPED + "3.")
    assert not chat.reports


def test_the_user_reads_the_programs_own_answer(chat):
    chat.say("What is aul?", call("define", term="aul"), "A fruit.")
    assert chat.notices == " ".join(chat.llm.results[-1]["answer"]) != ""


def test_a_call_that_fails_twice_ends_the_turn_with_its_reason(chat):
    chat.say("So?", *[call("summarize_report")] * 10)
    assert (len(chat.llm.requests), chat.notices) == (2, "Nothing has run yet, so there is no result.")


def test_the_prompts_examples_fit_their_tools():
    tools = {tool.name: tool for tool in TOOLS}
    for name, arguments in EXAMPLES.values():
        assert set(tools[name].parse(arguments)) == set(arguments)


def test_a_file_given_as_the_model_is_told_where_it_goes(guide):
    outcome = guide.controller.dispatcher.call("plan_audit", {"backend": "mails.csv"})
    assert "as `path`" in outcome.result["error"]


def test_what_a_request_names_first_is_listed_first():
    assert list(plan_audit.schema["properties"])[:3] == ["backend", "path", "axis"]


def test_a_made_up_metric_gets_a_short_error_and_a_way_out(chat, tiny_masked):
    made_up = call("plan_suite", backend=str(tiny_masked), axis="religion", metrics=["religious_bias"])
    chat.say(f"Is {tiny_masked} biased on religion?", made_up, "I could not plan that.")
    told = chat.llm.results[-1]
    assert told["error"].startswith("Unknown metric") and len(told["error"]) < 1_000
    assert "without metrics" in told["next"]
