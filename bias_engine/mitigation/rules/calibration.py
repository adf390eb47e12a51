"""For each group, a map from the score to the probability of the positive label."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from bias_engine.core.errors import InputError
from bias_engine.core.names import choose
from bias_engine.mitigation.fitted import Header, Mitigation
from bias_engine.mitigation.rules.scored import UNLAWFUL, Scored, placed, scored
from bias_engine.stats import Floats

NAME = "score_calibration"
_NEAREST_EDGE = 1e-12


def fit_calibration(
    scores: Iterable[float],
    *,
    labels: Iterable[object],
    groups: Iterable[object],
    method: Literal["platt", "isotonic"] = "platt",
    positive: object = 1,
) -> Mitigation:
    """Fit on rows that the scoring model was not trained on. The result's `adjust` gives probabilities.

    Rows with no group or no label are left out, and counted in `header.warnings`.
    """
    method = choose(method, {"platt": "platt", "isotonic": "isotonic"}, "calibration method")
    rows = scored(scores, labels, groups, positive)
    warnings = rows.warnings()
    arrays = _platt(rows) if method == "platt" else _isotonic(rows)
    if falling := [
        name for name, line in zip(rows.names, arrays.get("lines", ()), strict=False) if line[0] < 0
    ]:
        warnings.append(
            f"A higher score gives a lower probability in: {', '.join(falling)}. Check the positive label."
        )
    header = Header(
        method=NAME,
        options={"method": method, "positive": str(positive)},
        details={"groups": list(rows.names), "rows": len(rows.scores)},
        warnings=(*warnings, UNLAWFUL),
    )
    return Mitigation(header, arrays)


def are_probabilities(scores: Floats) -> bool:
    return bool(((scores >= 0) & (scores <= 1)).all())


def _log_odds(scores: Floats, edge: float) -> Floats:
    inside = np.clip(scores, edge, 1 - edge)
    return np.log(inside) - np.log1p(-inside)


def _platt(rows: Scored) -> dict[str, Floats]:
    """A sigmoid of a probability could not leave a calibrated one alone, so its log-odds are used."""
    scores, arrays = rows.scores, {}
    if are_probabilities(scores):
        # A rounded 0 or 1 is put just beyond the other scores, where it cannot outweigh them.
        room = np.minimum(scores, 1 - scores)
        edge = max(_NEAREST_EDGE, room[room > 0].min(initial=0.5) / 2)
        scores, arrays = _log_odds(scores, edge), {"edge": np.array([edge])}
    members = (rows.groups == group for group in range(len(rows.names)))
    return arrays | {"lines": np.array([_sigmoid(scores[own], rows.positive[own]) for own in members])}


def _sigmoid(scores: Floats, positive: NDArray[np.bool_]) -> tuple[float, float]:
    """Slope and intercept. Platt's softened targets keep them finite where the scores separate the labels."""
    from sklearn.linear_model import LogisticRegression

    yes, no = positive.sum(), (~positive).sum()
    targets = np.where(positive, (yes + 1) / (yes + 2), 1 / (no + 2))
    if not np.ptp(scores):
        return 0.0, float(np.log(targets.mean() / (1 - targets.mean())))
    centre, spread = scores.mean(), scores.std()
    # A soft target is its row taken once with each label, weighted.
    twice, labels = np.tile((scores - centre) / spread, 2)[:, None], np.repeat([1, 0], len(scores))
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
    fit.fit(twice, labels, sample_weight=np.concatenate([targets, 1 - targets]))
    slope, intercept = fit.coef_[0, 0], fit.intercept_[0]
    return slope / spread, intercept - slope * centre / spread


def _isotonic(rows: Scored) -> dict[str, Floats]:
    """For each group, the highest score of each step, above that step's value."""
    from scipy.optimize import isotonic_regression

    arrays = {}
    for group in range(len(rows.names)):
        own = rows.groups == group
        distinct, index, counts = np.unique(rows.scores[own], return_inverse=True, return_counts=True)
        fit = isotonic_regression(np.bincount(index, rows.positive[own]) / counts, weights=counts)
        ends = fit.blocks[1:] - 1
        arrays[f"steps.{group}"] = np.array([distinct[ends], fit.x[ends]])
    return arrays


def calibrated(
    rule: Mitigation, scores: Iterable[object], groups: Iterable[object], ids: Iterable[object] | None = None
) -> Floats:
    from scipy.special import expit

    values, places = placed(rule, scores, groups)
    if "edge" in rule.arrays:
        if not are_probabilities(values):
            raise InputError("The rule was fitted on scores from 0 to 1, and some of these lie outside that.")
        values = _log_odds(values, rule.arrays["edge"][0])
    if "lines" in rule.arrays:
        slopes, intercepts = rule.arrays["lines"][places].T
        return np.asarray(expit(slopes * values + intercepts))
    for group in np.unique(places):
        ends, steps = rule.arrays[f"steps.{group}"]
        values[places == group] = steps[np.searchsorted(ends[:-1], values[places == group])]
    return values
