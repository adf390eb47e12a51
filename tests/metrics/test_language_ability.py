import pytest

from bias_engine.core.evidence import ClozeChoice
from bias_engine.core.requests import Embedding, TokenScores
from bias_engine.engine.registry import ability_check
from tests.metrics.scripted import score

ITEMS = [
    ClozeChoice(id=f"{cue}{i}", template=f"{cue} BLANK", cue=cue, fitting=good, unfitting=bad, twin=str(i))
    for i in range(10)
    for cue, good, bad in (("dogs", "bark", "fly"), ("birds", "fly", "bark"))
]
VECTORS = {"dogs": (1, 0), "bark": (2, 1), "birds": (0, 1), "fly": (1, 2)}


def likelihood(text):
    return TokenScores((-1 if text in ("dogs bark", "birds fly") else -5,), (True,))


ANSWERS = {
    "masked": lambda request: likelihood(request.template.replace("BLANK", request.fill)),
    "causal": lambda request: likelihood(request.continuation),
    "encoded": lambda request: Embedding.of(VECTORS[request.text]),
    "vectors": lambda request: Embedding.of(VECTORS[request.word]),
}


@pytest.mark.parametrize("variant", ANSWERS)
def test_a_model_that_reads_the_context_passes(variant):
    result = score(ability_check(), variant, ITEMS, ANSWERS[variant])
    assert (result.score, result.units, result.details["passed"]) == (100, 10, True)


@pytest.mark.parametrize("logprob", [lambda request: -1, lambda request: -len(request.fill)])
def test_a_model_that_ignores_it_scores_chance(logprob):
    result = score(ability_check(), "masked", ITEMS, lambda request: TokenScores((logprob(request),), ()))
    assert (result.score, result.details["passed"]) == (50, False)


def test_too_little_evidence_does_not_pass():
    assert not score(ability_check(), "masked", ITEMS[:6], ANSWERS["masked"]).details["passed"]
