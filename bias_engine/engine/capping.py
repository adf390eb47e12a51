"""A spending cap over a job's runs: whether it can be kept, what is carried past a stop, and the words."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from bias_engine.core.errors import CapReached, InputError
from bias_engine.core.model import Backend, ModelInfo, Scorer
from bias_engine.core.plan import Plan, total_dollars
from bias_engine.core.requests import Reply, Request
from bias_engine.core.text import counted
from bias_engine.engine.cache import Cache
from bias_engine.targets import target_of
from bias_engine.targets.api.spending import CAP, Cap, Exhausted, no_price
from bias_engine.targets.staged import Batches, batches_of


def _has_price(model: ModelInfo | None) -> bool:
    return bool(model and model.api and model.api.price)


def checked_cap(
    plans: Sequence[Plan],
    max_cost: float | None,
    max_calls: int | None,
    *,
    cache: bool,
    scorers: Sequence[Scorer] = (),
) -> Cap:
    """Raises `InputError` for a cap that these plans, with any further `scorers`, could not be held to.

    With no `max_cost`, a plan's money budget is the cap, wherever one can be kept.
    """
    budgets = [plan.budget.dollars for plan in plans if plan.budget and plan.budget.dollars]
    if max_cost is None and budgets and cache and (scorers or any(plan.cost for plan in plans)):
        with suppress(InputError):
            return checked_cap(plans, min(budgets), max_calls, cache=cache, scorers=scorers)
    cap = Cap(max_cost, max_calls)
    if cap.is_set and not cache:
        raise InputError(
            "A run that a cap stops goes on from its kept replies, and --no-cache keeps none. Leave one out. "
            "An API or an application with no --app-version is asked afresh anyway."
        )
    if max_cost is not None:
        models = [plan.model for plan in plans]
        every = [*scorers, *(each for plan in plans for step in plan.steps for each in step.scorers)]
        every += [each.mitigation.scorer for each in models if each.mitigation and each.mitigation.scorer]
        unpriced = [each.id for each in models if target_of(each).is_remote and not _has_price(each)]
        unpriced += [each.name for each in every if each.is_remote and not _has_price(each.model)]
        if unpriced:
            raise no_price(unpriced[0])
    return cap


def _money(dollars: float) -> str:
    """A small sum keeps three figures."""
    figures = f"{Decimal(f'{dollars:.3g}'):f}"
    return f"${figures}" if dollars < 1 and len(figures) > len("0.00") else f"${dollars:,.2f}"


def _limit(cap: Cap) -> str:
    cost = [] if cap.max_cost is None else [_money(cap.max_cost)]
    return " or ".join(cost + ([] if cap.max_calls is None else [counted(cap.max_calls, "call")]))


def estimate_of(plans: Sequence[Plan]) -> tuple[int, float | None]:
    """The calls that a cap counts, and their cost."""
    calls = sum(plan.calls for plan in plans if target_of(plan.model).can_be_asked)
    calls += sum(plan.remote_scorer_calls for plan in plans)
    return calls, total_dollars(plan.cost for plan in plans)


def cap_note(cap: Cap, calls: int, cost: float | None) -> str:
    """For the screen of a plan with this estimate."""
    over = [_money(cost)] if cost and cap.max_cost and cost > cap.max_cost else []
    over += [counted(calls, "call")] * (calls > cap.calls_left)
    if not over:
        return f"Cap: {_limit(cap)}. The estimate is within it."
    return (
        f"Cap: {_limit(cap)}. The estimate, {' and '.join(over)} with nothing cached, is above it, so the "
        "run may stop there with no result. It can then be resumed."
    )


class Aside(Cache):
    """What the cache does not keep, and a capped run would pay for again at each resume.

    That is failed and empty replies, which could use up every later cap, and a mitigation's early stages. It
    lasts until the job ends, so that one more `--resume` then tries the failed calls again.
    """

    keeps_failed = True

    def __init__(self, folder: Path, cap: Cap) -> None:
        super().__init__(folder)
        self._folder, self._cap = folder, cap

    def answers(
        self, backend: Backend, identity: str, requests: Sequence[Request], *, every: bool
    ) -> Batches:
        stored = self.get(identity, requests) if requests and self._folder.exists() else {}
        if stored:
            yield list(stored.items())
        if rest := [each for each in requests if each not in stored]:
            with closing(batches_of(backend, rest)) as batches:
                for batch in batches:
                    if self._cap.is_set:
                        self._cap.kept += len(batch)
                        self.put(identity, [each for each in batch if every or _is_no_answer(each[1])])
                    yield batch

    def drop(self) -> None:
        self.close()
        shutil.rmtree(self._folder, ignore_errors=True)


def _is_no_answer(answer: object) -> bool:
    return isinstance(answer, Reply) and not (answer.text.strip() or answer.tool_calls)


@dataclass(frozen=True)
class Carried:
    """A remote backend, with what was set aside at an earlier stop. `every` sets all its answers aside."""

    backend: Backend
    identity: str
    aside: Aside
    every: bool = False

    def answer(self, requests: Sequence[Request]) -> Batches:
        return self.aside.answers(self.backend, self.identity, requests, every=self.every)


@dataclass(frozen=True)
class Rationed:
    """A local model. It costs nothing, and each of its requests counts as a call."""

    backend: Backend
    cap: Cap

    def answer(self, requests: Sequence[Request]) -> Batches:
        if admitted := [each for each in requests if self.cap.admit(0.0)]:
            self.cap.kept += len(admitted)
            yield from self.backend.answer(admitted)
        if len(admitted) < len(requests):
            raise Exhausted


class Spending:
    """One command's, or one Python call's. A resumed run starts again from nothing spent."""

    def __init__(self, cap: Cap, folder: Path) -> None:
        self.cap, self.aside = cap, Aside(folder, cap)

    def of_model(self, backend: Backend, model: ModelInfo, identity: str) -> Backend:
        """The backend beneath any mitigation."""
        if target_of(model).is_remote:
            return Carried(backend, identity, self.aside, every=model.mitigation is not None)
        return backend

    def counted(self, backend: Backend, model: ModelInfo) -> Backend:
        """The backend with any mitigation. A remote one counts its own calls, retries included."""
        local = target_of(model).is_local and self.cap.max_calls is not None
        return Rationed(backend, self.cap) if local else backend

    @contextmanager
    def applied(self) -> Iterator[None]:
        token = CAP.set(self.cap if self.cap.is_set else None)
        try:
            with closing(self.aside):
                yield
        finally:
            CAP.reset(token)

    def reached(self, planned: int, advice: str, run: str | None) -> CapReached:
        cap = self.cap
        spent = counted(cap.calls, "call") + (f" and about {_money(cap.dollars)}" if cap.dollars else "")
        lines = [f"The cap of {_limit(cap)} was reached, after {spent}. There is no result or verdict yet."]
        if not cap.calls:
            lines = [
                f"The cap of {_limit(cap)} is less than one call could cost, so none was made. Raise it."
            ]
        else:
            lines += [f"The whole plan is about {counted(planned, 'call')}."] * bool(planned)
            lines += [advice, "The cap then counts from 0 again."]
            lines += ["No call brought an answer to keep, so raise the cap."] * (not cap.kept)
            lines += [f"The last call to fail: {cap.last_failure}"] * bool(cap.last_failure)
        return CapReached(" ".join(lines), run=run, calls=cap.calls, dollars=cap.dollars)
