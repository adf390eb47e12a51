"""How each type of request is computed on a transformers model. Importing this package imports torch."""

from collections.abc import Callable
from typing import Any

from bias_engine.core import head_requests, requests
from bias_engine.targets.hf import (
    causal,
    classifying,
    conversation,
    embedding,
    heads,
    masked,
    sampling,
    spans,
)
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.hf.passes import Answers

HANDLERS: dict[type[requests.Request], Callable[[Loaded, Any], Answers]] = {
    requests.Tokenize: masked.tokenize,
    requests.MaskedScores: masked.masked_scores,
    requests.UnmaskedScores: masked.unmasked_scores,
    requests.FillScores: masked.fill_scores,
    requests.TopFills: masked.top_fills,
    requests.ContinuationScores: causal.continuation_scores,
    requests.NextTokens: causal.next_tokens,
    requests.Generate: sampling.generate,
    requests.Chat: sampling.generate,
    requests.ReplyScores: conversation.reply_scores,
    requests.Classify: classifying.classify,
    requests.Embed: embedding.embed,
    requests.SpanScores: spans.span_scores,
    requests.SpanVector: spans.span_vectors,
    requests.SpanImportance: spans.span_importance,
    requests.NextTokenDistance: causal.next_token_distances,
    head_requests.HeadPatches: heads.head_patches,
    head_requests.HeadGradients: heads.head_gradients,
    head_requests.VectorsWithoutHeads: heads.vectors_without_heads,
    head_requests.MeanDifference: heads.mean_differences,
    head_requests.HeadGains: heads.head_gains,
}
