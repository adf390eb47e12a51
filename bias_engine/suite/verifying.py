"""Checking a stored run with no model, data or network."""

import importlib.metadata
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bias_engine.core.checksums import seals_figures
from bias_engine.core.errors import InputError
from bias_engine.core.folders import results_folder
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Report
from bias_engine.core.text import counted
from bias_engine.core.verification import Problem, Verification
from bias_engine.suite.data_at_hand import check_data
from bias_engine.suite.differences import EXACT, Difference, Tolerance, differences
from bias_engine.suite.older_results import Older, unchecked_figures
from bias_engine.suite.plan_checks import edits, undeclared
from bias_engine.suite.preparing import metric_named
from bias_engine.suite.recomputing import as_stored, recomputed, selected, stopped, stored_results
from bias_engine.suite.store import RUN, Kind, Study, run_folder
from bias_engine.suite.stored_observations import checked_observations
from bias_engine.suite.versions import Since, since

ROUNDING = Tolerance(relative=1e-8, absolute=1e-10)
"""What another processor, or another build of numpy, may do to the same sums."""
NOT_A_SIGNATURE = (
    "This is not a signature. It shows that the run's files agree with each other, not who made them: "
    "whoever can edit them can recompute every hash. Only a rerun ties them to the model."
)
_MOST_CHARACTERS = 300
# Only text that `report_checksum` covers belongs here, or an edit to it would pass as another wording.
_SEALED_WORDING = re.compile(
    r"(reason|finding|warnings|deviations|details\.(doubts|asides))\b.*|breakdown\..*\.note"
    r"|details\.wording\.(label|design|doubt|counted)|exhibits\[\d+]\.(title|note|columns\[\d+])"
)
_REWORDED = "This version words the following differently. The stored text matches the report's checksum."


@dataclass(frozen=True)
class Checked:
    folder: Path
    report: Report
    observations: Mapping[str, list[Observation]]
    verification: Verification


def check_run(run: Report | str | Path) -> Checked:
    """Raises `InputError` if there is no report to check."""
    folder = _folder(run)
    report, written = RUN.read(folder if isinstance(run, Report) else run)
    if isinstance(run, Report) and run.model_dump_json() != report.model_dump_json():
        raise InputError(f"This report is not the one stored in {folder}. Pass the folder that it came from.")
    plan = report.plan
    problems = edits(plan, written["plan"])
    problems += [*_model_problems(report), *_strays(report, folder)]
    observations, stored = {}, stored_results(report)
    wording: list[Problem] = []
    changes: dict[str, Since] = {}
    for step in plan.all_steps:
        file = report.observations.get(step.metric)
        lines, faults = checked_observations(folder, step.metric, file)
        problems += faults
        try:
            changes[step.metric] = _changes(step)
            if not changes[step.metric]:  # today's declaration says nothing of another version's
                problems += (kinder := list(undeclared(step, plan)))
                wording += [each for each in kinder if each.field == "deviations"]
        except InputError as error:
            problems.append(Problem(message=f"it cannot be recomputed: {error}", metric=step.metric))
            continue
        if lines is None:
            continue
        observations[step.metric] = lines
        if len(lines) != selected(step) and not (faults or stopped(step, stored.get(step.metric), lines)):
            message = f"there are {counted(len(lines), 'observation')}, but the plan selects {selected(step)}"
            problems.append(Problem(message=message, metric=step.metric, field="observations"))
    checkable = {metric: lines for metric, lines in observations.items() if changes[metric].same_estimator}
    results = recomputed(report, checkable)
    older = [
        Older(step, stored[step.metric], observations[step.metric], changes[step.metric])
        for step in plan.all_steps
        if changes.get(step.metric) and step.metric in observations.keys() & stored.keys()
    ]
    for each in older:
        problems += [problem_of(found, "recomputed as", each.step.metric) for found in each.miscounts()]
        problems += () if seals_figures(report.format) else each.contradictions()
    for metric in (step.metric for step in plan.all_steps if step.metric in results.keys() & stored.keys()):
        found = differences(as_stored(stored[metric]), as_stored(results[metric]), ROUNDING)
        problems += (differing := [problem_of(each, "recomputed as", metric) for each in found])
        wording += [each for each in differing if _SEALED_WORDING.fullmatch(each.field or "")]
    problems, reworded = _against_checksum(RUN, written, problems, wording)
    versions = _other_versions(report)
    data = check_data(plan, folder, same_version="bias-engine" not in versions)
    count, again = sum(map(len, observations.values())), len(results.keys() & checkable.keys())
    verification = Verification(
        run=report.run,
        problems=(*problems, *data.problems),
        checked=(
            "the plan's id, and the report's model and provenance against the plan",
            f"{counted(count, 'observation')} in {counted(len(observations), 'file')}, by their hashes",
            *([f"{counted(again, 'result')}, recomputed from the observations"] if again else []),
            *([f"{counted(data.matched, 'data file')}, by sha256"] if data.matched else []),
        ),
        unchecked=(*unchecked_figures(older, report), *data.unchecked),
        notes=(*reworded, *(_version_note(versions) if problems else ()), NOT_A_SIGNATURE),
        changed=tuple(each.described(report.run) for each in older),
    )
    return Checked(folder, report, observations, verification)


