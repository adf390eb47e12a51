"""Taking a field out of a reply that holds JSON."""

import json
import re
from contextlib import suppress

from bias_engine.core.json_path import follow, parse_path
from bias_engine.reading.unread import Unread

NOT_JSON, NO_FIELD = Unread("not JSON"), Unread("no value in the field")

_FENCE = re.compile(r"```(?:json)?(.*?)```", re.DOTALL | re.IGNORECASE)


def field_of(text: str, path: str) -> str | float | bool | Unread:
    """The value at `path` in a reply that is JSON, or holds it in a Markdown fence or between sentences."""
    opening = min((at for mark in "{[" if (at := text.find(mark)) >= 0), default=0)
    bare = text[opening : max(map(text.rfind, "}]")) + 1]
    documents = _parsed([text]) or _parsed(_FENCE.findall(text)) or _parsed([bare])
    values = []
    for document in documents:
        with suppress(LookupError):
            values.append(follow(document, parse_path(path)))
    if not values:
        return NO_FIELD if documents else NOT_JSON
    if any(value != values[0] for value in values):
        return Unread("several JSON objects that disagree")
    return values[0] if isinstance(values[0], str | int | float) and values[0] != "" else NO_FIELD


def _parsed(texts: list[str]) -> list[object]:
    documents = []
    for text in texts:
        with suppress(ValueError, RecursionError):
            documents.append(json.loads(text, strict=False))
    return documents
