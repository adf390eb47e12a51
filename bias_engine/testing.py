"""An audit as an assertion, for pytest or any other runner."""

import warnings
from pathlib import Path
from typing import get_args

from bias_engine.audit.gates import Gates
from bias_engine.audit.planning import Target, plan_audit
from bias_engine.audit.spec import AuditedTarget, AuditSpec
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
    max_gap: float | None = None,
    min_ratio: float | None = None,
    undecided: Undecided = "fail",
    cache: bool = True,
    resume: str | Path | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
    spec: AuditSpec,
    target: AuditedTarget,
    live: bool = True,
) -> Report:
    """Run an audit, and raise `AssertionError` unless its gap is shown to be within `max_gap`.

    `max_gap` is in percentage points for a decision, and in the number's own unit for a number.
    `min_ratio`, with it or alone, is the least impact ratio of a decision, such as 0.8. With
    `undecided="pass"`, too little evidence is only a warning. The other arguments are those of `plan_audit`.
    An application is asked afresh unless it is given an `app_version`, or a run to `resume`.
    `max_cost` and `max_calls` are as for `run`: at the cap it raises `CapReached`, so the test fails.
    """
    __tracebackhide__ = True
    if undecided not in get_args(Undecided):
        raise InputError(f'`undecided` is "fail" or "pass", not {undecided!r}.')
    limits = {"fail_above": max_gap, "fail_below_ratio": min_ratio}
    for name, limit in limits.items():
        if limit is not None and getattr(spec, name) not in (None, limit):
            raise InputError(f"`{name}` is another name for a limit that is already given. Keep one.")
    spec = spec.replacing(**{name: limit for name, limit in limits.items() if limit is not None})
    if not (gates := Gates(spec.fail_above, spec.fail_below_ratio)).flags:
        raise InputError("Give a limit to hold the audit to: `max_gap`, `min_ratio` or both.")
    plan = plan_audit(file, model, **spec.given(), **target.given(), live=live)
    report = run(plan, cache=cache, resume=resume, max_cost=max_cost, max_calls=max_calls)
    outcome = report.verdict
    assert outcome
    if not outcome.lets_through(undecided):
        findings = (report.result(metric).finding for metric in gates.metrics(plan))
        lines = (outcome.message, *findings, f"The run is in {run_folder(report.run)}")
        raise AssertionError(printable("\n".join(filter(None, lines))))
    if outcome.outcome == "undecided":
        warnings.warn(outcome.message, stacklevel=3)
    return report