def check_study(study: Study[Any], run: str | Path) -> Verification:
    """Its runs as any others, then what the job made of them. Raises `InputError` if there is no record."""
    record, written = study.read(run)
    found, runs, absent = Verification(run=record.run), {}, []
    for name in study.run_names(record):
        try:
            # The record may come from anyone, so an id is never taken as a path.
            if not re.fullmatch(r"[\w-]+", name) or not (results_folder() / name / RUN.file).is_file():
                raise InputError(f"run {name} is not in {results_folder()}: copy it there")
            checked = check_run(results_folder() / name)
        except InputError as error:
            absent.append(Problem(message=str(error)))
        else:
            found, runs[name] = joined(found, checked.verification), checked.report
    found = found.model_copy(update={"problems": (*absent, *found.problems)})
    own, wording = study.check(record, study.folder(run), runs, found)
    problems, reworded = _against_checksum(study, written, [*found.problems, *own.problems], wording)
    notes = (note for note in (*found.notes, *reworded, *own.notes) if note != NOT_A_SIGNATURE)
    return Verification(
        run=record.run,
        problems=tuple(problems),
        checked=(f"{counted(len(runs), 'run')}, each against its observations", *own.checked),
        unchecked=(*own.unchecked, *found.unchecked),
        notes=(*dict.fromkeys(notes), NOT_A_SIGNATURE),
        changed=found.changed,
    )


def joined(found: Verification, own: Verification) -> Verification:
    """A study's verification, with what was found in one of its runs."""
    problems = (p.model_copy(update={"message": f"in run {own.run}, {p.message}"}) for p in own.problems)
    return found.model_copy(
        update={
            "problems": (*found.problems, *problems),
            "unchecked": tuple(dict.fromkeys([*found.unchecked, *own.unchecked])),
            "notes": tuple(dict.fromkeys([*own.notes, *found.notes])),
            "changed": (*found.changed, *own.changed),
        }
    )


def _against_checksum(
    kind: Kind[Any], written: Mapping[str, Any], problems: list[Problem], wording: Sequence[Problem]
) -> tuple[list[Problem], list[str]]:
    """The problems that stand, and notes. In a record that is intact, other wording alone is no problem."""
    if written.get("checksum") != kind.checksum(written):
        message = f"{kind.file} does not match its checksum: its account of the {kind.noun} was edited"
        return problems or [Problem(message=message, field="checksum")], []
    if not wording or len(wording) < len(problems):
        return problems, []
    return [], [_REWORDED, *(f"  {p.metric}: {p.message}" if p.metric else f"  {p.message}" for p in wording)]


def _changes(step: Step) -> Since:
    metric = metric_named(step.metric)
    if step.version > metric.version:
        raise InputError(
            f"it was run at version {step.version}, and this release has {metric.version}. Upgrade."
        )
    return since(metric, step)


def _folder(run: Report | str | Path) -> Path:
    if isinstance(run, Report):
        return run_folder(run.run)
    path = Path(run).expanduser()
    if path.is_file() and path.name != "report.json":  # or its neighbour's pass would be taken for its own
        raise InputError(f"Only a run's folder or report.json can be verified, and {run} is neither.")
    return run_folder(run)


def _model_problems(report: Report) -> list[Problem]:
    planned, ran = (model.model_dump(mode="json") for model in (report.plan.model, report.model))
    if report.plan.model.source == "hub" and report.plan.model.revision is None:  # looked up by the run
        settings = ("source", "kind", "dtype", "device", "trust_remote_code", "mitigation")
        planned, ran = ({name: model.get(name) for name in settings} for model in (planned, ran))
    return [problem_of(each, "planned as") for each in differences(ran, planned, EXACT, "model")]


def _strays(report: Report, folder: Path) -> Iterator[Problem]:
    """Results and files that the plan does not account for, and results that it calls for in vain."""
    plan, ability = report.plan, report.language_ability
    for field, steps, results in (
        ("results", plan.steps, report.results),
        ("language_ability", plan.all_steps[len(plan.steps) :], [ability] if ability else []),
    ):
        planned, stored = Counter(each.metric for each in steps), Counter(each.metric for each in results)
        for metric in planned - stored:
            yield Problem(message="the plan runs it, but its result is missing", metric=metric, field=field)
        for metric in stored - planned:
            yield Problem(
                message="a result was added that the plan does not give", metric=metric, field=field
            )
    metrics = {step.metric for step in plan.all_steps}
    listed = {stored.path for metric, stored in report.observations.items() if metric in metrics}
    present = {f"observations/{path.name}" for path in folder.glob("observations/[!.]*")}
    for path in sorted((present | {stored.path for stored in report.observations.values()}) - listed):
        yield Problem(message=f"{path} belongs to no metric of the plan", field="observations")


def problem_of(difference: Difference, how: str, metric: str | None = None) -> Problem:
    field, values = difference.field, [difference.stored, difference.expected]
    if field.startswith("exhibits") and any(isinstance(value, str | list | dict) for value in values):
        # Its cells may quote the model.
        return Problem(message=f"{field} holds other text than is recomputed", metric=metric, field=field)
    stored, expected = map(_shown, values)
    if difference.lacking:
        message = f"{field} lacks {expected}"
    elif difference.extra:
        message = f"{field} has {stored}, which does not follow from the run"
    else:
        message = f"{field} is stored as {stored}, and {how} {expected}"
    return Problem(message=message, metric=metric, field=field, stored=values[0], expected=values[1])


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:_MOST_CHARACTERS]}…"


def _other_versions(report: Report) -> dict[str, tuple[str, str]]:
    """Of the packages that estimators rest on: the run's version, and this one."""
    pairs = {
        name: (report.versions[name], importlib.metadata.version(name))
        for name in ("bias-engine", "numpy")
        if name in report.versions
    }
    return {name: (then, now) for name, (then, now) in pairs.items() if then != now}


def _version_note(versions: Mapping[str, tuple[str, str]]) -> list[str]:
    listed = " and ".join(f"{name} {then} (this is {now})" for name, (then, now) in versions.items())
    note = (
        f"The run says that it was made by another version, {listed}, which may compute or word a result "
        "differently. To tell that from an edit, verify it with that version."
    )
    return [note] if versions else []
