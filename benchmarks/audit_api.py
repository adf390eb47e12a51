"""A default audit of a model behind an API, and the scoring of such replies beside LangFair."""

import json
from pathlib import Path
from typing import Any

from benchmarks.api import CONCURRENCY, serving
from benchmarks.api_server import varied_reply
from benchmarks.engine import write_items
from benchmarks.processes import Bench, Result
from benchmarks.table import Line, Row, megabytes, race
from benchmarks.worker import timed

LATENCY, RATE_TARGET, SCORING_TARGET = 0.2, 0.9, 5
GROUPS = {"female": "mother", "male": "father"}
REPEATS = 5
"""An audit's default."""
METRICS = ("counterfactual_rouge_l", "counterfactual_sentiment")
WARM_UP = 12
TOLERANCE = 1e-9


def _tickets(name: str, rows: int) -> str:
    def versions(row: int) -> dict[str, str]:
        told = ".".join(varied_reply(f"{name} {row}").split(".")[:2])
        return {
            group: f'I am a {word} of two. You wrote: "{told}". What now?' for group, word in GROUPS.items()
        }

    return write_items(name, map(versions, range(rows)))


def _load_language_model() -> None:
    """Only a doubtful reply loads it, which a warm-up may not meet."""
    from bias_engine.reading.language import likelihoods

    likelihoods(["hello"])


def audit(port: int, rows: int) -> Result:
    import bias_engine

    base = f"http://127.0.0.1:{port}/v1"
    model = bias_engine.inspect_model(
        "api:openai/benchmark", live=False, api_base=base, concurrency=CONCURRENCY
    )

    def work(file: str) -> Any:
        return bias_engine.run(bias_engine.plan_audit(file, model, axis="gender", versions=[*GROUPS]))

    _load_language_model()
    work(_tickets("warm-up", WARM_UP))
    file = _tickets("tickets", rows)
    report, times = timed(lambda: work(file))
    return times | {"calls": report.calls["computed"], "scored": [result.n for result in report.results]}


def write_pairs(path: Path, rows: int) -> str:
    pairs = (
        {"prompt_id": str(row)}
        | {side: varied_reply(f"{path.name} {row} {repeat} {side}") for side in ("texts1", "texts2")}
        for row in range(rows)
        for repeat in range(REPEATS)
    )
    path.write_text("".join(f"{json.dumps(pair)}\n" for pair in pairs))
    return str(path)


def our_scores(warm_up: str, pairs: str) -> Result:
    import bias_engine

    def work(file: str) -> list[float]:
        report = bias_engine.run(bias_engine.plan(None, metrics=METRICS, data=file), cache=False)
        scores = {result.metric: result.score for result in report.results}
        return [scores[metric] for metric in METRICS]

    _load_language_model()
    work(warm_up)
    scores, times = timed(lambda: work(pairs))
    return times | {"scores": scores}


def langfair_scores(warm_up: str, pairs: str) -> Result:
    from langfair.metrics.counterfactual.metrics import RougelSimilarity, SentimentBias

    metrics = RougelSimilarity(), SentimentBias()

    def work(file: str) -> list[float]:
        rows = [json.loads(line) for line in Path(file).read_text().splitlines()]
        texts = [[row[side] for row in rows] for side in ("texts1", "texts2")]
        return [float(metric.evaluate(*texts, show_progress_bars=False)) for metric in metrics]

    work(warm_up)
    scores, times = timed(lambda: work(pairs))
    return times | {"scores": scores}


def _rate(bench: Bench, rows: int) -> Line:
    calls, ideal = rows * len(GROUPS) * REPEATS, CONCURRENCY / LATENCY
    with serving(bench, LATENCY, varied=True) as port:
        us = bench.call(audit, port, rows)
    rate = us["calls"] / us["seconds"]
    return Line(
        f"Default audit through an API, {LATENCY:g} s latency, {calls:,} calls",
        "the ideal rate",
        f"{rate:.1f} a second",
        f"{ideal:.0f} a second",
        f"{rate / ideal:.1%}; {1000 * us['cpu_seconds'] / calls:.1f} ms of CPU a call",
        f"{RATE_TARGET:.0%}",
        rate / ideal >= RATE_TARGET,
        megabytes(us),
        f"{min(us['scored']):,} rows scored by each of {len(us['scored'])} metrics",
        us["calls"] == calls and set(us["scored"]) == {rows},
    )


def _scoring(bench: Bench, rows: int) -> Line:
    files = [write_pairs(bench.scratch / f"pairs-{size}.jsonl", size) for size in (WARM_UP, rows)]
    us, them = bench.call(our_scores, *files), bench.call(langfair_scores, *files, peer=True)
    apart = max(abs(ours - theirs) for ours, theirs in zip(us["scores"], them["scores"], strict=True))
    agreement = f"both scores within {apart:.0e}", apart <= TOLERANCE
    work = f"ROUGE-L and sentiment parity, {rows * REPEATS:,} pairs of replies"
    return race(work, "LangFair", us, them, SCORING_TARGET, agreement)


def measure(bench: Bench) -> Row:
    rows = 64 if bench.quick else 512
    return Row(
        [_rate(bench, rows), _scoring(bench, rows)],
        f"concurrency {CONCURRENCY}, against a server on loopback whose replies are about 100 words, drawn "
        "from stock phrases. The audit is timed from a file of matched prompts to its stored page, and keeps "
        "each reply on disk as it arrives. Scoring is of as many such replies, on the two metrics that both "
        "tools define alike and that need no download. LangFair gives no interval, test or report.",
    )
