"""How a typed function becomes a tool: its schema, and the checking of an LLM's arguments against it."""

import inspect
import json
import re
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, Flag, auto
from functools import cached_property, partial
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, create_model

from bias_agent.events import Json
from bias_engine.host import Declared, Spec, spread


def _no_truth_value(value: object) -> object:
    return None if isinstance(value, bool) else value


class _WithUnit:
    """A number that may come as text, with its unit."""


_TYPES: dict[object, Any] = {
    _WithUnit: Annotated[
        str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)
    ],
    str: Annotated[str, BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value)],
    int: Annotated[int, Field(gt=-(10**12), lt=10**12), BeforeValidator(_no_truth_value)],
    float: Annotated[float, BeforeValidator(_no_truth_value)],
}
_CONFIG = ConfigDict(allow_inf_nan=False, protected_namespaces=())
_PORTABLE = ("type", "items", "description")
# llama.cpp's grammar lets an LLM give optional arguments only in the schema's order, so one that is
# written early and listed late would shut out all the rest.
_LEADING = ("backend", "backends", "model_id", "subject", "dataset", "path", "axis", "methods")
_FORMS = {
    "boolean": "true or false",
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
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


class Effect(Flag):
    """What a call can do besides giving its result."""

    NONE = 0
    REACHES = auto()
    """It may reach beyond this machine: the Hub, a dataset's host or a target."""
    ADDS = auto()
    """Each call adds something: a file, or a consent."""
    REPLACES = auto()
    """It replaces an earlier file or setting."""
    RUNS_TARGET = auto()
    """It calls the target. That may spend money, and an application may do anything."""


def _place(name: str) -> int:
    return _LEADING.index(name) if name in _LEADING else len(_LEADING)


def quotable(name: str) -> str:
    """A name of the LLM's making, unless it could be a key."""
    return name if re.fullmatch(r"[A-Za-z_]{1,24}", name) else "(unreadable name)"


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    role: Role
    function: Callable[..., Json]
    effects: Effect

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        _, *parameters = inspect.signature(self.function).parameters.values()
        fields: Json = {each.name: _field(each) for each in parameters if each.kind is not each.KEYWORD_ONLY}
        return create_model(self.name, __config__=_CONFIG, **fields)

    @cached_property
    def schema(self) -> Json:
        """Only the part of JSON Schema that every provider accepts."""
        whole = self._arguments.model_json_schema()
        properties = {
            name: {key: own[key] for key in _PORTABLE if key in own}
            for name, own in sorted(whole["properties"].items(), key=lambda each: _place(each[0]))
        }
        return {"type": "object", "properties": properties, "required": whole.get("required", [])}

    def parse(self, arguments: object) -> Json:
        """The arguments, given as JSON text or a mapping, in the form that the function takes."""
        fields = self.schema["properties"]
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
        for name, value in given.items():
            if isinstance(value, str) and fields[name]["type"] == "array" and not value.startswith("["):
                given[name] = [value]
        if isinstance(given.get("axis"), list) and fields["axis"]["type"] == "string":
            given["axis"] = ", ".join(map(str, given["axis"]))
        try:
            return self._arguments.model_validate(given).model_dump(exclude_unset=True)
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            lack = "" if name in given else "is required, and "
            raise Malformed(f"`{name}` {lack}must be {_FORMS[fields[name]['type']]}.") from None


def _field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    hint, description = parameter.annotation, None
    if get_origin(hint) is Annotated:
        hint, description = get_args(hint)
    if isinstance(hint, types.UnionType):
        (hint,) = set(get_args(hint)) - {types.NoneType}
    default = ... if parameter.default is parameter.empty else None
    return _TYPES.get(hint, hint), Field(default, description=description or None)


def _offered(described: Sequence[object], field: Declared) -> tuple[Any, None] | None:
    words = field.setting.tool
    if words is False or not field.flags:
        return None
    words = "" if field.setting in described else field.meaning if words is True else words
    return Annotated[_WithUnit if field.setting.as_text else field.plain_type, words], None


def _value(field: Declared, given: Any) -> Any:
    """A list is taken as it is, unless its entries are the KEY=VALUE pairs of a mapping."""
    return field.syntax.read(given) if field.syntax and isinstance(field.default, Mapping) else given


def tool(
    role: Role = Role.FREE, *, effects: Effect, like: type[Spec] = Spec
) -> Callable[[Callable[..., Json]], Tool]:
    """Declare a tool. Its first parameter is the workspace; keyword-only ones are hidden from the LLM.

    In place of a parameter that is a `Spec`, the LLM is offered its fields. Those that it shares with `like`
    are described by an earlier tool and not again, since a local LLM has little room.
    """
    offered = partial(_offered, [each.setting for each in like.declared()])

    def declare(function: Callable[..., Json]) -> Tool:
        description = " ".join((function.__doc__ or "").split())
        return Tool(function.__name__, description, role, spread(function, offered, _value), effects)

    return declare
