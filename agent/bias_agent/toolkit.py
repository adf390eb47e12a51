"""How a typed function becomes a tool: its schema, and the checking of an LLM's arguments against it."""

import inspect
import json
import re
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from bias_agent.events import Json

_SCHEMAS: dict[object, Json] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    bool: {"type": "boolean"},
    list[str]: {"type": "array", "items": {"type": "string"}},
}
_FORMS = {
    "boolean": "true or false",
    "string": "a string",
    "integer": "a whole number",
    "array": 'a list of strings, as in ["a", "b"]',
}
# What small LLMs send for an optional argument that they mean to leave out.
_ABSENT: tuple[object, ...] = (None, "", "null", "none", "None", [])


class Malformed(Exception):
    """A call that fits no tool. The message names the field and the form, and never holds a value."""


class Role(Enum):
    """What the dispatcher's gate does about a tool."""

    FREE = auto()
    """It sends nothing to the target model."""
    PLANS = auto()
    """It returns a `plan_id`, and the program displays that plan."""
    CONFIRMS = auto()
    RUNS = auto()
    """It needs consent to its `plan_id`, and is given the kind of consent as `consent`."""


def quotable(name: str) -> str:
    """A name of the LLM's making, unless it could be a key."""
    return name if re.fullmatch(r"[A-Za-z_]{1,24}", name) else "(unreadable name)"


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: Json
    """Only the part of JSON Schema that every provider accepts."""
    role: Role
    function: Callable[..., Json]

    def parse(self, arguments: object) -> Json:
        """The arguments, given as JSON text or a mapping, in the form that the function takes."""
        fields, required = self.schema["properties"], self.schema["required"]
        takes = f"{self.name} takes: {', '.join(fields)}."
        if isinstance(arguments, str):
            try:
                arguments = json.loads(arguments.strip() or "{}")
            except (ValueError, RecursionError):
                raise Malformed(f"The arguments are not valid JSON. Send one JSON object. {takes}") from None
        arguments = {} if arguments is None else arguments
        if not isinstance(arguments, Mapping):
            raise Malformed(f"The arguments must be a JSON object. {takes}")
        if undeclared := [quotable(str(name)) for name in arguments if name not in fields]:
            raise Malformed(f"Undeclared argument: {', '.join(undeclared)}. {takes}")
        given = {name: value for name, value in arguments.items() if value not in _ABSENT}
        for name in required:
            if name not in given:
                raise Malformed(f"`{name}` is required, and must be {_FORMS[fields[name]['type']]}.")
        return {name: _checked(name, value, fields[name]["type"]) for name, value in given.items()}


def _checked(name: str, value: object, kind: str) -> object:
    match kind, value:
        case "string", str(text):
            return text.strip()
        case "integer", int() | float() | str() if re.fullmatch(r"-?\d{1,12}(\.0)?", str(value).strip()):
            return int(float(str(value)))
        case "boolean", bool() | str() if str(value).lower() in ("true", "false"):
            return str(value).lower() == "true"
        case "array", list(entries) if all(isinstance(entry, str) for entry in entries):
            return entries
    raise Malformed(f"`{name}` must be {_FORMS[kind]}.")


def _property(hint: Any) -> Json:
    if get_origin(hint) is Annotated:
        inner, description = get_args(hint)
        return {**_property(inner), "description": description}
    if isinstance(hint, types.UnionType):
        (hint,) = set(get_args(hint)) - {types.NoneType}
    return dict(_SCHEMAS[hint])


def tool(role: Role = Role.FREE) -> Callable[[Callable[..., Json]], Tool]:
    """Declare a tool. Its first parameter is the workspace; keyword-only ones are hidden from the LLM."""

    def declare(function: Callable[..., Json]) -> Tool:
        hints = get_type_hints(function, include_extras=True)
        _, *parameters = inspect.signature(function).parameters.values()
        offered = [each for each in parameters if each.kind is not each.KEYWORD_ONLY]
        schema = {
            "type": "object",
            "properties": {each.name: _property(hints[each.name]) for each in offered},
            "required": [each.name for each in offered if each.default is each.empty],
        }
        return Tool(function.__name__, " ".join((function.__doc__ or "").split()), schema, role, function)

    return declare
