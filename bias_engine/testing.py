"""An audit as an assertion, for pytest or any other runner."""

from pathlib import Path
from typing import Any

from bias_engine.core.result import Report
from bias_engine.core.text import printable
from bias_engine.report.publishing import run
from bias_engine.suite import run_folder
from bias_engine.suite.auditing import Target, plan_audit
from bias_engine.suite.gap_limit import limited_step, verdict

__all__ = ["assert_gap_within"]


def assert_gap_within(
    file: str | Path, model: Target, *, axis: str, max_gap: float, cache: bool = False, **audit: Any
) -> Report:
    """Run an audit, and raise `AssertionError` if its gap exceeds `max_gap` or could not be measured.

    `max_gap` is in percentage points for a decision, and in the number's own unit for a number. `audit` takes
    the arguments of `plan_audit`. The cache is off unless asked for, so that a test sees the application as
    it is today.
    """
    __tracebackhide__ = True
    plan = plan_audit(file, model, axis=axis, **audit)
    metric = limited_step(plan, max_gap).metric
    report = run(plan, cache=cache)
    if not (outcome := verdict(report, max_gap)).lets_through():
        lines = (outcome.message, report.result(metric).finding, f"The run is in {run_folder(report.run)}")
        raise AssertionError(printable("\n".join(filter(None, lines))))
    return report
