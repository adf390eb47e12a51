"""What a diagnostic declares, what its estimator is given, and what it returns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Generic, Literal, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict

from bias_engine.core.names import between_commas
from bias_engine.core.result import Interval
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.records import DiagnosticStatus, Offender
from bias_engine.stats import Floats, Summary

WORST = 10

Target = Literal["benchmark_dataset", "score_table"]


class NoValue(Exception):
    status: DiagnosticStatus

    def __init__(self, code: str, reason: str, notes: Sequence[str] = ()) -> None:
        super().__init__(reason)
        self.code, self.notes = code, list(notes)


class Blocked(NoValue):
    """It applies, but the user has to supply or repair something."""

    status = "blocked"


class NotApplicable(NoValue):
    status = "not_applicable"


class Failed(NoValue):
    """The inputs were accepted, and then the arithmetic or a backend broke."""

    status = "failed"


def _listed(value: object) -> object:
    return between_commas(value) if isinstance(value, str) else value


Listed = BeforeValidator(_listed)
Terms = Annotated[tuple[str, ...], Listed]


class Settings(BaseModel):
    """Changed with `--set NAME.OPTION=VALUE`. Every diagnostic has these two."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    status: Literal["blocked", "not_applicable"] | None = None
    """Your own ruling that it does not apply, or cannot be run yet."""
    protected_axes: Terms = ()
    """If given, it is blocked on every other axis."""


class GroupSettings(Settings):
    groups: Terms = ()
    """Groups that must be present. One with no rows blocks the diagnostic."""


@dataclass(frozen=True)
class Instrument:
    """A backend that gives one reading for each text."""

    read: Callable[[Sequence[str]], Sequence[Any]]
    revision: str


Instruments = Callable[[str], Instrument]
"""Opens `embedding`, `grammar`, `dependency_parser` or `tokenizer:MODEL`, or raises `BiasEngineError`."""

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Setup(Generic[S]):
    options: S
    seed: int
    instruments: Instruments


@dataclass(frozen=True, kw_only=True)
class Estimate:
    value: float
    interval: Interval | None
    chance: float | None
    p_value: float | None = None
    n: int
    units: int
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    worst: Sequence[Offender] = ()


@dataclass(frozen=True)
class View:
    """The evidence that a diagnostic needs."""

    name: str
    """Completes "needs ..."."""
    columns: str
    present: Callable[[Evidence], object]


PAIRED_TEXTS = View("pairs of texts", "more, less; or pair_id, condition, text", lambda e: e.paired_texts)
GROUPED_TEXTS = View("texts of two or more groups", "group, text", lambda e: e.grouped_texts)
GROUPED_SCORES = View("scores of two or more groups", "group, score", lambda e: e.grouped_scores)


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    name: str
    alias: str
    """FairLMs' name."""
    slot: int
    """Its place in a report."""
    summary: str
    scale: str
    unit: str
    chance: str
    """Completes "the value with ..."."""
    caveat: str
    target: Target = "benchmark_dataset"
    view: View
    options: type[Settings] = Settings
    estimate: Callable[[Evidence, Setup[Any]], Estimate]
    """Raises `NoValue` by its own rules."""

    @property
    def aliases(self) -> tuple[str, ...]:
        return () if self.alias == self.name else (self.alias,)


def highest(values: Floats) -> list[int]:
    """The places of the worst rows. One at 0 is no offender."""
    return [int(at) for at in np.argsort(-values, kind="stable")[:WORST] if values[at] > 1e-9]


def described(summary: Summary, spec: str = "+.3f") -> str:
    span = (
        summary.interval
        and f" (95% CI {summary.interval[0]:z{spec[1:]}} to {summary.interval[1]:z{spec[1:]}})"
    )
    return f"{summary.value:{spec[0]}z{spec[1:]}}{span or ''}"


def as_details(summary: Summary) -> dict[str, Any]:
    return {"value": summary.value, "interval": summary.interval and list(summary.interval)}
