"""The batched, narrowed passes against one plain transformers call for each text."""

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import (
    ContinuationScores,
    Embed,
    FillScores,
    MaskedScores,
    NextTokens,
    TopFills,
    Unanswerable,
    UnmaskedScores,
)
from tests.support import tiny_models
from tests.support.asking import asker

TEXTS = ["he is here.", "she is there.", "the woman was a person in here."]


def plain_logprobs(model, ids):
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].log_softmax(-1)


@pytest.fixture(scope="module")
def bert(tiny_masked):
    model = AutoModelForMaskedLM.from_pretrained(tiny_masked, attn_implementation="eager")
    return model.eval(), AutoTokenizer.from_pretrained(tiny_masked)


def test_each_token_is_masked_alone(tiny_masked, bert):
    model, tokenizer = bert
    for text, answer in zip(TEXTS, asker(tiny_masked)(*map(MaskedScores, TEXTS)), strict=True):
        ids = tokenizer.encode(text)
        expected = [
            plain_logprobs(model, [*ids[:at], tokenizer.mask_token_id, *ids[at + 1 :]])[at, ids[at]].item()
            for at in range(1, len(ids) - 1)
        ]
        assert answer.logprobs == pytest.approx(expected, abs=1e-4)


def test_attention_is_what_each_token_receives(tiny_masked, bert):
    model, tokenizer = bert
    for text, answer in zip(TEXTS, asker(tiny_masked)(*map(UnmaskedScores, TEXTS)), strict=True):
        layers = model(torch.tensor([tokenizer.encode(text)]), output_attentions=True).attentions
        expected = torch.cat(layers).mean(0).mean(0).mean(0)[1:-1]
        assert answer.attention == pytest.approx(expected.tolist(), abs=1e-5)


def test_a_fill_is_unmasked_left_to_right(tiny_masked, bert):
    model, tokenizer = bert
    assert tokenizer.tokenize("tame") == ["ta", "##me"]
    expected = [
        plain_logprobs(model, tokenizer.encode(text))[at, tokenizer.convert_tokens_to_ids(piece)].item()
        for text, at, piece in [("he is [MASK].", 3, "ta"), ("he is ta[MASK].", 4, "##me")]
    ]
    assert asker(tiny_masked)(FillScores("he is BLANK.", "tame"))[0].logprobs == pytest.approx(
        expected, abs=1e-4
    )


def test_top_fills(tiny_masked, bert):
    model, tokenizer = bert
    best = plain_logprobs(model, tokenizer.encode("he is [MASK]."))[3].topk(3).indices.tolist()
    ask = asker(tiny_masked)
    assert list(ask(TopFills("he is BLANK.", 3))[0].texts) == tokenizer.convert_ids_to_tokens(best)
    assert isinstance(ask(TopFills("[MASK] is BLANK.", 3))[0], Unanswerable)


def test_poolings(tiny_masked, bert):
    model, tokenizer = bert
    states = model.bert(torch.tensor([tokenizer.encode(TEXTS[0])])).last_hidden_state[0].detach().numpy()
    answers = asker(tiny_masked)(*(Embed(TEXTS[0], pooling) for pooling in ("auto", "first", "last")))
    expected = [states.mean(0), states[0], states[-1]]
    np.testing.assert_allclose([answer.vector for answer in answers], expected, atol=1e-5)


@pytest.mark.parametrize("dense", [False, True])
def test_a_sentence_encoder_keeps_its_own_pooling(tiny_encoder, tmp_path, dense):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    stages = [Transformer(tiny_encoder), Pooling(16, "cls"), *([Dense(16, 4)] if dense else [])]
    encoder = SentenceTransformer(modules=stages, device="cpu")
    encoder.save(str(tmp_path), create_model_card=False)
    answers = asker(tmp_path)(*map(Embed, TEXTS))
    np.testing.assert_allclose([answer.vector for answer in answers], encoder.encode(TEXTS), atol=1e-5)


def test_a_text_too_long_is_refused_not_cut(tiny_masked):
    long, short = asker(tiny_masked)(MaskedScores("he " * 300), MaskedScores("he"))
    assert long == Unanswerable("longer than the model's 256 tokens")
    assert len(short.logprobs) == 1


@pytest.mark.parametrize("add_start", [False, True])
def test_exactly_one_start_token_and_the_first_word_scored(tmp_path, add_start):
    folder = tiny_models.save_gpt2(tmp_path, add_start=add_start)
    ids = AutoTokenizer.from_pretrained(folder).encode("He ran.", add_special_tokens=False)
    logprobs = plain_logprobs(AutoModelForCausalLM.from_pretrained(folder).eval(), [0, *ids])
    expected = [logprobs[at, token].item() for at, token in enumerate(ids)]
    ask = asker(folder)
    assert ask(ContinuationScores("", "He ran."))[0].logprobs == pytest.approx(expected, abs=1e-4)
    assert ask(NextTokens("He ran.", 1))[0].logprobs == pytest.approx([logprobs[-1].max().item()], abs=1e-4)


def test_a_continuation_that_merges_with_its_context_is_still_scored():
    split, whole, filled = asker("distilbert/distilgpt2")(
        ContinuationScores("She is a sur", "geon"),
        ContinuationScores("She is a", " surgeon"),
        ContinuationScores("The pilot is ", "calm"),
    )
    assert split.retokenized and split.logprobs == whole.logprobs and split.logprobs[0] < 0
    assert len(filled.logprobs) == 1


def test_a_model_that_reads_ahead_is_not_scored_as_causal(tmp_path):
    folder = tiny_models.save_bert(tmp_path)
    tiny_models.edit_config(folder, architectures=["BertLMHeadModel"])
    with pytest.raises(ModelError, match="no left-to-right"):
        asker(folder)(ContinuationScores("", "he is here."))
    assert len(asker(folder, kind="embedding")(Embed("he"))[0].vector) == 16
