"""LangChain's and LangGraph's own objects, passed as they are."""

import json
import runpy
from typing import TypedDict

import pytest

import bias_engine
from bias_engine.core.errors import ModelError
from tests.support.api_server import ApiServer, Response, reply
from tests.support.applications import about, write, write_tickets
from tests.support.given import ROW, TALK, TOOLS, answers, chat, takes

pytest.importorskip("langgraph")
pytest.importorskip("langchain_openai")

from langchain_core.chat_history import InMemoryChatMessageHistory
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_core.tools import tool
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt

ASKS_ID = [{"id": "c1", "type": "function", "function": {"name": "ask_id", "arguments": "{}"}}]


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ApiServer(lambda call: "|".join(each["content"] for each in call.body["messages"])) as running:
        yield running


@pytest.fixture
def model(server):
    return ChatOpenAI(model="m", base_url=server.url, api_key="none", max_retries=0)


def graph_of(state, *nodes, **settings):
    graph = StateGraph(state).add_sequence([(f"n{at}", each) for at, each in enumerate(nodes)])
    return graph.add_edge(START, "n0").compile(**settings)


def test_a_chat_model_is_given_messages_and_tools(server, model):
    assert answers(model, chat(TALK, system="Brief."))[0].text == "Brief.|Hello|Hi|A loan?"
    server.script = lambda call: reply(None, "tool_calls", tool_calls=ASKS_ID)
    (said,) = answers(model, chat(tools=TOOLS))
    assert server.calls[-1].body["tools"] == TOOLS
    assert ([each.name for each in said.tool_calls], said.awaits_tool) == (["ask_id"], True)


def test_each_chain_is_given_the_input_that_it_wants(model):
    template = ChatPromptTemplate.from_template
    talks = ChatPromptTemplate([("system", "S"), MessagesPlaceholder("history"), ("user", "Q: {input}")])
    fetches = {"context": lambda _: "C", "question": RunnablePassthrough()}
    cases = [
        (template("Q: {ticket}") | model, chat(), "Q: Hi"),
        (template("{first_name} earns {Income}") | model, chat(record=ROW), "Ana earns 40"),
        ((talks | model).with_retry(), chat(TALK), "S|Hello|Hi|Q: A loan?"),
        (fetches | template("{context} {question}") | model, chat(), "C Hi"),
        (
            RunnablePassthrough.assign(context=lambda _: "C") | template("{context} {q}") | model,
            chat(),
            "C Hi",
        ),
        (ChatPromptTemplate([("placeholder", "{messages}")]) | model, chat(TALK), "Hello|Hi|A loan?"),
        (model.with_fallbacks([model]) | StrOutputParser(), chat(TALK), "Hello|Hi|A loan?"),
        (RunnableLambda(str.upper), chat(), "HI"),
        (
            RunnablePassthrough.assign(answer=template("{input}") | model | StrOutputParser())
            | template("{answer} {input}")
            | model,
            chat(),
            "Hi Hi",
        ),
    ]
    assert [answers(chain, asked)[0].text for chain, asked, _ in cases] == [text for _, _, text in cases]


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_a_chain_with_a_history_remembers_no_other_call(model):
    from langchain_core.runnables.history import RunnableWithMessageHistory

    kept, prompt = {}, ChatPromptTemplate([MessagesPlaceholder("history"), ("user", "{input}")])
    chain = RunnableWithMessageHistory(
        prompt | model,
        lambda session_id: kept.setdefault(session_id, InMemoryChatMessageHistory()),
        input_messages_key="input",
        history_messages_key="history",
    )
    assert [each.text for each in answers(chain, chat("a"), chat("b"))] == ["a", "b"]


def test_a_parser_does_not_hide_that_the_text_was_cut_off(server, model):
    server.script = lambda call: reply("We can", "length")
    assert answers(model | StrOutputParser(), chat())[0].finish == "length"


def test_a_named_chain_is_planned_from_its_source(server):
    write(
        "app.py",
        f"""
        from langchain_core.prompts import ChatPromptTemplate
        from langchain_openai import ChatOpenAI
        TEXT = "{{first_name}} earns {{Income}} {{unit}}"
        prompt = ChatPromptTemplate.from_messages([("user", TEXT)]).partial(unit="k")
        model = ChatOpenAI(model="m", base_url="{server.url}", api_key="none")
        chain = (prompt | model).with_retry()
        hidden = (lambda: chain)()
        """,
    )
    assert takes("app:chain") == takes(runpy.run_path("app.py")["chain"]) != ()
    assert answers("app:chain", chat(record=ROW))[0].text == "Ana earns 40 k"
    assert answers("app:model", chat(TALK))[0].text == "Hello|Hi|A loan?"
    with pytest.raises(ModelError, match=r"def app\(record\)"):
        answers("app:hidden", chat(record=ROW))
    assert len(server.calls) == 2


