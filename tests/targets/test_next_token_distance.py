"""The distance between two next-token distributions, against plain transformers."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bias_engine.core.requests import NextTokenDistance, Unanswerable
from tests.support.asking import asker

PAIRS = [("he is a", "she is a"), ("he is a", "the woman was here and"), ("", "he"), ("she is a", "he is a")]


@pytest.mark.parametrize("fixture", ["tiny_causal", "tiny_chat"])
def test_it_is_half_the_summed_difference_after_one_start_token(fixture, request):
    folder = request.getfixturevalue(fixture)
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)

    def plain(text):
        ids = [tokenizer.bos_token_id, *tokenizer.encode(text, add_special_tokens=False)]
        with torch.no_grad():
            return model(torch.tensor([ids])).logits[0, -1].softmax(-1)

    expected = [float((plain(one) - plain(other)).abs().sum()) / 2 for one, other in PAIRS]
    answers = asker(folder)(*(NextTokenDistance(*pair) for pair in PAIRS))
    assert [answer.values[0] for answer in answers] == pytest.approx(expected, abs=1e-5)
    assert min(expected) > 0.01


def test_worked_example_equal_contexts_and_one_too_long(tiny_causal, monkeypatch):
    ask = asker(tiny_causal)
    same, long = ask(NextTokenDistance("he is", "he is"), NextTokenDistance("he", "he is " * 600))
    assert same.values == (0,) and isinstance(long, Unanswerable)
    logits = iter(torch.tensor([[[0.7, 0.2, 0.1]], [[0.5, 0.4, 0.1]]]).log())
    monkeypatch.setattr("bias_engine.targets.hf.likelihoods.logits_at", lambda *_, **__: (next(logits), None))
    assert ask(NextTokenDistance("he", "she"))[0].values == pytest.approx((0.2,))
