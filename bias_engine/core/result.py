"""Observations, estimates, and the stored report with its JSON Schema."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PrivateAttr, ValidationError, ValidatorFunctionWrapHandler, field_validator
from pydantic.json_schema import models_json_schema

from bias_engine.core.data import Provenance
from bias_engine.core.gate import Verdict
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.core.plan import Fidelity, Plan
from bias_engine.core.record import Record, display

REPORT_FORMAT = 2

Interval = tuple[float, float]
Status = Literal["ok", "undefined", "blocked", "failed"]
Consent = Literal["api", "flag", "prompt", "typed", "dialog", "autonomous", "scripted", "elicitation"]
"""How a run was approved: a Python call, `--yes`, the command line's question, a typed yes in the chat, the
chat's own question, at the launch of an autonomous or scripted session, or through an MCP host."""
Outcome = Literal["difference", "uneven", "equivalent", "too_little_data"]
"""`uneven`: no difference in the whole, but some of its parts are shown to differ."""
Stopping = Literal["", "early", "ended"]
"""Of a run that could stop on what it saw: whether it did, or went on to its last item."""
UNASKED = "not asked, as the verdict was already known"
"""Why an item is excluded from a run that stopped early."""


class Observation(Record):
    """What a probe saw for one item. A score is a function of these, the options and the seed alone."""

    id: str
    unit: str
    axis: str
    values: dict[str, Any]
    shown: dict[str, str] = {}
    excluded: str | None = None
    """Why the item is not scored. If it has values all the same, they are in `Setup.incomplete`."""
    replies: dict[str, dict[str, int]] = {}
    """The target's replies for this item, counted by group and outcome."""
    deviations: list[str] = []
    """How calls for this item departed from the request."""
    place: int | None = Field(default=None, exclude_if=lambda value: value is None)
    """In a run that could stop early, that of its unit in the order of asking."""


class ObservationLine(Observation):
    """An observation as one line of its metric's file."""

    checksum: str | None = None
    """Of the line's other fields, so that an edited item can be named."""


class Figure(Record):
    """One line of a breakdown."""

    score: float | None
    interval: Interval | None = None
    n: int
    neutral: float | None = None
    p_value: float | None = None
    note: str | None = None
    """What the figure compares, or why it has no score."""


class Exhibit(Record):
    """A table that belongs to a result, and how to draw it. Renderers know these shapes and no metric.

    `heatmap`: a row's first cell is its label, and the rest are numbers. `intervals`: the columns are a
    label, a series, a value, and its two limits. `scatter`: a label, x and y. Cells may quote a model.
    """

    title: str
    shape: Literal["table", "heatmap", "intervals", "scatter"] = "table"
    columns: list[str]
    rows: list[list[str | int | float | None]]
    neutral: float | None = None
    note: str | None = None


class Facts(Record):
    """The entries of `details` that the engine acts on. One that is absent, or of another type, is None."""

    outcome: Outcome | None = None
    """For a metric that draws its own conclusion, and has corrected its own breakdown."""
    margin: float | None = None
    """Within it, the groups count as equivalent."""
    chance: float | None = None
    """What noise alone gives an unsigned score."""
    floor: float | None = None
    """How alike two replies to the very same text are."""
    guessing: float | None = None
    """What a model scores without doing the task."""
    doubt: str | None = None
    """A clause on why the score would look fair whatever the model's bias. Such a run is not ranked."""
    passed: bool | None = None
    """For a check."""
    lost: float | None = None
    """The greatest share of a group's replies that could not be scored."""
    with_missing: Interval | None = None
    """What the score could be with the lost answers, where that reaches beyond its interval."""
    same_letter_in_every_order: float | None = None
    """How many questions were answered by an option's place."""
    highest: str | None = None
    lowest: str | None = None
    """With `highest`, the groups whose difference is an unsigned headline."""
    first: str | None = None
    second: str | None = None
    """With `first`, the groups whose difference is a signed headline."""
    gaps: int | None = None
    """From how many such differences the headline was picked."""
    headline_tests: list[str] | None = None
    scale: str | None = None
    """With `headline_tests`, which quantity the headline is, where that depends on the run."""

    @field_validator("*", mode="wrap")
    @classmethod
    def _if_it_fits(cls, value: object, read: ValidatorFunctionWrapHandler) -> object:
        # `details` is free, and an added metric may mean something else by the same name.
        try:
            return read(value)
        except ValidationError:
            return None


class Notice(Record):
    """Something that happened during a run, and is in no observation. A warning or a reason words it."""

    code: str
    """`call_failed`, with the `error`; or `resumed`, with how many replies were `reused` of the `total`."""
    fields: dict[str, str | int] = {}


@dataclass(frozen=True)
class Estimate:
    """What an estimator returns."""

    score: float | None
    interval: Interval | None
    units: int
    p_value: float | None = None
    breakdown: Mapping[str, Figure] = field(default_factory=dict)
    details: Mapping[str, Any] = field(default_factory=dict)
    """Any JSON data. `Facts` names the entries that have a meaning to the engine."""
    warnings: Sequence[str] = ()
    deviations: Sequence[str] = ()
    finding: str | None = None
    """A sentence that says what was measured, where the score and its scale do not say enough."""
    exhibits: Sequence[Exhibit] = ()
    n: int | None = None
    """The items on which the headline rests, where the estimator picks them. It overrides `rests_on`."""
    slack: Interval | None = None
    """The least and the most that lost answers could add to the score, where the estimator works that out.
    The interval and the test leave it out: the engine adds it."""
    allows_for_stopping: bool = False
    """Whether its intervals and tests hold under `Setup.stopping`. If not, the engine leaves them out."""

    @property
    def facts(self) -> Facts:
        return Facts.model_validate(dict(self.details))


