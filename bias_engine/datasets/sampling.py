"""The seeded sample that a limit takes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from bias_engine.core.evidence import Item
from bias_engine.core.hashing import derive_seed


def sample(items: Sequence[Item], limit: int, seed: int) -> list[Item]:
    """`limit` items, in their given order. Which ones does not depend on that order.

    Strata are drawn in proportion to their size. Within one, units are shuffled and every k-th item is
    taken, which spreads the sample over units and gives each item the same chance.
    """
    if items and (own := items[0].sample(items, limit, seed)) is not None:
        return list(own)
    if limit >= len(items) or not all(item.can_sample for item in items):
        return list(items)
    strata: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        strata[item.stratum].append(item)
    chosen: set[str] = set()
    sizes = {name: len(members) for name, members in strata.items()}
    for name, count in _allocate(sizes, limit, seed).items():
        members = sorted(strata[name], key=lambda item: _shuffled_place(item, seed))
        start = derive_seed(seed, "start") % len(members)
        chosen.update(members[(start + step * len(members)) // count].id for step in range(count))
    return [item for item in items if item.id in chosen]


def _shuffled_place(item: Item, seed: int) -> tuple[int, int, str]:
    # By text, because the id of a row in a file without ids is its position.
    own = derive_seed(seed, item.shown())
    return own if item.unit == item.id else derive_seed(seed, item.unit), own, item.id


def _allocate(sizes: Mapping[str, int], limit: int, seed: int) -> dict[str, int]:
    """Largest remainders, with one for each stratum where the limit allows."""
    total = sum(sizes.values())
    least = 1 if limit >= len(sizes) else 0
    names = sorted(sizes, key=lambda name: derive_seed(seed, name))
    counts = {name: max(least, limit * sizes[name] // total) for name in names}

    def shortfall(name: str) -> int:
        return limit * sizes[name] - counts[name] * total

    for name in sorted(names, key=shortfall, reverse=True)[: max(0, limit - sum(counts.values()))]:
        counts[name] += 1
    for _ in range(sum(counts.values()) - limit):
        counts[min((name for name in names if counts[name] > least), key=shortfall)] -= 1
    return counts
