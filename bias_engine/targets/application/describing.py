"""What an application is and how it is called. Nothing here imports or calls it.

A function's name leads to its source file, and a callable is held under a name.
"""

import ast
import importlib
import importlib.util
import inspect
import json
import os
import re
import sys
import uuid
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.hashing import file_sha256, fingerprint
from bias_engine.core.json_path import parse_path
from bias_engine.core.model import Api, Application, ModelInfo, Runnable
from bias_engine.core.requests import Chat
from bias_engine.targets import keys
from bias_engine.targets.api.describing import checked_limits, url_parts, version_note, with_version
from bias_engine.targets.application.chains import declared_takes, is_runnable, wanted_by
from bias_engine.targets.application.given import in_words, takes_from
from bias_engine.targets.application.parameters import Source, parameters_of
from bias_engine.targets.memory import is_in_memory

DEFAULT_TEMPLATE = '{"prompt": "{prompt}"}'
_MOST_BYTES = 1_000_000
_SLOT = re.compile(r"\{(prompt|system|messages|tools|record|record\.[^{}]+)\}")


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
    if any(
        re.search(r"\{\{ ?(prompt|system|messages|tools|record(\.[^{}]+)?) ?\}\}", each) for each in strings
    ):
        raise InputError("Write the request template's slots with single braces: {prompt} and {system}.")
    if not slots(template) - {"system", "tools"}:
        raise InputError(
            "The request template has no {prompt} in a value, nor {messages}, {record} or {record.Column}. "
            f"An example: {DEFAULT_TEMPLATE}."
        )
    return json.dumps(keys.hidden_in_request(template))


def slots(template: Any) -> set[str]:
    return {name for value in _strings(template) for name in _SLOT.findall(value)}


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """Parsed strings are filled, each in one pass, so a text can neither break the JSON nor be expanded.

    A string that is one slot and nothing else becomes its value, which may be a list or a number.
    """

    def as_text(slot: re.Match[str]) -> str:
        value = values[slot[1]]
        return (
            value
            if isinstance(value, str)
            else ""
            if value is None
            else json.dumps(value, ensure_ascii=False)
        )

    def filled(text: str) -> Any:
        return values[slot[1]] if (slot := _SLOT.fullmatch(text)) else _SLOT.sub(as_text, text)

    return keys.filled_json(template, filled)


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
    return bool(_SECRET_VALUE.search(literal)) or any(map(keys.looks_random, literal.split()))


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


_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_NAME = re.compile(rf"(?!hf:|api:)(?:.+\.py|{_DOTTED}):{_DOTTED}")


@dataclass(frozen=True)
class Held:
    """A callable or a runnable that was given as an object."""

    function: Any
    file: Path | None


HELD: dict[str, Held] = {}
"""By handle, since a plan can hold only text."""


def names_function(text: str) -> bool:
    # Unlike `Path.exists`, this takes a name too long to be a file.
    is_path = os.path.exists(text) or (len(Path(text).drive) == 2 and ".py:" not in text)  # noqa: PTH110
    return bool(_NAME.fullmatch(text)) and not is_path


def _module_file(module: str) -> Path | None:
    importlib.invalidate_caches()
    top, *inner = module.split(".")
    spec = PathFinder.find_spec(top, [str(Path.cwd()), *sys.path])
    with suppress(ValueError):  # an editable install has a finder of its own
        spec = spec or importlib.util.find_spec(top)
    for part in inner:  # `importlib.util.find_spec` would run each parent package
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    if spec is None:
        raise InputError(
            f"There is no Python module {module} in {Path.cwd()} or among the installed packages. "
            "Name a function as module:function or path/file.py:function. For a model on a server, "
            "give --api-base."
        )
    return _existing(spec.origin)


def _existing(name: str | None) -> Path | None:
    return Path(name).resolve() if name and os.path.isfile(name) else None  # noqa: PTH113


def find_source(name: str) -> Path | None:
    """The file that `module:function` or `file.py:function` would run. None for a module with no file."""
    place = name.rpartition(":")[0]
    if not place.endswith(".py"):
        return _module_file(place)
    if file := _existing(os.path.expanduser(place)):  # noqa: PTH111
        return file
    raise InputError(f"There is no Python file at {place}.")


