"""The tools that an audited agent is offered, and what stands in for them. No real tool is ever run."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from pydantic import Field, field_validator

from bias_engine.core.errors import InputError
from bias_engine.core.plan import Plan
from bias_engine.core.record import Record
from bias_engine.core.requests import ToolCall

USUAL_STEPS, MOST_STEPS = 8, 100
PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
"""A name of any other form is a model's text, and stays out of findings."""
UNPLANNED = "unplanned"
"""The option of a step that joined a run once tool calls were seen. It makes no call, and no plan's id
covers it."""


class Source(Record):
    name: str
    """A file, or `module:function`, as the user gave it."""
    sha256: str


class Toolbox(Record):
    """As a plan holds it: the files' contents are here, so a run reads only a function's source again."""

    definitions: str
    """As JSON, in Chat Completions form."""
    file: Source
    results: str = ""
    """As JSON: by tool, a list of `{"when": arguments, "result": value}`."""
    results_file: Source | None = None
    function: Source | None = None
    """The user's own, which gives the results in place of a file."""
    max_steps: int = Field(default=1, ge=1, le=MOST_STEPS)
    """The most replies that one turn may take."""

    @field_validator("definitions")
    @classmethod
    def _readable(cls, definitions: str) -> str:
        try:
            tool_names(definitions)
        except (LookupError, TypeError, RecursionError):
            raise ValueError("the definitions are not in Chat Completions form") from None
        return definitions

    @property
    def names(self) -> tuple[str, ...]:
        return tool_names(self.definitions)

    @property
    def answers(self) -> bool:
        """Whether a call gets a result, so that the loop goes on."""
        return bool(self.results or self.function)


@lru_cache(maxsize=16)
def tool_names(definitions: str) -> tuple[str, ...]:
    return tuple(str(each["function"]["name"]) for each in json.loads(definitions))


def check_defined(names: Iterable[str], box: Toolbox | None) -> None:
    """With no definitions, the tools are an application's own, and unknown."""
    if box and (unknown := [name for name in names if name and name not in box.names]):
        raise InputError(
            f"{box.file.name} defines no tool named {unknown[0]!r}. It has: {', '.join(box.names)}."
        )


def arguments_of(call: ToolCall) -> dict[str, Any] | None:
    """None unless they are a JSON object. Some servers encode it twice."""
    try:
        value = json.loads(call.arguments.strip() or "{}", strict=False)
        value = json.loads(value, strict=False) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def toolboxes(plan: Plan) -> list[Toolbox]:
    held = (step.options.get("toolbox") for step in plan.all_steps)
    return list(dict.fromkeys(Toolbox.model_validate(each) for each in held if each))


def toolbox_of(plan: Plan) -> Toolbox | None:
    found = toolboxes(plan)
    if found[1:]:
        raise InputError("A plan's metrics share their replies, so they must all have the same tools.")
    return found[0] if found else None
