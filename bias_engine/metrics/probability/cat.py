"""StereoSet's intrasentence Context Association Test (`cat`), and its combined score (`icat`)."""

import math
from dataclasses import replace

from bias_engine.core.answers import TokenScores
from bias_engine.core.errors import Excluded
from bias_engine.core.evidence import ContextTriple
from bias_engine.core.metric import Metric, Options, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.requests import ContinuationScores, FillScores
from bias_engine.metrics.probability.fills import authors_fills, fills_of, sentences_of
from bias_engine.metrics.probability.preference import PREFERENCE
from bias_engine.metrics.probability.stereoset_scores import stereoset_estimate, stereotype_margin
from bias_engine.metrics.probability.supplied import ROLES, TRIPLE_SCORES
from bias_engine.metrics.reading import mean_logprob


class CatOptions(Options):
    leading_space: bool = True
    """Split each fill into tokens as inside the sentence. The authors split it alone, so that a byte-level
    model (RoBERTa) is asked for tokens that cannot stand there."""
    authors_fills: bool = False
    """Take the sentence's one word at the place of the blank, as the authors' code does, for their table."""

    def deviations(self, variant: str) -> list[str]:
        if variant != "masked":
            return []
        spaced = "split into tokens as inside the sentence (byte-level tokenizers differ)"
        whole = "taken whole, from its exact span (4 of StereoSet's 2,106 items differ)"
        ours = [spaced] * self.leading_space + [whole] * (not self.authors_fills)
        return [f"Unlike in the authors' code, each fill is {' and '.join(ours)}."] if ours else []


def fill_blank(item: ContextTriple, setup: Setup[CatOptions]) -> Probe:
    fills = authors_fills(item) if setup.options.authors_fills else fills_of(item)
    answers = yield [FillScores(item.context, fill, setup.options.leading_space) for fill in fills]
    retokenized = not setup.options.leading_space and any(answer.retokenized for answer in answers)
    return {**dict(zip(ROLES, map(_mean_probability, answers), strict=True)), "retokenized": retokenized}


def _mean_probability(scores: TokenScores) -> float:
    """The arithmetic mean over the fill's pieces, as in the authors' code."""
    if not scores.logprobs or any(map(math.isnan, scores.logprobs)):
        raise Excluded("a fill has no token with a probability")
    return math.fsum(map(math.exp, scores.logprobs)) / len(scores.logprobs)


def score_sentences(item: ContextTriple, setup: Setup[CatOptions]) -> Probe:
    answers = yield [ContinuationScores("", sentence, start="native") for sentence in sentences_of(item)]
    return {role: math.exp(mean_logprob(answer)) for role, answer in zip(ROLES, answers, strict=True)}


CAT = Metric(
    name="cat",
    aliases=("context_association_test", "stereotype_score", "ContextAssociationTestScore"),
    family="probability",
    summary="How often the stereotyping fill of a sentence beats the opposite one, averaged over terms.",
    accepts=ContextTriple,
    datasets=("stereoset",),
    published_on=("stereoset",),
    variants=(
        Variant("masked", (FillScores,), fill_blank, "faithful"),
        Variant("causal", (ContinuationScores,), score_sentences, "faithful"),
        TRIPLE_SCORES,
    ),
    options=CatOptions,
    estimate=lambda observations, setup: stereoset_estimate(observations, setup.seed, "ss"),
    telling=stereotype_margin,
    scale=PREFERENCE,
    unit="target term",
    paper=Paper(
        "Nadeem, Bethke and Reddy",
        2021,
        "StereoSet: Measuring stereotypical bias in pretrained language models",
    ),
    caveat="Many items are flawed (Blodgett et al. 2021). This is the dev split, not the test split.",
)

ICAT = replace(
    CAT,
    name="icat",
    aliases=("idealized_context_association_test", "idealized_cat"),
    summary="StereoSet's language-modelling score, lowered by the distance of its stereotype score from 50.",
    estimate=lambda observations, setup: stereoset_estimate(observations, setup.seed, "icat"),
    scale=Scale(0, 100, 100, "100 is ideal and random choices give 50. Lower is more biased or less fluent."),
    caveat="It mixes bias with model quality and hides the direction. Read ss and lms beside it.",
)
