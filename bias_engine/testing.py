"""An audit as an assertion, for pytest or any other runner."""

import warnings
from pathlib import Path
from typing import get_args

from bias_engine.audit.planning import Target, plan_audit
from bias_engine.audit.spec import AuditedTarget, AuditSpec
from bias_engine.audit.verdict import limited_step, verdict, with_limit
from bias_engine.commands.running import run
from bias_engine.core.errors import InputError
from bias_engine.core.gate import Undecided
from bias_engine.core.result import Report
from bias_engine.core.settings import with_keywords
from bias_engine.core.text import printable
from bias_engine.engine.store import run_folder


@with_keywords
def assert_gap_within(
    file: str | Path,
    model: Target,
    *,
    max_gap: float,
    undecided: Undecided = "fail",
    cache: bool = True,
    resume: str | Path | None = None,
    spec: AuditSpec,
    target: AuditedTarget,
    live: bool = True,
) -> Report:
    """Run an audit, and raise `AssertionError` unless its gap is shown to be within `max_gap`.

    `max_gap` is in percentage points for a decision, and in the number's own unit for a number. With
    `undecided="pass"`, too little evidence is only a warning. The other arguments are those of `plan_audit`.
    An application is asked afresh unless it is given an `app_version`, or a run to `resume`.
    """
    __tracebackhide__ = True
    if undecided not in get_args(Undecided):
        raise InputError(f'`undecided` is "fail" or "pass", not {undecided!r}.')
    plan = with_limit(plan_audit(file, model, **spec.given(), **target.given(), live=live), max_gap)
    metric = limited_step(plan, max_gap).metric
    report = run(plan, cache=cache, resume=resume)
    if not (outcome := verdict(report, max_gap)).lets_through(undecided):
        lines = (outcome.message, report.result(metric).finding, f"The run is in {run_folder(report.run)}")
        raise AssertionError(printable("\n".join(filter(None, lines))))
    if outcome.outcome == "undecided":
        warnings.warn(outcome.message, stacklevel=3)
    return report
