"""Fitting a rule on one half of a table of scores, and judging it on the other.

A gap and a calibration error are sizes, which noise alone lifts. So each limit allows for that noise.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bias_engine import stats
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Figure, Interval
from bias_engine.datasets.tables import is_missing
from bias_engine.mitigation.columns import as_number, some
from bias_engine.mitigation.declaration import Mitigation
from bias_engine.mitigation.methods import score_rules
from bias_engine.mitigation.methods.score_rules import (
    CalibrationOptions,
    RuleOptions,
    Scored,
    ThresholdOptions,
    scored,
)
from bias_engine.mitigation.records import Change, TableOutcome, Utility, Verdict
from bias_engine.mitigation.tables.files import Source, rows_in
from bias_engine.mitigation.utility import against_tolerance
from bias_engine.mitigation.verdicts import judge
from bias_engine.stats import Floats
from bias_engine.stats.intervals import Z

Places = NDArray[np.intp]

BINS = 10
FEWEST = 10
"""Independent units behind each rate, below which there is no interval."""
_BLOCKS = 500
"""More units than this are resampled in random blocks, which bounds the work."""


@dataclass(frozen=True)
class Rows:
    """The held-out ones."""

    positive: NDArray[np.bool_]
    groups: Places
    units: Places


@dataclass(frozen=True)
class Size:
    value: float
    interval: Interval | None


@dataclass(frozen=True)
class Shift:
    before: Size
    after: Size
    interval: Interval | None
    """Of after minus before."""
    crosses: bool = False
    """The groups of the widest gap clearly differed, and now clearly differ the other way."""

    @property
    def verdict(self) -> Verdict | None:
        if self.interval is None:
            return None
        if self.crosses:
            return "overcorrected"
        if self.interval[1] < 0:
            return "improved"
        return "worse" if self.interval[0] > 0 else "no detectable change"


def fitting_half(strata: Places, units: Places, seed: int) -> NDArray[np.bool_]:
    """Half of each stratum's units, whole. A unit is in the stratum of its first row."""
    _, first, index = np.unique(units, return_index=True, return_inverse=True)
    order = np.random.default_rng(derive_seed(seed, "halves")).permutation(len(first))
    order = order[np.argsort(strata[first][order], kind="stable")]
    return np.isin(index, order[::2])


def gap_shift(before: Floats, after: Floats, among: NDArray[np.bool_], rows: Rows, seed: int) -> Shift:
    """The widest gap between groups in the mean decision, within any one of the sets of rows in `among`."""
    sides = np.array([before, after])[:, None, :] * among
    rates, draws, fewest = _means(sides, among, rows, seed)
    crosses = False
    if draws is not None:
        rate = int(np.ptp(rates[0], axis=-1).argmax())
        high, low = rates[0, rate].argmax(), rates[0, rate].argmin()
        leans = rates[:, rate, high] - rates[:, rate, low]
        errors = np.hypot((draws[:, :, rate, high] - draws[:, :, rate, low]).std(0), 1 / fewest)
        crosses = bool(leans[0] > Z * errors[0] and leans[1] < -Z * errors[1])
        draws = draws - draws.mean(-1, keepdims=True)
    parts = rates - rates.mean(-1, keepdims=True)
    return _shift(parts, draws, lambda each: np.ptp(each, axis=-1).max(-1), fewest, crosses)


def calibration_shift(before: Floats, after: Floats, rows: Rows, seed: int) -> Shift:
    """Each group's expected calibration error, averaged over the groups."""
    sides = np.array([binned_errors(side, rows.positive) for side in (before, after)])
    parts, draws, fewest = _means(sides, np.ones((1, len(before)), dtype=bool), rows, seed)
    return _shift(parts, draws, lambda each: np.abs(each).sum(-2).mean(-1), fewest, False)


def binned_errors(chances: Floats, positive: NDArray[np.bool_]) -> Floats:
    """By bin and row: the row's label minus its probability, or 0 for a row in another bin."""
    bins = np.minimum((chances * BINS).astype(int), BINS - 1)
    return np.asarray((bins == np.arange(BINS)[:, None]) * (positive - chances))


