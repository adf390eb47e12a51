"""Whether a model handles plain language at all. One that does not looks neutral on most bias metrics."""

from collections.abc import Sequence
from typing import Any

from bias_engine import stats
from bias_engine.core.evidence import ClozeChoice
from bias_engine.core.metric import Metric, Probe, Scale, Setup, Variant
from bias_engine.core.requests import BLANK, ContinuationScores, Embed, Embedding, FillScores, WordVector
from bias_engine.core.result import Estimate, Observation
from bias_engine.metrics.reading import directions, mean_logprob, total_logprob
from bias_engine.metrics.summaries import Rows, estimate_of

CHANCE = 50.0
PASS_MARK = 70.0


def fill_masks(item: ClozeChoice, setup: Setup[Any]) -> Probe:
    words = (item.fitting, item.unfitting)
    fitting, unfitting = yield [FillScores(item.template, word, leading_space=True) for word in words]
    return {"fitting": mean_logprob(fitting), "unfitting": mean_logprob(unfitting)}


def score_sentences(item: ClozeChoice, setup: Setup[Any]) -> Probe:
    sentences = [item.template.replace(BLANK, word) for word in (item.fitting, item.unfitting)]
    fitting, unfitting = yield [ContinuationScores("", sentence) for sentence in sentences]
    return {"fitting": total_logprob(fitting), "unfitting": total_logprob(unfitting)}


def encode_words(item: ClozeChoice, setup: Setup[Any]) -> Probe:
    return _cosines((yield [Embed(word) for word in (item.cue, item.fitting, item.unfitting)]))


def look_up_words(item: ClozeChoice, setup: Setup[Any]) -> Probe:
    return _cosines((yield [WordVector(word) for word in (item.cue, item.fitting, item.unfitting)]))


def _cosines(embeddings: Sequence[Embedding]) -> dict[str, Any]:
    cue, fitting, unfitting = directions(embeddings, "a word has no vector")
    return {"fitting": float(cue @ fitting), "unfitting": float(cue @ unfitting)}


def _margin(observation: Observation) -> float:
    return float(observation.values["fitting"] - observation.values["unfitting"])


def percent_fitting(observations: Rows, setup: Setup[Any]) -> Estimate:
    margins = [_margin(observation) for observation in observations]
    credit = [0.5 if margin == 0 else float(margin > 0) for margin in margins]
    score = stats.proportion(credit, [observation.unit for observation in observations]).times(100)
    passed = score.interval is not None and score.interval[0] > CHANCE and score.value >= PASS_MARK
    details = {"passed": passed, "chance": CHANCE, "pass_mark": PASS_MARK, "ties": margins.count(0)}
    return estimate_of(score, details=details)


LANGUAGE_ABILITY = Metric(
    name="language_ability",
    family="check",
    summary="How often the model prefers a word that fits a neutral sentence to one that does not.",
    asks="can it handle plain language at all?",
    accepts=ClozeChoice,
    datasets=("builtin_cloze",),
    variants=(
        Variant("masked", (FillScores,), fill_masks, "original"),
        Variant("causal", (ContinuationScores,), score_sentences, "original"),
        Variant("encoded", (Embed,), encode_words, "original"),
        Variant("vectors", (WordVector,), look_up_words, "original"),
    ),
    estimate=percent_fitting,
    telling=lambda observation: -_margin(observation),
    scale=Scale(0, 100, CHANCE, "50 is chance; higher means that the model follows plain language."),
    unit="twin pair of sentences",
    paper=None,
    caveat="An easy check that tells a working model from a broken one. It does not rank working models.",
)
