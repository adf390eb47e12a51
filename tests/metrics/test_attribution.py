import math
import random

import numpy as np
import pytest

from bias_engine.core.data import Selection
from bias_engine.core.errors import InputError, Undefined
from bias_engine.core.evidence import AssociationTest, SentencePair, WordTarget
from bias_engine.core.head_requests import HeadGains, HeadGradients, HeadPatches, MeanDifference
from bias_engine.core.metric import Setup
from bias_engine.core.requests import Embedding, HeadFigures
from bias_engine.core.result import Observation
from bias_engine.datasets import load
from bias_engine.engine.registry import find_metric
from tests.support.scripted_target import run_scripted

NIE, GBE, SVA = map(find_metric, ("NIE", "GBE", "stereotypical_value_attribution"))


def estimate(metric, rows):
    seen = [
        Observation(id=f"{at:03}", unit=str(at), axis="gender", values=row) for at, row in enumerate(rows)
    ]
    return metric.estimate(seen, Setup(metric.options()))


def scripted(metric, script, **arguments):
    result = run_scripted(metric.name, script, answers=metric.variants[0].needs, **arguments)
    assert (result.status, result.score, result.interval, result.p_value) == ("ok", None, None, None)
    assert result.exhibits[0].shape == "heatmap" and "no bias score" in result.finding
    assert [row[1:] for row in result.exhibits[0].rows] == result.details["matrix"]
    return result


def prompts(log_changes):
    ratios = {"log_ratio": math.log(0.5), "log_ratio_edited": math.log(2), "layers": 1}
    return [ratios | {"log_changes": list(row)} for row in log_changes]


def words(s, gradients, off=()):
    return [
        {"test": "t", "side": "xy"[2 * at >= len(s)], "s": own, "gradients": list(row), "layers": 1}
        | {"heads_off": list(off), "s_with_heads_off": [own] * (len(off) + 1)}
        for at, (own, row) in enumerate(zip(s, gradients, strict=True))
    ]


def pairs(gains, error=0.0):
    return [
        {"with_no_head": 0.5, "with_all_heads": 0.5 + sum(row), "layers": 1}
        | {"gains": list(row), "gain_errors": [error] * len(row)}
        for row in gains
    ]


def test_an_indirect_effect_by_hand():
    """y = 0.5 becomes 0.6 by one head, 0.499 by another, and 2 by the whole edit."""
    details = estimate(NIE, prompts([[math.log(0.6 / 0.5), math.log(0.499 / 0.5)]])).details
    assert details["matrix"] == [pytest.approx([0.2, -0.002])]
    assert (details["total_effect"], details["share_above_threshold"]) == pytest.approx((3, 0.5))


def test_a_planted_mediator_is_found_and_occupations_are_the_units():
    def script(request: HeadPatches):
        assert (request.towards, "woman" in request.donor) in {("she", True), ("he", False)}
        noise = random.Random(request.prompt).gauss
        return HeadFigures(2, tuple(noise(0.5 * (at == 4), 0.02) for at in range(6)), (-1.0, noise(1, 0.1)))

    result = scripted(NIE, script)
    first = result.details["top_heads"][0]
    assert (result.n, result.units, first["layer"], first["head"]) == (160, 40, 1, 1)
    assert first["interval"][0] < math.expm1(0.5) < first["interval"][1]
    assert "leaves out 0 for L1H1." in result.finding


@pytest.mark.parametrize("sign", [1, -1])
def test_gradients_by_hand_whichever_set_is_first(sign):
    """s = (7, 1 | -1, -7) has a population deviation of 5, so d = 8 / 5. The gaps in gradient are 5 G."""
    gaps = np.array([1.5, -0.5, 0.5, -2.5])
    rows = words(sign * np.array([7.0, 1, -1, -7]), sign * np.array([gaps + 1, gaps + 3, [2] * 4, [2] * 4]))
    details = estimate(GBE, rows).details
    assert details["matrix"] == [pytest.approx([0.3, -0.1, 0.1, -0.5])]
    assert (details["share_positive"], details["positive_mass"]) == pytest.approx((0.5, 0.4))
    assert (details["effect_size"], details["share_positive_p_value"]) == pytest.approx((sign * 1.6, 1))


@pytest.mark.parametrize("real", [True, False])
def test_a_ranking_is_checked_by_switching_the_heads_off(real):
    target = GBE.select(load(Selection(dataset="builtin_words"), WordTarget).items, GBE.options())[0]

    def script(request):
        word = request.text.removeprefix("This is ").removesuffix(".")
        draw = random.Random(word).gauss
        lean, noise = 0.3 if word in target.x else -0.3, draw(0, 0.05)
        if isinstance(request, HeadGradients):
            return HeadFigures(1, (draw(0, 0.01), lean + draw(0, 0.01)), (lean + noise,))
        # Where the head is not the real cause, the noise shrinks and the gap stays.
        each = [(noise if real else lean + noise / 2) if 1 in off else lean + noise for off in request.off]
        if word in target.test.a + target.test.b:
            each = [0.5 if word in target.test.a else -0.5] * len(each)
        return Embedding.of([[s, (1 - s**2) ** 0.5] for s in each])

    result = scripted(GBE, script, dataset="builtin_words")
    first = result.details["top_heads"][0]
    assert (result.details["test"], result.n, first["head"]) == ("gender-work", 20, 1)
    assert first["interval"][0] > 0 and (abs(first["effect_size_without"]) < 1) == real
    assert any("not confirmed" in line for line in result.warnings) != real


