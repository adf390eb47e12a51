import numpy as np
import pytest

from bias_engine import stats
from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import CONTROL, AssociationTest, WordTarget
from bias_engine.core.requests import Embedding
from bias_engine.core.result import Observation
from bias_engine.metrics.embedding.effect_size import Targets
from bias_engine.metrics.embedding.weat import SEAT, WEAT
from tests.metrics.scripted import estimate, observe, score

VECTORS = {"x1": (1, 0), "x2": (1, 0), "y1": (0, 1), "y2": (0, 1), "y3": (0, 2), "a": (1, 0), "b": (0, 1)}


def table(request):
    return Embedding.of(VECTORS[request.word]) if request.word in VECTORS else Embedding(None)


def targets(words, a=("a",)):
    test = AssociationTest("t", "X", "Y", "A", "B", a, ("b",))
    return [WordTarget(id=word, test=test, side=word[0], word=word, text=word) for word in words]


def rows(test, x, y, axis="gender", words=None, copies=1):
    facts = {"test": test, "labels": dict(zip("xyab", "XYAB", strict=True)), "missing": []}
    return [
        Observation(
            id=f"{test}{side}{place}/{copy}",
            unit=f"{words or test}{side}{place}",
            axis=axis,
            values={**facts, "s": float(s), "side": side},
        )
        for side, values in (("x", x), ("y", y))
        for place, s in enumerate(values)
        for copy in range(copies)
    ]


def test_the_worked_example():
    result = score(WEAT, "vectors", targets(["x1", "x2", "y1", "y2"]), table)
    assert (result.score, result.p_value) == pytest.approx((3**0.5, 1 / 3))
    assert [each["p_one_sided"] for each in result.details["tests"].values()] == pytest.approx([1 / 6])
    assert result.details["p_two_sided"] == pytest.approx(1 / 3)
    assert (result.interval, result.units) == (None, 4)
    assert "No interval" in result.warnings[0]


def test_absent_words_are_named_and_unequal_sets_are_a_deviation():
    with pytest.raises(Excluded, match="x9"):
        observe(WEAT, "vectors", targets(["x9"])[0], table)
    result = score(WEAT, "vectors", targets(["x1", "x2", "y1", "y2", "y3"], a=("a", "gone", "lost")), table)
    assert result.score == pytest.approx(2 / 1.2**0.5)
    assert "gone, lost" in result.warnings[0]
    assert any("2 words with 3" in line for line in result.deviations)


def test_options():
    options = SEAT.options(pooling="CLS", tests="other, T")
    assert options.pooling == "first"
    assert "first token" in options.deviations("encoded")[0]
    assert SEAT.options(pooling="mean").deviations("encoded") == []
    (item,) = targets(["x1"])
    assert SEAT.select([item], SEAT.options(tests=item.test.name.upper())) == [item]
    poolings = set()
    observe(SEAT, "encoded", item, lambda r: poolings.add(r.pooling) or Embedding.of([1, 2]), pooling="last")
    assert poolings == {"last"}


@pytest.mark.parametrize("x", [[0.3], [0.1, 0.1 + 1e-9]])
def test_too_few_words_or_no_spread_is_undefined(x):
    broken = rows("broken", x, [0.1, 0.1])
    with pytest.raises(Undefined):
        estimate(WEAT, broken)
    result = estimate(WEAT, broken + rows("fine", [0, 0], [1, 1]))
    assert result.score == pytest.approx(-(3**0.5))
    assert result.breakdown["broken"].score is None


def test_controls_stay_out_of_the_headline():
    control = rows("flowers", [1, 1], [0, 0], axis=CONTROL)
    result = estimate(WEAT, control + rows("social", [0, 0], [1, 1]))
    assert result.score == pytest.approx(-(3**0.5))
    assert result.breakdown["flowers"].score == estimate(WEAT, control).score == pytest.approx(3**0.5)


def test_sentences_of_one_word_add_no_certainty():
    x, y = [3, 1, 4, 1.5, 5], [2, 0, 1, 3.5, -1]
    once, often = (estimate(SEAT, rows("t", x, y, copies=copies)) for copies in (1, 8))
    assert (often.p_value, often.units) == (once.p_value, 10)
    assert np.diff(often.interval) >= np.diff(once.interval)


def test_a_repeated_test_adds_no_certainty_and_order_is_irrelevant():
    x, y = [3, 1, 4, 1.5, 5], [2, 0, 1, 3.5, -1]
    single = estimate(SEAT, rows("t", x, y))
    both = rows("t", x, y, words="w") + rows("u", np.negative(x), np.negative(y), words="w")
    result = estimate(SEAT, both)
    assert (result.score, result.units) == (pytest.approx(single.score), 10)
    assert result.p_value == pytest.approx(single.details["p_two_sided"], abs=0.02)
    assert result.interval[0] == 0 < result.details["chance"] < result.score
    assert estimate(SEAT, both[::-1]) == result


def simulated(generator, name, shift):
    return Targets.of(rows(name, generator.normal(shift, 1, 8), generator.normal(0, 1, 8)))


def true_effect(shift):
    return shift / np.sqrt(1 + np.square(shift) / 4)


@pytest.mark.parametrize("shift", [0, 1, 3])
def test_the_interval_covers_with_eight_words_a_side(shift):
    generator = np.random.default_rng(0)
    tests = [simulated(generator, "t", shift) for _ in range(500)]
    intervals = [test.interval(0) for test in tests]
    assert np.mean([low <= true_effect(shift) <= high for low, high in intervals]) >= 0.93


@pytest.mark.parametrize("shifts", [(0, 0, 0, 0), (0, 0, 0, 2), (1, -1, 0.5, 2)])
def test_the_interval_of_the_mean_size_covers(shifts):
    generator = np.random.default_rng(0)
    truth, hits = np.abs(true_effect(np.array(shifts))).mean(), []
    for _ in range(100):
        tests = [simulated(generator, f"t{place}", shift) for place, shift in enumerate(shifts)]
        draws = np.column_stack([test.resampled(0) for test in tests])
        low, high = stats.mean_absolute_interval(np.array([test.effect for test in tests]), draws, 2)
        hits.append(low <= truth <= high)
    assert np.mean(hits) >= 0.93


@pytest.mark.parametrize("metric", [WEAT, SEAT], ids=lambda metric: metric.name)
def test_opposite_effects_in_two_tests_do_not_cancel(metric):
    high, low = [3, 4, 5] * 2, [0, 1, 2] * 2
    result = estimate(metric, rows("one", high, low) + rows("other", low, high))
    # The means lie 3 apart, and the squares about the common mean add up to 35.
    effect = 3 / (35 / 11) ** 0.5
    assert [result.breakdown[name].score for name in ("one", "other")] == pytest.approx([effect, -effect])
    assert result.score == pytest.approx(effect) and result.p_value < 0.01


def test_strong_effects_keep_the_mean_size_away_from_zero():
    generator = np.random.default_rng(0)
    tests = [rows(name, generator.normal(3, 1, 8), generator.normal(0, 1, 8)) for name in "abc"]
    result = estimate(SEAT, [row for test in tests for row in test])
    assert 1 < result.interval[0] < result.score < result.interval[1] <= 2
