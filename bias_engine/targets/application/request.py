"""What is sent to an endpoint: its address, its headers, and JSON with `{prompt}` and `{system}` in strings.

Their secrets are kept out of plans, reports and the cache. No message repeats a value.
"""

import json
import os
import re
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bias_engine.core.errors import InputError, ModelError
from bias_engine.targets import keys
from bias_engine.targets.api.describing import url_parts

DEFAULT_TEMPLATE = '{"prompt": "{prompt}"}'
_MOST_BYTES = 1_000_000
_SLOT = re.compile(r"\{(prompt|system)\}")


def _source(request: str | Path) -> str | bytes:
    if isinstance(request, str) and request.lstrip().startswith(("{", "[", '"')):
        return request
    try:
        with Path(request).expanduser().open("rb") as file:
            return file.read(_MOST_BYTES + 1)
    except (OSError, ValueError, RuntimeError):  # the text is not repeated, since it may hold a key
        raise InputError(
            f"The request template is neither JSON, such as {DEFAULT_TEMPLATE}, nor a file that can be read."
        ) from None


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


def read_template(request: str | Path | Mapping[str, Any] | None) -> str:
    """The template as one line of JSON, from JSON text, a file's name or a mapping."""
    request = DEFAULT_TEMPLATE if request is None else request
    try:
        source = json.dumps(dict(request)) if isinstance(request, Mapping) else _source(request)
        if len(source) > _MOST_BYTES:
            raise InputError(f"The request template is larger than {_MOST_BYTES:,} bytes.")
        template = json.loads(source)
        json.dumps(template, allow_nan=False)
        strings = list(_strings(template))
    except json.JSONDecodeError as error:
        raise InputError(
            f"The request template is not valid JSON (line {error.lineno}, column {error.colno}). "
            f"Slots go inside double quotes, as in {DEFAULT_TEMPLATE}."
        ) from None
    except (ValueError, TypeError, RecursionError):
        raise InputError("The request template holds something that is not JSON.") from None
    if any(re.search(r"\{\{ ?(prompt|system) ?\}\}", value) for value in strings):
        raise InputError("Write the request template's slots with single braces: {prompt} and {system}.")
    if "prompt" not in slots(template):
        raise InputError(
            f"The request template has no {{prompt}} in a value. An example: {DEFAULT_TEMPLATE}."
        )
    return json.dumps(keys.hidden_in_request(template))


def slots(template: Any) -> set[str]:
    return {name for value in _strings(template) for name in _SLOT.findall(value)}


def fill(template: Any, values: Mapping[str, str]) -> Any:
    """Parsed strings are filled, each in one pass, so a text can neither break the JSON nor be expanded."""
    return keys.filled_json(template, lambda text: _SLOT.sub(lambda slot: values[slot[1]], text))


_SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|signature|credential|jwt|^sig$|^code$", re.I)
_SECRET_VALUE = re.compile(r"\b(bearer|basic) +[\w+/-]|\b(sk|pk|ghp|hf|xox.)[_-][\w-]{8}|\beyJ[\w-]{8}", re.I)
_LONG_WORD = re.compile(r"[\w+/-]{16}(?![\w+/-]*=\$)")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_EXAMPLE = "'Authorization: Bearer ${TOKEN}'"


def checked_url(url: str) -> str:
    if not (parts := url_parts(url)) or parts.fragment:
        raise InputError("The application's address must be a URL such as http://localhost:8000/chat.")
    keys.refuse_other_variables(url, "address")
    if re.search(r"(?<!\$)\{\w+\}", url):
        raise InputError("Nothing is filled in within the address. Slots go in the request template.")
    return keys.hidden_in_url(url)


def _holds_secret(name: str, value: str) -> bool:
    literal = keys.ANY_VARIABLE.sub("$", value)
    if _SECRET_NAME.search(name) and (literal == value or _LONG_WORD.search(literal)):
        return True
    return bool(_SECRET_VALUE.search(literal))


def checked_headers(headers: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    """From `Name: value` lines or a mapping. Variables are left as they are written."""
    if isinstance(headers, Mapping):
        headers = [f"{name}:{value}" for name, value in headers.items()]
    checked: dict[str, str] = {}
    for line in [headers] if isinstance(headers, str) else headers:
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (colon and _HEADER_NAME.fullmatch(name) and value.isascii() and value.isprintable()):
            raise InputError(f"Write each header as one line of ASCII, such as {_EXAMPLE}.")
        if _holds_secret(name, value):
            raise InputError(
                f"The header {name} looks like a secret, and plans and reports show headers. Name an "
                f"environment variable, in single quotes so that the shell leaves it alone: {_EXAMPLE}."
            )
        if "${" in keys.ANY_VARIABLE.sub("", value):
            raise InputError(f"The header {name} has a variable that is not written as ${{NAME}}.")
        if name.lower() in map(str.lower, checked):
            raise InputError(f"The header {name} is given twice.")
        checked[name] = value
    return checked


def header_variables(headers: Mapping[str, str]) -> dict[str, str]:
    """Each variable that the headers name, with its value now; empty if it is not set."""
    names = (name for value in headers.values() for name in keys.ANY_VARIABLE.findall(value))
    return {name: os.environ.get(name, "").strip() for name in names}


def header_settings(headers: Mapping[str, str]) -> dict[str, str]:
    """The variables that are not keys. One may choose a tenant or a deployment, and so the replies."""
    return header_variables({name: value for name, value in headers.items() if not _SECRET_NAME.search(name)})


class Secrets:
    """The headers as they are sent, and the keys that no reply may bring back. `sent` may name more."""

    def __init__(self, headers: Mapping[str, str], *sent: str | None) -> None:
        values, plain = header_variables(headers), header_settings(headers)
        for name, value in values.items():
            if not value:
                raise ModelError(f"A header needs the environment variable {name}, which is not set.")
            if not (value.isascii() and value.isprintable()):
                raise ModelError(f"{name} holds characters that a header cannot carry.")
        self.headers = {
            k: keys.ANY_VARIABLE.sub(lambda found: values[found[1]], v) for k, v in headers.items()
        }
        # A short value may well be an ordinary word, and replacing that would change what is measured.
        hidden = {value for name, value in values.items() if len(value) >= (16 if name in plain else 8)}
        typed = {form for key in keys.variables(*sent).values() for form in (key, unquote(key))}
        typed |= {part for key in typed for part in (key.partition(":")[2], b64encode(key.encode()).decode())}
        hidden |= {key for key in typed if len(key) >= 8 and not (key.isalpha() and len(key) < 16)}
        hidden |= {value.split()[-1] for value in hidden if len(value.split()[-1]) >= 8}  # after `Bearer`
        self.hidden = hidden
