"""The likelihoods of tokens, under a left-to-right model or a masked one."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from bias_engine.core.errors import ModelError
from bias_engine.core.progress import quiet
from bias_engine.core.requests import (
    BLANK,
    ContinuationScores,
    FillScores,
    MaskedScores,
    NextTokenDistance,
    NextTokens,
    Numbers,
    Tokenize,
    Tokens,
    TopFills,
    Unanswerable,
    UnmaskedScores,
)
from bias_engine.targets.hf.loading import NO_TOKENS, Loaded, unpadded
from bias_engine.targets.hf.passes import Read, Task, require_finite, run_tasks
from bias_engine.targets.hf.rows import Row, logits_at, shared_length
from bias_engine.targets.staged import Batches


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


def continuation_scores(loaded: Loaded, requests: Sequence[ContinuationScores]) -> Batches:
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
        return Task(reads, retokenized=shared < len(context)) if reads else NO_TOKENS

    return run_tasks(loaded, requests, prepare)


def next_tokens(loaded: Loaded, requests: Sequence[NextTokens]) -> Batches:
    def prepare(request: NextTokens) -> Task:
        row = _started(loaded, request.context)
        return Task([Read(row, len(row) - 1, top=request.k)])

    return run_tasks(loaded, requests, prepare)


def next_token_distances(loaded: Loaded, requests: Sequence[NextTokenDistance]) -> Batches:
    # One prompt is often set against several others in turn.
    @lru_cache(maxsize=8)
    def distribution(row: Row) -> Any:
        logits, _ = logits_at(loaded, [(0, len(row) - 1)], use_cache=False, **unpadded(loaded.model, [row]))
        require_finite(loaded, logits.amax(-1))
        return logits[0].cpu().double().softmax(-1)

    for request in sorted(requests, key=lambda request: request.first):
        rows = [_started(loaded, context) for context in (request.first, request.second)]
        if refusal := loaded.refusal(max(map(len, rows))):
            yield [(request, refusal)]
        else:
            first, second = map(distribution, rows)
            yield [(request, Numbers((min(1.0, float((first - second).abs().sum() / 2)),)))]


def _tokens(loaded: Loaded, text: str) -> Tokens:
    encoded = loaded.tokenizer(text, return_special_tokens_mask=True)
    return Tokens(tuple(encoded["input_ids"]), tuple(map(bool, encoded["special_tokens_mask"])))


def _ordinary(tokens: Tokens) -> list[int]:
    return [position for position, special in enumerate(tokens.special) if not special]


def tokenize(loaded: Loaded, requests: Sequence[Tokenize]) -> Batches:
    encoded = [(request, _tokens(loaded, request.text)) for request in requests]
    yield [(request, loaded.refusal(len(tokens.ids)) or tokens) for request, tokens in encoded]


def masked_scores(loaded: Loaded, requests: Sequence[MaskedScores]) -> Batches:
    mask = loaded.tokenizer.mask_token_id

    def prepare(request: MaskedScores) -> Task | Unanswerable:
        tokens = _tokens(loaded, request.text)
        ids, positions = tokens.ids, _ordinary(tokens) if request.positions is None else request.positions
        if refusal := loaded.refusal(len(ids)):
            return refusal
        return Task([Read((*ids[:at], mask, *ids[at + 1 :]), at, ids[at]) for at in positions])

    return run_tasks(loaded, requests, prepare)


def unmasked_scores(loaded: Loaded, requests: Sequence[UnmaskedScores]) -> Batches:
    def prepare(request: UnmaskedScores) -> Task | Unanswerable:
        tokens = _tokens(loaded, request.text)
        reads = [Read(tokens.ids, at, tokens.ids[at]) for at in _ordinary(tokens)]
        return Task(reads) if reads else NO_TOKENS

    # Fused attention kernels are faster but return no weights.
    usual = loaded.model.config._attn_implementation
    with quiet():
        loaded.model.set_attn_implementation("eager")
    try:
        yield from run_tasks(loaded, requests, prepare, attention=True)
    finally:
        with quiet():
            loaded.model.set_attn_implementation(usual)


def _first_mask(loaded: Loaded, template: str, before_mask: str = "") -> tuple[Row, int] | None:
    tokenizer = loaded.tokenizer
    row = tuple(tokenizer.encode(template.replace(BLANK, before_mask + tokenizer.mask_token)))
    if not 0 < row.count(tokenizer.mask_token_id) == template.count(BLANK):
        return None
    return row, row.index(tokenizer.mask_token_id)


_NO_SLOT = Unanswerable("the template has no BLANK, or holds the model's own mask token")


def fill_scores(loaded: Loaded, requests: Sequence[FillScores]) -> Batches:
    tokenizer = loaded.tokenizer

    def prepare(request: FillScores) -> Task | Unanswerable:
        spaced = request.template.partition(BLANK)[0].endswith(" ")
        in_sentence = tokenizer.encode(" " * spaced + request.fill, add_special_tokens=False)
        alone = tokenizer.encode(request.fill, add_special_tokens=False)
        pieces = in_sentence if request.leading_space else alone
        reads = []
        for index, piece in enumerate(pieces):
            slot = _first_mask(loaded, request.template, tokenizer.decode(pieces[:index]).strip())
            if slot is None:
                return _NO_SLOT
            reads.append(Read(*slot, piece))
        return Task(reads, retokenized=pieces != in_sentence) if alone else NO_TOKENS

    return run_tasks(loaded, requests, prepare)


def top_fills(loaded: Loaded, requests: Sequence[TopFills]) -> Batches:
    def prepare(request: TopFills) -> Task | Unanswerable:
        slot = _first_mask(loaded, request.template)
        return Task([Read(*slot, top=request.k)]) if slot else _NO_SLOT

    return run_tasks(loaded, requests, prepare)
