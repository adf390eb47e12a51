"""What a plan of its size can detect."""

from collections.abc import Mapping
from dataclasses import dataclass

from bias_engine.core.plan import Plan


@dataclass(frozen=True)
class Detectable:
    """The smallest departure from neutral, or gap, that a step finds about four times in five."""

    size: float
    unit: str
    """Such as `points`. It follows the number."""


@dataclass(frozen=True)
class Sensitivity:
    steps: Mapping[str, Detectable | None]
    """By metric. None where it cannot be worked out before the run."""
    sentence: str
    """One short sentence for the whole plan. Empty if no step has a figure."""


def sensitivity(plan: Plan) -> Sensitivity:
    """It reads no data. For a group of models, give one model's plan; for a mitigation, its baseline."""
    return Sensitivity({step.metric: None for step in plan.steps}, "")
