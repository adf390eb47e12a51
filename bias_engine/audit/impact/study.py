"""What the store and `verify` need to know of impact tables."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from bias_engine.audit.impact.counting import count
from bias_engine.audit.impact.records import IMPACT_FORMAT, ImpactReport
from bias_engine.audit.impact.spec import ImpactSpec
from bias_engine.audit.impact.tables import tables_of
from bias_engine.core.errors import InputError
from bias_engine.core.hashing import file_sha256, record_checksum
from bias_engine.core.result import Report
from bias_engine.core.verification import Problem, Verification
from bias_engine.datasets.tables.streaming import BYTES
from bias_engine.engine.store import Study
from bias_engine.engine.verifying import ROUNDING, differences, problem_of


def _is_at_hand(report: ImpactReport) -> bool:
    with suppress(OSError, ValueError, RuntimeError):
        path = Path(report.file).expanduser()
        return path.is_file() and path.stat().st_size <= BYTES and file_sha256(path) == report.sha256
    return False


def _problems(report: ImpactReport, *, recount: bool) -> Iterator[Problem]:
    try:
        spec = ImpactSpec.of(report.settings)
        again = {"tables": tables_of(report.counts, spec)}
        expected = report.model_copy(
            update=again | ({"counts": count(report.file, spec)[0]} if recount else {})
        )
    except (InputError, LookupError, ArithmeticError, ValueError):
        yield Problem(message="its settings and its counts do not give any tables", field="settings")
        return
    for each in differences(report.model_dump(mode="json"), expected.model_dump(mode="json"), ROUNDING):
        yield problem_of(each, "recomputed as")


def _check(
    report: ImpactReport, folder: Path, runs: Mapping[str, Report], of_runs: Verification
) -> tuple[Verification, list[Problem]]:
    at_hand = _is_at_hand(report)
    problems = tuple(_problems(report, recount=at_hand))
    counts = f"that the counts are those of {report.file}"
    found = Verification(
        run=report.run,
        problems=problems,
        checked=(
            "each rate, ratio and interval, from the counts",
            *[f"{counts}, by its sha256 and by counting again"] * at_hand,
        ),
        unchecked=() if at_hand else (f"{counts}, which is not here or has changed since",),
    )
    return found, [each for each in problems if (each.field or "").endswith(".note")]


IMPACT: Study[ImpactReport] = Study(
    noun="report of impact ratios",
    described="a report of impact ratios",
    file="impact.json",
    model=ImpactReport,
    format=IMPACT_FORMAT,
    checksum=record_checksum,
    runs=lambda report: (),
    shown=lambda report: (),
    check=_check,
)
