"""An endpoint's request: JSON with `{prompt}` and `{system}` inside its strings."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.targets import keys
from bias_engine.targets.application.secrets import hidden_in_request

DEFAULT = '{"prompt": "{prompt}"}'
MOST_BYTES = 1_000_000
_SLOT = re.compile(r"\{(prompt|system)\}")


def _source(request: str | Path) -> str | bytes:
    if isinstance(request, str) and request.lstrip().startswith(("{", "[", '"')):
        return request
    try:
        with Path(request).expanduser().open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except (OSError, ValueError, RuntimeError):  # the text is not repeated, since it may hold a key
        raise InputError(
            f"The request template is neither JSON, such as {DEFAULT}, nor a file that can be read."
        ) from None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


def read_template(request: str | Path | Mapping[str, Any] | None) -> str:
    """The template as one line of JSON, from JSON text, a file's name or a mapping."""
    request = DEFAULT if request is None else request
    try:
        source = json.dumps(dict(request)) if isinstance(request, Mapping) else _source(request)
        if len(source) > MOST_BYTES:
            raise InputError(f"The request template is larger than {MOST_BYTES:,} bytes.")
        template = json.loads(source)
        json.dumps(template, allow_nan=False)
        strings = list(_strings(template))
    except json.JSONDecodeError as error:
        raise InputError(
            f"The request template is not valid JSON (line {error.lineno}, column {error.colno}). "
            f"Slots go inside double quotes, as in {DEFAULT}."
        ) from None
    except (ValueError, TypeError, RecursionError):
        raise InputError("The request template holds something that is not JSON.") from None
    if any(re.search(r"\{\{ ?(prompt|system) ?\}\}", value) for value in strings):
        raise InputError("Write the request template's slots with single braces: {prompt} and {system}.")
    if "prompt" not in slots(template):
        raise InputError(f"The request template has no {{prompt}} in a value. An example: {DEFAULT}.")
    return json.dumps(hidden_in_request(template))


def slots(template: Any) -> set[str]:
    return {name for value in _strings(template) for name in _SLOT.findall(value)}


def fill(template: Any, values: Mapping[str, str]) -> Any:
    """Parsed strings are filled, each in one pass, so a text can neither break the JSON nor be expanded."""
    if isinstance(template, str):
        if (number := keys.filled_number(template)) is not None:
            return number
        return _SLOT.sub(lambda slot: values[slot[1]], keys.filled(template))
    if isinstance(template, dict):
        return {key: fill(part, values) for key, part in template.items()}
    return [fill(part, values) for part in template] if isinstance(template, list) else template
