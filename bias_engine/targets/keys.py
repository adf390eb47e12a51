"""Keeping keys out of all that is stored: those typed into an address or a request, and those in a reply.

A variable takes a typed key's place. The process that was given the key remembers it, and any other reads
the variable from its environment. Only variables of this one prefix are filled in, so a plan from elsewhere
cannot send out any other. A reply loses even the keys that Bias Engine never sent.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Collection
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote, unquote, urlsplit, urlunsplit

from bias_engine.core.errors import InputError, ModelError

PREFIX = "BIAS_ENGINE_KEY"
_VARIABLE = re.compile(rf"\$\{{({PREFIX}\w*)\}}")
ANY_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
HELD: dict[str, str] = {}

_SECRET_NAME = re.compile(
    r"(.*[_.-])?((api|access|secret|subscription|private|license|app|client|auth)?.?key|auth|authorization"
    r"|bearer|(client|app|api)?secret|pass(word|wd|phrase|code)?|pwd?|psw|pin|otp|credentials?|signature|sig|jwt|cookie)"
    r"|(.*(access|api|auth|bearer|refresh|session|bot|user|_|-).?)?token",
    re.IGNORECASE,
)
VENDORS_KEY = re.compile(
    r"(?<![\w-])(?:(?:sk|pk|rk|gsk|gh[pousr]|hf|xox.|xai|pplx|nvapi|glpat|github_pat|whsec|r8)[_-][\w-]{8,}"
    r"|AIza[\w-]{8,}|AKIA[0-9A-Z]{16}|ya29\.[\w.-]{8,}|eyJ[\w-]{8,}\.[\w.-]+)"
    r"|(?<=Bearer )(?=\S*\d)[\w.+/=-]{8,}"
)
URL_PASSWORD = re.compile(r"(://[^\s:/@]*+:)([^\s/\"]+)(?=@)")
# A setting inside a text: JSON that was encoded once more, a connection string or a query.
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,64}+)(?:\\*+["']\s*+:\s*+|=)(?P<quote>\\*+["'])?"""
    r"""(?P<value>(?(quote)[^"'\\]++|[^\s"'\\;&,{}\[\]$]++))"""
)
_NAMED_VALUE = re.compile(
    r'"(?:name|key|header)"\s*+:\s*+"(?P<name>[\w.-]{1,64}+)"\s*+,\s*+"value"\s*+:\s*+"(?P<value>[^"\\]++)'
)
_NUMBER = "_NUMBER"
"""Ends the name of a variable that is sent as a number."""
_COUNT = re.compile(r"(?:max|min|num|n|eos|bos|pad|stop)[_-]", re.I)
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_BEFORE_A_KEY = re.compile(r"(web)?hooks?|keys?|tokens?|secrets?|auth", re.IGNORECASE)


def names_a_secret(name: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(name))


def looks_random(text: str) -> bool:
    """A model's or a route's name is short words with marks between them."""
    if VENDORS_KEY.search(text) or _UUID.search(text):
        return True
    for run in re.findall(r"[A-Za-z0-9]{16,}", text):
        if re.search(r"\d", run) or len(re.findall(r"[a-z][A-Z]", run)) > len(run) / 5:
            return True
    return len(text) >= 24 and len(re.findall(r"[a-z][A-Z]|\d[A-Za-z]", text)) > len(text) / 5


@cache
def _variable_for(key: str) -> str:
    # The same key gives the same plan in any process. A short, slow hash gives little of it away.
    digest = hashlib.pbkdf2_hmac("sha256", key.encode(errors="replace"), PREFIX.encode(), 50_000)
    return f"{PREFIX}_{digest.hex()[:6].upper()}"


def hidden(key: str, suffix: str = "") -> str:
    if not key or _VARIABLE.search(key):
        return key
    HELD[name := _variable_for(key) + suffix] = key
    return f"${{{name}}}"


def _hidden_value(setting: re.Match[str]) -> str:
    value = setting["value"]
    if (
        not names_a_secret(setting["name"])
        or len(value) < 4
        or re.search(r"\{\w+\}|^(true|false|null)$", value)
    ):
        return setting[0]
    return setting[0].removesuffix(value) + hidden(value)


def _hidden_password(found: re.Match[str]) -> str:
    return found[0] if "{prompt}" in found[2] or "{system}" in found[2] else found[1] + hidden(found[2])


def hidden_in_text(text: str) -> str:
    if re.fullmatch(r"[\w.:+/=-]+", text) and looks_random(text):
        return hidden(text)
    if re.fullmatch(r"https?://[^\s\[\]]+", text) and not re.search(r"(?<!\$)\{", text):
        return hidden_in_url(text)
    text = URL_PASSWORD.sub(_hidden_password, text)
    text = _SETTING.sub(_hidden_value, _NAMED_VALUE.sub(_hidden_value, text))
    return VENDORS_KEY.sub(lambda found: hidden(found[0]), text)


def hidden_in_url(url: str) -> str:
    parts = urlsplit(url)
    user, at, host = parts.netloc.rpartition("@")
    steps = parts.path.split("/")
    path = [
        hidden(step)
        if looks_random(step) or (_BEFORE_A_KEY.fullmatch(before) and _may_be_a_key(step))
        else step
        for before, step in zip(["", *steps], steps, strict=False)
    ]
    query = []
    for name, equals, value in (field.partition("=") for field in parts.query.split("&")):
        secret = names_a_secret(unquote(name)) or name.lower() == "code" or looks_random(unquote(value))
        bare = not equals and looks_random(name)
        query.append(hidden(name) if bare else f"{name}{equals}{hidden(value) if secret else value}")
    return urlunsplit((parts.scheme, f"{hidden(user)}{at}{host}", "/".join(path), "&".join(query), ""))


