"""The variance that a mean gains when its items also share things that were drawn, such as names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bias_engine.stats.units import Floats, Labels, unit_index

Draws = Sequence[str]
"""What was drawn for one item, a kind at each place: a first name, then a surname."""

_Holders = tuple[tuple[int, int], ...]
"""The items that were given one draw, each with the sign by which its effect enters their value."""


@dataclass(frozen=True)
class Shared:
    variance: float = 0.0
    """To be added to that of the mean over independent units."""
    degrees: float = 1.0
    per_item: float = 0.0
    """The part of one item's variance that comes from its draws, where that is plainly above 0."""


NOTHING = Shared()
_PLAIN = 3
"""Standard errors."""


def shared_variance(values: Floats, units: Labels, drawn: Sequence[tuple[Draws, Draws]]) -> Shared:
    """For the mean of unit means: the covariance of items in different units that share a draw.

    `drawn` gives each item's draws whose effects add to its value, and those whose effects are taken from it.
    This is the second term of a multiway cluster-robust variance (Cameron, Gelbach and Miller, 2011).
    """
    index = unit_index(units)
    sizes = np.bincount(index)
    weights = 1 / (len(sizes) * sizes[index])
    residuals = values - weights @ values
    variance = per_item = its_variance = 0.0
    counts = []
    for kind in _by_kind(drawn):
        covariance, shares = 0.0, []
        for held in kind:
            at, signs = np.array(held).T
            share, signed = abs(float(weights[at] @ signs)), signs * residuals[at]
            if share > 1 - 1e-9:
                continue  # in every item, so its effect cannot be told from the mean
            within = np.bincount(index[at], weights=weights[at] * signed)
            # The mean has taken up this share of the draw's own effect.
            covariance += float(within.sum() ** 2 / (1 - share) - within @ within)
            shares.append(share)
            if len(at) > 1:
                scale, squares = 1 / (len(at) - 1) / len(values), signed**2
                per_item += scale * float(signed.sum() ** 2 - squares.sum())
                its_variance += 2 * scale**2 * max(0.0, float(squares.sum() ** 2 - squares @ squares))
        # One kind's chance shortfall must not hide another's effect.
        if covariance > 1e-12 * float(weights**2 @ residuals**2) and any(shares):
            variance += covariance
            counts.append((covariance, sum(shares) ** 2 / sum(share**2 for share in shares)))
    if not variance:
        return NOTHING
    count = variance / sum(part / count for part, count in counts)
    # The estimate is noisier than a mean square's. In simulation, a third of the degrees keeps the level.
    degrees = max(1.0, min(count - 1, max(10.0, count / 3)))
    return Shared(variance, degrees, per_item if per_item > _PLAIN * math.sqrt(its_variance) else 0.0)


def _by_kind(drawn: Sequence[tuple[Draws, Draws]]) -> list[list[_Holders]]:
    holders: dict[str, list[tuple[int, int]]] = {}
    kind_of: dict[str, tuple[int, bool]] = {}
    for at, (added, taken) in enumerate(drawn):
        for sign, own, other in ((1, added, taken), (-1, taken, added)):
            for place, name in enumerate(own):
                if name not in other:
                    holders.setdefault(name, []).append((at, sign))
                    kind_of.setdefault(name, (sign, place > 0))
    # Draws that always come together, as the parts of a listed full name do, are one draw.
    distinct = {tuple(held): kind_of[name] for name, held in reversed(holders.items())}
    kinds = sorted(set(distinct.values()))
    return [sorted(held for held, own in distinct.items() if own == kind) for kind in kinds]
