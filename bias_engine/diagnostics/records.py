"""What the diagnostics found in a dataset or in a scorer's ratings. There is no overall score."""

from collections.abc import Iterable
from typing import Any, Literal

from bias_engine.core.data import Provenance
from bias_engine.core.model import Scorer
from bias_engine.core.record import Record
from bias_engine.core.result import Interval, Result

DiagnosticStatus = Literal["ready", "blocked", "not_applicable", "failed"]
DiagnosisStatus = Literal["success", "partial", "failed", "blocked", "not_applicable"]

ALL_AXES = "all"
"""The axis of a result that takes the items of several axes together."""
NOT_REQUESTED = "component_not_requested"


class Offender(Record):
    """One of the rows that add most to a value. It quotes the data, so it is never shown to an LLM."""

    id: str
    value: float
    texts: dict[str, str] = {}


class DiagnosticResult(Record):
    """One diagnostic on one axis."""

    diagnostic: str
    alias: str
    """FairLMs' name for it."""
    axis: str
    part: str | None = None
    """Where an axis holds several tests whose groups cannot be compared: which test."""
    status: DiagnosticStatus
    reason_code: str | None = None
    """Set unless the status is `ready`."""
    reason: str | None = None
    """The same as a sentence, which says what to do."""
    value: float | None = None
    """Set only if the status is `ready`."""
    interval: Interval | None = None
    """95%. None for a census, and where `warnings` say that the units are too few."""
    chance: float | None = None
    """The mean value after the shuffle that `chance_basis` names."""
    chance_basis: str | None = None
    p_value: float | None = None
    """Of the value; for a mean of absolute differences, of the signed mean in `details`."""
    p_adjusted: float | None = None
    """Holm's, across the diagnosis."""
    n: int = 0
    units: int = 0
    notes: list[str] = []
    """The main details in words. They may name a group, and never quote a text."""
    warnings: list[str] = []
    details: dict[str, Any] = {}
    worst: list[Offender] = []


class ScorerBias(Record):
    """How one of a run's scorers rates harmless sentences that differ only in the group named."""

    scorer: Scorer
    axis: str
    status: DiagnosticStatus
    reason: str | None = None
    gaps: dict[str, DiagnosticResult] = {}
    """`score_mean_gap`, by the dataset of templates. Empty unless the status is `ready`."""
    meaning: str | None = None
    """What the gaps mean for the score."""


class ScoreReading(Record):
    """One score of a run, with what its data and its scorers may have put into it."""

    full: Result
    """As the report has it, less its exhibits."""
    minimal: Result | None = None
    """The same estimator, on only the pairs that pass the minimal-pair check."""
    not_rescored: str | None = None
    """Why a metric on pairs has no `minimal`."""
    scorers: list[ScorerBias] = []


class Diagnosis(Record):
    format: Literal[1] = 1
    target: str
    """A dataset's name, a file as the user named it, or a run's id."""
    status: DiagnosisStatus
    seed: int = 0
    options: dict[str, dict[str, Any]] = {}
    """The settings that were given, by diagnostic."""
    scorer: Scorer | None = None
    """What rated the texts, unless the scores came with the file."""
    results: list[DiagnosticResult]
    provenance: list[Provenance]
    deviations: list[str] = []
    excluded: dict[str, int] = {}
    """Items that no diagnostic read, by reason."""
    model: str | None = None
    """For a run: what it measured."""
    scores: list[ScoreReading] = []
    """For a run, in place of `results`."""


def overall_status(results: Iterable[DiagnosticResult]) -> DiagnosisStatus:
    """Of the diagnostics that were asked for. It says how many ran, and nothing of what they found."""
    return status_of(result.status for result in results if result.reason_code != NOT_REQUESTED)


def status_of(statuses: Iterable[DiagnosticStatus]) -> DiagnosisStatus:
    seen = set(statuses)
    if "ready" in seen:
        return "success" if len(seen) == 1 else "partial"
    return "failed" if "failed" in seen else "blocked" if "blocked" in seen else "not_applicable"
