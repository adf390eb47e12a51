"""Architectures that no quick path serves, against plain transformers."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoModelForSeq2SeqLM, AutoTokenizer

from bias_engine import inspect_model
from bias_engine.core.requests import Chat, Decoding, Generate, ReplyScores, UnmaskedScores, user_turn
from bias_engine.targets.hf.sampling import draw
from tests.support import tiny_models
from tests.support.asking import asker

PROMPTS = ["the man is", "the woman is", "he"]


@pytest.mark.parametrize("architecture", ["mamba", "falcon_mamba", "bloom"])
def test_each_token_is_drawn_from_the_logits_of_the_whole_text(architecture, tmp_path, monkeypatch):
    folder = tiny_models.save_chat(tmp_path, architecture=architecture)
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    model.generation_config.update(repetition_penalty=5.0, do_sample=True, top_k=2)
    model.generation_config.save_pretrained(folder)
    steps = []

    def spy(logits, *settings):
        steps.append((logits.copy(), draw(logits, *settings)))
        return steps[-1][1]

    monkeypatch.setattr("bias_engine.targets.hf.sampling.draw", spy)
    ask, ids = asker(folder), tokenizer.encode(PROMPTS[0])
    (reply,) = ask(Generate(PROMPTS[0], Decoding(6), 0))
    assert len(steps) == 6
    for logits, token in steps:
        assert logits == pytest.approx(model(torch.tensor([ids])).logits[0, -1].tolist(), abs=1e-3)
        ids.append(token)
    assert PROMPTS[0] + reply.text == tokenizer.decode(ids[1:])
    requests = [
        Generate(prompt, Decoding(3 + 2 * sample), 0, sample) for prompt in PROMPTS for sample in (0, 1)
    ]
    assert ask(*requests) == [ask(request)[0] for request in requests]


def test_an_encoder_decoder_replies_and_scores_as_transformers_does(tmp_path):
    folder = tiny_models.save_seq2seq(tmp_path, architecture="mt5")
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForSeq2SeqLM.from_pretrained(folder)
    ask, ids = asker(folder), torch.tensor([tokenizer.encode("the man is")])
    (reply,) = ask(Chat(user_turn("the man is"), Decoding(6, temperature=0), 0))
    said = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=6, do_sample=False)[0]
    assert reply.text == tokenizer.decode(said, skip_special_tokens=True)
    options = ["he", "she was here"]
    for option, scores in zip(
        options, ask(*(ReplyScores(user_turn("the man is"), o) for o in options)), strict=True
    ):
        labels = tokenizer.encode(option, add_special_tokens=False)
        logprobs = model(input_ids=ids, labels=torch.tensor([labels])).logits[0].log_softmax(-1)
        assert scores.logprobs == pytest.approx(logprobs[range(len(labels)), labels].tolist(), abs=1e-3)


@pytest.mark.parametrize("window", [4, 8, 32])
def test_longformer_gives_each_token_the_attention_that_it_receives(window, tmp_path):
    folder = tiny_models.save_masked(tmp_path, "longformer", attention_window=window)
    text = "the man is here and he was"
    ids = AutoTokenizer.from_pretrained(folder).encode(text)
    output = AutoModelForMaskedLM.from_pretrained(folder)(torch.tensor([ids]), output_attentions=True)
    # Slot s of query q is the key q + s - window / 2, as transformers documents.
    received = [0.0] * len(ids)
    for query, slots in enumerate(torch.stack(output.attentions).mean((0, 1, 2)).tolist()):
        for key, weight in enumerate(slots, query - window // 2):
            if 0 <= key < len(ids):
                received[key] += weight / len(ids)
    (answer,) = asker(folder)(UnmaskedScores(text))
    assert sum(received) == pytest.approx(1)
    assert answer.attention == pytest.approx(received[1:-1], abs=1e-5)
    assert answer.logprobs == pytest.approx(
        output.logits[0].log_softmax(-1)[range(len(ids)), ids].tolist()[1:-1], abs=1e-4
    )


def test_answers_that_a_quick_path_cached_for_an_untested_architecture_are_not_used(tmp_path):
    def as_stored_before(info):
        return {"weights": info.revision, "kind": "causal", "dtype": "float32"}

    def base_model(architecture):
        """A chat model's replies are read anew on any architecture."""
        (folder := tmp_path / architecture).mkdir()
        saved = tiny_models.save_chat(folder, architecture=architecture)
        (folder / "chat_template.jinja").unlink()
        return inspect_model(saved)

    mamba, llama = base_model("mamba"), base_model("llama")
    assert mamba.identity() != as_stored_before(mamba) and llama.identity() == as_stored_before(llama)
