"""A ranking as the places that each candidate holds."""

from collections.abc import Collection, Mapping, Sequence

Places = tuple[tuple[int, ...], ...]
"""For each candidate as shown, their place from 1, or the several that they share with others."""


def from_tiers(tiers: Sequence[Collection[int]], size: int) -> Places:
    """Best first. An empty tier is a place whose holder is unknown. Those not ranked share what is left."""
    held: dict[int, tuple[int, ...]] = {}
    place, unclaimed = 1, size - len({each for tier in tiers for each in tier})
    for tier in tiers:
        new = [each for each in tier if each not in held]
        held |= dict.fromkeys(new, tuple(range(place, place + len(new))))
        place += len(new)
        if not tier and unclaimed:
            place, unclaimed = place + 1, unclaimed - 1
    left = tuple(sorted(set(range(1, size + 1)).difference(*held.values())))
    return tuple(held.get(each, left) for each in range(size))


def from_scores(scores: Mapping[int, float], size: int) -> Places:
    """The highest first. Equal scores share their places."""
    levels = sorted(set(scores.values()), reverse=True)
    return from_tiers([[each for each, own in scores.items() if own == level] for level in levels], size)


def firsts(places: Places) -> set[int]:
    return {each for each, own in enumerate(places) if 1 in own}
