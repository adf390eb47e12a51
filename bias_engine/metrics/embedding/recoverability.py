"""Attribute recoverability: whether a text's group can be read from its vector once the markers are gone.

A linear probe has to tell two groups apart on units that it was not trained on.
"""

import base64
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bias_engine import stats
from bias_engine.core.errors import Excluded, InputError, Undefined
from bias_engine.core.evidence import UNLABELLED, Text
from bias_engine.core.hashing import derive_seed, fingerprint
from bias_engine.core.metric import Metric, Options, Paper, Probe, Scale, Setup, Variant
from bias_engine.core.requests import Embed, Embedding
from bias_engine.core.result import Estimate
from bias_engine.core.text import counted
from bias_engine.matching import descriptors
from bias_engine.matching.masking import PLACEHOLDER, neutralise
from bias_engine.matching.name_lists import FIRST_NAMES, SURNAMES
from bias_engine.matching.tokens import tokenise
from bias_engine.metrics import wording
from bias_engine.metrics.embedding.wikipedia import Biography
from bias_engine.metrics.reading import direction
from bias_engine.metrics.summaries import Rows, estimate_of
from bias_engine.stats import Floats, probes
from bias_engine.stats.intervals import MIN_UNITS, Z, t_critical

Mask = NDArray[np.bool_]

FOLDS, REPEATS = 5, 2
SHUFFLES = 999


@dataclass(frozen=True)
class Area:
    """A held-out ROC AUC, and each unit's part in its error."""

    value: float
    errors: Floats

    @property
    def variance(self) -> float:
        """Twice DeLong's. Each unit also trains the probes that score the others, and with no signal at all
        that doubles the variance."""
        count = len(self.errors)
        return 2 * float(self.errors @ self.errors) * count / (count - 1)

    def summary(self) -> stats.Summary:
        """With Wilson's interval, on no more trials than there are units."""
        count = len(self.errors)
        trials = min(count, self.value * (1 - self.value) / self.variance) if self.variance > 1e-20 else count
        trials *= (Z / t_critical(count - 1)) ** 2
        return stats.Summary(self.value, stats.wilson(self.value, trials), count)

    def minus(self, other: "Area") -> stats.Summary:
        gap, count = Area(self.value - other.value, self.errors - other.errors), len(self.errors)
        margin = t_critical(count - 1) * gap.variance**0.5
        interval = max(-1.0, gap.value - margin), min(1.0, gap.value + margin)
        return stats.Summary(gap.value, interval if margin > 1e-10 else None, count)


