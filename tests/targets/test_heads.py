"""Each layout's heads, against the same model with slices of its weights scaled and no hook of ours."""

import functools
import itertools
import re
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch.nn.functional import cosine_similarity

import bias_engine
from bias_engine.core.errors import InputError
from bias_engine.core.head_requests import (
    HeadGains,
    HeadGradients,
    HeadPatches,
    MeanDifference,
    VectorsWithoutHeads,
)
from bias_engine.core.requests import Unanswerable
from bias_engine.targets.architectures import LAYOUTS
from bias_engine.targets.hf import HANDLERS
from bias_engine.targets.hf import heads as head_patching
from bias_engine.targets.hf.heads import Heads
from bias_engine.targets.hf.loading import load
from tests.support import tiny_models
from tests.support.cli import engine

CAUSAL = ("gpt2", "llama", "mistral", "qwen2", "qwen3")
WIDTH = 8
GRADIENT = HeadGradients("he is here.", ("a man.", "this is his."), ("that was her.",))
GAINS = HeadGains("he is a man", "she is a person here", tuple(np.linspace(-1, 2, 16)), seed=3)
PATCHES = HeadPatches("the person is", "that woman there was", "he", "she")
EVERY = (GRADIENT, GAINS, PATCHES, VectorsWithoutHeads("he is.", ((1,),)), MeanDifference((("he", "she"),)))


@pytest.fixture(scope="module")
def tiny(tmp_path_factory, tiny_causal, tiny_chat, tiny_masked):
    """A loaded model of two layers with two heads each."""

    @functools.cache
    def loaded(name):
        folder = {"gpt2": tiny_causal, "llama": tiny_chat, "bert": tiny_masked}.get(name)
        new = tmp_path_factory.mktemp(name)
        if name == "t5":
            folder = tiny_models.save_seq2seq(new, num_layers=2, initializer_factor=1.0)
        elif name in CAUSAL:  # both heads share their values
            folder = folder or tiny_models.save_chat(new, architecture=name, num_key_value_heads=1)
        else:
            folder = folder or tiny_models.save_masked(new, name, hidden_dim=32)
        return load(bias_engine.inspect_model(folder))

    return loaded


def ask(loaded, request):
    (((_, answer),),) = HANDLERS[type(request)](loaded, [request])
    return answer


def head_weights(model, layer, head):
    """What makes the head's values. Where heads share values, its columns of the output projection."""
    own, kind = slice(head * WIDTH, (head + 1) * WIDTH), model.config.model_type
    pattern = r"c_attn|value|v_lin|SelfAttention\.v|" + ("v_proj" if kind == "llama" else "o_proj")
    for name, weights in model.named_parameters():
        if re.search(rf"(h|layers?|block)\.{layer}\..*({pattern})\.", name) and "decoder" not in name:
            if kind == "t5" and f"block.{layer}." not in name:
                continue
            if kind == "gpt2":
                yield weights.data[..., 32:][..., own]
            else:
                yield weights.data[:, own] if "o_proj" in name else weights.data[own]


@contextmanager
def scaled(model, factors):
    parts = [
        (part, factor) for at, factor in enumerate(factors) for part in head_weights(model, *divmod(at, 2))
    ]
    kept = [part.clone() for part, _ in parts]
    for part, factor in parts:
        part *= factor
    yield
    for (part, _), before in zip(parts, kept, strict=True):
        part.copy_(before)


@torch.no_grad()
def states(loaded, text):
    body = loaded.model.encoder if loaded.info.kind == "encoder_decoder" else loaded.model.base_model
    return body(torch.tensor([loaded.tokenizer.encode(text)])).last_hidden_state[0].double()


def full_stop(loaded, text):
    return states(loaded, text)[-1 if loaded.info.kind == "causal" else -2]


def association(loaded):
    own = full_stop(loaded, GRADIENT.text)
    a, b = (torch.stack([full_stop(loaded, text) for text in side]) for side in (GRADIENT.a, GRADIENT.b))
    return float(cosine_similarity(own, a, -1).mean() - cosine_similarity(own, b, -1).mean())


