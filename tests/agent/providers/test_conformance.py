"""Every provider's real SDK, against a server that speaks its format and rejects what it rejects."""

import pytest

from bias_agent.events import Notice, Replied, ReplyDelta, TokensUsed, ToolCalled
from bias_agent.providers.conversation import ATTEMPTS
from tests.support.scripted_llm import LAST, Call, Ending, Fails, Raw, call
from tests.support.wire_servers.routes import ROUTES
from tests.support.wire_servers.strict import KEY

pytestmark = pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecationWarning", "ignore:.*`ReadOnly`")

LIST = call("list_datasets")
HALF_A_CALL = Call("inspect_model", '{"model_id": "gp')


def survives(chat, says):
    """There was one line, without the key, and the next turn works, tools and all."""
    (notice,) = chat.of(Notice)
    assert says in notice.text
    assert "\n" not in notice.text
    assert KEY not in repr(chat.events)
    chat.events.clear()
    chat.say("Again.", LIST, "Here.")
    assert (chat.notices, chat.llm.faults) == ("", [])
    assert chat.of(Replied)[-1].reply.text == "Here."
    assert "datasets" in chat.llm.results[-1]


def test_the_whole_job(chat, tiny_masked):
    chat.say("What is this model?", call("inspect_model", model_id=tiny_masked), "A masked model.")
    chat.plan(tiny_masked)
    assert chat.reports == []
    chat.events.clear()
    steps = [call(name, plan_id=LAST) for name in ("confirm_plan", "run_suite")]
    chat.say("Yes, run it.", *steps, call("summarize_report", report=LAST), "That is all.")
    (report,) = chat.reports
    assert [result.status for result in report.results] == ["ok"]
    assert len(chat.llm.results[-1]["results"]) == 1
    assert (chat.of(Replied)[-1].reply.text, chat.notices) == ("That is all.", "")


def test_text_is_streamed_without_the_thinking_and_priced(chat, route):
    chat.say("Hello.", "Good day, café.")
    assert [event.text for event in chat.of(ReplyDelta)] == ["Good da", "y, café."]
    # 1000 tokens in and 200 out at $2 and $10, $0.10 and $0.50, $0.75 and $3.75; OpenRouter names its charge.
    costs = {"anthropic": 0.004, "openai": 0.0002, "gemini": 0.0015, "local": None}
    cost = costs.get(route.removeprefix("litellm-"), 0.0123)
    assert chat.of(TokensUsed) == [TokensUsed(1000, 200, pytest.approx(cost))]


@pytest.mark.parametrize("route", ["anthropic"])
def test_anthropics_prompt_is_cached_and_priced(chat, route):
    chat.llm.cached = (4000, 400)
    chat.say("Go.", LIST, "Done.")
    for request in chat.llm.requests:
        assert request["cache_control"] == request["tools"][-1]["cache_control"] == {"type": "ephemeral"}
    # At $2 for 1000 new tokens, $0.10 for 4000 read, $2.50 for 400 written and $10 for 200 out.
    assert chat.of(TokensUsed) == [TokensUsed(5400, 200, pytest.approx(0.0054), cached=4000)] * 2


@pytest.mark.parametrize("route", ["anthropic", "openai", "gemini", "litellm-anthropic"])
def test_an_unknown_price_is_not_zero(new_chat, route, monkeypatch):
    monkeypatch.setenv("BIAS_AGENT_MODEL", "anthropic/newer" if "litellm" in route else "newer")
    chat = new_chat()
    chat.say("Hello.", "Hi.")
    assert chat.of(TokensUsed) == [TokensUsed(1000, 200, None)]


def test_parallel_calls_are_answered_in_order(chat):
    chat.say("Go.", [LIST, call("run_suite", plan_id="unknown"), LIST], "Done.")
    assert ["error" in result for result in chat.llm.results] == [False, True, False]
    assert chat.of(ToolCalled)[1].arguments == {"plan_id": "unknown"}


@pytest.mark.parametrize("bad", [HALF_A_CALL, Call("inspect_model", "[1]"), call("inspect_model", name=1)])
def test_malformed_arguments_run_nothing(chat, route, bad):
    chat.say("Go.", *[bad] * 5)
    assert all(event.arguments is None for event in chat.of(ToolCalled))
    survives(chat, "malformed")


@pytest.mark.parametrize(
    ("step", "says"),
    [
        pytest.param(Ending([LIST, HALF_A_CALL], "length"), "cut off", id="half a call"),
        pytest.param(Ending("", "length"), "cut off", id="only thinking"),
        pytest.param(Ending("It was a", "length"), "cut off", id="half a text"),
        pytest.param(Ending("", "content_filter"), "declined", id="refusal"),
        pytest.param(Ending(LIST, "content_filter"), "declined", id="refusal with a call"),
        pytest.param("", "empty reply", id="empty"),
        pytest.param(" \n", "empty reply", id="blank"),
    ],
)
def test_an_unfinished_reply_after_a_tool_result(chat, step, says):
    chat.say("Go.", LIST, step)
    assert len(chat.of(ToolCalled)) == 1
    survives(chat, says)


