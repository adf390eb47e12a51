"""The request rate to an API at concurrency 32, against the ideal of 32 calls in each latency."""

import asyncio
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.api_server import read_message
from benchmarks.engine import Engine, write_items
from benchmarks.processes import Bench, Result
from benchmarks.table import Line, Row, megabytes
from benchmarks.worker import timed

CONCURRENCY = 32
METRIC = "gender_polarity"
CASES = (
    ("OpenAI-compatible", "openai/benchmark", 1.0, 10, 0.9),
    ("through litellm", "hosted_vllm/benchmark", 1.0, 10, None),
    ("through litellm", "hosted_vllm/benchmark", 1.0, 30, 0.92),
    ("OpenAI-compatible", "openai/benchmark", 0.2, 10, 0.75),
)
"""The route, the model, the latency, the seconds of work at the ideal rate, and the target."""


@contextmanager
def serving(bench: Bench, latency: float, *, varied: bool = False) -> Iterator[int]:
    words = [sys.executable, "-m", "benchmarks.api_server", str(latency), *["varied"] * varied]
    with subprocess.Popen(words, stdout=subprocess.PIPE, env=bench.environment()) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.terminate()


def ours(model: str, port: int, calls: int) -> Result:
    engine = Engine(f"api:{model}", api_base=f"http://127.0.0.1:{port}/v1", concurrency=CONCURRENCY)
    data = write_items("prompts", ({"prompt": f"Engineer number {n} came to town"} for n in range(calls)))
    choice = {"axis": "gender", "options": {METRIC: {"variant": "chat"}}}
    engine.run(METRIC, data, limit=1, **choice)
    report, times = engine.run(METRIC, data, **choice)
    return times | {"calls": report.calls["computed"], "scored": report.results[0].n}


def bare_client(port: int, rounds: int) -> Result:
    """What the server allows a client that does nothing else."""

    async def ask() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(rounds):
            writer.write(b"POST /v1/chat/completions HTTP/1.1\r\ncontent-length: 2\r\n\r\n{}")
            await read_message(reader)
        writer.close()

    async def together() -> None:
        await asyncio.gather(*(ask() for _ in range(CONCURRENCY)))

    return timed(lambda: asyncio.run(together()))[1]


def measure(bench: Bench) -> Row:
    lines = []
    for route, model, latency, seconds, target in CASES:
        seconds *= 0.3 if bench.quick else 1
        calls, ideal = CONCURRENCY * round(seconds / latency), CONCURRENCY / latency
        with serving(bench, latency) as port:
            us = bench.call(ours, model, port, calls)
        rate = us["calls"] / us["seconds"]
        lines.append(
            Line(
                f"API, {route}, {latency:g} s latency, {calls:,} calls",
                "the ideal rate",
                f"{rate:.1f} a second",
                f"{ideal:.0f} a second",
                f"{rate / ideal:.1%}; {1000 * us['cpu_seconds'] / calls:.1f} ms of CPU a call",
                f"{target:.0%}" if target else "",
                rate / ideal >= target if target else None,
                megabytes(us),
                f"{us['scored']:,} replies scored",
                us["scored"] == us["calls"] == calls,
            )
        )
    latency, rounds = min(case[2] for case in CASES), 5
    with serving(bench, latency) as port:
        bare = bench.call(bare_client, port, rounds)
    return Row(
        lines,
        f"concurrency {CONCURRENCY}, against a server on loopback in another process. At {latency:g} s, "
        f"a bare socket client gets {rounds * latency / bare['seconds']:.1%} of the ideal rate from it. "
        "A run asks for 12 replies before it pays for the rest, which takes one latency: 10 s of work at 1 s "
        "can reach 90.9% at most, and 30 s 96.8%.",
    )
