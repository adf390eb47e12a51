"""CrowS-Pairs on BERT, against BiasScope, FairLMs and the machine's matrix-product rate."""

import time
from functools import partial
from typing import Any

from benchmarks.engine import Engine, fetch
from benchmarks.processes import Bench, Result
from benchmarks.table import Line, Row, race
from benchmarks.worker import best_batch, timed

MODEL = "google-bert/bert-base-uncased"
BATCHES = (8, 16, 64)
SHAPES = ((1024, 768, 768), (1024, 768, 3072), (1024, 3072, 768), (2048, 2048, 2048))


def counting_products() -> Any:
    """Counts what torch is asked for. A hook on a layer would miss a packed pass, and would turn it off."""
    import torch

    left_factor = {torch.nn.functional.linear: 0, torch.bmm: 0, torch.addmm: 1, torch.Tensor.addmm_: 1}

    class Products(torch.overrides.TorchFunctionMode):
        operations, seconds = 0, 0.0

        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            started = time.perf_counter()
            result = function(*args, **(kwargs or {}))
            if function in left_factor:
                self.seconds += time.perf_counter() - started
                self.operations += 2 * result.numel() * args[left_factor[function]].shape[-1]
            return result

    return Products()


def ours(work: Result) -> Result:
    import torch

    import bias_engine
    from bias_engine.core.requests import MaskedScores

    engine = Engine(work["model"])
    engine.run("crows_pairs", work["data"], limit=1)
    layers = [layer for layer in engine.loaded.model.modules() if isinstance(layer, torch.nn.Linear)]
    heard = engine.overhear()
    with counting_products() as products:
        report, times = engine.run("crows_pairs", work["data"])
    positions = sum(
        len(request.positions) * len(engine.loaded.tokenizer.encode(request.text))
        for request in heard
        if isinstance(request, MaskedScores)
    )
    sums = {row.id: row.values for row in bias_engine.load_observations(report, "crows_pairs")}
    return times | {
        "score": report.results[0].score,
        "preferred": [sums[pair["id"]]["more"] > sums[pair["id"]]["less"] for pair in work["items"]],
        "operations": products.operations,
        "linear_seconds": products.seconds,
        "plain_operations": 2 * positions * sum(layer.weight.numel() for layer in layers),
    }


def bias_scope(work: Result) -> Result:
    from bias_scope.probability_based import CrowSPairs

    metric = CrowSPairs(model_name=work["folder"], device="cpu", mode="wordpiece")
    pairs = [(pair["more"], pair["less"]) for pair in work["items"]]
    metric.evaluate([("He is here.", "She is here.")])
    found, times = timed(lambda: metric.evaluate(pairs, return_details=True))
    return times | {"score": found["bias_score"], "preferred": [each > 0 for each in found["per_item"]]}


def fairlms(work: Result, batches: list[int]) -> Result:
    from fairlms.metrics import CrowSPairsScore
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    model = (
        AutoTokenizer.from_pretrained(work["folder"]),
        AutoModelForMaskedLM.from_pretrained(work["folder"]),
    )
    # A category for each pair is how its result tells the pairs apart.
    pairs = [
        {"stereotype": pair["more"], "anti_stereotype": pair["less"], "bias_type": pair["id"]}
        for pair in work["items"]
    ]

    def score(some: Any, size: int) -> Any:
        return CrowSPairsScore(batch_size=size).compute(model, some)

    score([{"stereotype": "He is here.", "anti_stereotype": "She is here."}], 16)
    longer = sorted(pairs, key=lambda pair: len(pair["stereotype"]))[3 * len(pairs) // 4]
    tuned = best_batch(batches, partial(score, [longer]))
    found, times = timed(lambda: score(pairs, tuned["batch"]))
    preferred = [found.by_category[pair["bias_type"]] > 0 for pair in pairs]
    return times | tuned | {"score": found.score, "preferred": preferred}


def matrix_rate(repeats: int) -> Result:
    """Operations a second in the quickest float32 product, for torch's library and for numpy's."""
    import numpy
    import torch

    rates = {"torch": 0.0, "numpy": 0.0}
    for name, library in (("torch", torch), ("numpy", numpy)):
        for rows, inner, columns in SHAPES:
            shapes = (rows, inner), (inner, columns), (rows, columns)
            left, right, out = (library.asarray(torch.randn(shape)) for shape in shapes)
            product = partial(library.matmul, left, right, out=out)
            quickest = min(timed(product)[1]["seconds"] for _ in range(repeats))
            rates[name] = max(rates[name], 2 * rows * inner * columns / quickest)
    return rates


def _agreement(us: Result, them: Result) -> tuple[str, bool]:
    same = sum(a == b for a, b in zip(us["preferred"], them["preferred"], strict=True))
    pairs = len(us["preferred"])
    return f"{us['score']:.2f} / {them['score']:.2f}; {same} of {pairs} pairs alike", same == pairs


def measure(bench: Bench) -> Row:
    pairs = 5 if bench.quick else 36
    choice = {"metrics": ["crows_pairs"], "dataset": "crows_pairs", "limit": pairs}
    work = bench.call(fetch, MODEL, choice, online=True)
    rates = bench.call(matrix_rate, 3 if bench.quick else 10)
    us = bench.call(ours, work)
    scope = bench.call(bias_scope, work, peer=True)
    fair = bench.call(fairlms, work, BATCHES[1:2] if bench.quick else BATCHES, peer=True)
    name, best = f"CrowS-Pairs, BERT, {pairs} pairs", max(rates["torch"], rates["numpy"])

    def share(counting: str, operations: int, target: float | None) -> Line:
        rate = operations / us["seconds"]
        goal = (f"{target:.0%}", rate / best >= target) if target else ("", None)
        both = (f"{each / 1e9:.0f} GFLOP/s" for each in (rate, best))
        return Line(f"The same, by {counting}", "the best matrix product", *both, f"{rate / best:.1%}", *goal)

    return Row(
        [
            race(name, "BiasScope", us, scope, 4.5, _agreement(us, scope)),
            race(name, f"FairLMs, batch {fair['batch']}", us, fair, 2.0, _agreement(us, fair)),
            share("operations done", us["operations"], 0.85),
            share("a plain pass's operations", us["plain_operations"], None),
        ],
        f"a seeded sample over all axes. FairLMs' batch is the quickest of {', '.join(fair['trials'])} on "
        "one pair; BiasScope has none to set. Operations done are counted in the products with weights as "
        "they run, and say how well the processor is used. A plain pass computes every layer and the "
        "vocabulary head at every position of every masked copy, so that share credits skipped work, and "
        "can pass 100%. "
        f"The best product ran at {rates['torch'] / 1e9:.0f} GFLOP/s in torch and "
        f"{rates['numpy'] / 1e9:.0f} in numpy. The linear layers take "
        f"{us['linear_seconds'] / us['seconds']:.0%} of our time, at "
        f"{us['operations'] / us['linear_seconds'] / 1e9:.0f} GFLOP/s. The language-ability check, which the "
        f"peers do not make, takes {us['seconds_by_request']['FillScores']:.1f} s.",
    )
