"""From a file to stored tables."""

from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from bias_engine.audit.impact.counting import count
from bias_engine.audit.impact.records import ImpactReport
from bias_engine.audit.impact.spec import ImpactSpec
from bias_engine.audit.impact.study import IMPACT
from bias_engine.audit.impact.tables import tables_of, warnings_of
from bias_engine.core.settings import with_keywords
from bias_engine.engine.store import new_run_id
from bias_engine.render.exporting import export_report, write_page

NO_CLAIM = (
    "These tables follow the arithmetic of New York City's Local Law 144 (6 RCNY 5-301). They are not a bias "
    "audit under that law, which takes an independent auditor, and they make no claim of compliance with it "
    "or with any other."
)


@with_keywords
def impact(file: str | Path, *, spec: ImpactSpec) -> ImpactReport:
    """Selection or scoring rates and impact ratios, from a table with a row for each person.

    There is a table for each column in `by`, and one for their intersections. The report is stored under
    `results/`, with its page and a workbook. No model is called.
    """
    started = datetime.now(UTC)
    counts, digest = count(str(file), spec)
    tables = tables_of(counts, spec)
    report = IMPACT.write(
        ImpactReport(
            run=new_run_id(started),
            created=started.isoformat(timespec="seconds"),
            file=str(file),
            sha256=digest,
            settings=spec.stored("impact").settings,
            rate="scoring" if spec.score else "selection",
            tables=tables,
            warnings=list(warnings_of(counts, tables)),
            notice=NO_CLAIM,
            counts=counts,
            versions={"bias-engine": version("bias-engine")},
        )
    )
    record = IMPACT.folder(report.run) / IMPACT.file
    write_page(report, record)
    export_report(record, "xlsx")
    return report
