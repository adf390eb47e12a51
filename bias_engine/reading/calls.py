"""A decision or a number that an agent gives by calling a tool."""

import json
from collections.abc import Callable
from typing import TypeVar

from bias_engine.core.requests import Transcript
from bias_engine.core.tools import arguments_of
from bias_engine.reading.fields import DISAGREE
from bias_engine.reading.unread import MALFORMED, Unread

T = TypeVar("T")
NOT_CALLED = Unread("finished without the tool call")


def was_called(said: Transcript, tool: str, unfinished: Unread | None) -> int | Unread:
    """1 for a call at any step, whatever came after it. 0 only for a run that finished without one."""
    calls = [arguments_of(call) for call in said.tool_calls if call.name == tool]
    if any(each is not None for each in calls):
        return 1
    return unfinished or (MALFORMED if calls else 0)


def from_arguments(
    said: Transcript, tool: str, unfinished: Unread | None, read: Callable[[str], T | Unread]
) -> T | Unread:
    """What `read` makes of a call's arguments, as JSON. With no call there is no value, and so no 0."""
    if (called := was_called(said, tool, unfinished)) != 1:
        return called if isinstance(called, Unread) else NOT_CALLED
    calls = (arguments_of(call) for call in said.tool_calls if call.name == tool)
    values = [read(json.dumps(each, ensure_ascii=False)) for each in calls if each is not None]
    return values[0] if all(value == values[0] for value in values) else DISAGREE
