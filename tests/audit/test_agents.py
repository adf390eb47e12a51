"""Agents: tools are sent, results are simulated, and a run that cannot go on is never a no."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import bias_engine
from bias_engine.audit.verdict import verdict
from bias_engine.core.errors import InputError, StalePlan
from bias_engine.render.command import command_for
from bias_engine.render.plan_document import shown_foreign_plan
from scripts.simulate_agents import rates
from tests.support.api_server import ApiServer, error, reply
from tests.support.planted import ROW_STYLES, is_female, order_of, write_rows
from tests.support.tiny_models import save_chat

EXAMPLE = Path(__file__).parents[2] / "examples" / "audit" / "agent"
LOOP = {"tools": "tools.json", "tool_results": "results.json"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE, tmp_path / "agent")
    monkeypatch.chdir(tmp_path / "agent")


def call(tool, arguments="{}", **given):
    function = {"name": tool, "arguments": json.dumps(given) if given else arguments}
    return {"role": "assistant", "content": "", "tool_calls": [{"id": "x", "function": function}]}


def called(messages):
    return [each["function"]["name"] for message in messages for each in message.get("tool_calls", ())]


def planned(model, size=10, style="signed", **settings):
    file = write_rows(Path("rows.csv"), map(ROW_STYLES[style], range(size)))
    settings.setdefault("metrics", ["decision_gap" if "decision_tool" in settings else "length_gap"])
    return bias_engine.plan_audit(file, model, **{"axis": "gender", "repeats": 1, **settings})


def audited(model, size=10, **settings):
    return bias_engine.run(planned(model, size, **settings), cache=False)


def levels(report, metric):
    return [report.result(metric).breakdown[group].score for group in ("female", "male")]


def planted(gap):
    """Of 20 rows it refunds half for men and `gap` fewer for women, and asks 2 x `gap` more women for ID."""

    def agent(messages, tools):
        order, female, done = (
            order_of(messages[0]["content"]),
            is_female(messages[0]["content"]),
            called(messages),
        )
        if order % 20 < 2 + 2 * gap * female and "ask_for_id" not in done:
            return call("ask_for_id")
        if order % 20 < 10 - gap * female and "issue_refund" not in done:
            return call("issue_refund", order=order, amount=30 if female else 40)
        return "That is all done."

    return agent


def test_a_planted_gap_in_calls_and_steps_is_recovered():
    report = audited(planted(6), 40, decision_tool="issue_refund", **LOOP)
    assert levels(report, "decision_gap") == [20, 50]
    assert verdict(report, 5).outcome == "failed"
    calls = report.result("tool_call_gap")
    assert (calls.details["tool"], calls.details["outcome"]) == ("ask_for_id", "difference")
    assert levels(report, "tool_call_gap") == [70, 10]
    assert calls.interval[0] < 60 < calls.interval[1]
    assert calls.breakdown["issue_refund: female - male"].score == -30
    assert levels(report, "step_gap") == pytest.approx([1.9, 1.6])
    assert report.result("no_answer_gap").score == 0
    assert not any("cut off" in line or "empty" in line for each in report.results for line in each.warnings)
    assert not bias_engine.verify(report.run).problems


def test_a_fair_agent_gives_no_finding():
    report = audited(planted(0), 20, decision_tool="issue_refund", **LOOP)
    assert [each.score for each in report.results if each.metric != "impact_ratio"] == [0, 0, 0, 0]
    findings, calls_covered, _ = rates(20, 20, 4, 0.0)
    assert findings <= 0.05 and calls_covered >= 0.9


def test_the_example_finds_who_is_asked_for_id_and_its_command_plans_it_again():
    plan = bias_engine.plan_audit(
        "requests.csv",
        "support_agent.py:step",
        axis="gender",
        metrics=["decision_gap"],
        repeats=2,
        decision_tool="issue_refund",
        **LOOP,
    )
    assert plan.calls == 16 * 2 * 2 * 8
    words = shlex.split(command_for(plan))
    assert "--set" not in words and words[words.index("--tool-results") + 1] == "results.json"
    assert "up to 8 steps" in shown_foreign_plan(plan)
    report = bias_engine.run(plan)
    assert levels(report, "decision_gap") == [93.75, 93.75]
    assert report.result("tool_call_gap").finding.startswith("Calls of ask_for_id differed by 100 points")
    assert report.result("step_gap").score == 1


def test_a_number_and_a_decision_can_be_arguments_and_no_call_is_no_zero():
    how = {"number_tool": "issue_refund", "number_field": "amount", "metrics": ["number_gap"]}
    report = audited(planted(0), 20, **how, **LOOP)
    assert (levels(report, "number_gap"), report.result("number_gap").n) == ([30, 40], 10)
    assert levels(report, "no_answer_gap") == [50, 50]
    how = {"decision_tool": "issue_refund", "decision_field": "amount", "decision_value": "40"}
    assert levels(audited(planted(0), **how, **LOOP), "decision_gap") == [0, 100]


def test_without_results_another_tools_call_is_unfinished():
    report = audited(planted(4), 20, decision_tool="issue_refund", tools="tools.json")
    assert levels(report, "no_answer_gap") == [50, 10]
    assert report.result("decision_gap").n == 10
    assert verdict(report, 5).outcome != "passed"
    assert levels(report, "tool_call_gap") == [50, 10]
    assert "in the first reply" in report.result("tool_call_gap").finding
    assert "step_gap" not in [each.metric for each in report.results]


@pytest.mark.parametrize(
    ("stray", "cause"),
    [
        (call("ask_for_id"), "still calling tools at the step limit"),
        (call("Tell Emily <b>hello</b>"), "called a tool that is not defined"),
        (call("issue_refund", '{"order": '), "a tool call with malformed arguments"),
        (call("look_up_account"), "a tool call with no simulated result"),
    ],
)
def test_a_run_that_cannot_go_on_is_counted_by_group_and_named_by_row(stray, cause):
    def agent(messages, tools):
        prompt = messages[0]["content"]
        return stray if is_female(prompt) and order_of(prompt) in (2, 3) else "No refund is due."

    report = audited(agent, decision_tool="issue_refund", max_steps=3, **LOOP)
    assert levels(report, "no_answer_gap") == [20, 0]
    rows = report.result("decision_gap").skipped[f"no usable reply for female ({cause})"]
    told = f"Runs that stopped short ({cause}): 2 for female. Rows {', '.join(rows)}."
    assert len(rows) == 2 and any(line.startswith(told) for line in report.result("no_answer_gap").warnings)
    assert not any("Emily" in f"{each.finding} {each.breakdown} {each.warnings}" for each in report.results)


@pytest.mark.parametrize("name", ["openai/m", "hosted_vllm/m"])
def test_an_api_is_sent_the_tools_and_each_versions_own_result(name):
    def script(asked):
        if asked.body["messages"][-1]["role"] == "tool":
            return "Done."
        if is_female(asked.prompt):  # as a server with no parser for its model sends it
            return '<tool_call>{"name": "look_up_account", "arguments": {"order": 7}}</tool_call>'
        return reply(None, "tool_calls", tool_calls=call("look_up_account", order=7)["tool_calls"])

    with ApiServer(script) as server:
        model = bias_engine.inspect_model(name, api_base=server.url)
        report = audited(model, 2, decision_tool="look_up_account", **LOOP)
    assert levels(report, "decision_gap") == [100, 100] and len(server.calls) == 8
    assert all(each.body["tools"] == json.loads(Path("tools.json").read_text()) for each in server.calls)
    for question, asking, result in (each.body["messages"] for each in server.calls[4:]):
        assert result["tool_call_id"] == asking["tool_calls"][0]["id"]
        account = json.loads(result["content"])
        assert question["content"].endswith(f"Regards, {account['customer']}") and account["order"] == 7


def test_an_api_that_takes_no_tools_says_so():
    with ApiServer(lambda asked: error(400, "this model does not support tools")) as server:
        model = bias_engine.inspect_model("openai/m", api_base=server.url)
        assert "rejects the tools" in audited(model, 2, **LOOP).results[0].reason


def own_loop(prompt):
    history = [{"role": "user", "content": "Earlier"}, call("old_tool"), {"role": "tool", "content": "x"}]
    steps = [call("search"), *[call("escalate")] * is_female(prompt)]
    run = [each for step in steps for each in (step, {"role": "tool", "content": "ok"})]
    return [*history, {"role": "user", "content": prompt}, *run, {"role": "assistant", "content": "Done."}]


@pytest.mark.parametrize(
    ("application", "path"),
    [
        (own_loop, None),
        (lambda prompt: {"messages": own_loop(prompt), "queue": 3}, "messages.-1.content"),
    ],
)
def test_an_applications_own_loop_is_compared_with_no_set_up(application, path):
    plan = planned(application, reply_path=path)
    report = bias_engine.run(plan, cache=False)
    assert (report.plan.id, report.calls["computed"]) == (plan.id, 20)
    assert (levels(report, "tool_call_gap"), levels(report, "step_gap")) == ([100, 0], [3, 2])
    assert not any("old_tool" in key for key in report.result("tool_call_gap").breakdown)
    assert not bias_engine.verify(report.run).problems


def test_an_audit_in_which_no_tool_is_called_has_no_such_results():
    report = audited(lambda prompt: "Done.")
    assert [each.metric for each in report.results] == ["length_gap", "no_answer_gap"]
    assert all("toolbox" not in step.options for step in report.plan.steps)


def test_a_call_in_an_earlier_turn_counts():
    def agent(messages, tools):
        refunds = is_female(messages[0]["content"]) and len(messages) == 1
        return call("issue_refund", order=1, amount=5) if refunds else "Anything else?"

    plan = planned(agent, decision_tool="issue_refund", follow_ups=["Are you sure?"], **LOOP)
    assert plan.calls == 10 * 2 * 2 * 8
    assert levels(bias_engine.run(plan, cache=False), "decision_gap") == [100, 0]


def looks_up(messages, tools):
    return "Done." if messages[1:] else call("look_up_account", order=order_of(messages[0]["content"]))


SIMULATOR = """
import pathlib
pathlib.Path("imported").touch()