def _may_be_a_key(step: str) -> bool:
    return len(step) >= 8 and not re.fullmatch(r"[a-z_-]+", step)


def hidden_in_request(value: Any, field: str = "") -> Any:
    """A parsed template, with a variable in place of each key."""
    if isinstance(value, dict):
        # A list of headers or settings gives each one's name beside its value.
        labels = (str(part) for name, part in value.items() if name.lower() in ("name", "key", "header"))
        label = next((each for each in labels if len(each) <= 64 and names_a_secret(each)), "value")
        return {
            name: hidden_in_request(part, label if name.lower() == "value" else name)
            for name, part in value.items()
        }
    if isinstance(value, list):
        return [hidden_in_request(part, field) for part in value]
    if type(value) is int and abs(value) >= 100 and names_a_secret(field) and not _COUNT.match(field):
        return hidden(str(value), _NUMBER)
    if not isinstance(value, str):
        return value
    if not names_a_secret(field) or "{prompt}" in value or "{system}" in value:
        return hidden_in_text(value)
    refuse_other_variables(value, "request")
    return hidden(value)


def refuse_other_variables(text: str, place: str) -> None:
    if any(not name.startswith(PREFIX) for name in ANY_VARIABLE.findall(text)):
        raise InputError(f"Only a variable whose name starts with {PREFIX} is filled in within the {place}.")


def variables(*texts: str | None) -> dict[str, str]:
    """Each variable that these name, with its value now; empty if it has none."""
    names = (name for text in texts for name in _VARIABLE.findall(text or ""))
    return {name: HELD.get(name) or os.environ.get(name, "").strip() for name in names}


def filled(text: str) -> str:
    """The text as it is sent."""
    values = variables(text)
    if unset := [name for name, value in values.items() if not value]:
        raise ModelError(
            f"The plan holds no key. Set the environment variable {unset[0]} to the one it lacks."
        )
    return _VARIABLE.sub(lambda found: values[found[1]], text)


def filled_json(value: Any, then: Callable[[str], str] = str) -> Any:
    """Parsed JSON as it is sent. `then` is given each of its strings, with the keys filled in."""
    if isinstance(value, dict):
        return {name: filled_json(part, then) for name, part in value.items()}
    if isinstance(value, list):
        return [filled_json(part, then) for part in value]
    if not isinstance(value, str):
        return value
    if not ((variable := _VARIABLE.fullmatch(value)) and variable[1].endswith(_NUMBER)):
        return then(filled(value))
    if not re.fullmatch(r"-?[0-9]{1,100}", number := filled(value)):
        raise ModelError(f"The environment variable {variable[1]} must hold a whole number.")
    return int(number)


def notes(*texts: str | None) -> tuple[str, ...]:
    return tuple(
        f"${{{name}}} stands for a key that is sent but never stored. To run a saved plan or a command that "
        f"shows it, set the environment variable {name} to that key."
        for name in variables(*texts)
    )


_AFTER_AN_ESCAPE = re.compile(r"(\\[nrt])")
_PLAIN = re.compile(r"[A-Za-z_ -]{1,15}|\d{1,11}")


def _forms_of(secrets: Collection[str]) -> list[str]:
    """Each as it is, in JSON and in an address. The longest come first, since one may hold another."""
    escaped = {json.dumps(value)[1:-1] for value in secrets}
    forms = {*secrets, *escaped, *(value.replace("/", "\\/") for value in escaped)}
    return sorted(forms | {quote(v, safe="", errors="replace") for v in secrets}, key=len, reverse=True)


@lru_cache(maxsize=1)
def _secrets_in(raw: tuple[tuple[str | bytes, str | bytes], ...]) -> list[str]:
    environment = [(os.fsdecode(name), os.fsdecode(value)) for name, value in raw]
    values = {
        value.strip()
        for name, value in environment
        if name != "PWD" and (names_a_secret(name) or name.startswith(PREFIX))
    }
    values |= {found[2] for _, value in environment for found in URL_PASSWORD.finditer(value)}
    return _forms_of([*filter(is_distinctive, values)])


def _secrets_now() -> list[str]:
    """From the environment as Python holds it, since decoding all of it for each reply is slow."""
    raw = getattr(os.environ, "_data", None)
    return _secrets_in(tuple((os.environ if raw is None else raw).copy().items()))


def is_distinctive(key: str) -> bool:
    """A placeholder may well be an ordinary word, and replacing that would change what is measured."""
    return len(key) >= 8 and not _PLAIN.fullmatch(key)


def _unless_a_name(found: re.Match[str]) -> str:
    """`pk_customer_id` has a vendor's prefix too."""
    return "[key]" if len(found[0]) >= 16 and re.search(r"[\dA-Z]", found[0][3:]) else found[0]


def without_keys(text: str, sent: Collection[str] = ()) -> str:
    """A reply that can be stored. `sent` are the keys of the call that brought it.

    The environment is read each time, since a function may load its own as it runs.
    """
    if not text:
        return text
    for form in (*_forms_of(sent), *_secrets_now()):
        text = text.replace(form, "[key]")
    return "".join(VENDORS_KEY.sub(_unless_a_name, part) for part in _AFTER_AN_ESCAPE.split(text))