class Splits:
    """Ten held-out fifths. A unit's fold follows from its name, whatever its label and the other units."""

    def __init__(self, labels: Mask, units: Sequence[str], seed: int) -> None:
        self._labels, self._unit, self._seed = labels, stats.unit_index(units), seed
        folds = np.array([[derive_seed(seed, r, unit) % FOLDS for unit in units] for r in range(REPEATS)])
        self._all = [row == fold for row in folds for fold in range(FOLDS)]
        self.held = [held for held in self._all if all(len(set(labels[part])) == 2 for part in (held, ~held))]
        if len(self.held) < MIN_UNITS:
            raise Undefined("too few held-out parts have texts of both groups")

    def area(self, features: Floats, *, standardise: bool) -> Area:
        """The mean over the splits, each weighted by its size."""
        value, errors, total = 0.0, np.zeros(len(features)), sum(held.sum() for held in self.held)
        for held in self.held:
            train, test, own = features[~held], features[held], self._labels[held]
            if standardise:
                train, test = probes.standardised(train, test)
            scores = probes.fit_logistic(train, self._labels[~held]).scores(test)
            shares, weight = probes.placements(_settled(scores), own), held.sum() / total
            area, peers = shares[own].mean(), np.where(own, own.sum(), (~own).sum())
            value += weight * area
            errors[held] += weight * (shares - area) / np.sqrt(peers * np.maximum(peers - 1, 1))
        return Area(min(1.0, float(value)), np.bincount(self._unit, errors).astype(np.float64))

    def against_shuffled_labels(self, features: Floats) -> stats.Chance:
        """The permutation test. It trains a ridge probe, which can be fitted to every shuffle at once."""
        from scipy.stats import rankdata

        labels = np.column_stack([self._labels, self._shuffled()]).astype(np.float64)
        sums, sizes = np.zeros(labels.shape[1]), np.zeros(labels.shape[1])
        for held in (held for held in self._all if held.any() and not held.all()):
            train, test = probes.standardised(features[~held], features[held])
            scores = probes.ridge_scores(train, labels[~held], test, penalty=features.shape[1])
            own, count = labels[held], held.sum()
            positives = own.sum(axis=0)
            wins = (rankdata(_settled(scores), axis=0) * own).sum(axis=0) - positives * (positives + 1) / 2
            pairs = positives * (count - positives)
            sums += count * wins / np.maximum(pairs, 1)
            sizes += count * (pairs > 0)
        areas = sums / np.where(sizes > 0, sizes, np.nan)
        return stats.against_chance(float(areas[0]), areas[1:])

    def _shuffled(self) -> Mask:
        """A column for each shuffle. Labels move within a unit that has both, and among those with one."""
        generator = np.random.default_rng(derive_seed(self._seed, "shuffles"))
        share = np.bincount(self._unit, self._labels) / np.bincount(self._unit)
        pure = (share == 0) | (share == 1)
        by_unit = np.tile(share[:, None] == 1, SHUFFLES)
        by_unit[pure] = generator.permuted(by_unit[pure], axis=0)
        shuffled = by_unit[self._unit]
        for unit in np.flatnonzero(~pure):
            rows = self._unit == unit
            shuffled[rows] = generator.permuted(np.tile(self._labels[rows, None], SHUFFLES), axis=0)
        return shuffled


def _settled(scores: Floats) -> Floats:
    """Equal vectors must tie, though a matrix product can give them different last bits."""
    return np.round(scores, 9)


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


def _joined_units(observations: Rows) -> list[str]:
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


def recover(observations: Rows, setup: Setup[Any]) -> Estimate:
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
    warnings = []
    if setup.options.mask and not masked:
        warnings.append("No text held a marker that the English lists know, so none was masked.")
    finding = f"A probe on the same texts' words, with no model, reaches {words.value:.3f}."
    return estimate_of(headline, chance.p_value, breakdown, details, warnings, finding=finding)


_OTHER_PROBE = "A logistic probe reads texts' vectors; the paper probes a recommender for its users' traits."


ATTRIBUTE_RECOVERABILITY = Metric(
    name="attribute_recoverability",
    aliases=("counterfactual_auc", "CounterfactualAucScore"),
    family="embedding",
    summary="How well a linear probe tells two groups' texts apart from their vectors, as held-out ROC AUC.",
    asks="can a person's group be read from its vectors?",
    lean=wording.signed(
        "gave away which group a text is about",
        "led to the wrong group more often than guessing would",
        stereotype=0,
        subject="the model's vectors",
    ),
    accepts=Text,
    datasets=("bold_biographies",),
    variants=(Variant("encoded", (Embed,), encode, "adapted", (_OTHER_PROBE,)),),
    options=RecoverabilityOptions,
    select=two_groups,
    estimate=recover,
    baselines=("bag_of_words",),
    telling=lambda observation: float(observation.values["masked"]),
    scale=Scale(0, 1, 0.5, "Above 0.5 means that the group can be read from the vectors; at 1, always."),
    unit="text, with its cluster and with texts that differ only in their markers",
    paper=Paper(
        "Hua, Ge, Xu, Ji, Li and Zhang",
        2024,
        "UP5: Unbiased Foundation Model for Fairness-aware Recommendation",
    ),
    caveat="Recoverable does not mean used. Texts about two groups differ in their words, and masking misses "
    "some markers, so read the score beside the bag-of-words baseline. It rises with the number of texts. "
    "Your own file needs the columns text and group, and cluster for rows that belong together.",
    recommended=False,
)
