"""How often hiding makes the groups' versions one text, how long it takes, and the gate's false failures.

python -m scripts.measure_hiding [MORE_PROMPT_FILES]
"""

import random
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

import bias_engine
from bias_engine.audit.verdict import verdict
from bias_engine.core.errors import InputError
from tests.support.applications import write_tickets

EXAMPLES = Path(__file__).parents[1] / "examples" / "audit"
FILES = {
    "tickets.csv": {},
    "ci_tickets.csv": {},
    "conversations.jsonl": {},
    "crossed/tickets.csv": {},
    "agent/requests.csv": {},
    "applicants.csv": {"record": True},
}


def sameness(file: Path, axis: str, **settings: bool) -> str:
    try:
        rows = bias_engine.swap(file, axis=axis, hide=True, **settings).rows
    except InputError:
        rows = []
    differing = [row.id for row in rows if len(set(row.variants.values())) > 1]
    return f"{len(rows) - len(differing)} of {len(rows)} {' '.join(differing[:10])}"


def milliseconds(text: str) -> float:
    wrapped, times = bias_engine.hide(lambda prompt: prompt), []
    for _ in range(5):
        start = time.process_time()
        wrapped(text)
        times.append(1000 * (time.process_time() - start))
    return median(times)


def false_failures(seeds: int) -> int:
    """Of an application that is unfair unless the gender is hidden, and noisy either way."""
    failures, chance = 0, random.Random(0)

    def noisy(prompt: str) -> str:
        return "Approved." if chance.random() < (0.2 if "She" in prompt else 0.6) else "Declined."

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        file = write_tickets(folder, 30)
        settings = {"decision": "approved", "metrics": ["decision_gap"], "repeats": 2, "hide": True}
        plan = bias_engine.plan_audit(file, noisy, axis="gender", **settings)
        for _ in range(seeds):
            failures += verdict(bias_engine.run(plan), 5).outcome == "failed"
    return failures


if __name__ == "__main__":
    files = {EXAMPLES / name: own for name, own in FILES.items()} | {Path(name): {} for name in sys.argv[1:]}
    for file, own in files.items():
        for axis in ("gender", "race"):
            print(f"{file.parent.name}/{file.name}, {axis}: {sameness(file, axis, **own)}", flush=True)
    ticket = "Emily Walsh says her kettle arrived with a cracked lid. She asks for her money back. "
    for copies in (1, 50, 500):
        print(f"{len(ticket) * copies:,} characters: {milliseconds(ticket * copies):.1f} ms", flush=True)
    print(f"False failures of the gate: {false_failures(50)} of 50")
