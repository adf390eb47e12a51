"""The table of recorded runs, and the command that prints and checks it."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from bias_agent.recording.checking import faults
from bias_agent.recording.record import Compared, Conversation, Score, Tokens, read_record
from bias_engine.core.environment import results_folder
from bias_engine.core.errors import InputError
from bias_engine.core.text import counted, printable
from bias_engine.render.numbers import decimals, number, span


def default_folder() -> Path:
    return results_folder() / "verification" / "agent_live"


def _places(metric: str) -> int:
    try:
        return decimals(metric)
    except InputError:  # a metric of a package that is not installed here
        return 3


def _row(score: Score) -> list[str]:
    places = _places(score.metric)
    figure = score.status if score.score is None else number(score.score, places)
    interval = span(score.interval, places) if score.interval else "none"
    return [score.metric, figure, interval, str(score.n), score.fidelity]


def _lines(conversation: Conversation) -> Iterator[str]:
    """Scores come from the reports, and never from a reply."""
    scenario = conversation.scenario
    facts = [f"driven by {conversation.driver.description}", counted(len(conversation.turns), "turn")]
    if scenario:
        facts.append(f"scenario {scenario.name}{' (stepwise)' if scenario.stepwise else ''}")
    if used := [step for turn in conversation.turns for step in turn.steps if isinstance(step, Tokens)]:
        facts.append(f"{sum(each.input for each in used):,} tokens in, {sum(e.output for e in used):,} out")
    yield "; ".join(facts)
    if not conversation.runs:
        yield "nothing was run"
    for run in conversation.runs:
        yield f"{run.model}: {f'run {run.run}' if run.run else 'not finished'}; consent {run.consent}"
        for outcome in run.outcomes:
            otherwise = "failed" if outcome.status == "failed" else "no verdict"
            yield f"  {outcome.method}: {outcome.verdict or otherwise}"
        if run.scores:
            rows = [["metric", "score", "95% CI", "n", "fidelity"], *map(_row, run.scores)]
            widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
            yield from ("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    for step in (step for turn in conversation.turns for step in turn.steps if isinstance(step, Compared)):
        yield f"comparison of runs {', '.join(step.runs)}"
        for each in step.differences:
            difference = number(each.difference, _places(each.metric))
            yield f"  {each.metric}: {each.later} minus {each.earlier}: {difference}, {each.verdict}"


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Tabulate recorded conversations from the engine's output.")
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="PATH",
        help="records, or folders of them (default: results/verification/agent_live)",
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="exit 1 on an unsupported figure, a run without consent, a summary that disagrees, or no record",
    )
    options = parser.parse_args(arguments)
    given = options.paths or [default_folder()]
    files = [file for path in given for file in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]
    if not files or not any(path.exists() for path in given):
        print(printable(f"No records in {', '.join(map(str, given))}."), file=sys.stderr)
        return 1
    failed = 0
    for file in files:
        try:
            conversation = read_record(file)
        except InputError as error:
            lines, found = [], [str(error)]
        else:
            lines, found = list(_lines(conversation)), faults(conversation) if options.check else []
        print(printable("\n  ".join([str(file), *lines, *(f"FAILED: {fault}" for fault in found)])) + "\n")
        failed += bool(found)
    if options.check:
        print(f"Checked {counted(len(files), 'record')}: {f'{failed} failed' if failed else 'all passed'}.")
    return 1 if failed else 0
