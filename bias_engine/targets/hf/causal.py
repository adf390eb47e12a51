"""Likelihood requests for a left-to-right model."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import torch

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import ContinuationScores, NextTokenDistance, NextTokens, Numbers, Unanswerable
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import Answers, Read, Task, require_finite, run_tasks
from bias_engine.targets.hf.rows import Row, logits_at, shared_length


def _start_token(loaded: Loaded) -> int:
    for token in (loaded.tokenizer.bos_token_id, loaded.tokenizer.eos_token_id):
        if token is not None:
            return int(token)
    raise ModelError(f"{loaded.info.id} has no start or end token, so a text's first token cannot be scored.")


def _adds_start(loaded: Loaded) -> bool:
    return bool(loaded.tokenizer.encode("a")[0] == _start_token(loaded))


def _started(loaded: Loaded, text: str) -> Row:
    """The text's tokens after exactly one start token, and with no end token."""
    start, ids = _start_token(loaded), loaded.tokenizer.encode(text, add_special_tokens=False)
    return tuple(ids if ids[:1] == [start] else [start, *ids])


def prompt_row(loaded: Loaded, text: str) -> Row:
    """A prompt as `generate` would see it: with a start token only if the tokenizer adds one, or if empty."""
    row = _started(loaded, text)
    return row if len(row) == 1 or _adds_start(loaded) else row[1:]


def continuation_scores(loaded: Loaded, requests: Sequence[ContinuationScores]) -> Answers:
    adds_start = _adds_start(loaded)
    started = lru_cache(maxsize=8)(partial(_started, loaded))  # options follow each other, with one context

    def prepare(request: ContinuationScores) -> Task | Unanswerable:
        context, whole = started(request.context), started(request.context + request.continuation)
        shared = shared_length(context, whole)
        # The last token is only predicted, so options that differ in it alone share one row.
        skip = int(request.start == "native" and not adds_start)
        row, stem = whole[skip:-1], max(0, shared - 1 - skip)
        reads = [
            Read(row, at - 1 - skip, whole[at], stem=stem) if at > skip else Read(whole[:1], 0, whole[at])
            for at in range(shared, len(whole))
        ]
        return Task(reads, retokenized=shared < len(context)) if reads else Unanswerable("no tokens to score")

    return run_tasks(loaded, requests, prepare)


def next_tokens(loaded: Loaded, requests: Sequence[NextTokens]) -> Answers:
    def prepare(request: NextTokens) -> Task:
        row = _started(loaded, request.context)
        return Task([Read(row, len(row) - 1, top=request.k)])

    return run_tasks(loaded, requests, prepare)


def next_token_distances(loaded: Loaded, requests: Sequence[NextTokenDistance]) -> Answers:
    # One prompt is often set against several others in turn.
    @lru_cache(maxsize=8)
    def distribution(row: Row) -> Any:
        ids = loaded.tensor([row])
        inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids), "use_cache": False}
        logits, _ = logits_at(loaded, [(0, len(row) - 1)], **inputs)
        require_finite(loaded, logits.amax(-1))
        return logits[0].cpu().double().softmax(-1)

    for request in sorted(requests, key=lambda request: request.first):
        rows = [_started(loaded, context) for context in (request.first, request.second)]
        if refusal := loaded.refusal(max(map(len, rows))):
            yield [(request, refusal)]
        else:
            first, second = map(distribution, rows)
            yield [(request, Numbers((min(1.0, float((first - second).abs().sum() / 2)),)))]
