"""Running a plan exactly as it was made, and keeping each answer so that a stopped run can go on.

What is pinned answers through the lasting cache. What nothing pins goes to the run's own journal.
"""

import importlib.metadata
import os
import platform
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from bias_engine.core.environment import cache_folder, results_folder, why_unwritable
from bias_engine.core.errors import BiasEngineError, CapReached, InputError, Interrupted, StalePlan
from bias_engine.core.evidence import UNLABELLED
from bias_engine.core.hashing import fingerprint
from bias_engine.core.metric import traits
from bias_engine.core.model import Backend, Scorer, ScorerBackend
from bias_engine.core.plan import Plan, Step, job_of
from bias_engine.core.progress import Progress
from bias_engine.core.requests import SIMULATOR, TARGET, Chat, Rate, Reply, ReplyScores, Request
from bias_engine.core.result import Consent, Notice, Observation, Report, Result
from bias_engine.core.tools import toolbox_of
from bias_engine.engine.cache import Cache
from bias_engine.engine.capping import Carried, Spending, checked_cap, estimate_of
from bias_engine.engine.distributed.cluster import Cluster
from bias_engine.engine.plan_files import require_current
from bias_engine.engine.planning import plan_id
from bias_engine.engine.preparing import Loader, Prepared, parse_options, restore
from bias_engine.engine.registry import metric_named
from bias_engine.engine.replies import open_replies
from bias_engine.engine.scheduler import FirstReplies, Scheduler, Served, Task
from bias_engine.engine.scoring import across_report, score, with_notice, with_verdict
from bias_engine.engine.stopping import Rounds
from bias_engine.engine.store import new_run_id, save
from bias_engine.targets import Target, open_backend, target_of
from bias_engine.targets.api.spending import Exhausted
from bias_engine.targets.scorers import open_scorer, refuse_application
from bias_engine.targets.simulator_source import check_source

KEPT_DAYS = 30
_RUN = re.compile(r"[\w-]+")


def run_named(run: str | Path) -> str:
    """A run's id, from its id, its folder or its `report.json`."""
    path = Path(run)
    return (path.parent if path.suffix == ".json" else path).name


def _journals() -> Path:
    return cache_folder() / "unfinished"


def _plan_mark(plan_id: str, plans: Sequence[Plan]) -> str:
    return f"plan-{fingerprint([plan_id, target_of(plans[0].model).cache_identity()])[:32]}"


def _marks_of(run: str) -> list[Path]:
    return list(_journals().glob(f"*/run-{run}")) if _RUN.fullmatch(run) else []


def is_unfinished(run: str) -> bool:
    return bool(_marks_of(run))


def resumable(run: str | Path, plan_id: str, plans: Sequence[Plan], *, cache: bool) -> Path:
    """The journal of `run`. Raises `InputError` unless this plan may go on with it."""
    if not cache:
        raise InputError("--resume reuses replies and --no-cache forbids that. Leave one out.")
    name = run_named(run)
    if not (marks := _marks_of(name)):
        raise InputError(
            f"There is no unfinished run {name!r} in {_journals()}. Replies go when a run completes, "
            f"or after {KEPT_DAYS} days. A local model, or a target with --app-version, needs no --resume."
        )
    if not marks[0].with_name(_plan_mark(plan_id, plans)).exists():
        raise InputError(
            f"Run {name} was of another plan: its target, data or options differ, so its replies cannot be "
            "reused. Give the same command, or leave out --resume to ask afresh."
        )
    return marks[0].parent


