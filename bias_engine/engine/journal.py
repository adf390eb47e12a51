"""Which cache each model of a run answers through. What nothing pins goes to the run's own journal."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bias_engine.core.answers import Reply
from bias_engine.core.errors import BiasEngineError, InputError, Interrupted
from bias_engine.core.folders import cache_folder, results_folder, why_unwritable
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Scorer, ScorerBackend
from bias_engine.core.plan import Plan
from bias_engine.core.requests import Chat, Rate, Request
from bias_engine.core.result import Notice, Result
from bias_engine.engine.cache import Cache
from bias_engine.engine.first_replies import FirstReplies
from bias_engine.engine.scheduler import Served
from bias_engine.engine.scoring import with_notice
from bias_engine.targets import Target, target_of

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
    ) -> None:
        """`scorers` are any that the `plans` do not name."""
        scorers = [*scorers, *(each for plan in plans for step in plan.steps for each in step.scorers)]
        self._all_pinned = plans[0].model.is_pinned and not any(each.is_remote for each in scorers)
        self._run, self._mark, self._started = run, _plan_mark(plan_id, plans), False
        self.cache, self.resumed = cache, resume is not None
        self.folder = _journals() / run if cache and not self._all_pinned else None
        if resume is not None:
            self.folder = resumable(resume, plan_id, plans, cache=cache)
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
            yield
        except KeyboardInterrupt:
            raise Interrupted(f"{stopped()} {self.advice}") from None
        except BiasEngineError as error:
            if self.has_answers:
                raise type(error)(f"{error} {self.advice}") from error
            raise

    def finish(self) -> None:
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
    return Served(fingerprint(scorer.identity()), backend, backend.check, cache, read, first)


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
        self._journal = journal
        self._folder = cache_folder() if journal.cache else None
        self.lasting, self.unkept = Cache(self._folder), Cache(None)
        self._of_scorers = KeptReplies(journal.folder, journal, keeps_empty=False)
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
        for cache in filter(None, [self.lasting, self.unkept, self._of_scorers, self._of_target]):
            cache.close()
