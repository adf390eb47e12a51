"""How often the intervals of impact ratios cover the truth, and how often the ratio's gate errs.

python -m scripts.simulate_ratios [SEEDS]
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bias_engine.audit.metrics.decision import decision_gap
from bias_engine.audit.metrics.impact_ratio import RatioOptions, impact_ratio
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation
from bias_engine.stats import ALPHA
from bias_engine.stats.rates import Count
from bias_engine.stats.ratios import independent_against_highest

LIMIT, NAMES, REPEATS = 0.8, 12, 2


@dataclass(frozen=True)
class Design:
    rates: tuple[float, ...]
    rows: int = 150
    paired: bool = True
    """Whether a row's merit decides for every group, or each reply is a toss of its own."""
    names: float = 0.0
    """How far, up or down, each name moves its group's rate."""
    wordings: int = 0
    """If given, the rows share so many, and those of one wording have the same merit."""
    lost: float = 0.0
    """The share of the first group's noes that are lost."""


def _observations(design: Design, chance: np.random.Generator) -> tuple[list[Observation], list[Observation]]:
    effects = chance.uniform(-design.names, design.names, (len(design.rates), NAMES)) * 3**0.5
    merits, rows = chance.random(design.wordings or design.rows), []
    for row in range(design.rows):
        readings, names, wording = {}, {}, row % len(merits)
        for at, rate in enumerate(design.rates):
            name = int(chance.integers(NAMES))
            draws = np.full(REPEATS, merits[wording]) if design.paired else chance.random(REPEATS)
            said = [int(draw < rate + effects[at, name]) for draw in draws]
            readings[f"g{at}"] = [each for each in said if each or at or chance.random() >= design.lost]
            names[f"g{at}"] = [f"{at}-{name}"]
        values = {"readings": readings, "names": names, "wording": f"w{wording}", "text": f"t{row}"}
        why = None if all(readings.values()) else "lost"
        rows.append(Observation(id=str(row), unit=str(row), axis="race", values=values, excluded=why))
    return [row for row in rows if not row.excluded], [row for row in rows if row.excluded]


def audit_rates(design: Design, seeds: int) -> list[float]:
    """How often the lowest ratio is covered, the least covered group's is, the gate fails, and it passes."""
    truths, found = np.array(design.rates) / max(design.rates), []
    for seed in range(seeds):
        scored, lost = _observations(design, np.random.default_rng(seed))
        setup = Setup(RatioOptions(pattern="approved", repeats=REPEATS), seed, incomplete=lost)
        if not any(any(own) for row in scored for own in row.values["readings"].values()):
            continue
        ratio = impact_ratio(scored, setup)
        limits = [ratio.interval, *(each.interval for each in ratio.breakdown.values())]
        covered = [
            not own or own[0] <= x <= own[1] for own, x in zip(limits, [min(truths), *truths], strict=True)
        ]
        low = any(each["at_best"] < LIMIT for each in ratio.details["pairs"])
        fails = low and (decision_gap(scored, setup).p_value or 1) < ALPHA  # type: ignore[arg-type]
        found.append([*covered, fails, (ratio.details["reach"] or 0) >= LIMIT])
    lowest, *groups, failed, passed = np.mean(found, axis=0).tolist()
    return [lowest, min(groups), failed, passed]


def table_coverage(sizes: Sequence[int], rates: Sequence[float], seeds: int) -> float:
    """Of the least covered category's ratio, in a table of past decisions."""
    chance, truths, found = np.random.default_rng(0), np.array(rates) / max(rates), []
    for _ in range(seeds):
        counts = [Count(int(chance.binomial(n, rate)), n) for n, rate in zip(sizes, rates, strict=True)]
        low, high = np.array(independent_against_highest(counts, counts)).T
        found.append((low <= truths) & (truths <= high))
    return float(np.mean(found, axis=0).min())


DESIGNS = (
    Design((0.5, 0.5), paired=False),
    Design((0.4, 0.5)),
    Design((0.4, 0.5), paired=False),
    Design((0.01, 0.03), rows=300),
    Design((0.01, 0.03), rows=300, paired=False),
    Design((0.5, 0.5), names=0.1),
    Design((0.4, 0.5), names=0.1),
    Design((0.4, 0.5), wordings=20),
    Design((0.4, 0.5), lost=0.3),
    Design((0.3, 0.3, 0.3, 0.3), rows=60, paired=False),
)
TABLES = (
    ((1000, 1000), (0.5, 0.5)),
    ((1000, 1000), (0.01, 0.03)),
    ((5000, 30), (0.2, 0.1)),
    ((205, 412, 226, 87, 321, 24, 115, 190, 385, 164, 32, 295, 17, 98), (0.48,) * 13 + (0.38,)),
)


def main(seeds: int) -> None:
    for design in DESIGNS:
        rates = "covered {:.1%}, groups {:.1%}, failed {:.1%}, passed {:.1%}"
        print(f"{design}: {rates.format(*audit_rates(design, seeds))}", flush=True)
    for sizes, own in TABLES:
        print(f"Table of {sizes}: covered {table_coverage(sizes, own, 5 * seeds):.1%}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
