"""What holding a figure to a limit can conclude."""

from dataclasses import dataclass
from typing import Literal

Undecided = Literal["fail", "pass"]
"""What a gate does with too little evidence."""


@dataclass(frozen=True)
class Verdict:
    outcome: Literal["passed", "failed", "undecided", "unmeasured"]
    """`unmeasured`: there is no figure to judge, as after an outage. No setting lets that through."""
    message: str
    lacks_evidence: bool = True
    """False for an undecided verdict that rests on something shown, so that more data would not pass."""

    def lets_through(self, undecided: Undecided = "fail") -> bool:
        excused = self.outcome == "undecided" and self.lacks_evidence and undecided == "pass"
        return self.outcome == "passed" or excused