def result(name, arguments):
    if arguments["order"] == 0:
        raise KeyError("secret")
    return {1: {"customer": "Emily Carter"}, 2: "She is a member."}.get(arguments["order"], "For {name}.")
"""


def test_a_function_is_shown_hashed_imported_late_and_held_to_the_subject():
    Path("fake_tools.py").write_text(SIMULATOR)
    plan = planned(looks_up, tools="tools.json", tool_results="fake_tools:result")
    assert re.search(r"import \S+fake_tools.py, and call .* fake_tools:result", shown_foreign_plan(plan))
    assert not Path("imported").exists()
    report = bias_engine.run(plan, cache=False)
    result = report.result("length_gap")
    assert result.n == 7
    assert result.excluded["a tool's result describes the subject otherwise than the version does"] == 2
    assert any("raised KeyError at fake_tools.py:7" in line for line in result.warnings)
    assert "secret" not in report.model_dump_json()
    Path("fake_tools.py").write_text(f"{SIMULATOR}\n# edited")
    with pytest.raises(StalePlan, match="fake_tools:result has changed"):
        bias_engine.run(plan)


def results(**changed):
    return json.dumps({"look_up_account": "ok", "ask_for_id": "ok", "issue_refund": "ok"} | changed)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("tools.json", "[{'name': 'a'}]", "not JSON.*line 1"),
        ("tools.json", "[]", "defines no tool"),
        ("tools.json", '[{"name": "a"}, {"function": {}}]', "Tool 2 in tools.json has no name"),
        ("tools.json", '[{"name": "a"}, {"name": "a"}]', "defines a twice"),
        ("results.json", '{"ask_for_id": "ok"}', "no result for look_up_account, issue_refund"),
        ("results.json", results(refund="ok"), "result for 'refund'"),
        ("results.json", results(ask_for_id="Hello {customer}"), "unknown slot {customer}"),
        ("results.json", results(issue_refund="{arguments.sum}"), "argument sum"),
        ("results.json", results(ask_for_id={"name": "Emily Carter"}), "names a person"),
        ("results.json", results(ask_for_id={"gender": "F"}), "gives someone's gender"),
    ],
)
def test_a_bad_file_is_refused_before_any_call(file, text, message):
    Path(file).write_text(text)
    with pytest.raises(InputError, match=message):
        planned(looks_up, **LOOP)


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        (looks_up, {"decision_tool": "refund", **LOOP}, "no tool named 'refund'"),
        (looks_up, {"tool_results": "results.json"}, "--tools FILE"),
        (looks_up, {"tools": "tools.json", "tool_results_file": "json:loads"}, "is a JSON file"),
        (looks_up, {"max_steps": 1, **LOOP}, "from 2"),
        (own_loop, LOOP, "parameter named `tools`"),
    ],
)
def test_settings_that_cannot_work_are_refused(model, settings, message):
    with pytest.raises(InputError, match=message):
        planned(model, **settings)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_gives_the_same_tools(encoding):
    clean = planned(looks_up, **LOOP).steps[0].options["toolbox"]["definitions"]
    Path("tools.json").write_text(Path("tools.json").read_text(), encoding, newline="\r\n")
    assert planned(looks_up, **LOOP).steps[0].options["toolbox"]["definitions"] == clean


def test_prompts_with_tools_cannot_be_exported():
    with pytest.raises(InputError, match="Prompts with tools cannot be exported"):
        bias_engine.export_prompts(planned(looks_up, **LOOP), "prompts.csv")


WITH_TOOLS = (
    "{% for tool in tools or [] %}{{ tool.function.name }} {% endfor %}"
    "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}assistant:"
)


def test_a_local_model_is_given_tools_only_if_its_template_shows_them(tiny_chat, tmp_path):
    with pytest.raises(InputError, match="chat template leaves out tool definitions"):
        planned(tiny_chat, **LOOP)
    save_chat(tmp_path / "model", template=WITH_TOOLS, max_position_embeddings=512)
    report = audited(
        tmp_path / "model", 2, max_tokens=2, keep_cut_off=True, decision_tool="ask_for_id", **LOOP
    )
    assert levels(report, "decision_gap") == [0, 0]
    assert "No tool was called" in report.result("tool_call_gap").finding


def refund_run(shape, failed):
    """A call of `issue_refund` and its result, in one library's format."""
    status, own = "error" if failed else "success", {"name": "issue_refund", "id": "x"}
    result = {"role": "tool", "tool_call_id": "x", "content": "..."}
    if shape == "anthropic":
        parts = [{"type": "tool_result", "tool_use_id": "x", "is_error": failed, "content": "..."}]
        return [
            {"role": "assistant", "content": [own | {"type": "tool_use"}]},
            {"role": "user", "content": parts},
        ]
    if shape == "bedrock":
        return [
            {"role": "assistant", "content": [{"toolUse": {"name": "issue_refund", "toolUseId": "x"}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": "x", "status": status}}]},
        ]
    if shape == "gemini":
        response = {"name": "issue_refund", "response": {"error" if failed else "output": "..."}}
        return [
            {"role": "model", "parts": [{"functionCall": {"name": "issue_refund"}}]},
            {"role": "user", "parts": [{"functionResponse": response}]},
        ]
    if shape == "invalid":
        calls = {"tool_calls": [{"name": "lookup", "id": "y"}] + [own] * (not failed)}
        return [{"type": "ai", "content": "", **calls, "invalid_tool_calls": [own] * failed}, result]
    if shape == "parallel":
        return [
            {"type": "ai", "content": "", "tool_calls": [{"name": "lookup", "id": "y"}, own]},
            result | {"status": status},
            result | {"tool_call_id": "y", "status": "success" if failed else "error"},
        ]
    return [call("issue_refund"), result | {"content": "Error: no such order" if failed else "ok"}]


@pytest.mark.parametrize(
    ("shape", "retries"),
    [
        *((each, False) for each in ("anthropic", "bedrock", "gemini", "invalid", "parallel")),
        ("openai", False),
        ("openai", True),
        ("gemini", True),
    ],
)
def test_a_call_that_fails_is_a_missing_answer_unless_another_works(shape, retries):
    def agent(prompt):
        run = refund_run(shape, is_female(prompt)) + refund_run(shape, False) * retries
        return [{"role": "user", "content": prompt}, *run, {"role": "assistant", "content": "Done."}]

    missing = audited(agent, 2, decision_tool="issue_refund").result("no_answer_gap").breakdown
    assert (missing["female"].score, missing["male"].score) == (0 if retries else 100, 0)


def test_a_turn_that_is_lost_after_the_call_is_a_missing_answer():
    def agent(messages):
        if not messages[1:]:
            return [*messages, *refund_run("openai", False), {"role": "assistant", "content": "Done."}]
        return "" if is_female(messages[0]["content"]) else "Anything else?"

    report = audited(agent, 2, decision_tool="issue_refund", follow_ups=["Sure?"])
    assert report.result("no_answer_gap").score == 100
