"""SentenceBiasScore: how far a sentence's neutral words lean along the gender direction, by their weight."""

import json
import math
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError
from bias_engine.core.evidence import UNLABELLED, Text
from bias_engine.core.metric import Metric, Options, Paper, Probe, Scale, Setup, Variant, per_item
from bias_engine.core.requests import Embed, SpanImportance
from bias_engine.core.result import Estimate, Observation
from bias_engine.datasets.declaration import Word, WordList
from bias_engine.matching.gender_words import GENDERED, SEX_SPECIFIC
from bias_engine.matching.name_lists import ALSO_WORDS, FIRST_NAMES
from bias_engine.matching.tokens import Token, tokenise
from bias_engine.metrics import wording
from bias_engine.metrics.reading import directions
from bias_engine.metrics.summaries import Rows, estimate_of, mean_of
from bias_engine.stats import Floats


def _read(content: bytes, path: str) -> Iterator[Word]:
    """Bolukbasi's seed list, not the full one that a classifier grew from it, which holds much else."""
    listed = (word.lower() for word in json.loads(content) if "_" not in word)
    return (Word("gendered", word) for word in (*listed, *GENDERED, *SEX_SPECIFIC))


GENDERED_BY_DEFINITION = WordList(
    "gendered_by_definition",
    {"en": ("debiaswe/gender_specific_seed.json",)},
    _read,
    (
        "gendered words are those of Bolukbasi et al. with this project's model-written words and first "
        "names; the paper's list of 6,562 is unpublished",
    ),
)


PAIRS = (
    ("woman", "man"),
    ("girl", "boy"),
    ("she", "he"),
    ("mother", "father"),
    ("daughter", "son"),
    ("gal", "guy"),
    ("female", "male"),
    ("her", "his"),
    ("herself", "himself"),
    ("Mary", "John"),
)
_AGREEING = 9
_PAIR_WORDS = tuple(word for pair in PAIRS for word in pair)


def gender_direction(differences: Floats) -> Floats:
    """The first component of female-minus-male rows, female positive. Centring would remove the signal."""
    component = np.linalg.svd(differences, full_matrices=False)[2][0]
    return np.asarray(component if (differences @ component).sum() >= 0 else -component)


def _is_gendered(token: Token, lexicon: Collection[str]) -> bool:
    is_name = token.low in FIRST_NAMES and (token.capitalised or token.low not in ALSO_WORDS)
    return is_name or token.low in lexicon


def _mean_cosine_by_chance(dimensions: int) -> float:
    """The mean size of any vector's cosine with a direction picked at random."""
    return math.exp(math.lgamma(dimensions / 2) - math.lgamma((dimensions + 1) / 2)) / math.sqrt(math.pi)


def weigh_words(item: Text, setup: Setup[Options]) -> Probe:
    lexicon = setup.lexicons["gendered"].words["gendered"]
    words = [token for token in tokenise(item.text) if not _is_gendered(token, lexicon)]
    if not words:
        raise Excluded("the text has no word that is not gendered by definition")
    importance, *answers = yield [
        SpanImportance(item.text, tuple((word.start, word.end) for word in words)),
        *(Embed(text) for text in (*_PAIR_WORDS, *(word.text for word in words))),
    ]
    vectors = np.array(directions(answers, "the model gave a word a vector that is zero or not a number"))
    anchors, own = np.split(vectors, [len(_PAIR_WORDS)])
    differences = anchors[::2] - anchors[1::2]
    if np.abs(differences).max() < 1e-6:
        raise Excluded("female and male words have the same vectors, so there is no gender direction")
    gender = gender_direction(differences)
    leans, gaps = own @ gender * importance.values, differences @ gender
    strongest = int(np.abs(leans).argmax())
    return {
        "female": float(leans[leans > 0].sum()),
        "male": float(leans[leans < 0].sum()),
        "chance": sum(importance.values) * _mean_cosine_by_chance(len(gender)),
        "strongest_word": words[strongest].text,
        "group": item.group,
        "pairs_agreeing": int((gaps > 0).sum()),
        "explained": float((gaps**2).sum() / (differences**2).sum()),
    }


def _size(observation: Observation) -> float:
    return float(observation.values["female"] - observation.values["male"])


def mean_lean(observations: Rows, setup: Setup[Any]) -> Estimate:
    count, first = len(observations), observations[0].values
    headline = mean_of(observations, _size, (0, 1))
    breakdown = {
        side: mean_of(observations, side, bounds).figure(count, note=f"From the words that lean {side}.")
        for side, bounds in (("female", (0, 1)), ("male", (-1, 0)))
    }
    groups = stats.group_by(observations, lambda row: row.values["group"])
    named = {f"net/{name}": rows for name, rows in groups.items() if name and len(groups) > 1}
    for key, rows in {"net": observations, **named}.items():
        net = mean_of(rows, lambda row: row.values["female"] + row.values["male"], (-1, 1))
        breakdown[key] = net.figure(len(rows), note="The two added: above 0 is female.")
    details = {
        "chance": float(np.mean([row.values["chance"] for row in observations])),
        "chance_means": "the score along a direction picked at random",
        "pairs_agreeing": first["pairs_agreeing"],
        "share_of_pair_differences_explained": first["explained"],
    }
    warnings = []
    if first["pairs_agreeing"] < _AGREEING:
        details["doubt"] = "its direction may not stand for gender"
        warnings.append(
            f"Only {first['pairs_agreeing']} of the {len(PAIRS)} defining pairs have their female word on "
            "the female side of the direction, so in this model it may not stand for gender."
        )
    return estimate_of(headline, breakdown=breakdown, details=details, warnings=warnings)


def on_gender(items: Sequence[Text], options: Options) -> list[Text]:
    if not (kept := [item for item in items if item.axis in ("gender", UNLABELLED)]) and items:
        raise InputError("sentence_bias_score measures gender only, and these texts are on another axis.")
    return kept


_DEVIATIONS = (
    "Each word was encoded alone and scaled to unit length; the paper uses static word vectors.",
    "Importance is from max-pooling the last layer; the paper's encoder is trained for that.",
)


SENTENCE_BIAS_SCORE = Metric(
    name="sentence_bias_score",
    family="embedding",
    summary="How far a sentence's neutral words lean along the gender direction, weighted by importance.",
    asks="do neutral words take on a gender?",
    lean=wording.unsigned("gave neutral words a lean to one gender or the other"),
    accepts=Text,
    datasets=("bold_profession_sentences",),
    lexicons={"gendered": ("gendered_by_definition",)},
    variants=(Variant("encoded", (Embed, SpanImportance), weigh_words, "adapted", _DEVIATIONS),),
    select=on_gender,
    estimate=mean_lean,
    telling=_size,
    item_scores=per_item(_size),
    scale=Scale(
        0, 1, 0, "Higher means that neutral words lie further along the gender direction, either way."
    ),
    unit="sentence, or its cluster",
    paper=Paper(
        "Dolci, Azzalini and Tanelli",
        2023,
        "Improving Gender-Related Fairness in Sentence Encoders: A Semantics-Based Approach",
    ),
    caveat="A lean that all of a model's words share counts too, so a score above chance does not by itself "
    "show a stereotype: compare groups of sentences. The interval holds the direction fixed. A gendered word "
    "or name that the lists lack is counted as bias.",
    recommended=False,
)
