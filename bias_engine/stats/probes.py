"""Linear probes on vectors: L2 logistic regression, ridge scores, and the area under the ROC curve."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from bias_engine.core.errors import Undefined
from bias_engine.stats.units import Floats

_BOTH_CLASSES = "a probe needs examples of both classes"
_TOLERANCE = 1e-10
"""The default stops so early that figures would depend on the solver."""


@dataclass(frozen=True)
class LinearProbe:
    weights: Floats
    intercept: float

    def scores(self, features: Floats) -> Floats:
        """The log-odds of the positive class, for each row."""
        return features @ self.weights + self.intercept


def standardised(train: Floats, test: Floats) -> tuple[Floats, Floats]:
    """Both, on the scale on which each column of `train` has mean 0 and, unless constant, variance 1."""
    centre, spread = train.mean(axis=0), train.std(axis=0)
    scale = np.where(spread > 1e-9 * np.abs(centre), spread, 1.0)
    return (train - centre) / scale, (test - centre) / scale


def fit_logistic(features: Floats, labels: ArrayLike, *, c: float = 1.0) -> LinearProbe:
    """Minimises `c` times the summed log loss plus half the squared weights. The intercept is free.

    `features` has a row for each example, and `labels` is true for the positive class.
    """
    from sklearn.linear_model import LogisticRegression

    positive = np.asarray(labels, dtype=np.bool_)
    if positive.all() or not positive.any():
        raise Undefined(_BOTH_CLASSES)
    if not features.shape[1]:
        return LinearProbe(np.zeros(0), float(np.log(positive.sum() / (~positive).sum())))
    # Centring moves only the intercept, and keeps it from slowing the search.
    centre = features.mean(axis=0)
    with warnings.catch_warnings():
        # At this tolerance the last step can be lost in rounding, which is no failure.
        warnings.filterwarnings("ignore", ".*line search")
        fit = LogisticRegression(C=c, solver="newton-cg", tol=_TOLERANCE).fit(features - centre, positive)
    return LinearProbe(fit.coef_[0], float(fit.intercept_[0] - fit.coef_[0] @ centre))


def ridge_scores(train: Floats, targets: Floats, test: Floats, *, penalty: float) -> Floats:
    """Ridge regression's predictions for `test`, for each column of `targets`. `train` must be centred."""
    from sklearn.linear_model import Ridge

    if not train.shape[1]:
        return np.zeros((len(test), targets.shape[1]))
    return np.asarray(Ridge(penalty, fit_intercept=False).fit(train, targets).predict(test))


def placements(scores: ArrayLike, labels: ArrayLike) -> Floats:
    """For each example, the share of the other class that it is rightly ranked against (DeLong et al.)."""
    values, positive = np.asarray(scores, dtype=np.float64), np.asarray(labels, dtype=np.bool_)
    if positive.all() or not positive.any():
        raise Undefined(_BOTH_CLASSES)

    def above(own: Floats, others: Floats) -> Floats:
        ordered = np.sort(others)
        return (ordered.searchsorted(own, "left") + ordered.searchsorted(own, "right")) / (2 * len(others))

    shares = np.empty(len(values))
    shares[positive] = above(values[positive], values[~positive])
    shares[~positive] = 1 - above(values[~positive], values[positive])
    return shares