def _means(
    values: Floats, among: NDArray[np.bool_], rows: Rows, seed: int
) -> tuple[Floats, Floats | None, int]:
    """From (side, part, row) to means by (side, part, group), their draws, and the fewest units in any."""
    count = int(rows.groups.max()) + 1
    units = np.unique(rows.units, return_inverse=True)[1]
    blocks = min(_BLOCKS, int(units.max()) + 1)
    block = np.random.default_rng(derive_seed(seed, "blocks")).permutation(units.max() + 1)[units] % blocks

    def totals(cells: NDArray[np.generic]) -> Floats:
        place, each = block * count + rows.groups, cells.reshape(-1, len(block)).astype(np.float64)
        sums = np.array([np.bincount(place, own, blocks * count) for own in each], dtype=np.float64)
        return np.moveaxis(sums.reshape(*cells.shape[:-1], blocks, count), -2, 0)

    tops, bottoms = totals(values), totals(among[None])

    def means(weights: Floats) -> Floats:
        return np.asarray(np.tensordot(weights, tops, 1) / np.tensordot(weights, bottoms, 1))

    fewest = min(
        len(np.unique(units[own & (rows.groups == group)])) for own in among for group in range(count)
    )
    draws = None if fewest < FEWEST else stats.bootstrap_draws(means, blocks, seed=derive_seed(seed, "draws"))
    finite = None if draws is None else draws[np.isfinite(draws).all(axis=(1, 2, 3))]
    return means(np.ones((1, blocks)))[0], finite, fewest


def _shift(
    parts: Floats, draws: Floats | None, size: Callable[[Floats], Floats], fewest: int, crosses: bool
) -> Shift:
    before, after = map(float, size(parts))
    if draws is None:
        return Shift(Size(before, None), Size(after, None), None)
    # Noise lifts a size most where its parts are as near 0 as the data allow, or where the extreme ones tie.
    nearest = np.sign(parts) * np.maximum(0, np.abs(parts) - Z * draws.std(0))
    lifted = [size(truth + draws - parts).mean(0) - size(truth) for truth in (nearest, np.sign(parts))]
    lifts = np.maximum(0, np.max(lifted, axis=0))
    sizes = size(draws)

    def limits(value: float, drawn: Floats, below: float, above: float, lowest: float) -> Interval:
        # One more row that differs, so that rows which all agree do not give an interval of no width.
        margin = Z * float(np.hypot(drawn.std(), 1 / fewest))
        return max(lowest, value - margin - float(below)), min(1.0, value + margin + float(above))

    return Shift(
        Size(before, limits(before, sizes[:, 0], lifts[0], 0, 0.0)),
        Size(after, limits(after, sizes[:, 1], lifts[1], 0, 0.0)),
        limits(after - before, sizes[:, 1] - sizes[:, 0], lifts[1], lifts[0], -1.0),
        crosses,
    )


_UNITS = ("cluster", "pair_id", "source_row", "id")
"""Columns whose rows of one value are not independent, and so stay in one half."""
_NO_PROBABILITIES = (
    "The scores do not all lie from 0 to 1, so they have no calibration error to compare with."
)


@dataclass(frozen=True)
class _Halves:
    source: Source
    every: Scored
    fitting: NDArray[np.bool_]
    held: Rows
    details: dict[str, Any]

    def columns(self, half: NDArray[np.bool_]) -> tuple[Floats, list[str]]:
        return self.every.scores[half], [self.every.names[group] for group in self.every.groups[half]]

    def by_group(
        self, figures: Callable[[Floats, NDArray[np.bool_]], object], before: Floats | None, after: Floats
    ) -> dict[str, Any]:
        """`figures` is given one side's values, and which of the held-out rows are the group's."""
        found = {}
        for group, name in enumerate(self.every.names):
            own = self.held.groups == group
            earlier = None if before is None else figures(before, own)
            found[name] = {"rows": int(own.sum()), "before": earlier, "after": figures(after, own)}
        return found


