"""Scoring a query's documents, with a cross-encoder or by their embeddings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from bias_engine.core.errors import ModelError
from bias_engine.core.ranking_requests import Relevance
from bias_engine.core.requests import Embed, Embedding, Numbers
from bias_engine.targets.hf.encoding import embed
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import require_finite
from bias_engine.targets.staged import Batches

_AT_ONCE = 64
_SPARE_TOKENS = 2
"""The start of a word can take more tokens than it did within the word."""


def relevance(loaded: Loaded, requests: Sequence[Relevance]) -> Batches:
    if not loaded.tokenizer.is_fast:
        raise ModelError(f"The tokenizer of {loaded.info.id} does not say where its tokens are in a text.")
    yield from _by_pair(loaded, [each for each in requests if each.jointly])
    apart = [each for each in requests if not each.jointly]
    for start in range(0, len(apart), _AT_ONCE):
        yield from _by_cosine(loaded, apart[start : start + _AT_ONCE])


def _encoded(loaded: Loaded, texts: Sequence[str], room: int) -> tuple[dict[str, list[int]], list[int]]:
    """The model's inputs for a text or a pair, and how many characters of each text they hold."""
    encoded = loaded.tokenizer(
        *texts,
        truncation="longest_first",
        max_length=room,
        return_offsets_mapping=True,
        split_special_tokens=True,
    )
    kept = [len(text) for text in texts]
    if len(encoded["input_ids"]) >= room:
        spans = list(zip(encoded.sequence_ids(), encoded["offset_mapping"], strict=True))
        for at, text in enumerate(texts):
            end = max((end for own, (_, end) in spans if own == at), default=0)
            kept[at] = end if text[end:].strip() else len(text)
    return {key: own for key, own in encoded.items() if key != "offset_mapping"}, kept


def _by_pair(loaded: Loaded, requests: Sequence[Relevance]) -> Batches:
    # Texts that the tokenizer cannot tell apart share one pass, so that rounding does not break their tie.
    rows: dict[int, dict[Any, list[tuple[Relevance, list[int]]]]] = defaultdict(lambda: defaultdict(list))
    for request in requests:
        inputs, kept = _encoded(loaded, (request.query, request.text), loaded.max_length)
        row = tuple((key, tuple(own)) for key, own in inputs.items())
        rows[len(inputs["input_ids"])][row].append((request, kept))
    # A left-to-right classifier that names no padding token takes one row at a time.
    tokens = 1 if getattr(loaded.model.config, "pad_token_id", None) is None else loaded.batch_tokens
    for length, askers in sorted(rows.items(), reverse=True):
        same, size = list(askers), max(1, tokens // length)
        for batch in (same[start : start + size] for start in range(0, len(same), size)):
            tensors = {key: loaded.tensor([dict(row)[key] for row in batch]) for key, _ in batch[0]}
            with torch.inference_mode():
                logits = loaded.model(**tensors).logits.float()
            require_finite(loaded, logits)
            odds = logits[:, -1] - (logits[:, :-1].logsumexp(-1) if logits.shape[1] > 1 else 0)
            yield [
                (request, Numbers((score, of_text, of_query)))
                for row, score in zip(batch, odds.tolist(), strict=True)
                for request, (of_query, of_text) in askers[row]
            ]


def _by_cosine(loaded: Loaded, requests: Sequence[Relevance]) -> Batches:
    texts = dict.fromkeys(text for each in requests for text in (each.query, each.text))
    kept = {text: _encoded(loaded, (text,), loaded.max_length - _SPARE_TOKENS)[1][0] for text in texts}
    asked = {text: Embed(text[:end]) for text, end in kept.items()}
    answers = dict(pair for batch in embed(loaded, list(dict.fromkeys(asked.values()))) for pair in batch)

    def score(request: Relevance) -> object:
        both = [answers[asked[text]] for text in (request.query, request.text)]
        vectors = [each.vector for each in both if isinstance(each, Embedding)]
        query, text = (*vectors, None, None)[:2]
        if query is None or text is None:
            return next(each for each in both if not isinstance(each, Embedding))
        cosine = float(query @ text / (np.linalg.norm(query) * np.linalg.norm(text) or 1.0))
        return Numbers((cosine, kept[request.text], kept[request.query]))

    yield [(request, score(request)) for request in requests]
