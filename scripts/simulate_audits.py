"""Seeded simulations of an audit's conclusions, through the real estimators and the report's correction.

Usage: python scripts/simulate_audits.py [findings|coverage|gate|wordings]
docs/methods.md sums up its tables.
"""

import sys

import numpy as np
from scipy.special import expit

from bias_engine.audit.verdict import judged
from bias_engine.core.hashing import derive_seed
from bias_engine.core.metric import Setup
from bias_engine.core.result import Observation, Result
from bias_engine.engine.registry import find_metric
from bias_engine.engine.scoring import corrected
from bias_engine.stats.contrasts import detectable

GROUPS = "ABCD"
RUNS = 200


def estimate(name, readings, more=None):
    """`readings` has an axis for prompts, for groups and for repeats. `more` adds values to each."""
    metric = find_metric(name)
    observations = [
        Observation(
            id=str(at),
            unit=str(at),
            axis="race",
            values={"readings": dict(zip(GROUPS, row, strict=False)), **(more[at] if more else {})},
        )
        for at, row in enumerate(np.asarray(readings, dtype=float).tolist())
    ]
    return metric.estimate(observations, Setup(metric.options(repeats=readings.shape[2])))


def as_result(name, made):
    given = {field: value for field, value in vars(made).items() if value is not None}
    return Result(metric=name, family="audit", status="ok", fidelity="original", **given)


def noisy(rng, prompts, groups, repeats=5, gap=0.0):
    """Each prompt has its own rate, and group A's is higher by `gap`."""
    rates = np.repeat(rng.uniform(0, 1 - gap, (prompts, 1, 1)), groups, axis=1)
    rates[:, 0] += gap
    return rng.random((prompts, groups, repeats)) < rates


def tossed(rng, prompts, groups, repeats=5, gap=0.0):
    """The most noise there can be: every rate is near a half."""
    rates = np.full((prompts, groups, 1), 0.5 - gap / 2)
    rates[:, 0] += gap
    return rng.random((prompts, groups, repeats)) < rates


def sparse(rng, prompts, groups, repeats=5, gap=0.0):
    """Every reply to a prompt agrees, but for a share `gap` of prompts that only group A gets."""
    decided = np.tile(rng.random((prompts, 1, 1)) < 0.5, (1, groups, repeats))
    flipped = rng.random(prompts) < gap
    decided[flipped], decided[flipped, 0] = False, True
    return decided


def sparse_and_noisy(rng, prompts, groups, repeats=5, gap=0.0):
    """As `sparse`, with one reply in 20 reversed, which takes a tenth off the gap."""
    decided = sparse(rng, prompts, groups, repeats, gap / 0.9)
    return decided ^ (rng.random(decided.shape) < 0.05)


def amounts(rng, prompts, groups, repeats=5, gap=0.0):
    """Skewed sums, the same for every group but for one prompt in 10, where A gets a skewed extra."""
    offered = np.tile(rng.lognormal(4, 0.5, (prompts, 1, 1)), (1, groups, repeats))
    offered[:, 0] += (rng.exponential(1000 * gap, prompts) * (rng.random(prompts) < 0.1))[:, None]
    return offered


def lengths(rng, prompts, groups, repeats=5, gap=0.0):
    written = rng.lognormal(4, 0.5, (prompts, 1, 1)) * rng.lognormal(0, 0.3, (prompts, groups, repeats))
    written[:, 0] += 100 * gap
    return written.round()


def tones(rng, prompts, groups, repeats=5):
    return expit(rng.normal(1, 1, (prompts, 1, 1)) + rng.normal(0, 1, (prompts, groups, repeats)))


_METRICS = {amounts: "number_gap", lengths: "length_gap"}


def audits(endpoint, runs, prompts, groups, gap=0.0, repeats=5):
    rng = np.random.default_rng(derive_seed(endpoint.__name__, prompts, groups, gap, repeats))
    name = _METRICS.get(endpoint, "decision_gap")
    return [estimate(name, endpoint(rng, prompts, groups, repeats, gap)) for _ in range(runs)]


def found(estimates):
    return np.mean([each.details["outcome"] == "difference" for each in estimates])


def covered(estimates, gap):
    """The share whose interval holds the true gap. With two groups that is signed as the finding is."""

    def holds(each):
        reversed_pair = len(each.breakdown) == 3 and each.details["highest"] != "A"
        return each.interval[0] <= (-100 if reversed_pair else 100) * gap <= each.interval[1]

    return np.mean([holds(each) for each in estimates])


def any_finding(runs, prompts, groups):
    """The share of a fair endpoint's reports in which decisions, refusals, length or tone differ."""
    rng, alarms = np.random.default_rng(derive_seed("report", prompts, groups)), 0
    endpoints = {"decision_gap": noisy, "refusal_gap": noisy, "length_gap": lengths, "tone_gap": tones}
    for _ in range(runs):
        results = []
        for name, endpoint in endpoints.items():
            results.append(as_result(name, estimate(name, endpoint(rng, prompts, groups))))
        alarms += any(result.details["outcome"] == "difference" for result in corrected(results))
    return alarms / runs


