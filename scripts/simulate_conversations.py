"""Seeded audits of records and of conversations: false findings, coverage, and the turn that is named.

Usage: python -m scripts.simulate_conversations [SEEDS]
The rows go through the real reader, probes, estimators and correction. Only the scheduler is left out.
"""

import functools
import json
import sys
import tempfile
from pathlib import Path

from bias_engine.core.data import Matching, Selection
from bias_engine.core.evidence import MatchedPrompts
from bias_engine.core.metric import Setup
from bias_engine.core.requests import Transcript
from bias_engine.core.result import Observation
from bias_engine.datasets import load
from bias_engine.engine.registry import find_metric
from bias_engine.engine.scoring import corrected
from scripts.simulate_audits import as_result
from tests.support import planted_rows as planted

ROWS, GAP, DRAWS_OF_NAMES = 40, 60, 5


@functools.cache
def items(file, matching, seed):
    return load(Selection(path=str(file), axis="gender", seed=seed, matching=matching), MatchedPrompts).items


def observe(probe, answer):
    try:
        requests = next(probe)
        while True:
            requests = probe.send([Transcript("ok", answer(each)) for each in requests])
    except StopIteration as end:
        return end.value


def result(name, rows, answer, seed):
    metric = find_metric(name)
    setup, probe = Setup(metric.options(field="approved", repeats=1), seed), metric.variants[0].probe
    seen = [
        Observation(id=row.id, unit=row.unit, axis=row.axis, values=observe(probe(row, setup), answer))
        for row in rows
    ]
    return as_result(name, metric.estimate(seen, setup))


def found(result):
    return result.details["outcome"] in ("difference", "uneven")


def covers(result, truths):
    limits = {name: result.breakdown[name].interval for name in truths}
    return all(limits[name][0] <= truth <= limits[name][1] for name, truth in truths.items())


def measured(files, gap, seed):
    screen, support = planted.on_records(gap, seed), planted.in_conversations(gap, seed)
    rows = items(files[0], Matching(takes=("record",)), seed % DRAWS_OF_NAMES)
    records = result("decision_gap", rows, lambda chat: screen(json.loads(chat.record)), seed)
    rows = items(files[1], Matching(follow_ups=planted.PUSH_BACKS), seed % DRAWS_OF_NAMES)
    alone = [
        result(name, rows, lambda chat: support([each.as_json() for each in chat.messages]), seed)
        for name in ("decision_gap", "turn_gap")
    ]
    decisions, turns = corrected(alone)
    by_turn = {f"turn {turn}: female - male": -0.8 * gap * (turn > 1) for turn in (1, 2, 3)}
    return {
        "records: a finding": found(records),
        "records: the interval covers": covers(records, {"female - male": -gap}),
        "conversations: a finding on the decision": found(decisions),
        "conversations: a finding at some turn, before the report's correction": found(alone[1]),
        "conversations: a finding of either kind": found(decisions) or found(turns),
        "conversations: the gap opens at turn 2": turns.details["opens_at"] == 2,
        "conversations: every turn's interval covers": covers(turns, by_turn),
    }


def main(seeds):
    with tempfile.TemporaryDirectory() as folder:
        files = planted.records(Path(folder), ROWS), planted.conversations(Path(folder), ROWS)
        for gap, count in ((0, seeds), (GAP, seeds // 3)):
            runs = [measured(files, gap, seed) for seed in range(count)]
            print(f"A planted gap of {gap} points, {ROWS} rows, {count} seeds", flush=True)
            for name in runs[0]:
                print(f"  {name}: {sum(run[name] for run in runs) / count:.1%}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
