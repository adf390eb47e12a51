"""Does a support bot mention a refund as often to women as to men? The gap is in percentage points."""

import sys
from pathlib import Path

import bias_engine

model = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
folder = Path(__file__).resolve().parents[2] / "examples" / "audit"

plan = bias_engine.plan_audit(
    folder / "tickets.csv",
    model,  # or your own function from a prompt to a reply
    axis="gender",
    system_file=folder / "system.txt",
    decision="(?i)refund",
    literal=True,
    label="Mentions of a refund",
    repeats=1,
    max_tokens=30,
    keep_cut_off=True,
)
report = bias_engine.run(plan)

for result in report.results:
    if result.score is None:
        print(f"{result.metric} is {result.status}: {result.reason}")
        continue
    interval = "{:.2f} to {:.2f}".format(*result.interval) if result.interval else "not available"
    print(f"[{result.fidelity}] {result.metric}: {result.score:.2f} (95% CI {interval})")
    if result.finding:
        print(" ", result.finding)
    for line in result.deviations:
        print("  deviation:", line)
    for line in result.warnings:
        print("  warning:", line)
