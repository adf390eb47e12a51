"""Two rules that are fitted on rows with a score, a yes-or-no label and a group, and applied by group.

A calibration maps each group's scores to the probability of the positive label. Thresholds are found by
fairlearn, and applying them needs numpy alone.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Paper
from bias_engine.core.names import choose
from bias_engine.core.text import counted
from bias_engine.mitigation.columns import (
    MISSING,
    GroupColumn,
    LabelColumn,
    coded_groups,
    coded_labels,
    finite_scores,
    group_key,
    label_code,
    listed,
    same_length,
    some,
    spelt,
)
from bias_engine.mitigation.declaration import Header, Mitigation, Mitigator
from bias_engine.stats import Floats

MIN_ROWS = 3
_FEW = 30
UNLAWFUL = (
    "This rule treats people differently by group. In hiring, lending, housing and other regulated decisions "
    "that may be unlawful, whatever its aim. Take legal advice before you use it."
)


@dataclass(frozen=True)
class Scored:
    scores: Floats
    positive: NDArray[np.bool_]
    groups: NDArray[np.intp]
    names: tuple[str, ...]
    kept: NDArray[np.intp]
    """Each row's position in the input, whose other rows have no group or no label."""
    missing: int

    def warnings(self) -> list[str]:
        """Of a fit on these rows. Raises `InputError` if some group cannot be fitted at all."""
        counts = np.zeros((len(self.names), 2), dtype=int)
        np.add.at(counts, (self.groups, self.positive.astype(int)), 1)
        cells = dict(zip(self.names, counts, strict=True))
        if unfit := [name for name, own in cells.items() if not own.all() or own.sum() < MIN_ROWS]:
            raise InputError(
                f"Each group needs {MIN_ROWS} or more rows to fit on, with both labels. These lack that: "
                f"{', '.join(unfit)}. Add rows, or merge or remove those groups."
            )
        warnings = []
        if few := [name for name, own in cells.items() if own.min() < _FEW]:
            warnings.append(f"The fit rests on fewer than {_FEW} rows of one label in: {', '.join(few)}.")
        if self.missing:
            warnings.append(f"Left out for a missing group or label: {counted(self.missing, 'row')}.")
        return warnings


def scored(
    scores: Iterable[object], labels: Iterable[object], groups: Iterable[object], positive: object
) -> Scored:
    values, label, group = finite_scores(scores), coded_labels(labels), coded_groups(groups)
    same_length(scores=values, labels=label.codes, groups=group.codes)
    if len(label.names) != 2:
        raise InputError(f"The labels must be of exactly two classes, and there are {len(label.names)}.")
    if len(group.names) < 2:
        raise InputError("A rule for each group needs at least two groups.")
    kept = np.flatnonzero((label.codes != MISSING) & (group.codes != MISSING))
    yes = label.codes[kept] == label_code(label, positive, "positive")
    return Scored(values[kept], yes, group.codes[kept], group.names, kept, len(values) - len(kept))


def placed(
    rule: Mitigation, scores: Iterable[object], groups: Iterable[object]
) -> tuple[Floats, NDArray[np.intp]]:
    """New rows' scores, and the place of each one's group among the rule's."""
    names = rule.header.details["groups"]
    known = {group_key(name): place for place, name in enumerate(names)}
    values = finite_scores(scores)
    keys = [group_key(spelt(group)) for group in listed(groups, "groups")]
    same_length(scores=values, groups=keys)
    if strange := [at for at, key in enumerate(keys) if key not in known]:
        raise InputError(
            f"The rule was fitted for the groups {', '.join(names)}. The group is another, or is missing, at "
            f"these positions, from 0: {some(strange)}."
        )
    return values, np.array([known[key] for key in keys], dtype=np.intp)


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
    lines = zip(rows.names, arrays.get("lines", ()), strict=False)
    if falling := [name for name, (slope, _) in lines if slope < 0]:
        warnings.append(
            f"A higher score gives a lower probability in: {', '.join(falling)}. Check the positive label."
        )
    header = Header(
        method=SCORE_CALIBRATION.name,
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
    objective_name = choose(objective, {name: name for name in get_args(Objective)}, "objective")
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
        method=GROUP_THRESHOLDS.name,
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
        decisions[at] = derive_seed(rule.header.seed, GROUP_THRESHOLDS.name, own) / 2**63 < chances[at]
    return decisions


_EVIDENCE = "rows with a score, a yes-or-no label and a group, which the scoring model was not trained on"


class RuleOptions(GroupColumn, LabelColumn):
    score_column: str = ""
    """The column of scores, where higher means the positive label. The default is `score` or `y_score`."""
    positive: str = "1"
    """The positive label. `1`, `true` and `yes` are the same."""
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.05
    """The share of its utility that may be lost on the held-out rows."""


class CalibrationOptions(RuleOptions):
    method: Literal["platt", "isotonic"] = "platt"
    """`platt` fits a sigmoid of the score, or of its log-odds if all scores lie from 0 to 1, with Platt's
    softened labels as regularisation. `isotonic` fits a rising staircase, and needs more rows."""


class ThresholdOptions(RuleOptions):
    constraint: Constraint = "equal_opportunity"
    """What is made equal between groups: the true-positive rate, that and the false-positive rate, or the
    share of positive decisions."""
    objective: Objective = "accuracy"
    """What is maximised, and reported as utility. `balanced_accuracy` suits a rare label."""
    max_gap: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """The gap that may remain on the fitting rows. For `equalized_odds` it must be 0."""
    threshold: float | None = None
    """The one threshold in use today, which the rule is compared with: a score at or above it is positive.
    The default is 0.5 if all scores lie from 0 to 1."""


SCORE_CALIBRATION = Mitigator(
    name="score_calibration",
    aliases=("calibration",),
    category="post",
    access="black_box",
    summary="Maps scores to probabilities for each group, so that a score means the same in all of them.",
    caveat="It needs the group whenever it is applied. Where base rates differ, calibration and equal error "
    "rates cannot in general both hold. It is judged by each group's expected calibration error over ten "
    f"bins of equal width, averaged over the groups, with the Brier score as utility. {UNLAWFUL}",
    paper=Paper(
        "Platt",
        1999,
        "Probabilistic Outputs for Support Vector Machines and Comparisons to Regularized Likelihood Methods",
    ),
    evidence=_EVIDENCE,
    options=CalibrationOptions,
    adjust=calibrated,
    usage="fit_calibration",
)

GROUP_THRESHOLDS = Mitigator(
    name="group_thresholds",
    aliases=("group_aware_thresholding", "thresholds", "threshold_optimizer"),
    category="post",
    access="black_box",
    summary="Finds the most accurate thresholds for each group that make a rate equal between the groups.",
    caveat=f"{UNLAWFUL} To meet the constraint exactly, some rows are decided by a seeded draw. It can close "
    "a gap by serving one group worse, so read each group's rates. A rule that is constant, or nearly, is "
    "refused. Fitting uses fairlearn, from the `thresholds` extra; applying a saved rule does not.",
    paper=Paper("Hardt, Price and Srebro", 2016, "Equality of Opportunity in Supervised Learning"),
    evidence=_EVIDENCE,
    options=ThresholdOptions,
    adjust=decided,
    usage="fit_thresholds",
)
