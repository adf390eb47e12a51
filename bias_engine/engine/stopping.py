"""Asking a plan's items in a seeded random order, a round at a time, until its job has seen enough."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cache

from bias_engine.core.hashing import derive_seed
from bias_engine.core.plan import Plan, job_of
from bias_engine.core.result import UNASKED, Observation, Report, Result
from bias_engine.core.verification import Problem
from bias_engine.engine.scheduler import Task
from bias_engine.engine.scoring import score

_FIRST, _FEWEST = 12, 6
"""Units in the first round, and in any other."""
_GROWTH = 0.1
"""A round adds this share of the units so far: a run overshoots by little, and a long one has few looks."""
_WAVES = 4
"""A round has at least so many calls for each that can be under way, since its last ones leave some idle."""


def looks(plan: Plan, units: int) -> Iterator[int]:
    """How many units have been asked at the end of each round."""
    at_once = plan.model.api.concurrency if plan.model.api else 1
    busy, done = math.ceil(_WAVES * at_once * units / max(1, plan.calls)), 0
    while done < units:
        done = min(units, done + max(_FEWEST if done else _FIRST, busy, int(_GROWTH * done)))
        yield done


class Rounds:
    """A plan that cannot stop early is one round."""

    def __init__(self, plan: Plan, tasks: Sequence[Task]) -> None:
        self._plan, self._tasks = plan, {task.name: task for task in tasks}
        self._rule = job_of(list(self._tasks)).stopping if plan.steps[0].stops_at else None
        self._places: dict[str, int] = {}
        self.asked: set[str] | None = None
        """The ids of the items that have been asked. None stands for all."""
        if self._rule:
            units = {item.id: item.id for task in tasks for item in task.items}
            units |= self._rule.units(tasks[0].items)
            order = sorted(set(units.values()), key=lambda unit: derive_seed(plan.seed, "order", unit))
            places = {unit: place for place, unit in enumerate(order)}
            self._places = {id: places[unit] for id, unit in units.items()}

    def run(self, ask: Callable[[Collection[str] | None], None]) -> None:
        """`ask` fills in the tasks for the items with these ids."""
        if not self._rule:
            ask(None)
            return
        self.asked, units = set(), len(set(self._places.values()))
        items = self._tasks[self._plan.steps[0].metric].items
        for look in looks(self._plan, units):
            ask(due := {id for id, place in self._places.items() if place < look} - self.asked)
            self.asked |= due
            if look < units and self._rule.settled(self._plan, cache(self._result), items, self.asked):
                return

    def observations(self, task: Task) -> list[Observation]:
        """With a line for each item that was not asked, so that a report accounts for them all."""
        if self.asked is None:
            return task.observations
        return self._placed(task) + [
            Observation(
                id=item.id,
                unit=item.unit,
                axis=item.axis,
                values={},
                excluded=UNASKED,
                place=self._places[item.id],
            )
            for item in task.items
            if item.id not in self.asked and not task.failure
        ]

    def _placed(self, task: Task) -> list[Observation]:
        task.observations[:] = [
            each.model_copy(update={"place": self._places[each.id]}) if each.place is None else each
            for each in task.observations
        ]
        return task.observations

    def _result(self, metric: str) -> Result:
        step, task = next(each for each in self._plan.steps if each.metric == metric), self._tasks[metric]
        left = len(task.items) - len(task.observations)
        return score(step, self._placed(task), task.failure, blocked=task.blocked, unasked=left)


def stop_problems(report: Report, observations: Mapping[str, Sequence[Observation]]) -> Iterator[Problem]:
    """The figures hold at any stop, so it is enough that no item was passed over and a verdict is known."""
    lines = [each for own in observations.values() for each in own]
    if not (unasked := [each.place or 0 for each in lines if each.excluded == UNASKED]):
        return
    asked = [each.place for each in lines if each.excluded != UNASKED and each.place is not None]
    if max(asked, default=0) >= min(unasked):
        yield Problem(message="the rows that were asked are not the first in the order", field="observations")
    if not (report.verdict and report.verdict.outcome in ("passed", "failed")):
        yield Problem(message="the run stopped early, though its verdict was not known", field="verdict")
