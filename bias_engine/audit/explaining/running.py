"""Running the experiments of an explanation."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from bias_engine.audit.explaining.judging import Inquiry
from bias_engine.audit.explaining.outages import Watch
from bias_engine.audit.explaining.planning import plan_explanation
from bias_engine.audit.explaining.records import BASELINE, Explanation, ExplanationPlan
from bias_engine.audit.explaining.study import EXPLANATION
from bias_engine.audit.explaining.wording import conclusions
from bias_engine.audit.following import Tally, audit_of, finished
from bias_engine.core.errors import Interrupted
from bias_engine.core.plan import Plan
from bias_engine.core.progress import Progress
from bias_engine.core.result import Consent, Observation, Report
from bias_engine.engine.distributed.cluster import cluster_for
from bias_engine.engine.running import Journal, run
from bias_engine.engine.store import load_observations, new_run_id


def explain(
    plan: ExplanationPlan | Report | str | Path,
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
) -> Explanation:
    """Make the experiments, store the explanation under `results/` and beside its audit, and return it.

    `plan` is from `plan_explanation`. Given an audit instead, it plans with the defaults and calls whatever
    function or endpoint that audit names, asking nobody. The keywords are those of `run`.
    """
    started = datetime.now(UTC)
    planned = plan if isinstance(plan, ExplanationPlan) else plan_explanation(plan)
    audit, run_id = audit_of(planned), new_run_id(started)
    plans = planned.plans or (audit.report.plan,)
    caps = (max_cost, max_calls) if planned.plans else (None, None)
    journal = Journal(
        planned.id, plans, run_id, cache=cache, resume=resume, max_cost=caps[0], max_calls=caps[1]
    )
    likely = {at for name, at in planned.experiments.items() if name not in planned.if_needed}
    tally = Tally({str(at): plans[at] for at in likely}, on_progress)
    reports: dict[int, Report] = {}
    watch = Watch(audit, journal)
    with cluster_for(plans[0].model, workers, ray_address) as cluster:

        def asked(own: Plan, follow: Callable[[Progress], None] | None = None) -> Report:
            journal.start(on_start)
            return run(
                own, within=journal, consent=consent, on_progress=follow, cancel=cancel, cluster=cluster
            )

        def made(at: int) -> Report:
            follow = tally.following(str(at))
            report = asked(plans[at], follow)
            if not watch.lost_replies(report):
                return report
            if at == planned.experiments[BASELINE]:
                raise watch.outage(report)
            # The changed prompt is to blame only if it fails again, between two answers to the unchanged one.
            watch.require_answers(reports[planned.experiments[BASELINE]], asked)
            if watch.lost_replies(report := asked(plans[at], follow)):
                watch.require_answers(reports[planned.experiments[BASELINE]], asked)
            return report

        def ask(name: str) -> list[Observation]:
            if (at := planned.experiments[name]) not in reports:
                reports[at] = made(at)
            return load_observations(reports[at], plans[at].steps[0].metric)

        try:
            inquiry = Inquiry.made(planned, ask)
        except KeyboardInterrupt:
            raise Interrupted(f"Stopped. {journal.advice}") from None
    runs = {name: reports[planned.experiments[name]].run for name in inquiry.runs}
    found = Explanation(
        run=run_id,
        created=started.isoformat(timespec="seconds"),
        follows=planned.follows,
        follows_checksum=planned.follows_checksum,
        consent=consent,
        plan=planned,
        runs=runs,
        **conclusions(inquiry),
    )
    return finished(found, EXPLANATION, audit, journal)
