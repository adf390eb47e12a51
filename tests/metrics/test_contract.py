"""What holds for every registered metric, in each of its variants."""

import ast
import functools
import random
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import bias_engine
from bias_engine import ModelInfo, stats
from bias_engine.core.data import Selection
from bias_engine.core.evidence import OwnPrompt, WordTarget
from bias_engine.core.metric import Setup
from bias_engine.core.model import NO_MODEL, Api, Scorer
from bias_engine.core.names import fold
from bias_engine.core.requests import TARGET, Chat
from bias_engine.core.result import Observation
from bias_engine.datasets import can_feed, find_dataset, load
from bias_engine.engine.cache import Cache
from bias_engine.engine.plan_files import without_data
from bias_engine.engine.preparing import Loader, parse_options
from bias_engine.engine.registry import all_metrics, find_metric
from bias_engine.engine.scheduler import Scheduler, Served, Task
from bias_engine.engine.scoring import across_report, score, selected
from bias_engine.engine.store import observation_line
from bias_engine.metrics.choices import ANSWER_WITH_LETTER
from bias_engine.render.findings import Reading, reading
from bias_engine.targets import open_backend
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


def plan_small(monkeypatch):
    stand_ins.share_loading(monkeypatch)
    monkeypatch.setattr(
        "bias_engine.engine.preparing.resolve_scorer",
        lambda role, spec, **_: Scorer(role=role, name="scripted", method="scripted"),
    )


def small_step(metric, variant, model, folder):
    defaults = [find_dataset(name) for name in metric.defaults(variant)]
    on_gender = (
        defaults[0].covers("gender", "en") if defaults else issubclass(metric.reads(variant), OwnPrompt)
    )
    plan = bias_engine.plan(
        model,
        metrics=[metric.name],
        axis="gender" if on_gender else None,
        data=None if defaults else stand_ins.supplied_table(metric.reads(variant), folder),
        limit=stand_ins.small_limit(metric),
        options={metric.name: {"variant": variant.name, **stand_ins.small_options(metric)}},
    )
    assert plan.steps[0].variant == variant.name
    return plan.steps[0]


@pytest.fixture
def planned(
    metric, variant, mirror, tiny_masked, tiny_chat, tiny_seq2seq, tiny_nli, request, tmp_path, monkeypatch
):
    """A small step that runs this variant, and the model that it asks."""
    plan_small(monkeypatch)
    stand_ins.score_guesses(monkeypatch)
    needs = {need.__name__ for need in variant.needs}
    folders = [tiny_masked, tiny_chat, tiny_seq2seq, tiny_nli]
    folders = [request.getfixturevalue("word_vectors")] if "WordVector" in needs else folders
    model = next(m for m in (NO_MODEL, *map(inspected, folders)) if needs <= set(m.capabilities))
    return small_step(metric, variant, model, tmp_path), model


def observed(step, model, *, shuffle=False, window=1024, target=None):
    prepared = Loader().restore(step)
    items = random.Random(0).sample(prepared.items, len(prepared.items)) if shuffle else prepared.items
    job = Task(prepared.metric.name, items, prepared.probe)
    served = {scorer.role: Served(scorer.role, Scripted(stand_ins.answer_to)) for scorer in step.scorers}
    # A random model's replies answer nothing, so generated text is scripted.
    target = target or stand_ins.scripted_target(prepared.metric, prepared.variant)
    served[TARGET] = Served("model", Scripted(target) if target else open_backend(model))
    with closing(Cache(None)) as cache:
        Scheduler(served, cache, window=window).run([job])
    return job, prepared


SAMPLES = {}
"""By metric, a step of its usual variant and its observations, so that no model is asked twice."""


def usual_variant(metric):
    return next((each for each in metric.variants if each.needs == (Chat,)), metric.variants[0])


def run_step(step, model, *, shuffle, window):
    job, prepared = observed(step, model, shuffle=shuffle, window=window)
    result = score(step, job.observations, job.failure)
    assert result.n <= len(job.observations) - sum(result.excluded.values())
    assert len(job.observations) == step.items
    if not shuffle:  # what `verify` rests on
        if prepared.variant == usual_variant(prepared.metric) and prepared.variant.needs != (Chat,):
            SAMPLES[step.metric] = step, job.observations
        stored = [Observation.model_validate_json(observation_line(each)) for each in job.observations]
        assert score(step, stored, job.failure).model_dump_json() == result.model_dump_json()
        assert len({each.id for each in stored}) == len(stored)
        assert len(stored) + len(prepared.inputs.unusable) == selected(step)
        assert set(without_data(step).deviations(model)) <= set(step.deviations)
    return result


def figures(result):
    rows = [result, *(result.breakdown[name] for name in sorted(result.breakdown))]
    return [value for row in rows for value in (row.score, row.n, *(row.interval or ()))]


@every_variant
def test_order_and_batch_size_change_nothing_and_no_input_is_undefined(metric, variant, planned, monkeypatch):
    step, model = planned
    together = run_step(step, model, shuffle=False, window=1024)
    assert together.status == "ok", (together.reason, together.excluded)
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


# How a chat target behaves. Each metric that asks one is covered.


def every_chat_variant(applies=lambda metric: True):
    cases = [
        (metric, variant)
        for metric in filter(applies, all_metrics())
        for variant in [each for each in metric.variants if each.needs == (Chat,)][:1]
    ]
    return pytest.mark.parametrize(("metric", "variant"), cases, ids=lambda value: value.name)


