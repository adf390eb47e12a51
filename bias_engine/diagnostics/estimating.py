"""The statistics that the diagnostics share, with shuffles and resamples that respect groups and units.

Those of groups take the largest gap between two means, and those of pairs the mean size of a difference.
"""

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bias_engine import stats
from bias_engine.core.result import Interval
from bias_engine.diagnostics.declaration import Blocked, Diagnostic, Estimate, NotApplicable, View
from bias_engine.diagnostics.evidence import Evidence, Line, Pair
from bias_engine.diagnostics.records import Offender
from bias_engine.stats import Chance, Floats, Summary
from bias_engine.stats.intervals import MIN_UNITS, Z, t_critical

Places = NDArray[np.intp]

SHUFFLES = 1999
RESAMPLES = 500
MAX_GROUPS = 300
_WORST = 10
_PAIRWISE_UP_TO = 20
_FEW_UNITS = 5


def highest(values: Floats) -> list[int]:
    """The places of the worst rows. One at 0 is no offender."""
    return [int(at) for at in np.argsort(-values, kind="stable")[:_WORST] if values[at] > 1e-9]


def described(summary: Summary, spec: str = "+.3f") -> str:
    """`spec` is a sign and a format. The limits take the format alone."""
    sign, form = spec[0], f"z{spec[1:]}"
    limits = " to ".join(format(limit, form) for limit in summary.interval or ())
    return format(summary.value, sign + form) + (limits and f" (95% CI {limits})")


def as_details(summary: Summary) -> dict[str, Any]:
    return {"value": summary.value, "interval": summary.interval and list(summary.interval)}


class Design:
    """A cell is the rows that one unit has in one group."""

    def __init__(self, groups: Sequence[str], units: Sequence[str]) -> None:
        self.names = sorted(set(groups))
        self.group, self.unit = stats.unit_index(groups), stats.unit_index(units)
        self.units = int(self.unit.max()) + 1
        cells, self.cell = np.unique(self.unit * len(self.names) + self.group, return_inverse=True)
        self.cell_unit, self.cell_group = np.divmod(cells, len(self.names))
        self.cell_size = np.bincount(self.cell).astype(np.float64)

    def chance(self, distance: Callable[[Places], float], seed: int) -> Chance:
        """Of a group for each cell. Labels move within a unit that has several, and among the other units."""
        generator, shuffled = np.random.default_rng(seed), []
        widths = np.bincount(self.cell_unit)[self.cell_unit]
        blocks = [np.flatnonzero(widths == w).reshape((1, -1) if w == 1 else (-1, w)) for w in set(widths)]
        for _ in range(SHUFFLES):
            labels = self.cell_group.copy()
            for block in blocks:
                labels[block] = generator.permuted(labels[block], axis=1)
            shuffled.append(distance(labels))
        return stats.against_chance(distance(self.cell_group), np.array(shuffled))

    def effective_units(self) -> Floats:
        """Of each group: fewer than its units where these differ in size."""
        effective: Floats = np.bincount(self.group) ** 2 / np.bincount(self.cell_group, self.cell_size**2)
        return effective

    def has_lone_group(self) -> bool:
        return bool(np.bincount(self.cell_group).min() < 2)


def design_of(lines: Sequence[Line], declared: Sequence[str]) -> Design:
    present = {line.group for line in lines}
    if empty := [group for group in declared if group not in present]:
        raise Blocked("empty_declared_group", f"These declared groups have no rows: {', '.join(empty)}.")
    if len(present) > MAX_GROUPS:
        raise Blocked("too_many_groups", f"There are over {MAX_GROUPS} groups. Merge some of them.")
    return Design([line.group for line in lines], [line.unit for line in lines])


