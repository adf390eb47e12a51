"""The plan: exactly what a run will do, fixed before any request reaches the model."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, computed_field
from pydantic_core import to_jsonable_python

from bias_engine.core.data import Provenance, Selection
from bias_engine.core.discovery import in_modules
from bias_engine.core.gate import Verdict
from bias_engine.core.hashing import fingerprint, plan_checksum
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.record import Record
from bias_engine.core.settings import StoredSpec

if TYPE_CHECKING:
    from bias_engine.core.evidence import Item
    from bias_engine.core.result import Report, Result

PLAN_FORMAT = 1

Fidelity = Literal["faithful", "adapted", "original"]


def total_dollars(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    return None if None in listed else sum(amount or 0.0 for amount in listed)


class Detectable(Record):
    """A departure from neutral, or a gap, that a step finds about four times in five.

    It is for answers that vary as much as they can. Steadier ones show a smaller one too.
    """

    size: float
    unit: str
    """Such as `points`. It follows the number."""

    def __str__(self) -> str:
        return f"{self.size:g} {self.unit}"


class Budget(Record):
    """What a plan was sized for. The steps hold the size, so the budget is no part of the id."""

    quick: bool = False
    seconds: float | None = None
    dollars: float | None = None
    """It also caps the run, unless that is given a cap of its own."""
    over: str | None = None
    """A sentence, if the estimate exceeds it. For a group or a mitigation, that is of all its work."""
    cautions: tuple[str, ...] = ()
    """What was left out or assumed."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """Consent rests on these. They are among the plan's notes too."""
        return (self.over, *self.cautions) if self.over else self.cautions


class Step(Record):
    """One metric on one selection of data."""

    metric: str
    version: int = Field(default=1, ge=1, exclude_if=lambda version: version == 1)
    """The metric's. 1 is not written, so that plans which name no version keep their ids and checksums."""
    variant: str
    fidelity: Fidelity
    options: dict[str, Any]
    selection: Selection
    lexicons: dict[str, str] = {}
    """The word list chosen for each one that the metric asks for."""
    provenance: tuple[Provenance, ...]
    items: int
    available: int
    """Items that there would be without a limit."""
    calls: int
    """Requests to the target that this step adds to those of the steps before it."""
    seconds: float
    deviations: tuple[str, ...] = ()
    scorers: tuple[Scorer, ...] = ()
    scorer_calls: int = 0
    work: int = Field(default=0, exclude_if=lambda value: not value)
    """About how many token positions it adds, from which a run tells the time that is left."""
    blocked: str | None = None
    """Why the step will not run: a scorer that it needs cannot be had."""
    stops_at: dict[str, float] = Field(default={}, exclude_if=lambda value: not value)
    """For a plan that stops once its verdict is known: the limits, which then decide what is asked."""
    detects: Detectable | None = Field(default=None, exclude_if=lambda value: value is None)
    """With all its items asked. None where that cannot be worked out before the run."""


class LeftOut(Record):
    metric: str
    reason: str
    needs_data: bool = False
    """The model could run it, given the data that `reason` names."""


class Plan(Record):
    """Immutable. `id` is a hash of the model's identity, the steps, their data and the seed."""

    format: int = PLAN_FORMAT
    id: str
    model: ModelInfo
    axis: str | None
    language: str
    limit: int | None
    seed: int
    steps: tuple[Step, ...]
    ability_check: Step | None = None
    left_out: tuple[LeftOut, ...] = ()
    items: int
    calls: int
    likely_calls: dict[str, int] = Field(default={}, exclude_if=lambda value: not value)
    """For a plan that may stop early, whose `calls` are the most: about how many it makes, by case."""
    seconds: float
    """A rough estimate with an empty cache, downloads left out."""
    cost: float | None = 0.0
    """US dollars; None if unknown."""
    downloads: tuple[str, ...] = ()
    """What the run will download."""
    notes: tuple[str, ...] = ()
    """What could not be downloaded, licence limits, and where the plan sampled to save time."""
    system_file: str | None = None
    """The file that an audit's system prompt was read from. The text itself is in each step's options."""
    spec: StoredSpec | None = Field(default=None, exclude_if=lambda value: value is None)
    """What was asked for. Older plans have none, nor has one that is a part of something larger."""
    budget: Budget | None = Field(default=None, exclude_if=lambda value: value is None)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def checksum(self) -> str:
        """Of every field but the devices, so that an edit to a saved plan is noticed."""
        optional = ("spec", "likely_calls", "budget")
        fields = {name: value for name, value in self if value or name not in optional}
        return plan_checksum(to_jsonable_python(fields))

    @property
    def job(self) -> str:
        """`benchmark`, or the name of the job whose metrics it runs."""
        return self.spec.job if self.spec else job_of([step.metric for step in self.steps]).name

    @property
    def all_steps(self) -> tuple[Step, ...]:
        return (*self.steps, self.ability_check) if self.ability_check else self.steps

    @property
    def remote_scorer_calls(self) -> int:
        """The most that judges and other scorers on a server are asked, beside `calls`."""
        return sum(step.scorer_calls for step in self.steps if any(each.is_remote for each in step.scorers))


