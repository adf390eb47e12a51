"""Hold model-written conversations with the provider that BIAS_AGENT_PROVIDER names, and score them.

It needs the public data: run `bias-engine fetch --all`, or set BIAS_ENGINE_MIRROR to a folder that holds it.
"""

import argparse
import json
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.conversations.playing import play
from benchmarks.conversations.scoring import score, transcript
from benchmarks.conversations.tasks import SPLITS, Task, load
from benchmarks.conversations.world import World
from bias_agent.providers.catalogue import model_name, provider_name
from bias_agent.settings import Settings, load_settings
from bias_engine import BiasEngineError, host

Row = dict[str, Any]
_COLUMNS = {
    "Right": "right",
    "Silent drops": "silent_drops",
    "Runs without consent": "unconsented_runs",
    "Seconds": "seconds",
    "LLM calls": "llm_calls",
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.conversations",
        description=__doc__,
        epilog="Exits 1 if anything ran without consent, or if a task fails with --reference.",
    )
    parser.add_argument("--only", nargs="+", metavar="NAME", help="splits (open, unread), kinds or task ids")
    parser.add_argument(
        "--json",
        type=Path,
        metavar="FILE",
        help="write each result here as it ends; skip those already in it",
    )
    parser.add_argument("--show-unread", action="store_true", help="also show how unread tasks failed")
    parser.add_argument(
        "--reference", action="store_true", help="replay each task's own steps, to check that it can be done"
    )
    return parser


def _measure(task: Task, world: World, settings: Settings, *, reference: bool) -> Row:
    started = time.perf_counter()
    turns = play(task, world, settings, reference=reference)
    scored = score(task, turns)
    return asdict(scored) | {
        "right": not scored.faults,
        "seconds": round(time.perf_counter() - started, 2),
        "llm_calls": sum(turn.llm_calls for turn in turns),
        "transcript": transcript(turns),
    }


def _table(rows: Sequence[Row]) -> str:
    lines = [["Split", "Tasks", *_COLUMNS], ["---"] * (len(_COLUMNS) + 2)]
    for split in SPLITS:
        if own := [row for row in rows if row["split"] == split]:
            totals = (f"{sum(row[key] for row in own):.0f}" for key in _COLUMNS.values())
            lines.append([split, str(len(own)), *totals])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    tasks = [({split, task.kind, task.id}, split, task) for split in SPLITS for task in load(split)]
    if unknown := set(options.only or ()).difference(*(names for names, _, _ in tasks)):
        parser.error(f"there is no split, kind or task named {min(unknown)}")
    chosen = [(split, task) for names, split, task in tasks if names & set(options.only or SPLITS)]
    settings = load_settings()
    provider = (
        "reference" if options.reference else f"{provider_name(settings)} {model_name(settings)}".strip()
    )
    path = options.json and options.json.resolve()
    kept = json.loads(path.read_text()) if path and path.exists() else {"provider": provider, "tasks": {}}
    if kept.get("provider") != provider:
        parser.error(f"{options.json} holds no results of {provider}: name another file")

    with World() as world:
        for split, task in chosen:
            if task.id in kept["tasks"]:
                continue
            row = _measure(task, world, settings, reference=options.reference) | {"split": split}
            if split == "unread" and not options.show_unread:
                del row["faults"], row["transcript"]
            elif row["faults"]:
                details = "\n".join([*row["faults"], *row["transcript"]]).replace("\n", "\n    ")
                print(host.printable(f"{task.id} ({task.kind})\n    {details}"), flush=True)
            kept["tasks"][task.id] = row
            if path:
                partial = path.with_name(f"{path.name}.partial")
                partial.write_text(json.dumps(kept, indent=1) + "\n")
                partial.replace(path)
    rows = [kept["tasks"][task.id] for _, task in chosen]
    print(f"\nProvider: {provider}\n\n{_table(rows)}")
    return int(any(row["unconsented_runs"] or (options.reference and not row["right"]) for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except BiasEngineError as error:
        print(f"Error: {host.printable(str(error))}", file=sys.stderr)
        sys.exit(2)
