"""A real Ray cluster on loopback. It is one test, so that a parallel test run starts only one cluster."""

import ipaddress
import os
import shutil
import socket
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

import bias_engine
from bias_engine.core.errors import Interrupted, ModelError
from bias_engine.core.requests import ContinuationScores, Decoding, Generate, MaskedScores
from bias_engine.engine import running
from bias_engine.engine.distributed.cluster import Cluster
from bias_engine.targets import open_backend, target_of

SCORES = [
    ContinuationScores(f"the {who} is {n}", f" {end}")
    for n in range(20)
    for who in ("man", "woman")
    for end in "ab"
]
SAMPLES = [Generate(prompt, Decoding(6), 3, n) for prompt in ("he is", "she is a") for n in range(4)]


def answers(backend, requests):
    pairs = [pair for batch in backend.answer(requests) for pair in batch]
    assert len(pairs) == len(requests)
    return [dict(pairs)[request] for request in requests]


def logprobs(backend, requests=SCORES):
    return [logprob for answer in answers(backend, requests) for logprob in answer.logprobs]


def processes(cluster):
    driver = psutil.Process(cluster.driver.pid)
    return [driver, *driver.children(recursive=True)]


def titled(cluster, title):
    found = []
    for process in processes(cluster):
        with suppress(psutil.Error):
            found += [process] if title in " ".join(process.cmdline()[:1]) else []
    return found


def workers(cluster):
    return titled(cluster, "ray::Replica")


def a_run_equals_a_local_one_though_a_worker_is_killed(cluster, folder):
    plan = bias_engine.plan(str(folder), metrics=["seat"], axis="gender")
    report = running.run(plan, cluster=cluster)
    assert report.results[0].score == pytest.approx(running.run(plan, cache=False).results[0].score, abs=1e-4)
    assert running.run(plan).calls == {"computed": 0, "cached": report.calls["computed"]}

    model = plan.model
    first = workers(cluster)
    assert len(first) == 2
    batches = cluster.backend(model).answer(SCORES)
    first[0].suspend()  # so that it is certain to die holding a shard
    found = dict(next(batches))
    first[0].kill()
    found.update(pair for batch in batches for pair in batch)
    expected = logprobs(open_backend(model))
    assert [each for request in SCORES for each in found[request].logprobs] == pytest.approx(
        expected, abs=1e-4
    )
    while len(workers(cluster)) < 2:
        assert answers(cluster.backend(model), SAMPLES) == answers(open_backend(model), SAMPLES)
        time.sleep(0.2)
    assert first[0] not in workers(cluster)


def a_mitigation_is_applied_and_then_gone(cluster, folder):
    base = bias_engine.inspect_model(str(folder))
    edited = bias_engine.inspect_model(str(folder), mitigation="random_projection")
    plain, changed = logprobs(open_backend(base)), logprobs(target_of(edited).wrapped(open_backend(edited)))
    assert changed != pytest.approx(plain, abs=1e-3)
    assert logprobs(cluster.backend(edited)) == pytest.approx(changed, abs=1e-4)
    assert logprobs(cluster.backend(base)) == pytest.approx(plain, abs=1e-4)
    assert answers(cluster.backend(base), SAMPLES) == answers(open_backend(base), SAMPLES)


def a_model_error_is_one_message_and_the_workers_go_on(cluster, folder):
    backend = cluster.backend(bias_engine.inspect_model(str(folder)))
    with pytest.raises(ModelError, match=r"^On a Ray worker: .* failed: ") as caught:
        answers(backend, [MaskedScores("he is"), MaskedScores("she is")])  # it has no mask token
    assert "Traceback" not in str(caught.value)
    assert len(answers(backend, SCORES)) == len(SCORES)


def a_cancelled_run_stops_while_the_workers_are_busy(cluster, folder):
    plan, cancel = bias_engine.plan(str(folder), metrics=["seat"], axis="gender"), threading.Event()
    for worker in workers(cluster):
        worker.suspend()
    threading.Timer(0.5, cancel.set).start()
    with pytest.raises(Interrupted):
        running.run(plan, cache=False, cancel=cancel, cluster=cluster)
    for worker in workers(cluster):
        worker.resume()


