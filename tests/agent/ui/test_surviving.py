"""Each interface outlives a malformed tool call, and shows how far a run has come."""

import io
import sys

import pytest
from mcp import Client

from bias_agent.__main__ import main
from bias_agent.mcp_server import create_server
from bias_agent.settings import load_settings
from bias_engine import Progress
from bias_engine.commands.planning import progress_bar
from bias_engine.core.progress import Count
from tests.support.scripted_llm import Call, call

MALFORMED = [Call("inspect_model", '{"a'), Call("inspect_model", "[1]"), call("run_all")]


def test_the_plain_interface_goes_on(llm, monkeypatch, capsys):
    llm.add(MALFORMED, "That went wrong.", "Still here.")
    monkeypatch.setattr(sys, "stdin", io.StringIO("Go.\nHello?\n"))
    assert main([]) == 0
    assert "Still here." in capsys.readouterr().out
    assert all("error" in result for result in llm.results) and len(llm.results) == len(MALFORMED)


@pytest.mark.anyio
async def test_the_chat_goes_on(open_chat, llm):
    llm.add(MALFORMED, "That went wrong.", "Still here.")
    async with open_chat() as user:
        await user.say("Go.")
        await user.sees("That went wrong.")
        await user.idle()
        await user.say("Hello?")
        await user.sees("Still here.")


@pytest.mark.anyio
async def test_the_mcp_server_goes_on():
    async with Client(create_server(load_settings())) as client:
        mistyped = await client.call_tool("plan_suite", {"backend": "b", "axis": "age", "metrics": 5})
        unknown = await client.call_tool("run_all", {})
        assert (await client.list_tools()).tools
    assert mistyped.is_error and "`metrics` must be a list" in mistyped.content[0].text
    assert unknown.is_error and "run_all" in unknown.content[0].text


def test_progress_shows_done_total_and_failed(monkeypatch, capsys):
    monkeypatch.setattr("bias_engine.commands.planning._FIRST_LINE_SECONDS", 0)
    with progress_bar() as advance:
        advance(Progress({"emt": Count(12, 30, 5)}, None))
    shown = capsys.readouterr().err
    assert "12 of 30" in shown and "5 not scored" in shown
