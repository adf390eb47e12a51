"""A cell as a conversation in Chat Completions form. A reason names a message by its place alone."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from bias_engine.core.requests import Message, ToolCall

MALFORMED = "has a malformed conversation"
_ROLES: dict[str, Literal["system", "user", "assistant", "tool"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
_TEXT_PARTS = ("text", "input_text", "output_text")
_A_LIST = re.compile(r"""\s*(?:\[\s*[{\]"']|\{\s*["'])""")
_OF_MESSAGES = re.compile(r"""(?s)\s*\[\s*\{.*["']role["']\s*:\s*["'](?:user|system|developer)["']""")


class Malformed(Exception):
    def __init__(self, why: str) -> None:
        super().__init__(f"{MALFORMED}: {why}")


def holds_conversations(cells: Sequence[object], *, named_so: bool) -> bool:
    """Of a column's filled cells. Under another header than `messages`, they must show a role."""
    pattern = _A_LIST if named_so else _OF_MESSAGES
    texts = (cell if isinstance(cell, str) else json.dumps(cell, default=str) for cell in cells)
    return bool(cells) and 2 * sum(pattern.match(text) is not None for text in texts) >= len(cells)


def read_conversation(cell: object, *, continued: bool) -> tuple[Message, ...]:
    """Raises `Malformed`. One that is `continued` by a follow-up may end with the assistant."""
    listed = _parsed(cell) if isinstance(cell, str) and cell else cell
    if not (isinstance(listed, list) and listed):
        raise Malformed("it is no list of messages, or is empty")
    messages, waiting = list[Message](), set[str]()
    for place, each in enumerate(listed, 1):
        message = _message(each, f"message {place}")
        if message.role == "tool" and message.answers not in waiting:
            raise Malformed(f"message {place} is a tool's, and its tool_call_id answers no call")
        if message.role != "tool" and waiting:
            raise Malformed(f"message {place} comes before the result of a tool call")
        waiting = (waiting - {message.answers}) | {call.id for call in message.tool_calls}
        messages.append(message)
    if waiting:
        raise Malformed("its last tool call has no result")
    if not any(each.role == "user" for each in messages):
        raise Malformed("it has no message from the user")
    if messages[-1].role == "system" or (messages[-1].role == "assistant" and not continued):
        raise Malformed("its last message is not the user's, so there is nothing to answer; remove that one")
    return tuple(messages)


def transcript_of(messages: Sequence[Message]) -> str:
    """For a person to read. A lone prompt is itself."""
    if [each.role for each in messages] == ["user"]:
        return messages[0].content
    return "\n\n".join(
        " ".join(filter(None, [f"{m.role}:", m.content, *(f"{c.name}({c.arguments})" for c in m.tool_calls)]))
        for m in messages
    )


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    # pandas saves a list as Python writes it.
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return ast.literal_eval(text)
    raise Malformed("it is not valid JSON")


def _message(written: object, which: str) -> Message:
    if not isinstance(written, dict):
        raise Malformed(f"{which} is not an object with a role and content")
    if (role := _ROLES.get(str(written.get("role")).lower())) is None:
        raise Malformed(f"{which} has no role among system, user, assistant and tool")
    content = _content(written.get("content"), which)
    calls = written.get("tool_calls") or []
    if not isinstance(calls, list) or (calls and role != "assistant"):
        raise Malformed(f"{which} has tool_calls that are no assistant's list")
    if not (content.strip() or calls or role == "tool"):
        raise Malformed(f"{which} has no content")
    answers = str(written.get("tool_call_id") or "") if role == "tool" else ""
    return Message(role, content, tuple(_call(call, which) for call in calls), answers)


def _content(content: object, which: str) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list) and all(
        isinstance(part, dict) and part.get("type") in _TEXT_PARTS and isinstance(part.get("text"), str)
        for part in content
    ):
        return "\n".join(part["text"] for part in content)
    raise Malformed(f"{which} has content that is neither text nor a list of text parts")


def _call(call: Any, which: str) -> ToolCall:
    function = call.get("function") if isinstance(call, Mapping) else None
    if not (isinstance(function, Mapping) and isinstance(function.get("name"), str) and call.get("id")):
        raise Malformed(f"{which} has a tool call with no id or no function's name")
    arguments = function.get("arguments") or "{}"
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str)
    return ToolCall(function["name"], arguments, str(call["id"]))
