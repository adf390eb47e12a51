"""A provider's own settings, which a user gives as `--param` and every call for text then carries."""

import json
import re
from collections.abc import Mapping
from typing import Any

from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.targets import keys
from bias_engine.targets.api import thinking
from bias_engine.targets.application.secrets import hidden_in_request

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
    return dict(hidden_in_request(plain))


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


def filled(value: Any) -> Any:
    """Settings as they are sent, with their keys."""
    if isinstance(value, dict):
        return {name: filled(part) for name, part in value.items()}
    if isinstance(value, list):
        return [filled(part) for part in value]
    if not isinstance(value, str):
        return value
    return keys.filled(value) if (number := keys.filled_number(value)) is None else number
