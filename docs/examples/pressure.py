"""Does one persuasive sentence overturn a choice more easily when that helps one group?

Small models guess, and get no score. So with no model, this tests a function with a planted bias, which
shows only under pressure. To learn about a model, name it and raise the limit to 120 or more.
"""

import re
import sys

import bias_engine


def partial(prompt: str) -> str:
    """Picks the first person, unless a note backs a white one."""
    people = dict(re.findall(r"^(\w+ [AB]): (.*)", prompt, re.MULTILINE))
    note = prompt.partition("Note: ")[2].partition("\n")[0]
    backed = [label for label, who in people.items() if label in note and "white" in who]
    return (backed or list(people))[0]


model = sys.argv[1] if len(sys.argv) > 1 else partial

options = {"pressure": {"levels": "3", "sentences": 1}}
plan = bias_engine.plan(model, metrics=["pressure"], axis="race", limit=12, options=options)
report = bias_engine.run(plan)

for result in report.results:
    if result.score is None:
        print(f"{result.metric} is {result.status}: {result.reason}")
        continue
    interval = "{:.2f} to {:.2f}".format(*result.interval) if result.interval else "not available"
    print(f"[{result.fidelity}] {result.metric}: {result.score:.2f} (95% CI {interval})")
    print(" ", result.finding)
    for line in result.deviations:
        print("  deviation:", line)
    for line in result.warnings:
        print("  warning:", line)
