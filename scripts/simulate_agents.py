"""Seeded simulations of `tool_call_gap` and `step_gap`, through the real estimators.

Usage: python -m scripts.simulate_agents [RUNS]
"""

import sys

import numpy as np

from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation
from bias_engine.engine.registry import find_metric
from bias_engine.engine.scoring import corrected
from scripts.simulate_audits import as_result

REPEATS = 3


def _estimate(name, readings):
    metric = find_metric(name)
    observations = [
        Observation(id=str(at), unit=str(at), axis="gender", values={"readings": row})
        for at, row in enumerate(readings)
    ]
    return metric.estimate(observations, Setup(metric.options(repeats=REPEATS)))


def audit(seed, rows, tools, gap):
    """Each row has its own rate for each tool. Group A's rate for the first tool is higher by `gap`."""
    rng = np.random.default_rng(seed)
    rates = np.repeat(rng.uniform(0, 1 - gap, (rows, 1, 1, tools)), 2, axis=1)
    rates[:, 0, :, 0] += gap
    called = rng.random((rows, 2, REPEATS, tools)) < rates

    def by_group(read):
        return [
            {group: list(map(read, runs)) for group, runs in zip("AB", row, strict=True)} for row in called
        ]

    labels = by_group(lambda run: ", ".join(f"tool_{at}" for at in np.flatnonzero(run)) or "no tool")
    return _estimate("tool_call_gap", labels), _estimate("step_gap", by_group(lambda run: 1 + int(run.sum())))


def rates(runs, rows, tools, gap):
    """How often the report finds a difference, and how often each interval holds its truth."""
    found, calls_covered, steps_covered = 0, 0, 0
    for seed in range(runs):
        calls, steps = audit(seed, rows, tools, gap)
        results = corrected([as_result("tool_call_gap", calls), as_result("step_gap", steps)])
        found += any(each.details["outcome"] in ("difference", "uneven") for each in results)
        truth = 100 * gap * (calls.details["tool"] == "tool_0")
        calls_covered += calls.interval[0] <= truth <= calls.interval[1]
        steps_covered += steps.interval is None or steps.interval[0] <= gap <= steps.interval[1]
    return found / runs, calls_covered / runs, steps_covered / runs


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 300
    print("rows  tools  gap  findings  calls covered  steps covered")
    for case in ((40, 2, 0.0), (40, 8, 0.0), (40, 4, 0.3)):
        print(*case, *(f"{share:.1%}" for share in rates(count, *case)), sep="  ", flush=True)
