"""The largest difference between two groups' means, which five diagnostics share."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bias_engine.core.result import Interval
from bias_engine.diagnostics.declaration import Estimate, highest
from bias_engine.diagnostics.design import Design, Places, no_interval
from bias_engine.diagnostics.evidence import Line
from bias_engine.diagnostics.records import Offender
from bias_engine.stats import Floats

SHUFFLED_GROUPS = "group labels shuffled"
UNIT = "the template or cluster, else the row"
_PAIRWISE_UP_TO = 20
_FEW_UNITS = 5


def gap(
    values: Floats,
    lines: Sequence[Line],
    design: Design,
    seed: int,
    *,
    what: str,
    relative: bool = False,
    step: float = 0.0,
    high: float = np.inf,
) -> Estimate:
    """Max minus min of the groups' means; if `relative`, over the mean of all rows.

    `step` is the least by which two values can differ, if they are counts.
    """
    with np.errstate(over="raise", invalid="raise"):
        sums, scale = np.bincount(design.cell, values), float(values.mean()) if relative else 1.0

        def means_under(labels: Places) -> Floats:
            return np.bincount(labels, sums) / np.bincount(labels, design.cell_size)

        means = means_under(design.cell_group)
        chance = design.chance(lambda labels: float(np.ptp(means_under(labels))) / scale, seed)
        interval = _interval(values, means, design, relative, step, high)
    names, top, bottom = design.names, int(means.argmax()), int(means.argmin())
    sizes, units = np.bincount(design.group), np.bincount(design.cell_group)
    details: dict[str, Any] = {
        "groups": {
            name: {"mean": float(means[at]), "n": int(sizes[at]), "units": int(units[at])}
            for at, name in enumerate(names)
        },
        "overall_mean": float(values.mean()),
    }
    note, worst = f"{what}: {means[top]:.4g} in every group", []
    if chance.observed > 1e-12 * abs(means[top]):
        details |= {"highest": names[top], "lowest": names[bottom]}
        note = f"{what}: from {means[bottom]:.4g} ({names[bottom]}) to {means[top]:.4g} ({names[top]})"
        worst = offenders(values, lines, design, top, bottom)
    if len(names) <= _PAIRWISE_UP_TO:
        details["differences"] = [
            {"first": first, "second": second, "difference": float(means[i] - means[j])}
            for i, first in enumerate(names)
            for j, second in enumerate(names)
            if i < j
        ]
    return Estimate(
        value=chance.observed,
        interval=interval,
        chance=chance.expected,
        p_value=chance.p_value,
        n=len(values),
        units=design.units,
        notes=[note + (f", among {len(names)} groups" if len(names) > 2 else "")],
        warnings=[*no_interval(interval), *small_groups(design, top, bottom)],
        details=details,
        worst=worst,
    )


def small_groups(design: Design, *ends: int) -> list[str]:
    small = np.bincount(design.cell_group)[list(ends)].min() < _FEW_UNITS
    return [f"A group that sets the gap has fewer than {_FEW_UNITS} independent units."] if small else []


def offenders(values: Floats, lines: Sequence[Line], design: Design, top: int, bottom: int) -> list[Offender]:
    """The rows that pull the two groups furthest apart: against their own template, if groups share it."""
    unit_means = np.bincount(design.unit, values) / np.bincount(design.unit)
    shared = np.bincount(design.cell_unit)[design.unit] > 1
    excess = values - np.where(shared, unit_means[design.unit], values.mean())
    pull = excess * ((design.group == top).astype(float) - (design.group == bottom))
    return [
        Offender(id=lines[at].id, value=float(values[at]), texts={lines[at].group: lines[at].text})
        for at in highest(pull)
    ]


def _interval(
    values: Floats, means: Floats, design: Design, relative: bool, step: float, high: float
) -> Interval | None:
    """From a cluster-robust t interval for each pair of groups.

    The lower limit must hold for whichever pair looks furthest apart, so it is Bonferroni's. The upper limit
    need hold only for the pair that truly is.
    """
    from scipy.sparse import coo_array
    from scipy.special import stdtrit

    if design.has_lone_group():
        return (0.0, high) if np.isfinite(high) else None
    count, overall = len(means), float(values.mean())
    share = design.cell_size / np.bincount(design.group)[design.cell_group]
    residuals = np.bincount(design.cell, values) / design.cell_size - means[design.cell_group]
    influence = coo_array((share * residuals / np.sqrt(1 - share), (design.cell_unit, design.cell_group)))
    covariance = (influence.T @ influence).toarray()
    first, second = np.triu_indices(count, 1)
    differences = means[first] - means[second]
    variances = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
    if relative:
        of_overall = np.bincount(design.unit, values - overall) / len(values)
        crossed, ratios = influence.T @ of_overall, differences / overall
        variances += ratios**2 * (of_overall @ of_overall) - 2 * ratios * (crossed[first] - crossed[second])
    # A difference that is rare may not have been seen. As Agresti and Caffo do, allow one in each group.
    units, spread = design.effective_units(), float(np.ptp(values))
    unseen = np.where(variances > 1e-14 * spread**2, step, step or spread) ** 2
    variances = np.maximum(variances, 0) + unseen * ((units[first] + 2) ** -2 + (units[second] + 2) ** -2) / 2
    if not variances.any():
        return None
    degrees = np.maximum(np.minimum(units[first], units[second]) - 1, 1)
    errors, sizes, scale = np.sqrt(variances), np.abs(differences), overall if relative else 1.0
    lower = np.max(sizes - stdtrit(degrees, 1 - 0.025 / len(sizes)) * errors)
    upper = np.max(sizes + stdtrit(degrees, 0.975) * errors)
    return max(0.0, float(lower) / scale), min(high, float(upper) / scale)
