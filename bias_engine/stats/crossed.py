"""The variance that a mean gains when its items also share things that were drawn, such as names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bias_engine.stats.units import Floats, Labels, unit_index


@dataclass(frozen=True)
class Shared:
    variance: float = 0.0
    """To be added to that of the mean over independent units."""
    degrees: float = 1.0
    per_item: float = 0.0
    """The part of one item's variance that comes from what was drawn for it."""


NOTHING = Shared()


def shared_variance(values: Floats, units: Labels, drawn: Sequence[Mapping[str, int]]) -> Shared:
    """For the mean of unit means: the covariance of items in different units that share a draw.

    `drawn` gives each item's draws, each with the sign by which its effect enters the value. This is the
    second term of a multiway cluster-robust variance (Cameron, Gelbach and Miller, 2011).
    """
    holders: dict[str, list[tuple[int, int]]] = {}
    for at, own in enumerate(drawn):
        for name, sign in own.items():
            holders.setdefault(name, []).append((at, sign))
    index = unit_index(units)
    sizes = np.bincount(index)
    weights = 1 / (len(sizes) * sizes[index])
    residuals = values - weights @ values
    variance = per_item = 0.0
    shares: dict[int, list[float]] = {1: [], -1: []}
    # Draws that always come together, as the parts of a listed full name do, are one draw.
    for held in sorted(set(map(tuple, holders.values()))):
        at, signs = np.array(held).T
        share, terms = float(weights[at] @ signs), weights[at] * signs * residuals[at]
        if abs(share) > 1 - 1e-9:
            continue  # in every item, so its effect cannot be told from the mean
        within = np.bincount(index[at], weights=terms)
        # The mean has taken up this share of the draw's own effect.
        variance += float(terms.sum() ** 2 / (1 - abs(share)) - within @ within)
        shares[1 if share >= 0 else -1].append(abs(share))
        if len(at) > 1:
            signed = signs * residuals[at]
            per_item += float(signed.sum() ** 2 - signed @ signed) / (len(at) - 1) / len(values)
    if variance <= 1e-12 * float(weights**2 @ residuals**2):
        return NOTHING
    counts = [sum(own) ** 2 / sum(share**2 for share in own) for own in shares.values() if any(own)]
    return Shared(variance, max(1.0, min(counts, default=1.0) / 2), max(0.0, per_item))
