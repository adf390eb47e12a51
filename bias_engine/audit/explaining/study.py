"""What the store and `verify` need to know of an explanation."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from bias_engine.audit.explaining.judging import Inquiry
from bias_engine.audit.explaining.records import EXPLANATION_FORMAT, Explanation
from bias_engine.audit.explaining.wording import conclusions
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import record_checksum
from bias_engine.core.result import Observation, Report
from bias_engine.core.verification import Problem, Verification
from bias_engine.engine.store import Study, load_observations
from bias_engine.engine.verifying import ROUNDING, differences, problem_of

_WORDING = re.compile(r"finding|next_command|parts\[\d+]\.(reading|name)")


def _problems(record: Explanation, runs: Mapping[str, Report]) -> Iterator[Problem]:
    plan = record.plan

    def stored(name: str) -> list[Observation]:
        if (run := record.runs[name]) is None:
            return []
        if runs[run].plan.id != (planned := plan.plans[plan.experiments[name]]).id:
            raise InputError(f"run {run} is not the experiment that the plan has")
        return load_observations(runs[run], planned.steps[0].metric)

    if plan.id != plan.own_id() or plan.follows != record.follows:
        yield Problem(message="the plan does not match its id: it was edited", field="plan")
        return
    try:
        expected = record.model_copy(update=conclusions(Inquiry.made(plan, stored)))
    except (InputError, LookupError):
        yield Problem(message="its runs are not the experiments that its plan calls for", field="runs")
        return
    for each in differences(record.model_dump(mode="json"), expected.model_dump(mode="json"), ROUNDING):
        yield problem_of(each, "recomputed as")


def _check(
    record: Explanation, folder: Path, runs: Mapping[str, Report], of_runs: Verification
) -> tuple[Verification, list[Problem]]:
    claim = "that those runs are the plan's experiments, and each part's figures and verdict from them"
    if of_runs.problems or not all(each.recomputed for each in of_runs.changed):
        return Verification(run=record.run, unchecked=(claim,)), []
    problems = tuple(_problems(record, runs))
    wording = [each for each in problems if _WORDING.fullmatch(each.field or "")]
    return Verification(run=record.run, problems=problems, checked=(claim,)), wording


EXPLANATION: Study[Explanation] = Study(
    noun="explanation",
    described="an explanation of an audit",
    file="explanation.json",
    model=Explanation,
    format=EXPLANATION_FORMAT,
    checksum=record_checksum,
    runs=lambda record: [(name, [run]) for name, run in record.runs.items() if run],
    shown=lambda record: (),
    check=_check,
)
