"""A run's own store of the replies that nothing pins, which only `--resume` opens again."""

import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from bias_engine.backends import target_of
from bias_engine.core.errors import BiasEngineError, InputError, Interrupted
from bias_engine.core.folders import cache_folder, results_folder, why_unwritable
from bias_engine.core.hashing import fingerprint
from bias_engine.core.model import Scorer
from bias_engine.core.plan import Plan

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
