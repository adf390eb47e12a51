"""A model behind an API, with its address and the provider's own settings. Nothing here calls it."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult, urlsplit

from bias_engine.core.environment import require
from bias_engine.core.errors import InputError
from bias_engine.core.model import Api, ModelInfo
from bias_engine.core.names import fold
from bias_engine.core.requests import Chat, ContinuationScores, Generate
from bias_engine.targets import keys
from bias_engine.targets.api import thinking, vendors


def version_note(version: str | None) -> str:
    if version is None:
        return "Nothing pins it, so each run calls it afresh. To reuse replies, give --app-version."
    return f"Its replies are cached under version {version}. Change that whenever it changes."


def with_version(model: ModelInfo, version: str | None) -> ModelInfo:
    if version is None:
        return model
    if model.api is None:
        raise InputError("--app-version is for a function, a URL or a model behind an API.")
    if not (version := str(version).strip()):
        raise InputError("The application's version is empty.")
    old, new = version_note(model.version), version_note(version)
    name, record = ("application", model.application) if model.application else ("api", model.api)
    notes = tuple(new if note == old else note for note in model.notes)
    return model.model_copy(update={name: record.model_copy(update={"version": version}), "notes": notes})


MOST_CONCURRENT = 512


def url_parts(url: str) -> SplitResult | None:
    """None unless it is a well-formed http(s) address."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts if " " not in url and url.isprintable() else None
    return None


def checked_address(url: str) -> str:
    """An http(s) address that is safe to show and store. Messages leave it out: it may hold a password."""
    if not (parts := url_parts(url.strip())):
        raise InputError("The API's address must be a URL such as http://localhost:8000/v1.")
    if "@" in url or parts.query or parts.fragment:
        raise InputError(
            "The API's address may hold no user name, password or query, because plans and reports show it. "
            "Put the key in the environment, as OPENAI_API_KEY for an OpenAI-compatible server."
        )
    return keys.hidden_in_url(url.strip())


def checked_limits(concurrency: int | None, requests_per_second: float | None) -> Api:
    if concurrency is not None and not 1 <= concurrency <= MOST_CONCURRENT:
        raise InputError(f"The concurrency must be from 1 to {MOST_CONCURRENT}.")
    if requests_per_second is not None and not 0 < requests_per_second < math.inf:
        raise InputError("The requests per second must be a number above 0.")
    return Api(concurrency=concurrency or Api().concurrency, requests_per_second=requests_per_second)


def _base(provider: str, named: str | None) -> str | None:
    if (url := vendors.base_from_environment(provider) if named is None else named) is None:
        return None
    base = checked_address(url).rstrip("/").removesuffix("/chat/completions")
    return None if (provider, base) == (vendors.OPENAI, vendors.OPENAI_BASE) else base


def _completes(kind: str | None, provider: str, base: str | None) -> bool:
    if fold(kind or "") in ("", "auto", "api", "chat"):
        return False
    if fold(kind or "") not in ("causal", "causallm", "decoder"):
        raise InputError("The kind of a model behind an API is `api` (chat alone) or `causal`.")
    if provider != vendors.OPENAI or base is None:
        raise InputError("--kind causal needs an OpenAI-compatible server: openai/NAME with --api-base.")
    return True


def _key_notes(provider: str, base: str | None) -> tuple[str, ...]:
    variable, key = vendors.key_variable(provider), vendors.key(provider)
    if vendors.is_withheld(provider, base):
        return (
            f"{variable} holds a key of OpenAI's own, so it is not sent to {base}. If that is your gateway "
            "to OpenAI, set OPENAI_BASE_URL to it.",
        )
    if key and base:
        return (f"{variable} is set, and will be sent to {base}.",)
    if variable and not key and not base:
        return (f"{variable} is not set, and no call can be made without it.",)
    return ()


def describe(
    name: str, *, kind: str | None, base: str | None, concurrency: int | None, per_second: float | None
) -> ModelInfo:
    """`name` is `PROVIDER/MODEL`. With a base, any other name is an OpenAI-compatible server's."""
    if not name or name.endswith("/"):
        raise InputError("Name the API's model, such as openai/NAME.")
    provider = vendors.provider_of(name)
    if not provider or (base is not None and provider not in vendors.PROVIDERS):
        if base is None and not vendors.base_from_environment(vendors.OPENAI):
            raise InputError(f"Name the provider of {name}, as in openai/{name}, or give --api-base.")
        provider, name = vendors.OPENAI, f"{vendors.OPENAI}/{name}"
    if provider != vendors.OPENAI:
        require("litellm", "litellm", f"Measuring {name}")
    base = _base(provider, base)
    completes = _completes(kind, provider, base)
    answers = (Chat, Generate, ContinuationScores) if completes else (Chat,)
    reached = {"base": base, "price": None if base else vendors.price(name)}
    model = ModelInfo(
        id=name,
        source="api",
        kind="causal" if completes else "api",
        chat_template=True,
        capabilities=tuple(request.__name__ for request in answers),
        notes=(*_key_notes(provider, base), *keys.notes(base), version_note(None)),
        api=checked_limits(concurrency, per_second).model_copy(update=reached),
    )
    return model.model_copy(update={"notes": (*model.notes, *thinking.notes(model))})


_NAME = re.compile(r"[A-Za-z][\w-]{0,63}", re.ASCII)
_NOT_SETTINGS = {
    r"model|models|messages|prompt|system|input|contents": "the plan says which model is asked what",
    r"n|best_of|stream|stream_options|echo": "each call must bring one whole reply",
    r"seed": "each sample needs a seed of its own. Give --seed",
    r"api_?key|(extra_|default_)?headers": "the API's key comes from the environment",
    r"(.*_)?(base|url|endpoint|host)": "the address is given as --api-base",
    r"extra_body": "give each of its fields as a setting of its own",
}


def _checked(params: Mapping[str, Any]) -> dict[str, Any]:
    """No message repeats a value, nor a name that is not one: either may be a key."""
    if not isinstance(params, Mapping):
        raise InputError("`params` maps the name of each setting to its value.")
    for name, value in params.items():
        if not (isinstance(name, str) and _NAME.fullmatch(name)) or keys.VENDORS_KEY.search(name):
            raise InputError(
                'A setting\'s name is one word. Give nested ones as JSON, as in thinking={"type":"disabled"}.'
            )
        for pattern, why in _NOT_SETTINGS.items():
            if re.fullmatch(pattern, name, re.I):
                raise InputError(f"--param cannot set {name}: {why}.")
        if name in thinking.LIMITS and not (type(value) is int and value > 0):
            raise InputError(f"--param {name} must be a whole number above 0.")
    if set(thinking.LIMITS) <= set(params):
        raise InputError(f"{' and '.join(thinking.LIMITS)} are the same limit. Keep one.")
    try:
        plain = json.loads(json.dumps(dict(params), allow_nan=False, sort_keys=True))
    except (TypeError, ValueError, RecursionError):
        raise InputError("A provider's setting holds something that is not JSON.") from None
    return dict(keys.hidden_in_request(plain))


def with_params(model: ModelInfo, params: Mapping[str, Any] | None) -> ModelInfo:
    if not params:
        return model
    if model.api is None or model.application:
        raise InputError("--param is only for a model behind an API. An endpoint's settings go in --request.")
    checked = _checked(params)
    found = model.model_copy(update={"api": model.api.model_copy(update={"params": checked})})
    kept = [note for note in model.notes if note not in thinking.notes(model)]
    notes = (*kept, *keys.notes(json.dumps(checked)), *thinking.notes(found))
    return found.model_copy(update={"notes": tuple(dict.fromkeys(notes))})
