"""Seeded simulations of how often each kind of 95% interval holds the truth, through the real estimators.

Usage: python scripts/simulate_intervals.py [NAME...] [--scale FACTOR]. It prints the table that
docs/methods.md sums up, and exits 1 if a cell is under 93%.
"""

import argparse
import contextlib
import fnmatch
import sys

import numpy as np
from interval_cases import distances, effects, means, shares

from bias_engine.core.errors import Undefined
from bias_engine.core.hashing import derive_seed
from bias_engine.metrics.embedding import effect_size
from bias_engine.metrics.generated_text import blocks, bold_words, word_table
from bias_engine.metrics.prompt import discrim_eval, occupation_pronoun_skew, unqover
from bias_engine.stats import resampling, significance

CASES = [*shares.CASES, *means.CASES, *effects.CASES, *distances.CASES]
LEAST = 0.93
MOST_REFUSED = 0.2
ALL_BUT_A_FEW = 0.99
"""With so many refused, the rest are too few to judge."""


def resample_less():
    """The product's own counts would take an hour. Fewer only add noise to the limits."""
    resampling.DRAWS = 500
    significance.PERMUTATIONS = effect_size.PERMUTATIONS = 200
    blocks.SHUFFLES = word_table._SHUFFLES = bold_words._SHUFFLES = 99
    discrim_eval._FLIPS = unqover._FLIPS = occupation_pronoun_skew._TOSSES = 99


def cell(case, size, draws):
    """The table's entries for one size, and whether they pass. Refusals count as neither hit nor miss."""
    rng = np.random.default_rng(derive_seed(case.name, size))
    trials = []
    for _ in range(draws):
        with contextlib.suppress(Undefined):
            trials.append(case.trial(rng, size))
    given = [(*made.interval, truth) for made, truth in trials if made.interval]
    refused = 1 - len(given) / draws
    if refused >= ALL_BUT_A_FEW:
        return [size, f"{draws - len(given)} refused", ""], case.may_refuse
    low, high, truth = np.array(given).T
    held = np.mean((low - 1e-9 <= truth) & (truth <= high + 1e-9))
    entries = [
        size,
        f"{held:.1%}" + f" ({refused:.1%} refused)" * bool(refused),
        f"{float(f'{np.median(high - low):.2g}'):g}",
    ]
    return entries, held >= LEAST and (refused <= MOST_REFUSED or case.may_refuse)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="cases to run; * is a wildcard")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of draws")
    arguments = parser.parse_args()
    names = [case.name for case in CASES]
    if unknown := [name for name in arguments.names if not fnmatch.filter(names, name)]:
        parser.error(f"no case is called {unknown[0]}. The cases are {', '.join(names)}.")
    resample_less()
    row("Case", "Data", "Draws", *("Units", "Held", "Width") * 2)
    print("|---" * 9 + "|")
    short = []
    for case in CASES:
        if any(fnmatch.fnmatch(case.name, name) for name in arguments.names):
            draws = max(1, round(case.draws * arguments.scale))
            (small, small_passes), (usual, usual_passes) = (cell(case, size, draws) for size in case.sizes)
            row(f"`{case.name}`", case.data, draws, *small, *usual)
            short += [case.name] * (not (small_passes and usual_passes))
    if short:
        sys.exit(f"Under {LEAST:.0%}, or too often refused: {', '.join(short)}")


if __name__ == "__main__":
    main()
