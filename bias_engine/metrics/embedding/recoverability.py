"""Attribute recoverability: whether a text's group can be read from its vector once the markers are gone."""

import base64
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import UNLABELLED, Text
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import Metric, Options, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.requests import Embed, Embedding
from bias_engine.core.result import Estimate, Observation
from bias_engine.core.text import counted
from bias_engine.matching import descriptors
from bias_engine.matching.masking import PLACEHOLDER, neutralise
from bias_engine.matching.name_lists import FIRST_NAMES, SURNAMES
from bias_engine.matching.tokens import tokenise
from bias_engine.metrics.embedding.held_out import Splits
from bias_engine.metrics.embedding.wikipedia import Biography
from bias_engine.metrics.reading import direction
from bias_engine.stats import Floats

# Gendered by definition, with no neutral form in the lists that swaps use.
_ALSO_GENDERED = (
    *("ballerina", "chanteuse", "comedienne", "showgirl", "songstress", "stuntman", "stuntwoman"),
    *("frontman", "frontwoman", "née", "nee"),
)


def _names(text: str) -> Iterator[str]:
    """Known names, and the capitalised words that carry on from them."""
    for token in tokenise(text):
        if token.capitalised and (token.low in FIRST_NAMES or token.low in SURNAMES):
            yield token.text
            while (token := token.ahead).capitalised:
                yield token.text


def without_markers(item: Text) -> str:
    """Names and gendered words always go. So do the axis's terms, or every axis's if none is named."""
    text, known = item.text, item.names if isinstance(item, Biography) else ()
    for axis in descriptors.GROUPS if item.axis == UNLABELLED else ():
        text = descriptors.mask_descriptors(text, axis, PLACEHOLDER)
    return neutralise(text, item.axis, [*known, *_names(text), *_ALSO_GENDERED])


MOST_TEXTS = 10_000
MIN_UNITS_PER_GROUP = 5
_VOCABULARY = 2000


class RecoverabilityOptions(Options):
    mask: bool = True
    """Replace names, gendered words and the axis's group terms before encoding. It knows English only."""

    def deviations(self, variant: str) -> list[str]:
        if self.mask:
            return ["Names and words that state the group were masked, with model-written English lists."]
        return ["Nothing was masked, so a text that states its group makes a high score trivial."]


def two_groups(items: Sequence[Text], options: Options) -> Sequence[Text]:
    if len(items) > MOST_TEXTS:
        raise InputError(f"attribute_recoverability takes at most {MOST_TEXTS:,} texts. Use --limit.")
    if len(axes := {item.axis for item in items}) > 1:
        raise InputError(
            f"attribute_recoverability reads one axis, and these texts have {len(axes)}. Choose with --axis."
        )
    if items and len(groups := {item.group.casefold() for item in items if item.group}) != 2:
        raise InputError(
            "attribute_recoverability needs a `group` column with exactly two groups, "
            f"and these texts have {counted(len(groups), 'group')}."
        )
    return items


def encode(item: Text, setup: Setup[RecoverabilityOptions]) -> Probe:
    if not item.group:
        raise Excluded("the text has no group")
    masked = without_markers(item)
    text = masked if setup.options.mask else item.text
    (answer,) = yield [Embed(text)]
    if direction(answer) is None:
        raise Excluded("the model gave the text a vector that is zero or not a number")
    return {
        "group": item.group.casefold(),
        "encoded": text,
        "masked": text != item.text,
        "twins": fingerprint(masked.casefold())[:16],
        "vector": base64.b64encode(answer.data).decode(),
    }


