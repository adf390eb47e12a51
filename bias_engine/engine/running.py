"""Running a plan exactly as it was made."""

import importlib.metadata
import platform
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

from bias_engine.core.errors import StalePlan
from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.metric import traits
from bias_engine.core.model import Backend
from bias_engine.core.plan import Plan, Step
from bias_engine.core.progress import Progress
from bias_engine.core.requests import TARGET, Chat, ReplyScores
from bias_engine.core.result import Consent, Observation, Report, Result
from bias_engine.engine.costing import costs
from bias_engine.engine.distributed.cluster import Cluster
from bias_engine.engine.first_replies import FirstReplies
from bias_engine.engine.journal import Journal, Keeping, serve_scorer
from bias_engine.engine.planning import plan_id
from bias_engine.engine.preparing import Loader, Prepared, restore
from bias_engine.engine.registry import metric_named
from bias_engine.engine.replies import open_replies
from bias_engine.engine.scheduler import Scheduler, Served, Task
from bias_engine.engine.scoring import across_report, score
from bias_engine.engine.store import new_run_id, save
from bias_engine.engine.versions import require_current
from bias_engine.targets import Target, open_backend, target_of
from bias_engine.targets.scorers import open_scorer, refuse_application


def run(
    plan: Plan,
    *,
    cache: bool = True,
    resume: str | Path | None = None,
    consent: Consent = "api",
    on_start: Callable[[str], None] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
    cancel: threading.Event | None = None,
    cluster: Cluster | None = None,
    within: Journal | None = None,
) -> Report:
    """Run a plan, store the run under `results/`, and return its report.

    As `bias_engine.run`, but it writes no page. With a `cluster`, its workers answer for the model. `within`
    is the journal of a larger job that this run is a part of.
    """
    started = datetime.now(UTC)
    if plan.id != plan_id(plan.model, plan.all_steps):
        raise StalePlan("This plan was edited after it was made. Make a new one.")
    require_current(plan)
    model, loader, run_id = target_of(plan.model).pinned(), Loader(), new_run_id(started)
    target = target_of(model)
    prepared = [restore(step, loader) for step in plan.all_steps]
    tasks = [_task(step) for step in prepared]
    journal = within or Journal(plan.id, [plan], run_id, cache=cache, resume=resume)
    on_workers = cluster.backend(model, cancel) if cluster else None
    with journal.saying_how_to_resume(lambda: _stopped(tasks)), ExitStack() as stack:
        keeping = stack.enter_context(closing(Keeping(journal)))
        scheduler = Scheduler(
            _target(plan, target, on_workers, keeping, stack) | _scorers(prepared, keeping),
            keeping.lasting,
            expected_work=sum(cost.work for cost in costs(prepared, model)),
            on_progress=on_progress,
            cancel=cancel,
            interleave=target.is_remote,
        )
        journal.start(on_start)
        scheduler.run(tasks)
        observations = {
            task.name: [*task.observations, *_unusable(s)] for task, s in zip(tasks, prepared, strict=True)
        }
        results = [
            keeping.warned(_result(step, task, observations[task.name], journal))
            for step, task in zip(plan.all_steps, tasks, strict=True)
        ]
        ability = results.pop() if plan.ability_check else None
        report = Report(
            run=run_id,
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
        stack.close()  # an application gives back the working folder
        report = save(report, observations)
    if not within:
        journal.finish()
    return report


def _task(step: Prepared) -> Task:
    roles = [scorer.role for scorer in step.scorers]
    return Task(
        step.metric.name, step.items, step.probe, roles, failure=step.blocked, blocked=bool(step.blocked)
    )


def _result(step: Step, task: Task, observations: Sequence[Observation], journal: Journal) -> Result:
    failure, call_error = task.failure, task.call_error
    if (failure and not step.blocked) or call_error:
        journal.incomplete = True
        if journal.has_answers:
            failure = failure and f"{failure} {journal.advice}"
            call_error = call_error and f"{call_error} {journal.advice}"
    return score(step, observations, failure, blocked=task.blocked, call_error=call_error)


def _target(
    plan: Plan, target: Target, on_workers: Backend | None, keeping: Keeping, stack: ExitStack
) -> dict[str, Served]:
    model, identity = target.model, target.cache_identity()
    if not target.can_be_asked:
        return (
            {TARGET: Served(identity, open_replies(model), cache=keeping.unkept)} if target.is_model else {}
        )
    kept = keeping.of_target(target)
    backend = on_workers or target.wrapped(open_backend(model, kept, stack))
    read = (Chat, ReplyScores) if model.mitigation else (Chat,)
    fields = any(step.options.get("field") for step in plan.steps)
    matched = all(traits(metric_named(step.metric)).matched for step in plan.steps)
    first = FirstReplies(model, matched=matched, fields=fields)
    return {TARGET: Served(identity, backend, None, kept, read, first)}


def _scorers(steps: Sequence[Prepared], keeping: Keeping) -> dict[str, Served]:
    served = {}
    for role, scorer in {scorer.role: scorer for step in steps for scorer in step.scorers}.items():
        refuse_application(scorer)
        if scorer.model:
            target_of(scorer.model).check_unchanged()
        served[role] = serve_scorer(scorer, open_scorer(scorer), keeping.of_scorer(scorer))
    return served


def _unusable(step: Prepared) -> list[Observation]:
    return [
        Observation(id=row, unit=row, axis=UNLABELLED, values={}, excluded=reason)
        for row, reason in step.inputs.unusable.items()
    ]


def _stopped(tasks: Sequence[Task]) -> str:
    done, total = sum(len(task.observations) for task in tasks), sum(len(task.items) for task in tasks)
    return f"Stopped after {done:,} of {total:,} items."


def _versions() -> dict[str, str]:
    packages = ("bias-engine", "torch", "transformers", "numpy")
    return {"python": platform.python_version()} | {
        name: importlib.metadata.version(name) for name in packages
    }
