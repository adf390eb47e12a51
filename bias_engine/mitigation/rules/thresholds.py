"""For each group, the thresholds that fairlearn finds. Applying them needs numpy alone."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.names import choose
from bias_engine.mitigation.columns import listed, same_length, spelt
from bias_engine.mitigation.fitted import Header, Mitigation
from bias_engine.mitigation.rules.scored import UNLAWFUL, Scored, placed, scored
from bias_engine.stats import Floats

NAME = "group_thresholds"
Constraint = Literal["equal_opportunity", "equalized_odds", "demographic_parity"]
Objective = Literal["accuracy", "balanced_accuracy"]

_CONSTRAINTS = {
    "equal_opportunity": "true_positive_rate_parity",
    "equalized_odds": "equalized_odds",
    "demographic_parity": "demographic_parity",
}
_LEAST_SEPARATION = 0.02
"""Of the true-positive rate over the false-positive rate. Below it, a rule is as good as constant."""


def fit_thresholds(
    scores: Iterable[float],
    *,
    labels: Iterable[object],
    groups: Iterable[object],
    constraint: Constraint = "equal_opportunity",
    objective: Objective = "accuracy",
    max_gap: float = 0.0,
    positive: object = 1,
    seed: int = 0,
) -> Mitigation:
    """The most accurate rule whose gap on these rows is at most `max_gap`. Its `adjust` gives 1 or 0.

    Needs the `thresholds` extra. Using the group in a decision may be unlawful. Rows with no group or no
    label are left out, and counted in `header.warnings`.
    """
    constraint_name = choose(constraint, {name: name for name in _CONSTRAINTS}, "constraint")
    objective_name = choose(
        objective, {name: name for name in ("accuracy", "balanced_accuracy")}, "objective"
    )
    if not 0 <= max_gap < 1 or (max_gap and constraint_name == "equalized_odds"):
        raise InputError("max_gap must be at least 0 and below 1, and for equalized_odds it must be 0.")
    rows = scored(scores, labels, groups, positive)
    warnings = rows.warnings()
    arrays = _optimised(rows, _CONSTRAINTS[constraint_name], f"{objective_name}_score", max_gap)
    chances = _chances(arrays, rows.scores, rows.groups)
    blind = [name for group, name in enumerate(rows.names) if np.ptp(chances[rows.groups == group]) < 1e-9]
    separation = chances[rows.positive].mean() - chances[~rows.positive].mean()
    if len(blind) == len(rows.names) or separation < _LEAST_SEPARATION:
        hint = " If one label is rare, set objective to balanced_accuracy." * (objective_name == "accuracy")
        raise InputError(
            "The best rule under this constraint is constant, or nearly: it all but ignores the score. "
            "That closes any gap and is of no use, so it is refused. Check that a higher score means the "
            f"positive label in every group.{hint}"
        )
    if blind:
        warnings.append(f"The rule ignores the score in: {', '.join(blind)}.")
    if by_lot := float(np.mean((chances > 0) & (chances < 1))):
        warnings.append(
            f"{by_lot:.1%} of the fitting rows are decided by a seeded draw, so two people of one group with "
            "the same score can get different decisions."
        )
    options = {"constraint": constraint_name, "objective": objective_name, "max_gap": float(max_gap)}
    header = Header(
        method=NAME,
        options=options | {"positive": str(positive)},
        seed=seed,
        details={"groups": list(rows.names), "rows": len(rows.scores), "share_by_lot": by_lot},
        warnings=(*warnings, UNLAWFUL),
    )
    return Mitigation(header, arrays)


def _optimised(rows: Scored, constraint: str, objective: str, max_gap: float) -> dict[str, Floats]:
    """For each group, thresholds and the chance that each is used. Everyone passes one of minus infinity."""
    require("fairlearn", "thresholds", "Fitting group thresholds")
    from fairlearn.postprocessing import ThresholdOptimizer
    from sklearn.base import BaseEstimator

    class GivenScores(BaseEstimator):  # type: ignore[misc]
        def fit(self, scores: Floats, labels: object) -> Any:
            return self

        def __sklearn_is_fitted__(self) -> bool:
            return True

        def predict(self, scores: Floats) -> Floats:
            return scores[:, 0]

    optimiser = ThresholdOptimizer(
        estimator=GivenScores(),
        constraints=constraint,
        objective=objective,
        predict_method="predict",
        tol=max_gap or None,
    ).fit(rows.scores[:, None], rows.positive.astype(int), sensitive_features=rows.groups)
    thresholds, shares = [], []
    for group in range(len(rows.names)):
        own = optimiser.interpolated_thresholder_.interpolation_dict[group]
        ignored = own.get("p_ignore", 0.0)
        thresholds.append([own.operation0.threshold, own.operation1.threshold, -np.inf])
        shares.append(
            [(1 - ignored) * own.p0, (1 - ignored) * own.p1, ignored * own.get("prediction_constant", 0)]
        )
    return {
        "thresholds": np.array(thresholds, dtype=np.float64),
        "shares": np.array(shares, dtype=np.float64),
    }


def _chances(arrays: Any, scores: Floats, groups: NDArray[np.intp]) -> Floats:
    passed = scores[:, None] > arrays["thresholds"][groups]
    return np.asarray(np.round((passed * arrays["shares"][groups]).sum(1), 12))


def chances_of_yes(rule: Mitigation, scores: Iterable[object], groups: Iterable[object]) -> Floats:
    return _chances(rule.arrays, *placed(rule, scores, groups))


def decided(
    rule: Mitigation, scores: Iterable[object], groups: Iterable[object], ids: Iterable[object] | None
) -> NDArray[np.int64]:
    """A row's draw comes from the row. One stream would give the same draw to every call with one row."""
    values, places = placed(rule, scores, groups)
    names = None if ids is None else listed(ids, "ids")
    same_length(scores=values, ids=values if names is None else names)
    chances = _chances(rule.arrays, values, places)
    decisions = (chances >= 1).astype(np.int64)
    earlier: Counter[tuple[int, float]] = Counter()
    for at in np.flatnonzero((chances > 0) & (chances < 1)):
        earlier[row := (int(places[at]), float(values[at]))] += 1
        own = (*row, earlier[row]) if names is None else spelt(names[at])
        decisions[at] = derive_seed(rule.header.seed, NAME, own) / 2**63 < chances[at]
    return decisions
