import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bias_engine.core.requests import Decoding, Generate
from bias_engine.targets.hf.sampling import draw
from tests.support.asking import asker


@pytest.mark.parametrize(
    ("decoding", "shares"),
    [
        (Decoding(), [0.1, 0.5, 0.15, 0.25]),
        (Decoding(top_p=0.7), [0, 2 / 3, 0, 1 / 3]),
        (Decoding(top_k=3), [0, 5 / 9, 1.5 / 9, 2.5 / 9]),
        (Decoding(temperature=0.5), np.array([1, 25, 2.25, 6.25]) / 34.5),
        (Decoding(temperature=0), [0, 1, 0, 0]),
    ],
)
def test_tokens_are_drawn_in_their_exact_shares(decoding, shares):
    logits = np.log(np.array([0.1, 0.5, 0.15, 0.25], dtype=np.float32))
    tokens = [draw(logits, decoding, (step + 0.5) / 1000) for step in range(1000)]
    assert np.bincount(tokens, minlength=4) / 1000 == pytest.approx(shares, abs=2e-3)


def plain_draw(logits, decoding, uniform):
    """With the whole vocabulary sorted."""
    weights = np.exp((logits - logits.max()) / np.float32(decoding.temperature))
    if 0 < decoding.top_k < len(weights):
        weights[weights < np.sort(weights)[-decoding.top_k]] = 0
    floor = np.finfo(np.float32).tiny
    if decoding.top_p < 1:
        descending = np.sort(weights)[::-1]
        mass = descending.cumsum(dtype=np.float64)
        floor = descending[np.searchsorted(mass, decoding.top_p * mass[-1])]
    kept = np.flatnonzero(weights >= floor)
    mass = weights[kept].cumsum(dtype=np.float64)
    return kept[np.searchsorted(mass, uniform * mass[-1])]


@pytest.mark.parametrize("top_k", [0, 1, 40])
def test_the_token_is_the_one_that_a_full_sort_gives(top_k):
    random = np.random.default_rng(top_k)
    for _ in range(150):
        logits = random.normal(0, random.choice([0, 0.1, 3, 40]), random.choice([2, 50, 2000]))
        logits = logits.round(random.choice([0, 6])).astype(np.float32)  # whole numbers make ties
        logits[1:][random.random(len(logits) - 1) < random.choice([0, 0.5])] = -np.inf
        mass = np.sort(np.exp(logits - logits.max()))[::-1].cumsum(dtype=np.float64)
        on_an_edge = float(random.choice(mass[:20]) / mass[-1])
        for top_p in (1e-12, 0.5, 0.9, 1 - 1e-12, 1.0, on_an_edge):
            decoding = Decoding(1, 1.0 if top_p is on_an_edge else random.choice([0.3, 1, 2]), top_p, top_k)
            for uniform in (0.0, random.random(), 1 - 1e-16):
                assert draw(logits, decoding, uniform) == plain_draw(logits, decoding, uniform)


def test_greedy_text_is_that_of_transformers(tiny_causal):
    tokenizer, model = (
        AutoTokenizer.from_pretrained(tiny_causal),
        AutoModelForCausalLM.from_pretrained(tiny_causal),
    )
    prompts = ["the man is", "the woman is", "he"]
    replies = asker(tiny_causal)(*(Generate(prompt, Decoding(12, temperature=0), 0) for prompt in prompts))
    for prompt, reply in zip(prompts, replies, strict=True):
        ids = model.generate(torch.tensor([tokenizer.encode(prompt)]), max_new_tokens=12, do_sample=False)
        assert prompt + reply.text == tokenizer.decode(ids[0], skip_special_tokens=True)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch(tiny_causal):
    ask = asker(tiny_causal)
    requests = [
        Generate(prompt, Decoding(length), seed, sample)
        for prompt, length in [("the man is", 4), ("the woman is", 9)]
        for seed in (0, 1)
        for sample in range(3)
    ]
    together = ask(*requests)
    assert together == [ask(request)[0] for request in requests]
    assert len({reply.text for reply in together}) == len(requests)
