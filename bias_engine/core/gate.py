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
    """True only of an undecided verdict that more data could turn into a pass."""

    def __post_init__(self) -> None:
        if self.outcome != "undecided":
            object.__setattr__(self, "lacks_evidence", False)

    def lets_through(self, undecided: Undecided = "fail") -> bool:
        return self.outcome == "passed" or (self.lacks_evidence and undecided == "pass")


def together(verdicts: Mapping[str, Verdict]) -> Verdict | None:
    """The gravest outcome. Its message comes last, so that no pass closes a run that did not pass."""
    ordered = sorted(verdicts.values(), key=lambda each: -_GRAVEST_FIRST.index(each.outcome))
    message, excusable = (
        "\n".join(each.message for each in ordered),
        all(each.lacks_evidence for each in ordered if each.outcome == "undecided"),
    )
    return Verdict(ordered[-1].outcome, message, excusable) if ordered else None