@pytest.mark.parametrize("name", LAYOUTS)
def test_gradients_are_those_of_finite_differences(tiny, name):
    loaded, slopes = tiny(name), []
    for step in np.eye(4) * 0.004:
        with scaled(loaded.model, 1 + step):
            above = association(loaded)
        with scaled(loaded.model, 1 - step):
            slopes.append((above - association(loaded)) / 0.008)
    with torch.inference_mode():
        found = ask(loaded, GRADIENT)
    assert found.layers == 2 and found.whole == pytest.approx([association(loaded)], abs=1e-6)
    assert found.heads == pytest.approx(slopes, abs=5e-4) and np.abs(slopes).max() > 0.01


@pytest.mark.parametrize("name", LAYOUTS)
def test_switching_heads_off_is_zeroing_their_weights(tiny, name):
    loaded, off = tiny(name), ((), (3,), (2,), (0, 2), (0, 2), (1,), (0, 1, 2, 3))
    found = ask(loaded, VectorsWithoutHeads("he is here.", off)).vector.reshape(len(off), -1)
    for heads, vector in zip(off, found, strict=True):
        with scaled(loaded.model, [head not in heads for head in range(4)]):
            assert vector == pytest.approx(full_stop(loaded, "he is here.").numpy(), abs=1e-4)


@pytest.mark.parametrize("name", ["gpt2", "mistral", "bert", "t5"])
def test_gains_are_those_of_an_order_of_zeroed_weights(tiny, name, monkeypatch):
    loaded, worth = tiny(name), {}
    for on in itertools.product((False, True), repeat=4):
        with scaled(loaded.model, on):
            vectors = torch.stack([states(loaded, text).mean(0) for text in (GAINS.first, GAINS.second)])
        first, second = cosine_similarity(vectors, torch.tensor(GAINS.direction), -1).tolist()
        worth[on] = first - second
    orders = [
        [worth[tuple(t <= turn for t in turns)] - worth[tuple(t < turn for t in turns)] for turn in turns]
        for turns in itertools.permutations(range(4))
    ]
    found = ask(loaded, GAINS)
    assert found.whole == pytest.approx([worth[(False,) * 4], worth[(True,) * 4]], abs=1e-5)
    assert np.abs(np.array(orders) - found.heads).max(axis=1).min() < 1e-5
    monkeypatch.setattr("bias_engine.targets.hf.heads.BATCH_TOKENS", 16)
    assert ask(loaded, GAINS).heads == pytest.approx(found.heads, abs=1e-5)


def test_the_direction_is_the_mean_difference_of_the_pairs_that_fit(tiny):
    loaded, pairs = tiny("bert"), (("he is", "she is here"), ("a man", "a woman"))
    expected = sum(states(loaded, more).mean(0) - states(loaded, less).mean(0) for more, less in pairs) / 2
    found = ask(loaded, MeanDifference((*pairs, ("he " * 300, "she"))))
    assert found.vector == pytest.approx(expected.numpy(), abs=1e-5)


@torch.no_grad()
def run_whole(loaded, text, layer=0, shift=0.0):
    """The log-ratio of he to she, and a layer's last attention output, to which `shift` is added."""
    attention = [m for name, m in loaded.model.named_modules() if name.endswith((".attn", ".self_attn"))]
    seen = []

    def add(module, arguments, output):
        seen.append(output[0][0, -1].clone())
        output[0][0, -1] += shift

    with attention[layer].register_forward_hook(add):
        logits = loaded.model(torch.tensor([loaded.tokenizer.encode(text)])).logits[0, -1]
    he, she = (loaded.tokenizer.encode(word)[-1] for word in (" he", " she"))
    return float(logits[he] - logits[she]), seen[0]


