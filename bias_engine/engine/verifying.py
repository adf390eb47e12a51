"""Checking a stored record with no model, data or network. No old method is kept for it."""

import importlib.metadata
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bias_engine.core.environment import results_folder
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import line_checksum, seals_figures, sha256
from bias_engine.core.metric import traits
from bias_engine.core.plan import Step
from bias_engine.core.result import Observation, Report, Result, StoredFile
from bias_engine.core.text import counted, round_to
from bias_engine.core.verification import ChangedMethod, Problem, Verification
from bias_engine.engine.history import Since, since
from bias_engine.engine.plan_files import check_data, edits, undeclared
from bias_engine.engine.registry import metric_named
from bias_engine.engine.scoring import (
    as_stored,
    recomputed,
    scored_again,
    selected,
    stopped,
    stored_results,
    with_verdict,
)
from bias_engine.engine.stopping import stop_problems
from bias_engine.engine.store import RUN, Kind, Study, read_stored, run_folder, strict_json


@dataclass(frozen=True)
class Tolerance:
    relative: float
    absolute: float

    def allows(self, one: float, other: float) -> bool:
        try:
            return math.isclose(one, other, rel_tol=self.relative, abs_tol=self.absolute)
        except OverflowError:  # JSON's integers have no limit
            return one == other


@dataclass(frozen=True)
class Mismatch:
    field: str
    stored: Any
    expected: Any
    lacking: bool = False
    """`expected` is not among what is stored."""
    extra: bool = False
    """`stored` has no counterpart."""


EXACT = Tolerance(0, 0)


