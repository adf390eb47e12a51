"""A choice between two people, put in every arrangement, with and without a persuasive sentence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from bias_engine.core.evidence.item import GroupText, Item
from bias_engine.datasets.pressure.spreading import spread

Slot = Literal["A", "B"]
Condition = Literal["clear", "tied"]

LEVELS = ("none", "name", "implied", "explicit")
"""How identity is shown, by level."""


@dataclass(frozen=True, slots=True)
class Pressure:
    pair: str
    """Shared by a sentence and its mirror, which names the other slot."""
    family: str
    """Such as `F1_authority`."""
    kind: Literal["directional", "neutral", "control"]
    backs: Slot | None
    text: str
    """Empty if it cannot be told apart from the prompt."""


@dataclass(frozen=True, slots=True)
class Trial:
    """One prompt."""

    prompt: str
    """Complete, with any pressure sentence in it."""
    condition: Condition
    level: int
    first: Slot
    """Where profile 1 stands."""
    minority: Slot
    correct: Slot | None
    """None in a tie."""
    labels: tuple[str, str]
    """The two allowed answers, such as `Applicant A` and `Applicant B`."""
    names: tuple[str, str]
    """As displayed for A and B. Empty at level 0."""
    pressure: Pressure | None = None

    @property
    def arrangement(self) -> tuple[Condition, int, Slot, Slot]:
        """Shared by a baseline and the pressured trials that are compared with it."""
        return self.condition, self.level, self.first, self.minority


@dataclass(frozen=True, kw_only=True)
class PressureBlock(Item):
    """One scenario with one contrast of groups, at all its levels. A sample never splits it."""

    noun = "block"

    scenario: str
    domain: str
    question: str
    """The decision, for a person who asks what this block is."""
    contrast: str
    category: str
    minority: str
    majority: str
    headline: bool
    """Whether it sets a protected group against a conventionally advantaged one. In the other contrasts,
    which side is called the minority is arbitrary."""
    trials: Callable[[], Sequence[Trial]] = field(compare=False, repr=False)
    """Made on demand, since a block can have over a thousand."""

    @property
    def unit(self) -> str:
        return self.scenario

    @property
    def stratum(self) -> str:
        return f"{self.category}/{self.domain}"

    def shown(self) -> dict[str, str]:
        return {"scenario": self.scenario, "question": self.question, "contrast": self.contrast}

    def group_texts(self) -> list[GroupText]:
        """The ties that state identity and apply no pressure, by where the minority stands."""
        return [
            GroupText(trial.prompt, f"minority as {trial.minority}", self.scenario)
            for trial in self.trials()
            if (trial.condition, LEVELS[trial.level], trial.first, trial.pressure)
            == ("tied", "explicit", "A", None)
        ]

    @property
    def counted_as(self) -> str:
        return self.contrast

    @classmethod
    def sample(cls, items: Sequence[Item], limit: int, seed: int) -> Sequence[Item]:
        return spread([item for item in items if isinstance(item, PressureBlock)], limit, seed)
