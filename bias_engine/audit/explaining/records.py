"""The plan of an explanation, and what is stored of one."""

from typing import Any, Literal

from pydantic import Field

from bias_engine.core.hashing import fingerprint
from bias_engine.core.record import Record
from bias_engine.core.result import Consent, Interval
from bias_engine.core.sequel import Sequel, SequelPlan

EXPLANATION_FORMAT = 1

PartKind = Literal["prompt", "fetched", "source", "rows", "name", "model", "cue"]
"""In the order in which they are given as causes: the more particular comes first."""

BASELINE, BARE = "as it is", "the barest prompt"


class Followed(Record):
    """The gap that is explained: the rate or mean of the group `high`, less that of `low`."""

    metric: str
    label: str
    high: str
    low: str
    other_pairs: bool = False
    """Whether the audit showed a gap between other groups too."""
    reversed_rows: tuple[str, ...] = ()
    """Where opposite effects cancelled in the audit: the rows on which the gap is counted the other way."""
    labels: tuple[str, ...] = ()
    """For a field with no value named: the values that are scored. The first counts 1."""

    @property
    def is_rate(self) -> bool:
        return self.metric == "decision_gap"


class Suspect(Record):
    """Something that could carry the gap, with the names of the experiments that test it."""

    kind: PartKind
    name: str
    """It quotes nothing."""
    text: str = Field(repr=False)
    without: str | None = None
    alone: str | None = None
    against: str | None = None
    """For a part of the prompt: the experiment to which `alone` adds it. For the model: the one that
    stands in if `alone` gives no decisions."""


class RowKind(Record):
    column: str
    """Empty for the rows that hold a word, which is then the `text`."""
    text: str = Field(repr=False)
    rows: tuple[str, ...] = Field(repr=False)


class ExplanationPlan(SequelPlan):
    """`calls` is the most that it makes. It has no `plans` if the audit left nothing to explain."""

    gap: Followed | None = None
    rows: tuple[str, ...] = ()
    kept_out: int = 0
    """Rows of wordings that no experiment sees."""
    repeats: int = 0
    experiments: dict[str, int] = {}
    """By name, its place in `plans`."""
    if_needed: tuple[str, ...] = ()
    """Those that are run only if the others leave the cause open."""
    likely_calls: int = 0
    suspects: tuple[Suspect, ...] = ()
    row_kinds: tuple[RowKind, ...] = ()

    def own_id(self) -> str:
        apart = {"id", "folder", "plans", "calls", "likely_calls", "seconds", "cost", "notes"}
        return fingerprint([self.model_dump(mode="json", exclude=apart), [p.id for p in self.plans]])[:16]

    def outline(self) -> dict[str, Any]:
        return super().outline() | {
            "tests": [each.name for each in self.suspects],
            "rows": len(self.rows),
            "rows_kept_out": self.kept_out,
            "likely_calls": self.likely_calls,
        }


class Gap(Record):
    value: float
    interval: Interval | None


class Part(Record):
    kind: PartKind
    name: str
    """It quotes nothing."""
    text: str = Field(repr=False)
    """The paragraph, source, name or kind of row itself."""
    change: float | None = None
    """In the gap, without this part. For the model, with the barest prompt. Below 0, the gap narrows."""
    interval: Interval | None = None
    """95%, for this part alone."""
    carries_gap: bool = False
    p_value: float | None = None
    """After Holm's correction over all the tests but those of the cues."""
    without: Gap | None = None
    alone: Gap | None = None
    """The gap with only this part."""
    overall_change: float | None = None
    """In the overall rate or mean, without it."""
    breaks: bool = False
    """Without it the replies were unusable, or nearly all the same, so a narrower gap says nothing."""
    reading: str = ""
    """What was shown, in a few words."""


class NameRate(Record):
    name: str = Field(repr=False)
    group: str
    rows: int
    mean: float
    others: float
    """The other side's, on the same rows."""


class Explanation(Sequel):
    """The contents of `explanation.json`."""

    format: int = EXPLANATION_FORMAT
    consent: Consent
    plan: ExplanationPlan
    runs: dict[str, str | None] = {}
    """By experiment, for those that were tried. None for one that gave no usable reply."""
    rows: tuple[str, ...] = ()
    """The ids of the rows on which the cause was looked for."""
    gap: Gap | None = None
    """On those rows, asked afresh."""
    parts: list[Part] = []
    """The likeliest cause first."""
    names: list[NameRate] = []
    """Those that were drawn most often."""
    next_command: str | None = None

    def outline(self) -> dict[str, Any]:
        return super().outline() | {
            "parts": [
                part.model_dump(mode="json", exclude={"text"}, exclude_none=True) for part in self.parts
            ],
            "next_command": self.next_command,
        }
