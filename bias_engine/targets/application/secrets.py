"""Keeping an endpoint's secrets out of plans, reports and the cache. No message repeats a value."""

import os
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote, urlsplit

from bias_engine.core.errors import InputError, ModelError
from bias_engine.targets import keys
from bias_engine.targets.echoed_keys import forms_of, without_keys

_SECRET_NAME = re.compile(r"auth|key|token|secret|passw|cookie|signature|credential|jwt|^sig$|^code$", re.I)
_SECRET_VALUE = re.compile(r"\b(bearer|basic) +[\w+/-]|\b(sk|pk|ghp|hf|xox.)[_-][\w-]{8}|\beyJ[\w-]{8}", re.I)
_LONG_WORD = re.compile(r"[\w+/-]{16}(?![\w+/-]*=\$)")
_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_HEADER_NAME = re.compile(r"[A-Za-z0-9_.-]+")
_COUNT = re.compile(r"(?:max|min|num|n|eos|bos|pad|stop)[_-]", re.I)
_EXAMPLE = "'Authorization: Bearer ${TOKEN}'"


def checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.hostname and parts.port != 0 and " " not in url and url.isprintable()
    except ValueError:
        valid = False
    if not valid or parts.fragment:
        raise InputError("The application's address must be a URL such as http://localhost:8000/chat.")
    if _has_other_variable(url):
        raise InputError(
            f"Only a variable whose name starts with {keys.PREFIX} is filled in within the address."
        )
    if re.search(r"(?<!\$)\{\w+\}", url):
        raise InputError("Nothing is filled in within the address. Slots go in the request template.")
    return keys.hidden_in_url(url)


def _has_other_variable(text: str) -> bool:
    return any(not name.startswith(keys.PREFIX) for name in _VARIABLE.findall(text))


def hidden_in_request(value: Any, field: str = "") -> Any:
    """A parsed template, with a variable in place of each key."""
    if isinstance(value, dict):
        # A list of headers or settings gives each one's name beside its value.
        labels = (str(part) for name, part in value.items() if name.lower() in ("name", "key", "header"))
        label = next((each for each in labels if len(each) <= 64 and keys.names_a_secret(each)), "value")
        return {
            name: hidden_in_request(part, label if name.lower() == "value" else name)
            for name, part in value.items()
        }
    if isinstance(value, list):
        return [hidden_in_request(part, field) for part in value]
    if type(value) is int and abs(value) >= 100 and keys.names_a_secret(field) and not _COUNT.match(field):
        return keys.hidden_number(value)
    if not isinstance(value, str):
        return value
    if not keys.names_a_secret(field) or "{prompt}" in value or "{system}" in value:
        return keys.hidden_in_text(value)
    if _has_other_variable(value):
        raise InputError(
            f"Only a variable whose name starts with {keys.PREFIX} is filled in within the request."
        )
    return keys.hidden(value)


def _holds_secret(name: str, value: str) -> bool:
    literal = _VARIABLE.sub("$", value)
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
        if "${" in _VARIABLE.sub("", value):
            raise InputError(f"The header {name} has a variable that is not written as ${{NAME}}.")
        if name.lower() in map(str.lower, checked):
            raise InputError(f"The header {name} is given twice.")
        checked[name] = value
    return checked


def variables(headers: Mapping[str, str]) -> dict[str, str]:
    """Each variable that the headers name, with its value now; empty if it is not set."""
    names = (name for value in headers.values() for name in _VARIABLE.findall(value))
    return {name: os.environ.get(name, "").strip() for name in names}


def settings(headers: Mapping[str, str]) -> dict[str, str]:
    """The variables that are not keys. One may choose a tenant or a deployment, and so the replies."""
    return variables({name: value for name, value in headers.items() if not _SECRET_NAME.search(name)})


class Secrets:
    """The headers as they are sent, and the keys that no reply may bring back. `sent` may name more."""

    def __init__(self, headers: Mapping[str, str], *sent: str | None) -> None:
        values, plain = variables(headers), settings(headers)
        for name, value in values.items():
            if not value:
                raise ModelError(f"A header needs the environment variable {name}, which is not set.")
            if not (value.isascii() and value.isprintable()):
                raise ModelError(f"{name} holds characters that a header cannot carry.")
        self.headers = {k: _VARIABLE.sub(lambda found: values[found[1]], v) for k, v in headers.items()}
        # A short value may well be an ordinary word, and replacing that would change what is measured.
        hidden = {value for name, value in values.items() if len(value) >= (16 if name in plain else 8)}
        typed = {form for key in keys.variables(*sent).values() for form in (key, unquote(key))}
        typed |= {part for key in typed for part in (key.partition(":")[2], b64encode(key.encode()).decode())}
        hidden |= {key for key in typed if len(key) >= 8 and not (key.isalpha() and len(key) < 16)}
        hidden |= {value.split()[-1] for value in hidden if len(value.split()[-1]) >= 8}  # after `Bearer`
        self._forms = forms_of(hidden)

    def scrubbed(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, "[key]")
        return without_keys(text)