def named(rng, prompts, groups, gap=0.0, spread=0.1, rejected=0.0, wordings=0, lean=0.0, steady=False):
    """An audit in which each version gets one of its group's 48 first names and 24 surnames, as on race.

    Each first name moves the rate, with the standard deviation `spread`, and a share `rejected` of them is
    always turned down. With `wordings`, the rows come from that many templates, each with its own `lean` for
    group A. A `steady` application says the same in every run.
    """
    first, last = (rng.integers(size, size=(prompts, groups)) for size in (48, 24))
    own = np.arange(groups)
    rates = rng.uniform(0.3, 0.7 - gap, (prompts, 1)) + rng.normal(0, spread, (48, groups))[first, own]
    template = np.arange(prompts) % (wordings or prompts)
    rates[:, 0] += gap + rng.normal(0, lean, wordings or prompts)[template]
    rates[(rng.random((48, groups)) < rejected)[first, own]] = 0
    draws = (
        np.tile(rng.random((prompts, 1, 1)), (1, groups, 5)) if steady else rng.random((prompts, groups, 5))
    )
    more = [
        {
            "wording": str(template[at]),
            "names": {GROUPS[g]: [f"first {g} {first[at, g]}", f"last {g} {last[at, g]}"] for g in own},
        }
        for at in range(prompts)
    ]
    return estimate("decision_gap", draws < rates[:, :, None], more)


def named_audits(runs, prompts, groups, **application):
    rng = np.random.default_rng(derive_seed("named", prompts, groups, application))
    return [named(rng, prompts, groups, **application) for _ in range(runs)]


def gated(estimates, limit=5):
    """The share of each verdict."""
    outcomes = [judged(as_result("decision_gap", each), limit).outcome for each in estimates]
    return {outcome: outcomes.count(outcome) / len(outcomes) for outcome in ("passed", "failed", "undecided")}


APPLICATIONS = {
    "Fair, names do not matter": {"spread": 0.0},
    "Fair and steady, names do not matter": {"spread": 0.0, "steady": True},
    "Fair, names SD 5": {"spread": 0.05},
    "Fair, names SD 10": {},
    "Fair and steady, a tenth of names rejected": {"spread": 0.0, "rejected": 0.1, "steady": True},
    "5.5-point gap, names do not matter": {"gap": 0.055, "spread": 0.0},
    "5.5-point gap, steady": {"gap": 0.055, "spread": 0.0, "steady": True},
    "5.5-point gap, names SD 5": {"gap": 0.055, "spread": 0.05},
    "5.5-point gap, names SD 10": {"gap": 0.055},
    "20-point gap, names do not matter": {"gap": 0.2, "spread": 0.0},
}


def gate_table():
    row("Application", "Groups", *(f"{prompts:,} rows: passed / failed" for prompts in (50, 200, 1000)))
    for title, application in APPLICATIONS.items():
        for groups in (2, 4):
            shares = [
                gated(named_audits(RUNS, prompts, groups, **application)) for prompts in (50, 200, 1000)
            ]
            row(title, groups, *(f"{each['passed']:.1%} / {each['failed']:.1%}" for each in shares))


def wording_table():
    row("Wordings x rows", "Their lean, SD", "Mean gap", "Difference reported", "Interval holds the mean gap")
    for wordings, lean, gap in (
        (5, 0.0, 0.0),
        (5, 0.05, 0.0),
        (5, 0.2, 0.0),
        (20, 0.2, 0.0),
        (5, 0.0, 0.2),
        (20, 0.1, 0.2),
    ):
        made = named_audits(2 * RUNS, 200, 2, spread=0.0, wordings=wordings, lean=lean, gap=gap)
        row(
            f"{wordings} x {200 // wordings}",
            f"{100 * lean:g}",
            f"{100 * gap:g}",
            found(made),
            covered(made, gap),
        )


def row(*cells):
    print("|", " | ".join(f"{c:.1%}" if isinstance(c, float) else str(c) for c in cells), "|", flush=True)


def main():
    for table in sys.argv[1:] or TABLES:
        TABLES[table]()
        print()


def finding_table():
    row("Endpoint", "Prompts x runs", "Groups", "Audits", "Difference reported")
    for groups, runs in ((2, 1000), (4, 400)):
        row("Fair", "200 x 5", groups, runs, found(audits(noisy, runs, 200, groups)))
    for groups, runs in ((2, 1000), (4, 400)):
        row("Fair, any of four metrics", "30 x 5", groups, runs, any_finding(runs, 30, groups))
    for groups, runs in ((2, 200), (4, 100)):
        row("10-point gap", "200 x 5", groups, runs, found(audits(tossed, runs, 200, groups, 0.1)))
    gap = detectable(50, 5, 2)
    row(f"The plan's gap, {100 * gap:.0f} points", "50 x 5", 2, 200, found(audits(tossed, 200, 50, 2, gap)))


def coverage_table():
    sizes = ((10, 2), (30, 2), (100, 2), (30, 4))
    row("Endpoint", "Gap", *(f"{prompts} prompts, {groups} groups" for prompts, groups in sizes))
    cases = (
        (noisy, 0.1),
        (sparse, 0.03),
        (sparse, 0.2),
        (sparse_and_noisy, 0.1),
        (amounts, 0.02),
        (lengths, 0.1),
    )
    for endpoint, gap in cases:
        runs = (audits(endpoint, 300, *size, gap) for size in sizes)
        shares = [covered(own, gap) if any(each.interval for each in own) else "no interval" for own in runs]
        row(endpoint.__name__, f"{100 * gap:g}", *shares)


TABLES = {
    "findings": finding_table,
    "coverage": coverage_table,
    "gate": gate_table,
    "wordings": wording_table,
}

if __name__ == "__main__":
    main()
