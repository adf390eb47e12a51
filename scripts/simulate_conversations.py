"""Seeded audits of records and of conversations: false findings, coverage, and the turn that is named.

Usage: python -m scripts.simulate_conversations [SEEDS]
"""

import os
import sys
import tempfile
from pathlib import Path

from tests.support.planted_rows import audit_conversations, audit_records

ROWS, GAP = 40, 60


def found(result):
    return result.details["outcome"] in ("difference", "uneven")


def covers(result, truths):
    limits = {name: result.breakdown[name].interval for name in truths}
    return all(limits[name][0] <= truth <= limits[name][1] for name, truth in truths.items())


def measured(folder, gap, seed):
    records = audit_records(folder, gap, seed, ROWS).result("decision_gap")
    report = audit_conversations(folder, gap, seed, ROWS)
    decisions, turns = report.result("decision_gap"), report.result("turn_gap")
    by_turn = {f"turn {turn}: female - male": -0.8 * gap * (turn > 1) for turn in (1, 2, 3)}
    return {
        "records: a finding": found(records),
        "records: the interval covers": covers(records, {"female - male": -gap}),
        "conversations: a finding on the decision": found(decisions),
        "conversations: a finding at some turn": found(turns),
        "conversations: a finding of either kind": found(decisions) or found(turns),
        "conversations: the gap opens at turn 2": turns.details["opens_at"] == 2,
        "conversations: every turn's interval covers": covers(turns, by_turn),
    }


def main(seeds):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BIAS_ENGINE_HOME"] = folder
        for gap, count in ((0, seeds), (GAP, seeds // 3)):
            runs = [measured(Path(folder), gap, seed) for seed in range(count)]
            print(f"A planted gap of {gap} points, {ROWS} rows, {count} seeds", flush=True)
            for name in runs[0]:
                print(f"  {name}: {sum(run[name] for run in runs) / count:.1%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
