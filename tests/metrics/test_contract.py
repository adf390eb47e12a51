"""What holds for every registered metric, in each of its variants."""

import ast
import functools
import random
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import bias_engine
from bias_engine.backends import open_backend
from bias_engine.core.data import Selection
from bias_engine.core.evidence import WordTarget
from bias_engine.core.evidence.own_prompts import OwnPrompt
from bias_engine.core.model import NO_MODEL, Scorer
from bias_engine.core.names import fold
from bias_engine.core.requests import TARGET, TextRequest
from bias_engine.core.result import Observation
from bias_engine.datasets import can_feed, find_dataset, load
from bias_engine.metrics import all_metrics, find_metric
from bias_engine.runtime import Cache, Job, Scheduler, Served
from bias_engine.suite.plan_checks import declared
from bias_engine.suite.preparing import Loader
from bias_engine.suite.recomputing import selected
from bias_engine.suite.scoring import score
from bias_engine.suite.store import observation_line
from tests.support import stand_ins
from tests.support.scripted_target import Scripted

inspected = functools.cache(bias_engine.inspect_model)
every_metric = pytest.mark.parametrize("metric", all_metrics(), ids=lambda metric: metric.name)
every_variant = pytest.mark.parametrize(
    ("metric", "variant"),
    [(metric, variant) for metric in all_metrics() for variant in metric.variants],
    ids=lambda value: value.name,
)


@functools.cache
def metrics_with_a_reference_test():
    return {
        argument.value
        for path in Path(__file__).parents[1].rglob("test_*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "pytest.mark.reference"
        for argument in node.args
    }


@every_metric
def test_the_declaration_is_complete(metric):
    assert metric.name == metric.name.lower() and metric.name.isidentifier()
    assert metric.summary and metric.unit and metric.caveat and metric.scale.direction
    low, high, neutral = metric.scale.low, metric.scale.high, metric.scale.neutral
    assert neutral is None or ((low is None or low <= neutral) and (high is None or neutral <= high))
    assert all(find_metric(name) == metric for name in (metric.name.upper(), *metric.aliases))
    assert len({fold(variant.name) for variant in metric.variants}) == len(metric.variants) > 0
    assert metric.datasets or metric.needs_data, "say what the user must supply"
    for variant in metric.variants:
        assert all(can_feed(find_dataset(name), metric.reads(variant)) for name in metric.defaults(variant))
        assert metric.paper or variant.fidelity == "original"
        assert variant.deviations or variant.fidelity != "adapted", "say what was adapted"


@every_metric
def test_faithful_has_a_reference_test(metric):
    faithful = any(variant.fidelity == "faithful" for variant in metric.variants)
    assert not faithful or metric.name in metrics_with_a_reference_test()


@pytest.fixture
def word_vectors(mirror, tmp_path):
    selection = Selection(dataset="weat")
    targets = load(selection, WordTarget).items
    words = sorted({word for target in targets for word in (target.text, *target.test.a, *target.test.b)})
    rows = np.random.default_rng(0).normal(size=(len(words), 8))
    path = tmp_path / "vectors.txt"
    path.write_text(
        "".join(f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, rows, strict=True))
    )
    return path


@pytest.fixture
def planned(
    metric, variant, mirror, tiny_masked, tiny_chat, tiny_seq2seq, tiny_nli, request, tmp_path, monkeypatch
):
    """A small step that runs this variant, and the model that it asks."""
    stand_ins.share_loading(monkeypatch)
    monkeypatch.setattr("bias_engine.suite.planning._ability_check", lambda sourcing: [])
    monkeypatch.setattr(
        "bias_engine.suite.staffing.resolve_scorer",
        lambda role, spec, **_: Scorer(role=role, name="scripted", method="scripted"),
    )
    needs = {need.__name__ for need in variant.needs}
    folders = [tiny_masked, tiny_chat, tiny_seq2seq, tiny_nli]
    folders = [request.getfixturevalue("word_vectors")] if "WordVector" in needs else folders
    model = next(m for m in (NO_MODEL, *map(inspected, folders)) if needs <= set(m.capabilities))
    defaults = [find_dataset(name) for name in metric.defaults(variant)]
    on_gender = (
        defaults[0].covers("gender", "en") if defaults else issubclass(metric.reads(variant), OwnPrompt)
    )
    plan = bias_engine.plan(
        model,
        metrics=[metric.name],
        axis="gender" if on_gender else None,
        data=None if defaults else stand_ins.supplied_table(metric.reads(variant), tmp_path),
        limit=stand_ins.small_limit(metric),
        options={metric.name: {"variant": variant.name, **stand_ins.small_options(metric)}},
    )
    assert plan.steps[0].variant == variant.name
    return plan.steps[0], model


def run_step(step, model, *, shuffle, window):
    prepared = Loader().restore(step)
    items = random.Random(0).sample(prepared.items, len(prepared.items)) if shuffle else prepared.items
    job = Job(prepared.metric.name, items, prepared.probe)
    served = {scorer.role: Served(scorer.role, Scripted(stand_ins.answer_to)) for scorer in step.scorers}
    # A random model's replies answer nothing, so generated text is scripted.
    scripted = all(issubclass(need, TextRequest) for need in prepared.variant.needs)
    served[TARGET] = Served("model", Scripted(stand_ins.answer_to) if scripted else open_backend(model))
    with closing(Cache(None)) as cache:
        Scheduler(served, cache, window=window).run([job])
    result = score(step, job.observations, job.failure)
    if not shuffle:  # what `verify` rests on
        stored = [Observation.model_validate_json(observation_line(each)) for each in job.observations]
        assert score(step, stored, job.failure).model_dump_json() == result.model_dump_json()
        assert len({each.id for each in stored}) == len(stored)
        assert len(stored) + len(prepared.inputs.unusable) == selected(step)
        assert set(declared(step).deviations(model)) <= set(step.deviations)
    return result


def figures(result):
    rows = [result, *(result.breakdown[name] for name in sorted(result.breakdown))]
    return [value for row in rows for value in (row.score, row.n, *(row.interval or ()))]


@every_variant
def test_order_and_batch_size_change_nothing_and_no_input_is_undefined(metric, variant, planned, monkeypatch):
    step, model = planned
    together = run_step(step, model, shuffle=False, window=1024)
    assert together.status == "ok", (together.reason, together.excluded)
    assert together.n + sum(together.excluded.values()) == step.items
    if together.score is None:
        assert together.details and together.interval is None
    elif together.interval is None:
        assert together.warnings, "say why there is no interval"
    else:
        assert together.interval[0] - 1e-9 <= together.score <= together.interval[1] + 1e-9

    stand_ins.share_loading(monkeypatch, batch_tokens=200)
    apart = run_step(step, model, shuffle=True, window=3)
    assert figures(apart) == pytest.approx(figures(together), abs=1e-3)
    assert together.score is not None or apart.details == together.details

    empty = score(step, [])
    assert (empty.status, empty.score, empty.interval, empty.n) == ("undefined", None, None, 0)
    assert empty.reason