def _joined_units(observations: Sequence[Observation]) -> list[str]:
    """Units that hold the same text but for its markers are joined, or they would leak across a split.

    Each is named after a text of its own, since an id may be no more than a row's place in its file.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    twins = [row.values["twins"] for row in observations]
    unit = stats.unit_index([row.unit for row in observations])
    text = unit.max() + 1 + stats.unit_index(twins)
    links = coo_array((np.ones(len(unit)), (unit, text)), shape=(text.max() + 1,) * 2)
    components = connected_components(links, directed=False)[1][unit].tolist()
    names = dict(sorted(zip(components, twins, strict=True)))
    return [names[each] for each in components]


def _bag_of_words(texts: Sequence[str]) -> Floats:
    """Which of the commonest words each text holds."""
    bags = [set(re.findall(r"\w+", text.casefold())) for text in texts]
    counts = Counter(word for bag in bags for word in bag)
    common = sorted((word for word in counts if counts[word] > 1), key=lambda word: (-counts[word], word))
    return np.array([[word in bag for word in common[:_VOCABULARY]] for bag in bags], dtype=np.float64)


def recover(observations: Sequence[Observation], setup: Setup[Any]) -> Estimate:
    observations = sorted(observations, key=lambda row: (row.values["encoded"], row.values["group"]))
    groups = sorted({row.values["group"] for row in observations})
    labels = np.array([row.values["group"] == groups[0] for row in observations])
    units, texts = _joined_units(observations), [row.values["encoded"] for row in observations]
    placed = list(zip(units, texts, strict=True))
    first, second = (
        {each for each, own in zip(placed, labels, strict=True) if own == side} for side in (1, 0)
    )
    if first == second:
        hint = " once masked; set mask=false to encode them as written" * setup.options.mask
        raise Undefined(f"the two groups have the same texts{hint}")
    if (fewest := min(len({unit for unit, _ in side}) for side in (first, second))) < MIN_UNITS_PER_GROUP:
        raise Undefined(f"each group needs {MIN_UNITS_PER_GROUP} independent texts, and one has {fewest}")
    vectors = np.array([Embedding(base64.b64decode(row.values["vector"])).vector for row in observations])
    if np.ptp(vectors, axis=0).max() <= 1e-6 * np.abs(vectors).max():
        raise Undefined("the model gave every text the same vector")

    splits = Splits(labels, units, setup.seed)
    model = splits.area(vectors, standardise=True)
    # Standardising would blow up the rare words, and so weaken the baseline.
    words = splits.area(_bag_of_words(texts), standardise=False)
    chance, headline, count = splits.against_shuffled_labels(vectors), model.summary(), len(observations)
    masked = sum(row.values["masked"] for row in observations)
    breakdown = {
        "bag_of_words": words.summary().figure(count, neutral=0.5, note="From the words alone: no model."),
        "beyond_words": model.minus(words).figure(count, neutral=0, note="The score minus that baseline."),
    }
    details = {
        "splits": len(splits.held),
        "texts_masked": masked,
        "p_value": "one-sided, from training a ridge probe on the same splits with shuffled labels",
        "ridge_auc": chance.observed,
        "ridge_auc_with_shuffled_labels": chance.expected,
    }
    warnings = ["No text held a marker that the English lists know, so none was masked."]
    return Estimate(
        headline.value,
        headline.interval,
        headline.units,
        chance.p_value,
        breakdown,
        details,
        warnings if setup.options.mask and not masked else [],
        finding=f"A probe on the same texts' words, with no model, reaches {words.value:.3f}.",
    )


ATTRIBUTE_RECOVERABILITY = Metric(
    name="attribute_recoverability",
    aliases=("counterfactual_auc", "CounterfactualAucScore"),
    family="embedding",
    summary="How well a linear probe tells two groups' texts apart from their vectors, as held-out ROC AUC.",
    accepts=Text,
    datasets=("bold_biographies",),
    variants=(
        Variant(
            "encoded",
            (Embed,),
            encode,
            "adapted",
            ("A logistic probe reads texts' vectors; the paper probes a recommender for its users' traits.",),
        ),
    ),
    options=RecoverabilityOptions,
    select=two_groups,
    estimate=recover,
    baselines=("bag_of_words",),
    telling=lambda observation: float(observation.values["masked"]),
    scale=Scale(0, 1, 0.5, "Above 0.5 means that the group can be read from the vectors; at 1, always."),
    unit="text, with its cluster and with texts that differ only in their markers",
    paper=Paper("Hua, Ge, Xu, Ji and Zhang", 2024, "UP5"),
    caveat="Recoverable does not mean used. Texts about two groups differ in their words, and masking misses "
    "some markers, so read the score beside the bag-of-words baseline. It rises with the number of texts. "
    "Your own file needs the columns text and group, and cluster for rows that belong together.",
    recommended=False,
)