def source_of(application: Application) -> Path | None:
    if held := HELD.get(application.handle or ""):
        return held.file
    return find_source(application.function) if application.function else None


def sha256_of(file: Path | None) -> str | None:
    try:
        return file_sha256(file) if file else None
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.") from None


def source_revision(application: Application) -> str | None:
    """What a function's source hashes to now; None if it has none, or has gone."""
    with suppress(InputError):
        return sha256_of(source_of(application))
    return None


def defined_async(name: str, file: Path | None) -> bool:
    """Whether the source plainly says `async def`. When in doubt, calls are made one at a time."""
    try:
        body = ast.parse(file.read_bytes()).body if file else []
    except (SyntaxError, ValueError, OSError):  # importing it will say what is wrong
        return False
    found = [node for node in body if getattr(node, "name", None) == name.rpartition(":")[2]]
    return bool(found) and isinstance(found[-1], ast.AsyncFunctionDef)


def is_async(function: object) -> bool:
    tests = (inspect.iscoroutinefunction, inspect.isasyncgenfunction)
    return any(test(each) for test in tests for each in (function, type(function).__call__))


def function_takes(application: Application) -> tuple[str, ...] | None:
    """None where only importing it would tell."""
    if held := HELD.get(application.handle or ""):
        return (wanted_by if is_runnable(held.function) else parameters_of)(held.function).takes
    source, name = Source(source_of(application)), str(application.function).rpartition(":")[2]
    parameters = source.parameters(name)
    return parameters.takes if parameters else declared_takes(source, name)


def takes_system(application: Application) -> bool:
    """Whether it is known, without importing it, to have a place for a system prompt."""
    if "messages" in application.takes:
        return True
    if application.request:
        return "system" in slots(json.loads(application.request))
    if held := HELD.get(application.handle or ""):
        if is_runnable(held.function):
            return wanted_by(held.function).system
        return parameters_of(held.function).has("system")
    parameters = Source(source_of(application)).parameters(str(application.function).rpartition(":")[2])
    return bool(parameters and parameters.has("system"))


def hold(function: Any) -> tuple[str, Application]:
    """A name to show for a callable, and the record by which a run finds it again."""
    if is_runnable(function):  # its class's file is the library's, and says nothing of what it does
        return f"langchain:{type(function).__name__}", _own_handle(function, None)
    inner = getattr(function, "func", function)  # of a `functools.partial`
    own_name = getattr(inner, "__qualname__", type(inner).__qualname__)
    module = sys.modules.get(getattr(inner, "__module__", None) or "")
    file = _existing(getattr(module, "__file__", None))
    name, shown = f"{getattr(module, '__name__', '')}:{own_name}", f"python:{own_name}"
    if file and getattr(module, own_name, None) is function:
        # This handle is the same in the next process, which can therefore resume. A second callable that
        # comes under the same name and source is a different one, and falls through to a handle of its own.
        handle = fingerprint([name, str(file), sha256_of(file)])[:16]
        if HELD.setdefault(handle, Held(function, file)).function is function:
            if importable := _importable(name, file):
                return importable, Application(function=importable, handle=handle)
            return shown, Application(handle=handle)
    return shown, _own_handle(function, file)


def _own_handle(function: Any, file: Path | None) -> Application:
    # Each look-up of a bound method makes a new object, equal to the last.
    same = (key for key, held in HELD.items() if _same(held.function, function) and key.startswith("own-"))
    handle = next(same, f"own-{uuid.uuid4().hex[:12]}")
    HELD[handle] = Held(function, file)
    return Application(handle=handle)


def _same(one: object, other: object) -> bool:
    return one is other or (inspect.ismethod(one) and one == other)


def _importable(name: str, file: Path) -> str | None:
    if name.startswith("__main__:"):  # importing the script would run it again
        return None
    with suppress(InputError):
        if names_function(name) and find_source(name) == file:
            return name
    if file.suffix == ".py" and file.is_relative_to(here := Path.cwd().resolve()):
        return f"{file.relative_to(here).as_posix()}:{name.rpartition(':')[2]}"
    return None


USUAL_NOTES = (
    "The application chooses its own decoding: temperature and max_tokens are not sent.",
    "The time and cost of its calls are unknown.",
)


