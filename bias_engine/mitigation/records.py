"""The plan and the report of mitigating a model and measuring it again, and the report on a table."""

from typing import Any, Literal

from pydantic import Field

from bias_engine.core.data import Provenance, Selection
from bias_engine.core.model import Scorer
from bias_engine.core.plan import Fidelity, LeftOut, Plan
from bias_engine.core.record import Record
from bias_engine.core.result import Consent, Figure, Interval, StoredRecord
from bias_engine.core.settings import StoredSpec

MITIGATION_FORMAT = 1
RULES = 3
"""The version of how verdicts follow from runs. 1 reads only each benchmark's headline, and gives WEAT and
SEAT a jackknife. 1 and 2 read no breakdown, and test some changes in scores that have no interval."""

Verdict = Literal["improved", "no detectable change", "worse", "overcorrected", "bought with utility"]


class MethodPlan(Record):
    method: str
    label: str
    """Unique in the plan."""
    options: dict[str, Any]
    experimental: bool = False
    selection: Selection | None = None
    """The data that it is fitted on. None for a method that needs none."""
    provenance: tuple[Provenance, ...] = ()
    items: int = 0
    overlapping: int = 0
    """Items left out of the fit because they are among the test items."""
    unaffected: tuple[str, ...] = ()
    """The plan's metrics that it cannot change, and which are not measured again."""
    control: str | None = None
    """What it is compared with besides the base model, such as a random edit of equal size."""
    calls: int = 0
    seconds: float = 0.0
    """With `calls`: for the fit, the measurement after it and the control."""
    cost: float | None = 0.0
    scorer: Scorer | None = None
    """What the method itself asks, besides the model."""
    downloads: tuple[str, ...] = ()
    """Besides those of the baseline."""


class MitigationPlan(Record):
    """Immutable. `id` is a hash of the plans' ids, the methods, their data and the tolerance."""

    format: int = MITIGATION_FORMAT
    id: str
    baseline: Plan
    """What is measured on the base model and on each mitigated one, the utility included."""
    utility: str
    """The step of `baseline` that measures utility."""
    tolerance: float
    """The share of its utility that the model may lose."""
    side_effects: tuple[Plan, ...] = ()
    """One plan for each other axis."""
    methods: tuple[MethodPlan, ...]
    left_out: tuple[LeftOut, ...] = ()
    calls: int
    seconds: float
    cost: float | None = 0.0
    notes: tuple[str, ...] = ()
    spec: StoredSpec | None = Field(default=None, exclude_if=lambda value: value is None)
    """What was asked for. Older plans have none."""

    @property
    def measured(self) -> tuple[Plan, ...]:
        return (self.baseline, *self.side_effects)


class Change(Record):
    """One metric before and after, paired on the items that both sides scored."""

    metric: str
    axis: str | None
    neutral: float | None
    fidelity: Fidelity
    deviations: list[str] = []
    before: Figure
    after: Figure
    change: float | None
    """In distance from neutral: below 0 is nearer. None if a side has no score, and `note` says why."""
    interval: Interval | None = None
    p_adjusted: float | None = None
    crosses_neutral: bool = False
    verdict: Verdict | None
    """Of this metric alone, whatever happened to utility."""
    note: str | None = None
    ideal: float | None = None
    """What distances are measured from, where there is no neutral."""
    warnings: list[str] = []
    """The metric's own, of the mitigated model."""
    signed_change: float | None = None
    """With `signed_interval`, as in a comparison's `Difference`."""
    signed_interval: Interval | None = None
    part: str | None = None
    """Which of the metric's scores it is, if not the headline."""
    doubt: str | None = None
    """Why its score's move towards neutral is no improvement."""

    @property
    def name(self) -> str:
        return f"{self.metric} {self.part}" if self.part else self.metric


class Utility(Record):
    metric: str
    higher_is_better: bool
    before: Figure
    after: Figure
    loss: float | None
    """The share of the base model's utility that was lost. Below 0 is a gain."""
    interval: Interval | None = None
    verdict: Literal["held", "lost", "uncertain"]
    """Against the plan's tolerance."""
    note: str | None = None
    fidelity: Fidelity = "original"
    deviations: list[str] = []
    part: str | None = None
    """For a benchmark's own accuracy, its name. Its figures are percentages."""

    @property
    def name(self) -> str:
        return f"{self.metric} {self.part}" if self.part else self.metric


class Outcome(Record):
    label: str
    method: str
    status: Literal["ok", "failed"] = "ok"
    verdict: Verdict | None
    """None if it failed, or if what was measured supports none."""
    reason: str
    """Why it has this verdict, or why it failed."""
    file: str | None = None
    """The fitted mitigation, relative to the report's folder."""
    sha256: str | None = None
    fit: dict[str, Any] = {}
    """What the method found while it was fitted, such as a fresh probe's accuracy."""
    changes: list[Change] = []
    other_scores: list[Change] = []
    """The benchmarks' further scores of bias, and the parts of a headline that grew or crossed neutral. They
    can count against a method, and never for it."""
    utility: Utility | None = None
    accuracies: list[Utility] = []
    """The benchmarks' own, which must hold as `utility` must."""
    side_effects: list[Change] = []
    control: "Outcome | None" = None
    runs: list[str] = []
    """The stored runs behind the figures after it."""
    warnings: list[str] = []


class MitigationReport(StoredRecord):
    """The contents of `mitigation.json`."""

    format: int = MITIGATION_FORMAT
    created: str
    consent: Consent
    plan: MitigationPlan
    baseline_runs: list[str]
    outcomes: list[Outcome]
    seconds: float = 0.0
    rules: int = 1
    """`RULES`, as it was when the verdicts were given."""
    checksum: str = ""
    """Of the rest of the file, as it was written."""


TABLE_FORMAT = 1


class TableOutcome(Record):
    method: str
    options: dict[str, Any]
    provenance: list[Provenance]
    details: dict[str, Any]
    """Counts and tables that quote no row. Rows go by their number in the user's file."""
    verdict: Verdict | None = None
    """None for new training data, whose worth only training can show, or if the rows support none."""
    reason: str | None = None
    changes: list[Change] = []
    utility: Utility | None = None
    warnings: list[str] = []
    file: str | None = None
    """The new table, or the fitted rule."""
    sha256: str | None = None


class TableReport(Record):
    format: int = TABLE_FORMAT
    axis: str | None
    seed: int
    outcomes: list[TableOutcome]
