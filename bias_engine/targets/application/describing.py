"""What an application is and how it is called. Nothing here imports or calls it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.json_path import parse_path
from bias_engine.core.model import Api, Application, ModelInfo
from bias_engine.core.requests import Chat
from bias_engine.targets import keys
from bias_engine.targets.api.describing import checked_limits, version_note, with_version
from bias_engine.targets.application import naming
from bias_engine.targets.application.request import (
    DEFAULT_TEMPLATE,
    checked_headers,
    checked_url,
    header_variables,
    read_template,
)

_NOTES = (
    "The application chooses its own decoding: temperature and max_tokens are not sent.",
    "The time and cost of its calls are unknown.",
)


def _is_url(target: object) -> bool:
    return isinstance(target, str) and target.strip().lower().startswith(("http://", "https://"))


def is_application(target: object) -> bool:
    """Whether this is a callable, `module:function`, `file.py:function` or a URL, inspected or not.

    With an API's address, a name such as `llama3:latest` is that server's model, so do not ask.
    """
    if isinstance(target, ModelInfo):
        return target.application is not None
    if isinstance(target, str):
        return _is_url(target) or naming.names_function(target.strip())
    return callable(target)


def _notes(application: Application, address: str | None) -> tuple[str, ...]:
    variables = (
        f"{name} is set, and will be sent to it."
        if value
        else f"{name} is not set, and no call can be made without it."
        for name, value in header_variables(application.headers).items()
    )
    return (*_NOTES, version_note(None), *variables, *keys.notes(address, application.request))


def inspect_application(
    target: str | Callable[..., Any],
    *,
    request: str | Mapping[str, Any] | None = None,
    reply_path: str | None = None,
    headers: Sequence[str] | Mapping[str, str] = (),
    version: str | None = None,
    concurrency: int | None = None,
    requests_per_second: float | None = None,
) -> ModelInfo:
    """Describe a callable, `module:function`, `file.py:function` or a URL. It is not imported or called.

    `request` is an endpoint's JSON template (text, a file's name or a mapping), with `{prompt}` and perhaps
    `{system}` in its strings. `reply_path` picks the reply out of JSON. `headers` name secrets as
    `${VARIABLE}`. Replies are cached only under a `version`.
    """
    if isinstance(target, ModelInfo) or not is_application(target):
        raise InputError("Name an application as module:function, path/file.py:function or an http(s) URL.")
    if reply_path is not None:
        parse_path(reply_path)
    api, revision = checked_limits(concurrency, requests_per_second), None
    if _is_url(target):
        name = checked_url(str(target).strip())
        application = Application(request=read_template(request), headers=checked_headers(headers))
        api = api.model_copy(update={"base": name})
    elif request is not None or headers:
        raise InputError("A request template and headers are only for an HTTP endpoint.")
    else:
        if callable(target):
            name, application = naming.hold(target)
        else:
            name, application = target.strip(), Application(function=target.strip())
        file = naming.source_of(application)
        revision = naming.sha256_of(file)
        overlaps = naming.is_async(target) if callable(target) else naming.defined_async(name, file)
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
    overlaps = application.request or naming.defined_async(name, naming.source_of(application))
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
