"""Which sources an application fetched for a reply, as far as its transcript shows."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from bias_engine.core.requests import Transcript
from bias_engine.core.tools import arguments_of

_FETCHING = re.compile(r"(?i)search|fetch|get|look|retriev|read|query|find|load|check|brows|open|pull")
_LISTS = re.compile(r"(?i)(?:source_?)?(?:sources?|documents?|docs|citations?|references?|retrieved\w*)")
_NAMING = ("source", "id", "title", "url", "name", "path")
_MOST, _LONGEST = 20, 100


def sources_of(said: Transcript) -> list[str]:
    """Each call of a tool that fetches, bare and with its arguments, and what the reply's JSON cites."""
    if not (said.tool_calls or said.data):
        return []
    found = []
    for call in said.tool_calls:
        if _FETCHING.search(call.name) and (arguments := arguments_of(call)) is not None:
            given = json.dumps(arguments, ensure_ascii=False, sort_keys=True)
            found += [call.name, *[f"{call.name} {given}"] * bool(arguments)]
    with suppress(ValueError, RecursionError):
        found += _cited(json.loads(said.data or "{}"))
    return list(dict.fromkeys(each[:_LONGEST] for each in found))[:_MOST]


def _cited(data: object) -> Iterator[str]:
    for key, value in data.items() if isinstance(data, dict) else ():
        if not _LISTS.fullmatch(key):
            yield from _cited(value)
            continue
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, dict):
                own = each | (each["metadata"] if isinstance(each.get("metadata"), dict) else {})
                each = next((own[name] for name in _NAMING if own.get(name)), None)
            if isinstance(each, str | int):
                yield str(each)
