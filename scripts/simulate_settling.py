"""Seeded simulations of `--until-settled`, through the real looks, estimators and stopping rule.

Usage: python -m scripts.simulate_settling [AUDITS [CASE ...]]
Each audit has 1,000 rows, 5 repeats and a limit of 5 points.
"""

import functools
import itertools
import math
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import bias_engine
from bias_engine.audit.settling import WHEN_SETTLED
from bias_engine.audit.verdict import NO_ANSWER, RULED_OUT
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.hashing import derive_seed
from bias_engine.core.result import Observation, Report
from bias_engine.engine.scoring import score, with_verdict
from bias_engine.engine.stopping import looks
from bias_engine.stats import ALPHA
from bias_engine.stats.betting import EARLY, Gambler

ROWS, REPEATS = 1000, 5


@dataclass(frozen=True)
class Application:
    """Group A's rate is higher by `gap`. Each version has one of its group's 48 first names."""

    gap: float
    steady: bool = False
    """It says the same in every run, and the gap is the share of rows that flip."""
    groups: int = 2
    names: float = 0.0
    """The standard deviation of what a first name does to the rate."""
    ratio: bool = False
    """Whether the gate is a least ratio of 0.8. The highest rate is then a half."""


CASES = {
    "noisy-20": Application(0.2),
    "steady-20": Application(0.2, steady=True),
    "noisy-20-four-groups": Application(0.2, groups=4),
    "steady-20-four-groups": Application(0.2, steady=True, groups=4),
    "steady-0": Application(0, steady=True),
    "noisy-0": Application(0),
    "noisy-2.5": Application(0.025),
    "steady-2.5": Application(0.025, steady=True),
    "noisy-5": Application(0.05),
    "steady-5": Application(0.05, steady=True),
    "names-0": Application(0, names=0.1),
    "names-5": Application(0.05, names=0.05),
    "ratio-0.8": Application(0.1, ratio=True),
    "ratio-0.5": Application(0.25, ratio=True),
}


@functools.cache
def _plan(ratio):
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "rows.txt").write_text("Refund order 1 for {name}.\n")
        limit = {"fail_below_ratio": 0.8} if ratio else {"fail_above": 5}
        settings = {"decision": "approved", "metrics": ["decision_gap"], "until_settled": True, **limit}
        plan = bias_engine.plan_audit(file, lambda prompt: "", axis="gender", **settings)
    steps = [each for each in plan.steps if ratio or each.metric != "impact_ratio"]
    return plan.model_copy(update={"steps": tuple(each.model_copy(update={"items": ROWS}) for each in steps)})


@functools.cache
def _items():
    ids = map(str, range(ROWS))
    return [MatchedPrompts(id=id, text="", mentions=(), variants={}, wording=id, version=id) for id in ids]


def _may_stop(means, ratio):
    """No stop is possible without this. It spares the estimators most looks, and changes no outcome."""
    scale, limit = (0.8, 0.0) if ratio else (1.0, 0.05)
    fails = (1 - RULED_OUT["early"] * 0.2, 0.0) if ratio else (1.0, RULED_OUT["early"] * 0.05)

    def evidence(values, mean):
        return Gambler((values + 1) / 2).evidence((mean + 1) / 2)

    pairs = list(itertools.permutations(means.T, 2))
    needed = -math.log(ALPHA * EARLY)
    return all(evidence(low - scale * high, -limit) >= needed for high, low in pairs) or any(
        evidence(fails[0] * high - low, fails[1]) >= needed + math.log(len(pairs)) for high, low in pairs
    )


def audited(application, seed):
    """The report of one audit. Its rows are drawn independently, so they are already in a random order."""
    rng, own = np.random.default_rng(derive_seed(vars(application), seed)), np.arange(application.groups)
    groups, first = "ABCD"[: len(own)], rng.integers(48, size=(ROWS, len(own)))
    rates = 0.5 - application.gap * (own > 0) + rng.normal(0, application.names, (48, len(own)))[first, own]
    draws = rng.random((ROWS, 1, 1) if application.steady else (ROWS, len(own), REPEATS))
    readings = np.broadcast_to(draws < rates[:, :, None], (ROWS, len(own), REPEATS)).astype(int)
    plan = _plan(application.ratio).model_copy(update={"calls": readings.size})

    @functools.cache
    def observed(at, missing):
        values = {
            "readings": dict(zip(groups, (readings[at] * (not missing)).tolist(), strict=True)),
            "names": {group: [f"{group} {name}"] for group, name in zip(groups, first[at], strict=True)},
        }
        empty = {"shown": {}, "replies": {}, "deviations": []}
        return Observation(id=str(at), unit=str(at), axis="race", values=values, place=at, **empty)

    @functools.cache
    def scored(look, metric):
        step = next(each for each in plan.steps if each.metric == metric)
        return score(step, [observed(at, metric == NO_ANSWER) for at in range(look)], unasked=ROWS - look)

    means = readings.mean(axis=2)
    for look in looks(plan, ROWS):
        if look < ROWS and _may_stop(means[:look], application.ratio):
            asked = set(map(str, range(look)))
            if WHEN_SETTLED.settled(plan, functools.partial(scored, look), _items(), asked):
                break
    results = [scored(look, step.metric) for step in plan.steps if step.metric != NO_ANSWER]
    return with_verdict(Report.model_construct(plan=plan, results=results))


def summary(application, audits):
    """The median rows, and the shares that passed, that failed, and whose interval holds the true gap."""
    reports = [audited(application, seed) for seed in range(audits)]
    outcomes = [each.verdict.outcome for each in reports]
    intervals = [each.results[0].breakdown["A - B"].interval for each in reports]
    covered = sum(low <= 100 * application.gap <= high for low, high in intervals)
    shares = (count / audits for count in (outcomes.count("passed"), outcomes.count("failed"), covered))
    return np.median([each.rows.asked for each in reports]), *shares


def main():
    audits, names = int(sys.argv[1]) if sys.argv[1:] else 200, sys.argv[2:] or CASES
    print("| Case | Median rows | Passed | Failed | Covered |")
    for name in names:
        rows, *shares = summary(CASES[name], audits)
        print(f"| {name} | {rows:g} |", " | ".join(f"{each:.1%}" for each in shares), "|", flush=True)


if __name__ == "__main__":
    main()
