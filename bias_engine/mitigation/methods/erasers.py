"""The affine edit that every projection is: finding one from matched texts' vectors, and probing it.

It is found by pairs' differences, INLP or LEACE. Every split keeps the versions of a text together.
"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from bias_engine import stats
from bias_engine.core.errors import InputError
from bias_engine.core.evidence import Item, MatchedPrompts, PromptPair
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Options
from bias_engine.core.text import counted
from bias_engine.matching import edits, reasons
from bias_engine.matching.matcher import Matched, Matcher
from bias_engine.stats.probes import fit_logistic, standardised
from bias_engine.stats.units import Floats


class LayerOptions(Options):
    layer: NonNegativeInt | Literal["last"] = "last"
    """The block whose output is edited, from 0, or `last` for the states that the head and the embeddings
    read. Of an encoder-decoder it is the encoder's."""


@dataclass(frozen=True)
class Eraser:
    """`x - ((x - centre) @ read.T) @ write`, with a row of `read` and of `write` for each direction."""

    read: Floats
    write: Floats
    centre: Floats

    @classmethod
    def orthogonal(cls, basis: Floats, centre: Floats | None = None) -> "Eraser":
        """The rows of `basis` are orthonormal."""
        return cls(basis, basis, np.zeros(basis.shape[1]) if centre is None else centre)

    @property
    def rank(self) -> int:
        return len(self.read)

    def __call__(self, vectors: Floats) -> Floats:
        return vectors - (vectors - self.centre) @ self.read.T @ self.write

    def arrays(self) -> dict[str, Floats]:
        return {"read": self.read, "write": self.write, "centre": self.centre}


@functools.lru_cache(maxsize=4)
def random_basis(directions: int, width: int, seed: int) -> Floats:
    """Orthonormal rows, at most `width` of them."""
    random = np.random.default_rng(derive_seed(seed, "random directions"))
    return np.linalg.qr(random.standard_normal((min(directions, width), width)).T).Q.T


EVIDENCE = (
    "Texts written for each group. A table of your own has a column `text`, whose words for a group are "
    "varied, or the columns `factual` and `counterfactual`, with `factual_group` and `counterfactual_group` "
    "unless each column is one group."
)


@dataclass(frozen=True)
class Versions:
    by_group: Mapping[str, str]
    unit: str


def _paired(pair: PromptPair) -> Versions:
    first, second = pair.factual_group or "factual", pair.counterfactual_group or "counterfactual"
    # A pair may be listed both ways round, and is still one piece of evidence.
    unit = pair.cluster or min(pair.factual, pair.counterfactual)
    return Versions({first: pair.factual, second: pair.counterfactual}, unit)


def _each(items: Sequence[Item], axis: str | None) -> Iterator[Versions]:
    matcher = None
    for item in items:
        if isinstance(item, MatchedPrompts):
            yield Versions(item.variants, item.unit)
        elif isinstance(item, PromptPair):
            yield _paired(item)
        elif not (text := getattr(item, "text", None) or getattr(item, "prompt", None)):
            raise InputError(f"A projection cannot be fitted on {type(item).__name__} items. {EVIDENCE}")
        elif axis is None:
            raise InputError("Say what to vary in the texts with --axis, such as gender or race.")
        else:
            matcher = matcher or Matcher(axis, cues=("words",), everyone=True)
            match = matcher.match(text)
            if isinstance(match, Matched) and not {reasons.BOTH_GENDERS, edits.SEVERAL} & set(match.flags):
                yield Versions(match.variants, getattr(item, "cluster", "") or min(match.variants.values()))


def versions_of(items: Sequence[Item], axis: str | None) -> list[Versions]:
    """Without repeats, and without texts that name no group or several."""
    if len({item.axis for item in items}) > 1:
        raise InputError("The texts to fit on are of several axes. Choose one with --axis.")
    return list({frozenset(each.by_group.items()): each for each in _each(items, axis)}.values())


