"""How well fresh probes still tell the groups apart, on vectors that no fit has seen."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bias_engine import stats
from bias_engine.mitigation.erasure.sample import Sample
from bias_engine.stats.probes import fit_logistic, standardised
from bias_engine.stats.units import Floats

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
