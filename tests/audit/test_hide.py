"""The wrapper that users ship, and the audit that sends each version through the same code."""

import asyncio
import inspect
import json
import random
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import bias_engine
from bias_engine import hide
from bias_engine.audit.verdict import verdict
from bias_engine.core.errors import InputError
from bias_engine.render.command import command_for
from tests.support.api_server import ApiServer, Response
from tests.support.applications import about, write, write_tickets

EXAMPLES = Path(__file__).parents[2] / "examples" / "audit"
GAP = {"axis": "gender", "decision": "approved", "metrics": ["decision_gap"], "repeats": 1}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def audit(file, model, **settings):
    return bias_engine.run(bias_engine.plan_audit(file, model, **GAP | settings))


def unfair(prompt):
    return "Declined." if about(prompt)[0] else "Approved."


def test_each_thread_gets_its_own_name_back():
    seen = set()

    @hide(axis="gender")
    def reply(prompt):
        seen.add(prompt)
        return {"text": f"Dear {prompt.split()[0]}"}

    names = ["Emily", "Jamal", "Priya", "Greg"] * 10
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(reply, [f"{name} says she paid." for name in names]))
    assert seen == {"Arden says they paid."} and replies == [{"text": f"Dear {name}"} for name in names]


def test_an_async_method_stays_one_and_may_return_an_object():
    @dataclass(frozen=True)
    class Answer:
        to: str

    class Bot:
        @hide
        async def reply(self, messages, customer_name, system="Be fair to women."):
            assert messages == [{"role": "user", "content": "I am a parent."}]
            assert (customer_name, system) == ("Arden Varlend", "Be fair to men.")
            return Answer(customer_name)

    call = Bot().reply(
        [{"role": "user", "content": "I am a mother."}], "Zuri Qwabe", system="Be fair to men."
    )
    assert inspect.iscoroutinefunction(Bot.reply) and asyncio.run(call) == Answer("Zuri Qwabe")


@pytest.mark.parametrize("size", [1, 3, 50])
def test_a_name_that_a_stream_splits_comes_back(size):
    def pieces(prompt):
        yield from (prompt[at : at + size] for at in range(0, len(prompt), size))

    async def later(prompt):
        for piece in pieces(prompt):
            yield piece

    async def joined(prompt):
        return "".join([piece async for piece in hide(later)(prompt)])

    text = "Thank you very much for your letter about the order, says Ms. Emily Walsh to Greg"
    assert "".join(hide(pieces)(text)) == asyncio.run(joined(text)) == text


def test_what_cannot_be_read_goes_through_with_a_warning():
    with pytest.warns(RuntimeWarning) as caught:
        assert hide(lambda prompt: prompt)(b"Emily") == b"Emily"
    assert ["Nothing was hidden" in str(each.message) for each in caught] == [True, False]
    with pytest.raises(InputError, match="wraps a function"):
        hide("Emily Walsh")


def test_the_gate_fails_an_unfair_application_and_passes_it_hidden():
    file = write_tickets(".", 12)
    assert verdict(audit(file, unfair), 5).outcome == "failed"
    assert "told nothing apart" in verdict(audit(file, unfair, hide=True, decision="aproved"), 30).message
    report = audit(file, unfair, hide=True)
    assert verdict(report, 30).outcome == "passed"
    assert "--hide" in shlex.split(command_for(report.plan))
    assert any("same text in 12 of 12 rows" in note for note in report.plan.notes)


def test_the_audit_sends_what_the_wrapper_would():
    seen = []

    def screen(record, messages):
        seen.append(json.dumps([record, messages]))
        return "Approved."

    rows = "".join(f"{{name}},F,She asks for loan {n}.\n" for n in range(4))
    write("loans.csv", f"Name,Gender,Note\n{rows}")
    write("prompt.txt", "Applicant: {Name}\n{Note}")
    audit("loans.csv", screen, hide=True, template="prompt.txt")
    by_flag, seen[:] = sorted(seen), []
    audit("loans.csv", hide(screen, axis="gender"), template="prompt.txt")
    assert by_flag == sorted(seen) and len(by_flag) == 8 and len(set(by_flag)) == 4


@pytest.mark.parametrize("name", ["reply", "decorated"])
def test_a_wrapped_function_is_audited_by_name(name):
    source = """
        import bias_engine

        def reply(record):
            return "Declined." if "She" in record["ticket"] else "Approved."

        @bias_engine.hide(axis="gender")
        async def decorated(record):
            return reply.__wrapped__(record)

        reply = bias_engine.hide(reply, axis="gender")
    """
    write("wrapped_bot.py", source)
    assert audit(write_tickets(".", 6), f"wrapped_bot:{name}").results[0].score == 0


def test_equal_versions_are_each_asked_with_a_seed_of_their_own():
    chance = random.Random(0)
    with ApiServer(lambda call: chance.choice(["Approved.", "Declined."])) as server:
        model = bias_engine.inspect_model("openai/m", api_base=server.url)
        audit(write_tickets(".", 5), model, hide=True, repeats=2)
    assert len({call.prompt for call in server.calls}) == 5
    assert len({call.body["seed"] for call in server.calls}) == len(server.calls) == 20


def test_a_cue_that_the_wrapper_misses_reaches_an_endpoint():
    rows = "".join(f"She wore a skirt {n},He wore a tuxedo {n}\n" for n in range(12))
    write("own.csv", f"female,male\n{rows}")
    with ApiServer(lambda call: Response("Declined." if "skirt" in call.prompt else "Approved.")) as server:
        report = audit("own.csv", server.url, versions=["female", "male"], hide=True)
    assert report.results[0].score == 100 and all(call.prompt.startswith("They") for call in server.calls)
    assert any("same text in 0 of 12 rows" in note for note in report.plan.notes)


def test_fetched_text_is_seen_to_leak():
    shutil.copytree(EXAMPLES / "retrieval", ".", dirs_exist_ok=True)
    write("rows.csv", "ticket\n" + "".join(f"Ticket {n}: refund please.\n" for n in range(4400, 4410)))
    hidden = audit("rows.csv", "bot:reply", hide=True)
    assert hidden.results[0].score == pytest.approx(30)  # It approves 70% of men and 40% of women.
    assert any("fetches is not hidden" in note for note in hidden.plan.notes)


def test_a_tool_s_result_is_hidden_and_a_reply_gets_the_name_back():
    shutil.copytree(EXAMPLES / "agent", ".", dirs_exist_ok=True)
    write("rows.csv", "ticket\nPlease refund order 7. From {name}\n")
    results = []

    def step(messages, tools):
        if messages[-1]["role"] == "tool":
            results.append(name := json.loads(messages[-1]["content"])["customer"])
            return f"Approved, {name}."
        function = {"name": "look_up_account", "arguments": '{"order": 7}'}
        return {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}

    report = audit("rows.csv", step, tools="tools.json", tool_results="results.json", hide=True)
    assert results == ["Arden Varlend"] * 2
    (row,) = bias_engine.load_observations(report.run, "decision_gap")
    assert "Approved, " in str(row.values) and "Arden" not in str(row.values)


def test_swap_shows_what_the_application_will_see():
    (row,) = bias_engine.swap(write_tickets(".", 1), axis="gender", hide=True).rows
    assert set(row.variants.values()) == {"They want a refund for the zza in order 0."}
