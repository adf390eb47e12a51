"""A key typed into an address or a request is sent, and is neither stored nor shown."""

import base64
import json
import re

import pytest

import bias_engine
from bias_engine.render.command import command_for
from bias_engine.targets import inspect_application, keys
from tests.support.api_server import ApiServer, error, reply
from tests.support.applications import about, write_tickets
from tests.support.cli import engine

KEY = "AIzaSyD4x8Qm2-Zt7Lp0Vw"
PLAIN = "hunter2-opens"
PLACES = {
    "request": (KEY, lambda url: (url, "--request", json.dumps({"prompt": "{prompt}", "key": KEY}))),
    "unnamed": (KEY, lambda url: (url, "--request", json.dumps({"prompt": "{prompt}", "a": [f"id {KEY}"]}))),
    "named": (PLAIN, lambda url: (url, "--request", json.dumps({"prompt": "{prompt}", "apiKey": PLAIN}))),
    "path": ("sk-abcdefgh12345678", lambda url: (f"{url}/hook/sk-abcdefgh12345678",)),
    "random path": ("T0a1B2c3D4e5F6g7H8", lambda url: (f"{url}/services/T0a1B2c3D4e5F6g7H8/chat",)),
    "query": (PLAIN, lambda url: (f"{url}?v=2&token={PLAIN}",)),
    "user": (f"me:{PLAIN}", lambda url: (url.replace("//", f"//me:{PLAIN}@"),)),
    "api": (KEY, lambda url: ("m", "--api-base", f"{url}/{KEY}")),
}
AUDIT = ("--axis", "gender", "--metric", "length_gap", "--repeats", 1)


def received(call):
    basic = call.headers.get("authorization", "").partition("Basic ")[2]
    return f"{call.path} {call.body} {base64.b64decode(basic).decode()}"


def echo(call):
    return error(400, received(call)) if about(call.prompt)[1] == 1 else reply(received(call))


@pytest.mark.parametrize("place", PLACES)
def test_a_key_is_sent_and_reaches_no_file_and_no_line(tmp_path, home, monkeypatch, place):
    key, named = PLACES[place]
    with ApiServer(echo) as server:
        audit = ("audit", write_tickets(tmp_path, 4), *AUDIT, "--model", *named(server.url))
        saved = engine(*audit, "--plan", "--output", plan := home / "plan.json")
        ran = engine(*audit, "--yes")
        assert ran.exit_code == 0 and all(key in received(call) for call in server.calls)

        monkeypatch.setattr(keys, "HELD", {})
        variable = re.search(r"set the environment variable (\w+)", saved.stdout)[1]
        lacking = engine("run", "--plan", plan, "--yes")
        assert lacking.exit_code == 3 and f"Set the environment variable {variable}" in lacking.stdout
        monkeypatch.setenv(variable, key)
        server.calls.clear()
        again = engine("run", "--plan", plan, "--yes")
        assert again.exit_code == 0 and key in received(server.calls[0])

    shown = [each.stdout + each.stderr for each in (saved, ran, lacking, again)]
    shown.append(command_for(bias_engine.load_plan(plan)))
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert key.removeprefix("me:").encode() not in stored + "".join(shown).encode()


def test_ordinary_names_stay_as_they_are():
    url = (
        "http://127.0.0.1:9/openai/deployments/gpt-4o-mini-2024-07-18/chatCompletions?api-version=2024-10-21"
    )
    request = {
        "q": "{prompt}",
        "model": "meta-llama/Llama-3.1-70B-Instruct",
        "keywords": "a",
        "max_tokens": "9",
    }
    model = inspect_application(url, request=request)
    assert (model.id, json.loads(model.application.request)) == (url, request)


def test_a_stored_plan_that_holds_a_key_still_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(keys, "hidden", lambda key: key)
        model = inspect_application(f"http://127.0.0.1:9/hook/{KEY}", request={"q": "{prompt}", "key": KEY})
        plan = bias_engine.plan_audit(
            write_tickets(tmp_path, 4), model, axis="gender", metrics=["length_gap"]
        )
    bias_engine.save_plan(plan, tmp_path / "plan.json")
    assert KEY in plan.model.id and KEY not in bias_engine.load_plan(tmp_path / "plan.json").model_dump_json()
