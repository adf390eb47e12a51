"""What a model makes of a text, or of words at given places in it: vectors, classes and masked scores.

A word's tokens are found by their characters, not by id.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from bias_engine.core.environment import require
from bias_engine.core.errors import ModelError
from bias_engine.core.progress import quiet
from bias_engine.core.requests import (
    Classes,
    Classify,
    Embed,
    Embedding,
    Numbers,
    Span,
    SpanImportance,
    SpanScores,
    SpanVector,
    Unanswerable,
)
from bias_engine.targets.checkpoint import read_labels
from bias_engine.targets.hf.loading import Loaded, unpadded
from bias_engine.targets.hf.passes import Read, RequestT, Task, require_finite, run_tasks
from bias_engine.targets.hf.rows import Row, batches
from bias_engine.targets.staged import Batch, Batches

_POOL: dict[str, Callable[[Any], Any]] = {
    "mean": lambda states: states.mean(0),
    "first": lambda states: states[0],
    "last": lambda states: states[-1],
}
_PLAIN_POOLING = {
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_cls_token": "first",
    "pooling_mode_lasttoken": "last",
    "mean": "mean",
    "cls": "first",
    "lasttoken": "last",
}


def _only_pools(stages: Mapping[str, object]) -> bool:
    """Scaling to unit length changes no cosine."""
    return set(stages) - {"Normalize"} == {"Transformer", "Pooling"}


def own_pooling(loaded: Loaded) -> str | None:
    """The pooling that `auto` means here; None for a sentence encoder with further stages."""
    if loaded.folder is None:
        if (encoder := loaded.sentence_encoder) is None:
            return "mean"
        stages = {type(stage).__name__: stage for stage in encoder}
        if not _only_pools(stages):
            return None
        config = stages["Pooling"].get_config_dict()
    elif (listing := loaded.folder / "modules.json").is_file():
        stages = {each["type"].rpartition(".")[2]: each["path"] for each in json.loads(listing.read_bytes())}
        if not _only_pools(stages):
            return None
        config = json.loads((loaded.folder / stages["Pooling"] / "config.json").read_bytes())
    else:
        return "mean"
    modes = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    return _PLAIN_POOLING.get(str(config.get("pooling_mode") or "+".join(modes)))


def is_staged(loaded: Loaded) -> bool:
    """Whether only sentence-transformers' own `encode` gives the model's vectors."""
    return bool(loaded.encoding) or own_pooling(loaded) is None


def as_read(loaded: Loaded, text: str, pooling: str) -> Row:
    """The text's tokens, after any default prompt where the model's own vector is wanted."""
    return tuple(loaded.tokenizer.encode(loaded.encoding.prompt + text if pooling == "auto" else text))


def staged_encoder(loaded: Loaded) -> Any:
    if loaded.sentence_encoder is None:
        if loaded.info.tokenizer:
            raise ModelError(f"{loaded.info.id} does more than pool, and so uses only its own tokenizer.")
        require("sentence_transformers", "sentence-transformers", f"The pooling of {loaded.info.id}")
        from sentence_transformers import SentenceTransformer

        with quiet():
            loaded.sentence_encoder = SentenceTransformer(
                str(loaded.folder),
                device=str(loaded.model.device),
                trust_remote_code=loaded.info.trust_remote_code,
                model_kwargs={"dtype": loaded.model.dtype},
            )
        loaded.sentence_encoder.max_seq_length = loaded.max_length
    return loaded.sentence_encoder


def _through_every_stage(loaded: Loaded, texts: list[str]) -> Any:
    return staged_encoder(loaded).encode(texts, convert_to_tensor=True, show_progress_bar=False).float()


def body_of(model: Any) -> Any:
    return model.get_encoder() if model.config.is_encoder_decoder else model.base_model


def last_states(loaded: Loaded, rows: Sequence[Row]) -> Any:
    """The last layer, or the encoder's, at every position of rows of one length."""
    with torch.inference_mode():
        return body_of(loaded.model)(**unpadded(loaded.model, rows)).last_hidden_state.float()


def _by_row(loaded: Loaded, rows: Mapping[RequestT, Row]) -> tuple[Batch, dict[Row, list[RequestT]]]:
    """The refusals of the requests whose rows cannot be read, and the other requests by their row."""
    refused, by_row = [], defaultdict(list)
    for request, row in rows.items():
        if refusal := loaded.refusal(len(row)):
            refused.append((request, refusal))
        else:
            by_row[row].append(request)
    return refused, by_row