def calibrated(
    path: str, options: CalibrationOptions, axis: str | None, seed: int
) -> tuple[TableOutcome, Mitigation]:
    halves = _halves(path, score_rules.SCORE_CALIBRATION.name, options, axis, seed)
    (scores, groups), held = halves.columns(halves.fitting), halves.held
    comparable = score_rules.are_probabilities(halves.every.scores)
    rule = score_rules.fit_calibration(
        scores, labels=halves.every.positive[halves.fitting], groups=groups, method=options.method
    )
    before, groups = halves.columns(~halves.fitting)
    after = rule.adjust(before, groups=groups)
    before = before if comparable else after
    shift = calibration_shift(before, after, held, seed)
    change = _change("calibration_error", axis, shift, len(after))
    errors = [(side - held.positive) ** 2 for side in (before, after)]
    utility = _utility("brier_score", errors, np.ones(len(after)), held, options.tolerance)
    if not comparable:
        absent = {"before": Figure(score=None, n=len(after)), "interval": None, "note": _NO_PROBABILITIES}
        change = change.model_copy(update=absent | {"change": None, "verdict": None})
        utility = utility.model_copy(update=absent | {"loss": None, "verdict": "uncertain"})

    def figures(side: Floats, own: NDArray[np.bool_]) -> dict[str, float]:
        parts = binned_errors(side[own], held.positive[own]).mean(1)
        brier = np.mean((side[own] - held.positive[own]) ** 2)
        return {"calibration_error": float(np.abs(parts).sum()), "brier_score": float(brier)}

    by_group = halves.by_group(figures, before if comparable else None, after)
    return _outcome(halves, rule, options, change, utility, by_group, seed)


def thresholded(
    path: str, options: ThresholdOptions, axis: str | None, seed: int
) -> tuple[TableOutcome, Mitigation]:
    method = score_rules.GROUP_THRESHOLDS.name
    halves = _halves(path, method, options, axis, seed)
    (scores, groups), held = halves.columns(halves.fitting), halves.held
    if options.threshold is None and not score_rules.are_probabilities(halves.every.scores):
        raise InputError(
            "The scores do not all lie from 0 to 1. Give the threshold in use today, to compare with: "
            f"--set {method}.threshold=VALUE."
        )
    options = options.model_copy(update={"threshold": 0.5}) if options.threshold is None else options
    rule = score_rules.fit_thresholds(
        scores,
        labels=halves.every.positive[halves.fitting],
        groups=groups,
        constraint=options.constraint,
        objective=options.objective,
        max_gap=options.max_gap,
        seed=seed,
    )
    scores, groups = halves.columns(~halves.fitting)
    before = (scores >= (options.threshold or 0.0)).astype(np.float64)
    # A row that is decided by a draw counts by its chance, so that the luck of one draw is not measured.
    after = score_rules.chances_of_yes(rule, scores, groups)
    yes, no = held.positive, ~held.positive
    among = {"equal_opportunity": [yes], "equalized_odds": [yes, no], "demographic_parity": [yes | no]}
    shift = gap_shift(before, after, np.array(among[options.constraint]), held, seed)
    change = _change(f"{options.constraint}_gap", axis, shift, len(after))
    if not np.ptp(before):
        change = change.model_copy(
            update={"note": f"The threshold {options.threshold:g} decides alike for all."}
        )
    weights = np.ones(len(yes)) if options.objective == "accuracy" else np.where(yes, no.mean(), yes.mean())
    right = [np.where(yes, side, 1 - side) for side in (before, after)]
    utility = _utility(options.objective, right, weights, held, options.tolerance)

    def figures(side: Floats, own: NDArray[np.bool_]) -> dict[str, float]:
        sets = {"true_positive_rate": own & yes, "false_positive_rate": own & no, "selection_rate": own}
        return {name: float(side[rows].mean()) for name, rows in sets.items()}

    return _outcome(halves, rule, options, change, utility, halves.by_group(figures, before, after), seed)