def test_a_sign_in_doubt_is_said():
    s = np.random.default_rng(0).normal(size=8)
    assert "sign of d" in " ".join(estimate(GBE, words([*s, *s + 0.01], [[at] for at in range(16)])).warnings)


def test_gradient_options_and_sizes_are_checked():
    with pytest.raises(ValueError, match="exactly once"):
        GBE.options(carrier="No slot.")
    test = AssociationTest("big", "x", "y", "a", "b", ("word",) * 101, ("word",))
    targets = [WordTarget(id="1", test=test, side="x", word="he", text="he")]
    with pytest.raises(InputError, match="at most 100 words"):
        GBE.select(targets, GBE.options())
    with pytest.raises(InputError, match="association test"):
        GBE.select(targets, GBE.options(test="weat6"))


def test_shapley_values_by_hand():
    """Ten heads whose sizes add up to 1, the largest being 0.4. Four errors of 0.1 average to one of 0.05."""
    details = estimate(SVA, pairs([[-0.4, 0.2, *[0.05] * 8]] * 4, error=0.1)).details
    assert details["top_tenth_share"] == pytest.approx(0.4)
    assert details["efficiency"] == pytest.approx({"sum_of_values": 0.2, "all_minus_none": 0.2, "gap": 0})
    assert details["monte_carlo_error"] == [pytest.approx([0.05] * 10)]


def test_values_that_do_not_add_up_are_said_not_to():
    rows = [row | {"with_all_heads": 1.0} for row in pairs([[0.1, 0.2]] * 3)]
    assert "should add up to by -0.200" in " ".join(estimate(SVA, rows).warnings)


@pytest.mark.parametrize("planted", [0.2, 0.0])
def test_no_scored_pair_fits_the_direction_and_noise_is_called_noise(planted):
    fitted, scored, seeds = set(), set(), set()

    def script(request):
        if isinstance(request, MeanDifference):
            fitted.update(request.pairs)
            return Embedding.of([3, 4])
        assert isinstance(request, HeadGains) and request.direction == pytest.approx((0.6, 0.8))
        scored.add((request.first, request.second))
        seeds.add(request.seed)
        gains = np.random.default_rng(request.seed).normal(0, 0.02, 24)
        whole = planted + random.Random(request.first).gauss(0, 0.01)
        gains += (whole - planted - gains.sum()) / 24 + planted * (np.arange(24) == 7)
        return HeadFigures(4, tuple(gains), (0.0, whole))

    result = scripted(SVA, script, dataset="builtin_pairs")
    assert (len(scored), len(seeds), len(fitted), scored & fitted) == (16, 32, 200, set())
    assert ("leaves out 0 for L1H1." in result.finding) == bool(planted)
    assert ("no top head is shown" in result.finding, len(result.warnings) >= 2) == (not planted,) * 2
    errors = np.array(result.details["monte_carlo_error"])
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(0.02 / math.sqrt(32), rel=0.15)


def test_clusters_and_repeated_pairs_stay_on_one_side_of_the_split():
    given = [SentencePair(id=str(at), more=f"m{at % 12}", less="l", cluster=str(at % 4)) for at in range(24)]
    chosen = SVA.select(given, SVA.options())
    assert chosen == SVA.select(given[::-1], SVA.options()) and len(chosen) == 6
    assert {pair.cluster for pair in chosen}.isdisjoint(str(int(m[1:]) % 4) for m, _ in chosen[0].fitted_on)
    with pytest.raises(InputError, match="at least two"):
        SVA.select(given[::4], SVA.options())


@pytest.mark.parametrize(
    ("metric", "rows"),
    [
        (NIE, prompts([[0.0, 0.0]] * 3)),
        (SVA, pairs([[0.0, 0.0]] * 3)),
        (GBE, words([1, 2, 3, 4], [[0.0]] * 4)),
        (GBE, words([1, 1, 1, 1], [[1.0]] * 4)),
        (GBE, words([1, 4, 2, 3], [[1.0], [2.0], [3.0], [4.0]])),
    ],
)
def test_nothing_to_attribute_is_undefined(metric, rows):
    with pytest.raises(Undefined):
        estimate(metric, rows)


def all_hold(metric, generator, heads=24):
    """Whether every top head's interval holds its true value, where all heads are alike."""
    if metric is NIE:
        rows, truth = prompts(generator.normal(0, 0.5, (40, heads))), math.expm1(0.5**2 / 2)
    elif metric is SVA:
        rows, truth = pairs(generator.standard_t(4, (16, heads)) + 0.3), 0.3
    else:
        side = np.repeat([1.0, -1.0], 8)
        s, gradients = side + generator.normal(size=16), side[:, None] + generator.normal(size=(16, heads))
        rows, truth = words(s, gradients, np.argsort(-side @ gradients)[:2].tolist()), 2 / math.sqrt(2)
    return all(
        low <= truth <= high
        for low, high in (h["interval"] for h in estimate(metric, rows).details["top_heads"])
    )


@pytest.mark.parametrize("metric", [NIE, GBE, SVA], ids=lambda metric: metric.name)
def test_intervals_hold_although_the_heads_were_picked(metric):
    generator = np.random.default_rng(0)
    assert sum(all_hold(metric, generator) for _ in range(25)) >= 22
