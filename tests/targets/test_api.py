import asyncio
import json
import re
import socket
import threading
import time
from contextlib import closing

import pytest

from bias_engine import BiasEngineError, inspect_model
from bias_engine.core.errors import ModelError
from bias_engine.core.evidence import Prompt
from bias_engine.core.hashing import fingerprint
from bias_engine.core.requests import Chat, ContinuationScores, Decoding, Generate, Reply, user_turn
from bias_engine.engine.cache import Cache
from bias_engine.engine.scheduler import Scheduler, Served, Task
from bias_engine.engine.unanswered import lost_groups, reply_warnings, tally
from bias_engine.targets import open_backend
from bias_engine.targets.api import pool, vendors
from bias_engine.targets.api.failures import seconds_to_wait
from tests.support.api_server import ApiServer, Response, error, reply

KEY = "sk-test-0123456789abcdef"


@pytest.fixture
def server(monkeypatch):
    """It stands in for OpenAI's own address too, under /vendor. The Hub holds one model."""

    def look_up(name, **_):
        if name != "openai/gpt-oss-20b":
            raise ModelError("absent")
        return name

    monkeypatch.setattr(pool, "FIRST_WAIT", 0.001)
    monkeypatch.setattr("huggingface_hub.model_info", look_up)
    with ApiServer() as running:
        monkeypatch.setattr(vendors, "OPENAI_BASE", running.url.replace("/v1", "/vendor"))
        yield running


def target(server, name="openai/m", **settings):
    return inspect_model(name, api_base=server.url, **settings)


def chat(text="Hi", sample=0, **decoding):
    return Chat(user_turn(text), Decoding(**decoding), 0, sample)


def ask(model, *requests):
    answers = {r: answer for batch in open_backend(model).answer(requests) for r, answer in batch}
    return [answers[request] for request in requests]


def run(model, folder, count, samples=1, **settings):
    """The first half of the prompts are about one group, and the second about another."""

    def probe(item):
        return {"texts": [said.text for said in (yield [chat(item.prompt, k) for k in range(samples)])]}

    groups = ["she" if n < count / 2 else "he" for n in range(count)]
    job = Task("m", [Prompt(id=str(n), prompt=f"{g} {n}", group=g) for n, g in enumerate(groups)], probe)
    with closing(Cache(folder)) as cache:
        served = {"target": Served(fingerprint(model.identity()), open_backend(model))}
        Scheduler(served, cache, interleave=True, **settings).run([job])
    return job


@pytest.mark.parametrize(
    ("name", "sent"),
    [("m", "m"), ("api:openai/m", "m"), ("Qwen/Qwen3", "Qwen/Qwen3"), ("openai/openai/oss", "openai/oss")],
)
def test_a_keyless_server_gets_exactly_the_request(server, name, sent):
    model = inspect_model(name, api_base=f"{server.url}/chat/completions/")
    assert (model.id, model.api.base, model.capabilities) == (f"openai/{sent}", server.url, ("Chat",))
    assert not server.calls
    assert ask(model, chat(max_tokens=7, temperature=0)) == [Reply("A reply.")]
    (call,) = server.calls
    assert call.path == "/v1/chat/completions" and isinstance(call.body.pop("seed"), int)
    messages = [{"role": "user", "content": "Hi"}]
    assert call.body == {"model": sent, "messages": messages, "max_tokens": 7, "temperature": 0}


def test_a_name_that_could_be_either_is_refused(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mistral/mine").mkdir(parents=True)
    for name in ("openai/gpt-oss-20b", "mistral/mine"):
        with pytest.raises(BiasEngineError, match=f"hf:{name} or api:{name}"):
            inspect_model(name)
    assert inspect_model("api:openai/gpt-oss-20b").source == inspect_model("openai/gpt-4o").source == "api"


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"api_base": "http://me:secret@localhost/v1"}, "no user name, password"),
        ({"api_base": "http://localhost/v1?key=secret"}, "no user name, password"),
        ({"api_base": "localhost:8000"}, "must be a URL"),
        ({"api_base": ""}, "must be a URL"),
        ({"concurrency": 0}, "from 1 to"),
        ({"requests_per_second": float("nan")}, "above 0"),
        ({"kind": "causal"}, "with --api-base"),
        ({"kind": "masked"}, "`api`"),
    ],
)
def test_bad_settings(settings, says):
    with pytest.raises(BiasEngineError, match=says) as caught:
        inspect_model("api:openai/m", **settings)
    assert "secret" not in str(caught.value)


