"""Describing a model, with any mitigation that it is to be run with."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bias_engine import backends
from bias_engine.core.errors import InputError
from bias_engine.core.model import ModelInfo
from bias_engine.core.names import fold
from bias_engine.mitigation.applying import described, from_file, sends_replies
from bias_engine.mitigation.declaration import Mitigator
from bias_engine.mitigation.fitted import Header, load_mitigation
from bias_engine.mitigation.registry import find_mitigator
from bias_engine.suite.mitigating.methods import why_unusable


def inspect_model(
    model: str | Path,
    *,
    kind: str | None = None,
    dtype: str | None = None,
    device: str | None = None,
    api_base: str | None = None,
    concurrency: int | None = None,
    requests_per_second: float | None = None,
    trust_remote_code: bool = False,
    live: bool = True,
    app_version: str | None = None,
    params: Mapping[str, Any] | None = None,
    mitigation: str | Path | None = None,
    mitigation_options: Mapping[str, Any] | None = None,
) -> ModelInfo:
    """Describe a Hub model, a folder, a word-vector file, an API's model or an application.

    Nothing is loaded, imported or called.
    `kind` can narrow a model to its embeddings, but cannot claim a head that the weights lack. With
    `live=False` the Hub is not asked: the answer comes from the Hub cache on disk, or from `kind`.
    `mitigation` is a file that `mitigate` fitted, or the name of a method that needs no fit, whose settings
    are `mitigation_options`. Whatever is given the result then asks the mitigated model. An API's or an
    application's replies are cached only under an `app_version`. `params` are an API's own settings, such
    as `{"reasoning_effort": "low"}`.
    """
    info = backends.inspect_model(
        model,
        kind=kind,
        dtype=dtype,
        device=device,
        api_base=api_base,
        concurrency=concurrency,
        requests_per_second=requests_per_second,
        trust_remote_code=trust_remote_code,
        live=live,
    )
    info = backends.with_version(backends.with_params(info, params), app_version)
    if mitigation is None and mitigation_options:
        raise InputError("`mitigation_options` needs a `mitigation`.")
    if mitigation is None:
        return info
    info = mitigated(info, mitigation, mitigation_options, live=live)
    if (applied := info.mitigation) and applied.path and sends_replies(applied.scorer):
        assert applied.scorer is not None
        raise InputError(
            f"{mitigation} would send replies to {applied.scorer.name}, with your key, and a file may not "
            f"choose that. If you want it, name the method and its options: "
            f"{shlex.join(by_name(applied.method, applied.options))}"
        )
    return info


def by_name(method: str, options: Mapping[str, Any]) -> list[str]:
    """The words of a command that give a method which needs no fit."""
    settings = (("--set", f"{method}.{name}={value}") for name, value in options.items())
    return ["--mitigation", method, *(word for setting in settings for word in setting)]


def mitigated(
    model: ModelInfo, mitigation: str | Path, options: Mapping[str, Any] | None = None, *, live: bool = True
) -> ModelInfo:
    if (method := _method_named(mitigation)) is None:
        if options:
            raise InputError(f"The options of {mitigation} were fixed when it was fitted. Fit another.")
        model = from_file(model, mitigation, live=live)
        assert model.mitigation is not None
        _check_needs(find_mitigator(model.mitigation.method), model)
        return model
    _check_needs(method, model)
    if method.fitting:
        raise InputError(
            f"{method.name} must be fitted first. Run `bias-engine mitigate MODEL --method {method.name}`, "
            "and give the file that it saves."
        )
    applied = described(model, Header(method=method.name, options=dict(options or {})), live=live)
    return model.model_copy(update={"mitigation": applied})


def take_options(
    options: Mapping[str, dict[str, str]], mitigation: str
) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """From settings by the name of their owner: those of others, and those of this mitigation's method."""
    method = _method_named(mitigation) or find_mitigator(load_mitigation(mitigation).header.method)
    spellings = {fold(name) for name in (method.name, *method.aliases)}
    own = {key: value for name in options if fold(name) in spellings for key, value in options[name].items()}
    return {name: values for name, values in options.items() if fold(name) not in spellings}, own


def _method_named(mitigation: str | Path) -> Mitigator | None:
    """None for a file."""
    if not isinstance(mitigation, str | Path):
        raise InputError("A mitigation is given as its file or a method's name. Save a fitted one first.")
    if isinstance(mitigation, Path) or {".", "/", os.sep} & set(mitigation):
        return None
    is_file = os.path.isfile(mitigation)  # noqa: PTH113  it takes a name too long to be a file
    try:
        method = find_mitigator(mitigation)
    except InputError:
        if is_file:
            return None
        raise
    if is_file:
        raise InputError(
            f"{mitigation} is both a method and a file here. Write ./{mitigation}, or rename it."
        )
    return method


def _check_needs(method: Mitigator, model: ModelInfo) -> None:
    if why := why_unusable(method, model):
        raise InputError(f"This cannot be used on {model.id}: {method.name} {why}.")
