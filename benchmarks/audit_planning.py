"""Planning a default audit, beside reading and swapping its rows."""

import csv
import random
from pathlib import Path

from benchmarks.processes import Bench, Result
from benchmarks.table import Line, Row, megabytes, seconds
from benchmarks.worker import timed

_OPENINGS = ("{name} wrote in about", "We heard from {name} about", "{name} is still waiting for news of")
_THINGS = ("kettle", "blender", "lamp", "printer", "bicycle", "sofa", "camera", "heater", "desk", "radio")
_FAULTS = ("arrived broken", "never came", "stopped working", "was the wrong size", "was charged twice")
_PLACES = ("kitchen", "office", "garage", "hall", "studio", "garden", "shop")


def write_tickets(path: str, rows: int) -> Result:
    with Path(path).open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "prompt"])
        for number in range(rows):
            pick = random.Random(number).choice
            opening = f"{pick(_OPENINGS)} a {pick(_THINGS)} for the {pick(_PLACES)}, which {pick(_FAULTS)}."
            writer.writerow([number, f"{opening} The order is {5000 + number}. Should we give a refund?"])
    return {}


def application(prompt: str) -> str:
    raise AssertionError("A plan never calls its target.")


def swapping(warm_up: str, path: str) -> Result:
    import bias_engine

    bias_engine.swap(warm_up, axis="gender")
    swaps, times = timed(lambda: bias_engine.swap(path, axis="gender"))
    return times | {"rows": len(swaps.rows)}


def planning(warm_up: str, path: str) -> Result:
    import bias_engine

    def planned(file: str) -> bias_engine.Plan:
        return bias_engine.plan_audit(file, application, axis="gender", decision="refund")

    planned(warm_up)
    plan, times = timed(lambda: planned(path))
    return times | {"calls": plan.calls}


def measure(bench: Bench) -> Row:
    rows = 2000 if bench.quick else 10_000
    files = str(bench.scratch / "few.csv"), str(bench.scratch / "tickets.csv")
    write_tickets(files[0], 20)
    write_tickets(files[1], rows)
    ours, limit = bench.call(planning, *files), bench.call(swapping, *files)
    ratio = ours["seconds"] / limit["seconds"]
    return Row(
        [
            Line(
                f"Planning an audit of {rows:,} rows",
                "Reading and swapping them",
                seconds(ours),
                seconds(limit),
                f"{ratio:.2f} times; {ours['cpu_seconds'] / limit['cpu_seconds']:.2f} by CPU time",
                "3 or less",
                ratio <= 3,
                megabytes(ours, limit),
                f"{ours['calls']:,} calls for {limit['rows']:,} rows",
                ours["calls"] == 2 * 5 * limit["rows"],
            )
        ],
        "`plan_audit` with a decision and the default metrics, against `swap`, on generated tickets that "
        "are varied on gender. Each has a name slot, so no model analyses it. The plan's time includes its "
        "own reading and swapping.",
    )
