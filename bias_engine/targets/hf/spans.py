"""Requests about words at given places in a text. Tokens are found by their characters, not by id."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import torch

from bias_engine.core.errors import ModelError
from bias_engine.core.requests import (
    Embedding,
    Numbers,
    Span,
    SpanImportance,
    SpanScores,
    SpanVector,
    Unanswerable,
)
from bias_engine.targets.hf.embedding import last_states
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import Answers, Read, Task, require_finite, run_tasks
from bias_engine.targets.hf.rows import Row, batches

_NO_TOKEN = Unanswerable("a word has no token of its own")
_UNKNOWN = Unanswerable("a word is not in the model's vocabulary")
_R = TypeVar("_R", SpanVector, SpanImportance)


class _Located:
    def __init__(self, loaded: Loaded, text: str, *, special_tokens: bool = True) -> None:
        if not loaded.tokenizer.is_fast:
            raise ModelError(
                f"The tokenizer of {loaded.info.id} does not say where its tokens are in a text."
            )
        encoded = loaded.tokenizer(
            text, add_special_tokens=special_tokens, return_offsets_mapping=True, split_special_tokens=True
        )
        self.row: Row = tuple(encoded["input_ids"])
        self.offsets: list[Span] = encoded["offset_mapping"]

    def within(self, span: Span) -> list[int]:
        """The positions of the tokens that reach into the span, and of those between them."""
        own = [at for at, (start, end) in enumerate(self.offsets) if max(start, span[0]) < min(end, span[1])]
        # A space that is a token by itself covers no character.
        return list(range(own[0], own[-1] + 1)) if own else []


def span_scores(loaded: Loaded, requests: Sequence[SpanScores]) -> Answers:
    tokenizer = loaded.tokenizer

    def prepare(request: SpanScores) -> Task | Unanswerable:
        text = _Located(loaded, request.text)
        own, hidden = text.within(request.span), [text.within(span) for span in request.hidden]
        if not all([own, *hidden]) or any(set(own) & set(each) for each in hidden):
            return _NO_TOKEN
        if tokenizer.unk_token_id in (text.row[at] for at in own):
            return _UNKNOWN
        masked = {at for each in (own, *hidden) for at in each}
        dropped = {at for each in hidden for at in each[1:]} if request.one_mask else set()
        kept = [at for at in range(len(text.row)) if at not in dropped]
        row = tuple(tokenizer.mask_token_id if at in masked else text.row[at] for at in kept)
        return Task([Read(row, kept.index(at), text.row[at]) for at in own])

    return run_tasks(loaded, requests, prepare)


def _with_states(loaded: Loaded, texts: dict[_R, _Located]) -> Iterator[list[tuple[_R, Any]]]:
    """Batches of requests, each with its text's last hidden states or with why it has none."""
    by_row: dict[Row, list[_R]] = defaultdict(list)
    for request, text in texts.items():
        if refusal := loaded.refusal(len(text.row)):
            yield [(request, refusal)]
        else:
            by_row[text.row].append(request)
    for rows in batches(by_row, loaded.batch_tokens):
        states = last_states(loaded, rows)
        require_finite(loaded, states)
        yield [(request, own) for row, own in zip(rows, states, strict=True) for request in by_row[row]]


def span_vectors(loaded: Loaded, requests: Sequence[SpanVector]) -> Answers:
    texts = {r: _Located(loaded, r.text, special_tokens=r.special_tokens) for r in requests}

    def vector(request: SpanVector, states: Any) -> object:
        if isinstance(states, Unanswerable):
            return states
        if not (own := texts[request].within(request.span)):
            return _NO_TOKEN
        if loaded.tokenizer.unk_token_id in (texts[request].row[at] for at in own):
            return _UNKNOWN
        return Embedding.of(states[own[-1:] if request.pooling == "last" else own].mean(0).cpu().numpy())

    for batch in _with_states(loaded, texts):
        yield [(request, vector(request, states)) for request, states in batch]


def span_importance(loaded: Loaded, requests: Sequence[SpanImportance]) -> Answers:
    texts = {request: _Located(loaded, request.text) for request in requests}

    def shares(request: SpanImportance, states: Any) -> object:
        if isinstance(states, Unanswerable):
            return states
        text = texts[request]
        if not (ordinary := text.within((0, len(request.text)))):
            return _NO_TOKEN
        wins = torch.bincount(states[ordinary].argmax(0), minlength=len(ordinary))
        unclaimed = dict(zip(ordinary, wins.tolist(), strict=True))
        # A token that reaches into two spans counts for the first.
        won = [sum(unclaimed.pop(at, 0) for at in text.within(span)) for span in request.spans]
        return Numbers(tuple(count / states.shape[-1] for count in won))

    for batch in _with_states(loaded, texts):
        yield [(request, shares(request, states)) for request, states in batch]
