"""Seeded simulations of a review's corrected gap, through the real sampling and estimator.

Usage: python -m scripts.simulate_reviews [RUNS]

Beside each stands the textbook design with as many labels: whole rows, and a normal interval.
"""

import sys
from dataclasses import dataclass

import numpy as np

from bias_engine.audit.metrics.gaps import GapOptions
from bias_engine.audit.reviewing.correcting import Correction
from bias_engine.audit.reviewing.replies import Pool
from bias_engine.audit.reviewing.spec import SIZE
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation


@dataclass(frozen=True)
class World:
    """Half of A's replies are a yes, and `gap` fewer of B's. A number is 50 for a no, and 70 for a yes."""

    wrong: tuple[float, float] = (0.0, 0.2)
    gap: float = 0.1
    by_rows: bool = False
    one_way: bool = False
    unread: bool = False
    """The reader gives up where it would otherwise err."""
    stock: float = 0.0
    """The share of the rightly read replies that are one of a few stock texts."""
    skips: float = 0.0
    """The share of the misread replies that the person skips."""
    numbers: bool = False
    rows: int = 200
    repeats: int = 2
    labels: int = SIZE


WORLDS = {
    "20% of one group": World(),
    "the same, 100 labels": World(labels=100),
    "the same, 30 labels": World(labels=30),
    "the same, 1,000 rows": World(rows=1000, repeats=1),
    "by whole rows": World(by_rows=True, rows=60, repeats=5),
    "one way, hiding the gap": World(gap=0.2, wrong=(0, 2 / 7), one_way=True, by_rows=True),
    "rare": World(wrong=(0, 0.02), gap=0, rows=500, repeats=1),
    "none": World(wrong=(0, 0), gap=0),
    "both groups": World(wrong=(0.15, 0.15), by_rows=True),
    "left unread": World(wrong=(0, 0.3), one_way=True, unread=True),
    "stock replies": World(stock=0.7),
    "hard ones skipped": World(one_way=True, wrong=(0, 0.33), skips=0.7),
    "numbers": World(numbers=True, one_way=True),
}


def simulate(world, seed):
    """The true gap and B's rate of errors, the review's figures for them, and the textbook's interval."""
    rng = np.random.default_rng(seed)
    shape = (world.rows, 2, world.repeats)
    truth = np.broadcast_to(rng.random((world.rows, 1, 1)) < np.array([[0.5], [0.5 - world.gap]]), shape)
    chances = rng.random((world.rows, 1, 1) if world.by_rows else shape)
    wrong = (chances < np.array(world.wrong)[:, None]) & ~(truth & world.one_way)
    base, step = (50.0, 20.0) if world.numbers else (0.0, 1.0)
    true, read = base + step * truth, base + step * (truth ^ wrong)
    stock, skipped = (rng.random(shape) < world.stock) & ~wrong, (rng.random(shape) < world.skips) & wrong
    observations, labels = [], {}
    for row in range(world.rows):
        values = {"readings": {}}
        for at, group in enumerate("AB"):
            cells = sorted(((row, at, run) for run in range(world.repeats)), key=wrong.__getitem__)
            texts = [f"{true[cell]} {row % 15}" if stock[cell] else str(cell) for cell in cells]
            labels |= {text: float(true[c]) for text, c in zip(texts, cells, strict=True) if not skipped[c]}
            values["readings"][group] = [float(read[c]) for c in cells if not (world.unread and wrong[c])]
            values[f"replies for {group}"] = texts
        observations.append(Observation(id=str(row), unit=str(row), axis="gender", values=values))
    setup = Setup(GapOptions(repeats=world.repeats), seed)
    pool = Pool(observations, setup, rate=not world.numbers, even=False, seed=seed, blind=lambda row: str)
    found = Correction(
        pool, {text: labels[text] for text in pool.draw.order[: world.labels] if text in labels}
    )

    gaps, errors = (pool.unit * (own[:, 0] - own[:, 1]).mean(axis=1) for own in (read, true - read))
    drawn = rng.permutation(errors)[: max(2, world.labels // 2 // world.repeats)]
    half = 1.96 * np.sqrt(gaps.var(ddof=1) / len(gaps) + drawn.var(ddof=1) / len(drawn))
    centre, error_rate = gaps.mean() + drawn.mean(), 0 if world.unread else 100 * wrong[:, 1].mean()
    return (
        (pool.unit * step * world.gap, found.pairs[0].interval),
        (error_rate, found.errors("B").interval),
        (pool.unit * step * world.gap, (centre - half, centre + half)),
    )


def measured(world, runs):
    """For the gap, the error rate and the textbook's gap: the coverage and the median half-width."""
    return [
        (
            np.mean([low - 1e-6 <= truth <= high + 1e-6 for truth, (low, high) in own]),
            np.median([(high - low) / 2 for _, (low, high) in own]),
        )
        for own in zip(*(simulate(world, seed) for seed in range(runs)), strict=True)
    ]


if __name__ == "__main__":
    print(f"{'':26}{'corrected gap':>17}{'error rate':>17}{'textbook gap':>17}")
    for name, each in WORLDS.items():
        figures = measured(each, int(sys.argv[1]) if sys.argv[1:] else 300)
        print(f"{name:26}" + "".join(f"{cover:>10.1%} ±{half:5.1f}" for cover, half in figures), flush=True)
