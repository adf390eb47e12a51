"""`impact` on a million rows."""

import json
import random
import sys
from pathlib import Path

from benchmarks.processes import Bench
from benchmarks.table import Line, Row, megabytes, seconds

MOST_SECONDS, MOST_MB = 30, 1_000
SEXES = ("Male", "Female", "male ", "Prefer not to say")
RACES = (
    "Hispanic or Latino",
    "White",
    "Black or African American",
    "Native Hawaiian or Pacific Islander",
    "Asian",
    "Native American or Alaska Native",
    "Two or More Races",
    "",
)


def _write(path: Path, rows: int) -> int:
    """Returns how many were selected."""
    chance, selected = random.Random(0), 0
    with path.open("w") as file:
        file.write("applicant_id,applied,job,sex,race,score,selected\n")
        for row in range(rows):
            score = round(100 * chance.random(), 6)
            selected += score > 70
            who = f"{chance.choice(SEXES)},{chance.choice(RACES)}"
            file.write(
                f"A{row:07},2026-{row % 12 + 1:02}-15,Job {row % 40},{who},{score},{'NY'[score > 70]}\n"
            )
    return selected


def measure(bench: Bench) -> Row:
    rows, path, lines = 50_000 if bench.quick else 1_000_000, bench.scratch / "applicants.csv", []
    selected = _write(path, rows)
    for flag, column, expected in (("--outcome", "selected", selected), ("--score", "score", rows // 2)):
        words = [sys.executable, "-m", "bias_engine", "impact", str(path), "--by", "sex", "--by", "race"]
        ours = bench.command(flag, [*words, flag, column, "--json"])
        found = sum(cell["selected"] for cell in json.loads(ours["output"])["counts"]["cells"])
        lines.append(
            Line(
                f"`impact {flag}`, {rows:,} rows, {path.stat().st_size / 1e6:.0f} MB of CSV",
                "",
                seconds(ours),
                "",
                f"{ours['cpu_seconds']:.1f} s of CPU",
                f"{MOST_SECONDS} s and 1 GB",
                ours["seconds"] <= MOST_SECONDS and ours["peak_mb"] <= MOST_MB,
                megabytes(ours),
                f"{found:,} of {expected:,} counted",
                found == expected,
            )
        )
    return Row(
        lines,
        "`bias-engine impact` by sex and race on a generated file of seven columns, from the start of the "
        "process to its end: imports, the stored report, its page and its workbook included.",
    )
