"""What the store and `verify` need to know of a mitigation: its runs, its fitted files and its verdicts."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from bias_engine.core.errors import InputError
from bias_engine.core.hashing import record_checksum, sha256
from bias_engine.core.result import Report, StoredFile
from bias_engine.core.text import counted
from bias_engine.core.verification import Problem, Verification
from bias_engine.engine.registry import all_metrics
from bias_engine.engine.store import Study, read_stored
from bias_engine.engine.verifying import ROUNDING, differences, problem_of
from bias_engine.mitigation.declaration import parse_mitigation
from bias_engine.mitigation.outcomes import Trial, outcomes, with_controls
from bias_engine.mitigation.planning import mitigation_id
from bias_engine.mitigation.records import MITIGATION_FORMAT, RULES, MitigationReport, Outcome

_WORDING = re.compile(
    r"(control\.)?((changes|other_scores|accuracies|side_effects)\[\d+]\.|utility\.)?"
    r"(reason|note|warnings|deviations)(\[\d+]|\.length)?"
)


def load_mitigation_report(run: str | Path) -> MitigationReport:
    """Open what `mitigate` stored, by its id or its folder."""
    return MITIGATION.read(run)[0]


def mitigation_folder(run: str | Path) -> Path:
    return MITIGATION.folder(run)


def _runs(report: MitigationReport) -> list[tuple[str, list[str]]]:
    return [("base model", report.baseline_runs), *((o.label, o.runs) for o in with_controls(report))]


def _check(
    report: MitigationReport, folder: Path, runs: Mapping[str, Report], of_runs: Verification
) -> tuple[Verification, list[Problem]]:
    everything, readable = with_controls(report), all(each.recomputed for each in of_runs.changed)
    problems = [problem for each in everything for problem in _file_problems(each, folder, report)]
    checked = [f"{counted(sum(each.file is not None for each in everything), 'fitted file')}, by sha256"]
    unchecked, wording, notes = ["that each fit follows from its data"], [], []
    if not (of_runs.problems or problems or (problems := [*_plan_problems(report, runs)])):
        tied = "that those runs are of this plan and these files, and"
        if readable and _has_its_rules(report):
            differing = [*_outcome_problems(report, runs, folder)]
            problems, wording = [p for p, _ in differing], [p for p, is_wording in differing if is_wording]
            checked.append(f"{tied} each change and verdict from them")
        else:
            checked.append(f"{tied} {MITIGATION.file} by its checksum")
            unchecked.append("that each change and verdict follows from the runs: their method is gone")
        if problems == wording and readable and report.rules < RULES:
            notes = _verdicts_of_today(report, runs, folder)
    found = Verification(
        run=report.run,
        problems=tuple(problems),
        checked=tuple(checked),
        unchecked=tuple(unchecked),
        notes=tuple(notes),
    )
    return found, wording


def _has_its_rules(report: MitigationReport) -> bool:
    """Whether this version can give the changes and verdicts as they were given."""
    measured = {step.metric for plan in report.plan.measured for step in plan.steps}
    of_words = any(metric.pairing for metric in all_metrics() if metric.name in measured)
    return report.rules <= RULES and not (report.rules == 1 and of_words)


def _verdicts_of_today(report: MitigationReport, runs: Mapping[str, Report], folder: Path) -> list[str]:
    today = outcomes(report.plan, _trials(report, runs, folder))
    return [
        f"The rules for verdicts have changed. {stored.label} is stored as {stored.verdict or 'no verdict'}, "
        f"and today gets {own.verdict or 'no verdict'}: {own.reason}"
        for stored, own in zip(report.outcomes, today, strict=True)
        if stored.verdict != own.verdict
    ]


def _content(outcome: Outcome, folder: Path) -> bytes:
    return read_stored(folder, StoredFile(path=outcome.file or "", sha256=outcome.sha256 or ""))


def _file_problems(outcome: Outcome, folder: Path, report: MitigationReport) -> Iterator[Problem]:
    if outcome.file is None and outcome.status == "failed":
        return
    try:
        if sha256(content := _content(outcome, folder)) != outcome.sha256:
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


MITIGATION: Study[MitigationReport] = Study(
    noun="mitigation",
    described="a report of a mitigation",
    file="mitigation.json",
    model=MitigationReport,
    format=MITIGATION_FORMAT,
    checksum=record_checksum,
    runs=_runs,
    shown=with_controls,
    check=_check,
)