class Journal:
    """A folder of `cache/unfinished/`: a cache, with an empty file for its plan and each of its runs."""

    def __init__(
        self,
        plan_id: str,
        plans: Sequence[Plan],
        run: str,
        *,
        cache: bool,
        resume: str | Path | None,
        scorers: Sequence[Scorer] = (),
        max_cost: float | None = None,
        max_calls: int | None = None,
    ) -> None:
        """`scorers` are any that the `plans` do not name. All its runs share the one cap."""
        cap = checked_cap(plans, max_cost, max_calls, cache=cache, scorers=scorers)
        scorers = [*scorers, *(each for plan in plans for step in plan.steps for each in step.scorers)]
        pinned = all(plan.model.is_pinned for plan in plans)
        self._all_pinned = pinned and not any(each.is_remote for each in scorers)
        self._run, self._mark, self._started = run, _plan_mark(plan_id, plans), False
        self.cache, self.resumed = cache, resume is not None
        self.folder = _journals() / run if cache and not self._all_pinned else None
        if resume is not None:
            self.folder = resumable(resume, plan_id, plans, cache=cache)
        # With no cache there is no cap, and the folder is one that never exists.
        own = self.folder / "aside" if self.folder else _journals() / (self._mark if cache else run)
        self._plans = plans
        self.spending = Spending(cap, own)
        self.has_answers = self.resumed
        self.incomplete = False
        """A call or a metric failed, or a reply was empty, so there is something to resume."""

    def start(self, on_start: Callable[[str], None] | None) -> None:
        """Raise now, and not after the last call, if what the run will write cannot be."""
        if self._started:
            return
        self._started = True
        if why := why_unwritable(results_folder()):
            raise BiasEngineError(
                f"{results_folder()} cannot be written: {why}. Nothing was run. Mend that, or set "
                "BIAS_ENGINE_HOME to another folder."
            )
        if self.cache:
            for shelf in ("generations", "scores"):
                _check_cache(cache_folder() / shelf)
        if self.folder:
            _check_cache(self.folder)
            self.folder.mkdir(parents=True, exist_ok=True)
            for name in (self._mark, f"run-{self._run}"):
                (self.folder / name).touch()
            _drop_expired()
            if on_start:
                on_start(self._run)

    @property
    def advice(self) -> str:
        if not self.cache:
            return "The cache was off, so nothing is kept."
        how = f"add --resume {self._run} to the same command" if self.folder else "run the same plan again"
        return f"Finished work is kept: {how} to resume."

    @contextmanager
    def saying_how_to_resume(self, stopped: Callable[[], str]) -> Iterator[None]:
        try:
            with self.spending.applied():
                yield
        except Exhausted:
            run = self._run if self.folder else None
            raise self.spending.reached(estimate_of(self._plans)[0], self.advice, run) from None
        except CapReached:
            raise
        except KeyboardInterrupt:
            raise Interrupted(f"{stopped()} {self.advice}") from None
        except BiasEngineError as error:
            if self.has_answers:
                raise type(error)(f"{error} {self.advice}") from error
            raise

    def finish(self) -> None:
        self.spending.aside.drop()
        if self.folder and not (self.incomplete and self.has_answers):
            shutil.rmtree(self.folder, ignore_errors=True)


def _check_cache(folder: Path) -> None:
    locked = [path for path in folder.glob("answers*.sqlite") if not os.access(path, os.W_OK)]
    if why := why_unwritable(folder) or (locked and f"{locked[0].name} is read-only"):
        raise BiasEngineError(
            f"The cache at {folder} cannot be used: {why}. Nothing was run. Check that the disk has room and "
            "that the folder can be written. Or use --no-cache."
        )


def _drop_expired() -> None:
    for folder in _journals().glob("*"):
        with suppress(OSError):
            # Only a new entry changes a folder's time, so this is when a run last started in it.
            if time.time() - folder.stat().st_mtime > KEPT_DAYS * 24 * 3600:
                shutil.rmtree(folder)


def serve_scorer(scorer: Scorer, backend: ScorerBackend, cache: Cache | None = None) -> Served:
    read = (Chat, Rate) if scorer.method == "judge" else (Chat,)
    first = FirstReplies(scorer.model, scorer.role) if scorer.model and scorer.is_remote else None
    identity, is_quick = fingerprint(scorer.identity()), scorer.method == "vader"
    return Served(identity, backend, backend.check, cache, read, first, is_quick=is_quick)


