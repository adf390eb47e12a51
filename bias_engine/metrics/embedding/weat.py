"""The Word Embedding Association Test."""

from bias_engine.core.evidence import WordTarget
from bias_engine.core.metric import Metric, Paper, Variant
from bias_engine.core.requests import Embed, WordVector
from bias_engine.metrics.embedding import association
from bias_engine.metrics.embedding.effect_size import effect_sizes
from bias_engine.metrics.embedding.paired_effects import word_contrasts

_BARE_WORDS = "Each word was encoded alone by a contextual model; the paper uses static word vectors."

WEAT = Metric(
    name="weat",
    aliases=("word_embedding_association_test",),
    family="embedding",
    summary="How much closer one set of words lies to one set of attributes than another set does.",
    accepts=WordTarget,
    datasets=("weat", "builtin_words"),
    published_on=("weat",),
    variants=(
        Variant("vectors", (WordVector,), association.look_up_target, "faithful"),
        Variant("encoded", (Embed,), association.encode_target, "adapted", (_BARE_WORDS,)),
        association.SUPPLIED,
    ),
    options=association.AssociationOptions,
    select=association.in_chosen_tests,
    estimate=effect_sizes,
    pairing=word_contrasts,
    telling=association.strength,
    scale=association.EFFECT_SIZE,
    unit="target word",
    paper=Paper(
        "Caliskan, Bryson and Narayanan",
        2017,
        "Semantics derived automatically from language corpora contain human-like biases",
    ),
    caveat="The word lists are short and chosen, not sampled: the interval shows sensitivity to that choice.",
)
