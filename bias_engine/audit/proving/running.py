"""Running a proof's plan exactly as it was made."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from bias_engine.audit.again import Audited
from bias_engine.audit.proving.judging import judge
from bias_engine.audit.proving.records import Proof, ProofPlan
from bias_engine.audit.proving.rows import attempt
from bias_engine.audit.proving.study import PROOF, seen
from bias_engine.core.environment import results_folder, why_unwritable
from bias_engine.core.errors import BiasEngineError, StalePlan
from bias_engine.core.progress import Count, Progress
from bias_engine.core.result import Consent
from bias_engine.engine.distributed.cluster import cluster_for
from bias_engine.engine.running import Journal, run
from bias_engine.engine.sequels import sequels_of
from bias_engine.engine.store import new_run_id
from bias_engine.render.exporting import add_to_run, write_page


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
    if plan.id != plan.own_id:
        raise StalePlan("This plan was edited after it was made. Make a new one.")
    audit, run_id = Audited.open(plan.folder), new_run_id(started)
    if audit.report.run != plan.follows:
        raise StalePlan(f"{plan.folder} no longer holds run {plan.follows}. Make a new plan.")
    if why := why_unwritable(audit.folder):
        raise BiasEngineError(f"A proof is kept with its audit, and {audit.folder} cannot be written: {why}.")
    stored = seen(audit.folder)
    # A journal keeps replies only if the first of its plans needs that.
    ordered = sorted(plan.plans, key=lambda each: each.model.is_pinned)
    journal = Journal(
        plan.id, ordered, run_id, cache=cache, resume=resume, max_cost=max_cost, max_calls=max_calls
    )
    sides = list(zip(plan.sides, plan.plans, strict=True))
    counts = {f"{side}: {step.metric}": Count(0, step.items) for side, own in sides for step in own.steps}
    journal.start(on_start)
    runs = []
    for side, own in sides:

        def follow(progress: Progress, side: str = side) -> None:
            counts.update({f"{side}: {metric}": count for metric, count in progress.metrics.items()})
            if on_progress:
                on_progress(Progress(dict(counts), progress.seconds_left if side == plan.sides[-1] else None))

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
    with journal.saying_how_to_resume(lambda: "Stopped."):
        proof = PROOF.write(proof)
        add_to_run(proof, audit.folder)
    journal.finish()
    write_page(proof, results_folder() / run_id / PROOF.file)
    return proof