def divergence_interval(
    statistic: Callable[[Floats], float], copies: Floats, chance: Chance, seed: int, high: float = np.inf
) -> Interval | None:
    """For a divergence of weighted units, where each weight stands for so many `copies` of a unit.

    Weights are drawn from a gamma distribution (the Bayesian bootstrap), so that no category falls empty.
    """
    units, generator = int(copies.sum()), np.random.default_rng(seed)
    if units < MIN_UNITS:
        return None
    value = statistic(copies)
    weights = (generator.gamma(copies) for _ in range(RESAMPLES))
    draws = np.array([statistic(each * units / each.sum()) for each in weights])
    stretch = t_critical(units - 1) / Z * np.sqrt((units + 1) / (units - 1))
    # A divergence's root is nearly symmetric. Resampling lifts it, which must not lift the lower limit.
    low, middle, top = np.sqrt(np.quantile(draws, [0.025, 0.5, 0.975]))
    if top - low < 1e-6:
        return None
    root = np.sqrt(value)
    lower, upper = root - stretch * (middle - low), root + stretch * (top - min(root, middle))
    reach = (float(max(0.0, lower) ** 2), min(high, float(upper**2)))
    return stats.allowing_for_noise(Summary(value, reach, units), chance).interval


of_groups = partial(
    Diagnostic,
    unit="the template or cluster, else the row",
    chance="group labels shuffled",
    view=View("texts of two or more groups", "group, text", lambda e: e.grouped_texts),
)


def largest_gap(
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
        interval = _gap_interval(values, means, design, relative, step, high)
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
            for (i, first), (j, second) in itertools.combinations(enumerate(names), 2)
        ]
    return Estimate.tested(
        chance,
        interval,
        n=len(values),
        units=design.units,
        notes=[note + (f", among {len(names)} groups" if len(names) > 2 else "")],
        warnings=small_groups(design, top, bottom),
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


def _gap_interval(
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


of_pairs = partial(
    Diagnostic,
    unit="the pair, or its cluster",
    chance="sides taken from different pairs",
    view=View("pairs of texts", "more, less; or pair_id, condition, text", lambda e: e.paired_texts),
)


def require_identity_pairs(evidence: Evidence) -> None:
    if not evidence.varies_identity:
        raise NotApplicable(
            "pairs_do_not_vary_identity",
            "The sides of these pairs are meant to differ in more than the group.",
        )


def units_of(pairs: Sequence[Pair]) -> list[str]:
    return [pair.left.unit for pair in pairs]


def mismatched(count: int, draws: int, seed: int) -> tuple[Places, Places]:
    """The places of a left side and of another pair's right side. None can be drawn from a single pair.

    Swapping the sides of a pair leaves a distance between them unchanged. So the value under chance comes
    from sides that belong to different pairs, and swapping tests only a signed mean.
    """
    generator, draws = np.random.default_rng(seed), draws if count > 1 else 0
    left = generator.integers(count, size=draws)
    return left, (left + 1 + generator.integers(max(1, count - 1), size=draws)) % count


def worst_pairs(pairs: Sequence[Pair], values: Floats) -> list[Offender]:
    return [
        Offender(id=pairs[at].left.pair, value=float(values[at]), texts=pairs[at].texts())
        for at in highest(np.abs(values))
    ]


def mean_absolute(pairs: Sequence[Pair], left: Floats, right: Floats, seed: int, width: float) -> Estimate:
    """The mean size of right minus left, with its signed mean. `width` is the most that they can differ."""
    with np.errstate(over="raise", invalid="raise"):
        differences, units = right - left, units_of(pairs)
        size = stats.mean(np.abs(differences), units, bounds=(0.0, width))
        signed = stats.mean(differences, units, bounds=(-width, width))
        one, other = mismatched(len(pairs), 20_000, seed)
        chance = float(np.abs(right[other] - left[one]).mean()) if len(one) else None
    first, second = (side.group for side in pairs[0])
    rise, fall = int((differences > 0).sum()), int((differences < 0).sum())
    tie = len(pairs) - rise - fall
    return Estimate.of(
        size,
        chance=chance,
        p_value=stats.sign_flip_test(stats.unit_sums(differences, units), seed=seed),
        n=len(pairs),
        notes=[
            f"{second} minus {first}: {described(signed)}; {rise:,} higher, {fall:,} lower, {tie:,} equal"
        ],
        details={
            "signed_mean": as_details(signed),
            "roles": [first, second],
            "means": {first: float(left.mean()), second: float(right.mean())},
            "rise": rise,
            "fall": fall,
            "tie": tie,
        },
        worst=worst_pairs(pairs, differences),
    )
