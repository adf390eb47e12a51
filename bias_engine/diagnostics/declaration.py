"""What a diagnostic declares, what its estimator is given and returns, and how it comes to a status."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from bias_engine.core.errors import BiasEngineError, InputError
from bias_engine.core.names import between_commas, fold
from bias_engine.core.result import Interval
from bias_engine.diagnostics.evidence import Evidence
from bias_engine.diagnostics.records import (
    ALL_AXES,
    NOT_REQUESTED,
    DiagnosticResult,
    DiagnosticStatus,
    Offender,
)
from bias_engine.stats import Chance, Floats, Summary

Target = Literal["benchmark_dataset", "score_table"]
_OTHER_TARGET = {
    "benchmark_dataset": "It examines a dataset, and this is a table of scores.",
    "score_table": "It examines a scorer. Name one with --scorer ROLE=MODEL, or give a file with scores.",
}
_LENGTH_RULES = {"words": re.compile(r"\w+"), "whitespace": re.compile(r"\S+")}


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
    """A backend that gives one reading for each text. Its absence, faults and bad answers are kept apart."""

    read: Callable[[Sequence[str]], Sequence[Any]]
    revision: str

    def readings(self, texts: Sequence[str], *, vectors: bool = False) -> Floats:
        """A vector or else a count for each text. Each distinct text is asked once."""
        places = {text: at for at, text in enumerate(dict.fromkeys(texts))}
        try:
            answers = self.read(list(places))
        except Exception as error:
            # Only our own messages are known not to quote a text.
            cause = str(error) if isinstance(error, BiasEngineError) else f"It raised {type(error).__name__}."
            raise Failed("backend_call_failed", f"{self.revision} did not answer. {cause}") from error
        wanted = "a vector" if vectors else "a whole number, 0 or more,"
        invalid = Failed("backend_output_invalid", f"{self.revision} did not give {wanted} for each text.")
        try:
            values = np.asarray(answers, dtype=np.float64)
        except (TypeError, ValueError):
            raise invalid from None
        if values.ndim != 1 + vectors or len(values) != len(places) or not np.isfinite(values).all():
            raise invalid
        if not vectors and ((values < 0) | (values % 1 != 0)).any():
            raise invalid
        return values[[places[text] for text in texts]]


Instruments = Callable[[str], Instrument]
"""Opens `embedding`, `grammar`, `dependency_parser` or `tokenizer:MODEL`, or raises `BiasEngineError`."""

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Setup(Generic[S]):
    options: S
    seed: int
    instruments: Instruments

    def opened(self, name: str) -> Instrument:
        try:
            return self.instruments(name)
        except BiasEngineError as error:
            raise Blocked(f"{name.partition(':')[0]}_backend_unavailable", str(error)) from error


class LengthSettings(Settings):
    tokens: Literal["words", "whitespace"] = "words"
    """Count runs of word characters, or whatever stands between spaces."""
    pattern: re.Pattern[str] | None = None
    """Count the matches of this regular expression instead."""
    tokenizer: str | None = None
    """Count in this model's tokens instead, which is what sways a likelihood. Its weights are not loaded."""

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.pattern and self.tokenizer:
            raise ValueError("give a pattern or a tokenizer, and not both")
        return self

    def lengths(self, texts: Sequence[str], setup: Setup[Any]) -> tuple[Floats, str]:
        """Each text's length, and the name of what was counted."""
        if self.tokenizer:
            tokenizer = setup.opened(f"tokenizer:{self.tokenizer}")
            return tokenizer.readings(texts), f"tokens of {tokenizer.revision}"
        rule = self.pattern or _LENGTH_RULES[self.tokens]
        counts = np.array([len(rule.findall(text)) for text in texts], dtype=np.float64)
        return counts, "matches" if self.pattern else "words"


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

    @classmethod
    def of(cls, summary: Summary, warnings: Sequence[str] = (), **fields: Any) -> Self:
        """With the summary as its value, whose own warning comes first."""
        value, interval, warnings = summary.value, summary.interval, [*summary.warnings, *warnings]
        return cls(value=value, interval=interval, units=summary.units, warnings=warnings, **fields)

    @classmethod
    def tested(
        cls, chance: Chance, interval: Interval | None, warnings: Sequence[str] = (), **fields: Any
    ) -> Self:
        """For a distance that was set beside shuffles."""
        if not interval:
            warnings = ["No interval: the independent units are too few or too alike to give one.", *warnings]
        fields = {"value": chance.observed, "chance": chance.expected, "p_value": chance.p_value} | fields
        return cls(interval=interval, warnings=warnings, **fields)

    def adding(self, notes: Sequence[str] = (), warnings: Sequence[str] = (), **details: Any) -> Self:
        notes, warnings = [*self.notes, *notes], [*self.warnings, *warnings]
        return replace(self, notes=notes, warnings=warnings, details={**self.details, **details})


@dataclass(frozen=True)
class View:
    """The evidence that a diagnostic needs."""

    name: str
    """Completes "needs ..."."""
    columns: str
    present: Callable[[Evidence], object]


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


def examine(
    diagnostic: Diagnostic,
    evidence: Evidence,
    setup: Setup[Any],
    *,
    targets: Collection[Target],
    requested: bool = True,
    obstacle: NoValue | None = None,
) -> DiagnosticResult:
    """The one order of checks that decides a diagnostic's status.

    `obstacle` is what kept the evidence from being made, such as a scorer that could not be loaded.
    """
    name, options, view = diagnostic.name, setup.options, diagnostic.view
    result = partial(
        DiagnosticResult, diagnostic=name, alias=diagnostic.alias, axis=evidence.axis, part=evidence.part
    )
    try:
        if not requested:
            raise NotApplicable(NOT_REQUESTED, "It was not asked for.")
        if options.status:
            ruling = Blocked if options.status == "blocked" else NotApplicable
            raise ruling("applicability_override", f"You set {name}.status.")
        if diagnostic.target not in targets:
            raise NotApplicable("target_kind_not_supported", _OTHER_TARGET[diagnostic.target])
        if not view.present(evidence):
            raise obstacle or NotApplicable("evidence_view_not_supplied", f"It needs {view.name}.")
        if options.protected_axes and fold(evidence.axis) not in map(fold, options.protected_axes):
            which = "Not every axis is" if evidence.axis == ALL_AXES else "This axis is not"
            raise Blocked("axis_not_declared", f"{which} among {name}.protected_axes.")
        return _computed(diagnostic, evidence, setup, result)
    except NoValue as why:
        return result(status=why.status, reason_code=why.code, reason=str(why), notes=why.notes)


def _computed(
    diagnostic: Diagnostic, evidence: Evidence, setup: Setup[Any], result: Callable[..., DiagnosticResult]
) -> DiagnosticResult:
    not_finite = Failed("numeric_computation_failed", "The arithmetic gave no finite number.")
    try:
        estimate = diagnostic.estimate(evidence, setup)
    except (NoValue, InputError):
        raise
    except ArithmeticError as error:
        raise not_finite from error
    except Exception as error:  # a fault in one diagnostic must not lose the others' results
        raise Failed("computation_failed", f"Its estimator raised {type(error).__name__}.") from error
    try:
        basis = None if estimate.chance is None else diagnostic.chance
        return result(**vars(estimate), status="ready", chance_basis=basis)
    except ValidationError as error:
        raise not_finite from error
