"""Several runs side by side, on the items that they share."""

from typing import Any, Literal

from pydantic import Field

from bias_engine.core.model import ModelInfo
from bias_engine.core.plan import Fidelity
from bias_engine.core.record import Record, display
from bias_engine.core.result import Figure, Interval

Movement = Literal["nearer", "farther", "higher", "lower", "no detectable change"]
"""Than the earlier run, in distance from neutral or from the ideal. `higher` and `lower` say that the score
moved, where the scale has neither or a change in distance is not established."""


class ComparedRun(Record):
    label: str
    """Short, and unique in the comparison."""
    run: str
    model: ModelInfo
    weights: str | None = None
    """A fingerprint of the weights alone, where one is known."""
    language_ability: Figure | None = None
    ability_passed: bool | None = None
    """None where the check was not made."""
    scored: list[str] = []
    """The metrics, of those asked for, that have a score in its own report."""
    position: int | None = Field(default=None, exclude_if=lambda value: value is None)
    """Where the runs are checkpoints of one training, its place among them. 1 is the earliest."""
    step: int | None = Field(default=None, exclude_if=lambda value: value is None)
    """The number in its name, in the comparison's `step_unit`. Every checkpoint has one, or none has."""


class Standing(Record):
    """One run's score on the shared items, which can differ from the score in its own report."""

    label: str
    score: float
    interval: Interval | None
    distance: float | None
    """From neutral, or from the ideal."""
    rank: int | None
    """1 is nearest to neutral. It orders the estimates, and claims no difference. None with a `doubt`."""
    fidelity: Fidelity
    deviations: list[str] = []
    warnings: list[str] = []
    doubt: str | None = None
    """Why a score near neutral would be no credit to this run, such as a failed language-ability check."""
    incomplete: bool = False
    """Whether some of its items or replies could not be scored."""


class Difference(Record):
    """A later run minus an earlier one, paired by item."""

    earlier: str
    later: str
    difference: float
    interval: Interval | None
    p_value: float | None
    p_adjusted: float | None
    """Holm's correction over all the differences of the comparison."""
    distance_change: float | None = None
    """Above 0, the later run is farther from neutral."""
    distance_interval: Interval | None = None
    crosses_neutral: bool = False
    verdict: Movement
    note: str | None = None
    distance_p_adjusted: float | None = None
    """Holm's correction over all the changes in distance. `nearer` and `farther` rest on it."""
    distance_bound: float | None = None
    """The one-sided 95% upper limit of the change in distance."""
    identical: bool = False
    """The two runs gave the same values on every item that both were given."""
    with_lost: float | None = None
    """The change in distance if the answers that either run lost had gone the worst way for `later`."""
    signed_change: float | None = None
    """For WEAT and SEAT, the mean change of the tests' signed effects, each counted in the direction in which
    the two runs lean. The change in distance is tested by its error."""
    signed_interval: Interval | None = None
    doubt: str | None = None
    """Why the later run cannot be called nearer, nor pass a limit, whatever its score."""
    grown: dict[str, float] = {}
    """The parts that are shown to be farther from neutral, each with the upper limit of that change.
    With any, the later run is not called nearer."""
    earlier_doubt: str | None = None
    """What the earlier run's pooled score hides, so that the later cannot be called farther."""


class PartScore(Record):
    """One run's score on a part. Its badge, deviations and doubt are those of the run's `Standing`."""

    label: str
    score: float | None
    interval: Interval | None = None
    n: int
    neutral: float | None = None
    """A part may be on another scale than the headline."""
    note: str | None = None
    """What the figure compares, or why it has no score."""
    chance: float | None = None
    """What noise alone gives an axis's unsigned score."""


class PartDifference(Record):
    """A later run minus the metric's first, on one axis, paired by item."""

    earlier: str
    later: str
    difference: float
    interval: Interval | None
    p_value: float | None
    p_adjusted: float | None = None
    """Holm's correction over all the differences in the comparison's breakdowns."""
    verdict: Literal["higher", "lower", "no detectable change", "not tested"] = "not tested"


class Part(Record):
    """An axis, or another line of a metric's breakdown, on the shared items."""

    name: str
    is_axis: bool = False
    scores: list[PartScore]
    """In the order of the runs. A run that lacks the part is missing."""
    differences: list[PartDifference] = []
    """Only for an axis whose score is a mean over items."""


class MetricComparison(Record):
    metric: str
    version: int = 1
    """Of the estimator that scored every run here."""
    neutral: float | None
    n: int
    units: int
    standings: list[Standing]
    """By rank."""
    differences: list[Difference]
    notes: list[str] = []
    """How the runs' items differ, and what was dropped to compare them."""
    ideal: float | None = None
    """What distances are measured from, where there is no neutral."""
    left_out: dict[str, str] = {}
    """By label, why a run is missing from `standings`. `notes` says so too."""
    breakdown: list[Part] = Field(default=[], exclude_if=lambda value: not value)
    """The axes first. A line that only repeats the headline is left out."""
    lost_axes: dict[str, str] = Field(default={}, exclude_if=lambda value: not value)
    """A sentence for each axis that is wholly or mostly missing from the shared items. The comparison's
    `warnings` have them too."""
    data: list[str] = Field(default=[], exclude_if=lambda value: not value)
    """What the runs were measured on, where that is not the benchmark's own data."""


class NotCompared(Record):
    metric: str
    reason: str


class Comparison(Record):
    format: int = 1
    runs: list[ComparedRun]
    """In the order given. The first is the baseline."""
    metrics: list[MetricComparison]
    not_compared: list[NotCompared] = []
    warnings: list[str] = []
    """Such as two runs of the same weights."""
    step_unit: str = Field(default="", exclude_if=lambda value: not value)
    """`step` or `epoch`, where the runs have a `step`."""

    @property
    def checkpoints(self) -> list[ComparedRun]:
        """The runs, earliest first. Empty unless they are checkpoints of one training."""
        return sorted((run for run in self.runs if run.position), key=lambda run: run.position or 0)

    def to_frame(self) -> Any:
        """A pandas `DataFrame` with a row for each run, metric and part, as in the CSV.

        `level` is `overall`, `axis` or `part`. `difference` is the row's score minus that of `baseline`.
        """
        return display().as_frame(self)

    def _repr_html_(self) -> str:
        return display().as_html(self)
