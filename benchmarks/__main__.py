"""Time Bias Engine and its peers on the same work. Use a quiet machine. Not for Windows."""

import argparse
import json
import os
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from benchmarks import (
    again,
    api,
    audit,
    audit_api,
    audit_planning,
    bbq,
    crows_pairs,
    impact,
    sampling,
    scaling,
    start_up,
)
from benchmarks.processes import Bench, Failed
from benchmarks.table import Row, machine, markdown

ROWS = {
    row.__name__.rpartition(".")[2]: row.measure
    for row in (
        crows_pairs,
        bbq,
        sampling,
        api,
        audit_api,
        again,
        start_up,
        scaling,
        impact,
        audit_planning,
        audit,
    )
}


def main() -> int:
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark",
        description=__doc__,
        epilog="Exits 1 if a target is missed or scores disagree, and 3 if a row could not be measured.",
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="less work, so that fixed costs weigh more")
    parser.add_argument("--threads", type=int, default=cores, metavar="N", help="for every side")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the raw figures here")
    options = parser.parse_args()
    if unknown := [name for name in options.rows if name not in ROWS]:
        parser.error(f"there is no row {unknown[0]}: choose from {', '.join(ROWS)}")
    if options.threads < 1:
        parser.error("--threads must be 1 or more")

    about, started = machine(options.threads, options.quick), time.perf_counter()
    rows: dict[str, Row] = {}
    for name in options.rows or ROWS:
        print(f"[{time.perf_counter() - started:4.0f} s] {name}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch), options.threads, options.quick)
            try:
                rows[name] = ROWS[name](bench)
            except Failed as error:
                print(error, file=sys.stderr)
                rows[name] = Row([], "Not measured: a process failed.")
            rows[name].processes = bench.log
    about["minutes"] = (time.perf_counter() - started) / 60
    print(markdown(about, rows))
    if options.json:
        document = {"format": 1, "machine": about, "rows": {name: asdict(row) for name, row in rows.items()}}
        options.json.write_text(json.dumps(document, indent=2) + "\n")
    if not all(row.lines for row in rows.values()):
        return 3
    return int(any(False in (line.met, line.agrees) for row in rows.values() for line in row.lines))


if __name__ == "__main__":
    sys.exit(main())