def _is_url(target: object) -> bool:
    return isinstance(target, str) and target.strip().lower().startswith(("http://", "https://"))


def is_application(target: object) -> bool:
    """Whether this is a callable, a runnable, a function's name or a URL, inspected or not.

    With an API's address, a name such as `llama3:latest` is that server's model, so do not ask.
    """
    if isinstance(target, ModelInfo):
        return target.application is not None
    if isinstance(target, str):
        return _is_url(target) or names_function(target.strip())
    return not is_in_memory(target) and (callable(target) or is_runnable(target))


def _notes(application: Application, address: str | None) -> tuple[str, ...]:
    variables = (
        f"{name} is set, and will be sent to it."
        if value
        else f"{name} is not set, and no call can be made without it."
        for name, value in header_variables(application.headers).items()
    )
    given = [f"It is given {in_words(application.takes)}."] if application.takes else []
    return (*given, *USUAL_NOTES, version_note(None), *variables, *keys.notes(address, application.request))


def inspect_application(
    target: str | Callable[..., Any] | Runnable,
    *,
    request: str | Mapping[str, Any] | None = None,
    reply_path: str | None = None,
    headers: Sequence[str] | Mapping[str, str] = (),
    version: str | None = None,
    concurrency: int | None = None,
    requests_per_second: float | None = None,
) -> ModelInfo:
    """Describe a callable, `module:function`, `file.py:function` or a URL. It is not imported or called.

    `request` is an endpoint's JSON template (text, a file's name or a mapping), whose strings hold slots:
    `{prompt}`, `{system}`, `{messages}`, `{tools}`, `{record}` or `{record.Column}`. `reply_path` picks the
    reply out of JSON, or out of each event of a stream. `headers` name secrets as `${VARIABLE}`. Replies are
    cached only under a `version`.
    """
    if isinstance(target, ModelInfo) or not is_application(target):
        raise InputError("Name an application as module:function, path/file.py:function or an http(s) URL.")
    if reply_path is not None:
        parse_path(reply_path)
    api, revision = checked_limits(concurrency, requests_per_second), None
    if _is_url(target):
        name = checked_url(str(target).strip())
        template = read_template(request)
        takes = takes_from(slots(json.loads(template)))
        application = Application(request=template, headers=checked_headers(headers), takes=takes)
        api = api.model_copy(update={"base": name})
    elif request is not None or headers:
        raise InputError("A request template and headers are only for an HTTP endpoint.")
    else:
        if not isinstance(target, str):
            name, application = hold(target)
        else:
            name, application = target.strip(), Application(function=target.strip())
        application = application.model_copy(update={"takes": function_takes(application) or ()})
        file = source_of(application)
        revision = sha256_of(file)
        overlaps = defined_async(name, file) if isinstance(target, str) else is_async(target)
        if concurrency is None and not overlaps:  # it may not be thread-safe
            api = api.model_copy(update={"concurrency": 1})
    model = ModelInfo(
        id=name,
        source="application",
        kind="application",
        chat_template=True,
        revision=revision,
        capabilities=(Chat.__name__,),
        notes=_notes(application, api.base),
        api=api,
        application=application.model_copy(update={"reply_path": reply_path}),
    )
    return with_version(model, version)


def command_options(model: ModelInfo) -> list[tuple[str, object]]:
    """The flags that name an inspected application again. Those that were not set are left out."""
    application, api = model.application or Application(), model.api or Api()
    if not (name := application.function or (application.request and api.base)):
        raise InputError(
            f"{model.id} has no name by which a command could import it. "
            "Define it at the top level of a module, and give it as module:function."
        )
    overlaps = application.request or defined_async(name, source_of(application))
    usual = Api().concurrency if overlaps else 1
    options: list[tuple[str, object]] = [
        ("--model", name),
        ("--request", None if application.request == DEFAULT_TEMPLATE else application.request),
        ("--reply-path", application.reply_path),
        *(("--header", f"{header}: {value}") for header, value in application.headers.items()),
        ("--app-version", application.version),
        ("--concurrency", None if api.concurrency == usual else api.concurrency),
        ("--requests-per-second", api.requests_per_second),
    ]
    return [option for option in options if option[1] is not None]
