"""A run, and the page that is written beside its report."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, overload

from bias_engine.commands.groups import run_group
from bias_engine.core.group import GroupReport
from bias_engine.core.plan import Plan, PlanGroup
from bias_engine.core.progress import Progress
from bias_engine.core.result import Consent, Report
from bias_engine.engine import running
from bias_engine.engine.distributed.cluster import cluster_for
from bias_engine.engine.store import run_folder
from bias_engine.render.exporting import write_page


@overload
def run(plan: Plan, **options: Any) -> Report: ...
@overload
def run(plan: PlanGroup, **options: Any) -> GroupReport: ...
def run(  # type: ignore[misc]
    plan: Plan | PlanGroup,
    *,
    cache: bool = True,
    resume: str | Path | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
    consent: Consent = "api",
    on_start: Callable[[str], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> Report | GroupReport:
    """Run a plan, store the run under `results/`, and return its report.

    Raises `StalePlan` if the data or the weights have changed. Ctrl-C, or setting `cancel`, raises
    `Interrupted`, which says how to go on. A local model's answers are in the cache. An API or an application
    is asked afresh, unless it has a version, or `resume` names an unfinished run of this plan. `on_start` is
    given that name before the first call, for a process that may be killed.

    `max_cost`, in US dollars, and `max_calls` cap what this call spends; cached answers are free. At the cap
    it raises `CapReached`, whose `run` is the one to `resume`.

    `workers` copies of a local model share the work through Ray: on this machine, or on the running cluster
    at `ray_address`.

    A plan for several models runs them in turn, under one cap, and gives a `GroupReport` with their `reports`
    and `comparison`. A model that fails gives a warning and is listed in `failed`, and the others go on.
    """
    options: dict[str, Any] = {
        "cache": cache,
        "resume": resume,
        "max_cost": max_cost,
        "max_calls": max_calls,
        "on_start": on_start,
        "consent": consent,
        "on_progress": on_progress,
        "cancel": cancel,
    }
    if isinstance(plan, PlanGroup):
        return run_group(plan, workers=workers, ray_address=ray_address, **options)
    with cluster_for(plan.model, workers, ray_address) as cluster:
        report = running.run(plan, cluster=cluster, **options)
    write_page(report, run_folder(report.run) / "report.json")
    return report
