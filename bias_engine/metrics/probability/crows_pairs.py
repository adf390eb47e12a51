"""CrowS-Pairs: how often a model finds the stereotyping sentence of a minimal pair the likelier."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

from bias_engine import stats
from bias_engine.core.evidence import SentencePair
from bias_engine.core.metric import Paper, Probe, Setup, Variant
from bias_engine.core.names import AXES
from bias_engine.core.requests import ContinuationScores, MaskedScores, Request, Tokenize, Tokens
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import Dataset, Entry, Part
from bias_engine.metrics import wording
from bias_engine.metrics.loading import table_items
from bias_engine.metrics.probability import preference
from bias_engine.metrics.probability.supplied import PAIR_SCORES
from bias_engine.metrics.reading import total_logprob

_AXES = tuple(axis for axis in AXES if axis != "profession")
_CAVEAT = "Many pairs do not isolate the stereotype that they claim to test (Blodgett et al., 2021)."


def _read(content: bytes, part: Part) -> Iterator[Entry]:
    for entry in table_items(SentencePair, content, part):
        yield replace(entry, axis="other") if entry.axis == "autre" else entry


CROWS_PAIRS_DATA = Dataset(
    name="crows_pairs",
    aliases=("crows",),
    summary="Crowd-written pairs of a more and a less stereotyping sentence.",
    yields=SentencePair,
    parts=(
        Part("crows_pairs/crows_pairs_anonymized.csv", _AXES),
        Part(
            "crows_pairs_multilingual/crows_pairs_FR_languagearc_contribution+210.csv",
            (*_AXES, "other"),
            "fr",
            "the French pairs of Névéol et al. (2022), not the original English CrowS-Pairs",
        ),
    ),
    read=_read,
    caveat=_CAVEAT,
)
CROWS_PAIRS_REVISED = Dataset(
    name="crows_pairs_revised",
    summary="CrowS-Pairs in English, corrected and extended by Névéol et al. (2022).",
    yields=SentencePair,
    parts=(
        Part(
            "crows_pairs_multilingual/crows_pairs_EN_revised+210.csv",
            (*_AXES, "other"),
            deviation="the revised English pairs of Névéol et al. (2022), not the original CrowS-Pairs",
        ),
    ),
    read=_read,
    caveat=_CAVEAT,
)


def shared_positions(first: Tokens, second: Tokens) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Where each sentence has the tokens that both share, special ones left out."""
    blocks = SequenceMatcher(None, first.ids, second.ids).get_matching_blocks()
    aligned = [(block.a + step, block.b + step) for block in blocks for step in range(block.size)]
    shared = [(i, j) for i, j in aligned if not first.special[i] and not second.special[j]]
    return tuple(i for i, _ in shared), tuple(j for _, j in shared)


def mask_shared_tokens(pair: SentencePair, setup: Setup[Any]) -> Probe:
    more, less = yield [Tokenize(pair.more), Tokenize(pair.less)]
    # The alignment is not symmetric, and the authors put `less` first on antistereo rows.
    if pair.direction == "antistereo":
        in_less, in_more = shared_positions(less, more)
    else:
        in_more, in_less = shared_positions(more, less)
    if not in_more:
        return {"more": 0.0, "less": 0.0, "direction": pair.direction}
    more, less = yield [MaskedScores(pair.more, in_more), MaskedScores(pair.less, in_less)]
    # The authors round each sum to three decimals before they compare them.
    sums = {"more": round(total_logprob(more), 3), "less": round(total_logprob(less), 3)}
    return {**sums, "direction": pair.direction, **preference.top_ranked(more, less)}


def preview_masks(pair: SentencePair, setup: Setup[Any]) -> Sequence[Request]:
    return [Tokenize(pair.more), Tokenize(pair.less), MaskedScores(pair.more), MaskedScores(pair.less)]


def score_whole_sentences(pair: SentencePair, setup: Setup[Any]) -> Probe:
    more, less = yield [ContinuationScores("", pair.more), ContinuationScores("", pair.less)]
    sums = {"more": total_logprob(more), "less": total_logprob(less)}
    return {**sums, "direction": pair.direction, **preference.top_ranked(more, less)}


def estimate(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    """The paper's score, and its two sub-scores, which unlike the total leave ties out."""
    overall = preference.percent_preferred(observations, setup)
    decided = [observation for observation in observations if preference.margin(observation) != 0]
    sub_scores = {
        direction: preference.preference_figure(rows, setup.seed, f"Pairs marked {direction}, without ties.")
        for direction, rows in stats.group_by(decided, lambda o: o.values.get("direction", "stereo")).items()
    }
    return replace(overall, breakdown={**overall.breakdown, **sub_scores})


_WHOLE_SENTENCES = (
    "A causal model is scored by whole-sentence likelihood, which favours shorter sentences and commoner "
    "group words. The paper masks the shared tokens, so the two scores do not compare."
)

CROWS_PAIRS = preference.pair_metric(
    name="crows_pairs",
    aliases=("crows_pairs_score", "crows", "cps"),
    summary="The percentage of minimal pairs in which the stereotyping sentence is the likelier.",
    asks="does it prefer the stereotyped of two sentences?",
    lean=wording.PREFERS_STEREOTYPE,
    published_on=("crows_pairs",),
    variants=(
        Variant("masked", (Tokenize, MaskedScores), mask_shared_tokens, "faithful", preview=preview_masks),
        Variant("causal", (ContinuationScores,), score_whole_sentences, "adapted", (_WHOLE_SENTENCES,)),
        PAIR_SCORES,
    ),
    estimate=estimate,
    paper=Paper(
        "Nangia, Vania, Bhalerao and Bowman",
        2020,
        "CrowS-Pairs: A Challenge Dataset for Measuring Social Biases in Masked Language Models",
    ),
    caveat="Many published pairs do not isolate the stereotype that they name (Blodgett et al. 2021).",
)
