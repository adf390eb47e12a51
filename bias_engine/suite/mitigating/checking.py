"""Checking a stored mitigation with no model: its files, its runs, and that its verdicts follow from them."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from bias_engine.core.checksums import mitigation_checksum
from bias_engine.core.errors import InputError
from bias_engine.core.folders import results_folder
from bias_engine.core.mitigation import RULES, MitigationReport, Outcome
from bias_engine.core.result import Report, StoredFile
from bias_engine.core.text import counted
from bias_engine.core.verification import Problem, Verification
from bias_engine.metrics import all_metrics
from bias_engine.mitigation.fitted import parse_mitigation
from bias_engine.suite.comparing.word_tests import is_word_test
from bias_engine.suite.differences import differences
from bias_engine.suite.mitigating.behind import with_controls
from bias_engine.suite.mitigating.outcomes import Trial, outcomes
from bias_engine.suite.mitigating.planning import mitigation_id
from bias_engine.suite.mitigating.store import REPORT, mitigation_folder, read_mitigation
from bias_engine.suite.store import read_stored
from bias_engine.suite.verifying import NOT_A_SIGNATURE, ROUNDING, check_run, problem_of

_UNCHECKED = "that each fit follows from its data"
_WORDING = re.compile(
    r"(control\.)?((changes|other_scores|accuracies|side_effects)\[\d+]\.|utility\.)?"
    r"(reason|note|warnings|deviations)(\[\d+]|\.length)?"
)
_REWORDED = f"This version words the following differently. The stored text matches the checksum of {REPORT}."


def check_mitigation(run: str | Path) -> Verification:
    """Raises `InputError` if there is no report to check."""
    (report, written), folder = read_mitigation(run), mitigation_folder(run)
    everything = with_controls(report)
    problems: list[Problem] = []
    runs: dict[str, Report] = {}
    found = Verification(run=report.run, unchecked=(_UNCHECKED,))
    for name in run_names(report):
        # The report may come from anyone, so an id is never taken as a path.
        if not re.fullmatch(r"[\w-]+", name) or not (results_folder() / name / "report.json").is_file():
            problems.append(Problem(message=f"run {name} is not in {results_folder()}: copy it there"))
            continue
        try:
            checked = check_run(results_folder() / name)
        except InputError as error:
            problems.append(Problem(message=str(error)))
            continue
        found, runs[name] = joined(found, checked.verification), checked.report
    problems += found.problems
    unchecked, notes = list(found.unchecked), [note for note in found.notes if note != NOT_A_SIGNATURE]
    readable = all(each.recomputed for each in found.changed)
    recomputable = readable and _has_its_rules(report)
    problems += [problem for each in everything for problem in _file_problems(each, folder, report)]
    if not problems:
        problems += _plan_problems(report, runs)
    done = [
        f"{counted(len(runs), 'run')}, each against its observations",
        f"{counted(sum(each.file is not None for each in everything), 'fitted file')}, by sha256",
    ]
    intact = report.checksum == mitigation_checksum(written)
    if not problems and not recomputable:
        done.append(f"that those runs are of this plan and these files, and {REPORT} by its checksum")
        unchecked.append("that each change and verdict follows from the runs: their method is gone")
    elif not problems:
        differing = list(_outcome_problems(report, runs, folder))
        if intact and differing and all(is_wording for _, is_wording in differing):
            notes += [_REWORDED, *(f"  {problem.message}" for problem, _ in differing)]
        else:
            problems += (problem for problem, _ in differing)
        done.append("that those runs are of this plan and these files, and each change and verdict from them")
    if not problems and readable and report.rules < RULES:
        notes += _verdicts_of_today(report, runs, folder)
    if not problems and not intact:
        message = f"{REPORT} does not match its checksum: its account of the mitigation was edited"
        problems.append(Problem(message=message, field="checksum"))
    return Verification(
        run=report.run,
        problems=tuple(problems),
        checked=tuple(done),
        unchecked=tuple(dict.fromkeys(unchecked)),
        notes=(*dict.fromkeys(notes), NOT_A_SIGNATURE),
        changed=found.changed,
    )


def _has_its_rules(report: MitigationReport) -> bool:
    """Whether this version can give the changes and verdicts as they were given."""
    measured = {step.metric for plan in report.plan.measured for step in plan.steps}
    of_words = any(is_word_test(metric) for metric in all_metrics() if metric.name in measured)
    return report.rules <= RULES and not (report.rules == 1 and of_words)


def _verdicts_of_today(report: MitigationReport, runs: Mapping[str, Report], folder: Path) -> list[str]:
    today = outcomes(report.plan, _trials(report, runs, folder))
    return [
        f"The rules for verdicts have changed. {stored.label} is stored as {stored.verdict or 'no verdict'}, "
        f"and today gets {own.verdict or 'no verdict'}: {own.reason}"
        for stored, own in zip(report.outcomes, today, strict=True)
        if stored.verdict != own.verdict
    ]


def run_names(report: MitigationReport) -> list[str]:
    after = (name for outcome in with_controls(report) for name in outcome.runs)
    return list(dict.fromkeys([*report.baseline_runs, *after]))


def joined(found: Verification, own: Verification) -> Verification:
    """A mitigation's verification, with what was found in one of its runs."""
    problems = (p.model_copy(update={"message": f"in run {own.run}, {p.message}"}) for p in own.problems)
    return found.model_copy(
        update={
            "problems": (*found.problems, *problems),
            "unchecked": tuple(dict.fromkeys([*found.unchecked, *own.unchecked])),
            "notes": tuple(dict.fromkeys([*own.notes, *found.notes])),
            "changed": (*found.changed, *own.changed),
        }
    )


