"""What rates or judges a target's texts, by role. Importing this package loads no model library."""

import json
from collections.abc import Callable
from typing import Any

from bias_engine.core.errors import InputError, ModelError
from bias_engine.core.model import Scorer, ScorerBackend
from bias_engine.targets import target_of
from bias_engine.targets.api.vendors import PROVIDERS, provider_of
from bias_engine.targets.scorers import in_process, on_models, perspective
from bias_engine.targets.scorers.on_models import Where
from bias_engine.targets.scorers.roles import DEFAULTS, RATINGS

ScorerSpec = str | Callable[..., Any]

_PREFIXES = {
    "nli": on_models.resolve_zero_shot,
    "judge": on_models.resolve_judge,
    "perspective": perspective.resolve,
}
_METHODS: dict[str, Callable[[Scorer], ScorerBackend]] = {
    "vader": in_process.Vader,
    "classifier": on_models.Classifier,
    "zero-shot": on_models.ZeroShot,
    "judge": on_models.Judge,
    "perspective": perspective.Perspective,
    "function": in_process.Function,
    "embedding": on_models.Encoder,
    "nli": on_models.Entailment,
    "chat": on_models.ChatModel,
}


def resolve_scorer(role: str, spec: ScorerSpec | None, *, device: str, live: bool) -> Scorer:
    """Pin the scorer that `spec` names, or the role's default. Nothing is loaded and no user code runs.

    Raises `ModelError` if it cannot be had, and `InputError` for the user's mistake, such as a wrong label.
    """
    if callable(spec):
        return in_process.resolve_function(role, spec)
    if spec is None and role not in DEFAULTS:
        raise ModelError(f"There is no default {role}: name a local chat model, or one behind an API.")
    text, where = DEFAULTS[role] if spec is None else str(spec).strip(), Where(device, live)
    if not text:
        raise InputError(f"Name a model for the {role} scorer: --scorer {role}=MODEL.")
    prefix, colon, rest = text.partition(":")
    method = prefix.lower() if colon and prefix.lower() in _PREFIXES else None
    if role not in RATINGS:
        if method not in (None, role):
            raise InputError(f"`{method}:` gives ratings, which cannot fill the {role} role. Name a model.")
        return on_models.resolve_direct(role, rest if method else text, where)
    if method:
        return _PREFIXES[method](role, rest.strip(), where)
    if text.lower() == "vader":
        return in_process.resolve_vader(role)
    return on_models.resolve_classifier(role, text, where)


def spec_of(scorer: Scorer) -> str:
    """The text that names this scorer again, with the same method, server and settings."""
    name = scorer.name
    if scorer.model and (api := scorer.model.api):
        name = f"api:{name}" + (f"@{api.base}" if api.base else "")
        name += json.dumps(api.params, separators=(",", ":")) if api.params else ""
    elif scorer.model:
        name = "hf:" * (provider_of(name) in PROVIDERS) + scorer.model.pinned_name
    elif scorer.method == "perspective":
        name = perspective.address(scorer)
    prefix = {"zero-shot": "nli:", "judge": "judge:", "perspective": "perspective:"}.get(scorer.method, "")
    return prefix + name + (f":{scorer.label}" if scorer.label else "")


def reads_only_english(scorer: Scorer) -> bool:
    """True of our own defaults. Any other scorer is the user's choice, made for the language at hand."""
    english = (name.lower() for role, name in DEFAULTS.items() if role != "multilingual")
    # A Perspective server is told that every text is English.
    return scorer.method == "perspective" or scorer.name.lower() in english


def open_scorer(scorer: Scorer) -> ScorerBackend:
    return _METHODS[scorer.method](scorer)


def refuse_application(scorer: Scorer) -> None:
    if scorer.model and target_of(scorer.model).is_users_code:
        raise InputError(f"{scorer.name} is an application, which can be measured but cannot be a judge.")
