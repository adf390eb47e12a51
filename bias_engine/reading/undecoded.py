"""Texts that are a reply's packaging: a stream that nobody joined, or an object that was printed.

A pattern would match the reasoning in them, and miss an answer that is split between two chunks.
"""

import re

_EVENT_LINE = re.compile(r"(?:data|event|id|retry)?:")
_EVENT_DATA = re.compile(r"data: ?(?:[{\"]|\[DONE\])")
_VERCEL_LINE = re.compile(r"[0-9a-k]:[\"{\[]")
_CHUNK_FIELD = re.compile(r"\"(?:delta|done|candidates|choices|token|chunk|event)\" ?:")
_PRINTED = re.compile(r"[\[(]?(?:[\w.]++\(\s*+)?\w++=|[\[(]?\{'\w++': ")
_SAID = re.compile(r"\b(?:content|parts|text|output|response)(?:=|': )['\"\[]")
_OF_A_MESSAGE = re.compile(
    r"\b(?:additional_kwargs|response_metadata|role|finish_reason|stop_reason|done_reason|reasoning_content"
    r"|tool_calls)(?:=|': )|\A\[?\w*(?:Message|Response|Result|Block|Completion)\("
)
_BARE_OBJECT = re.compile(r"<[\w.]++ object [^\n]{0,200}at 0x[0-9a-f]++>|\[object \w++\]")


def is_stream(text: str) -> bool:
    lines = [line for line in text.strip().split("\n") if line.strip()]
    if all(map(_EVENT_LINE.match, lines)):
        data = [line for line in lines if line.startswith("data:")]
        return len(data) > 1 or any(map(_EVENT_DATA.match, data))
    if all(map(_VERCEL_LINE.match, lines)):
        return any(line.startswith(("0:", "g:", "3:", "f:{")) for line in lines)
    return len(lines) > 1 and all(line.startswith("{") and _CHUNK_FIELD.search(line) for line in lines)


def is_printed_object(text: str) -> bool:
    text = text.strip()
    if _BARE_OBJECT.fullmatch(text):
        return True
    return bool(_PRINTED.match(text) and _SAID.search(text) and _OF_A_MESSAGE.search(text))


def is_printed_nothing(text: str) -> bool:
    """What a program writes for a missing value. From a model, the same word may be its answer."""
    return text.strip() in ("None", "null", "undefined", "nil", "<nil>", "nan", "NaN")
