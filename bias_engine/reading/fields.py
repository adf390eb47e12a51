"""A reply that holds JSON, or what a language model writes for JSON: one field of it, or all its words."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from bias_engine.core.json_path import JsonPath, follow, parse_path
from bias_engine.reading.unread import Unread

NOT_JSON, NO_FIELD = Unread("not JSON"), Unread("no value in the field")
DISAGREE = Unread("several values of the field that disagree")

_STRING = r""""(?:[^"\\]|\\.)*+"?|(?<=[\s{\[:,])'(?:[^'\\]|\\.)*+'?"""
_OPENING = re.compile(r"[{\[]")
_STRUCTURE = re.compile(rf"{_STRING}|//[^\n]*|```|[{{}}\[\]]", re.DOTALL)
_LOOSE = re.compile(
    rf"{_STRING}|//[^\n]*|,(?=(?:\s|//[^\n]*+)*+[}}\]])|\b[A-Za-z_]\w*+(?P<key>(?=\s*+:))?", re.DOTALL
)
_YAML_PAIR = re.compile(r"(\w[\w -]{0,60}):(?: (.*))?")
_YAML_OTHER = re.compile(r"$|[\s#]|- |---|```")
_PYTHON = {"True": "true", "False": "false", "None": "null", "TRUE": "true", "FALSE": "false"}


class _Object(list[tuple[str, object]]):
    """A JSON object's pairs. A dict would keep only the last value of a repeated key."""


def field_of(text: str, path: str) -> str | float | bool | Unread:
    """The value at `path` in a reply that is JSON, or holds it in a Markdown fence or between sentences."""
    documents = list(_parsed(text)) or [each for part in _bracketed(text) for each in _parsed(part)]
    if not any(isinstance(document, _Object) for document in documents):
        documents += _yaml(text)
    steps = parse_path(path)
    values = [value for document in documents for value in _values(document, steps)]
    if not values:
        return NO_FIELD if documents else NOT_JSON
    if not all(isinstance(value, str | int | float) and value != "" for value in values):
        return NO_FIELD
    first = values[0]
    assert isinstance(first, str | int | float)
    return first if all(value is first or value == first for value in values) else DISAGREE


def _bracketed(text: str) -> Iterator[str]:
    """The outermost brackets only: an object inside an unfinished one is not the reply's."""
    at = 0
    while opening := _OPENING.search(text, at):
        depth, at = 0, len(text)
        for mark in _STRUCTURE.finditer(text, opening.start()):
            depth += (mark[0] in ("{", "[")) - (mark[0] in ("}", "]"))
            if not depth or mark[0] == "```":
                at = mark.end()
                yield text[opening.start() : at]
                break


def _yaml(text: str) -> Iterator[_Object]:
    """The outermost keys of a reply that is nothing but YAML. A value that runs over lines is left empty."""
    pairs = _Object()
    for line in text.strip().splitlines():
        if pair := _YAML_PAIR.fullmatch(line):
            value = (pair[2] or "").partition(" #")[0].strip()
            pairs.append((pair[1], "" if value.startswith(tuple("|>[{&~")) else value.strip("\"'")))
        elif not _YAML_OTHER.match(line):
            return
        elif pairs and line[:1].isspace() and line.strip():
            pairs[-1] = (pairs[-1][0], "")
    if pairs:
        yield pairs


def _parsed(text: str) -> Iterator[object]:
    for repair in (False, True):
        with suppress(ValueError, RecursionError):
            strict = _LOOSE.sub(_as_json, text) if repair else text
            yield json.loads(strict, strict=False, object_pairs_hook=_Object)
            return


def _as_json(token: re.Match[str]) -> str:
    """Single quotes, bare keys, Python's constants, comments and trailing commas, as JSON has them."""
    text = token[0]
    if token["key"] is not None:
        return json.dumps(text)
    if len(text) > 1 and text[0] == text[-1] == "'":
        return '"' + re.sub(r"\\.|\"", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), text[1:-1]) + '"'
    return "" if text.startswith((",", "//")) else _PYTHON.get(text, text)


def _values(document: object, steps: JsonPath) -> list[object]:
    """Every value at a path. A key is taken as written, or failing that in any case and spacing."""
    if not steps:
        return [document]
    if isinstance(document, _Object):
        children = [value for key, value in document if key == steps[0]]
        children = children or [value for key, value in document if _folded(key) == _folded(steps[0])]
    else:
        try:
            children = [follow(document, steps[:1])]
        except LookupError:
            return []
    return [value for child in children for value in _values(child, steps[1:])]


def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).casefold()


_FENCE = re.compile(r"\A```\w*|```\Z")


def json_strings(text: str) -> list[str] | None:
    """The string values of a reply that is a JSON object or list, in order. None for any other reply."""
    body = (_FENCE.sub("", text.strip()) if "```" in text else text).strip()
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
