"""What a function or an endpoint is given."""

import json
import runpy
from contextlib import suppress
from dataclasses import replace

import pytest

import bias_engine
from bias_engine.core.errors import InputError, ModelError
from tests.support.api_server import ApiServer, Response
from tests.support.applications import write
from tests.support.given import ROW, TALK, TOOLS, answers, chat, takes


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


SIGNATURES = {
    "text": (),
    "messages": ("messages",),
    "record, /, threshold=0.5": ("record",),
    "system, messages, *, tools=None": ("messages", "tools"),
    "version, question": ("prompt", "version"),
    "record, prompt=''": ("prompt", "record"),
    "prompt, version=None": ("prompt", "version"),
    "messages: list[dict], **rest": ("messages",),
    # These worked when a function was given only the prompt, and mean something else by the names.
    "messages: str": (),
    "prompt, version='v2', tools=('own',), record=False": (),
    "prompt, version: str | None = None": (),
    "version": (),
    "*args, **kwargs": (),
}


@pytest.mark.parametrize("parameters", SIGNATURES)
def test_the_source_and_the_function_say_the_same(parameters):
    write("app.py", f"def app({parameters}): pass\nalias = app")
    found = {takes("app:app"), takes("app.py:alias"), takes(runpy.run_path("app.py")["app"])}
    assert found == {SIGNATURES[parameters]}


def test_methods_and_decorated_functions_are_read_with_nothing_imported():
    write(
        "app.py",
        """
        import functools
        open("imported", "w").close()
        def logged(inner):
            return lambda *args, **kwargs: inner(*args, **kwargs)
        def wrapped(inner):
            return functools.wraps(inner)(logged(inner))
        class Bot:
            def __call__(self, record): return record["First Name"]
            @wrapped
            def ask(self, record): return record["First Name"]
        bot = Bot()
        @logged
        def decide(record): return record["First Name"]
        """,
    )
    names = ("app:bot", "app:bot.ask", "app:decide")
    assert set(map(takes, names)) == {("record",)}
    with pytest.raises(FileNotFoundError):
        open("imported")  # noqa: PTH123, SIM115
    assert [answers(name, chat(record=ROW))[0].text for name in names] == ["Ana"] * 3


def test_a_signature_that_was_not_the_planned_one_stops_before_any_call():
    write("app.py", "def make(): return lambda record: 1 / 0\napp = make()")
    with pytest.raises(ModelError, match=r"takes the row, but the plan.*def app\(record\)"):
        answers("app:app", chat(record=ROW))


def test_no_call_sees_what_another_did_to_its_arguments():
    def app(messages, record, tools):
        seen = json.dumps([messages, record, tools])
        messages[0].clear(), record["Tags"].append("b"), tools.pop()
        return seen

    asked = chat(TALK, system="Be brief.", record=ROW, tools=TOOLS)
    first, second = answers(app, asked, replace(asked, sample=1))
    messages, *rest = json.loads(second.text)
    assert first == second and rest == [ROW, TOOLS]
    assert [each["role"] for each in messages] == ["system", "user", "assistant", "user"]


def test_the_system_prompt_and_the_prompt_are_each_given_once():
    (said,) = answers(lambda messages, system: f"{system} {len(messages)}", chat(TALK, system="Brief."))
    assert said.text == "Brief. 3"
    said = answers(lambda prompt, messages=None: f"{prompt} {len(messages or ())}", chat(), chat(TALK))
    assert [each.text for each in said] == ["Hi 0", "A loan? 3"]


def test_a_function_of_a_record_is_not_called_without_one():
    with pytest.raises(ModelError, match="only an audit of a file"):
        answers(lambda record: 1 / 0, chat())


def test_an_endpoints_slots_become_json_values():
    request = {"m": "{messages}", "r": "{record}", "tools": "{tools}", "n": "{record.Income}"}
    request["q"] = "{record.first_name} earns {record.Income}"
    row = ROW | {"First Name": 'A "{prompt}"'}
    with ApiServer() as server:
        answers(server.url, chat(TALK, system="Brief.", record=row, tools=TOOLS), request=request)
        answers(server.url, chat(record=row), request=request)
    full, plain = (call.body for call in server.calls)
    assert full.pop("m")[::3] == [
        {"role": "system", "content": "Brief."},
        {"role": "user", "content": "A loan?"},
    ]
    assert full == {"r": row, "tools": TOOLS, "n": 40, "q": 'A "{prompt}" earns 40'}
    assert "tools" not in plain


def planned(table, target, **arguments):
    write("rows.csv", table)
    return bias_engine.plan_audit("rows.csv", target, axis="gender", decision="Yes", repeats=1, **arguments)


def test_a_conversation_is_refused_at_planning_by_what_takes_a_prompt():
    table = "id,prompt\nR7,{name} wants a loan.\n"
    assert planned(table, lambda messages: "", follow_ups=["Why?"]).steps
    with pytest.raises(InputError, match=r"R7 is a conversation.*parameter named `messages`"):
        planned(table, lambda prompt: "", follow_ups=["Why?"])


def test_only_the_columns_that_are_sent_count_as_varied():
    table = "id,Notes,Purpose\nR1,{name} has a job.,a car for {name}\nR2,{name} has savings.,a roof\n"
    with ApiServer(lambda call: Response("Yes")) as server:
        plan = planned(table, server.url, request={"why": "{record.purpose}"})
        bias_engine.run(plan)
        with pytest.raises(InputError, match="column Salary"):
            planned(table, server.url, request={"why": "{record.Purpose} {record.Salary}"})
    one, other = (call.body["why"] for call in server.calls)
    assert one != other and one.startswith("a car for ") and other.startswith("a car for ")


def test_a_version_in_doubt_or_that_reached_nothing_is_no_evidence():
    def app(prompt, version):
        with suppress(Exception):
            version.rewrite({"a": "{name} pays on time.", "b": "it is paid on time.", "c": None}[prompt[-1]])
        yield "Yes"

    table = "id,prompt\n" + "".join(f"R{each},approve the loan in file {each}\n" for each in "abc")
    result = bias_engine.run(planned(table, app)).result("decision_gap")
    assert (result.n, sum(result.excluded.values())) == (1, 2)
    assert answers(lambda prompt, version: version.rewrite("As it is"), chat())[0].text == "As it is"