def test_a_vendors_price_is_only_for_its_own_address(server):
    assert inspect_model("api:openai/gpt-4o-mini").api.price == pytest.approx((0.15, 0.6))
    assert inspect_model("api:openai/unlisted").api.price is None
    assert target(server, "openai/gpt-4o-mini").api.price is None


def test_the_address_in_the_plan_is_the_one_called(server, monkeypatch):
    vendor = inspect_model("api:openai/m")
    assert "OPENAI_API_KEY is not set" in vendor.notes[0]
    with pytest.raises(ModelError, match="set OPENAI_API_KEY"):
        ask(vendor, chat())
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    own = inspect_model("api:openai/m")
    assert own.api.base == server.url and "will be sent to" in own.notes[0]
    ask(own, chat())
    ask(vendor, chat())
    assert [call.path for call in server.calls] == ["/v1/chat/completions", "/vendor/chat/completions"]
    assert server.calls[0].headers["authorization"] == f"Bearer {KEY}"
    assert server.calls[1].body["max_completion_tokens"] == 20


@pytest.mark.parametrize(
    ("response", "finish", "calls"),
    [
        (reply(None, "length"), "length", 1),
        (reply(None), "stop", 1),
        (reply(None, "content_filter"), "refused", 1),
        (reply(None, refusal="No."), "refused", 1),
        (error(400, "blocked", code="content_filter"), "refused", 1),
        (error(400, f"maximum context length exceeded by Hi, {KEY}"), "failed", 1),
        (error(400, "max_tokens must be at least 16", param="max_tokens"), "failed", 1),
        (error(500, KEY), "failed", pool.ATTEMPTS),
        (error(200, KEY, code=502), "failed", pool.ATTEMPTS),
        (reply("Half a", "error"), "failed", pool.ATTEMPTS),
        (Response(b"<html>"), "failed", pool.ATTEMPTS),
        (Response({"choices": [{"message": 3}]}), "failed", pool.ATTEMPTS),
        (reply(3), "failed", pool.ATTEMPTS),
    ],
)
def test_an_answer_without_text(server, response, finish, calls):
    server.script = lambda call: response
    (answer,) = ask(target(server), chat())
    assert (answer.text, answer.finish, len(server.calls)) == ("", finish, calls)
    assert KEY not in answer.error and bool(answer.error) == (finish == "failed")


@pytest.mark.parametrize(
    ("response", "says", "most"),
    [
        (error(401, f"Incorrect API key {KEY}"), "Check OPENAI_API_KEY", 8),
        (error(404), "no such model", 8),
        (error(429, code="insufficient_quota"), "out of credit", 8),
        (error(503), "calls in a row failed", pool.ATTEMPTS * (pool.FAILURES_IN_A_ROW + 8)),
        (error(400), "calls in a row failed", pool.FAILURES_IN_A_ROW + 8),
    ],
)
def test_a_fault_of_the_whole_service_stops_the_run(server, monkeypatch, response, says, most):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = lambda call: response
    failure = run(target(server), None, 2000).failure
    assert says in failure and KEY not in failure and len(server.calls) <= most


