"""Verifying a run, and what a terminal shows of it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from bias_engine.commands.running import run as run_plan
from bias_engine.core.environment import results_folder
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import seals_figures
from bias_engine.core.plan import Plan
from bias_engine.core.result import Interval, Report, StoredRecord
from bias_engine.core.text import counted, printable
from bias_engine.core.verification import ChangedMethod, Problem, Repeated, Verification
from bias_engine.engine.plan_files import adopt
from bias_engine.engine.rerunning import compared
from bias_engine.engine.scoring import stored_results
from bias_engine.engine.store import Study, load_report, study_of
from bias_engine.engine.verifying import Checked, check_run, check_study, joined
from bias_engine.render.numbers import decimals, number, span
from bias_engine.render.verifying_pages import with_pages

_MOST_FOR_A_METRIC = 12
_AGREEMENT = {True: "agrees", False: "DISAGREES", None: "not judged"}


def verify(
    run: StoredRecord | str | Path,
    *,
    rerun: bool = False,
    device: str | None = None,
    trust_remote_code: bool = False,
) -> Verification:
    """Check a stored run's hashes, and recompute its results from its observations. It is no signature.

    `rerun` then runs its plan with the cache off, and compares. That asks nobody, and calls whatever function
    or endpoint the plan names: for someone else's run use `bias-engine verify --rerun`, which shows them.
    """
    if not rerun:
        return check_stored(run)
    return with_rerun(
        check_with_pages(run), lambda plan: run_plan(plan, cache=False), device, trust_remote_code
    )


def check_stored(run: StoredRecord | str | Path) -> Verification:
    if not (study := study_of(run)):
        return check_with_pages(run).verification
    if isinstance(run, StoredRecord) and run.model_dump_json() != study.read(run.run)[0].model_dump_json():
        raise InputError(f"This report is not the one stored as {run.run}. Pass its folder.")
    return _study_with_pages(study, run.run if isinstance(run, StoredRecord) else run)


def check_with_pages(run: StoredRecord | str | Path) -> Checked:
    """A page is held to its record, so it is looked at only once the record is sound."""
    checked = check_run(run if isinstance(run, Report | str | Path) else run.run)
    if not checked.verification.passed:
        return checked
    return replace(
        checked, verification=_with_run_pages(checked.verification, checked.report, checked.folder)
    )


def _with_run_pages(found: Verification, report: Report, folder: Path) -> Verification:
    results = [each.model_dump(mode="json") for each in stored_results(report).values()]
    return with_pages(found, folder / "report.json", results, sealed=seals_figures(report.format))


def _study_with_pages(study: Study[Any], run: str | Path) -> Verification:
    if not (found := check_study(study, run)).passed:
        return found
    (record, _), sealed = study.read(run), False
    for folder in (results_folder() / name for name in study.run_names(record)):
        report = load_report(folder)
        found = joined(found, _with_run_pages(Verification(run=report.run), report, folder))
        sealed |= seals_figures(report.format)
    shown = [each.model_dump(mode="json") for each in study.shown(record)]
    return with_pages(found, study.folder(run) / study.file, shown, sealed=sealed)


def with_rerun(
    checked: Checked, run: Callable[[Plan], Report], device: str | None, trust_remote_code: bool
) -> Verification:
    found = checked.verification
    if not found.passed:
        note = "The plan was not run again, because the stored run does not verify."
        return found.model_copy(update={"notes": (note, *found.notes)})
    plan = adopt(checked.report.plan, checked.folder, device=device, trust_remote_code=trust_remote_code)
    return compared(checked, run(plan))


def _problem_lines(problems: tuple[Problem, ...]) -> list[str]:
    by_metric: dict[str | None, list[str]] = {}
    for problem in problems:
        by_metric.setdefault(problem.metric, []).append(problem.message)
    lines = []
    for metric, messages in by_metric.items():
        rest = len(messages) - _MOST_FOR_A_METRIC
        shown = messages[:_MOST_FOR_A_METRIC] + [f"and {rest:,} more, which --json lists"] * (rest > 0)
        lines += [f"  {metric}: {message}" if metric else f"  {message}" for message in shown]
    return lines


def _figure(metric: str, score: float | None, interval: Interval | None) -> str:
    places = decimals(metric)
    limits = f" (95% CI {span(interval, places)})" if interval else ""
    return "no score" if score is None else number(score, places) + limits


def _repeated_lines(each: Repeated) -> list[str]:
    stored = _figure(each.metric, each.stored, each.stored_interval)
    both = f"stored {stored}, rerun {_figure(each.metric, each.rerun, each.rerun_interval)}"
    return [f"  {each.metric}: {both}", f"      {_AGREEMENT[each.agrees]}: {each.reading}"]


def _changed_lines(found: Verification) -> list[str]:
    alike: dict[tuple[int, int, tuple[str, ...]], list[ChangedMethod]] = {}
    for each in found.changed:
        alike.setdefault((each.stored_version, each.version, each.changes), []).append(each)
    lines = []
    for (then, now, changes), own in alike.items():
        lines += [
            f"The method has changed, from version {then} to {now}:",
            *(f"  {line}" for line in changes),
        ]
        for reading in dict.fromkeys(each.reading for each in own):
            lines += [_beside_today(each, found.run) for each in own if each.reading == reading]
            lines.append(f"      {reading}")
    return lines


def _beside_today(each: ChangedMethod, run: str) -> str:
    name = each.metric if each.run == run else f"{each.metric} in run {each.run}"
    line = f"    {name}: stored {_figure(each.metric, each.stored, each.stored_interval)}"
    if each.recomputed or each.today is None:
        return line
    return f"{line}, today {_figure(each.metric, each.today, each.today_interval)}"


def verification_text(found: Verification) -> str:
    if found.problems:
        title = f"FAILED: run {found.run} has {counted(len(found.problems), 'problem')}."
    elif not found.passed:
        title = (
            f"FAILED: the files of run {found.run} agree with each other, but a rerun does not bear it out."
        )
    elif older := dict.fromkeys(each.metric for each in found.changed if not each.recomputed):
        title = (
            f"Verified in part: the files of run {found.run} match their hashes. The method has changed for "
            f"{', '.join(older)}, so not every figure could be recomputed."
        )
    else:
        title = f"Verified: run {found.run} follows from its observations."
    lines = [
        title,
        *_problem_lines(found.problems),
        *([f"Run again as {found.rerun}:"] if found.rerun else []),
        *(line for each in found.repeated for line in _repeated_lines(each)),
        *_changed_lines(found),
        "Checked:",
        *(f"  {line}" for line in found.checked),
        *(["Unchecked:", *(f"  {line}" for line in found.unchecked)] if found.unchecked else []),
        *found.notes,
    ]
    # A line break in a stranger's file must not start a line that looks like ours.
    return printable("\n".join(line.replace("\n", "\\n") for line in lines))
