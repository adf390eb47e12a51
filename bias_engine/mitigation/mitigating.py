"""A mitigation, and the page that is written beside its report."""

import threading
from collections.abc import Callable
from pathlib import Path

from bias_engine.core.progress import Progress
from bias_engine.core.result import Consent
from bias_engine.engine.distributed.cluster import cluster_for
from bias_engine.mitigation import measuring as mitigating
from bias_engine.mitigation.measuring.study import MITIGATION
from bias_engine.mitigation.records import MitigationPlan, MitigationReport
from bias_engine.render.exporting import write_page


def mitigate(
    plan: MitigationPlan,
    *,
    cache: bool = True,
    resume: str | Path | None = None,
    consent: Consent = "api",
    on_start: Callable[[str], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
) -> MitigationReport:
    """Fit each method, measure before and after, store it all under `results/`, and return the report.

    Raises `StalePlan` if the data or the weights have changed. Ctrl-C, or setting `cancel`, raises
    `Interrupted`, which says how to go on. `resume`, `on_start`, `workers` and `ray_address` are as for
    `run`, and serve the measuring. Methods are fitted in this process.
    """
    with cluster_for(plan.baseline.model, workers, ray_address) as cluster:
        report = mitigating.mitigate(
            plan,
            cache=cache,
            resume=resume,
            on_start=on_start,
            consent=consent,
            on_progress=on_progress,
            cancel=cancel,
            cluster=cluster,
        )
    write_page(report, mitigating.mitigation_folder(report.run) / MITIGATION.file)
    return report
