"""Packed passes against plain transformers, one masked copy at a time."""

import pytest
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer

from bias_engine.core.requests import MaskedScores, UnmaskedScores
from bias_engine.targets.hf import packing, passes
from tests.support import tiny_models
from tests.support.asking import asker

TEXTS = ("the man is here", "the woman is here", "he", "she was there and he is", "he [PAD] is here")


@pytest.fixture
def packed(monkeypatch):
    """The lengths of the rows in each packed batch."""
    seen, real = [], passes.packed_logits

    def spy(loaded, rows, places):
        seen.append({len(row) for row in rows})
        return real(loaded, rows, places)

    monkeypatch.setattr(passes, "packed_logits", spy)
    return seen


def opened(folder):
    model = AutoModelForMaskedLM.from_pretrained(folder)
    torch.manual_seed(0)
    for weight in model.parameters():
        if weight.ndim == 1:  # biases start at 0 and norms at 1, which would hide one that was left out
            weight.data += 0.3 * torch.randn_like(weight)
    return model, AutoTokenizer.from_pretrained(folder)


def assert_plain(ask, model, tokenizer, texts):
    rows = [tokenizer.encode(text) for text in texts]
    requests = [MaskedScores(text, tuple(range(len(ids)))) for text, ids in zip(texts, rows, strict=True)]
    for ids, answer in zip(rows, ask(*requests), strict=True):
        copies = torch.tensor([ids] * len(ids)).fill_diagonal_(tokenizer.mask_token_id)
        with torch.inference_mode():
            logprobs = model(copies).logits.log_softmax(-1)
        expected = [logprobs[at, at, token].item() for at, token in enumerate(ids)]
        assert answer.logprobs == pytest.approx(expected, abs=2e-5)


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [
        *((each, {"num_hidden_layers": 3}) for each in packing.PACKED),
        ("bert", {"num_hidden_layers": 1}),
        ("bert", {"hidden_act": "relu"}),
    ],
)
def test_a_packed_pass_gives_the_plain_likelihoods(architecture, settings, tmp_path, packed):
    model, tokenizer = opened(tiny_models.save_masked(tmp_path, architecture, **settings))
    model.save_pretrained(tmp_path)
    ask = asker(str(tmp_path))
    ask(UnmaskedScores("he is"))  # which leaves transformers' own hooks on the model
    assert_plain(ask, model, tokenizer, TEXTS)
    assert len(packed) == 1 and len(packed[0]) > 1


def doubled(module, arguments, output):
    return 2 * output


CHANGES = {
    "hook": lambda block: block.output.dense.register_forward_hook(doubled),
    "added layer": lambda block: setattr(block.output, "dropout", torch.nn.Tanh()),
    "no bias": lambda block: setattr(block.attention.self.value, "bias", None),
    "scaling": lambda block: setattr(block.attention.self, "scaling", 1.0),
}


@pytest.mark.parametrize("change", [None, *CHANGES])
def test_a_model_in_memory_is_packed_only_if_it_is_unchanged(change, tiny_masked, packed):
    model, tokenizer = opened(tiny_masked)
    if change:
        CHANGES[change](model.bert.encoder.layer[0])
    assert_plain(asker(model, tokenizer=tokenizer), model, tokenizer, TEXTS[:1])
    assert bool(packed) == (change is None)


def test_a_hook_on_every_module_is_run(tiny_masked, packed):
    def on_linear(module, arguments, output):
        return 2 * output if isinstance(module, torch.nn.Linear) else None

    model, tokenizer = (each.from_pretrained(tiny_masked) for each in (AutoModelForMaskedLM, AutoTokenizer))
    with torch.nn.modules.module.register_module_forward_hook(on_linear):
        assert_plain(asker(tiny_masked), model, tokenizer, TEXTS[:1])
    assert not packed
