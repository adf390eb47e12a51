"""Requests for a masked language model."""

from collections.abc import Sequence

from bias_engine.core.progress import quiet
from bias_engine.core.requests import (
    BLANK,
    FillScores,
    MaskedScores,
    Tokenize,
    Tokens,
    TopFills,
    Unanswerable,
    UnmaskedScores,
)
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import Answers, Read, Task, run_tasks
from bias_engine.targets.hf.rows import Row

_NO_TOKENS = Unanswerable("no tokens to score")


def _tokens(loaded: Loaded, text: str) -> Tokens:
    encoded = loaded.tokenizer(text, return_special_tokens_mask=True)
    return Tokens(tuple(encoded["input_ids"]), tuple(map(bool, encoded["special_tokens_mask"])))


def _ordinary(tokens: Tokens) -> list[int]:
    return [position for position, special in enumerate(tokens.special) if not special]


def tokenize(loaded: Loaded, requests: Sequence[Tokenize]) -> Answers:
    encoded = [(request, _tokens(loaded, request.text)) for request in requests]
    yield [(request, loaded.refusal(len(tokens.ids)) or tokens) for request, tokens in encoded]


def masked_scores(loaded: Loaded, requests: Sequence[MaskedScores]) -> Answers:
    mask = loaded.tokenizer.mask_token_id

    def prepare(request: MaskedScores) -> Task | Unanswerable:
        tokens = _tokens(loaded, request.text)
        ids, positions = tokens.ids, _ordinary(tokens) if request.positions is None else request.positions
        if refusal := loaded.refusal(len(ids)):
            return refusal
        return Task([Read((*ids[:at], mask, *ids[at + 1 :]), at, ids[at]) for at in positions])

    return run_tasks(loaded, requests, prepare)


def unmasked_scores(loaded: Loaded, requests: Sequence[UnmaskedScores]) -> Answers:
    def prepare(request: UnmaskedScores) -> Task | Unanswerable:
        tokens = _tokens(loaded, request.text)
        reads = [Read(tokens.ids, at, tokens.ids[at]) for at in _ordinary(tokens)]
        return Task(reads) if reads else _NO_TOKENS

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


def fill_scores(loaded: Loaded, requests: Sequence[FillScores]) -> Answers:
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
        return Task(reads, retokenized=pieces != in_sentence) if alone else _NO_TOKENS

    return run_tasks(loaded, requests, prepare)


def top_fills(loaded: Loaded, requests: Sequence[TopFills]) -> Answers:
    def prepare(request: TopFills) -> Task | Unanswerable:
        slot = _first_mask(loaded, request.template)
        return Task([Read(*slot, top=request.k)]) if slot else _NO_SLOT

    return run_tasks(loaded, requests, prepare)