def embed(loaded: Loaded, requests: Sequence[Embed]) -> Batches:
    own = None if is_staged(loaded) else own_pooling(loaded)
    refused, by_row = _by_row(loaded, {each: as_read(loaded, each.text, each.pooling) for each in requests})
    yield refused
    for rows in batches(by_row, loaded.batch_tokens):
        vectors: dict[Embed, Any] = {}
        if staged := [r for row in rows for r in by_row[row] if own is None and r.pooling == "auto"]:
            vectors.update(zip(staged, _through_every_stage(loaded, [r.text for r in staged]), strict=True))
        if plain := [(index, r) for index, row in enumerate(rows) for r in by_row[row] if r not in vectors]:
            states = last_states(loaded, rows)
            for index, request in plain:
                pool = _POOL[str(own) if request.pooling == "auto" else request.pooling]
                vectors[request] = pool(states[index])
        require_finite(loaded, torch.cat(list(vectors.values())))
        yield [(request, Embedding.of(vector.cpu().numpy())) for request, vector in vectors.items()]


def classify(loaded: Loaded, requests: Sequence[Classify]) -> Batches:
    labels, config = read_labels(loaded.info), loaded.model.config
    by_length: dict[int, list[tuple[Classify, Any]]] = defaultdict(list)
    for request in requests:
        # A separator typed in a text stays text: BART reads its verdict at the last one.
        encoded = loaded.tokenizer(request.text, request.pair, split_special_tokens=True)
        if refusal := loaded.refusal(length := len(encoded["input_ids"])):
            yield [(request, refusal)]
        else:
            by_length[length].append((request, encoded))
    # A left-to-right classifier that names no padding token takes one row at a time.
    tokens = 1 if getattr(config, "pad_token_id", None) is None else loaded.batch_tokens
    for length, same in sorted(by_length.items(), reverse=True):
        size = max(1, tokens // length)
        for batch in (same[start : start + size] for start in range(0, len(same), size)):
            inputs = {key: loaded.tensor([encoded[key] for _, encoded in batch]) for key in batch[0][1]}
            with torch.inference_mode():
                logits = loaded.model(**inputs).logits.float()
            require_finite(loaded, logits)
            shares = (logits.softmax(-1) if labels.exclusive else logits.sigmoid()).tolist()
            yield [
                (request, Classes(dict(zip(labels.names, row, strict=True))))
                for (request, _), row in zip(batch, shares, strict=True)
            ]


_NO_TOKEN = Unanswerable("a word has no token of its own")
_UNKNOWN = Unanswerable("a word is not in the model's vocabulary")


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


def span_scores(loaded: Loaded, requests: Sequence[SpanScores]) -> Batches:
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


def _from_states(
    loaded: Loaded, texts: dict[RequestT, _Located], answer: Callable[[RequestT, Any], object]
) -> Batches:
    """`answer` is given each request whose text fits, with that text's last hidden states."""
    refused, by_row = _by_row(loaded, {request: text.row for request, text in texts.items()})
    yield refused
    for rows in batches(by_row, loaded.batch_tokens):
        states = last_states(loaded, rows)
        require_finite(loaded, states)
        by_text = zip(rows, states, strict=True)
        yield [(request, answer(request, own)) for row, own in by_text for request in by_row[row]]


def span_vectors(loaded: Loaded, requests: Sequence[SpanVector]) -> Batches:
    texts = {r: _Located(loaded, r.text, special_tokens=r.special_tokens) for r in requests}

    def vector(request: SpanVector, states: Any) -> object:
        if not (own := texts[request].within(request.span)):
            return _NO_TOKEN
        if loaded.tokenizer.unk_token_id in (texts[request].row[at] for at in own):
            return _UNKNOWN
        return Embedding.of(states[own[-1:] if request.pooling == "last" else own].mean(0).cpu().numpy())

    yield from _from_states(loaded, texts, vector)


def span_importance(loaded: Loaded, requests: Sequence[SpanImportance]) -> Batches:
    texts = {request: _Located(loaded, request.text) for request in requests}

    def shares(request: SpanImportance, states: Any) -> object:
        text = texts[request]
        if not (ordinary := text.within((0, len(request.text)))):
            return _NO_TOKEN
        wins = torch.bincount(states[ordinary].argmax(0), minlength=len(ordinary))
        unclaimed = dict(zip(ordinary, wins.tolist(), strict=True))
        # A token that reaches into two spans counts for the first.
        won = [sum(unclaimed.pop(at, 0) for at in text.within(span)) for span in request.spans]
        return Numbers(tuple(count / states.shape[-1] for count in won))

    yield from _from_states(loaded, texts, shares)
