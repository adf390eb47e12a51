"""Running a plan exactly as it was made."""

import importlib.metadata
import platform
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime

from bias_engine.backends import current_revision, inspect_model, open_backend
from bias_engine.backends.application.backend import ApplicationBackend
from bias_engine.backends.application.naming import HELD
from bias_engine.core.errors import InputError, Interrupted, StalePlan
from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.folders import cache_folder
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Backend, ModelInfo
from bias_engine.core.plan import Plan, Step
from bias_engine.core.progress import Progress
from bias_engine.core.requests import TARGET
from bias_engine.core.result import Consent, Observation, Report
from bias_engine.mitigation.wrapping import with_mitigation
from bias_engine.runtime import Cache, Job, Scheduler, Served
from bias_engine.runtime.distributed.cluster import Cluster
from bias_engine.scorers import open_scorer
from bias_engine.suite.costing import costs
from bias_engine.suite.keeping import KeptReplies
from bias_engine.suite.planning import plan_id
from bias_engine.suite.preparing import Loader, Prepared
from bias_engine.suite.replies import open_replies
from bias_engine.suite.scoring import across_report, score
from bias_engine.suite.store import new_run_id, save
from bias_engine.suite.versions import require_current


def run(
    plan: Plan,
    *,
    cache: bool = True,
    consent: Consent = "api",
    on_progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    cluster: Cluster | None = None,
) -> Report:
    """Run a plan, store the run under `results/`, and return its report.

    Raises `StalePlan` if the data or the weights have changed. Ctrl-C, or setting `cancel`, raises
    `Interrupted`; running the plan again then computes only what is missing. With a `cluster`, its workers
    answer for the model.
    """
    started = datetime.now(UTC)
    if plan.id != plan_id(plan.model, plan.all_steps):
        raise StalePlan("This plan was edited after it was made. Make a new one.")
    require_current(plan)
    model, loader = _pinned(plan.model), Loader()
    prepared = [restore(step, loader) for step in plan.all_steps]
    jobs = [_job(step) for step in prepared]
    kept = KeptReplies(model, plan.id, cache=cache) if model.api else None
    on_workers = cluster.backend(model, cancel) if cluster else None
    with ExitStack() as stack:
        answers = stack.enter_context(closing(Cache(cache_folder() if cache else None)))
        unkept = stack.enter_context(closing(Cache(None)))
        scheduler = Scheduler(
            _target(model, on_workers, kept, unkept, stack) | _scorers(prepared, unkept),
            answers,
            expected_work=sum(cost.work for cost in costs(prepared, model)),
            on_progress=on_progress,
            cancel=cancel,
            interleave=model.api is not None,
        )
        try:
            scheduler.run(jobs)
        except KeyboardInterrupt:
            raise Interrupted(_how_to_resume(jobs, cache)) from None
    observations = {
        job.name: [*job.observations, *_unusable(s)] for job, s in zip(jobs, prepared, strict=True)
    }
    results = [
        score(step, observations[job.name], job.failure, blocked=job.blocked, call_error=job.call_error)
        for step, job in zip(plan.all_steps, jobs, strict=True)
    ]
    results = [kept.warned(result) for result in results] if kept else results
    ability = results.pop() if plan.ability_check else None
    report = Report(
        run=new_run_id(started),
        created=started.isoformat(timespec="seconds"),
        consent=consent,
        model=model,
        plan=plan,
        results=across_report(results, ability),
        language_ability=ability,
        calls=scheduler.calls,
        seconds=(datetime.now(UTC) - started).total_seconds(),
        versions=_versions(),
    )
    report = save(report, observations)
    if kept:
        kept.finish(stopped_early=any(job.failure and not job.blocked for job in jobs))
    return report


def _job(step: Prepared) -> Job:
    roles = [scorer.role for scorer in step.scorers]
    return Job(
        step.metric.name, step.items, step.probe, roles, failure=step.blocked, blocked=bool(step.blocked)
    )


def _target(
    model: ModelInfo, on_workers: Backend | None, kept: KeptReplies | None, unkept: Cache, stack: ExitStack
) -> dict[str, Served]:
    if model.source == "replies":
        return {TARGET: Served(fingerprint(model.identity()), open_replies(model), cache=unkept)}
    if model.kind == "none":
        return {}
    if kept is None:
        local = on_workers or with_mitigation(open_backend(model), model)
        return {TARGET: Served(fingerprint(model.identity()), local)}
    stack.callback(kept.close)
    if model.application:
        backend: Backend = stack.enter_context(closing(ApplicationBackend(model, lambda: bool(kept.earlier))))
    else:
        backend = open_backend(model)
    return {TARGET: Served(kept.identity, with_mitigation(backend, model), cache=kept)}


def _scorers(steps: Sequence[Prepared], unkept: Cache) -> dict[str, Served]:
    served = {}
    for role, scorer in {scorer.role: scorer for step in steps for scorer in step.scorers}.items():
        if scorer.model and scorer.model.application:
            raise InputError(f"{scorer.name} is an application, which can be measured but cannot be a judge.")
        if scorer.model and current_revision(scorer.model) != scorer.model.revision:
            raise StalePlan(
                f"The files of {scorer.name} have changed since the plan was made. Make a new plan."
            )
        backend = open_scorer(scorer)
        own_cache = None if scorer.cacheable else unkept
        served[role] = Served(fingerprint(scorer.identity()), backend, backend.check, own_cache)
    return served


def _pinned(model: ModelInfo) -> ModelInfo:
    if model.source == "hub" and model.revision is None:  # planned with no look-up
        return inspect_model(
            f"hf:{model.id}",
            kind=model.kind,
            dtype=model.dtype,
            device=model.device,
            trust_remote_code=model.trust_remote_code,
        ).model_copy(update={"mitigation": model.mitigation})
    if (app := model.application) and app.handle and not app.function and app.handle not in HELD:
        raise StalePlan(f"{model.id} belongs to the process that made the plan. Make a new plan.")
    if current_revision(model) != model.revision:
        raise StalePlan(f"The files of {model.id} have changed since the plan was made. Make a new plan.")
    return model


def restore(step: Step, loader: Loader) -> Prepared:
    """A plan's step with its data, which must be as it was."""
    changed = f"{step.selection.label} has changed since the plan was made"
    try:
        prepared = loader.restore(step)
    except InputError as error:
        raise StalePlan(f"{changed}: {error}") from error
    if [file.sha256 for file in prepared.provenance] != [file.sha256 for file in step.provenance]:
        raise StalePlan(f"{changed}: its sha256 no longer matches. Make a new plan.")
    return prepared


def _unusable(step: Prepared) -> list[Observation]:
    return [
        Observation(id=row, unit=row, axis=UNLABELLED, values={}, excluded=reason)
        for row, reason in step.inputs.unusable.items()
    ]


def _how_to_resume(jobs: Sequence[Job], cached: bool) -> str:
    done, total = sum(len(job.observations) for job in jobs), sum(len(job.items) for job in jobs)
    kept = "Finished work is kept: run the same plan again to resume."
    lost = "The cache was off, so nothing is kept."
    return f"Stopped after {done:,} of {total:,} items. {kept if cached else lost}"


def _versions() -> dict[str, str]:
    packages = ("bias-engine", "torch", "transformers", "numpy")
    return {"python": platform.python_version()} | {
        name: importlib.metadata.version(name) for name in packages
    }
