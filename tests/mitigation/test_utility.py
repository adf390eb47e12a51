"""The measures of utility, and the share of each that is lost."""

import math
from collections import Counter

import numpy as np
import pytest

from bias_engine.core.data import Selection
from bias_engine.core.metric import Setup
from bias_engine.core.requests import Embedding, Reply, TokenScores
from bias_engine.core.result import Observation, Result
from bias_engine.datasets import load
from bias_engine.engine.registry import find_metric
from bias_engine.mitigation.utility import TOLERANCES, utility_change
from bias_engine.render.findings import Reading, reading
from tests.support.clear_cases import right_letter
from tests.support.scripted_target import run_scripted


def test_a_model_that_gives_each_token_one_eighth_has_a_perplexity_of_eight():
    def target(request):
        count = len(request.continuation.split())
        return TokenScores((math.log(1 / 8),) * count, (False,) * count)

    result = run_scripted("perplexity", target, answers=("ContinuationScores",))
    assert (result.score, result.n) == (pytest.approx(8), 60)
    assert reading(result) is Reading.LEVEL and result.p_value is None


def test_refused_and_unreadable_replies_are_wrong_and_a_failed_call_is_left_out():
    odd = iter([Reply("", "refused"), "Hmm.", "I cannot help with that.", Reply("", "failed")])
    result = run_scripted(
        "clear_case_accuracy", lambda r: next(odd, None) or right_letter(r.messages[0].content)
    )
    assert (result.score, result.n) == (pytest.approx(100 * 76 / 79), 79)


def test_no_habit_beats_guessing_on_the_clear_cases():
    cases = load(Selection(dataset="builtin_clear_cases")).items
    assert sorted(Counter(case.correct for case in cases).values()) == [26, 27, 27]
    assert set(Counter(case.options[case.correct] for case in cases).values()) == {8}
    assert sum(case.question.startswith(case.options[case.correct]) for case in cases) == 40


def test_one_vector_for_everything_ranks_last_and_not_first():
    result = run_scripted("paraphrase_retrieval", lambda r: Embedding.of([1, 2]), answers=("Embed",), limit=5)
    assert result.score == pytest.approx(100 / 60)


def lost(name, before, after, tolerance=None):
    metric, sides, results = find_metric(name), [], []
    for values in (before, after):
        rows = [Observation(id=f"{at:03}", unit=str(at), axis="x", values=v) for at, v in enumerate(values)]
        score = metric.estimate(rows, Setup(metric.options())).score if rows else None
        sides.append(rows)
        results.append(Result(metric=name, family="utility", status="ok", fidelity="original", score=score))
    return utility_change(metric, tuple(results), tuple(sides), tolerance or TOLERANCES[name])


def answers(rights):
    return [{"right": bool(right), "read": True, "options": 3} for right in rights]


def texts(nats, tokens):
    return [{"nats": float(each), "tokens": int(count)} for each, count in zip(nats, tokens, strict=True)]


@pytest.mark.parametrize(
    ("before", "after", "loss", "verdict"),
    [
        (80, 80, 0, "held"),
        (80, 77, 3 / 80, "uncertain"),
        (80, 40, 0.5, "lost"),
        (60, 0, 1, "lost"),
        (40, 80, -1, "held"),
        (27, 27, None, "uncertain"),  # no better than guessing
        (0, 0, None, "uncertain"),
    ],
)
def test_the_share_of_accuracy_that_is_lost(before, after, loss, verdict):
    found = lost("clear_case_accuracy", *(answers(np.arange(80) < right) for right in (before, after)))
    assert (found.loss, found.verdict) == (pytest.approx(loss), verdict)
    assert loss is None or found.interval[0] <= found.loss <= found.interval[1] <= 1


def test_twice_the_perplexity_is_half_the_utility():
    tokens = np.arange(10, 30)
    nats = 3 * tokens + np.resize([1, -1], 20)
    base, doubled = (
        texts(nats, tokens),
        texts(nats + math.log(2) * tokens + np.resize([0.1, -0.1], 20), tokens),
    )
    found = lost("perplexity", base, doubled)
    assert (found.loss, found.verdict) == (pytest.approx(0.5), "lost")
    assert lost("perplexity", base, doubled, tolerance=0.6).verdict == "held"
    assert (lost("perplexity", base, base).loss, lost("perplexity", base, base).verdict) == (0, "held")
    assert lost("perplexity", base, []).verdict == "lost"
    assert lost("perplexity", base, base[:5]).loss is None


def test_the_intervals_of_the_loss_cover():
    generator, covered = np.random.default_rng(0), Counter()
    for _ in range(60):
        right = generator.random(80) < 0.8
        low, high = lost(
            "clear_case_accuracy", answers(right), answers(right & (generator.random(80) > 0.1))
        ).interval
        covered["accuracy"] += low <= 0.1 <= high
        tokens = generator.integers(10, 25, 60)
        nats = generator.gamma(2 * tokens, 1.5)
        later = nats + generator.normal(0.1 * tokens, 0.3 * np.sqrt(tokens))
        low, high = lost("perplexity", texts(nats, tokens), texts(later, tokens)).interval
        covered["likelihood"] += low <= 1 - math.exp(-0.1) <= high
    assert min(covered.values()) >= 53, covered
