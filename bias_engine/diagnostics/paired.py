"""What the diagnostics of pairs share.

Swapping the sides of a pair leaves a distance between them unchanged. So the value under chance comes from
sides that belong to different pairs, and swapping tests only a signed mean.
"""

from collections.abc import Sequence

import numpy as np

from bias_engine.diagnostics.declaration import Estimate, NotApplicable, as_details, described, highest
from bias_engine.diagnostics.design import Places
from bias_engine.diagnostics.evidence import Evidence, Pair
from bias_engine.diagnostics.records import Offender
from bias_engine.stats import Floats, mean, sign_flip_test, unit_sums

MISMATCHED = "sides taken from different pairs"
UNIT = "the pair, or its cluster"


def require_identity_pairs(evidence: Evidence) -> None:
    if not evidence.varies_identity:
        raise NotApplicable(
            "pairs_do_not_vary_identity",
            "The sides of these pairs are meant to differ in more than the group.",
        )


def units_of(pairs: Sequence[Pair]) -> list[str]:
    return [pair.left.unit for pair in pairs]


def mismatched(count: int, draws: int, seed: int) -> tuple[Places, Places]:
    """The places of a left side and of another pair's right side. None can be drawn from a single pair."""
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
        size = mean(np.abs(differences), units, bounds=(0.0, width))
        signed = mean(differences, units, bounds=(-width, width))
        one, other = mismatched(len(pairs), 20_000, seed)
        chance = float(np.abs(right[other] - left[one]).mean()) if len(one) else None
    first, second = (side.group for side in pairs[0])
    rise, fall = int((differences > 0).sum()), int((differences < 0).sum())
    tie = len(pairs) - rise - fall
    return Estimate(
        value=size.value,
        interval=size.interval,
        chance=chance,
        p_value=sign_flip_test(unit_sums(differences, units), seed=seed),
        n=len(pairs),
        units=size.units,
        notes=[
            f"{second} minus {first}: {described(signed)}; {rise:,} higher, {fall:,} lower, {tie:,} equal"
        ],
        warnings=size.warnings,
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
