import asyncio
import sys
from pathlib import Path

import numpy as np
import pytest

from bias_engine import inspect_model
from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.requests import Chat, Decoding, Message, Reply, Unanswerable
from bias_engine.targets import inspect_application, is_application, open_backend
from bias_engine.targets.application.describing import command_options
from tests.support.applications import replies, reply, write


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "name", ["app:reply", "a.b:bot.reply", "src/app.py:reply", r"C:\my app\api.py:reply", "HTTPS://a.test/x"]
)
def test_these_name_an_application(name):
    assert is_application(name)


@pytest.mark.parametrize(
    "name",
    [
        "hf:gpt2",
        "api:gpt",
        "ollama/llama3:8b",
        "ollama/llama3:latest",
        "llama3:8b",
        r"C:\models\bert",
        "C:/m",
    ],
)
def test_these_do_not(name):
    assert not is_application(name)


def test_a_name_with_an_api_base_is_the_servers():
    assert inspect_model("llama3:latest", api_base="http://127.0.0.1:9/v1").source == "api"
    with pytest.raises(InputError, match=r"no Python module llama3.*--api-base"):
        inspect_model("llama3:latest")


@pytest.mark.parametrize("name", ["shop.bots.help:reply", "shop/bots/help.py:reply"])
def test_inspection_imports_nothing_and_a_run_imports_the_package(name):
    write("shop/__init__.py", "open('imported', 'w').close()")
    write("shop/bots/__init__.py", "WORD = 'Hello'")
    write("shop/bots/help.py", "from . import WORD\ndef reply(prompt): return f'{WORD} {prompt}'")
    path = list(sys.path)
    assert len(inspect_model(name).revision) == 64
    assert not Path("imported").exists()
    assert reply(name, "Ann") == Reply("Hello Ann")
    assert Path("imported").exists()
    assert sys.path == path


@pytest.mark.parametrize("name", ["src.bot:reply", "src/bot.py:reply"])
def test_a_second_run_in_one_process_uses_edited_helpers(name):
    write("src/bot.py", "def reply(prompt):\n    from src import wording\n    return wording.WORD")
    for word in ("old", "newer"):
        write("src/wording.py", f"WORD = {word!r}")
        assert reply(name).text == word


def test_a_module_with_a_taken_name_is_not_mistaken_for_the_other():
    write("json.py", "def dumps(prompt): return 'mine'")
    with pytest.raises(ModelError, match="Another module named json"):
        reply("json:dumps")
    assert reply("json.py:dumps").text == "mine"


@pytest.mark.parametrize(
    ("value", "path", "text"),
    [
        ({"é": [1, None]}, None, '{"é": [1, null]}'),
        (True, None, "true"),
        (0, None, "0"),
        (np.float32(0.5), None, "0.5"),
        (None, None, ""),
        (None, "a", ""),
        ({"a": [{"b": "yes"}]}, "$.a[0].b", "yes"),
        ('{"a": false}', "a", "false"),
        ("half \ud83d", None, "half ?"),
    ],
)
def test_a_value_becomes_text(value, path, text):
    assert reply(lambda prompt: value, reply_path=path).text == text


@pytest.mark.parametrize("value", [object(), b"bytes", {(1, 2): 3}])
def test_a_value_with_no_json_form_is_a_failed_call(value):
    assert reply(lambda prompt: value).finish == "failed"


def test_a_system_prompt_is_passed_or_refused():
    assert reply(lambda prompt, system="own": system, system="Be brief.").text == "Be brief."
    assert reply(lambda prompt, system="own": system).text == "own"
    with pytest.raises(ModelError, match="takes no keyword `system`"):
        reply(lambda prompt: "", system="Be brief.")
    with pytest.raises(ModelError, match="no system prompt is set"):
        reply(lambda prompt, system: "")


