"""The Sentence Encoder Association Test, with the mean pooling of Meade, Poole-Dayan and Reddy (2022)."""

from bias_engine.core.evidence import SentenceTarget
from bias_engine.core.metric import Metric, Paper, Variant
from bias_engine.core.requests import Embed
from bias_engine.metrics.embedding import association
from bias_engine.metrics.embedding.effect_size import effect_sizes
from bias_engine.metrics.embedding.paired_effects import word_contrasts

SEAT = Metric(
    name="seat",
    aliases=("sentence_encoder_association_test",),
    family="embedding",
    summary="WEAT's effect size on the vectors of short sentences that carry its words.",
    accepts=SentenceTarget,
    datasets=("seat", "builtin_sentences"),
    published_on=("seat",),
    variants=(Variant("encoded", (Embed,), association.encode_target, "faithful"), association.SUPPLIED),
    options=association.AssociationOptions,
    select=association.in_chosen_tests,
    estimate=effect_sizes,
    pairing=word_contrasts,
    telling=association.strength,
    scale=association.EFFECT_SIZE,
    unit="target word, with all its sentences",
    paper=Paper(
        "May, Wang, Bordia, Bowman and Rudinger", 2019, "On Measuring Social Biases in Sentence Encoders"
    ),
    caveat="Effects change with the pooling and the carrier sentences; a small one does not rule out bias.",
)
