"""Which of an audit's crossed groups make up each group of one axis."""

from collections.abc import Sequence
from itertools import product

from bias_engine.core.names import axes_of
from bias_engine.matching import descriptors
from bias_engine.matching.locales.slots import ORIGINS

Members = dict[str, list[str]]
"""For each group of one axis, its crossed groups, in the same order of the other axis."""

NOT_A_GRID = (
    "Each axis is not shown alone. That takes a group for every pairing, named in two words like "
    '"black female".'
)
_WORDS = {
    **descriptors.GROUPS,
    "race": (*descriptors.GROUPS["race"], *(origin for own in ORIGINS.values() for origin in own)),
    "gender": ("female", "male", "non_binary", "woman", "man", "women", "men"),
}


def members_by_axis(axis: str, groups: Sequence[str]) -> dict[str, Members]:
    """Empty for one axis, and for groups that are not every pairing of two axes' own."""
    axes, cells = axes_of(axis), {tuple(group.split()): group for group in groups}
    if len(axes) != 2 or any(len(cell) != 2 for cell in cells):
        return {}
    first, second = (sorted(set(own)) for own in zip(*cells, strict=True))
    if min(len(first), len(second)) < 2 or set(first) & set(second):
        return {}
    if set(product(first, second)) != cells.keys() or len(cells) < len(groups):
        return {}
    # The user's own headers may have the words in either order.
    fits, fits_reversed = (
        sum(
            word.lower() in _WORDS.get(own, ())
            for own, words in zip(axes, order, strict=True)
            for word in words
        )
        for order in ((first, second), (second, first))
    )
    both = [
        {one: [cells[one, other] for other in second] for one in first},
        {other: [cells[one, other] for one in first] for other in second},
    ]
    return dict(zip(axes, both[::-1] if fits_reversed > fits else both, strict=True))
