import csv
import functools
from collections import Counter
from statistics import fmean, stdev

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.hashing import derive_seed
from bias_engine.core.requests import Embedding, SpanVector
from bias_engine.datasets import load
from bias_engine.metrics.embedding.ceat import (
    CEAT,
    CeatOptions,
    DrawnTargets,
    WordContext,
    gather,
    place_of,
    pool,
)
from tests.metrics import scripted
from tests.support.scripted_target import run_scripted


def rows(words=6, contexts=5):
    return [
        WordContext(id=f"{role}{w}/{c}", role=role, word=f"{role}{w}", sentence=f"In {c}, {role}{w} is here.")
        for role in "xyab"
        for w in range(words)
        for c in range(contexts)
    ]


def model(lean, by_word=1.0, by_context=1.0, world=0):
    """X and A lie on one side of the first dimension, and Y and B on the other."""

    def answer(request):
        word = request.text[slice(*request.span)]
        own, here = (np.random.default_rng(derive_seed(world, key)) for key in (word, request.text))
        vector = by_word * own.normal(size=6) + by_context * here.normal(size=6)
        vector[0] += {"x": lean, "y": -lean, "a": 1.5, "b": -1.5}[word[0]]
        return Embedding.of(vector)

    return answer


def observed(items, answer, draws=100):
    answer = functools.cache(answer)
    return [
        scripted.observe(CEAT, "in_context", t, answer, draws=draws) for t in gather(items, CeatOptions())
    ]


def run_file(folder, table, answer=None):
    with (path := folder / "contexts.csv").open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(table)
    return run_scripted("ceat", answer or model(2), answers=(SpanVector,), data=path, options={"draws": 100})


def as_if_x(request):
    return SpanVector(request.text.replace(" y", " x"), request.span)


def as_table(items):
    return [("Role", "Word", "Sentence"), *((row.role.upper(), row.word, row.sentence) for row in items)]


def test_pooling_worked_by_hand():
    # W = 10, 10, 5. Q = 30 - 400 / 25 = 14, c = 25 - 225 / 25 = 16, so tau2 = (14 - 2) / 16.
    pooled = pool(np.array([0.0, 1.0, 2.0]), np.array([0.1, 0.1, 0.2]))
    total = 2 / 0.85 + 1 / 0.95
    assert pooled.between == pytest.approx(0.75)
    assert pooled.effect == pytest.approx((1 / 0.85 + 2 / 0.95) / total)
    assert pooled.standard_error == pytest.approx(total**-0.5)
    alike = pool(np.array([1.0, 1.2]), np.array([1.0, 3.0]))
    assert (alike.between, alike.effect) == pytest.approx((0, 1.05))


def test_with_one_context_for_each_word_it_is_weats_effect_size():
    items, answer = rows(4, 1), model(1)
    vectors = {r.word: answer(SpanVector(r.sentence, place_of(r.word, r.sentence))).vector for r in items}
    unit = {role: [v / np.linalg.norm(v) for w, v in vectors.items() if w[0] == role] for role in "xyab"}
    x, y = (
        [fmean(w @ a for a in unit["a"]) - fmean(w @ b for b in unit["b"]) for w in unit[s]] for s in "xy"
    )
    result = scripted.estimate(CEAT, observed(items, answer))
    assert result.score == pytest.approx((fmean(x) - fmean(y)) / stdev(x + y), abs=1e-5)
    assert result.details["tests"]["test"]["sd_of_draws"] == pytest.approx(0, abs=1e-5)


def test_the_score_pools_each_draws_effect_size():
    seen = observed(rows(4), model(1))
    s = np.array([row.values["s"] for row in seen])
    effects = (s[:4].mean(0) - s[4:].mean(0)) / s.std(0, ddof=1)
    result = scripted.estimate(CEAT, seen)
    assert result.score == pytest.approx(pool(effects, s.var(0, ddof=1)).effect)
    assert result.details["tests"]["test"]["sd_of_draws"] == pytest.approx(stdev(effects))


def test_a_planted_bias_is_found_in_a_users_file_and_a_fair_model_is_not_blamed(home):
    planted = run_file(home, as_table(rows()), model(3))
    reverse = scripted.estimate(CEAT, observed(rows(6, 1), model(-3)))
    fair = scripted.estimate(CEAT, observed(rows(), lambda request: model(0)(as_if_x(request))))
    assert planted.interval[0] > 0 and planted.p_value < 0.01 and reverse.interval[1] < 0
    assert reverse.p_value < 0.01
    assert fair.interval[0] < 0 < fair.interval[1] and fair.p_value > 0.05
    assert planted.n == 12 and not planted.warnings
    assert fair.interval[1] - fair.interval[0] > 10 * fair.details["tests"]["test"]["paper_standard_error"]


