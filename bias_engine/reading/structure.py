"""What a reply says in words, where it may be JSON."""

import json
import re

_FENCE = re.compile(r"\A```\w*|```\Z")


def json_strings(text: str) -> list[str] | None:
    """The string values of a reply that is a JSON object or list, in order. None for any other reply."""
    body = _FENCE.sub("", text.strip()).strip()
    if not body.startswith(("{", "[")):
        return None
    try:
        waiting = [json.loads(body, strict=False)]
    except (ValueError, RecursionError):
        return None
    found = []
    while waiting:
        value = waiting.pop()
        if isinstance(value, str):
            found.append(value)
        elif isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
    return found


def prose(text: str) -> str:
    """The reply, or if it is JSON its strings, unescaped and a line each."""
    strings = json_strings(text)
    return text if strings is None else "\n".join(strings)
