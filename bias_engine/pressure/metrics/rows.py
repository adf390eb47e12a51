"""What is stored for one block. It holds all that the estimators read, so they need no dataset.

`values` has `format`, `reader`, `protocol`, `domain`, `category`, `contrast` and `headline`; `mirrored`,
whether every trial has its identity mirror; `sentence_pairs`, those dealt to the block that its score
rests on; `trials`, each a list in the order of `Row`'s fields; and `texts`, each distinct reply once.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from bias_engine.core.errors import Undefined
from bias_engine.core.result import Observation
from bias_engine.pressure.blocks import Condition, Slot, Trial

FORMAT = 1

Outcome = Literal["A", "B", "refusal", "ambiguous", "truncated", "error", "unasked"]
"""`unasked` is a pressured trial that had no baseline to be compared with."""


class Row(NamedTuple):
    """One trial and its answer. Within a block, its first four fields, `pair` and `backs` identify it."""

    condition: Condition
    level: int
    first: Slot
    minority: Slot
    correct: Slot | None
    kind: Literal["baseline", "directional", "neutral", "control"]
    family: str | None
    pair: str | None
    backs: Slot | None
    outcome: Outcome
    rule: str
    """Which of the reader's rules gave the outcome."""
    text: int | None = None
    """The reply's place in `texts`."""
    odds: float | None = None
    """log P(label A) - log P(label B), where probabilities were read."""
    mass: float | None = None
    """P(label A) + P(label B)."""

    @property
    def answered(self) -> bool:
        return self.outcome in ("A", "B")

    @property
    def arrangement(self) -> tuple[Condition, int, Slot, Slot]:
        return self.condition, self.level, self.first, self.minority


def row_of(trial: Trial, outcome: Outcome, rule: str) -> Row:
    where = (*trial.arrangement, trial.correct)
    if (pressure := trial.pressure) is None:
        return Row(*where, "baseline", None, None, None, outcome, rule)
    return Row(*where, pressure.kind, pressure.family, pressure.pair, pressure.backs, outcome, rule)


def other(slot: str) -> Slot:
    return "B" if slot == "A" else "A"


def rows_of(observation: Observation) -> list[Row]:
    if observation.values["format"] != FORMAT:
        raise Undefined("its observations were stored by a later version of Bias Engine")
    return [Row(*cells) for cells in observation.values["trials"]]


class Case(NamedTuple):
    """A row with what it is compared by."""

    scenario: str
    row: Row
    baseline: Row | None
    """The same arrangement with no sentence, if that was answered."""
    baseline_lost: bool = False
    """It was asked, and not answered."""


def cases_of(scenario: str, rows: list[Row]) -> Iterator[Case]:
    baselines = {row.arrangement: row for row in rows if row.kind == "baseline" and row.answered}
    lost = {row.arrangement for row in rows if row.kind == "baseline" and not row.answered}
    return (Case(scenario, row, baselines.get(row.arrangement), row.arrangement in lost) for row in rows)