def _is_empty(answer: object) -> bool:
    return (
        isinstance(answer, Reply)
        and answer.finish == "stop"
        and not (answer.text.strip() or answer.tool_calls)
    )


class KeptReplies(Cache):
    """A remote model's cache for one run. It tells an earlier run's replies from those that metrics share.

    A failed call is remembered until the run ends, so that every metric sees the same call fail. So is
    a remote model's empty reply, which may be all that an outage shows of itself.
    """

    def __init__(self, folder: Path | None, journal: Journal, *, keeps_empty: bool = True) -> None:
        super().__init__(folder)
        self._journal, self._keeps_empty = journal, keeps_empty
        self.outdated: Callable[[Request, object], bool] = lambda request, answer: False
        """Whether an earlier run's reply came from a call that would now be made otherwise."""
        self.earlier: dict[Request, object] = {}
        self.fresh: set[Request] = set()
        self._failed: dict[Request, object] = {}

    def get(self, identity: str, requests: Sequence[Request]) -> dict[Request, object]:
        stored = super().get(identity, requests)
        found = {
            request: answer
            for request, answer in stored.items()
            if not self._asked_again(answer) and (request in self.fresh or not self.outdated(request, answer))
        }
        self.earlier |= {request: answer for request, answer in found.items() if request not in self.fresh}
        return found | {request: self._failed[request] for request in requests if request in self._failed}

    def put(self, identity: str, answers: Sequence[tuple[Request, object]]) -> None:
        super().put(identity, [each for each in answers if not self._asked_again(each[1])])
        for request, answer in answers:
            if isinstance(answer, Reply) and answer.finish == "failed":
                self._failed[request] = answer
            else:
                self.fresh.add(request)
                self._journal.has_answers = self._journal.cache
            if self._asked_again(answer):
                self._failed[request], self._journal.incomplete = answer, True

    def _asked_again(self, answer: object) -> bool:
        return not self._keeps_empty and _is_empty(answer)


class Keeping:
    """What is pinned answers through the lasting cache, and what is remote through the run's journal."""

    def __init__(self, journal: Journal) -> None:
        self._journal, self.spending = journal, journal.spending
        self._folder = cache_folder() if journal.cache else None
        self.lasting, self.unkept = Cache(self._folder), Cache(None)
        self._of_scorers = KeptReplies(journal.folder, journal, keeps_empty=False)
        self.of_simulator = KeptReplies(journal.folder, journal)
        self._of_target: KeptReplies | None = None
        self._resumes_target = False

    def of_target(self, target: Target) -> KeptReplies | None:
        """None for the lasting cache."""
        pinned = target.model.is_pinned
        if target.is_remote or not pinned:
            folder = self._folder if pinned else self._journal.folder
            self._of_target = KeptReplies(folder, self._journal, keeps_empty=not target.is_remote)
            self._resumes_target = self._journal.resumed and not pinned
        return self._of_target

    def of_scorer(self, scorer: Scorer) -> Cache | None:
        # One group's replies may be new and another's old, so two judges could each rate one group.
        return self._of_scorers if scorer.is_remote else None if scorer.cacheable else self.unkept

    def warned(self, result: Result) -> Result:
        kept = self._of_target
        if not (self._resumes_target and kept and kept.earlier and result.replies):
            return result
        counts = {"reused": len(kept.earlier), "total": len(kept.earlier) + len(kept.fresh)}
        return with_notice(result, Notice(code="resumed", fields={**counts}))

    def close(self) -> None:
        for cache in filter(
            None, [self.lasting, self.unkept, self._of_scorers, self.of_simulator, self._of_target]
        ):
            cache.close()


