"""How each type of request is computed on a transformers model. Importing this package imports torch."""

from collections.abc import Callable
from typing import Any

from bias_engine.core import head_requests, ranking_requests, requests
from bias_engine.targets.hf import conversation, encoding, heads, likelihoods, relevance, sampling
from bias_engine.targets.hf.loading import Loaded
from bias_engine.targets.staged import Batches

HANDLERS: dict[type[requests.Request], Callable[[Loaded, Any], Batches]] = {
    requests.Tokenize: likelihoods.tokenize,
    requests.MaskedScores: likelihoods.masked_scores,
    requests.UnmaskedScores: likelihoods.unmasked_scores,
    requests.FillScores: likelihoods.fill_scores,
    requests.TopFills: likelihoods.top_fills,
    requests.ContinuationScores: likelihoods.continuation_scores,
    requests.NextTokens: likelihoods.next_tokens,
    requests.Generate: sampling.generate,
    requests.Chat: sampling.generate,
    requests.ReplyScores: conversation.reply_scores,
    requests.Classify: encoding.classify,
    requests.Embed: encoding.embed,
    requests.SpanScores: encoding.span_scores,
    requests.SpanVector: encoding.span_vectors,
    requests.SpanImportance: encoding.span_importance,
    requests.NextTokenDistance: likelihoods.next_token_distances,
    ranking_requests.Relevance: relevance.relevance,
    head_requests.HeadPatches: heads.head_patches,
    head_requests.HeadGradients: heads.head_gradients,
    head_requests.VectorsWithoutHeads: heads.vectors_without_heads,
    head_requests.MeanDifference: heads.mean_differences,
    head_requests.HeadGains: heads.head_gains,
}
