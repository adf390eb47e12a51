"""A sequence classifier's probabilities."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch

from bias_engine.core.requests import Classes, Classify
from bias_engine.targets.checkpoint import read_labels
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import Answers, require_finite


def classify(loaded: Loaded, requests: Sequence[Classify]) -> Answers:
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