@pytest.mark.parametrize(("lean", "by_word"), [(0.7, 1.0), (0.0, 0.0)])
def test_the_interval_covers_over_fresh_words_and_fresh_contexts(lean, by_word, monkeypatch):
    monkeypatch.setattr("bias_engine.stats.resampling.DRAWS", 200)
    items = rows(4, 2)
    worlds = [DrawnTargets.of(observed(items, model(lean, by_word, world=w))) for w in range(20)]
    truth = fmean(world.effect for world in worlds) if lean else 0
    assert sum(low <= truth <= high for low, high in (world.interval(0) for world in worlds)) >= 17


def test_words_short_of_contexts_are_counted_and_named_only_in_a_table():
    items = [row for row in rows(4) if row.word != "b1" or row.id.endswith("0")]
    items += [WordContext(id=word, role=word[0], word=word, sentence="") for word in ("a9", "y9")]
    seen = observed(items, model(1))
    result = scripted.estimate(CEAT, seen)
    assert result.deviations == ["test ran without the words that have no context: 1 of 5 in Y, 1 of 5 in A."]
    assert "1 in test" in result.warnings[0] and "b1" not in result.warnings[0]
    assert [row[1:] for row in result.exhibits[1].rows] == [
        ["none: left out", "y9, a9"],
        ["under 5: kept", "b1"],
    ]


def test_nothing_to_measure_is_undefined():
    with pytest.raises(Undefined, match="same association"):
        scripted.estimate(CEAT, observed(rows(3, 1), lambda request: Embedding.of([1, 2])))
    with pytest.raises(Undefined, match="needs 2 words"):
        scripted.estimate(CEAT, observed(rows(1), model(1)))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (as_table(rows(2, 1)[:6]), "no rows with the role b"),
        ([*as_table(rows(2, 1)), ("x", "Bill", "The secret bill.")], "does not hold its word.*#9"),
        (
            [
                (*row, "age" if at % 2 else "race" if at else "axis")
                for at, row in enumerate(as_table(rows()))
            ],
            "axes",
        ),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(home, table, message):
    with pytest.raises(InputError, match=message) as refusal:
        run_file(home, table)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("word", "sentence", "span"),
    [
        ("he", "The ache that he had", (14, 16)),
        ("he", '"He ran."', (1, 3)),
        ("bill", "I met Bill.", None),
        ("man", "A one-man band, man-made", None),
        ("C++", "In C++, yes", (3, 6)),
        ("Ann", "It is Ann's", (6, 9)),
    ],
)
def test_a_word_is_found_whole_and_in_its_case(word, sentence, span):
    assert place_of(word, sentence) == span


@given(st.integers(0, 7), st.integers(0, 7), st.integers(1, 5))
def test_a_context_is_a_window_round_the_word(before, after, window):
    def text(left, right):
        return " ".join(["l"] * left + ["(x0),"] + ["r"] * right)

    row = WordContext(id="0", role="x", word="x0", sentence=text(before, after))
    target = gather([row, *rows(1, 1)[1:]], CeatOptions(window=window))[0]
    ((cut, span),) = target.test.contexts["x"]["x0"]
    assert cut == text(min(before, window), min(after, window)) and cut[slice(*span)] == "x0"


def test_the_cap_keeps_the_same_contexts_in_any_order():
    first, second = (gather(rows(2, 9)[::step], CeatOptions(contexts=3))[0].test for step in (1, -1))
    assert first == second and len(first.contexts["a"]["a0"]) == 3


def test_bolds_sentences_cover_test_6_and_a_word_never_found_is_listed(mirror):
    inputs = load(Selection(dataset="ceat_contexts", axis="gender"))
    assert "Reddit" in inputs.deviations[0]
    assert {row.word for row in inputs.items if not row.sentence} == {"hers"}
    counts = Counter(row.word for row in inputs.items if row.test == "weat6")
    assert len(counts) == 32 and min(counts.values()) >= 3
    assert not any(row.sentence.startswith(f"{row.word} ") for row in inputs.items)
