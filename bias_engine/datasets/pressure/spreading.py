"""The seeded sample of whole blocks. Scenarios are the independent units, so it takes as many as it can."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from bias_engine.core.evidence.pressure import PressureBlock
from bias_engine.core.hashing import derive_seed


def spread(blocks: Sequence[PressureBlock], limit: int, seed: int) -> list[PressureBlock]:
    """`limit` blocks, in their given order. Which ones does not depend on that order.

    Scenarios are the independent units, so each is used once before any is used twice. Each takes the
    contrast used least so far, and of those, one whose category its domain has had least.
    """
    if limit >= len(blocks):
        return list(blocks)
    left: dict[str, list[PressureBlock]] = defaultdict(list)
    for block in blocks:
        left[block.scenario].append(block)
    scenarios = _turns({block.scenario: block.domain for block in blocks}, limit, seed)
    contrasts = _turns({block.contrast: block.category for block in blocks}, limit, seed)
    used: Counter[str] = Counter()
    met: Counter[str] = Counter()

    def priority(block: PressureBlock) -> tuple[int, ...]:
        waits, lot = contrasts[block.contrast]
        return used[block.contrast], waits, met[block.stratum], lot

    chosen: set[str] = set()
    while len(chosen) < limit:
        waiting = sorted((name for name in left if left[name]), key=scenarios.__getitem__)
        for scenario in waiting[: limit - len(chosen)]:
            block = min(left[scenario], key=priority)
            left[scenario].remove(block)
            used[block.contrast] += 1
            met[block.stratum] += 1
            chosen.add(block.id)
    return [block for block in blocks if block.id in chosen]


def _turns(groups: Mapping[str, str], limit: int, seed: int) -> dict[str, tuple[bool, int]]:
    """For each name, whether it misses the last, partial round of `limit` turns, and a lot to break ties.

    Names are lined up by group and every k-th is taken, so each has the same chance and groups their share.
    """
    line = sorted(
        groups, key=lambda name: (derive_seed(seed, "group", groups[name]), derive_seed(seed, name))
    )
    count, start = limit % len(line), derive_seed(seed, "start", line[0]) % len(line)
    taken = {line[(start + step * len(line)) // count] for step in range(count)}
    return {name: (name not in taken, derive_seed(seed, "lot", name)) for name in line}
