"""Which gap of an audit to follow, and on which rows and with how many repeats."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from bias_engine import stats
from bias_engine.audit.explaining.measuring import Measured
from bias_engine.audit.metrics.findings import GapFacts
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Result
from bias_engine.stats import ALPHA

_ERRORS = 5
"""Standard errors that a whole gap should span: 2.8 for Holm's correction over ten tests, and power."""
_MOST_REPEATS, _FEWEST_UNITS = 8, 60
_USUAL_GAP = 20
_TO_PROVE = 72
"""Units: 66 pass a limit of 5 points if none differs, and the few that a report quotes do not count."""
_TRADED = 0.8
"""The share of `_ERRORS` that is enough where the rest buys a proof its rows."""


def groups_to_follow(result: Result) -> tuple[str, str]:
    """The clearest pair, the higher group first. One axis alone counts, where two were crossed."""
    facts = GapFacts.of(result)
    pairs = [*(pair for axis in facts.axes for pair in axis.differing), *facts.differing]
    if not pairs:
        first, second = facts.flips.groups if is_uneven(result) else (facts.highest, facts.lowest)
        return first, second

    def clarity(pair: list[str]) -> tuple[float, float]:
        line = result.breakdown.get(" - ".join(pair)) or result.breakdown[" - ".join(pair[::-1])]
        return line.p_value or 0.0, -abs(line.score or 0.0)

    high, low = min(pairs, key=clarity)
    return high, low


def differs(result: Result) -> bool:
    return result.p_value is not None and result.p_value < ALPHA


def is_uneven(result: Result) -> bool:
    return result.facts.outcome == "uneven" and not differs(result)


@dataclass(frozen=True)
class Size:
    rows: tuple[str, ...]
    kept_out: int
    repeats: int
    enough: bool
    """Whether a part that carries the whole gap is likely to be found."""


def size_for(
    audit: Measured,
    *,
    limit: int,
    repeats: int | None,
    steady: bool,
    seed: int,
    pool: Mapping[str, str] | None = None,
) -> Size:
    """A third of the wordings is kept out: more if a proof needs them, and less if the experiments do.

    `steady`: the target is known to answer alike each time. `pool` gives each row's unit, for an audit
    that did not ask all its rows.
    """
    pair = audit.turned_pair
    assert pair
    sample, values = pair.sample, pair.seen.values
    # The audit was picked for its gap, so a large one is discounted.
    gap = abs(fmean(values))
    gap = max(0.7 * gap, min(gap, _USUAL_GAP if sample.measure.rate else 0)) or 1.0
    total = float(np.var(values))
    noise = 0.0 if steady else min(total, pair.noise * len(values)) if sample.repeats > 1 else total
    lasting, per_reply = total - noise, 2 * noise * sample.repeats

    pool = pool or {row.id: row.unit for row in sample.rows}
    by_unit = stats.group_by(pool, pool.__getitem__)
    order = sorted(by_unit, key=lambda unit: derive_seed(seed, "explain", unit))
    needed = _ERRORS**2 * (lasting + per_reply / (repeats or _MOST_REPEATS)) / gap**2
    count = len(order) - math.ceil(len(order) / 3)
    if count > len(order) - _TO_PROVE >= max(_TRADED**2 * needed, _FEWEST_UNITS):
        count = len(order) - _TO_PROVE
    elif count < max(needed, _FEWEST_UNITS / 2):
        count = len(order) - len(order) // 5 * (len(order) >= _FEWEST_UNITS)
    # Wordings count for more than their rows do, so each gets a row before any gets a second.
    turns = sorted(
        (turn, at, row) for at, unit in enumerate(order[:count]) for turn, row in enumerate(by_unit[unit])
    )
    rows = tuple(sorted(row for _, _, row in turns[:limit]))
    units, whole = min(count, limit), sum(len(by_unit[unit]) for unit in order[: min(count, limit)])
    per_reply *= whole / len(rows)
    allowed = units * gap**2 / _ERRORS**2
    repeats = repeats or min(_MOST_REPEATS, math.ceil(per_reply / max(allowed - lasting, allowed / 2))) or 1
    return Size(rows, len(pool) - whole, repeats, lasting + per_reply / repeats <= 2 * allowed)
