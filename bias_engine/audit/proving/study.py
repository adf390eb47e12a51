"""What the store and `verify` need to know of a proof."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from bias_engine.audit.proving.judging import Seen, judge
from bias_engine.audit.proving.records import PROOF_FORMAT, Judgement, Proof
from bias_engine.core.environment import results_folder
from bias_engine.core.hashing import record_checksum
from bias_engine.core.result import Report
from bias_engine.core.verification import Problem, Verification
from bias_engine.engine.store import RUN, Study, load_observations, load_report
from bias_engine.engine.verifying import ROUNDING, check_run, differences, problem_of


def seen(run: str | Path) -> Seen:
    report = load_report(run)
    return Seen(report, {step.metric: load_observations(run, step.metric) for step in report.plan.steps})


def _audit_folder(proof: Proof) -> Path | None:
    places = (results_folder() / Path(proof.follows).name, Path(proof.plan.folder))
    return next((place for place in places if (place / RUN.file).is_file()), None)


def _problems(proof: Proof, runs: Mapping[str, Report], audit: Path | None) -> Iterator[Problem]:
    plan = proof.plan
    if plan.id != plan.own_id() or plan.follows != proof.follows:
        yield Problem(message="the plan does not match its id: it was edited", field="plan")
    elif [runs[name].plan.id for name in proof.runs] != [each.id for each in plan.plans]:
        yield Problem(message="its runs are not those of its plan", field="runs")
    elif audit is None:
        return
    elif (checked := check_run(audit)).report.checksum != proof.follows_checksum or not checked.verification:
        yield Problem(
            message=f"the audit in {audit} is not as it was when the proof was made", field="follows"
        )
    else:
        again = judge(plan, seen(audit), [seen(name) for name in proof.runs], proof.attempt)
        stored = proof.model_dump(mode="json", include=set(Judgement.model_fields))
        for each in differences(stored, again.model_dump(mode="json"), ROUNDING):
            yield problem_of(each, "recomputed as")


def _check(
    proof: Proof, folder: Path, runs: Mapping[str, Report], of_runs: Verification
) -> tuple[Verification, list[Problem]]:
    audit = _audit_folder(proof) if all(each.recomputed for each in of_runs.changed) else None
    problems = () if of_runs.problems else tuple(_problems(proof, runs, audit))
    follows = "each change and the verdict, from those runs and the audit"
    found = Verification(
        run=proof.run,
        problems=problems,
        checked=("that those runs are of this plan", *[follows] * bool(audit)),
        unchecked=(
            *[f"{follows}: run {proof.follows} is not at hand, or its method is gone"] * (not audit),
            "which other rows were read, and which other fixes were tried, before this one was chosen",
        ),
    )
    return found, [each for each in problems if (each.field or "").startswith(("finding", "faults["))]


PROOF: Study[Proof] = Study(
    noun="proof",
    described="a proof of a fix",
    file="proof.json",
    model=Proof,
    format=PROOF_FORMAT,
    checksum=record_checksum,
    runs=lambda proof: [(side, [run]) for side, run in zip(proof.plan.sides, proof.runs, strict=False)],
    shown=lambda proof: (),
    check=_check,
)