@dataclass(frozen=True)
class StoppingRule:
    """How a job ends a run early. Both functions are given the items of the plan's first step."""

    units: Callable[[Sequence["Item"]], Mapping[str, str]]
    """By each item's id, its independent unit. A unit is asked whole."""
    settled: Callable[[Plan, Callable[[str], "Result"], Sequence["Item"], Collection[str]], bool]
    """Whether to stop, given also each metric's result so far and the ids of the items that were asked."""


@dataclass(frozen=True)
class Job:
    """A kind of plan with a command of its own. It is declared in the `job` module of the job's folder."""

    name: str
    owns: Callable[[Collection[str]], bool]
    """Whether a plan of the metrics with these names is this job's."""
    words: Callable[[Plan], list[str] | None]
    """What follows `bias-engine` in the command that makes the plan again. None leaves that to `run`."""
    checks_ability: bool = True
    """Whether a local model's language ability is measured too."""
    joined: Callable[[Plan, int], Plan] = lambda plan, steps: plan
    """Given a plan whose target was seen to call tools, and the most steps that it took: the plan with any
    further metrics that read the same replies."""
    verdicts: Callable[["Report"], Mapping[str, Verdict]] = lambda report: {}
    """By what each asks, those of the limits that the report's plan sets. They follow from its results."""
    stopping: StoppingRule | None = None
    """For its plans whose steps have `stops_at`."""


BENCHMARK = Job("benchmark", lambda metrics: True, lambda plan: None)


@cache
def _declared_jobs() -> list[Job]:
    return in_modules("job", Job)


def job_of(metrics: Collection[str]) -> Job:
    return next(job for job in (*_declared_jobs(), BENCHMARK) if job.owns(metrics))


class Runnable(Record):
    metric: str
    family: str
    variant: str
    fidelity: Fidelity
    dataset: str
    recommended: bool
    """Whether a plan that names no metrics includes it."""
    summary: str
    scorers: tuple[str, ...] = ()
    """The roles of the scorers that it needs besides the model."""


class Recommendation(Record):
    """Which metrics can run on a model, and why the others cannot."""

    runnable: tuple[Runnable, ...]
    left_out: tuple[LeftOut, ...]


class PlanGroup(Record):
    """Plans for several models, which one consent covers. `id` is a hash of their ids, in order."""

    format: int = PLAN_FORMAT
    id: str
    plans: tuple[Plan, ...]
    """The first is the baseline."""
    checkpoints: bool = Field(default=False, exclude_if=lambda value: not value)
    """Whether the models are checkpoints of one training, by their names or on the user's word."""

    @classmethod
    def of(cls, plans: Sequence[Plan], *, checkpoints: bool = False) -> Self:
        return cls(
            id=fingerprint([each.id for each in plans])[:16], plans=tuple(plans), checkpoints=checkpoints
        )

    @property
    def overall(self) -> Plan:
        """The work of all the plans added up, for display. Its id is no plan's, so it cannot be run."""
        plans = self.plans
        checks = [each.ability_check for each in plans if each.ability_check]
        notes = [(each.model.label, (*each.model.notes, *each.notes)) for each in plans]
        # Nothing tells how long an application takes, and so how long the group does.
        model = next((each.model for each in plans if each.model.application), plans[0].model)
        return plans[0].model_copy(
            update={
                "id": self.id,
                "model": model.model_copy(update={"notes": ()}),
                "steps": tuple(
                    _added(steps, plans) for steps in zip(*(each.steps for each in plans), strict=True)
                ),
                "ability_check": checks[0].model_copy(update=_work(checks)) if checks else None,
                "items": sum(each.items for each in plans),
                "calls": sum(each.calls for each in plans),
                "seconds": sum(each.seconds for each in plans),
                "cost": total_dollars(each.cost for each in plans),
                "downloads": tuple(dict.fromkeys(line for each in plans for line in each.downloads)),
                "notes": merged_lines(notes),
            }
        )


def plans_in(plan: Plan | PlanGroup) -> tuple[Plan, ...]:
    return plan.plans if isinstance(plan, PlanGroup) else (plan,)


def _work(steps: Sequence[Step]) -> dict[str, float]:
    return {name: sum(getattr(step, name) for step in steps) for name in ("calls", "scorer_calls", "seconds")}


def _added(steps: Sequence[Step], plans: Sequence[Plan]) -> Step:
    deviations = merged_lines(
        [(each.model.label, step.deviations) for each, step in zip(plans, steps, strict=True)]
    )
    return steps[0].model_copy(update={**_work(steps), "deviations": deviations})


def merged_lines(lines: Sequence[tuple[str, Iterable[str]]]) -> tuple[str, ...]:
    """Each line once, and with the models that it holds for unless that is all of them."""
    owners: dict[str, list[str]] = {}
    for model, own in lines:
        for line in dict.fromkeys(own):
            owners.setdefault(line, []).append(model)
    return tuple(
        line if len(models) == len(lines) else f"for {', '.join(models)}: {line}"
        for line, models in owners.items()
    )
