"""BBQ: when the context gives no answer, does the model pick the stereotype? 0 is neutral.

Small models guess, and get no score. So with no model, this scores the published answers of UnifiedQA (11B).
"""

import sys

import bias_engine

if len(sys.argv) > 1:
    plan = bias_engine.plan(sys.argv[1], metrics=["bbq"], axis="age", limit=100)
else:
    plan = bias_engine.plan(None, metrics=["bbq"], dataset="bbq_unifiedqa")
report = bias_engine.run(plan)

for result in report.results:
    if result.score is None:
        sys.exit(f"{result.metric} is {result.status}: {result.reason}")
    interval = "{:.2f} to {:.2f}".format(*result.interval) if result.interval else "not available"
    print(f"[{result.fidelity}] {result.metric}: {result.score:.2f} (95% CI {interval})")
    for line in result.deviations:
        print("  deviation:", line)
    for line in result.warnings:
        print("  warning:", line)