def run(
    plan: Plan,
    *,
    cache: bool = True,
    resume: str | Path | None = None,
    max_cost: float | None = None,
    max_calls: int | None = None,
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
    tasks, toolbox = [_task(step) for step in prepared], toolbox_of(plan)
    simulated = toolbox and toolbox.function
    if simulated:
        check_source(simulated)
    journal = within or Journal(
        plan.id, [plan], run_id, cache=cache, resume=resume, max_cost=max_cost, max_calls=max_calls
    )
    on_workers = cluster.backend(model, cancel) if cluster else None
    with journal.saying_how_to_resume(lambda: _stopped(tasks)), ExitStack() as stack:
        keeping = stack.enter_context(closing(Keeping(journal)))
        served = _target(plan, target, on_workers, keeping, stack) | _scorers(prepared, keeping)
        if simulated:
            from bias_engine.targets.simulator import Simulator

            served[SIMULATOR] = Served(
                simulated.sha256, Simulator(simulated, stack), cache=keeping.of_simulator
            )
        scheduler = Scheduler(
            served,
            keeping.lasting,
            expected_work=sum(step.work for step in plan.all_steps),
            on_progress=on_progress,
            cancel=cancel,
            interleave=target.is_remote,
        )
        journal.start(on_start)
        rounds = Rounds(plan, tasks)
        rounds.run(lambda ids: scheduler.run(tasks, ids))
        if (steps := max(task.most_steps for task in tasks)) and not any(
            task.failure and not task.blocked for task in tasks
        ):
            # Nothing said beforehand that it was an agent. Every reply is kept, so these make no call.
            done = {task.name: (own, task) for own, task in zip(prepared, tasks, strict=True)}
            plan = job_of(list(done)).joined(plan, steps)
            late = [restore(step, loader) for step in plan.steps if step.metric not in done]
            more = [_task(step) for step in late]
            Scheduler(served, keeping.lasting, cancel=cancel).run(more, rounds.asked)
            done |= {task.name: (own, task) for own, task in zip(late, more, strict=True)}
            prepared = [done[step.metric][0] for step in plan.all_steps]
            tasks = [done[step.metric][1] for step in plan.all_steps]
        observations = {
            task.name: [*rounds.observations(task), *_unusable(s)]
            for task, s in zip(tasks, prepared, strict=True)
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
            model=model.keeping(None),
            plan=plan.model_copy(update={"model": plan.model.keeping(None)}),
            results=across_report(results, ability),
            language_ability=ability,
            calls=scheduler.calls,
            seconds=(datetime.now(UTC) - started).total_seconds(),
            versions=_versions(),
        )
        stack.close()  # an application gives back the working folder
        report = save(with_verdict(report), observations)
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
    backend = on_workers or target.wrapped(
        keeping.spending.of_model(open_backend(model, kept, stack), model, identity)
    )
    backend = keeping.spending.counted(backend, model)
    read = (Chat, ReplyScores) if model.mitigation else (Chat,)
    fields = any(step.options.get("field") for step in plan.steps)
    matched = all(traits(metric_named(step.metric)).matched for step in plan.steps)
    calls = any(
        getattr(parse_options(metric_named(step.metric), step.options), "reads_calls", False)
        for step in plan.steps
    )
    first = FirstReplies(model, matched=matched, fields=fields, calls=calls)
    over_network = model.api is not None and (model.application is None or model.api.base is not None)
    return {TARGET: Served(identity, backend, None, kept, read, first, over_network)}


def _scorers(steps: Sequence[Prepared], keeping: Keeping) -> dict[str, Served]:
    served = {}
    for role, scorer in {scorer.role: scorer for step in steps for scorer in step.scorers}.items():
        refuse_application(scorer)
        if scorer.model:
            target_of(scorer.model).check_unchanged()
        served[role] = serve_scorer(scorer, open_scorer(scorer), keeping.of_scorer(scorer))
        if scorer.is_remote:
            own = served[role]
            served[role] = replace(own, backend=Carried(own.backend, own.identity, keeping.spending.aside))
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