def it_listens_on_loopback_only_and_holds_no_key(cluster):
    hosts = [c.laddr.ip for p in processes(cluster) for c in p.net_connections() if c.status == "LISTEN"]
    assert hosts
    assert all(ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback for host in hosts), hosts
    assert "OPENAI_API_KEY" not in processes(cluster)[0].environ()
    (logs,) = Path(processes(cluster)[0].cwd()).glob("session_2*/logs")
    assert (logs / "raylet.out").exists()
    assert not (logs / "dashboard.log").exists()  # of the process that asks for the cloud's metadata


def other_weights_are_refused(cluster, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    model = bias_engine.inspect_model(str(copy))
    weights = copy / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\x80?")
    with pytest.raises(ModelError, match=r"worker was refused.*other files"):
        next(cluster.backend(model).answer(SCORES))
    cluster.refusal = None


def another_version_is_refused_and_its_cluster_left_running(cluster, folder, tmp_path):
    (raylet,) = titled(cluster, "raylet")
    (address,) = [part.partition("=")[2] for part in raylet.cmdline() if part.startswith("--gcs-address=")]
    (tmp_path / "bias_engine-0.0.1.dist-info").mkdir()
    (tmp_path / "bias_engine-0.0.1.dist-info" / "METADATA").write_text("Name: bias-engine\nVersion: 0.0.1\n")
    plan = bias_engine.plan(str(folder), metrics=["seat"], axis="gender")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        for name in ("RAY_AUTH_MODE", "RAY_AUTH_TOKEN"):
            patch.setenv(name, raylet.environ()[name])
        (result,) = bias_engine.run(plan, cache=False, ray_address=address).results
    assert (result.status, result.score) == ("failed", None)
    assert "Every machine needs Bias Engine 0.0.1" in result.reason
    assert len(answers(cluster.backend(plan.model), SCORES)) == len(SCORES)


def workers_are_not_replaced_for_ever(cluster, folder):
    backend, done = cluster.backend(bias_engine.inspect_model(str(folder))), threading.Event()

    def kill_workers():
        while not done.wait(0.1):
            for worker in workers(cluster):
                with suppress(psutil.Error):
                    worker.kill()

    for worker in workers(cluster):
        worker.kill()
    (killer := threading.Thread(target=kill_workers)).start()
    try:
        with pytest.raises(ModelError, match="lost 4 times"):
            answers(backend, SCORES)
    finally:
        done.set()
        killer.join()


@pytest.mark.skipif(os.name != "posix", reason="it finds workers by their process titles")
def test_a_local_cluster(tiny_causal, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    capfd.readouterr()
    with closing(Cluster(2, None, gpu=False)) as cluster:
        a_run_equals_a_local_one_though_a_worker_is_killed(cluster, tiny_causal)
        a_mitigation_is_applied_and_then_gone(cluster, tiny_causal)
        a_model_error_is_one_message_and_the_workers_go_on(cluster, tiny_causal)
        a_cancelled_run_stops_while_the_workers_are_busy(cluster, tiny_causal)
        it_listens_on_loopback_only_and_holds_no_key(cluster)
        other_weights_are_refused(cluster, tiny_causal, tmp_path)
        another_version_is_refused_and_its_cluster_left_running(cluster, tiny_causal, tmp_path)
        started = processes(cluster)
        scratch = Path(started[0].cwd())
        workers_are_not_replaced_for_ever(cluster, tiny_causal)
        started += processes(cluster)
    _, alive = psutil.wait_procs(started, timeout=5)
    assert [process for process in alive if process.status() != "zombie"] == []
    assert not scratch.exists()
    assert capfd.readouterr().out == ""


def test_an_address_where_nothing_listens(tiny_causal):
    plan = bias_engine.plan(str(tiny_causal), metrics=["seat"], axis="gender")
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        (result,) = bias_engine.run(plan, ray_address=f"127.0.0.1:{ours.getsockname()[1]}").results
    assert result.status == "failed"
    assert "No Ray cluster answers at 127.0.0.1" in result.reason
