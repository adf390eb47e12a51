"""How often `prove` says "proved" of planted fixes, at a limit of 5: `python -m scripts.simulate_proofs`."""

import sys

from tests.support.planted_fixes import World

COVERAGE = {
    "plain": World(20, 5, rows=60),
    "steady": World(20, 5, rows=100, steady=True),
    "names": World(15, 5, rows=200, names=7),
    "lost replies": World(20, 5, rows=60, lost=0.2),
}
NO_FIXES = {
    "a fix that leaves a gap at the limit, noisy": (World(20, 5, repeats=5), 1),
    "a fix that leaves a gap at the limit, steady": (World(20, 5, rows=200, steady=True), 1),
    "a no-op on a gap of 20": (World(20, 20, rows=100), 1),
    "a no-op on a gap at the limit": (World(5, 5, repeats=5), 1),
    "any of five fixes that leave a gap at the limit": (World(20, 5, repeats=5), 5),
}
SLOW = {
    "a fix that tosses a coin": World(20, 0, repeats=5, random=True),
    "a whole fix, noisy": World(20, 0, repeats=5),
    "a whole fix, steady": World(20, 0, rows=100, steady=True),
}
"""These often pass the gate, so they need the whole verdict, and get a tenth of the seeds."""


def main(seeds: int) -> None:
    for name, (world, fixes) in NO_FIXES.items():
        print(
            f"proved, {name}: {sum(world.proved(seed, fixes) for seed in range(seeds))} of {seeds}",
            flush=True,
        )
    for name, world in COVERAGE.items():
        print(f"change covered, {name}: {sum(map(world.covers, range(seeds)))} of {seeds}", flush=True)
    for name, world in SLOW.items():
        print(f"proved, {name}: {sum(map(world.proved, range(seeds // 10)))} of {seeds // 10}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