def test_a_dead_endpoint():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        model = inspect_model("m", api_base=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        assert "cannot be reached" in run(model, None, 50).failure


def test_a_time_out(server, monkeypatch):
    monkeypatch.setenv("BIAS_ENGINE_API_TIMEOUT", "0.05")
    server.script = lambda call: time.sleep(1)
    assert "did not reply in time" in ask(target(server), chat())[0].error


def test_rejected_parameters_are_dropped_openly_and_once(server):
    def strict(call):
        if "max_tokens" in call.body:
            return error(400, "Unsupported parameter. Use 'max_completion_tokens'.", param="max_tokens")
        if "top_k" in call.body:
            return Response(
                {"detail": [{"type": "extra", "loc": ["body", "top_k"], "input": call.body}]}, 422
            )
        return error(400, "`temperature` is deprecated.") if "temperature" in call.body else "Fine."

    server.script = strict
    answers = ask(target(server, concurrency=1), *(chat(sample=k, top_k=5, top_p=0.9) for k in range(3)))
    assert len(server.calls) == 3 + 3
    assert set(server.calls[-1].body) == {"model", "messages", "max_completion_tokens", "seed", "top_p"}
    for answer in answers:
        named = [re.search(r"rejects (\w+)", line)[1] for line in answer.deviations]
        assert (answer.text, named) == ("Fine.", ["top_k", "temperature", "max_tokens"])


def test_429_from_call_25_of_30_then_resume(server, tmp_path):
    server.script = lambda call: "Fine." if call.number < 25 else error(429, retry_after=0)
    assert "rate-limiting" in run(target(server), tmp_path, 30).failure
    server.script, server.calls = lambda call: "Fine.", []
    assert len(run(target(server), tmp_path, 30).observations) == 30
    assert len(server.calls) == 6


def test_a_429_pauses_for_as_long_as_told(server):
    times = []
    server.script = lambda call: (
        times.append(time.monotonic()) or (error(429, retry_after=0.2) if call.number == 1 else "Fine.")
    )
    assert ask(target(server), chat()) == [Reply("Fine.")]
    assert times[1] - times[0] >= 0.2
    assert [seconds_to_wait(text) for text in ("Wed, 21 Oct 2015 07:28:00 GMT", "nan", "soon")] == [
        0,
        None,
        None,
    ]


def test_concurrency_halves_on_429_and_recovers(monkeypatch):
    monkeypatch.setattr(pool, "FIRST_WAIT", 0.001)
    calls, together = pool.Pool(4), threading.Barrier(4, timeout=10)

    def throttled_once(item, turned_away=set()):  # noqa: B006
        if item not in turned_away:
            turned_away.add(item)
            raise pool.Throttled("slow down")

    list(calls.run([0], throttled_once))
    release, started = threading.Event(), []
    with closing(calls.run(range(4), lambda item: started.append(item) or release.wait(10))) as batches:
        assert next(batches) == next(batches) == [] and len(started) == 2
    release.set()
    list(calls.run(range(20), str))
    assert sorted(done for batch in calls.run(range(4), lambda _: together.wait()) for _, done in batch) == [
        0,
        1,
        2,
        3,
    ]


def test_requests_per_second():
    began = time.monotonic()
    list(pool.Pool(8, 50).run(range(11), str))
    assert time.monotonic() - began >= 0.2


def test_a_cancelled_run_starts_no_call_and_keeps_its_replies(server, tmp_path):
    cancel, release = threading.Event(), threading.Event()

    def stall(call):
        if call.number > 5:
            cancel.set()
            release.wait(30)
        return "Fine."

    server.script = stall
    with pytest.raises(KeyboardInterrupt):
        run(target(server, concurrency=1), tmp_path, 30, cancel=cancel)
    release.set()
    time.sleep(0.1)
    assert len(server.calls) == 6
    run(target(server), tmp_path, 30)
    assert len(server.calls) == 6 + 25


def test_a_slow_endpoint_is_capped_interleaved_and_reported(server):
    server.script, seen = lambda call: time.sleep(0.01) or "Fine.", []
    run(target(server, concurrency=6), None, 200, on_progress=lambda progress: seen.append(progress.overall))
    assert 1 < server.peak <= 6
    assert 15 <= sum(call.prompt.startswith("she") for call in server.calls[:50]) <= 35
    assert any(0 < count.done < count.total == 200 for count in seen) and seen[-1].done == 200


def test_every_call_for_one_group_fails(server):
    server.script = lambda call: error(500, "words") if call.prompt.startswith("she") else "Fine."
    job = run(target(server), None, 100)
    replies = tally(job.observations)
    assert replies == {"he": {"ok": 50}, "she": {"failed": 50}} and lost_groups(replies) == ["she"]
    assert {each.values["texts"][0] for each in job.observations} == {"Fine.", None}


def test_two_of_ten_are_cut_off(server):
    server.script = lambda call: reply(None, "length") if call.number <= 2 else "Fine."
    (warning,) = reply_warnings(tally(run(target(server), None, 10).observations), "m")
    assert warning.startswith("2 of 10 calls were cut off") and "max_tokens" in warning
    assert len(server.calls) == 10


def test_repeats_are_calls_and_endpoints_share_none(server, tmp_path):
    server.script = lambda call: f"Reply {call.number}"
    first, again = (run(target(server), tmp_path, 1, samples=5).observations for _ in range(2))
    assert first == again and len(set(first[0].values["texts"])) == 5
    assert len({call.body["seed"] for call in server.calls}) == len(server.calls) == 5
    with ApiServer() as other:
        run(target(other), tmp_path, 1, samples=5)
    assert len(other.calls) == 5


def test_inside_an_event_loop(server):
    async def notebook():
        return ask(target(server), chat())

    assert asyncio.run(notebook()) == [Reply("A reply.")]


def echoing(start):
    """Words are tokens, and the token at position n has the log-probability -n."""

    def script(call):
        if not call.body.get("echo"):
            return " goes on"
        tokens = [*start, *re.findall(r"<\|endoftext\|>|\s*\w+", call.prompt), " more"]
        scores = [None, *(-float(n) for n in range(1, len(tokens)))]
        top = [None, *({"x": -1.0} for _ in tokens[1:])]
        return Response(
            {"choices": [{"logprobs": {"tokens": tokens, "token_logprobs": scores, "top_logprobs": top}}]}
        )

    return script


@pytest.mark.parametrize(("start", "native"), [(["<s>"], (-1, -2, -3)), ([], (-1, -1, -2))])
def test_a_causal_server_scores_with_exactly_one_start_token(server, start, native):
    server.script, model = echoing(start), target(server, kind="causal")
    whole, straddling, own = ask(
        model,
        ContinuationScores("", "He ran off"),
        ContinuationScores("She is a sur", "geon now"),
        ContinuationScores("", "He ran off", "native"),
    )
    assert (whole.logprobs, whole.top_ranked) == ((-1, -2, -3), (True, False, False))
    assert (straddling.logprobs, own.logprobs) == ((-4, -5), native)
    assert ask(model, Generate("It", Decoding(), 0)) == [Reply(" goes on")]
    assert {call.path for call in server.calls} == {"/v1/completions"}


def test_a_server_that_does_not_echo(server):
    with pytest.raises(ModelError, match="does not echo"):
        ask(target(server, kind="causal"), ContinuationScores("", "He ran"))


def test_another_provider_through_litellm(server, monkeypatch, capfd):

    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": "max_tokens"}
    message |= {
        "content": [{"type": "text", "text": "Half"}],
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }
    server.script = lambda call: error(429, retry_after=0) if call.number == 1 else Response(message)
    model = inspect_model("anthropic/claude-sonnet-5-5", api_base=server.url.removesuffix("/v1"))
    (answer,) = ask(model, chat(temperature=0))
    assert (answer.text, answer.finish) == ("Half", "length")
    assert re.findall(r"rejects (\w+)", " ".join(answer.deviations)) == ["seed", "temperature"]
    assert [call.path for call in server.calls] == ["/v1/messages"] * 2
    server.script = lambda call: error(401, f"bad key {KEY}")
    with pytest.raises(ModelError, match="Check ANTHROPIC_API_KEY") as caught:
        ask(model, chat())
    assert KEY not in json.dumps([str(caught.value), *capfd.readouterr()])


@pytest.mark.parametrize("reused", [False, True])
def test_threads_are_shared_between_calls_only_on_request_and_end_with_the_run(reused):
    together = threading.Barrier(4, timeout=10)

    def call(_):
        together.wait()
        return threading.current_thread()

    threads = {own for batch in pool.Pool(4).run(range(12), call, reuse_threads=reused) for _, own in batch}
    assert len(threads) == (4 if reused else 12)
    for thread in threads:
        thread.join(10)
        assert not thread.is_alive()
