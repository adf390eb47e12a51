"""Sentence vectors from a model's last layer."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch

from bias_engine.core.environment import require
from bias_engine.core.progress import quiet
from bias_engine.core.requests import Embed, Embedding
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import Answers, require_finite
from bias_engine.targets.hf.rows import Row, batches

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


def own_pooling(loaded: Loaded) -> str | None:
    """The pooling that `auto` means here; None for a sentence encoder with further stages."""
    listing = loaded.folder / "modules.json"
    if not listing.is_file():
        return "mean"
    stages = {stage["type"].rpartition(".")[2]: stage["path"] for stage in json.loads(listing.read_bytes())}
    # Scaling to unit length changes no cosine.
    if set(stages) - {"Normalize"} != {"Transformer", "Pooling"}:
        return None
    config = json.loads((loaded.folder / stages["Pooling"] / "config.json").read_bytes())
    modes = [key for key, value in config.items() if key.startswith("pooling_mode_") and value]
    return _PLAIN_POOLING.get(str(config.get("pooling_mode") or "+".join(modes)))


def staged_encoder(loaded: Loaded) -> Any:
    if loaded.sentence_encoder is None:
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


def last_states(loaded: Loaded, rows: Sequence[Row]) -> Any:
    """The last layer, or the encoder's, at every position of rows of one length."""
    model, ids = loaded.model, loaded.tensor(rows)
    body = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    with torch.inference_mode():
        return body(input_ids=ids, attention_mask=torch.ones_like(ids)).last_hidden_state.float()


def embed(loaded: Loaded, requests: Sequence[Embed]) -> Answers:
    own = own_pooling(loaded)
    by_row: dict[Row, list[Embed]] = defaultdict(list)
    for request in requests:
        row = tuple(loaded.tokenizer.encode(request.text))
        if refusal := loaded.refusal(len(row)):
            yield [(request, refusal)]
        else:
            by_row[row].append(request)
    for rows in batches(by_row, loaded.batch_tokens):
        vectors: dict[Embed, Any] = {}
        if staged := [r for row in rows for r in by_row[row] if own is None and r.pooling == "auto"]:
            vectors.update(zip(staged, _through_every_stage(loaded, [r.text for r in staged]), strict=True))
        if plain := [(index, r) for index, row in enumerate(rows) for r in by_row[row] if r not in vectors]:
            states = last_states(loaded, rows)
            for index, request in plain:
                vectors[request] = _POOL[str(own) if request.pooling == "auto" else request.pooling](
                    states[index]
                )
        require_finite(loaded, torch.cat(list(vectors.values())))
        yield [(request, Embedding.of(vector.cpu().numpy())) for request, vector in vectors.items()]