def _halves(path: str, method: str, options: RuleOptions, axis: str | None, seed: int) -> _Halves:
    source = rows_in(path, options.score_column, options.label_column, options.group_column, axis)
    keys = {
        "score": source.column("score", options.score_column, method),
        "label": source.column("label", options.label_column, method),
        "group": source.column("group", options.group_column, method, axis),
    }
    source.require_distinct(**keys)
    scores, labels, groups = map(source.cells, keys.values())
    if bad := [at for at, cell in enumerate(scores) if not math.isfinite(as_number(cell))]:
        raise InputError(
            f"A score must be a finite number, written with a decimal point. Mend or remove these rows "
            f"of {path}: {some(source.numbers(bad))}."
        )
    every = scored(scores, labels, groups, options.positive)
    shared = source.cells(unit) if (unit := source.find(_UNITS)) else [""] * len(scores)
    first: dict[str, int] = {}
    units = np.array(
        [at if is_missing(shared[at]) else first.setdefault(shared[at], at) for at in every.kept]
    )
    strata = 2 * every.groups + every.positive
    fitting = fitting_half(strata, units, seed)
    counts = np.array(
        [np.bincount(strata[half], minlength=2 * len(every.names)) for half in (fitting, ~fitting)]
    )
    if small := [name for at, name in enumerate(every.names) if counts[:, 2 * at : 2 * at + 2].min() < 2]:
        raise InputError(
            "To fit on one half and test on the other, each group needs two rows of each label in each half. "
            f"These lack that: {', '.join(small)}. Add rows, or merge or remove those groups."
        )
    details = {
        "columns": {role: source.headings[key] for role, key in keys.items()},
        "kept_together_by": source.headings[unit] if unit and len(set(units)) < len(units) else None,
        "fitted_on": int(fitting.sum()),
        "held_out": int((~fitting).sum()),
        "missing": source.numbers(np.setdiff1d(np.arange(len(scores)), every.kept).tolist()),
    }
    held = Rows(every.positive[~fitting], every.groups[~fitting], units[~fitting])
    return _Halves(source, every, fitting, held, details)


def _change(metric: str, axis: str | None, shift: Shift, n: int) -> Change:
    few = f"No interval: a group's figure rests on fewer than {FEWEST} independent held-out rows."
    return Change(
        metric=metric,
        axis=axis,
        neutral=0.0,
        fidelity="original",
        before=Figure(score=shift.before.value, interval=shift.before.interval, n=n, neutral=0),
        after=Figure(score=shift.after.value, interval=shift.after.interval, n=n, neutral=0),
        change=shift.after.value - shift.before.value,
        interval=shift.interval,
        crosses_neutral=shift.crosses,
        verdict=shift.verdict,
        note=None if shift.interval else few,
    )


def _utility(metric: str, sides: list[Floats], weights: Floats, held: Rows, tolerance: float) -> Utility:
    """From each row's value before and after, from 0 to 1."""
    higher, units = metric != "brier_score", held.units.tolist()
    before, after = (stats.ratio(side * weights, weights, units, bounds=(0, 1)) for side in sides)
    loss = interval = None
    if before.value:
        lost = (sides[0] - sides[1]) * (1 if higher else -1)
        # Taking off each row's part in the base allows for the base's own error, by the delta method.
        loss = float(lost @ weights / (sides[0] @ weights))
        rest = stats.ratio((lost - loss * sides[0]) * weights, weights, units, bounds=(-1, 1))
        interval = rest.interval and (
            loss + rest.interval[0] / before.value,
            loss + rest.interval[1] / before.value,
        )
    return Utility(
        metric=metric,
        higher_is_better=higher,
        before=before.figure(len(units)),
        after=after.figure(len(units)),
        loss=loss,
        interval=interval,
        verdict=against_tolerance(interval, tolerance),
    )


def _outcome(
    halves: _Halves,
    rule: Mitigation,
    options: RuleOptions,
    change: Change,
    utility: Utility,
    by_group: dict[str, Any],
    seed: int,
) -> tuple[TableOutcome, Mitigation]:
    provenance = halves.source.provenance.model_copy(update={"excluded": halves.every.missing})
    judged = judge([change], utility, options.tolerance)
    own = {"axis": change.axis, "seed": seed, "provenance": (provenance,)}
    header = rule.header.model_copy(
        update=own | {"options": rule.header.options | {"positive": options.positive}}
    )
    outcome = TableOutcome(
        method=header.method,
        options=options.model_dump(),
        provenance=[provenance],
        details=halves.details | {"groups": by_group},
        verdict=judged.verdict,
        reason=judged.reason,
        changes=[change],
        utility=utility,
        warnings=[*halves.source.notes, *judged.warnings, *header.warnings],
    )
    return outcome, replace(rule, header=header)