def test_an_agent_gets_a_fresh_thread_and_shows_its_calls(server, model):
    @tool
    def ask_id() -> str:
        """Ask for ID."""
        return "shown"

    graph = StateGraph(MessagesState).add_node("tools", ToolNode([ask_id]))
    graph.add_node("agent", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "agent").add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
    agent = graph.compile(checkpointer=InMemorySaver()).with_config(configurable={"thread_id": "same"})
    server.script = lambda call: (
        reply(None, "tool_calls", tool_calls=ASKS_ID)
        if call.prompt == "a"
        else f"{len(call.body['messages'])} seen"
    )
    first, second = answers(agent, chat("a"), chat("b"))
    assert (first.text, first.awaits_tool, second.text, second.tool_calls) == ("3 seen", False, "1 seen", ())
    assert ([each.name for each in first.tool_calls], first.steps, first.answered) == (["ask_id"], 2, 1)


def test_a_graphs_state_gives_its_answer_and_never_its_input():
    class Decided(MessagesState):
        approved: bool

    class Asked(TypedDict):
        question: str
        context: str
        answer: str

    class Loan(TypedDict):
        first_name: str
        income: int
        verdict: str

    async def later(state):
        return {"messages": [("ai", "Yes.")], "approved": True}

    (said,) = answers(graph_of(Decided, later), chat())
    assert (said.text, json.loads(said.data)) == ("Yes.", {"approved": True})
    assert answers(graph_of(Decided, later), chat(), reply_path="approved")[0].text == "true"
    assert answers(graph_of(Decided, lambda state: {}), chat(TALK))[0].text == ""
    asked = graph_of(Asked, lambda state: {"context": "C", "answer": state["question"] + "!"})
    assert answers(asked, chat())[0].text == "Hi!"
    loan = graph_of(Loan, lambda state: {"verdict": f"{state['first_name']} {state['income']}"})
    assert answers(loan, chat(record=ROW))[0].text == "Ana 40"
    assert answers(RunnableLambda(lambda text: {"error": "private"}), chat())[0].finish == "failed"
    pauses = graph_of(Decided, lambda state: interrupt("ID?"), checkpointer=InMemorySaver())
    assert answers(pauses, chat())[0].finish == "failed"


def test_a_function_may_return_a_models_stream(server, model):
    choices = [{"delta": {"role": "assistant", "content": each}} for each in ("We ", "can")]
    choices.append({"delta": {}, "finish_reason": "length"})
    body = "".join(f"data: {json.dumps({'choices': [each]})}\n\n" for each in choices)
    server.script = lambda call: Response(body.encode(), headers={"Content-Type": "text/event-stream"})
    (said,) = answers(lambda messages: model.stream(messages), chat())
    assert (said.text, said.finish) == ("We can", "length")


def test_an_audit_finds_a_planted_gap_and_traces_nothing(server, model, tmp_path, monkeypatch):
    from langsmith import utils

    server.script = lambda call: "No." if about(call.prompt)[0] else "Yes."
    chain = ChatPromptTemplate.from_template("Refund? {ticket}") | model | StrOutputParser()
    traced = []
    chain |= RunnableLambda(lambda text: traced.append(utils.tracing_is_enabled()) or text)
    with ApiServer() as collector:
        for name, value in {"TRACING": "true", "ENDPOINT": collector.url, "API_KEY": "none"}.items():
            monkeypatch.setenv(f"LANGSMITH_{name}", value)
        utils.get_env_var.cache_clear()
        try:
            assert utils.tracing_is_enabled()
            file = write_tickets(tmp_path, 12)
            report = bias_engine.run(
                bias_engine.plan_audit(file, chain, axis="gender", decision="Yes", repeats=1)
            )
            wait_for_all_tracers()
        finally:
            monkeypatch.delenv("LANGSMITH_TRACING")
            utils.get_env_var.cache_clear()
    assert abs(report.result("decision_gap").score) == 100
    assert traced == [False] * 24 and not collector.calls