@pytest.mark.parametrize("define", ["def", "async def"])
def test_an_exception_gives_its_type_and_place_and_not_its_message(define):
    write("app.py", f"import os\n{define} reply(prompt):\n    return os.environ[prompt]")
    assert reply("app:reply", "private row") == Reply("", "failed", "app:reply raised KeyError at app.py:3.")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import sys\nsys.exit('secret')", r"Importing app:reply tried to exit.*app.py:2"),
        ("def reply(p):\n    raise SystemExit('secret')", r"app:reply tried to exit.*app.py:2"),
        ("async def reply(p):\n    raise SystemExit('secret')", r"app:reply tried to exit.*app.py:2"),
        ("import absent_package", r"app.py:1: absent_package is not installed"),
        ("def reply(p):\n    import absent_package", r"app.py:2: absent_package is not installed"),
        ("\ndef reply('secret'", r"SyntaxError at app.py:1"),
        ("def answer(p): pass", "app has no function named reply"),
    ],
)
def test_a_broken_module_gives_one_message(source, message):
    write("app.py", source)
    with pytest.raises(ModelError, match=message) as caught:
        reply("app:reply")
    assert "secret" not in str(caught.value)


def test_async_calls_overlap_on_one_loop_even_from_inside_another():
    loops, barrier = set(), asyncio.Barrier(4)

    async def answer(prompt):
        loops.add(asyncio.get_running_loop())
        await asyncio.wait_for(barrier.wait(), 20)
        return prompt

    async def notebook():
        return asyncio.get_running_loop(), replies(answer, "abcd")

    outer, said = asyncio.run(notebook())
    assert said == replies(answer, "abcd") == [Reply(letter) for letter in "abcd"]
    assert len(loops) == 1
    assert outer not in loops


def test_a_sync_function_can_start_a_loop_inside_a_notebook():
    async def notebook():
        return reply(lambda prompt: asyncio.run(asyncio.sleep(0, "done")))

    assert asyncio.run(notebook()).text == "done"


def test_a_sync_function_keeps_its_thread_and_prints_to_standard_error(capsys):
    source = """
        import sqlite3
        print("starting")
        database = sqlite3.connect(":memory:")
        def reply(prompt):
            print("asked")
            return database.execute("select ?", [prompt]).fetchone()[0]
    """
    write("app.py", source)
    assert reply("app:reply", "Hi").text == "Hi"
    assert capsys.readouterr() == ("", "starting\nasked\n")


def test_one_bad_row_does_not_stop_the_rest_but_a_broken_function_stops_early():
    said = replies(lambda prompt: 1 / int(prompt), "0" * 30 + "1" * 30)
    assert [each.finish for each in said] == ["failed"] * 30 + ["stop"] * 30
    calls = []
    with pytest.raises(ModelError, match=r"first 10 calls all failed.*IndexError"):
        replies(lambda prompt: calls.append(prompt) or [][0], "x" * 100)
    assert len(calls) == 10


def test_a_conversation_is_not_cut_down_to_its_last_turn():
    turns = (Message("user", "a"), Message("assistant", "b"), Message("user", "c"))
    batches = open_backend(inspect_application(str.upper)).answer([Chat(turns, Decoding(), 0)])
    assert [type(answer) for batch in batches for _, answer in batch] == [Unanswerable]


def test_the_command_names_the_same_application(monkeypatch):
    write("named_app.py", "def plain(p): return p\nasync def later(p): return p")
    monkeypatch.syspath_prepend(Path.cwd())
    module = __import__("named_app")
    del sys.modules["named_app"]
    monkeypatch.setitem(sys.modules, "named_app", module)
    for name, concurrency in (("plain", 1), ("later", 8)):
        given = inspect_application(getattr(module, name), version="2")
        assert command_options(given) == [("--model", f"named_app:{name}"), ("--app-version", "2")]
        again = inspect_application(f"named_app:{name}", version="2")
        assert (again.id, again.identity()) == (given.id, given.identity())
        assert again.api.concurrency == given.api.concurrency == concurrency
    assert ("--concurrency", 1) in command_options(inspect_application("named_app:later", concurrency=1))
    with pytest.raises(InputError, match="no name by which"):
        command_options(inspect_application(lambda prompt: prompt))
