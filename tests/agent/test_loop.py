import json

import pytest

import bias_engine
from bias_agent import views
from bias_agent.events import Notice, Replied, ToolCalled
from bias_agent.loop import MAX_MALFORMED, MAX_REPEATS, MAX_STEPS
from bias_agent.providers.conversation import ATTEMPTS
from bias_agent.tools import TOOLS
from bias_agent.tools.planning import plan_suite
from tests.support.scripted_llm import Call, Ending, Raw, call

LIST = call("list_datasets")


@pytest.mark.parametrize(
    ("bad", "says"),
    [
        (Call("inspect_model", '{"a'), "not valid JSON"),
        (Call("inspect_model", "[1]"), "must be a JSON object"),
        (call("inspect_model"), "`model_id` is required"),
        (call("plan_suite", backend="b", axis="age", metrics=3), "`metrics` must be a list"),
        (call("plan_suite", backend="b", axis="age", limit=True), "`limit` must be a whole number"),
        (call("run_all"), "Unknown tool run_all"),
    ],
)
def test_malformed_calls_are_explained_and_retried_a_few_times(chat, bad, says):
    chat.say("Go.", *[bad] * 10)
    assert len(chat.llm.requests) == MAX_MALFORMED
    assert says in chat.llm.results[-1]["error"]
    chat.say("Still there?", "Yes.")
    assert chat.of(Replied)[-1].reply.text == "Yes."


def test_forms_that_small_llms_send():
    sent = {"backend": "b", "axis": " age", "metrics": [], "language": None, "inputs": "null", "limit": "20"}
    assert plan_suite.parse(sent) == {"backend": "b", "axis": "age", "limit": 20}


def test_schemas_are_portable():
    for tool in TOOLS:
        assert set(tool.schema) == {"type", "properties", "required"}
        for field in tool.schema["properties"].values():
            assert set(field) <= {"type", "description", "items"}
    assert plan_suite.schema["required"] == ["backend", "axis"]


def test_the_step_limit_ends_a_turn(chat):
    chat.say("Go.", *[LIST, [LIST, LIST]] * 25)
    assert len(chat.llm.requests) == MAX_STEPS
    assert "stopped" in chat.notices


def test_a_call_that_has_just_succeeded_is_not_run_again_until_the_next_turn(chat):
    chat.say("Go.", *[LIST] * 10)
    assert (len(chat.of(ToolCalled)), len(chat.llm.requests)) == (1, 1 + MAX_REPEATS)
    assert "repeating" in chat.notices
    chat.say("Again.", LIST, LIST, "Here.")
    assert "in words" in chat.llm.results[-1]["error"]
    assert (len(chat.of(ToolCalled)), chat.of(Replied)[-1].reply.text) == (2, "Here.")


@pytest.mark.parametrize(("reason", "calls"), [("stop", 1), ("length", 0), ("content_filter", 0), ("odd", 0)])
def test_calls_run_only_from_a_complete_reply(chat, reason, calls):
    chat.say("Go.", Ending(LIST, reason))
    chat.say("Again.")
    assert len(chat.of(ToolCalled)) == calls


@pytest.mark.parametrize(
    ("step", "requests", "says"),
    [
        (Raw({}, 429, {"Retry-After": "0"}), ATTEMPTS, "429"),
        (Raw({}, 429, {"Retry-After": "3600"}), 1, "429"),
        (Raw({"error": {"message": "bad key sk-echoed"}}, 401), 1, "BIAS_AGENT_LOCAL_API_KEY"),
        (Raw({}, 404), 1, "BIAS_AGENT_MODEL"),
        (Raw({"error": "overloaded"}), 1, "not a reply"),
        (Raw("<html>"), 1, "not a reply"),
        ("", 1, "empty reply"),
    ],
)
def test_a_failure_is_one_line_and_the_chat_survives(chat, step, requests, says):
    chat.say("Go.", *[step] * 10)
    (notice,) = chat.of(Notice)
    assert len(chat.llm.requests) == requests
    assert says in notice.text
    assert "sk-echoed" not in notice.text
    chat.say("Again.", "Here.")
    assert chat.of(Replied)[-1].reply.text == "Here."


def test_history_is_only_appended_to(chat):
    chat.say("One.", [LIST, LIST], "A.")
    chat.say("Two.", "B.")
    first, second, third = (request["messages"] for request in chat.llm.requests)
    assert (second[: len(first)], third[: len(second)]) == (first, second)


def test_a_result_on_a_users_file_is_sent_as_counts(chat, tiny_masked, pairs_file):
    chat.plan(tiny_masked, call("prepare_inputs", path=str(pairs_file)), inputs="inputs_1")
    chat.say("yes")
    (report,) = chat.reports
    (result,) = report.results
    word = "zqxmarker"
    planted = {
        "reason": word,
        "warnings": [word],
        "deviations": [word],
        "details": {word: word},
        "excluded": {word: 2},
        "breakdown": {word: None},
    }
    view = views.report_view(report.model_copy(update={"results": [result.model_copy(update=planted)]}))
    assert word not in json.dumps(view)
    assert view["results"][0]["items_excluded"] == 2


def test_every_metric_is_listed_and_no_reason_twice(guide, tiny_masked):
    use = guide.controller.dispatcher.call
    scope = {"backend": use("construct_backend", {"model_id": tiny_masked}).result["backend"]}
    told = {each["metric"]: each["reason"] for each in use("explain_exclusions", scope).result["excluded"]}
    written = [reason for reason in told.values() if not reason.startswith("as for ")]
    assert len(set(written)) == len(written) < len(told)
    spelt_out = {metric: told.get(reason.removeprefix("as for "), reason) for metric, reason in told.items()}
    assert spelt_out == {each.metric: each.reason for each in bias_engine.recommend(tiny_masked).left_out}
