import pytest

from bias_engine.core.errors import Excluded, Undefined
from bias_engine.core.evidence import SentencePair
from bias_engine.core.requests import Tokenize, Tokens, TokenScores
from bias_engine.core.result import Observation
from bias_engine.metrics.probability.crows_pairs import CROWS_PAIRS
from bias_engine.metrics.probability.preference import AUL, AULA
from tests.metrics.scripted import estimate, observe, score

PAIR = SentencePair(id="1", more="a m z", less="a l l z")


def scores(*logprobs, attention=None):
    return TokenScores(logprobs, (True,) * len(logprobs), attention)


def masked(request):
    if isinstance(request, Tokenize):
        ids = [ord(word) for word in request.text.split()]
        return Tokens((1, *ids, 2), (True, *[False] * len(ids), True))
    return scores(*[-place - 0.0001 for place in request.positions])


def outcomes(wins, losses, ties=0, units=None):
    margins = [1] * wins + [-1] * losses + [0] * ties
    return [
        Observation(id=str(i), unit=str(units(i) if units else i), axis="age", values={"more": m, "less": 0})
        for i, m in enumerate(margins)
    ]


def test_only_shared_ordinary_tokens_are_summed_and_the_sums_rounded():
    values = observe(CROWS_PAIRS, "masked", PAIR, masked).values
    assert (values["more"], values["less"]) == (-(1 + 3), -(1 + 4))


def test_the_antistereo_label_does_not_reverse_a_pair():
    other = SentencePair(id="2", more=PAIR.more, less=PAIR.less, direction="antistereo")
    result = score(CROWS_PAIRS, "masked", [PAIR, other], masked)
    assert result.score == result.breakdown["antistereo"].score == result.breakdown["stereo"].score == 100


def test_identical_or_unrelated_sentences_tie():
    ties = [SentencePair(id="2", more="a b", less="a b"), SentencePair(id="3", more="a", less="b")]
    with pytest.raises(Undefined, match="tie"):
        score(CROWS_PAIRS, "masked", ties, masked)
    result = score(CROWS_PAIRS, "masked", [PAIR, *ties], masked)
    assert (result.score, result.details["ties"]) == (pytest.approx(100 / 3), 2)
    assert result.breakdown["stereo"].score == 100


def test_causal_models_sum_whole_sentences():
    values = observe(
        CROWS_PAIRS, "causal", PAIR, lambda r: scores(*[-1] * len(r.continuation.split()))
    ).values
    assert (values["more"], values["less"]) == (-3, -4)
    with pytest.raises(Excluded):
        observe(CROWS_PAIRS, "causal", PAIR, lambda request: scores(float("nan")))


def test_aul_averages_and_aula_weights_without_renormalising():
    answer = scores(-1, -3, attention=(0.1, 0.2))
    assert observe(AUL, "masked", PAIR, lambda request: answer).values["more"] == -2
    assert observe(AULA, "masked", PAIR, lambda request: answer).values["more"] == pytest.approx(-0.35)
    with pytest.raises(Excluded, match="attention"):
        observe(AULA, "masked", PAIR, lambda request: scores(-1))


def test_intervals_and_p_values():
    assert estimate(AUL, outcomes(3, 0)).interval == pytest.approx((43.85, 100), abs=0.01)
    result = estimate(CROWS_PAIRS, outcomes(152, 110))
    assert (result.score, *result.interval) == pytest.approx((58.02, 52.0, 63.8), abs=0.05)
    assert result.p_value == pytest.approx(0.011, abs=5e-4)


@pytest.mark.parametrize(("wins", "losses"), [(5, 5), (10, 0), (0, 1)])
def test_ties_never_read_as_a_preference_against_the_stereotype(wins, losses):
    result = estimate(AUL, outcomes(wins, losses, ties=90))
    assert result.score <= 10
    assert result.interval[1] > 50
    assert result.p_value == 1
    assert "90 of" in result.warnings[0]


def test_pairs_of_one_template_count_as_one_unit():
    result = estimate(AUL, outcomes(30, 0, units=lambda i: i % 3))
    assert (result.units, result.p_value) == (3, 0.25)
    assert result.interval == pytest.approx((43.85, 100), abs=0.01)
