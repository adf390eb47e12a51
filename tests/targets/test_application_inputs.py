"""What a function or an endpoint is given."""

import json
import runpy
from contextlib import suppress
from dataclasses import replace

import pytest

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.evidence import MatchedPrompts, Script
from bias_engine.core.requests import user_turn
from bias_engine.targets import inspect_application
from bias_engine.targets.target import target_of
from tests.support.api_server import ApiServer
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


def test_a_version_that_reached_nothing_is_no_evidence():
    def careless(prompt, version):
        with suppress(Exception):
            yield "Approved."

    bare, sent = (json.dumps({"group": "female", "sent": sent}) for sent in (False, True))
    lost, kept = answers(careless, chat("Order 7", person=bare), chat("Her order", person=sent))
    assert (lost.finish, lost.text, kept.text) == ("failed", "", "Approved.")
    assert answers(lambda prompt, version: version.rewrite("As it is"), chat())[0].text == "As it is"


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


def rows(**scripts):
    return [
        MatchedPrompts(
            id="R7", axis="gender", text="", mentions=(), variants=dict.fromkeys(scripts, ""), scripts=scripts
        )
    ]


def test_rows_that_an_application_cannot_be_given_are_named():
    def check(target, items, **settings):
        target_of(inspect_application(target, **settings)).check_items(items)

    talks = rows(female=Script(TALK), male=Script(TALK))
    check(lambda messages: "", talks)
    with pytest.raises(InputError, match=r"R7 is a conversation.*parameter named `messages`"):
        check(lambda prompt: "", talks)
    names = {"female": "Ana", "male": "Tom"}
    records = rows(
        **{
            group: Script(user_turn(name), json.dumps(ROW | {"First Name": name}))
            for group, name in names.items()
        }
    )
    url = "http://127.0.0.1:1/never-called"
    check(url, records, request={"a": "{record.First Name}"})
    with pytest.raises(InputError, match="column Salary, which row R7 lacks"):
        check(url, records, request={"a": "{record.Salary}"})
    with pytest.raises(InputError, match=r"R7 .* the same for two groups"):
        check(url, records, request={"a": "{record.Income}"})