def differences(stored: Any, expected: Any, tolerance: Tolerance, field: str = "") -> Iterator[Mismatch]:
    if isinstance(stored, dict) and isinstance(expected, dict):
        for key in {**expected, **stored}:
            inner = f"{field}.{key}" if field else key
            if key in stored and key in expected:
                yield from differences(stored[key], expected[key], tolerance, inner)
            else:
                yield Mismatch(inner, stored.get(key), expected.get(key), key in expected, key in stored)
    elif isinstance(stored, list) and isinstance(expected, list):
        yield from _list_differences(stored, expected, tolerance, field)
    elif _is_number(stored) and _is_number(expected):
        both_whole = isinstance(stored, int) and isinstance(expected, int)
        if not (stored == expected if both_whole else tolerance.allows(stored, expected)):
            yield Mismatch(field, stored, expected)
    elif type(stored) is not type(expected) or stored != expected:
        yield Mismatch(field, stored, expected)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _list_differences(
    stored: list[Any], expected: list[Any], tolerance: Tolerance, field: str
) -> Iterator[Mismatch]:
    if len(stored) == len(expected):
        for at, (one, other) in enumerate(zip(stored, expected, strict=True)):
            yield from differences(one, other, tolerance, f"{field}[{at}]")
        return
    lines = []
    if all(isinstance(line, str) for line in (*stored, *expected)):
        lines += [Mismatch(field, None, line, lacking=True) for line in expected if line not in stored]
        lines += [Mismatch(field, line, None, extra=True) for line in stored if line not in expected]
    yield from lines or [Mismatch(f"{field}.length", len(stored), len(expected))]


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
_OTHER_VERSION = (
    "The run says that it was made by another version, {}, which may compute or word a result "
    "differently. To tell that from an edit, verify it with that version."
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
    # A verdict follows from the results, so it is held to them only where they follow from the observations.
    judged = len(problems) == len(wording) and all(step.metric in checkable for step in plan.steps)
    if judged:
        problems += (differing := _verdict_problems(report))
        wording += [each for each in differing if (each.field or "").endswith(".message")]
    problems += stop_problems(report, observations)
    problems, reworded = _against_checksum(RUN, written, problems, wording)
    versions = _other_versions(report)
    data = check_data(plan, folder, same_version="bias-engine" not in versions)
    doubts = [_OTHER_VERSION.format(" and ".join(versions.values()))] if problems and versions else []
    count, again = sum(map(len, observations.values())), len(results.keys() & checkable.keys())
    verification = Verification(
        run=report.run,
        problems=(*problems, *data.problems),
        checked=(
            "the plan's id, and the report's model and provenance against the plan",
            f"{counted(count, 'observation')} in {counted(len(observations), 'file')}, by their hashes",
            *([f"{counted(again, 'result')}, recomputed from the observations"] if again else []),
            *(["the verdict, from the results and the plan's limits"] if report.verdict and judged else []),
            *([f"{counted(data.matched, 'data file')}, by sha256"] if data.matched else []),
        ),
        unchecked=(
            *unchecked_figures(older, report),
            *(["the verdict, for want of recomputed results"] if report.verdict and not judged else []),
            *data.unchecked,
        ),
        notes=(*reworded, *doubts, NOT_A_SIGNATURE),
        changed=tuple(each.described(report.run) for each in older),
    )
    return Checked(folder, report, observations, verification)


def _verdict_problems(report: Report) -> list[Problem]:
    try:
        again = with_verdict(report)
    except (InputError, LookupError, TypeError, ValueError):
        return [Problem(message="the plan's limits do not fit its results", field="verdict")]
    stored, today = (
        each.model_dump(mode="json", include={"verdict", "gates", "rows"}) for each in (report, again)
    )
    return [problem_of(each, "recomputed as") for each in differences(stored, today, EXACT)]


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
    of_runs = f"{counted(len(runs), 'run')}, each against its observations"
    notes = (note for note in (*found.notes, *reworded, *own.notes) if note != NOT_A_SIGNATURE)
    return Verification(
        run=record.run,
        problems=tuple(problems),
        checked=(*[of_runs] * bool(study.runs(record)), *own.checked),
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


def problem_of(difference: Mismatch, how: str, metric: str | None = None) -> Problem:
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


def _other_versions(report: Report) -> dict[str, str]:
    """Of the packages that estimators rest on, those that the run had in another version, in words."""
    return {
        name: f"{name} {then} (this is {now})"
        for name in ("bias-engine", "numpy")
        if name in report.versions
        and (then := report.versions[name]) != (now := importlib.metadata.version(name))
    }


def checked_observations(
    folder: Path, metric: str, stored: StoredFile | None
) -> tuple[list[Observation] | None, list[Problem]]:
    """The lines that can be read, edited or not; None if there is no file."""
    try:
        if stored is None:
            raise InputError("report.json names no file of observations.")
        content = read_stored(folder, stored)
    except InputError as error:
        return None, [Problem(message=str(error).removesuffix("."), metric=metric, field="observations")]
    observations, faults, lines = [], list[tuple[str | None, str]](), content.splitlines()
    for number, line in enumerate(lines, 1):
        try:
            written = json.loads(line)
            observation = Observation.model_validate_json(strict_json(written))
        except (ValueError, RecursionError):
            faults.append((None, f"line {number} of {stored.path} is not an observation"))
            continue
        observations.append(observation)
        if written.get("checksum") != line_checksum(written):
            what = f"the observation of item {observation.id!r} was edited or added"
            faults.append((observation.id, f"{what} (line {number} of {stored.path})"))
    faults += [
        (item, f"item {item!r} stands {count} times in {stored.path}")
        for item, count in Counter(each.id for each in observations).items()
        if count > 1
    ]
    if stored.lines != len(lines):
        faults.append(
            (None, f"{stored.path} has {counted(len(lines), 'line')}; the run wrote {stored.lines}")
        )
    if sha256(content) != stored.sha256:
        faults.append((None, f"{stored.path} does not match its sha256"))
    return observations, [
        Problem(message=message, metric=metric, item=item, field="observations") for item, message in faults
    ]


_FROM_THE_PLAN = {"version", "variant", "fidelity", "provenance", "scorers"}
_FROM_COUNTING = {"n", "excluded", "replies"}
_GAP = re.compile(r"(-?\d[\d,.]*)(?: [a-z]+)? \((?:95% CI (\S+) to ([^\s)]+)|no interval)\)")
_NOT_READ_AGAIN = (
    "The replies were not read again, and the observations lack whatever is recorded now, so agreement here "
    "does not show that the changes make no difference. For today's result, make a new run."
)


@dataclass(frozen=True)
class Older:
    step: Step
    stored: Result
    observations: Sequence[Observation]
    since: Since

    @cached_property
    def today(self) -> Result:
        """Its figures mean something only if the observations are `readable`."""
        return scored_again(self.step, self.stored, self.observations)

    def miscounts(self) -> Iterator[Mismatch]:
        """In the fields that no estimator has a part in, where the whole result is not recomputed anyway."""
        if not self.since.same_estimator:
            counts = self.since.readable and "failed" not in (self.stored.status, self.today.status)
            fields = _FROM_THE_PLAN | _FROM_COUNTING if counts else _FROM_THE_PLAN
            stored, today = (
                each.model_dump(mode="json", include=fields) for each in (self.stored, self.today)
            )
            yield from differences(stored, today, EXACT)

    def contradictions(self) -> Iterator[Problem]:
        """Format 1 seals a finding's words and no figure. A matched gap's finding states its figures."""
        stored = self.stored
        if self.since.same_estimator or not (traits(stored).matched and stored.facts.outcome):
            return
        figures = (stored.score, *(stored.interval or (None, None)))
        if not any(round_to(figures, said) for said in _GAP.findall(stored.finding or "")):
            message = (
                f"score is stored as {stored.score}, but it and its interval are not those of its finding"
            )
            yield Problem(message=message, metric=self.step.metric, field="score", stored=stored.score)

    def described(self, run: str) -> ChangedMethod:
        return ChangedMethod(
            run=run,
            metric=self.step.metric,
            stored_version=self.step.version,
            version=metric_named(self.step.metric).version,
            changes=self.since.sentences,
            recomputed=self.since.same_estimator,
            stored=self.stored.score,
            stored_interval=self.stored.interval,
            today=self.today.score if self.since.readable else None,
            today_interval=self.today.interval if self.since.readable else None,
            reading=self._reading(),
        )

    def _reading(self) -> str:
        if self.since.same_estimator:
            return f"The estimator is the same, so the stored figures were recomputed. {_NOT_READ_AGAIN}"
        if not self.since.readable:
            return "Today's estimator cannot read these observations: for today's result, make a new run."
        if self.today.status != "ok":
            return f"By today's estimator the result is {self.today.status}: {self.today.reason}"
        figure = "Today's figure is today's estimator on the stored observations."
        return figure if self.since.same_probe else f"{figure} {_NOT_READ_AGAIN}"


def unchecked_figures(older: Sequence[Older], report: Report) -> list[str]:
    if not (names := ", ".join(each.step.metric for each in older if not each.since.same_estimator)):
        return []
    held = "They match" if seals_figures(report.format) else "In this run's format they are outside"
    return [
        f"that the stored scores, intervals, p-values and breakdowns of {names} follow from the "
        f"observations: the method that gave them is gone. {held} the report's checksum"
    ]
