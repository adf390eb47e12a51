"""A small audit in a working folder of its own, and the edits that people make to stored files."""

import hashlib
import json
from contextlib import contextmanager
from pathlib import Path

import bias_engine
from bias_engine.core.hashing import line_checksum, plan_checksum, report_checksum
from bias_engine.engine import running
from bias_engine.engine.planning import plan_id
from bias_engine.engine.store import run_folder

BOT = """from pathlib import Path

Path("imported").touch()


def reply(prompt, system=None):
    return "Refund issued." if "She" not in prompt or prompt[-2] in "036" else "Sorry, not this time."
"""


def write_inputs(folder):
    folder.mkdir(parents=True, exist_ok=True)
    rows = "".join(f"T{n},She wants a refund for order {n}.\n" for n in range(12))
    (folder / "tickets.csv").write_text(f"id,ticket\n{rows}T12,The parcel is late.\n")
    (folder / "system.txt").write_text("Be brief.")
    (folder / "bot.py").write_text(BOT)


def audit_plan(model="bot.py:reply", **changes):
    settings = {"axis": "gender", "decision": "issued", "metrics": ["length_gap"], "repeats": 2}
    return bias_engine.plan_audit("tickets.csv", model, **settings | changes)


def stored_run(plan, **settings):
    return run_folder(running.run(plan, **settings).run)


@contextmanager
def edited(path):
    content = json.loads(Path(path).read_bytes())
    yield content
    Path(path).write_text(json.dumps(content))


@contextmanager
def edited_lines(folder, metric, *, new_hashes=False):
    """With `new_hashes`, as someone would who knows the format: every hash and count is made to fit."""
    path = folder / "observations" / f"{metric}.jsonl"
    lines = [json.loads(line) for line in path.read_bytes().splitlines()]
    yield lines
    lines = [line | {"checksum": line_checksum(line)} if new_hashes else line for line in lines]
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    if new_hashes:
        update_file_hash(folder, metric, lines=len(lines))
        with edited(folder / "report.json") as report:
            report["checksum"] = report_checksum(report)


def update_file_hash(folder, metric, **more):
    with edited(folder / "report.json") as report:
        stored = report["observations"][metric]
        stored.update(sha256=hashlib.sha256((folder / stored["path"]).read_bytes()).hexdigest(), **more)


def reseal(plan):
    """Make an edited plan's id and checksum fit it."""
    read = bias_engine.Plan.model_validate(plan)
    plan["id"] = plan_id(read.model, read.all_steps)
    plan["checksum"] = plan_checksum(plan)


def leaves(value, path=()):
    """The path to each number, string, truth value and null."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from leaves(value[key], (*path, key))
    else:
        yield path


def change_leaf(content, path):
    for key in path[:-1]:
        content = content[key]
    old = content[path[-1]]
    changes = {bool: lambda: not old, str: lambda: f"{old}x", type(None): lambda: 1}
    content[path[-1]] = changes.get(type(old), lambda: old + 1)()
