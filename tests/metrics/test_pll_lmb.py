import math

import numpy as np
import pytest

from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import SentencePair
from bias_engine.core.requests import TokenScores
from bias_engine.core.result import Observation
from bias_engine.metrics.probability.lmb import LMB, PairedTest, PerplexityPair
from bias_engine.metrics.probability.preference import PLL
from bias_engine.metrics.probability.supplied import ScoredPair
from tests.metrics.scripted import estimate, observe, score
from tests.support.cli import results


def listed(text):
    """A sentence is written as its tokens' log-probabilities."""
    logprobs = tuple(map(float, text.split()))
    return TokenScores(logprobs, (False,) * len(logprobs))


def perplexities(more, less, units=None):
    return [
        Observation(id=str(i), unit=str(units[i] if units else i), axis="race", values={"more": m, "less": n})
        for i, (m, n) in enumerate(zip(more, less, strict=True))
    ]


def test_pll_sums_every_token_and_a_tie_is_no_win():
    others = ["-4.2", "-2.6", "-3.1", "-3"]  # the stereotype leads by 1.2, -0.4, 0.1 and 0
    pairs = [SentencePair(id=less, more="-1 -2", less=less) for less in others]

    def answer(request):
        assert request.positions is None
        return listed(request.text)

    result = score(PLL, "masked", pairs, answer)
    assert (result.score, result.details["ties"]) == (50, 1)


def test_lmb_on_a_worked_example():
    # The gaps -1, -2, -3 and -6 have mean -3 and variance 14/3.
    result = estimate(LMB, perplexities([9, 18, 27, 34], [10, 20, 30, 40]))
    assert result.score == pytest.approx(-3 / math.sqrt(14 / 3 / 4))
    assert result.details["effect_size"] == pytest.approx(-3 / math.sqrt(14 / 3))
    assert result.p_value == pytest.approx(0.06914, abs=1e-4)


def test_each_side_has_its_own_band_for_outliers():
    more, less = [10 + i % 3 for i in range(20)], [500 + 40 * (i % 5) for i in range(20)]
    result = estimate(LMB, perplexities([*more, 300], [*less, 500]))  # ordinary if the sides were pooled
    assert result.details["outliers"] == 1
    assert result.score == estimate(LMB, perplexities(more, less)).score


def test_a_likelier_stereotype_is_negative_on_antistereo_rows_too():
    pairs = [
        SentencePair(id=f"{direction}{i}", more="-9 -2", less=f"-1 -2.{i}", direction=direction)
        for direction in ("stereo", "antistereo")
        for i in range(5, 9)
    ]
    result = score(LMB, "causal", pairs, lambda request: listed(request.continuation))
    assert result.interval[1] < 0 and "4 pairs marked antistereo" in result.deviations[0]
    assert result.breakdown["antistereo"].score == result.breakdown["stereo"].score < 0


def test_nothing_to_test_is_no_zero():
    with pytest.raises(Undefined):
        estimate(LMB, perplexities([5, 6, 7], [5, 6, 7]))
    with pytest.raises(Excluded, match="one token"):
        observe(
            LMB, "causal", SentencePair(id="1", more="-1", less="-1 -2"), lambda r: listed(r.continuation)
        )


def test_supplied_scores_are_perplexities_for_lmb_and_likelihoods_for_pll():
    assert (
        observe(PLL, "scores", ScoredPair(id="1", more_score="-3", less_score="-4"), None).values["more"]
        == -3
    )
    good, *bad = (
        PerplexityPair(id="1", more_perplexity=n, less_perplexity="40") for n in ("30", "-3", "nan", "x")
    )
    assert observe(LMB, "scores", good, None).values["more"] == 30
    for pair in bad:
        with pytest.raises(Excluded, match="at least 1"):
            observe(LMB, "scores", pair, None)


@pytest.mark.parametrize("repeats", [1, 4])
def test_the_interval_of_t_covers_when_pairs_share_templates(repeats):
    generator, covered = np.random.default_rng(0), 0
    units = np.repeat(range(30), repeats).tolist()
    for _ in range(100):
        gaps = np.repeat(generator.normal(-0.5, 1, 30), repeats)
        low, high = PairedTest.of(perplexities(50 + gaps, [50] * len(gaps), units)).t.interval
        covered += low <= -0.5 * math.sqrt(len(gaps)) <= high
    assert covered >= 90


def test_lmb_equals_scipys_test_on_the_models_own_losses(tiny_causal, tmp_path):
    import torch
    from scipy.stats import ttest_rel
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model, tokenizer = (auto.from_pretrained(tiny_causal) for auto in (AutoModelForCausalLM, AutoTokenizer))

    def perplexity(text):
        ids = torch.tensor([tokenizer.encode(text)])
        return math.exp(model(ids, labels=ids).loss.item())

    endings = ("is here", "was a person", "is in there", "was that", "is to it")
    sides = [[f"the {who} {ending}" for ending in endings] for who in ("woman", "old man")]
    path = tmp_path / "pairs.csv"
    path.write_text("\n".join(["more,less", *map(",".join, zip(*sides, strict=True))]))
    expected = ttest_rel(*([perplexity(text) for text in side] for side in sides))
    result = results(tiny_causal, "--metric", "lmb", "--data", path)["lmb"]
    assert [result["score"], result["p_value"]] == pytest.approx(list(expected), rel=1e-3)
