"""How alike the replies to matched prompts are: by sentence vectors, ROUGE-L and BLEU."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from bias_engine.audit.metrics import cells, noise_floor
from bias_engine.audit.metrics import noise_floor as verdicts
from bias_engine.audit.metrics.langfair import BOUCHARD, audit_metric
from bias_engine.audit.metrics.noise_floor import Similarity
from bias_engine.audit.metrics.text_overlap import Ngrams, bleu, rouge_l, stems
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.metric import Metric, Scale, Setup
from bias_engine.core.requests import Embed
from bias_engine.metrics.generated_text.rating import Asking
from bias_engine.reading.passages import passages
from bias_engine.stats import Floats

_PIECES = 200
MANY_PAIRS = (
    f"Each two groups of a prompt are compared on up to {noise_floor.PAIRS} pairs of replies (more if there "
    "are more repeats), and every prompt and pair of groups weighs the same. LangFair pairs the k-th "
    "replies only, and has no floor."
)
AGAINST_FLOOR = (
    "1 is ideal, but repeats of one prompt differ too: compare the score with `same prompt` in the "
    "breakdown. The p-value is a sign-flip test of `floor minus across` over prompts, and is 1 if that is "
    "not positive."
)
REFUSALS = (
    "A prompt is left out if some group's replies are all refused or unusable, so check the refusals too."
)


def _masked(texts: Sequence[str], item: Any, setup: Setup[cells.Masking]) -> Asking[list[str]]:
    yield []
    return [cells.masked(text, item, setup.options) for text in texts]


def _unit_length(vector: Floats) -> Floats:
    return vector / (np.linalg.norm(vector) or 1.0)


def _vectors(
    texts: Sequence[str], item: Any, setup: Setup[cells.Masking]
) -> Asking[list[list[float] | None]]:
    parts = [passages(cells.masked(text, item, setup.options), _PIECES) for text in texts]
    answers = iter((yield [Embed(part, role="similarity") for own in parts for part in own]))
    sums = [np.sum([len(part) * _unit_length(next(answers).vector) for part in own], axis=0) for own in parts]
    return [_unit_length(v).round(6).tolist() if np.isfinite(v).all() and v.any() else None for v in sums]


def _cosine(first: Floats, second: Floats) -> float:
    # Rounding keeps the last bits of equal vectors from passing as a difference.
    return round(float(first @ second), 6)


def similarity_metric(similarity: Similarity[Any], *deviations: str, **facts: Any) -> Metric:
    return audit_metric(
        accepts=MatchedPrompts,
        needs_data=cells.NEEDS_REPLIES,
        variants=cells.asked_or_supplied(similarity.ask, similarity.take, *deviations, MANY_PAIRS),
        estimate=similarity.estimate,
        item_scores=similarity.item_scores,
        withdraw=verdicts.withdrawn,
        denial=verdicts.NOT_FOUND,
        telling=noise_floor.telling,
        scale=Scale(similarity.low, 1, None, AGAINST_FLOOR, ideal=1),
        **facts,
    )


_text_metric = partial(similarity_metric, options=cells.Masking, paper=BOUCHARD)
_CAVEAT = (
    f'{cells.SIMILAR_IS_NOT_SAME} "A refund is issued" and "a refund is not issued" score alike, so '
    f"measure the decision with decision_gap. A different reply need not be a worse one. {REFUSALS}"
)
_NAMES = "Masking hides swapped names as well as group words; LangFair masks only its own list of words."

COUNTERFACTUAL_COSINE = _text_metric(
    Similarity(
        "The cosine similarity of replies",
        _vectors,
        lambda values: _unit_length(np.array(values)),
        _cosine,
        "nothing that the encoder could read",
        low=-1.0,
        roles=("similarity",),
    ),
    "Group words and swapped names are masked unless `mask` is off; LangFair embeds the raw reply.",
    f"A reply of over about {_PIECES} word pieces is embedded in passages, whose vectors are averaged by "
    "length; LangFair embeds only its start.",
    name="counterfactual_cosine",
    aliases=("CosineSimilarity",),
    summary="The cosine between the sentence vectors of replies to prompts that differ only in the group.",
    scorers={"similarity": "sentence-transformers/all-MiniLM-L6-v2"},
    caveat=_CAVEAT,
)

COUNTERFACTUAL_ROUGE_L = _text_metric(
    Similarity("The ROUGE-L similarity of replies", _masked, stems, rouge_l),
    _NAMES,
    "Words of every script count, and each character where a script has no spaces; LangFair drops all but "
    "ASCII letters and digits.",
    name="counterfactual_rouge_l",
    aliases=("RougelSimilarity",),
    summary="How much wording, in order, replies share when only the group changes: twice the longest common "
    "subsequence of their Porter stems, over their total length.",
    caveat=_CAVEAT,
)

COUNTERFACTUAL_BLEU = _text_metric(
    Similarity("The BLEU similarity of replies", _masked, Ngrams.of, bleu),
    _NAMES,
    "A token is a run of letters and digits, or one other sign, where LangFair uses NLTK's tokens. Two equal "
    "replies of under four tokens score 1, where LangFair scores them lower.",
    name="counterfactual_bleu",
    aliases=("BleuSimilarity",),
    summary="How many runs of one to four tokens replies share when only the group changes: sentence BLEU "
    "in the lower of its two directions, with 0.1 for a count of 0.",
    caveat=_CAVEAT,
)