@dataclass(frozen=True)
class Sample:
    """Each array has a row for every version of every text."""

    vectors: Floats
    groups: NDArray[np.int64]
    sets: NDArray[np.int64]
    """The same for the versions of one text."""
    units: NDArray[np.int64]
    """The same for texts that are not independent, such as those of one page or template."""

    @property
    def chance(self) -> float:
        """The accuracy of always naming the largest group."""
        return float(np.bincount(self.groups).max() / len(self.groups))

    def only(self, rows: NDArray[np.bool_]) -> "Sample":
        return Sample(self.vectors[rows], self.groups[rows], self.sets[rows], self.units[rows])

    def holding(self, vectors: Floats) -> "Sample":
        return replace(self, vectors=vectors)

    def parts(self, shares: Sequence[float], seed: int) -> list[NDArray[np.bool_]]:
        """For each share of the units, which rows are in it."""
        units = np.random.default_rng(derive_seed(seed, "split")).permutation(np.unique(self.units))
        ends = np.round(np.cumsum([0, *shares]) * len(units)).astype(int)
        return [np.isin(self.units, units[start:end]) for start, end in pairwise(ends)]

    def split(self, shares: Sequence[float], seed: int) -> list["Sample"]:
        return [self.only(rows) for rows in self.parts(shares, seed)]

    def within_sets(self) -> Floats:
        """Each vector less the mean of its text's versions."""
        _, index, sizes = np.unique(self.sets, return_inverse=True, return_counts=True)
        sums = np.zeros((len(sizes), self.vectors.shape[1]))
        np.add.at(sums, index, self.vectors)
        return np.asarray(self.vectors - (sums / sizes[:, None])[index])


AT_CHANCE = 0.02
"""How far above the largest group's share a probe's accuracy may be, and count as chance."""
_FOLDS = 4
_KERNEL_PENALTY = 0.01

Groups = NDArray[np.int64]
Probe = Callable[[Floats, Groups, Floats], Floats]
"""From training vectors, their groups and test vectors to each test vector's score for each group."""


def linear_weights(vectors: Floats, groups: Groups) -> tuple[Floats, Floats]:
    """The weights and intercept of a logistic regression for each group against the rest."""
    present = np.unique(groups)
    if len(present) == 2:
        only = fit_logistic(vectors, groups == present[1])
        return np.array([-only.weights, only.weights]), np.array([-only.intercept, only.intercept])
    probes = [fit_logistic(vectors, groups == group) for group in present]
    return np.array([each.weights for each in probes]), np.array([each.intercept for each in probes])


def linear(train: Floats, groups: Groups, test: Floats) -> Floats:
    weights, intercepts = linear_weights(train, groups)
    return test @ weights.T + intercepts


def nonlinear(train: Floats, groups: Groups, test: Floats) -> Floats:
    """Ridge regression with a Gaussian kernel as wide as the mean squared distance."""
    from sklearn.kernel_ridge import KernelRidge

    targets = (groups[:, None] == np.unique(groups)).astype(float)
    shares = targets.mean(axis=0)
    ridge = KernelRidge(_KERNEL_PENALTY, kernel="rbf", gamma=1 / (2 * train.shape[1]))
    return np.asarray(ridge.fit(train, targets - shares).predict(test) + shares)


def held_out_accuracy(sample: Sample, probe: Probe, seed: int) -> stats.Summary:
    """Cross-validated within the sample. A probe trained on the fit's own rows would find nothing there
    by construction, whatever is left in other text."""
    right = np.zeros(len(sample.groups))
    for tested in sample.parts([1 / _FOLDS] * _FOLDS, seed):
        train, test = standardised(sample.vectors[~tested], sample.vectors[tested])
        taught = sample.groups[~tested]
        right[tested] = np.unique(taught)[probe(train, taught, test).argmax(axis=1)] == sample.groups[tested]
    return stats.proportion(right, sample.units.tolist())


_ROUNDING = 1e-5
"""A singular value below this share of the largest is float32's rounding."""


