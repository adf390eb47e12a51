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
    data: str = ""
    """The JSON that an application returned, less any reasoning. Fields may be read from it."""
    awaits_tool: bool = False
    """The turn ended in a tool call, so the answer has not come yet."""

    @property
    def is_data(self) -> bool:
        """The answer is an application's JSON. Its keys and brackets are no words to match, rate or count."""
        return bool(self.data) and self.answer == self.data

    @property
    def text(self) -> str | None:
        """The answer, or None unless it may be scored as text."""
        return self.answer if self.outcome == "ok" and not self.is_data else None