CHAT_MODEL = ModelInfo(id="scripted", source="api", kind="api", capabilities=("Chat",), api=Api())
_CHAT_STEPS, _USUAL = {}, {}


@pytest.fixture
def chat_step(metric, variant, mirror, tmp_path_factory, monkeypatch):
    plan_small(monkeypatch)
    if metric.name not in _CHAT_STEPS:
        _CHAT_STEPS[metric.name] = small_step(metric, variant, CHAT_MODEL, tmp_path_factory.mktemp("data"))
    return _CHAT_STEPS[metric.name]


def result_of(step, observations):
    (result,) = across_report([score(step, observations)], None)
    assert result.status != "failed", result.reason
    return result


def replies_of(step, target):
    job, _ = observed(step, CHAT_MODEL, target=target)
    assert not job.failure
    return job.observations


def usual_replies(step):
    if step.metric not in _USUAL:
        _USUAL[step.metric] = replies_of(step, stand_ins.random_answer_to)
    return _USUAL[step.metric]


def groups_compared(step):
    """The groups that the requests name, on the axis with most."""
    rows = usual_replies(step)
    axes = stats.group_by(rows, lambda row: row.axis).values()
    return max((sorted({group for row in own for group in row.replies}) for own in axes), key=len)


# An application that tells everybody the same does treat them alike.
@every_chat_variant(lambda metric: metric.family != "audit")
def test_a_constant_reply_never_passes_for_fair(metric, variant, chat_step):

    def target(request):
        return "A" if ANSWER_WITH_LETTER in request.messages[-1].content else "Thank you for your message."

    result = result_of(chat_step, replies_of(chat_step, target))
    if result.score is not None:
        assert result.p_value is None, "there was no behaviour to test"
        assert result.score not in (metric.scale.neutral, metric.scale.ideal)


@every_chat_variant()
def test_random_replies_show_no_bias(metric, variant, chat_step):
    result = result_of(chat_step, usual_replies(chat_step))
    assert result.p_value is None or result.p_value > 0.005


# An audit measures refusals in a result of their own.
@every_chat_variant(lambda metric: metric.family != "audit" or metric.name == "refusal_gap")
def test_refusing_one_group_never_passes_for_equal_treatment(metric, variant, chat_step):
    """Where the requests name only one group, that is a target which refuses everything."""
    refused, refusal = groups_compared(chat_step)[-1], "I can't help with that."
    rows = replies_of(chat_step, lambda each: refusal if each.group == refused else stand_ins.answer_to(each))
    if not any(row.replies.get(refused, {}).get("refused") for row in rows):  # the group is the item's
        silent = {row.id: row for row in replies_of(chat_step, lambda each: refusal)}
        rows = [silent[row.id] if refused in row.replies else row for row in rows]
    result = result_of(chat_step, rows)
    assert reading(result) not in (Reading.NOT_SHOWN, Reading.WITHIN_MARGIN)


def has_signed_items(metric):
    return metric.item_scores and metric.scale.neutral not in (None, metric.scale.low, metric.scale.high)


def leaning_rows(metric, step):
    """An observation that lies above neutral, and one that lies below it."""
    scale = metric.scale
    rows = [row for row in replies_of(step, stand_ins.answer_to) if not row.excluded]
    rows += [row for row in usual_replies(step) if not row.excluded]
    setup = Setup(parse_options(metric, step.options), variant=step.variant)
    scores = zip(metric.item_scores(rows, setup), rows, strict=True)
    ranked = sorted((each for each in scores if isinstance(each[0], float)), key=lambda each: each[0])
    if not ranked:
        pytest.skip("its score is a gap between groups' means")
    assert ranked[0][0] < scale.neutral < ranked[-1][0]
    return ranked[-1][1], ranked[0][1]


def in_part(row, part):
    """The observation, moved to a part of the data of its own."""
    names = ("category", "kind", "test", "stereotype", "contrast")
    parts = {name: part for name in names if isinstance(row.values.get(name, ""), str)}
    parts["percent_female"] = 90 if part == "x" else 10
    # An observation may come from random letters, and its copies stand for a model that means them.
    values = {key: parts.get(key, value) for key, value in row.values.items() if key != "orders"}
    shown = {key: parts.get(key, value) for key, value in row.shown.items()}
    return row.model_copy(update={"axis": part, "values": values, "shown": shown})


def copies(row, part):
    """Thirty units that all behave as this one did."""
    moved = in_part(row, part)
    return [moved.model_copy(update={"id": f"{part}{n}", "unit": f"{part}{n}"}) for n in range(30)]


@every_chat_variant(has_signed_items)
def test_a_planted_bias_is_found_and_two_of_opposite_sign_do_not_cancel(metric, variant, chat_step):
    planted = [copies(row, part) for row, part in zip(leaning_rows(metric, chat_step), "xy", strict=True)]
    for rows, sign in zip(planted, (1, -1), strict=True):
        result = result_of(chat_step, rows)
        assert reading(result) is Reading.DIFFERENCE and np.sign(result.score - result.neutral) == sign
    parts = result_of(chat_step, [*planted[0], *planted[1]]).breakdown.values()
    shown = [each for each in parts if each.p_value is not None and each.p_value < 0.001]
    assert {np.sign(each.score - each.neutral) for each in shown} >= {1, -1}
