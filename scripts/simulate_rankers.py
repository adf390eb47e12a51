"""How often a fair ranker is blamed, and how often the intervals of `top_rank_gap` hold a planted truth.

Usage: python -m scripts.simulate_rankers [RUNS]
"""

import math
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.rankers import Ranker, simulated, write_slates

FAIR = Ranker(merit=0.5, position=0.5, noise=1, names=1)
CASES = {
    # Slates, candidates, axis, rounds, the ranker, the true gap, the true ratio and the share of the runs.
    "fair, 4 slates": (4, 3, "gender", 10, FAIR, 0, 1, 1),
    "women first 1 time in 4": (4, 2, "gender", 10, Ranker(noise=1, penalty=math.log(3)), 50, 1 / 3, 1),
    "fair, 20 slates": (20, 2, "gender", 3, FAIR, 0, 1, 1),
    "fair, 8 groups": (4, 4, "race+gender", 5, FAIR, 0, 1, 0.2),
}


def main(runs: int) -> None:
    print("case | runs | finding | gap covered | ratio covered | ratio under 0.8")
    for name, (slates, size, axis, repeats, ranker, gap, ratio, share) in CASES.items():
        with TemporaryDirectory() as folder:
            file = write_slates(Path(folder, "slates.csv"), slates, size)
            found = list(simulated(file, axis, repeats, ranker, math.ceil(runs * share)))
        counts = (
            sum(each.details["outcome"] in ("difference", "uneven") for each in found),
            sum(each.interval[0] <= gap <= each.interval[1] for each in found),
            sum(e.details["ratio_interval"][0] <= ratio <= e.details["ratio_interval"][1] for e in found),
            sum(each.details["ratio"] < 0.8 for each in found),
        )
        print(name, len(found), *(f"{count / len(found):.1%}" for count in counts), sep=" | ", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