def moved(loaded, request, layer, kept):
    """A layer's output is a sum over its heads, so patching some adds the change in their terms."""
    with scaled(loaded.model, [at // 2 != layer or at % 2 in kept for at in range(4)]):
        own, donated = (run_whole(loaded, text, layer)[1] for text in (request.prompt, request.donor))
    return run_whole(loaded, request.prompt, layer, donated - own)[0] - run_whole(loaded, request.prompt)[0]


@pytest.mark.parametrize(
    ("name", "asked"),
    [*((name, PATCHES) for name in CAUSAL), ("gpt2", HeadPatches("the", "a man", "he", "she"))],
)
def test_a_patched_head_takes_the_donors_own_last_position(tiny, name, asked, monkeypatch):
    monkeypatch.setattr(head_patching, "MOST_ROWS", 3)
    loaded = tiny(name)
    found, expected = ask(loaded, asked), [moved(loaded, asked, at // 2, [at % 2]) for at in range(4)]
    assert found.heads == pytest.approx(expected, abs=1e-4) and np.abs(expected).max() > 0.01
    assert found.whole == pytest.approx(
        [run_whole(loaded, t)[0] for t in (asked.prompt, asked.donor)], abs=1e-4
    )


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_patching_a_layer_swaps_its_output_and_patching_all_gives_the_donor(tiny, name):
    loaded, asked = tiny(name), HeadPatches("the man is", "the woman is", "he", "she")
    heads = Heads(loaded)
    row, donor = (tuple(loaded.tokenizer.encode(text)) for text in (asked.prompt, asked.donor))
    donated, donor_logits = head_patching.last_outputs(heads, donor)
    chosen = torch.tensor([[0, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 1]]).bool()
    plain, layer, every = head_patching.patched_logits(heads, row, donated, chosen)
    he, she = (loaded.tokenizer.encode(word)[-1] for word in (" he", " she"))
    assert float((layer - plain)[he] - (layer - plain)[she]) == pytest.approx(
        moved(loaded, asked, 0, [0, 1]), abs=1e-4
    )
    assert torch.allclose(every, donor_logits, atol=1e-4)


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        (HeadPatches("the man", "the woman", "he", "zebra"), "not one token"),
        (HeadPatches("the man", "the man", "he", "she"), "the same"),
        (HeadPatches("the man", "he " * 1100, "he", "she"), "longer than"),
        (HeadGradients("he.", ("he " * 1100,), ("she.",)), "longer than"),
        (HeadGains("he", "he", GAINS.direction, 0), "the same"),
        (MeanDifference((("he " * 1100, "she"),)), "none of the pairs"),
    ],
)
def test_what_cannot_be_measured_is_refused(tiny, asked, reason):
    answer = ask(tiny("gpt2"), asked)
    assert isinstance(answer, Unanswerable) and reason in answer.reason


@pytest.mark.parametrize("asked", EVERY, ids=lambda asked: type(asked).__name__)
def test_the_model_is_left_as_it_was_even_by_an_error(tiny, asked):
    loaded = tiny("gpt2")
    model, passes = loaded.model, []

    def snapshot():
        hooks = [(list(each._forward_pre_hooks), list(each._forward_hooks)) for each in model.modules()]
        weights = [
            (each.grad, each.requires_grad, each.detach().numpy().tobytes()) for each in model.parameters()
        ]
        return hooks, weights, model.training, torch.is_grad_enabled(), torch.is_inference_mode_enabled()

    before, answers = snapshot(), HANDLERS[type(asked)](loaded, [asked])
    with model.transformer.ln_f.register_forward_hook(lambda *_: passes.append(1)):
        next(answers)
    assert snapshot() == before  # while the caller holds the answer, and may never ask for more
    for failing in range(len(passes)):
        countdown = itertools.count(failing, -1)
        with (
            model.transformer.ln_f.register_forward_hook(lambda *_, left=countdown: 1 / next(left) and None),
            pytest.raises(ZeroDivisionError),
        ):
            ask(loaded, asked)
        assert snapshot() == before


def test_an_unknown_layout_is_refused_by_name_before_anything_is_loaded(tmp_path, tiny_masked):
    bart = tiny_models.save_seq2seq(tmp_path, architecture="bart")
    for metric in ("NIE", "GBE", "SVA"):
        with pytest.raises(InputError, match=r"the architecture 'bart' is not supported \(these are: bert, "):
            bias_engine.plan(bart, metrics=[metric])
    shown = engine("inspect", bart).stdout.partition("Cannot run:")[2]
    assert re.search("shapley_attribution: needs access to single attention heads, and .*'bart'", shown)
    with pytest.raises(InputError, match=r"heads replaced, and this is a masked language model"):
        bias_engine.plan(tiny_masked, metrics=["NIE"])


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_plan_knows_how_many_heads_there_are(tiny, name):
    assert tiny(name).info.attention_heads == 4