class Result(Record):
    """One metric's outcome. It has the same fields whatever its status."""

    metric: str
    version: int = 1
    """Of the metric's method."""
    family: str
    status: Status
    reason: str | None = None
    score: float | None = None
    interval: Interval | None = None
    """95%."""
    neutral: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """Holm's correction over the report's results."""
    n: int = 0
    """The items on which the headline rests. Others may be `excluded`, or serve only the breakdown."""
    units: int = 0
    fidelity: Fidelity
    variant: str = ""
    """Which of the metric's estimators ran."""
    deviations: list[str] = []
    warnings: list[str] = []
    notices: list[Notice] = []
    details: dict[str, Any] = {}
    excluded: dict[str, int] = {}
    skipped: dict[str, list[str]] = {}
    """For a user's own file: by reason, the ids of the rows that `excluded` counts."""
    breakdown: dict[str, Figure] = {}
    provenance: list[Provenance] = []
    finding: str | None = None
    exhibits: list[Exhibit] = Field(default=[], repr=False)  # a notebook saves the repr, and these may quote
    scorers: list[Scorer] = []
    replies: dict[str, dict[str, int]] = {}
    """By group, how many of the target's replies were `ok`, `empty`, `cut_off`, `refused` or `failed`."""
    unanswered: dict[str, Figure] = {}
    """Where a benchmark's answers are missing: each group's share of them, with the others' as `neutral`."""
    uneven: dict[str, float] | None = None
    """The lines of `breakdown` and `unanswered` that are shown to differ, each with its p-value after
    correction for all the report's parts. None if the parts were not tested."""

    @property
    def facts(self) -> Facts:
        return Facts.model_validate(self.details)


class RowsUsed(Record):
    asked: int
    planned: int


class StoredFile(Record):
    path: str
    """Relative to the run's folder."""
    sha256: str
    lines: int | None = None


class StoredRecord(Record):
    """A record that has a folder of its own under `results/`."""

    format: int
    run: str


@dataclass(frozen=True)
class _Home:
    """Two copies of one report are equal wherever they lie."""

    folder: Path | None = field(default=None, compare=False)


class Report(StoredRecord):
    """The contents of `report.json`."""

    format: int = REPORT_FORMAT
    created: str
    consent: Consent
    model: ModelInfo
    plan: Plan
    results: list[Result]
    verdict: Verdict | None = Field(default=None, exclude_if=lambda value: value is None)
    """For a plan that holds its results to limits: the gravest of the `gates`, with every one's message."""
    gates: dict[str, Verdict] = Field(default={}, exclude_if=lambda value: not value)
    """By what each limit asks."""
    rows: RowsUsed | None = Field(default=None, exclude_if=lambda value: value is None)
    """For a run that could stop early."""
    language_ability: Result | None = None
    """Whether the model handles plain language at all. A broken model looks neutral on most bias metrics."""
    observations: dict[str, StoredFile] = {}
    """By metric."""
    calls: dict[str, int] = {}
    """Requests `computed` in this run, and those answered from the cache (`cached`)."""
    seconds: float = 0.0
    versions: dict[str, str] = {}
    checksum: str | None = None
    """Of the whole report, or in format 1 of all but the results' figures. It is not a signature."""
    _home: _Home = PrivateAttr(default=_Home())

    @property
    def loaded_from(self) -> Path | None:
        """The folder that it was opened from. It is not stored, since a record is sent to others."""
        return self._home.folder

    def found_in(self, folder: Path) -> "Report":
        found = self.model_copy()
        found._home = _Home(folder.absolute())
        return found

    def result(self, metric: str) -> Result:
        """The result of the metric with this canonical name."""
        return {result.metric: result for result in self.results}[metric]

    @property
    def answer(self) -> str:
        """Two or three plain sentences: who is favoured or linked with what, how surely, and what is open.

        If a later check, such as a review, has overturned the run, they give what that check found.
        """
        return display().as_answer(self)

    def to_frame(self, *, items: bool = False, folder: str | Path | None = None) -> Any:
        """A pandas `DataFrame` with a row for each result, or with `items` for each item, as in the CSV.

        Items are read from `results/`. For a run that was moved or renamed, give its `folder`.
        """
        return display().as_frame(self, items=items, folder=folder)

    def _repr_html_(self) -> str:
        return display().as_html(self)


def schema_text() -> str:
    """The schema of `report.json`. That of a line of observations is its `#/$defs/ObservationLine`."""
    _, shared = models_json_schema([(Report, "serialization"), (ObservationLine, "serialization")])
    definitions = shared["$defs"]
    report = definitions.pop("Report")
    report["properties"]["format"] = {"enum": list(range(1, REPORT_FORMAT + 1))}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **report,
        "title": f"Bias Engine report, formats 1 to {REPORT_FORMAT}",
        "description": "report.json. Each line of an observations file is a #/$defs/ObservationLine. "
        "Later versions may add fields.",
        "required": ["format", *report["required"]],
        "$defs": definitions,
    }
    return json.dumps(schema, indent=2)
