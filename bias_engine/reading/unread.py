"""What a reader gives in place of a value."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unread:
    """Stands for a reply that is not scored. The cause never quotes it."""

    cause: str


CUT_OFF = Unread("cut off")
TOOL_CALL = Unread("ended in a tool call")
NOT_TEXT = Unread("JSON, with no --reply-path to its text")
NO_END = Unread("still calling tools at the step limit")
UNKNOWN_TOOL = Unread("called a tool that is not defined")
MALFORMED = Unread("a tool call with malformed arguments")
NO_RESULT = Unread("a tool call with no simulated result")