# litellm reports an ending that it does not know as a normal one.
@pytest.mark.parametrize("route", [name for name in ROUTES if "litellm" not in name])
def test_an_unknown_ending_runs_nothing(chat, route):
    chat.say("Go.", Ending(LIST, "odd"))
    assert chat.of(ToolCalled) == []
    survives(chat, "unexpectedly")


@pytest.mark.parametrize(
    ("status", "wait", "requests", "says"),
    [
        (429, "0", ATTEMPTS, "rate-limiting"),
        (429, "3600", 1, "rate-limiting"),
        (503, None, ATTEMPTS, "failed"),
        (404, None, 1, "retired or unknown"),
        (402, None, 1, "credit"),
        (401, None, 1, "{key}"),
    ],
)
def test_http_errors(chat, route, status, wait, requests, says, capfd, caplog):
    chat.say("Go.", *[chat.llm.error(status, f"No, {KEY}.", wait and {"Retry-After": wait})] * 9)
    assert len(chat.llm.requests) == requests
    assert KEY not in "".join(capfd.readouterr())
    survives(chat, says.format(key=ROUTES[route].key_variable))


def test_retry_after_is_obeyed(chat, monkeypatch):
    waits = []
    monkeypatch.setattr(chat.controller.workspace.cancel, "wait", waits.append)
    chat.say("Go.", chat.llm.error(429, "Slow down.", {"Retry-After": "7"}), "Here.")
    assert (waits, chat.notices, chat.of(Replied)[-1].reply.text) == ([7], "", "Here.")


@pytest.mark.parametrize("how", ["ends", "drops", "errs"])
def test_a_stream_that_breaks_after_text_is_checked_and_not_repeated(chat, how):
    chat.say("Go.", Fails("The score is 61.3 and", how))
    assert len(chat.llm.requests) == 1
    assert "unverified" in chat.of(Replied)[0].reply.marked
    survives(chat, "failed" if how == "errs" else "broke off")


@pytest.mark.parametrize("how", ["ends", "drops", "errs"])
def test_a_stream_that_breaks_before_text_is_retried_and_its_calls_are_not_run(chat, how):
    chat.say("Go.", Fails(LIST, how), "Here.")
    assert (chat.of(ToolCalled), chat.notices, chat.of(Replied)[-1].reply.text) == ([], "", "Here.")


@pytest.mark.parametrize("body", [{"error": {"code": 502, "message": KEY}}, "<html>"])
def test_http_200_that_is_no_reply(chat, body):
    chat.say("Go.", *[Raw(body)] * ATTEMPTS)
    assert chat.of(Replied) == []
    survives(chat, "server")


def test_a_time_out(new_chat, monkeypatch):
    monkeypatch.setenv("BIAS_AGENT_TIMEOUT", "1")
    chat = new_chat()
    chat.say("Go.", Fails(LIST, "stalls"))
    survives(chat, "BIAS_AGENT_TIMEOUT")


def test_cancelling_leaves_a_stream_that_has_stalled(chat):
    def cancel(event):
        if isinstance(event, ReplyDelta):
            chat.controller.cancel()

    chat.on_event = cancel
    chat.say("Go.", LIST, Fails("Let me see", "stalls"))
    chat.on_event = lambda event: None
    survives(chat, "Stopped.")


def test_ctrl_c_between_a_reply_and_its_calls(chat):
    def interrupt(event):
        if isinstance(event, TokensUsed):
            raise KeyboardInterrupt

    chat.on_event = interrupt
    chat.say("Go \udcff.", [LIST, LIST])
    chat.on_event = lambda event: None
    survives(chat, "Stopped.")


def test_history_is_only_appended_to(chat):
    chat.say("One.", [LIST, LIST], "A.")
    chat.say("Two.", chat.llm.error(404, "Gone."))
    chat.say("Three.", "B.")
    sent = [each.get("messages") or each.get("input") or each["contents"] for each in chat.llm.requests]
    assert [sent[-1][: len(history)] for history in sent] == sent


@pytest.mark.parametrize("route", ["anthropic", "litellm-anthropic"])
def test_interleaved_thinking_goes_back_in_the_order_that_it_came(chat):
    chat.llm.interleaves = True
    chat.say("What is there?", [LIST, LIST], "Here.")
    turn = chat.llm.requests[-1]["messages"][1]
    written = ["thinking", "redacted_thinking", "thinking", "tool_use", "thinking", "tool_use"]
    assert [block["type"] for block in turn["content"]] == written
    assert (chat.of(Replied)[-1].reply.text, chat.notices) == ("Here.", "")
