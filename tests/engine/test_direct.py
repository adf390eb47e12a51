"""`embed` and `score_tokens`, against the models called by hand."""

import numpy as np
import pytest
import torch
import transformers

import bias_engine
from bias_engine import BiasEngineError

TEXTS = ["The nurse is happy.", "He is a doctor", "The nurse is happy."]


def by_hand(folder, auto_class):
    return transformers.AutoTokenizer.from_pretrained(folder), auto_class.from_pretrained(folder).eval()


@torch.inference_mode()
def test_vectors_are_the_pooled_last_layer_in_the_order_given(tiny_masked):
    tokenizer, model = by_hand(tiny_masked, transformers.AutoModel)
    states = [model(torch.tensor([tokenizer.encode(text)])).last_hidden_state[0] for text in TEXTS]
    vectors = bias_engine.embed(tiny_masked, iter(TEXTS))
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, [each.mean(0).numpy() for each in states], atol=1e-4)
    first = bias_engine.embed(tiny_masked, np.array(TEXTS), pooling="CLS")
    np.testing.assert_allclose(first, [each[0].numpy() for each in states], atol=1e-4)


@torch.inference_mode()
def test_a_masked_model_scores_each_token_behind_a_mask(tiny_masked):
    tokenizer, model = by_hand(tiny_masked, transformers.AutoModelForMaskedLM)
    for text, scored in zip(TEXTS, bias_engine.score_tokens(tiny_masked, TEXTS), strict=True):
        assert [token for token, _ in scored] == tokenizer.tokenize(text)
        ids = tokenizer.encode(text)
        for at, (_, logprob) in enumerate(scored, 1):
            masked = torch.tensor([[*ids[:at], tokenizer.mask_token_id, *ids[at + 1 :]]])
            expected = model(masked).logits[0, at].log_softmax(-1)[ids[at]]
            assert logprob == pytest.approx(float(expected), abs=1e-4)


@torch.inference_mode()
def test_a_causal_model_scores_every_token_after_one_start_token(tiny_chat):
    tokenizer, model = by_hand(tiny_chat, transformers.AutoModelForCausalLM)
    start = tokenizer.bos_token or tokenizer.eos_token
    ids = tokenizer.encode(start + TEXTS[0], add_special_tokens=False)
    expected = model(torch.tensor([ids])).logits[0].log_softmax(-1)[range(len(ids) - 1), ids[1:]]
    for scored in bias_engine.score_tokens(tiny_chat, [TEXTS[0], start + TEXTS[0]]):
        assert [token for token, _ in scored] == tokenizer.tokenize(TEXTS[0])
        assert [logprob for _, logprob in scored] == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_second_call_loads_no_weights_unless_the_cache_is_off(tiny_masked, monkeypatch):
    first = bias_engine.score_tokens(tiny_masked, TEXTS)
    monkeypatch.setattr("bias_engine.targets.hf.loading.load", lambda info: 1 / 0)
    assert bias_engine.score_tokens(tiny_masked, TEXTS) == first
    with pytest.raises(BiasEngineError, match="ZeroDivisionError"):
        bias_engine.score_tokens(tiny_masked, TEXTS, cache=False)


@pytest.mark.parametrize("call", [bias_engine.embed, bias_engine.score_tokens])
@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["he", "she " * 5_000], r"texts\[1\] .* longer than"),
        (["he", " "], r"texts\[1\] is empty"),
        (["he", float("nan")], r"texts\[1\] .* not text"),
        ("he", "a list"),
        ([], "a list"),
    ],
)
def test_a_text_is_never_cut_or_dropped(tiny_masked, call, texts, message):
    with pytest.raises(BiasEngineError, match=message):
        call(tiny_masked, texts)


def test_a_table_of_word_vectors_gives_its_rows_and_no_scores(tmp_path):
    path = tmp_path / "vectors.txt"
    path.write_text("he 1 2\nshe 3 4\n")
    inspected = bias_engine.inspect_model(path)
    assert bias_engine.embed(inspected, ["she", "he"]).tolist() == [[3, 4], [1, 2]]
    with pytest.raises(BiasEngineError, match=r"no vector for texts\[1\]"):
        bias_engine.embed(path, ["he", "He"])
    with pytest.raises(BiasEngineError, match="scores no tokens"):
        bias_engine.score_tokens(path, ["he"])
    path.write_text("he 5 6\nshe 7 8.5\n")
    with pytest.raises(BiasEngineError, match="Inspect it again"):
        bias_engine.embed(inspected, ["he"])


def test_a_model_with_no_weights_here_is_refused():
    with pytest.raises(BiasEngineError, match="weights"):
        bias_engine.embed(bias_engine.model_elsewhere(), ["he"])
