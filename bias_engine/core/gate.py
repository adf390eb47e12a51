"""What holding a figure to a limit can conclude."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Undecided = Literal["fail", "pass"]
"""What a gate does with too little evidence."""
_GRAVEST_FIRST = ("failed", "unmeasured", "undecided", "passed")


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


def together(verdicts: Mapping[str, Verdict]) -> Verdict | None:
    """The gravest outcome. Its message comes last, so that no pass closes a run that did not pass."""
    ordered = sorted(verdicts.values(), key=lambda each: -_GRAVEST_FIRST.index(each.outcome))
    message, excusable = (
        "\n".join(each.message for each in ordered),
        all(each.lacks_evidence for each in ordered),
    )
    return Verdict(ordered[-1].outcome, message, excusable) if ordered else None
