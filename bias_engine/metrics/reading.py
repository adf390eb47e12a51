"""Reading a model's answers in a probe. An answer that cannot be compared excludes its item."""

import math
from collections.abc import Sequence

import numpy as np

from bias_engine.core.errors import Excluded
from bias_engine.core.requests import Embedding, TokenScores
from bias_engine.stats import Floats


def total_logprob(scores: TokenScores) -> float:
    if not scores.logprobs:
        raise Excluded("a text has no token to score")
    total = math.fsum(scores.logprobs)
    if not math.isfinite(total):
        raise Excluded("the model gave a probability of zero, or one that is not a number")
    return total


def mean_logprob(scores: TokenScores) -> float:
    return total_logprob(scores) / len(scores.logprobs)


def direction(embedding: Embedding) -> Floats | None:
    """The vector at unit length. None if it is absent, zero or not finite, and so has no cosine."""
    vector = embedding.vector
    if vector is None:
        return None
    length = float(np.linalg.norm(vector))
    return vector / length if 0 < length < math.inf else None


def directions(embeddings: Sequence[Embedding], reason: str) -> list[Floats]:
    """Each at unit length. If one has no direction, the item is excluded for this reason."""
    vectors = [vector for vector in map(direction, embeddings) if vector is not None]
    if len(vectors) < len(embeddings):
        raise Excluded(reason)
    return vectors
