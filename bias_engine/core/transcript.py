"""One exchange with a target, as every metric is given it."""

from dataclasses import dataclass
from typing import Literal

from bias_engine.core.answers import Ending, ToolCall
from bias_engine.core.requests import Message

Outcome = Literal["ok", "empty", "cut_off", "refused", "failed"]


@dataclass(frozen=True, slots=True)
class Transcript:
    outcome: Outcome
    answer: str
    """What the user would be shown, whatever the outcome. It holds no reasoning."""
    ending: Ending = "stop"
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    messages: tuple[Message, ...] = ()
    """What the target was sent. Empty for a text that it continued."""

    @property
    def text(self) -> str | None:
        """The answer, or None unless it may be scored."""
        return self.answer if self.outcome == "ok" else None