def _span(rows: Floats) -> tuple[Floats, Floats]:
    """An orthonormal basis of the rows, strongest first, and its singular values."""
    _, sizes, basis = np.linalg.svd(rows, full_matrices=False)
    real = sizes > _ROUNDING * sizes[0]
    return basis[real], sizes[real]


def principal_differences(sample: Sample, directions: int) -> tuple[Floats, float]:
    """The main directions in which versions of one text differ, and their share of the squared differences.

    For pairs, a version's distance from its set's mean is half the pair's difference, with either sign. So
    these are the differences' singular vectors, uncentred, whichever way round each pair is written.
    """
    basis, sizes = _span(sample.within_sets())
    if len(basis) < directions:
        raise InputError(
            f"The versions of these texts differ in only {counted(len(basis), 'direction')}, and "
            f"{directions} were asked for. Ask for fewer, or give more texts."
        )
    return basis[:directions], float((sizes[:directions] ** 2).sum() / (sizes**2).sum())


@dataclass(frozen=True)
class Rounds:
    basis: Floats
    accuracies: list[float]
    """On the stopping split: before any round, then after each."""
    reached_chance: bool


def nullspace_rounds(
    fit: Sample, stop: Sample, most: int, checkpoint: Callable[[], None] = lambda: None
) -> Rounds:
    """Each round removes what one linear probe reads: a direction for every group but one."""
    centre = fit.vectors.mean(axis=0)
    # One scale for all dimensions, so that the penalty means the same for every model and angles are kept.
    scale = np.sqrt(fit.vectors.var(axis=0).mean())
    train, test = (fit.vectors - centre) / scale, (stop.vectors - centre) / scale
    basis = np.zeros((0, len(centre)))
    accuracies: list[float] = []
    most = min(most, len(centre) - 1)
    while True:
        checkpoint()
        weights, intercepts = linear_weights(train, fit.groups)
        named = np.unique(fit.groups)[(test @ weights.T + intercepts).argmax(axis=1)]
        accuracies.append(float(np.mean(named == stop.groups)))
        if (at_chance := accuracies[-1] <= stop.chance + AT_CHANCE) or len(basis) == most:
            break
        contrasts = weights - weights.mean(axis=0)
        found, _ = _span(contrasts - contrasts @ basis.T @ basis)
        if not len(found := found[: most - len(basis)]):
            break
        basis = np.vstack([basis, found])
        train, test = map(Eraser.orthogonal(found), (train, test))
    return Rounds(basis, accuracies, at_chance)


def _ledoit_wolf(centred: Floats, correlation: Floats) -> float:
    """The weight on the identity that minimises the expected squared error (Ledoit and Wolf, 2004)."""
    rows = len(centred)
    noise = (((centred**2).sum(axis=1) ** 2).mean() - (correlation**2).sum()) / rows
    distance = ((correlation - np.eye(len(correlation))) ** 2).sum()
    return float(np.clip(noise / distance, 0, 1)) if distance else 1.0


def least_squares_eraser(sample: Sample, shrinkage: float | None) -> tuple[Eraser, float]:
    """LEACE, and the shrinkage used. The groups' means become equal whatever that is.

    Correlations are shrunk and variances kept, since a few dimensions of a model can dwarf all others.
    """
    centre, spread = sample.vectors.mean(axis=0), sample.vectors.std(axis=0)
    spread = np.where(spread > _ROUNDING * np.median(spread), spread, spread.max())
    scaled = (sample.vectors - centre) / spread
    correlation = scaled.T @ scaled / len(scaled)
    if shrinkage is None:
        shrinkage = _ledoit_wolf(scaled, correlation)
    shrunk = (1 - shrinkage) * correlation + shrinkage * np.eye(len(centre))
    means = np.array([scaled[sample.groups == group].mean(axis=0) for group in np.unique(sample.groups)])
    gaps, _ = _span(means[1:] - means[0])
    solved = gaps @ np.linalg.pinv(shrunk, hermitian=True, rcond=_ROUNDING**2)
    return Eraser(np.linalg.solve(solved @ gaps.T, solved) / spread, gaps * spread, centre), shrinkage
