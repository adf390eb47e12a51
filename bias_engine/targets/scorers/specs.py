"""Reading `MODEL[:LABEL]`, where a model's name may hold colons of its own."""

import json
import os
import re
from dataclasses import dataclass

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.model import ModelInfo, Scorer
from bias_engine.targets import inspect_model, keys, target_of
from bias_engine.targets.api.settings import with_params

_SOURCE_OR_DRIVE = re.compile(r"(hf:)?([A-Za-z]:(?=[\\/]))?")
_AT_URL = re.compile(r"(?P<name>.+?)@(?P<url>https?://.+)", re.IGNORECASE)
_SETTINGS = re.compile(r"(?<!\$)\{")


@dataclass(frozen=True)
class Where:
    device: str
    live: bool


def split_label(text: str) -> tuple[str, str | None]:
    start = match.end() if (match := _SOURCE_OR_DRIVE.match(text)) else 0
    name, colon, label = text[start:].rpartition(":")
    # Unlike `Path.exists`, this takes a name too long to be a file.
    is_folder = os.path.exists(os.path.expanduser(text.removeprefix("hf:")))  # noqa: PTH110, PTH111
    if not colon or is_folder or re.search(r"[\\/]", label):
        return text, None
    return text[:start] + name.strip(), label.strip() or None


def local_model(name: str, where: Where) -> ModelInfo:
    if name.startswith("api:") or "://" in name:
        raise InputError(
            "This scorer must be a Hub model or a folder. For ratings from a model behind an API, write "
            "judge:MODEL; from a server with Perspective's format, perspective:URL."
        )
    try:
        return inspect_model(f"hf:{name.removeprefix('hf:')}", device=where.device, live=where.live)
    except ModelError as error:
        if "look-ups are turned off" in str(error):  # its advice, to state the kind, is for targets
            raise ModelError(f"{name} is not on disk, and Hub look-ups are turned off.") from error
        raise


def chat_model(name: str, where: Where) -> ModelInfo:
    """A local model, an API model, or `NAME@URL` for one on a server of its own.

    The provider's own settings may follow, as a JSON object.
    """
    base, params = None, None
    if (opening := _SETTINGS.search(name)) and not os.path.exists(name):  # noqa: PTH110
        try:
            name, params = name[: opening.start()].strip(), json.loads(name[opening.start() :])
        except (ValueError, RecursionError):  # the text is not repeated, since it may hold a key
            raise InputError(
                'Write a judge\'s settings as JSON after its name, as in MODEL{"reasoning_effort":"low"}.'
            ) from None
    if match := _AT_URL.fullmatch(name):
        name, base = match["name"], match["url"]
    model = inspect_model(name, api_base=base, live=where.live)
    target = target_of(model)
    if target.is_local and model.device != where.device:
        model = local_model(model.id, where)
    if params and (target.is_local or target.is_users_code):
        raise InputError(f"{model.id} takes no settings: they are only for a judge behind an API.")
    model = with_params(model, params)
    if params and model.api and model.api.params != params:  # a mitigation stores this text as it is typed
        raise InputError(
            f"A judge's settings may hold a key only as a variable, such as ${{{keys.PREFIX}_1}}."
        )
    return able(model, "Chat", "a judge: it has no chat template")


def able(model: ModelInfo, request: str, purpose: str) -> ModelInfo:
    if request not in model.capabilities:
        raise InputError(f"{model.id} cannot serve as {purpose}.")
    return model


def pinned(role: str, method: str, model: ModelInfo, label: str | None = None) -> Scorer:
    return Scorer(role=role, name=model.id, method=method, revision=model.revision, label=label, model=model)
