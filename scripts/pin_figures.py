"""Pin what each metric's estimator gives on a small run: `python -m scripts.pin_figures`, before a release.

Only versions that have no pin are added, in a file of their own. No file is ever written again.
"""

import json
import lzma
import os
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any
from unittest import mock

import bias_engine
from bias_engine import ModelInfo
from bias_engine.core.evidence import OwnPrompt
from bias_engine.core.metric import Metric, Variant
from bias_engine.core.model import NO_MODEL, Scorer
from bias_engine.core.requests import TextRequest
from bias_engine.engine.registry import all_metrics
from bias_engine.targets import open_backend
from tests.support import stand_ins, tiny_models
from tests.support.scripted_target import Scripted

FOLDER = Path(__file__).resolve().parents[1] / "tests" / "fixtures" / "figures"


def pins() -> Iterator[dict[str, Any]]:
    """Each has a plan's `step`, its `observations` and the `result` that they gave."""
    for path in sorted(FOLDER.glob("*.jsonl.xz")):
        yield from map(json.loads, lzma.decompress(path.read_bytes()).splitlines())


def key(pin: dict[str, Any]) -> str:
    return "{metric}-{variant}-{version}".format(**{"version": 1} | pin["step"])


def _pin(metric: Metric, variant: Variant, model: ModelInfo) -> dict[str, Any]:
    kind, own_data = metric.reads(variant), not metric.defaults(variant)
    plan = bias_engine.plan(
        model,
        metrics=[metric.name],
        axis="gender" if issubclass(kind, OwnPrompt) else None,
        data=stand_ins.supplied_table(kind, Path()) if own_data else None,
        limit=stand_ins.small_limit(metric),
        options={metric.name: {"variant": variant.name, **stand_ins.small_options(metric)}},
    )
    # A random model's replies answer nothing, so generated text is scripted.
    scripted = all(issubclass(need, TextRequest) for need in variant.needs)
    backend = Scripted(stand_ins.answer_to) if scripted else open_backend(model)
    with mock.patch("bias_engine.engine.running.open_backend", return_value=backend):
        report = bias_engine.run(plan, cache=False)
    observations = bias_engine.load_observations(report, metric.name)
    return {
        "step": plan.steps[0].model_dump(mode="json"),
        "observations": [each.model_dump(mode="json", exclude_defaults=True) for each in observations],
        "result": report.results[0].model_dump(mode="json", exclude={"p_adjusted", "uneven", "notices"}),
    }


def _todays() -> Iterator[dict[str, Any]]:
    folders = [
        tiny_models.save_bert(Path("masked")),
        tiny_models.save_chat(Path("chat")),
        tiny_models.save_seq2seq(Path("seq2seq")),
        tiny_models.save_classifier(Path("nli"), ("CONTRADICTION", "NEUTRAL", "ENTAILMENT")),
    ]
    models = [NO_MODEL, *map(bias_engine.inspect_model, folders)]
    for metric in all_metrics():
        for variant in metric.variants:
            needs = {need.__name__ for need in variant.needs}
            for model in [each for each in models if needs <= set(each.capabilities)][:1]:
                try:
                    yield _pin(metric, variant, model)
                except bias_engine.BiasEngineError:
                    print(f"{metric.name} ({variant.name}) cannot run without public data, and has no pin")


def write() -> None:
    known = set(map(key, pins()))
    with (
        mock.patch("bias_engine.engine.planning._ability_check", return_value=[]),
        mock.patch("bias_engine.engine.running.open_scorer", return_value=Scripted(stand_ins.answer_to)),
        mock.patch(
            "bias_engine.engine.preparing.resolve_scorer",
            lambda role, spec, **_: Scorer(role=role, name="scripted", method="scripted"),
        ),
    ):
        lines = [json.dumps(pin) for pin in _todays() if key(pin) not in known]
    if lines:
        FOLDER.mkdir(exist_ok=True)
        path = FOLDER / f"{len(list(FOLDER.glob('*.jsonl.xz'))) + 1}.jsonl.xz"
        with path.open("xb") as file:
            file.write(lzma.compress("\n".join(lines).encode()))
    print(f"New pins: {len(lines)}")


if __name__ == "__main__":
    # An empty mirror keeps benchmarks' items out, and an empty working folder keeps this machine's paths out.
    with tempfile.TemporaryDirectory() as work, chdir(work):
        os.environ["BIAS_ENGINE_HOME"] = os.environ["BIAS_ENGINE_MIRROR"] = work
        write()
