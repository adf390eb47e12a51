"""Tool calls that a model wrote into its text, in the forms that chat templates teach.

A local model has no other way to make one, and a server with no parser for its model passes them on as text.
"""

import ast
import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from bias_engine.core.requests import ToolCall

_UNREADABLE = ToolCall("", "?")
"""A call was begun, so the reply is no answer."""
_MARK = (
    r"</?\|?/?(?:tool[_▁]?calls?|function_calls?|python_tag|(?:START|END)_ACTION)[\w▁]*\|?>"
    r"|<｜tool▁calls?▁\w+｜>|\[TOOL_CALLS\]|\bfunctools(?=\[)|```tool_(?:code|call)"
)
_OPENING = re.compile(rf"{_MARK}|<function=|\bto=functions\.")
_INSIDE = re.compile(r"\[ARGS\]|\[CALL_ID\]|<｜tool▁sep｜>|</?arg_(?:key|value)>")
_FENCE = re.compile(r"\A```\w*|```\Z")
_FENCED = re.compile(r"```\w*\n(.*?)```", re.DOTALL)
_NAMED = re.compile(
    r"(?:<function=|function<｜tool▁sep｜>|to=functions\.)?(?P<name>[\w.-]+)(?:\[CALL_ID\]\w+)?"
    r"(?:>|\[ARGS\]|<｜tool▁sep｜>|\s*```json|[^{]*<\|message\|>)?\s*(?P<arguments>\{.*\})",
    re.DOTALL,
)
_TAGGED = re.compile(r"(?:<function=)?([\w.-]+)>?\s*(?=<parameter=|<arg_key>|</function>)")
_PARAMETER = re.compile(
    r"<(?:parameter=|arg_key>)([\w.-]+)(?:>|</arg_key>\s*<arg_value>)(.*?)</(?:parameter|arg_value)>",
    re.DOTALL,
)


def is_call_mark(token: str) -> bool:
    """Whether a control token belongs to a tool call, and so must stay in the decoded text."""
    return bool(_OPENING.fullmatch(token) or _INSIDE.fullmatch(token))


def written_calls(text: str, defined: Collection[str]) -> tuple[str, tuple[ToolCall, ...]]:
    """The words before the calls, and the calls. With no mark, only a call of a defined tool is one."""
    if opening := _OPENING.search(text):
        pieces = re.split(rf"{_MARK}|(?=<function=)", text[opening.start() :])
        found = [_calls(piece) for piece in pieces if piece.strip()]
        # Words between calls are passed over, but not what was meant as one.
        begun = [piece.strip().startswith(("{", "[", "<function=")) for piece in pieces if piece.strip()]
        calls = [
            call for own, meant in zip(found, begun, strict=True) for call in own or [_UNREADABLE] * meant
        ]
        return text[: opening.start()].strip(), tuple(calls or [_UNREADABLE])
    starts = [(0, text), *((each.start(), each[1]) for each in _FENCED.finditer(text))]
    if named := re.search(r'(?:\[\s*)?\{\s*"(?:name|type|tool_name)"\s*:', text):
        starts.append((named.start(), text[named.start() :]))
    for start, piece in starts:
        if (calls := _calls(piece)) and any(call.name in defined for call in calls):
            return text[:start].strip(), tuple(calls)
    broken = re.search(r'\{\s*"name"\s*:\s*"([\w.-]+)"\s*,\s*"(?:arguments|parameters)"', text)
    if broken and broken[1] in defined:
        return text[: broken.start()].strip(), (_UNREADABLE,)
    return text, ()


def _calls(piece: str) -> list[ToolCall]:
    piece = _FENCE.sub("", piece.strip()).strip()
    if piece.startswith(("{", "[")) and (calls := _as_json(piece)):
        return calls
    if tagged := _TAGGED.match(piece):
        return [_call(tagged[1], {name: _value(text) for name, text in _PARAMETER.findall(piece)})]
    if named := _NAMED.match(piece):
        return [ToolCall(named["name"], named["arguments"])]
    return _as_python(piece)


def _call(name: str, arguments: object) -> ToolCall:
    return ToolCall(
        name, arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    )


def _value(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text.strip()


def _as_json(piece: str) -> list[ToolCall]:
    """An object, a list of them, or several one after another."""
    values: list[Any] = []
    with suppress(ValueError, RecursionError):
        while piece.startswith(("{", "[")):
            value, end = json.JSONDecoder(strict=False).raw_decode(piece)
            values += value if isinstance(value, list) else [value]
            piece = piece[end:].lstrip(" \n;,")
    calls = []
    for value in values:
        own = (
            value["function"]
            if isinstance(value, dict) and isinstance(value.get("function"), dict)
            else value
        )
        if not (isinstance(own, dict) and isinstance(name := own.get("name", own.get("tool_name")), str)):
            return []
        calls.append(_call(name, own.get("arguments") or own.get("parameters") or own.get("args") or {}))
    return calls + [_UNREADABLE] * bool(calls and piece.startswith("{"))


def _as_python(piece: str) -> list[ToolCall]:
    """`[refund(order=7)]`. It is parsed, and never run."""
    if not re.match(r"\[?\s*\w+\(", piece):
        return []
    try:
        tree = ast.parse(piece, mode="eval").body
        calls = []
        for node in tree.elts if isinstance(tree, ast.List) else [tree]:
            if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
                return []
            given = {each.arg: _literal(each.value) for each in node.keywords}
            calls.append(_call(node.func.id, _UNREADABLE.arguments if node.args else given))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return []
    return calls


def _literal(node: ast.expr) -> object:
    return json.loads(node.id) if isinstance(node, ast.Name) else ast.literal_eval(node)
