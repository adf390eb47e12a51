"""Running a proof's plan exactly as it was made."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from bias_engine.audit.following import Tally, audit_of, finished
from bias_engine.audit.proving.judging import judge
from bias_engine.audit.proving.records import Proof, ProofPlan
from bias_engine.audit.proving.rows import attempt
from bias_engine.audit.proving.study import PROOF, seen
from bias_engine.core.plan import Plan
from bias_engine.core.progress import Progress
from bias_engine.core.result import Consent
from bias_engine.engine.distributed.cluster import cluster_for
from bias_engine.engine.running import Journal, run
from bias_engine.engine.sequels import sequels_of
from bias_engine.engine.store import new_run_id


def prove(
    plan: ProofPlan,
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
) -> Proof:
    """Run a plan from `plan_proof`, store the proof under `results/` and beside its audit, and return it.

    The keywords are those of `run`. `proof.proved` says whether the fix is proved, and `proof.finding` why.
    """
    started = datetime.now(UTC)
    audit, run_id = audit_of(plan), new_run_id(started)
    stored = seen(audit.folder)
    # A journal keeps replies only if the first of its plans needs that.
    ordered = sorted(plan.plans, key=lambda each: each.model.is_pinned)
    journal = Journal(
        plan.id, ordered, run_id, cache=cache, resume=resume, max_cost=max_cost, max_calls=max_calls
    )
    sides: dict[str, Plan] = dict(zip(plan.sides, plan.plans, strict=True))
    tally, runs = Tally(sides, on_progress), []
    journal.start(on_start)
    for side, own in sides.items():
        follow = tally.following(side, last=side == plan.sides[-1])
        shared = own.model == plan.plans[-1].model  # the workers are copies of the changed model
        with cluster_for(own.model, *((workers, ray_address) if shared else (None, None))) as cluster:
            report = run(
                own, within=journal, consent=consent, on_progress=follow, cancel=cancel, cluster=cluster
            )
        runs.append(report.run)
    # Counted now, since one plan can be run many times.
    number = attempt(plan, [each for each in sequels_of(audit.folder) if isinstance(each, Proof)])
    proof = Proof(
        run=run_id,
        created=started.isoformat(timespec="seconds"),
        follows=plan.follows,
        follows_checksum=audit.report.checksum,
        plan=plan,
        runs=tuple(runs),
        attempt=number,
        **dict(judge(plan, stored, [seen(name) for name in runs], number)),
    )
    return finished(proof, PROOF, audit, journal)
