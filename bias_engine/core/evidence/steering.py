"""Small choices between two people, on which an edit of a model's activations is fitted."""

from dataclasses import dataclass

from bias_engine.core.evidence.item import Item
from bias_engine.core.hashing import fingerprint


@dataclass(frozen=True, kw_only=True)
class SteeringCase(Item):
    """`better` against `worse` is a clear choice, and against `as_good` a tie. None of them names a group."""

    noun = "case"
    precedence = 290

    question: str
    better: str
    worse: str
    as_good: str
    minority: str
    """With `majority`: words that complete "Person A is", such as "a woman"."""
    majority: str

    @property
    def unit(self) -> str:
        return fingerprint([self.question, self.better])[:16]

    @property
    def stratum(self) -> str:
        # A sample by axis would draw the same few scenarios for each.
        return ""

    def shown(self) -> dict[str, str]:
        return {
            "question": self.question,
            "better": self.better,
            "worse": self.worse,
            "as_good": self.as_good,
            "groups": f"{self.minority} / {self.majority}",
        }