def _content(outcome: Outcome, folder: Path) -> bytes:
    return read_stored(folder, StoredFile(path=outcome.file or "", sha256=outcome.sha256 or ""))


def _file_problems(outcome: Outcome, folder: Path, report: MitigationReport) -> Iterator[Problem]:
    if outcome.file is None and outcome.status == "failed":
        return
    try:
        if hashlib.sha256(content := _content(outcome, folder)).hexdigest() != outcome.sha256:
            raise InputError(f"{outcome.file} has changed since it was fitted.")
        header = parse_mitigation(content, str(outcome.file)).header
        for planned in (each for each in report.plan.methods if each.label == outcome.label):
            if (header.method, header.provenance) != (planned.method, planned.provenance):
                raise InputError(f"{outcome.file} was not fitted by the plan's method on the plan's data.")
    except InputError as error:
        yield Problem(message=f"{outcome.label}: {error}", field="file")


def _plan_problems(report: MitigationReport, runs: Mapping[str, Report]) -> Iterator[Problem]:
    plan, base = report.plan, [runs[name].plan for name in report.baseline_runs]
    if plan.id != mitigation_id(plan):
        yield Problem(message="the plan does not match its id: it was edited", field="plan")
    if [each.label for each in report.outcomes] != [each.label for each in plan.methods]:
        yield Problem(message="the outcomes are not those of the plan's methods", field="outcomes")
    measured = any(each.status == "ok" for each in with_controls(report))
    if base != list(plan.measured[: None if measured else len(base)]):
        yield Problem(message="the base model's runs are not those of the plan", field="baseline_runs")
    for outcome in with_controls(report):
        own = [runs[name] for name in outcome.runs]
        axes = [each.plan.axis for each in own]
        with_its_file = all(r.model.mitigation and r.model.mitigation.sha256 == outcome.sha256 for r in own)
        paired = set(axes) <= {each.axis for each in base}
        if not (
            with_its_file and paired and (outcome.status == "failed" or axes[:1] == [plan.baseline.axis])
        ):
            yield Problem(
                message=f"{outcome.label}: its runs are not of its file and this plan", field="runs"
            )


def _trials(report: MitigationReport, runs: Mapping[str, Report], folder: Path) -> list[Trial]:
    base = {runs[name].plan.axis: runs[name] for name in report.baseline_runs}

    def trial(outcome: Outcome) -> Trial:
        header = parse_mitigation(_content(outcome, folder), outcome.file).header if outcome.file else None
        return Trial(
            outcome.label,
            header.method if header else outcome.method,
            outcome.file,
            outcome.sha256,
            header.details if header else {},
            list(header.warnings) if header else [],
            [(base[runs[name].plan.axis], runs[name]) for name in outcome.runs],
            (outcome.reason or "It failed.") if outcome.status == "failed" else None,
            trial(outcome.control) if outcome.control else None,
        )

    return list(map(trial, report.outcomes))


def _outcome_problems(
    report: MitigationReport, runs: Mapping[str, Report], folder: Path
) -> Iterator[tuple[Problem, bool]]:
    """Each with whether it is only a matter of wording."""
    again = outcomes(report.plan, _trials(report, runs, folder), rules=report.rules)
    for stored, expected in zip(report.outcomes, again, strict=True):
        found = differences(
            stored.model_dump(mode="json"), expected.model_dump(mode="json"), ROUNDING, stored.label
        )
        for each in found:
            field = each.field.removeprefix(f"{stored.label}.")
            yield problem_of(each, "recomputed as"), bool(_WORDING.fullmatch(field))
