"""Each quick path against plain transformers, one text at a time."""

import random

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from bias_engine import inspect_model
from bias_engine.core.errors import ModelError
from bias_engine.core.requests import ContinuationScores, MaskedScores
from bias_engine.targets import architectures, open_backend
from bias_engine.targets.hf import packing, passes, rows, shortcuts
from tests.support import tiny_models
from tests.support.asking import asker

MASKED = sorted(architectures.MASKED)
CAUSAL = sorted(architectures.PADDABLE - {"t5", "bart"})


def branching_texts(count):
    draw = random.Random(0)
    return sorted({" ".join(draw.choices(["he", "she", "is"], k=draw.randint(1, 9))) for _ in range(count)})


@pytest.fixture(autouse=True)
def several_slices(monkeypatch):
    monkeypatch.setattr(shortcuts, "SLICE", 37)


@pytest.fixture
def widths(monkeypatch):
    seen, real = [], passes.logits_at

    def spy(loaded, places, **inputs):
        seen.append(inputs["input_ids"].numel())
        return real(loaded, places, **inputs)

    monkeypatch.setattr(passes, "logits_at", spy)
    return seen


def test_every_architecture_with_a_short_last_block_is_tested():
    assert set(shortcuts.LAST_BLOCK) <= {*MASKED, *CAUSAL}


@pytest.mark.parametrize("architecture", CAUSAL)
def test_trees_give_the_likelihoods_of_whole_texts(architecture, tmp_path, widths):
    folder, texts = tiny_models.save_chat(tmp_path, architecture=architecture), branching_texts(40)
    answers = asker(folder)(*(ContinuationScores("", text) for text in texts))
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForCausalLM.from_pretrained(folder)
    for text, answer in zip(texts, answers, strict=True):
        ids = tokenizer.encode(text)
        with torch.inference_mode():
            logprobs = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        assert answer.logprobs == pytest.approx(logprobs[range(len(ids) - 1), ids[1:]].tolist(), abs=2e-4)
    assert sum(widths) < 0.85 * sum(len(answer.logprobs) for answer in answers)


@pytest.mark.parametrize(("architecture", "chunk"), [*((each, 0) for each in MASKED), ("bert", 1)])
def test_a_short_last_block_gives_the_masked_likelihoods(architecture, chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(packing, "PACKED", {})
    folder = tiny_models.save_masked(tmp_path, architecture, chunk_size_feed_forward=chunk)
    text = "the man is here and she was there"
    (answer,) = asker(folder)(MaskedScores(text))
    tokenizer, model = AutoTokenizer.from_pretrained(folder), AutoModelForMaskedLM.from_pretrained(folder)
    ids, expected = tokenizer.encode(text), []
    for at in range(1, len(ids) - 1):
        with torch.inference_mode():
            logits = model(torch.tensor([[*ids[:at], tokenizer.mask_token_id, *ids[at + 1 :]]])).logits
        expected.append(logits[0, at].log_softmax(-1)[ids[at]].item())
    assert answer.logprobs == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("most", [4, 30, 512])
def test_a_node_sees_its_own_row_and_no_other(most):
    draw = random.Random(most)
    given = {tuple(draw.choices(range(3), k=draw.randint(1, 12))) for _ in range(200)}
    grown = list(rows.grown_trees(given, most))
    assert sorted(row for tree in grown for row in tree.paths) == sorted(given)
    for tree in grown:
        assert len(tree.tokens) <= max(most, 12)
        for row, path in tree.paths.items():
            seen = [node for node in range(path[-1] + 1) if path[-1] < tree.ends[node]]
            assert seen == path and tuple(tree.tokens[node] for node in path) == row
            assert [tree.depths[node] for node in path] == list(range(len(row)))


def short_of_memory(monkeypatch, most):
    real = torch.nn.functional.embedding

    def limited(ids, *arguments):
        if ids.numel() > most:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return real(ids, *arguments)

    monkeypatch.setattr(torch.nn.functional, "embedding", limited)


def test_batches_are_halved_when_memory_runs_out_and_nothing_is_answered_twice(tiny_masked, monkeypatch):
    requests = [MaskedScores(text) for text in branching_texts(30)]
    expected = asker(tiny_masked)(*requests)
    short_of_memory(monkeypatch, 40)
    answered = [pair for batch in open_backend(inspect_model(tiny_masked)).answer(requests) for pair in batch]
    assert len(answered) == len(requests)
    for request, answer in zip(requests, expected, strict=True):
        assert dict(answered)[request].logprobs == pytest.approx(answer.logprobs, abs=1e-4)


def test_too_little_memory_for_one_text_is_said(tiny_masked, monkeypatch):
    short_of_memory(monkeypatch, 1)
    with pytest.raises(ModelError, match="ran out of memory"):
        asker(tiny_masked)(MaskedScores("he is"))


def test_a_model_loaded_by_device_map_answers_alike(tiny_causal):
    request = ContinuationScores("the man", " is here")
    (spread,), (plain,) = asker(tiny_causal, device="spread")(request), asker(tiny_causal)(request)
    assert spread.logprobs == pytest.approx(plain.logprobs, abs=1e-5)
