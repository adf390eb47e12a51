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

    def lets_through(self, undecided: Undecided = "fail") -> bool:
        return self.outcome == "passed" or (self.outcome == "undecided" and undecided == "pass")
